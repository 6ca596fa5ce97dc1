"""Hough voting: each leaf holds an offset to a target and a weight; mean shift finds the modes."""

import numpy as np

from kinect_rf.forest.queries import U, V, Z
from kinect_rf.jit import compile_kernel, inline_kernel
from kinect_rf.stages.stage import LeafAssignment
from kinect_rf.stages.view import Intrinsics

VOTE_COLUMNS = ("dx_mm", "dy_mm", "dz_mm", "weight")
VOTE_SIZE = len(VOTE_COLUMNS)
WEIGHT = 3  # the column of a vote or a mode
NO_VOTE = np.int16(2**15 - 1)  # in a training offset: the sample does not vote
CONVERGENCE_MM = 0.5
MEAN_SHIFT_ITERATIONS = 4
_FIXED_POINT_ONE = 2**11  # the sums of `run_mean_shift` fit int32 up to a weight of 10,000


def find_vote_modes(
    assignment: LeafAssignment, first_column: int, radius_mm: float, max_count: int
) -> np.ndarray:
    """Return the (modes, 4) x, y, z and weight of the votes that start at a leaf column."""
    forest, thresholds, view, queries, leaves = assignment
    votes = compute_votes(
        queries, leaves, forest.values, forest.quantization_scales, first_column,
        view.intrinsics, thresholds["min_vote_weight"],
    )  # fmt: skip
    return find_modes(votes, radius_mm, thresholds["min_mode_weight"], max_count)


@compile_kernel()
def compute_votes(
    queries: np.ndarray,
    leaves: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    first_column: int,
    intrinsics: Intrinsics,
    min_weight: float,
) -> np.ndarray:
    """Return the (4, votes) positions and weights of the votes of at least `min_weight`."""
    fx, fy, cx, cy = intrinsics
    # A branchless compaction keeps the loads of many leaves in flight at once.
    selected, count = np.empty((leaves.size + 1, 2), np.uint32), 0
    min_quantized = np.ceil(min_weight / scales[first_column + WEIGHT])
    for row in range(len(queries)):
        for tree in range(leaves.shape[1]):
            leaf = np.uint32(leaves[row, tree])
            selected[np.uint64(count), 0], selected[np.uint64(count), 1] = row, leaf
            count += values[leaf, first_column + WEIGHT] >= min_quantized
    votes = np.empty((VOTE_SIZE, count), np.float32)
    for vote in range(count):
        row, leaf = selected[vote, 0], selected[vote, 1]
        z = queries[row, Z]
        origin = (queries[row, U] - cx) * z / fx, (queries[row, V] - cy) * z / fy, float(z), 0.0
        for axis in range(VOTE_SIZE):
            column = first_column + axis
            votes[axis, vote] = origin[axis] + values[leaf, column] * scales[column]
    return votes


@compile_kernel()
def run_mean_shift(votes: np.ndarray, mode: np.ndarray, radius_mm: float) -> None:
    """Move `mode` (x, y, z, weight) up the votes' density, and set its weight to that density."""
    one = np.float32(_FIXED_POINT_ONE)
    falloff = np.float32(_FIXED_POINT_ONE / radius_mm**2)
    for _ in range(MEAN_SHIFT_ITERATIONS):
        x, y, z = mode[0], mode[1], mode[2]
        # Integer addition is associative, so this vectorizes and every CPU gives the same sums.
        sum_x = sum_y = sum_z = total = np.int32(0)
        for vote in range(votes.shape[1]):
            dx, dy, dz = votes[0, vote] - x, votes[1, vote] - y, votes[2, vote] - z
            kernel = one - (dx * dx + dy * dy + dz * dz) * falloff
            weight = votes[WEIGHT, vote] * (kernel if kernel > 0 else np.float32(0))
            sum_x = np.int32(sum_x + np.int32(weight * dx))
            sum_y = np.int32(sum_y + np.int32(weight * dy))
            sum_z = np.int32(sum_z + np.int32(weight * dz))
            total = np.int32(total + np.int32(weight))
        mode[WEIGHT] = total / _FIXED_POINT_ONE
        if total == 0:
            return
        mode[0], mode[1], mode[2] = x + sum_x / total, y + sum_y / total, z + sum_z / total
        if max(abs(sum_x), abs(sum_y), abs(sum_z)) < CONVERGENCE_MM * total:
            return


@compile_kernel()
def find_modes(
    votes: np.ndarray, radius_mm: float, min_weight: float, max_count: int
) -> np.ndarray:
    """Return the (modes, 4) modes of the votes, heaviest first and at least `radius_mm` apart."""
    # Leader clustering gives the seeds: a vote joins a cluster within the radius, or starts one.
    seeds, seed_count = np.empty((votes.shape[1], VOTE_SIZE), np.float32), 0
    for vote in range(votes.shape[1]):
        x, y, z = votes[0, vote], votes[1, vote], votes[2, vote]
        seed = _find_neighbour(seeds, seed_count, x, y, z, radius_mm)
        if seed < 0:
            seed, seed_count = seed_count, seed_count + 1
            seeds[seed, 0], seeds[seed, 1], seeds[seed, 2], seeds[seed, WEIGHT] = x, y, z, 0
        seeds[seed, WEIGHT] += votes[WEIGHT, vote]

    modes, mode_count = np.empty((2 * max_count, VOTE_SIZE), np.float32), 0
    for _ in range(min(seed_count, 2 * max_count)):
        mode = seeds[_find_heaviest(seeds, seed_count)]
        if mode[WEIGHT] < min_weight / 2:
            break
        run_mean_shift(votes, mode, radius_mm)
        if (
            mode[WEIGHT] >= min_weight
            and _find_neighbour(modes, mode_count, mode[0], mode[1], mode[2], radius_mm) < 0
        ):
            index, mode_count = mode_count, mode_count + 1
            while index > 0 and modes[index - 1, WEIGHT] < mode[WEIGHT]:
                for axis in range(VOTE_SIZE):
                    modes[index, axis] = modes[index - 1, axis]
                index -= 1
            for axis in range(VOTE_SIZE):
                modes[index, axis] = mode[axis]
        mode[WEIGHT] = -1
    return modes[: min(mode_count, max_count)]


@inline_kernel
def _find_neighbour(
    positions: np.ndarray, count: int, x: float, y: float, z: float, radius_mm: float
) -> int:
    """Return the last row within the radius, or -1. Votes come in scan order, so it is near the end."""
    for row in range(count - 1, -1, -1):
        dx, dy, dz = positions[row, 0] - x, positions[row, 1] - y, positions[row, 2] - z
        if dx * dx + dy * dy + dz * dz < radius_mm * radius_mm:
            return row
    return -1


@inline_kernel
def _find_heaviest(seeds: np.ndarray, count: int) -> int:
    best_row = 0
    for row in range(1, count):
        if seeds[row, WEIGHT] > seeds[best_row, WEIGHT]:
            best_row = row
    return best_row
