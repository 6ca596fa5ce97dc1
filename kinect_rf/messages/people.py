"""People as a vision_msgs/Detection3DArray: one detection a person, posed at the pelvis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinect_rf.geometry import (
    IDENTITY_QUATERNION,
    Quaternion,
    matrix_to_quaternion,
    quaternion_to_matrix,
)
from kinect_rf.messages import encode, typestore
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_INDEX, JOINT_NAMES, Skeleton

PERSON_CLASS_ID = "person"
BOX_MARGIN_M = 0.12  # from the outermost joints to the body's surface
_PELVIS = JOINT_INDEX["pelvis"]


def _create_axis_weights(positive: Sequence[str], negative: Sequence[str]) -> list[int]:
    return [(name in positive) - (name in negative) for name in JOINT_NAMES]


_LEFT_AND_UP_WEIGHTS = np.array(
    [
        _create_axis_weights(("left_hip", "left_shoulder"), ("right_hip", "right_shoulder")),
        _create_axis_weights(("neck",), ("pelvis",)),
    ],
    float,
)


def compute_body_orientation(joints: Skeleton, mirrored: bool = False) -> Quaternion:
    """Return the torso's (x, y, z, w): x out of the chest, and z from the pelvis to the neck.

    With `mirrored`, `joints` are a mirror image, whose left side is on the other side of x and z.
    """
    left, up = _LEFT_AND_UP_WEIGHTS @ joints.positions
    forward = np.cross(up, left) if mirrored else np.cross(left, up)
    if not (forward_norm := np.linalg.norm(forward)) > 1e-9:  # collinear joints
        return IDENTITY_QUATERNION
    forward, up = forward / forward_norm, up / np.linalg.norm(up)
    return matrix_to_quaternion(np.column_stack([forward, np.cross(up, forward), up]))


def create_people(header: Any, people: Sequence[Person], mirrored: bool = False) -> Any:
    """Return the Detection3DArray of those `people` who have joints, with their ids.

    The hypotheses are `person`, then the posture, then each gesture. The box has the body's axes.
    """
    detections = [_create_detection(header, person, mirrored) for person in people if person.joints]
    return typestore.create_message("vision_msgs/Detection3DArray", header, detections)


def _create_detection(header: Any, person: Person, mirrored: bool) -> Any:
    positions = person.joints.positions
    orientation = compute_body_orientation(person.joints, mirrored)
    pose = encode.create_pose(tuple(positions[_PELVIS].tolist()), orientation)
    variance = person.state.position_variance if person.state else 0.0
    scores = [
        (PERSON_CLASS_ID, person.score),
        *([(person.posture, 1.0)] if person.posture else []),
        *person.gestures.items(),
    ]
    hypotheses = [
        encode.create_hypothesis(class_id, score, pose, (variance,) * 3 + (0.0,) * 3)
        for class_id, score in scores
    ]
    axes = quaternion_to_matrix(orientation)
    body_positions = positions @ axes
    lower, upper = body_positions.min(axis=0), body_positions.max(axis=0)
    center_pose = encode.create_pose(tuple((axes @ (lower + upper) / 2).tolist()), orientation)
    size_m = tuple((upper - lower + 2 * BOX_MARGIN_M).tolist())
    return encode.create_detection_3d(header, hypotheses, center_pose, size_m, str(person.id))
