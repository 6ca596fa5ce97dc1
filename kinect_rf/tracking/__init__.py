"""Track ids and filtered states."""

from kinect_rf.tracking.tracker import Tracker

__all__ = ["Tracker"]
