"""One depth image, with or without its ground truth."""

from dataclasses import dataclass, field

import numpy as np

from kinect_rf import regions
from kinect_rf.camera import Camera
from kinect_rf.people import Person

FRAME_PERIOD_NS = 33_333_333  # for frames that have no stamps of their own


@dataclass(frozen=True)
class Frame:
    depth_mm: np.ndarray
    """uint16; 0 is no reading. For a mask model it is uint8 with no scale, and has NO_CAMERA."""
    camera: Camera
    stamp_ns: int = 0
    frame_id: str = "kinect_depth_optical_frame"
    file_name: str | None = None
    """Of a frame that was read from an image file."""


@dataclass(frozen=True)
class LabelledFrame:
    frame: Frame
    regions: np.ndarray
    """uint8 image, with the values in `kinect_rf.regions`."""
    instances: np.ndarray
    """uint8 image: 0 for nobody, and k for the k-th of `everyone`."""
    people: list[Person]
    """Everyone whose head is visible."""
    facing: list[float]
    """For each of `people`, from 1 (chest to the camera) to -1 (back to it); NaN if unknown."""
    headless: list[Person] = field(default_factory=list)
    """Everyone else who has a visible pixel."""

    @property
    def everyone(self) -> list[Person]:
        return self.people + self.headless

    @property
    def labels(self) -> np.ndarray:
        return regions.TO_LABEL[self.regions]
