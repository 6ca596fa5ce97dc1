"""Global refinement: refit all leaves of a forest, and a linear term, jointly by SGD."""

from dataclasses import dataclass

import numpy as np

from kinect_rf.jit import compile_kernel

VECTOR_SIZE = 8  # rows are padded to whole vectors
LINEAR_RATE_RATIO = 0.5  # the learning rate of the linear term, relative to a leaf's


@dataclass(frozen=True, kw_only=True)
class RefitConfig:
    step_count: int
    learning_rate: float
    """At the first step; it decays linearly to 0."""
    robust_scale_mm: float = 0
    """The c of the loss log(1 + error / c) on each 3D offset; 0 selects the logistic loss."""


def refit_leaves(
    rng: np.random.Generator,
    leaves: np.ndarray,
    leaf_count: int,
    linear_inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    config: RefitConfig,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (leaves, columns) values and the (inputs, columns) linear weights.

    `leaves` is (samples, trees), `linear_inputs` is (samples, inputs) and should be whitened, and
    `targets` and `weights` are (samples, columns).
    """
    column_count = targets.shape[1]
    padded_count = -(-column_count // VECTOR_SIZE) * VECTOR_SIZE
    values = np.zeros((leaf_count, padded_count), np.float32)
    linear_weights = np.zeros((linear_inputs.shape[1], padded_count), np.float32)
    epoch_count = -(-config.step_count // len(leaves))
    order = np.concatenate([rng.permutation(len(leaves)) for _ in range(epoch_count)])
    run_sgd(
        values, linear_weights, leaves, linear_inputs.astype(np.float32),
        targets.astype(np.float32), weights.astype(np.float32), order[: config.step_count],
        config.learning_rate, config.robust_scale_mm,
    )  # fmt: skip
    return values[:, :column_count], linear_weights[:, :column_count]


@compile_kernel()
def run_sgd(
    values: np.ndarray,
    linear_weights: np.ndarray,
    leaves: np.ndarray,
    linear_inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    learning_rate: float,
    robust_scale: float,
) -> None:
    """Take one gradient step on `values` and `linear_weights` for each sample index in `order`."""
    padded_count, tree_count = values.shape[1], leaves.shape[1]
    prediction, step = np.zeros(padded_count, np.float32), np.zeros(padded_count, np.float32)
    for index, sample in enumerate(order):
        prediction[:] = 0
        for tree in range(0, tree_count, 4):  # four rows in flight hide the cache's latency
            a, b = np.uint64(leaves[sample, tree]), np.uint64(leaves[sample, tree + 1])
            c, d = np.uint64(leaves[sample, tree + 2]), np.uint64(leaves[sample, tree + 3])
            for column in range(padded_count):
                prediction[column] += (values[a, column] + values[b, column]) + (
                    values[c, column] + values[d, column]
                )
        for row in range(len(linear_weights)):
            value = linear_inputs[sample, row]
            for column in range(padded_count):
                prediction[column] += value * linear_weights[row, column]

        rate = learning_rate * (1 - index / len(order))
        if robust_scale:
            for first in range(0, targets.shape[1], 3):
                squared_error = 1.0
                for column in range(first, first + 3):
                    step[column] = targets[sample, column] - prediction[column]
                    squared_error += step[column] ** 2
                error = np.sqrt(squared_error)
                gain = (
                    rate * weights[sample, first] * robust_scale / ((robust_scale + error) * error)
                )
                for column in range(first, first + 3):
                    step[column] *= gain
        else:
            for column in range(targets.shape[1]):
                residual = targets[sample, column] - 1 / (1 + np.exp(-prediction[column]))
                step[column] = rate * weights[sample, column] * residual

        for tree in range(tree_count):
            leaf = np.uint64(leaves[sample, tree])
            for column in range(padded_count):
                values[leaf, column] += step[column]
        for row in range(len(linear_weights)):
            value = np.float32(LINEAR_RATE_RATIO) * linear_inputs[sample, row]
            for column in range(padded_count):
                linear_weights[row, column] += value * step[column]
