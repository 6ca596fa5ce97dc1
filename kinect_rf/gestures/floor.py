"""Estimate the floor plane by RANSAC on a sparse grid of oriented points.

The floor is a wide plane that faces up and has nothing beneath it, neither scene nor people.
A plane is (nx, ny, nz, offset) in metres, and all zeros if there is none.
"""

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.gestures.body_frame import NECK, PELVIS, rotate_to_basis
from kinect_rf.gestures.vectors import (
    add_scaled,
    compute_offset,
    cross,
    dot,
    load_row,
    load_vector,
    norm,
    normalize,
    store_vector,
    subtract,
)
from kinect_rf.jit import compile_kernel, register_subroutine
from kinect_rf.skeleton import JOINT_COUNT
from kinect_rf.stages.view import Intrinsics

GRID_ROWS, GRID_COLUMNS = 20, 20
MAX_DEPTH_MM = 8000
HYPOTHESIS_COUNT = 24
MIN_PRIOR_COSINE = 0.7
DOMINANT_FRACTION = 0.6
MIN_INLIER_COUNT = 14
MIN_MAJOR_SPREAD_M, MIN_MINOR_SPREAD_M = 0.25, 0.09  # standard deviations
MIN_NORMAL_COSINE = 0.8
MIN_CAMERA_HEIGHT_M = 0.08
MAX_BENEATH_FRACTION = 0.04  # of the inlier count
MAX_JOINT_DEPTH_M, MAX_HIDDEN_JOINT_DEPTH_M = 0.2, 0.5  # beneath the floor
MAX_CONTACT_HEIGHT_M = 0.3
# Cosines of the angle between the normal and the image's up. A steep floor looks like a wall.
LEVEL_COSINE, STEEP_COSINE = 0.8, 0.53
MAX_ROLL_SINE = 0.5

_X, _Y, _Z, _TOLERANCE, _NORMAL_X, _NORMAL_Y, _NORMAL_Z = range(7)  # rows of the samples


@register_subroutine
def is_above_plane(pose: np.ndarray, visible: np.ndarray, normal: Point, offset: float) -> bool:
    """Whether the (joints, 3) `pose` is above a plane, within the error of its joints."""
    for joint in range(JOINT_COUNT):
        max_depth_m = MAX_JOINT_DEPTH_M if visible[joint] else MAX_HIDDEN_JOINT_DEPTH_M
        if dot(load_row(pose, joint), normal) + offset < -max_depth_m:
            return False
    pelvis_m, neck_m = dot(load_row(pose, PELVIS), normal), dot(load_row(pose, NECK), normal)
    return pelvis_m + offset > (0.0 if neck_m - pelvis_m > 0.3 else -MAX_JOINT_DEPTH_M)


@register_subroutine
def _is_plausible_floor(
    normal: Point, offset: float, poses: np.ndarray, visible: np.ndarray
) -> bool:
    """Check a plane's orientation, and its consistency with the (people, joints, 3) `poses`."""
    if not offset > MIN_CAMERA_HEIGHT_M or abs(normal[0]) > MAX_ROLL_SINE:
        return False
    has_contact = has_upright_person = False
    for index in range(len(poses)):
        pose = poses[index]
        if not is_above_plane(pose, visible[index], normal, offset):
            return False
        min_height_m = np.inf
        for joint in range(JOINT_COUNT):
            min_height_m = min(min_height_m, dot(load_row(pose, joint), normal) + offset)
        has_contact |= min_height_m < MAX_CONTACT_HEIGHT_M
        has_upright_person |= dot(normalize(compute_offset(pose, PELVIS, NECK)), normal) > 0.85
    if -normal[1] > LEVEL_COSINE or has_upright_person:
        return True
    return -normal[1] > STEEP_COSINE and (has_contact or len(poses) == 0)


@register_subroutine
def _unproject_pixel(depth_mm: np.ndarray, intrinsics: Intrinsics, row: int, column: int) -> Point:
    fx, fy, cx, cy = intrinsics
    z = 0.001 * depth_mm[row, column] if depth_mm[row, column] < MAX_DEPTH_MM else 0.0
    return (column - cx) * z * (1 / fx), (row - cy) * z * (1 / fy), z


