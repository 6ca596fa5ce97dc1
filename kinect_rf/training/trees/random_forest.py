"""Grow one deep tree from more samples and features than one matrix could hold.

At a node, draw new features, compute them for a subsample, fit a few levels, partition all the
samples, and repeat at each new leaf.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinect_rf.forest import Tree
from kinect_rf.training.data.store import FrameStore
from kinect_rf.training.trees.split_features import sample_features
from kinect_rf.training.trees.splits import apply_splits, fit_splits

LEVELS_PER_ROUND = 5
FINAL_ROUND_SAMPLE_COUNT = 1000  # a node with fewer samples is grown to its leaves in one round


@dataclass(frozen=True, kw_only=True)
class RandomForestConfig:
    max_depth: int
    min_samples_leaf: int
    probe_stds_mm: tuple[float, ...]
    features_per_round: int = 256
    samples_per_round: int = 20_000


def grow_tree(
    rng: np.random.Generator,
    store: FrameStore,
    frame_indices: np.ndarray,
    queries: np.ndarray,
    classes: np.ndarray,
    context_slots: Sequence[int],
    config: RandomForestConfig,
) -> tuple[Tree, np.ndarray]:
    """Split by the entropy of `classes`. Return the tree, with no values, and each sample's leaf."""
    min_leaf, one_hot = config.min_samples_leaf, np.eye(classes.max() + 1, dtype=np.float32)
    capacity = 2 * len(queries) // min_leaf + 1
    features, thresholds = np.zeros(capacity, np.int32), np.zeros(capacity, np.int16)
    children, leaves = np.full((capacity, 2), -1, np.int32), np.zeros(len(queries), np.int32)
    node_count, stack = 1, [(0, config.max_depth, np.arange(len(queries)))]
    while stack:
        node, remaining_depth, members = stack.pop()
        if remaining_depth == 0 or len(members) < 2 * min_leaf or np.ptp(classes[members]) == 0:
            continue
        subsample = members
        if len(members) > config.samples_per_round:
            subsample = np.sort(rng.choice(members, config.samples_per_round, replace=False))
        candidates = sample_features(
            rng, config.features_per_round, config.probe_stds_mm, context_slots
        )
        matrix = store.compute_features(candidates, frame_indices[subsample], queries[subsample])
        is_final = len(members) < FINAL_ROUND_SAMPLE_COUNT
        rows = np.argsort(classes[subsample], kind="stable")
        depth = remaining_depth if is_final else min(remaining_depth, LEVELS_PER_ROUND)
        statistics, seed = one_hot[classes[subsample[rows]]], int(rng.integers(2**31))
        splits = fit_splits(matrix, rows, statistics, True, depth, min_leaf, seed)
        if len(splits.columns) == 1:
            continue
        is_inner = splits.children[:, 0] >= 0
        node_ids = np.append(node, node_count + np.arange(len(is_inner) - 1))
        node_count += len(is_inner) - 1
        features[node_ids], thresholds[node_ids] = candidates[splits.columns], splits.thresholds
        children[node_ids[is_inner]] = node_ids[splits.children[is_inner]]
        if subsample is not members:
            matrix = store.compute_features(
                features[node_ids], frame_indices[members], queries[members]
            )
            splits = splits._replace(columns=np.arange(len(node_ids)))
        reached = apply_splits(matrix, splits)
        leaves[members] = node_ids[reached]
        for leaf in () if is_final else np.flatnonzero(~is_inner):
            stack.append(
                (node_ids[leaf], remaining_depth - splits.depths[leaf], members[reached == leaf])
            )
    no_values = np.empty((node_count, 0))
    tree = Tree(features[:node_count], thresholds[:node_count], children[:node_count], no_values)
    return tree, leaves
