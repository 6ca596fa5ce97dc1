"""Fit extremely randomized trees with scikit-learn, and export them as a Hough forest."""

from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import ExtraTreeClassifier

from kinect_rf.gestures.hough import LEAF, MAX_OFFSET_TICKS, NO_GESTURE, NODE, HoughForest
from kinect_rf.training.gestures.samples import SPLIT_FEATURES, Samples

SUBSAMPLE_FRACTION = 0.5
MIN_SAMPLES_LEAF = 3
MAX_DEPTH = 30
MAX_FEATURES = 24
PHASE_COUNT = 3


def _fit_leaves(
    samples: Samples, rows: np.ndarray, leaf_indices: np.ndarray, leaf_count: int
) -> np.ndarray:
    """Return LEAF records that vote for the majority class of the `rows` that reach them."""
    classes = samples.gestures[rows] - NO_GESTURE
    counts = np.zeros((leaf_count, classes.max() + 1))
    np.add.at(counts, (leaf_indices, classes), 1)
    majority_classes, majority_counts = counts.argmax(axis=1), counts.max(axis=1)
    is_majority = classes == majority_classes[leaf_indices]

    def compute_mean(values: np.ndarray) -> np.ndarray:
        totals = np.bincount(leaf_indices, values[rows] * is_majority, leaf_count)
        return np.round(totals / majority_counts)

    leaves = np.zeros(leaf_count, LEAF)
    leaves["gesture"] = majority_classes + NO_GESTURE
    leaves["weight"] = majority_counts / counts.sum(axis=1)
    offsets = compute_mean(samples.centre_offsets)
    leaves["centre_offset"] = np.clip(offsets, -MAX_OFFSET_TICKS, MAX_OFFSET_TICKS)
    leaves["duration"] = compute_mean(samples.durations)
    return leaves


def _fit_tree(
    samples: Samples, is_training: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the NODE and LEAF records of one tree.

    Its classes are the phases of each gesture, so that splits separate both gestures and times.
    """
    rng = np.random.default_rng(seed)
    phases = (0.5 - samples.centre_offsets / samples.durations) * PHASE_COUNT + rng.uniform(
        -0.5, 0.5
    )
    targets = samples.gestures * PHASE_COUNT + np.clip(phases, 0, PHASE_COUNT - 1).astype(int)
    targets[samples.gestures == NO_GESTURE] = NO_GESTURE
    classifier = ExtraTreeClassifier(
        criterion="entropy",
        max_depth=MAX_DEPTH,
        min_samples_leaf=MIN_SAMPLES_LEAF,
        max_features=MAX_FEATURES,
        random_state=seed,
    )
    is_sampled = is_training & (rng.random(len(targets)) < SUBSAMPLE_FRACTION)
    classifier.fit(samples.feature_matrix, targets, is_sampled.astype(float), check_input=False)
    tree = classifier.tree_  # in depth-first order
    is_leaf = tree.children_right < 0
    leaf_indices = np.cumsum(is_leaf) - 1
    nodes = np.zeros(tree.node_count, NODE)
    nodes["minuend"], nodes["subtrahend"] = SPLIT_FEATURES[np.maximum(tree.feature, 0)].T
    nodes["threshold"] = tree.threshold
    nodes["right_child"] = np.where(is_leaf, ~leaf_indices, tree.children_right)
    rows = np.flatnonzero(is_training)
    reached = leaf_indices[classifier.apply(samples.feature_matrix, check_input=False)[rows]]
    return nodes, _fit_leaves(samples, rows, reached, is_leaf.sum())


def fit_forest(
    rng: np.random.Generator,
    names: tuple[str, ...],
    samples: Samples,
    is_training: np.ndarray,
    tree_count: int,
    on_tree: Callable[[], None],
) -> HoughForest:
    """Fit `tree_count` trees to the rows in the mask `is_training`, calling `on_tree` after each."""
    seeds = rng.integers(2**31, size=tree_count).tolist()
    parallel = Parallel(n_jobs=-1, prefer="threads", return_as="generator")
    all_nodes, all_leaves, roots = [], [], []
    node_count = leaf_count = 0
    for nodes, leaves in parallel(delayed(_fit_tree)(samples, is_training, seed) for seed in seeds):
        nodes["right_child"] += np.where(nodes["right_child"] < 0, -leaf_count, node_count)
        all_nodes.append(nodes)
        all_leaves.append(leaves)
        roots.append(node_count)
        node_count, leaf_count = node_count + len(nodes), leaf_count + len(leaves)
        on_tree()
    return HoughForest(
        names, np.concatenate(all_nodes), np.array(roots, np.int32), np.concatenate(all_leaves)
    )
