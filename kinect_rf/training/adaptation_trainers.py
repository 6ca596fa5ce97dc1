"""Trainers of trees that are added to an existing forest, and that abstain outside the user's scene.

A stage gets new trees only if they generalize from some of the user's frames to the others.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import override

import numpy as np

from kinect_rf import regions
from kinect_rf.forest import Tree, kernel
from kinect_rf.forest.trees import pack_nodes
from kinect_rf.stages.stage import PixelStage
from kinect_rf.stages.votes import NO_VOTE, VOTE_SIZE
from kinect_rf.training.samples import TrainingData, collect_samples
from kinect_rf.training.trainers import GradientBoostingTrainer, Job, RandomForestTrainer
from kinect_rf.training.trees.boosting import BoostingConfig, fit_boosted_trees

MIN_EXPLAINED_FRACTION = 0.15  # of the squared residual, in cross-validation


@dataclass(frozen=True)
class AdaptationData(TrainingData):
    """Each tree is grown on half of the replay frames, so that the others can test its leaves."""

    @override
    def get_in_bag_mask(self, tree_index: int) -> np.ndarray:
        indices = np.arange(len(self.stores[0]))
        is_excluded = (indices >= self.first_replay_index) & (indices % 2 != tree_index % 2)
        return super().get_in_bag_mask(tree_index) & ~is_excluded


def assign_folds(data: TrainingData, frame_indices: np.ndarray) -> np.ndarray:
    """Return the fold, 0 or 1, of each frame index. Copies of one frame share their fold."""
    is_user = frame_indices < data.first_replay_index
    return np.where(is_user, frame_indices // data.copy_count, frame_indices) % 2


def explains_residuals(predictions: np.ndarray, residuals: np.ndarray) -> bool:
    """Return whether out-of-fold `predictions` reduce the squared `residuals` enough."""
    remaining = np.square(residuals - predictions).sum()
    return bool(remaining < (1 - MIN_EXPLAINED_FRACTION) * np.square(residuals).sum())


@dataclass(frozen=True, kw_only=True)
class PrunedForestTrainer(RandomForestTrainer):
    """Zeroes each leaf that other scenes also reach, or that memorizes few of the user's frames."""

    max_replay_fraction: float = 0.1
    """Of the samples in a leaf, with the user's and the replay samples weighted equally in all."""
    min_frame_count: int = 3
    """Distinct user frames that must support a leaf's probabilities, and each of its votes."""
    min_coverage: float = 0.15
    """The fraction of out-of-bag foreground samples that must reach such leaves."""

    @override
    def train_trees(self, job: Job) -> list[Tree]:
        (tree,), stage, data = super().train_trees(job), job.stage, job.data
        assert isinstance(stage, PixelStage)
        store, node_count = data.stores[0], len(tree.children)
        frame_indices, samples = collect_samples(
            self.sampler, job.rng, store, job.model, range(len(store))
        )
        if not len(frame_indices):
            return [tree]
        nodes = _find_leaf_nodes(job, [tree], frame_indices, samples.queries)[:, 0]
        is_user = frame_indices < data.first_replay_index
        user_density, replay_density = (
            np.bincount(nodes[mask], minlength=node_count) / max(int(mask.sum()), 1)
            for mask in (is_user, ~is_user)
        )
        is_specific = replay_density <= self.max_replay_fraction * (user_density + replay_density)
        source_frames = frame_indices.astype(np.int64) // data.copy_count
        source_count = data.first_replay_index // data.copy_count
        min_count = min(self.min_frame_count, math.ceil(source_count / 4))

        def compute_keep_mask(rows: np.ndarray) -> np.ndarray:
            pairs = np.unique(source_frames[rows] * node_count + nodes[rows])
            frame_counts = np.bincount(pairs % node_count, minlength=node_count)
            return is_specific & (frame_counts >= min_count)

        is_in_bag = data.get_in_bag_mask(job.job_index)[frame_indices]
        test_nodes = nodes[is_user & ~is_in_bag & (samples.classes != regions.BACKGROUND)]
        covered_count = compute_keep_mask(is_user & is_in_bag)[test_nodes].sum()
        if covered_count < self.min_coverage * len(test_nodes):
            return _create_zero_trees(job)
        columns = [compute_keep_mask(is_user)] * len(stage.classes)
        for offsets_mm in samples.targets.swapaxes(0, 1):
            columns += [compute_keep_mask(is_user & (offsets_mm[:, 0] != NO_VOTE))] * VOTE_SIZE
        return [tree._replace(values=tree.values * np.column_stack(columns))]


@dataclass(frozen=True, kw_only=True)
class ResidualTrainer(GradientBoostingTrainer):
    """Fits a boosted stage's residual on the user's frames, and zero on the replay frames."""

    target_logits: tuple[float, float] = (0, 0)
    """A classifier's residual brings negatives down to the first, and positives up to the second."""

    @override
    def train_trees(self, job: Job) -> list[Tree]:
        store, forest = job.data.stores[0], job.model.forests[job.stage.key]
        frame_indices, (queries, _, targets) = collect_samples(
            self.sampler, job.rng, store, job.model, range(len(store)), max_count=self.max_samples
        )
        is_user, predictions = frame_indices < job.data.first_replay_index, np.zeros(targets.shape)
        if not is_user.any():
            return _create_zero_trees(job)
        for index in np.unique(frame_indices[is_user]):
            rows = frame_indices == index
            predictions[rows] = forest.predict(store.get_depth_mm(index), queries[rows])
        if targets.dtype == bool:
            low, high = self.target_logits
            targets = np.where(targets, predictions.clip(min=high), predictions.clip(max=low))
        residuals = (targets - predictions) * is_user[:, None]

        def fit_trees(rows: np.ndarray, config: BoostingConfig) -> list[Tree]:
            compute_features = partial(
                store.compute_features, frame_indices=frame_indices[rows], queries=queries[rows]
            )
            slots = job.stage.context.slots
            return fit_boosted_trees(job.rng, compute_features, residuals[rows], slots, config)

        folds, out_of_fold = assign_folds(job.data, frame_indices), np.zeros(residuals.shape)
        for is_test in (folds == 0, folds == 1):
            if (is_test & is_user).any() and not is_test.all():
                trees = fit_trees(~is_test, replace(self.config, tree_count=8, learning_rate=0.25))
                rows = is_test & is_user
                nodes = _find_leaf_nodes(job, trees, frame_indices[rows], queries[rows])
                out_of_fold[rows] = sum(t.values[n] for t, n in zip(trees, nodes.T, strict=True))
        if not explains_residuals(out_of_fold, residuals):
            return _create_zero_trees(job)
        return fit_trees(folds >= 0, self.config)


def _create_zero_trees(job: Job) -> list[Tree]:
    return [Tree.from_constant(np.zeros(len(job.stage.leaf_columns)))]


def _find_leaf_nodes(
    job: Job, trees: list[Tree], frame_indices: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Return the (queries, trees) nodes at which the queries end. `frame_indices` must be sorted."""
    numbered_trees = [tree._replace(values=np.arange(len(tree.children))) for tree in trees]
    nodes, roots, node_by_leaf = pack_nodes(numbered_trees)
    indices, starts = np.unique(frame_indices, return_index=True)
    leaves = [
        kernel.find_leaves(nodes, roots, job.data.stores[0].get_depth_mm(index), frame_queries)
        for index, frame_queries in zip(indices, np.split(queries, starts[1:]), strict=True)
    ]
    return node_by_leaf[np.concatenate(leaves)]
