"""The leaf values of a Hough forest: class probabilities and votes."""

import numpy as np

from kinect_rf.jit import compile_kernel
from kinect_rf.stages.votes import NO_VOTE, WEIGHT

MAX_SEED_COUNT = 24
MIN_VOTE_WEIGHT = 0.06  # weaker votes are never cast, and zeros compress


def compute_class_fractions(nodes: np.ndarray, node_count: int, mask: np.ndarray) -> np.ndarray:
    """Return, for each node, the fraction of its samples in `mask`; sample i is in `nodes[i]`."""
    sample_counts = np.bincount(nodes, minlength=node_count)
    return np.bincount(nodes, mask, node_count) / np.maximum(sample_counts, 1)


def compute_leaf_votes(
    nodes: np.ndarray, node_count: int, offsets_mm: np.ndarray, radius_mm: float
) -> np.ndarray:
    """Return (nodes, 4): the mode of each node's offsets, and the fraction within `radius_mm` of it."""
    voters = np.flatnonzero(offsets_mm[:, 0] != NO_VOTE)
    voters = voters[np.argsort(nodes[voters], kind="stable")]
    starts = np.searchsorted(nodes[voters], np.arange(node_count + 1))
    votes = _find_offset_modes(offsets_mm[voters].astype(np.float32), starts, radius_mm)
    votes[:, WEIGHT] /= np.bincount(nodes, minlength=node_count) + 1
    votes[votes[:, WEIGHT] < MIN_VOTE_WEIGHT] = 0
    return votes


@compile_kernel(fastmath=True)
def _find_offset_modes(offsets: np.ndarray, starts: np.ndarray, radius_mm: float) -> np.ndarray:
    """Run two steps of flat-kernel mean shift from several seeds, and keep the densest."""
    votes = np.zeros((len(starts) - 1, 4))
    for node in range(len(votes)):
        members = offsets[starts[node] : starts[node + 1]]
        for seed in range(0, len(members), len(members) // MAX_SEED_COUNT + 1):
            x, y, z, count = members[seed, 0], members[seed, 1], members[seed, 2], 0
            for _ in range(2):
                sum_x, sum_y, sum_z, count = 0.0, 0.0, 0.0, 0
                for row in range(len(members)):
                    dx, dy, dz = members[row, 0] - x, members[row, 1] - y, members[row, 2] - z
                    if dx * dx + dy * dy + dz * dz < radius_mm**2:
                        sum_x, sum_y, sum_z, count = sum_x + dx, sum_y + dy, sum_z + dz, count + 1
                x, y, z = x + sum_x / count, y + sum_y / count, z + sum_z / count
            if count > votes[node, WEIGHT]:
                votes[node] = x, y, z, float(count)
    return votes
