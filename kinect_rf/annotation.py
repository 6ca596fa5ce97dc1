"""Ground truth as users supply it: a label image, boxes, skeletons, or any combination."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from kinect_rf import depth, labels
from kinect_rf.errors import FrameError
from kinect_rf.geometry import Box, Point, Quaternion
from kinect_rf.skeleton import Skeleton

LABELS_BY_CLASS_ID = {
    labels.NAMES[value]: value
    for value in (labels.HEAD, labels.HAND, labels.LEFT_HAND, labels.RIGHT_HAND)
}
_MAX_REPORTED_VALUES = 8


@dataclass(frozen=True)
class BoxAnnotation:
    """One head or hand."""

    label: int
    """A value of `LABELS_BY_CLASS_ID`."""
    box: Box
    person: str = ""
    """Annotations that share a name belong to one person; empty if unknown."""
    xyz: Point | None = None
    """In metres, in the optical frame."""
    orientation: Quaternion | None = None
    is_proposal: bool = False
    """Proposed by the starting model, and accepted unchanged."""


@dataclass(frozen=True)
class GroundTruth:
    """The annotations of one frame. `labels` and `boxes` are None if that kind was not supplied."""

    labels: np.ndarray | None = None
    boxes: list[BoxAnnotation] | None = None
    skeletons: Mapping[str, Skeleton] = field(default_factory=dict)
    """By `BoxAnnotation.person`. A joint that was not annotated has a NaN position."""
    frame_number: int | None = None
    """The 1-based number that the labelling page showed for this frame."""


def to_label_image(image: np.ndarray) -> np.ndarray:
    """Return `image` as (height, width) uint8, or raise FrameError if it holds other than labels."""
    image = depth.to_single_channel(image)
    if image.ndim != 2:
        raise FrameError(
            "the label image is in colour: save it as 8-bit grey, with the label values"
        )
    if image.dtype == np.uint8:
        values = np.flatnonzero(cv2.calcHist([image], [0], None, [256], [0, 256]))
    else:
        values = np.unique(image)
    if invalid_values := [value for value in values.tolist() if value not in labels.NAMES]:
        expected = ", ".join(f"{value} {name}" for value, name in labels.NAMES.items())
        actual = ", ".join(map(str, invalid_values[:_MAX_REPORTED_VALUES]))
        ellipsis = ", ..." * (len(invalid_values) > _MAX_REPORTED_VALUES)
        raise FrameError(f"the label image holds {actual}{ellipsis}: use only {expected}")
    return image.astype(np.uint8)
