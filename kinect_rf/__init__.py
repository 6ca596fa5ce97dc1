"""Detect and track people in depth images. Nothing here imports ROS."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinect_rf.camera import Camera as Camera
    from kinect_rf.detector import Detector as Detector
    from kinect_rf.errors import KinectRfError as KinectRfError
    from kinect_rf.people import Part as Part
    from kinect_rf.people import Person as Person
    from kinect_rf.people import Result as Result
    from kinect_rf.pipeline import Pipeline as Pipeline
    from kinect_rf.settings import Settings as Settings
    from kinect_rf.skeleton import Joint as Joint
    from kinect_rf.tracking import Tracker as Tracker

# Imported on first use, so that the driver and `--help` do not wait for numba.
_MODULE_BY_NAME = {
    "Camera": "camera",
    "Detector": "detector",
    "Joint": "skeleton",
    "KinectRfError": "errors",
    "Pipeline": "pipeline",
    "Settings": "settings",
    "Tracker": "tracking",
    **dict.fromkeys(("Part", "Person", "Result"), "people"),
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'kinect_rf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kinect_rf.{_MODULE_BY_NAME[name]}"), name)
