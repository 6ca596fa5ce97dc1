"""Measure a body's head and hands: their pixels, 2D and 3D boxes, and the head's orientation."""

from typing import NamedTuple

import numpy as np

from kinect_rf import labels
from kinect_rf.detection import rasterize
from kinect_rf.detection.body import PART_JOINTS, Body
from kinect_rf.forest import Model
from kinect_rf.geometry import Quaternion
from kinect_rf.people import PART_NAMES, Part
from kinect_rf.stages.body_parts import BODY_PART_SEGMENTATION, LabelledGrid, create_pose_grid
from kinect_rf.stages.boxes import HAND_BOX_REGRESSOR, HEAD_BOX_REGRESSOR
from kinect_rf.stages.heads import Head
from kinect_rf.stages.orientation import (
    FACE_POSE_REGRESSOR,
    HEAD_POSE_REGRESSOR,
    directions_to_quaternion,
)
from kinect_rf.stages.segmentation import (
    GRID_RADIUS_MM,
    GRID_SPACING_MM,
    HEAD,
    PART_SEGMENTATION,
    create_grid,
    get_part_sign,
)
from kinect_rf.stages.view import DepthView

# Indexed by HEAD, LEFT and RIGHT.
MAX_SURFACE_DISTANCE_MM = (170.0, 85.0, 85.0)  # a part with no pixel this close is not reported
BODY_PART_VALUES = tuple(map(labels.BODY_PART_NAMES.index, PART_NAMES))
_BODY_PART_BY_CLASS = (*BODY_PART_VALUES, labels.BODY_PART_NAMES.index("torso"), 0)


class Measurement(NamedTuple):
    part: Part
    grid: LabelledGrid


def estimate_orientation(model: Model, view: DepthView, head: Head) -> Quaternion | None:
    """Return the head's orientation, or None from a model that was trained without any."""
    if HEAD_POSE_REGRESSOR.key not in model.forests:
        return None
    directions = HEAD_POSE_REGRESSOR.infer(model, view, head)
    if FACE_POSE_REGRESSOR.key in model.forests:
        directions = FACE_POSE_REGRESSOR.infer(model, view, head, directions)
    return directions_to_quaternion(directions)


def _segment_part(
    model: Model, view: DepthView, body: Body, part: int, is_voted: bool
) -> LabelledGrid:
    """A voted part is segmented without the pose, which may be wrong where the votes are not."""
    centre_mm = body.pose_mm[PART_JOINTS[part]]
    if is_voted:
        predictions = PART_SEGMENTATION.infer(
            model, view, create_grid(view, body.head, part, centre_mm)
        )
        body_parts = predictions.compute_labels(_BODY_PART_BY_CLASS)
        return LabelledGrid(predictions.assignment.queries, body_parts, predictions.grid.step_px)
    grid = create_pose_grid(
        view, body.pose_mm, centre_mm[None], GRID_RADIUS_MM[part], GRID_SPACING_MM[part]
    )
    return BODY_PART_SEGMENTATION.infer(model, view, grid)


def measure_part(model: Model, view: DepthView, body: Body, part: int) -> Measurement | None:
    """Measure the HEAD, LEFT or RIGHT of `body` in the full-resolution `view`.

    Return None if it has no pixel.
    """
    if (estimate := body.parts[part]) is None:
        return None
    centre_mm, head = body.pose_mm[PART_JOINTS[part]], body.head
    grid = queries, body_parts, step_px = _segment_part(model, view, body, part, estimate.is_voted)
    x0, y0, x1, y1, distance_mm = rasterize.measure_box(
        view.depth_mm,
        queries,
        body_parts,
        step_px,
        view.intrinsics,
        BODY_PART_VALUES[part],
        centre_mm,
    )
    if distance_mm > MAX_SURFACE_DISTANCE_MM[part]:
        return None
    if part == HEAD:
        bounds, spread = HEAD_BOX_REGRESSOR.infer(model, view, centre_mm[None])
        orientation = estimate_orientation(model, view, head)
    else:
        sign = np.array([get_part_sign(part, head.is_back_facing)], np.float32)
        bounds, spread = HAND_BOX_REGRESSOR.infer(model, view, head, centre_mm[None], sign)
        orientation = None
    x, y, z = centre_mm.tolist()
    xyz = x / 1000, y / 1000, z / 1000
    return Measurement(
        Part((x0, y0, x1, y1), xyz, estimate.score, bounds, spread, orientation), grid
    )
