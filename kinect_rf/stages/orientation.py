"""The stages that regress a head's orientation, as the directions out of the face and up.

The first is queried at the skull. The second is queried where that estimate puts the face, so its
probes fall on the same facial features at any orientation, and predicts a correction.
"""

import math

import numpy as np

from kinect_rf.forest.queries import CONTEXT, ContextFeature
from kinect_rf.geometry import Quaternion, matrix_to_quaternion
from kinect_rf.stages import sampling
from kinect_rf.stages.heads import FACING_CLASSIFIER, SKULL_CONTEXT, Head
from kinect_rf.stages.stage import FlipAveragedStage, Stage
from kinect_rf.stages.view import DepthView

type Directions = list[float]

DIRECTION_COLUMNS = tuple(f"{name}_{axis}" for name in ("forward", "up") for axis in "xyz")
DIRECTION_FLIP_SIGNS = (-1, 1, 1) * 2
FACE_FORWARD_MM, FACE_BELOW_MM = 95, 38  # from the skull centre
_FIRST_DIRECTION_SLOT, _DIRECTION_SCALE = 8, 500.0

# The back of a head resembles a face, so the forests are given the body's facing.
HEAD_CONTEXT = SKULL_CONTEXT.extend(back_facing_logit=ContextFeature(7, 100.0))
FACE_CONTEXT = HEAD_CONTEXT.extend(
    **{
        name: ContextFeature(_FIRST_DIRECTION_SLOT + index, _DIRECTION_SCALE, sign)
        for index, (name, sign) in enumerate(
            zip(DIRECTION_COLUMNS, DIRECTION_FLIP_SIGNS, strict=True)
        )
    }
)


def _build_head_query(
    view: DepthView, head: Head, column_count: int = HEAD_CONTEXT.column_count
) -> np.ndarray:
    query = sampling.build_point_queries(head.skull_mm[None], view.intrinsics, column_count)
    HEAD_CONTEXT.write_row(query[0], back_facing_logit=head.back_facing_logit)
    return query


def _is_facing_left(head: Head, directions: Directions) -> bool:
    """Such a face is flipped, so that the forest sees one side only."""
    x, _, z = head.skull_mm.tolist()
    return directions[0] * z < directions[2] * x


def _get_face_signs(head: Head, directions: Directions) -> tuple[int, ...]:
    return DIRECTION_FLIP_SIGNS if _is_facing_left(head, directions) else (1,) * 6


def _build_face_query(view: DepthView, head: Head, directions: Directions) -> np.ndarray:
    face_mm = [
        skull + FACE_FORWARD_MM * forward - FACE_BELOW_MM * up
        for skull, forward, up in zip(
            head.skull_mm.tolist(), directions, directions[3:], strict=False
        )
    ]
    face = Head(np.array(face_mm, np.float32), head.logit, head.back_facing_logit)
    query = _build_head_query(view, face, FACE_CONTEXT.column_count)
    query[0, CONTEXT + _FIRST_DIRECTION_SLOT :] = [_DIRECTION_SCALE * term for term in directions]
    return FACE_CONTEXT.flip_queries(query) if _is_facing_left(head, directions) else query


def _encode_correction(true_directions: np.ndarray, head: Head, estimate: Directions) -> np.ndarray:
    return ((true_directions - estimate) * _get_face_signs(head, estimate))[None]


def _decode_correction(corrections: np.ndarray, head: Head, estimate: Directions) -> Directions:
    terms = zip(estimate, corrections.tolist()[0], _get_face_signs(head, estimate), strict=True)
    return [term + sign * correction for term, correction, sign in terms]


def directions_to_quaternion(directions: Directions) -> Quaternion:
    """Orthonormalize the forward and up directions, keeping the forward one."""
    forward = _normalize_vector(directions[:3])
    left = _normalize_vector(_compute_cross(directions[3:], forward))
    return matrix_to_quaternion(np.array([forward, left, _compute_cross(forward, left)]).T)


def _normalize_vector(vector: list[float]) -> list[float]:
    x, y, z = vector
    length = math.hypot(x, y, z) or 1.0
    return [x / length, y / length, z / length]


def _compute_cross(a: list[float], b: list[float]) -> list[float]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


HEAD_POSE_REGRESSOR = FlipAveragedStage(
    key="head_pose",
    context=HEAD_CONTEXT,
    leaf_columns=DIRECTION_COLUMNS,
    leaf_flip_signs=DIRECTION_FLIP_SIGNS,
    build_queries=_build_head_query,
    encode_targets=lambda true_directions, _head: true_directions[None],
    decode=lambda predictions, _head: predictions[0],
    dependencies=(FACING_CLASSIFIER,),
    is_optional=True,
)
"""A head -> its directions."""

FACE_POSE_REGRESSOR = Stage(
    key="face_pose",
    context=FACE_CONTEXT,
    leaf_columns=DIRECTION_COLUMNS,
    build_queries=_build_face_query,
    encode_targets=_encode_correction,
    decode=_decode_correction,
    dependencies=(HEAD_POSE_REGRESSOR,),
    is_optional=True,
)
"""A head and its estimated directions -> the corrected directions."""
