"""A frame attached to the trunk, which makes gestures independent of position and heading.

Its origin is the neck, and its axes are the person's left, up and forward.
"""

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.gestures.vectors import (
    add_scaled,
    compute_offset,
    cross,
    dot,
    interpolate,
    load_vector,
    normalize,
    remove_component,
    store_vector,
)
from kinect_rf.jit import register_subroutine
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX

TICK_RATE_HZ = 15
"""Tracks are resampled to this rate, whatever the camera's."""
HEAD, NECK, PELVIS = (JOINT_INDEX[name] for name in ("head", "neck", "pelvis"))
# The left joints. Add a side, 0 for left or 1 for right, to select one of a pair.
SHOULDER, ELBOW, WRIST, HAND, HIP, KNEE, ANKLE = (
    JOINT_INDEX[f"left_{name}"]
    for name in ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle")
)
# The axes are low-pass filtered, so that a bend or a twist of the trunk shows as motion.
TRUNK_AXIS_GAIN = 1 / (2.0 * TICK_RATE_HZ)
LATERAL_AXIS_GAIN = 1 / (0.5 * TICK_RATE_HZ)

BODY_AXES = np.dtype([("trunk", "f8", 3), ("lateral", "f8", 3)], align=True)


@register_subroutine
def update_body_axes(axes: np.record, pose: np.ndarray, tick: int) -> None:
    """Filter the BODY_AXES record `axes` towards the (joints, 3) `pose`. Tick 0 resets it."""
    trunk = compute_offset(pose, PELVIS, NECK)
    shoulders = compute_offset(pose, SHOULDER + 1, SHOULDER)
    lateral = add_scaled(shoulders, compute_offset(pose, HIP + 1, HIP), 1.0)
    mean_gain = 1 / (tick + 1)
    trunk = interpolate(load_vector(axes["trunk"]), trunk, max(TRUNK_AXIS_GAIN, mean_gain))
    lateral = interpolate(load_vector(axes["lateral"]), lateral, max(LATERAL_AXIS_GAIN, mean_gain))
    store_vector(axes["trunk"], trunk)
    store_vector(axes["lateral"], lateral)


@register_subroutine
def compute_basis(axes: np.record, up: Point) -> tuple[Point, Point, Point]:
    """Return the unit vectors left, `up` and forward."""
    left = normalize(remove_component(load_vector(axes["lateral"]), up))
    return left, up, cross(left, up)


@register_subroutine
def rotate_to_basis(vector: Point, basis: tuple[Point, Point, Point]) -> Point:
    """Return the coordinates of `vector` along the axes of `basis`."""
    return dot(vector, basis[0]), dot(vector, basis[1]), dot(vector, basis[2])


@register_subroutine
def transform_pose(pose: np.ndarray, basis: tuple[Point, Point, Point], output: np.ndarray) -> None:
    """Write each joint's offset from the neck, along the axes of `basis`, to `output`."""
    for joint in range(JOINT_COUNT):
        store_vector(output[joint], rotate_to_basis(compute_offset(pose, NECK, joint), basis))
