"""Fit a few levels of a tree to a feature matrix.

A node evaluates every feature at a few thresholds, which are the values of random samples, as in
extremely randomized trees. That needs no sorting, vectorizes across features, and gives the same
sums on every CPU.
"""

from typing import NamedTuple

import numpy as np

from kinect_rf.jit import compile_kernel

THRESHOLD_COUNT = 6  # for each feature at each node
MIN_GAIN = 1e-6


class Splits(NamedTuple):
    """One row for each node; parents precede their children."""

    columns: np.ndarray
    """Of the feature matrix."""
    thresholds: np.ndarray
    """A value above it goes to the second child."""
    children: np.ndarray
    """(nodes, 2); -1 in a leaf."""
    depths: np.ndarray


@compile_kernel()
def fit_splits(
    feature_matrix: np.ndarray,
    rows: np.ndarray,
    statistics: np.ndarray,
    use_entropy: bool,
    max_depth: int,
    min_leaf_weight: float,
    seed: int,
) -> Splits:
    """Split those `rows` of the (samples, features) matrix; `statistics` has a float32 row for each.

    With `use_entropy`, a row holds the sample's weight in the column of its class. Otherwise it
    holds the weighted targets and then the weight, for least squares.
    """
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator)
    capacity = 2 * min(2**max_depth, len(rows)) + 1
    columns, thresholds = np.zeros(capacity, np.int64), np.zeros(capacity, np.int16)
    children, depths = np.full((capacity, 2), -1), np.zeros(capacity, np.int64)
    candidates = np.empty((THRESHOLD_COUNT, feature_matrix.shape[1]), np.int16)
    node_count, stack = 1, [(0, np.arange(len(rows)))]
    while stack:  # depth first, so that a node's rows are still in the cache for its children
        node, members = stack.pop()
        if depths[node] == max_depth or len(members) < 2:
            continue
        total = statistics[members].sum(axis=0)
        weight = total.sum() if use_entropy else total[-1]
        if weight < 2 * min_leaf_weight or (use_entropy and total.max() == weight):
            continue
        for candidate in candidates:
            candidate[:] = feature_matrix[rows[members[np.random.randint(len(members))]]]  # noqa: NPY002
        left_sums = sum_left_statistics(
            feature_matrix, rows[members], statistics[members], candidates
        )
        if use_entropy:
            gains = compute_entropy_gains(left_sums, total, min_leaf_weight)
        else:
            gains = compute_squared_error_gains(left_sums, total, min_leaf_weight)
        best = gains.argmax()
        if gains[best] > MIN_GAIN:
            columns[node] = best % feature_matrix.shape[1]
            thresholds[node] = candidates.ravel()[best]
            is_right = feature_matrix[:, columns[node]][rows[members]] > thresholds[node]
            for side, child_members in enumerate((members[~is_right], members[is_right])):
                children[node, side], depths[node_count] = node_count, depths[node] + 1
                stack.append((node_count, child_members))
                node_count += 1
    return Splits(
        columns[:node_count], thresholds[:node_count], children[:node_count], depths[:node_count]
    )


@compile_kernel()
def sum_left_statistics(
    feature_matrix: np.ndarray, rows: np.ndarray, statistics: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return each column of `statistics` summed over the rows at or below each candidate threshold."""
    sums = np.zeros((statistics.shape[1], *candidates.shape), np.float32)
    zero, last = np.float32(0), len(rows) - 1
    for index in range(0, len(rows), 4):  # unrolled: four rows to each pass over the sums
        i, j, k = min(index + 1, last), min(index + 2, last), min(index + 3, last)
        a, b, c, d = rows[index], rows[i], rows[j], rows[k]
        for column in range(statistics.shape[1]):
            term_a, term_b = statistics[index, column], statistics[i, column] if i > index else zero
            term_c = statistics[j, column] if j > i else zero
            term_d = statistics[k, column] if k > j else zero
            if term_a == term_b == term_c == term_d == 0:
                continue
            for candidate in range(len(candidates)):
                for feature in range(feature_matrix.shape[1]):
                    threshold = candidates[candidate, feature]
                    sums[column, candidate, feature] += (
                        (term_a if feature_matrix[a, feature] <= threshold else zero)
                        + (term_b if feature_matrix[b, feature] <= threshold else zero)
                        + (term_c if feature_matrix[c, feature] <= threshold else zero)
                        + (term_d if feature_matrix[d, feature] <= threshold else zero)
                    )
    return sums.reshape(statistics.shape[1], -1)


@compile_kernel()
def compute_squared_error_gains(
    left_sums: np.ndarray, total: np.ndarray, min_leaf_weight: float
) -> np.ndarray:
    """Return the decrease in squared error of each split."""
    gains, left_weights = np.zeros(left_sums.shape[1], np.float32), left_sums[-1]
    for column in range(len(total) - 1):
        mean, left_targets = total[column] / total[-1], left_sums[column]
        for split in range(len(gains)):
            gains[split] += (left_targets[split] - mean * left_weights[split]) ** 2
    for split in range(len(gains)):
        left, right = left_weights[split], total[-1] - left_weights[split]
        is_valid = min(left, right) >= min_leaf_weight
        gains[split] = gains[split] * total[-1] / (left * right) if is_valid else 0
    return gains


@compile_kernel()
def compute_entropy_gains(
    left_sums: np.ndarray, total: np.ndarray, min_leaf_weight: float
) -> np.ndarray:
    """Return the information gain of each split, times the node's weight. Weights are integers."""
    node_weight = int(total.sum())
    counts = np.arange(node_weight + 1)
    n_log_n = (counts * np.log(np.maximum(counts, 1))).astype(np.float32)
    gains = np.zeros(left_sums.shape[1], np.float32)
    left_weights = np.zeros(left_sums.shape[1], np.uint32)
    for column in total.nonzero()[0]:
        class_weight, left_counts = np.uint32(total[column]), left_sums[column]
        for split in range(len(gains)):
            left = np.uint32(left_counts[split])
            gains[split] += n_log_n[left] + n_log_n[class_weight - left] - n_log_n[class_weight]
            left_weights[split] += left
    for split in range(len(gains)):
        left, right = left_weights[split], np.uint32(node_weight - left_weights[split])
        gain = gains[split] - n_log_n[left] - n_log_n[right] + n_log_n[node_weight]
        gains[split] = gain if min(left, right) >= min_leaf_weight else 0
    return gains


@compile_kernel()
def apply_splits(feature_matrix: np.ndarray, splits: Splits) -> np.ndarray:
    """Return the leaf node that each row reaches."""
    nodes, max_depth = np.zeros(len(feature_matrix), np.int32), splits.depths.max()
    for first in range(0, len(nodes), 64):  # many rows at once hide each other's memory latency
        for _ in range(max_depth):
            for row in range(first, min(first + 64, len(nodes))):
                node = nodes[row]
                is_right = feature_matrix[row, splits.columns[node]] > splits.thresholds[node]
                nodes[row] = max(node, splits.children[node, np.intp(is_right)])
    return nodes
