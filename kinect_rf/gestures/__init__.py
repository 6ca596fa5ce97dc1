"""Postures, gestures and pointing from skeleton tracks, and the floor plane that they use."""

from kinect_rf.gestures.built_in import BUILT_IN_GESTURES
from kinect_rf.gestures.posture import POSTURES
from kinect_rf.gestures.recognizer import Activity, ActivityRecognizer, GestureEvent

__all__ = ["BUILT_IN_GESTURES", "POSTURES", "Activity", "ActivityRecognizer", "GestureEvent"]
