"""How a stage's forest is trained: its sampler and its hyperparameters."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from kinect_rf import regions
from kinect_rf.forest import Forest, Model, Tree
from kinect_rf.stages.stage import PixelStage, Stage
from kinect_rf.stages.votes import NO_VOTE
from kinect_rf.training.data.store import FrameStore
from kinect_rf.training.samples import Random, Sampler, TrainingData, collect_samples
from kinect_rf.training.trees import leaves
from kinect_rf.training.trees.boosting import BoostingConfig, fit_boosted_trees
from kinect_rf.training.trees.random_forest import RandomForestConfig, grow_tree


class Job(NamedTuple):
    stage: Stage
    job_index: int
    data: TrainingData
    model: Model
    """The stage's upstream forests and, in adaptation, its own."""
    rng: Random
    work_directory: Path


class Trainer(Protocol):
    @property
    def job_count(self) -> int:
        """The number of independent jobs."""

    def train_trees(self, job: Job) -> list[Tree] | Forest:
        """Run one job. Return its trees or, from a stage's only job, the finished forest."""


@dataclass(frozen=True, kw_only=True)
class RandomForestTrainer:
    """For a `PixelStage`. Each tree is a job."""

    sampler: Sampler
    config: RandomForestConfig
    tree_count: int
    sample_fraction: float
    vote_radius_mm: float = 70.0

    @property
    def job_count(self) -> int:
        return self.tree_count

    def train_trees(self, job: Job) -> list[Tree]:
        stage, tree_index, data, model, rng, _ = job
        assert isinstance(stage, PixelStage)
        store, in_bag = data.stores[0], np.flatnonzero(data.get_in_bag_mask(tree_index))
        frame_indices, (queries, classes, offsets_mm) = collect_samples(
            self.sampler, rng, store, model, in_bag, self.sample_fraction
        )
        if not len(frame_indices):  # none of these frames has a person
            return [Tree.from_constant(np.zeros(len(stage.leaf_columns)))]
        is_replay = frame_indices >= data.first_replay_index
        classes[is_replay], offsets_mm[is_replay] = regions.ABSTAIN, NO_VOTE
        tree, nodes = grow_tree(
            rng, store, frame_indices, queries, classes, stage.context.slots, self.config
        )
        # Probabilities and weights are divided among the trees, whose leaves are summed.
        node_count, leaf_classes = len(tree.children), stage.class_by_region[classes]
        probabilities = [
            leaves.compute_class_fractions(nodes, node_count, leaf_classes == value)
            / self.tree_count
            for value in stage.classes
        ]
        votes = [
            leaves.compute_leaf_votes(nodes, node_count, offsets, self.vote_radius_mm)
            / (1, 1, 1, self.tree_count)
            for offsets in offsets_mm.swapaxes(0, 1)
        ]
        return [tree._replace(values=np.column_stack(probabilities + votes))]


@dataclass(frozen=True, kw_only=True)
class GradientBoostingTrainer:
    sampler: Sampler
    config: BoostingConfig
    max_samples: int
    frame_parity: int | None = None
    """0 or 1: learn from the even or from the odd frames alone."""
    job_count = 1

    def train_trees(self, job: Job) -> list[Tree]:
        batches: list[tuple[FrameStore, np.ndarray, np.ndarray]] = []
        targets, remaining_count = [], self.max_samples
        start, step = (0, 1) if self.frame_parity is None else (self.frame_parity, 2)
        # The last store comes first: the random forests have not seen it, so they err as in use.
        for store in job.data.stores[::-1]:
            frame_indices, samples = collect_samples(
                self.sampler, job.rng, store, job.model, range(start, len(store), step),
                max_count=remaining_count,
            )  # fmt: skip
            if len(frame_indices):
                batches.append((store, frame_indices, samples.queries))
                targets.append(samples.targets)
            if (remaining_count := remaining_count - len(frame_indices)) <= 0:
                break
        if not targets:  # as when the ground truth has no hands
            return [Tree.from_constant(np.zeros(len(job.stage.leaf_columns)))]

        def compute_features(features: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [store.compute_features(features, *rest) for store, *rest in batches]
            )

        slots = job.stage.context.slots
        return fit_boosted_trees(
            job.rng, compute_features, np.concatenate(targets), slots, self.config
        )