@register_subroutine
def _sample_points(depth_mm: np.ndarray, intrinsics: Intrinsics, samples: np.ndarray) -> int:
    """Write a column of `samples` for each grid point with a reading, and return their count."""
    height, width = depth_mm.shape
    step, count = max(height // 30, 1), 0
    if min(height, width) <= 2 * step:
        return 0
    for grid_row in range(GRID_ROWS):
        # Rows are denser towards the bottom of the image, where a level camera sees the floor.
        fraction = (grid_row + 0.3) / GRID_ROWS
        row = height - 1 - int((height - 1 - step) * fraction * (0.4 + 0.6 * fraction))
        for grid_column in range(GRID_COLUMNS):
            column = (
                (width - step) * (4 * grid_column + 1 + 2 * (grid_row & 1)) // (4 * GRID_COLUMNS)
            )
            point = _unproject_pixel(depth_mm, intrinsics, row, column)
            if point[2] == 0:
                continue
            above = _unproject_pixel(depth_mm, intrinsics, row - step, column)
            right = _unproject_pixel(depth_mm, intrinsics, row, column + step)
            normal = 0.0, 0.0, 0.0
            if above[2] > 0 and right[2] > 0:
                normal = normalize(cross(subtract(right, point), subtract(above, point)))
            samples[_X, count], samples[_Y, count], samples[_Z, count] = point
            samples[_TOLERANCE, count] = 0.02 + 0.002 * point[2] ** 2
            samples[_NORMAL_X, count], samples[_NORMAL_Y, count], samples[_NORMAL_Z, count] = normal
            count += 1
    return count


@register_subroutine
def _load_sample(samples: np.ndarray, first_row: int, index: int) -> Point:
    return load_row(samples[first_row : first_row + 3].T, index)


@compile_kernel(fastmath=True)
def _count_support(
    samples: np.ndarray, count: int, normal: Point, offset: float, is_inlier: np.ndarray
) -> tuple[int, int]:
    """Fill `is_inlier`, and return the number of inliers and of points beneath the plane."""
    nx, ny, nz = np.float32(normal[0]), np.float32(normal[1]), np.float32(normal[2])
    inlier_count = beneath_count = 0
    for i in range(count):
        height = (
            nx * samples[_X, i] + ny * samples[_Y, i] + nz * samples[_Z, i] + np.float32(offset)
        )
        cosine = (
            nx * samples[_NORMAL_X, i] + ny * samples[_NORMAL_Y, i] + nz * samples[_NORMAL_Z, i]
        )
        is_near = abs(height) < samples[_TOLERANCE, i]
        is_inlier[i] = is_near & (cosine > np.float32(MIN_NORMAL_COSINE))
        inlier_count += is_inlier[i]
        beneath_count += height < np.float32(-3) * samples[_TOLERANCE, i]
    return inlier_count, beneath_count


@register_subroutine
def _fit_plane(samples: np.ndarray, count: int, is_inlier: np.ndarray) -> tuple[Point, float]:
    """Solve w . p = -1 by least squares in inverse depth, in which sensor noise is uniform."""
    row_x = row_y = row_z = right_side = (0.0, 0.0, 0.0)
    for index in range(count):
        if is_inlier[index]:
            x, y, z = _load_sample(samples, _X, index)
            ray = x / z, y / z, 1.0
            row_x, row_y = add_scaled(row_x, ray, ray[0]), add_scaled(row_y, ray, ray[1])
            row_z, right_side = add_scaled(row_z, ray, 1.0), add_scaled(right_side, ray, -1 / z)
    adjugate = cross(row_y, row_z), cross(row_z, row_x), cross(row_x, row_y)
    scaled_w = rotate_to_basis(right_side, adjugate)
    return normalize(scaled_w), dot(row_x, adjugate[0]) / norm(scaled_w)


@register_subroutine
def _is_wide(samples: np.ndarray, count: int, is_inlier: np.ndarray) -> bool:
    """Check the inliers' spread along both principal axes: a strip does not determine a plane."""
    row_x = row_y = row_z = mean = (0.0, 0.0, 0.0)
    inlier_count = 0
    for index in range(count):
        if is_inlier[index]:  # Welford's algorithm
            inlier_count += 1
            delta = subtract(_load_sample(samples, _X, index), mean)
            mean, weight = add_scaled(mean, delta, 1 / inlier_count), 1 - 1 / inlier_count
            row_x = add_scaled(row_x, delta, weight * delta[0])
            row_y = add_scaled(row_y, delta, weight * delta[1])
            row_z = add_scaled(row_z, delta, weight * delta[2])
    # The third eigenvalue is about zero, so the other two are the roots of a quadratic.
    half_sum = (row_x[0] + row_y[1] + row_z[2]) / 2
    product = cross(row_y, row_z)[0] + cross(row_z, row_x)[1] + cross(row_x, row_y)[2]
    radius = np.sqrt(max(half_sum**2 - product, 0.0))
    return (
        half_sum + radius > inlier_count * MIN_MAJOR_SPREAD_M**2
        and half_sum - radius > inlier_count * MIN_MINOR_SPREAD_M**2
    )


@register_subroutine
def _sample_plane(
    samples: np.ndarray, candidates: np.ndarray, hypothesis: int
) -> tuple[Point, float]:
    """Return the plane through three of `candidates`, drawn by a low-discrepancy sequence."""
    first = candidates[int(hypothesis * 0.8191725 % 1 * len(candidates))]
    second = candidates[int((0.3 + hypothesis * 0.6710436) % 1 * len(candidates))]
    third = candidates[int((0.6 + hypothesis * 0.5497005) % 1 * len(candidates))]
    origin = _load_sample(samples, _X, first)
    edge = subtract(_load_sample(samples, _X, second), origin)
    normal = normalize(cross(edge, subtract(_load_sample(samples, _X, third), origin)))
    offset = -dot(normal, origin)
    return (normal, offset) if offset > 0 else (subtract((0.0, 0.0, 0.0), normal), -offset)


@register_subroutine
def _select_candidates(samples: np.ndarray, count: int, up: Point) -> np.ndarray:
    """Return the indices of the samples that face `up`."""
    indices, selected_count = np.empty(count, np.int64), 0
    for index in range(count):
        indices[selected_count] = index
        selected_count += dot(_load_sample(samples, _NORMAL_X, index), up) > MIN_PRIOR_COSINE
    return indices[:selected_count]


@register_subroutine
def _remove_inliers(candidates: np.ndarray, is_inlier: np.ndarray) -> np.ndarray:
    """Compact `candidates` in place, and return those that remain."""
    remaining_count = 0
    for index in candidates:
        candidates[remaining_count] = index
        remaining_count += not is_inlier[index]
    return candidates[:remaining_count]


@compile_kernel()
def estimate_floor(
    depth_mm: np.ndarray,
    intrinsics: Intrinsics,
    poses: np.ndarray,
    visible: np.ndarray,
    plane: np.ndarray,
) -> bool:
    """Update `plane`, the previous estimate, and return whether this image shows the floor.

    `poses` is (people, joints, 3) in metres, and `visible` is (people, joints). If the image shows
    no floor, `plane` is retained unless those people contradict it.
    """
    samples = np.empty((7, GRID_ROWS * GRID_COLUMNS), np.float32)
    count = _sample_points(depth_mm, intrinsics, samples)
    is_inlier = np.empty(count, np.bool_)
    best_normal, best_offset, best_count = (0.0, 0.0, 0.0), 0.0, MIN_INLIER_COUNT - 1
    for prior in range(3):  # a level camera, a pitched one, then a person's trunk as the vertical
        up = (0.0, -1.0, 0.0) if prior == 0 else (0.0, -0.7, -0.7)
        if prior == 2:
            if len(poses) == 0:
                break
            up = normalize(compute_offset(poses[0], PELVIS, NECK))
        candidates = _select_candidates(samples, count, up)
        for hypothesis in range(HYPOTHESIS_COUNT):
            if len(candidates) <= best_count:
                break
            normal, offset = _sample_plane(samples, candidates, hypothesis)
            if prior == hypothesis == 0 and plane[3] > 0:
                normal, offset = load_vector(plane), plane[3]
            if dot(normal, up) < MIN_PRIOR_COSINE or -normal[1] < STEEP_COSINE < -best_normal[1]:
                continue  # the latter is a wall, even if someone lies at right angles to it
            if _count_support(samples, count, normal, offset, is_inlier)[0] <= best_count:
                continue
            normal, offset = _fit_plane(samples, count, is_inlier)
            inlier_count, beneath_count = _count_support(samples, count, normal, offset, is_inlier)
            if (
                inlier_count > best_count
                and beneath_count <= 1 + MAX_BENEATH_FRACTION * inlier_count
                and _is_plausible_floor(normal, offset, poses, visible)
                and _is_wide(samples, count, is_inlier)
            ):
                best_normal, best_offset, best_count = normal, offset, inlier_count
            if inlier_count > DOMINANT_FRACTION * len(candidates):  # so that a lower plane is drawn
                candidates = _remove_inliers(candidates, is_inlier)
    if best_offset > 0 or not _is_plausible_floor(load_vector(plane), plane[3], poses, visible):
        store_vector(plane, best_normal)
        plane[3] = best_offset
    return best_offset > 0
