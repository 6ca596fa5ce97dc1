"""The stages that regress a part's 3D bounding box and the uncertainty of its position."""

import math

import numpy as np

from kinect_rf.geometry import Bounds, Point
from kinect_rf.people import Part
from kinect_rf.stages.hands import HAND_OFFSET_REGRESSOR, build_palm_queries
from kinect_rf.stages.heads import (
    FACING_CLASSIFIER,
    HEAD_OFFSET_REGRESSOR,
    SKULL_CONTEXT,
    build_skull_queries,
)
from kinect_rf.stages.segmentation import LIMB_CONTEXT
from kinect_rf.stages.stage import Stage

BOX_COLUMNS = (
    *(f"{axis}{corner}_mm" for corner in "01" for axis in "xyz"),
    *(f"{axis}_error_mm" for axis in "xyz"),
)
MIN_EXTENT_MM = 2.0
DEVIATION_PER_MEAN_ERROR = math.sqrt(math.pi / 2)  # of a normal distribution


def _encode_box(part: Part, centre_mm: np.ndarray, sign: float) -> np.ndarray:
    assert part.bounds is not None
    faces_mm = (np.reshape(part.bounds, (2, 3)) * 1000 - centre_mm) * (sign, 1, 1)
    error_mm = np.abs(np.array(part.xyz, np.float32) * 1000 - centre_mm)
    return np.append(np.sort(faces_mm, axis=0), error_mm)[None]


def _decode_box(prediction: np.ndarray, centre_mm: np.ndarray, sign: float) -> tuple[Bounds, Point]:
    """Return the bounds and the standard deviations, in metres."""
    ((x0, y0, z0, x1, y1, z1, error_x, error_y, error_z),) = prediction.tolist()
    if sign < 0:
        x0, x1 = -x1, -x0
    ((x, y, z),), extent, scale = centre_mm.tolist(), MIN_EXTENT_MM, DEVIATION_PER_MEAN_ERROR / 1000
    return (
        (x + min(x0, -extent)) / 1000,
        (y + min(y0, -extent)) / 1000,
        (z + min(z0, -extent)) / 1000,
        (x + max(x1, extent)) / 1000,
        (y + max(y1, extent)) / 1000,
        (z + max(z1, extent)) / 1000,
    ), (max(error_x, extent) * scale, max(error_y, extent) * scale, max(error_z, extent) * scale)


HEAD_BOX_REGRESSOR = Stage(
    key="head_box",
    context=SKULL_CONTEXT,
    leaf_columns=BOX_COLUMNS,
    build_queries=build_skull_queries,
    encode_targets=lambda part, skull_mm: _encode_box(part, skull_mm[0], 1),
    decode=lambda prediction, skull_mm: _decode_box(prediction, skull_mm, 1),
    dependencies=(HEAD_OFFSET_REGRESSOR,),
)
"""A (1, 3) skull -> its bounds and spread."""

HAND_BOX_REGRESSOR = Stage(
    key="hand_box",
    context=LIMB_CONTEXT,
    leaf_columns=BOX_COLUMNS,
    build_queries=build_palm_queries,
    encode_targets=lambda part, _head, palm_mm, sign: _encode_box(part, palm_mm[0], sign.item()),
    decode=lambda prediction, _head, palm_mm, sign: _decode_box(prediction, palm_mm, sign.item()),
    dependencies=(HAND_OFFSET_REGRESSOR, FACING_CLASSIFIER),
)
"""A head, a (1, 3) palm and its (1,) sign -> the hand's bounds and spread."""
