"""Forward kinematics, two-bone inverse kinematics and linear blend skinning."""

import math

import numpy as np

from kinect_rf.jit import compile_kernel
from kinect_rf.synth.geometry import Y, Z, create_basis


def solve_two_bone_ik(
    shoulder: np.ndarray,
    target: np.ndarray,
    pole_direction: np.ndarray,
    upper_m: float,
    lower_m: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the elbow and wrist positions that bring the wrist nearest to `target`.

    The elbow bends towards `pole_direction`. `upper_m` and `lower_m` are the bone lengths.
    """
    direction, bend_direction, _ = create_basis(
        target - shoulder, pole_direction + 1e-3 * (Y + Z)
    ).T
    distance_m = min(
        max(math.dist(target, shoulder), 0.3 * (upper_m + lower_m)), 0.998 * (upper_m + lower_m)
    )
    projection_m = (upper_m**2 - lower_m**2 + distance_m**2) / (2 * distance_m)
    elbow = (
        shoulder
        + projection_m * direction
        + math.sqrt(max(upper_m**2 - projection_m**2, 1e-6)) * bend_direction
    )
    return elbow, shoulder + distance_m * direction


@compile_kernel()
def find_nearest_indices(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of (n, 3) `points` to each of (m, 3) `queries`."""
    indices = np.zeros(len(queries), np.int64)
    for query_index in range(len(queries)):
        (x, y, z), min_squared = queries[query_index], np.inf
        for index in range(len(points)):
            dx, dy, dz = x - points[index, 0], y - points[index, 1], z - points[index, 2]
            squared = dx * dx + dy * dy + dz * dz
            if squared < min_squared:
                indices[query_index], min_squared = index, squared
    return indices


@compile_kernel()
def compute_forward_kinematics(
    local_rotations: np.ndarray, joints: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (bones, 3, 3) global rotations and (bones, 3) pivots, given the rest `joints`."""
    rotations, pivots = local_rotations.copy(), joints.copy()
    for bone in range(1, len(parents)):
        parent = parents[bone]
        rotations[bone] = rotations[parent] @ local_rotations[bone]
        pivots[bone] = pivots[parent] + rotations[parent] @ (joints[bone] - joints[parent])
    return rotations, pivots


@compile_kernel()
def skin_vertices(
    vertices: np.ndarray,
    selected_indices: np.ndarray,
    bones: np.ndarray,
    weights: np.ndarray,
    rotations: np.ndarray,
    translations: np.ndarray,
) -> np.ndarray:
    """Return `vertices[selected_indices]` under linear blend skinning."""
    skinned = np.zeros((len(selected_indices), 3))
    for row, vertex in enumerate(selected_indices):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        for slot in range(bones.shape[1]):
            bone, weight = bones[vertex, slot], weights[vertex, slot]
            if weight == 0:
                break
            for axis in range(3):
                matrix_row = rotations[bone, axis]
                skinned[row, axis] += weight * (
                    matrix_row[0] * x
                    + matrix_row[1] * y
                    + matrix_row[2] * z
                    + translations[bone, axis]
                )
    return skinned
