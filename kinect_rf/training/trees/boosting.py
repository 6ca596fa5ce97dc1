"""Gradient-boosted trees with vector leaves, so that one traversal predicts every output.

New candidate features are drawn every few trees. Each tree's splits are fitted to a gradient-based
subsample, and its leaves take a Newton step on all the samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinect_rf.forest import Tree
from kinect_rf.training.trees.split_features import sample_features
from kinect_rf.training.trees.splits import apply_splits, fit_splits

L2_REGULARIZATION = 5  # added to the Hessian sum in each leaf's Newton step
MIN_LEAF_HESSIAN_LOGISTIC, MIN_LEAF_HESSIAN_REGRESSION = 3.0, 12.0
MAX_BASELINE_LOGIT = 4.0
BASELINE_TREE_COUNT = 8  # leaves are quantized, so the baseline is divided among the first trees


@dataclass(frozen=True, kw_only=True)
class BoostingConfig:
    tree_count: int
    max_depth: int
    learning_rate: float
    probe_stds_mm: tuple[float, ...]
    huber_delta: float = np.inf
    """Of the pseudo-Huber loss, in the unit of the targets."""
    feature_count: int = 256
    trees_per_feature_draw: int = 16
    samples_per_tree: int = 40_000


def fit_boosted_trees(
    rng: np.random.Generator,
    compute_features: Callable[[np.ndarray], np.ndarray],
    targets: np.ndarray,
    context_slots: Sequence[int],
    config: BoostingConfig,
) -> list[Tree]:
    """Return trees whose sum predicts each row of `targets`, or the logit of a boolean column.

    `compute_features(split_features)` returns the (samples, features) matrix.
    """
    is_logistic = targets.dtype == bool
    min_leaf_hessian = MIN_LEAF_HESSIAN_LOGISTIC if is_logistic else MIN_LEAF_HESSIAN_REGRESSION
    targets = targets.astype(np.float32)
    baseline = targets.mean(axis=0, dtype=float)
    if is_logistic:
        baseline = 2 * np.arctanh((2 * baseline - 1) * np.tanh(MAX_BASELINE_LOGIT / 2))
    raw_predictions, trees = np.zeros_like(targets) + baseline.astype(np.float32), []
    for index in range(config.tree_count):
        if index % config.trees_per_feature_draw == 0:
            features = sample_features(
                rng, config.feature_count, config.probe_stds_mm, context_slots
            )
            matrix = compute_features(features)
        if is_logistic:
            probabilities = 0.5 + 0.5 * np.tanh(raw_predictions / 2)
            negative_gradients = targets - probabilities
            hessians = (probabilities * (1 - probabilities))[:, 0]
        else:
            residuals = targets - raw_predictions
            squared_errors = np.einsum("ij,ij->i", residuals, residuals)
            hessians = (1 + squared_errors / config.huber_delta**2) ** -0.5
            negative_gradients = residuals * hessians[:, None]
        rows, statistics = _subsample_rows(
            rng, negative_gradients, hessians, config.samples_per_tree
        )
        seed = int(rng.integers(2**31))
        splits = fit_splits(
            matrix, rows, statistics, False, config.max_depth, min_leaf_hessian, seed
        )
        leaves, node_count = apply_splits(matrix, splits), len(splits.columns)
        values = np.column_stack(
            [np.bincount(leaves, column, node_count) for column in negative_gradients.T]
        )
        hessian_sums = np.bincount(leaves, hessians, node_count)[:, None]
        values = values * config.learning_rate / (hessian_sums + L2_REGULARIZATION)
        raw_predictions += values.astype(np.float32)[leaves]
        if index < BASELINE_TREE_COUNT:
            values += baseline / min(config.tree_count, BASELINE_TREE_COUNT)
        trees.append(Tree(features[splits.columns], splits.thresholds, splits.children, values))
    return trees


def _subsample_rows(
    rng: np.random.Generator, negative_gradients: np.ndarray, hessians: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Importance-sample about `count` rows. Return them, with their reweighted statistics."""
    probabilities = np.ones_like(hessians)
    if len(hessians) > count:
        squared_norms = np.einsum("ij,ij->i", negative_gradients, negative_gradients)
        probabilities = np.sqrt(squared_norms) + np.float32(1e-9)
        probabilities += hessians * (probabilities.mean() / max(hessians.mean(), 1e-9) / 2)
        for _ in range(2):
            probabilities = np.minimum(probabilities * (count / probabilities.sum()), 1)
    rows = np.flatnonzero(rng.random(len(probabilities), np.float32) < probabilities)
    statistics = np.column_stack([negative_gradients[rows], hessians[rows]])
    return rows, statistics / probabilities[rows, None]
