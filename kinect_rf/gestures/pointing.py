"""The ray along a pointing arm, and its intersection with the scene."""

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.gestures.body_frame import ELBOW, HAND, PELVIS, SHOULDER
from kinect_rf.gestures.vectors import (
    add_scaled,
    compute_offset,
    compute_ramp,
    dot,
    interpolate,
    load_row,
    load_vector,
    norm,
    normalize,
    remove_component,
    store_vector,
    subtract,
)
from kinect_rf.jit import compile_kernel, register_subroutine
from kinect_rf.stages.view import Intrinsics

MIN_RAY_GAIN = 0.15
MIN_RANGE_M, MAX_RANGE_M = 0.25, 10.0  # from the palm; the minimum clears the fingers
MARCH_STEP_M = 0.04
SURFACE_THICKNESS_M = 0.15  # a ray further behind a surface than this passes behind it

ARM_RAY = np.dtype([("origin", "f8", 3), ("direction", "f8", 3)], align=True)


@register_subroutine
def update_arm_ray(ray: np.record, pose: np.ndarray, side: int, tick: int) -> float:
    """Filter the ARM_RAY record `ray` towards an arm, and return their distance in radians.

    The gain grows with that distance, so that the ray is steady at rest and follows a movement.
    """
    direction = normalize(compute_offset(pose, SHOULDER + side, HAND + side))
    previous_direction = load_vector(ray["direction"])
    angle = norm(subtract(direction, previous_direction))
    gain = max(MIN_RAY_GAIN + 0.6 * compute_ramp(angle, 0.05, 0.4), 1 / (tick + 1))
    store_vector(ray["direction"], normalize(interpolate(previous_direction, direction, gain)))
    origin = interpolate(load_vector(ray["origin"]), load_row(pose, HAND + side), max(gain, 0.5))
    store_vector(ray["origin"], origin)
    return angle


@register_subroutine
def measure_extension(local_pose: np.ndarray, side: int) -> float:
    """Return the evidence, from 0 to 1, that an arm is straight and neither hanging nor raised."""
    arm = compute_offset(local_pose, SHOULDER + side, HAND + side)
    direction = normalize(arm)
    upper_arm = compute_offset(local_pose, SHOULDER + side, ELBOW + side)
    return min(
        compute_ramp(norm(remove_component(upper_arm, direction)), 0.1, 0.055),
        compute_ramp(norm(arm), 0.3, 0.38),
        compute_ramp(direction[1], -0.82, -0.74),
        compute_ramp(direction[1], 0.72, 0.6),
        compute_ramp(normalize(load_row(local_pose, PELVIS))[1], -0.7, -0.85),  # not bending over
    )


@compile_kernel()
def find_target_range(
    origin: Point, direction: Point, depth_mm: np.ndarray, intrinsics: Intrinsics, floor: np.ndarray
) -> float:
    """Return the distance in metres along a ray to the scene or the `floor` plane, or infinity."""
    fx, fy, cx, cy = intrinsics
    height, width = depth_mm.shape
    normal, floor_range_m = load_vector(floor), np.inf
    if dot(direction, normal) < 0 < dot(origin, normal) + floor[3]:
        floor_range_m = -(dot(origin, normal) + floor[3]) / dot(direction, normal)
    previous_gap_m = -np.inf
    for step in range(int((min(floor_range_m, MAX_RANGE_M) - MIN_RANGE_M) / MARCH_STEP_M)):
        range_m = MIN_RANGE_M + step * MARCH_STEP_M
        x, y, z = add_scaled(origin, direction, range_m)
        column, row = fx * x / z + cx + 0.5, fy * y / z + cy + 0.5
        if not (z > 0 and 0 <= column < width and 0 <= row < height):
            continue
        reading_mm = depth_mm[int(row), int(column)]
        if reading_mm:
            gap_m = z - 0.001 * reading_mm
            if previous_gap_m < 0 <= gap_m < SURFACE_THICKNESS_M:
                return range_m - MARCH_STEP_M * gap_m / (gap_m - previous_gap_m)
            previous_gap_m = gap_m
    return floor_range_m if floor_range_m < MAX_RANGE_M else np.inf
