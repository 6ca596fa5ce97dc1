"""The trainers of the pose stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinect_rf.forest import Forest, Tree
from kinect_rf.forest.kernel import LANE_COUNT
from kinect_rf.forest.queries import CONTEXT
from kinect_rf.forest.trees import pack_nodes, quantize_forest
from kinect_rf.skeleton import JOINT_COUNT
from kinect_rf.stages.pose import GROUP_JOINTS
from kinect_rf.training.poses import inputs
from kinect_rf.training.poses.samples import PoseSamples
from kinect_rf.training.samplers.bodies import MIN_VISIBLE_JOINT_COUNT
from kinect_rf.training.trainers import Job
from kinect_rf.training.trees.boosting import BoostingConfig, fit_boosted_trees
from kinect_rf.training.trees.refit import RefitConfig, refit_leaves

HIDDEN_JOINT_WEIGHT = 0.4
# Of the visible joints that a pose matches: a positive has at least, a negative less than.
POSITIVE_MATCH_FRACTION, NEGATIVE_MATCH_FRACTION = 0.5, 0.2


@dataclass(frozen=True, kw_only=True)
class RefittedGroupTrainer:
    """Grows each group by boosting on its own joint's targets, then refits all leaves jointly."""

    config: BoostingConfig
    """Of one group, whose `tree_count` must be 16."""
    refit: RefitConfig
    samples_per_group: int
    min_quantization_scale: float
    """Coarser leaf values compress better."""
    job_count = 1

    def fit_forest(
        self, job: Job, samples: PoseSamples, targets: np.ndarray, weights: np.ndarray
    ) -> Forest:
        """Fit (samples, columns) `targets`, whose columns are grouped by joint."""
        context = samples.build_queries(GROUP_JOINTS[0])[:, CONTEXT:].astype(np.float32)
        mean = context.mean(axis=0, dtype=float)
        variances, axes = np.linalg.eigh(np.cov(context.T))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + 25)
        whitened = (context - mean.astype(np.float32)) @ whitening.astype(np.float32)

        joint_targets = targets.reshape(len(targets), JOINT_COUNT, -1).astype(np.float32)
        trees = [
            tree
            for joint in GROUP_JOINTS
            for tree in self._grow_group(job, samples, whitened, joint, joint_targets[:, joint])
        ]
        nodes, roots, group_values = pack_nodes(trees)
        leaves = samples.find_leaves(job.data.stores, nodes, roots)
        values, linear_weights = refit_leaves(
            job.rng, leaves, len(group_values), whitened, targets, weights, self.refit
        )
        linear_weights = whitening @ linear_weights
        values = values - mean @ linear_weights / len(roots)
        forest = quantize_forest(nodes, roots, values, self.min_quantization_scale)
        return replace(forest, linear_weights=linear_weights.astype(np.float32))

    def _grow_group(
        self, job: Job, samples: PoseSamples, whitened: np.ndarray, joint: int, targets: np.ndarray
    ) -> list[Tree]:
        # Depth says little about a hidden joint's position, so the splits mostly see visible ones.
        keys = job.rng.random(len(targets)) / np.where(
            samples.is_visible[:, joint], 1, self.hidden_rate
        )
        rows = np.sort(np.argsort(keys)[: self.samples_per_group])
        subset, linear_inputs = samples.select_rows(rows), whitened[rows]
        residuals = (
            targets[rows]
            - linear_inputs @ np.linalg.lstsq(linear_inputs, targets[rows], rcond=1e-3)[0]
        )
        compute_features = partial(
            subset.compute_features, job.data.stores, subset.build_queries(joint)
        )
        slots = _sample_context_slots(job)
        return fit_boosted_trees(job.rng, compute_features, residuals, slots, self.config)

    @property
    def hidden_rate(self) -> float:
        return 1.0


def _sample_context_slots(job: Job, count: int = 20) -> list[int]:
    return sorted(job.rng.choice(job.stage.context.slots, count, replace=False).tolist())


@dataclass(frozen=True, kw_only=True)
class PoseRegressorTrainer(RefittedGroupTrainer):
    @property
    def hidden_rate(self) -> float:
        return HIDDEN_JOINT_WEIGHT

    def train_trees(self, job: Job) -> Forest:
        samples = inputs.get_stage_inputs(job, job.stage)
        samples = samples.select_rows(samples.is_positive)
        targets = job.stage.encode_targets(samples.true_poses_mm, samples.poses_mm)
        weights = np.where(samples.is_visible, 1, HIDDEN_JOINT_WEIGHT).repeat(3, axis=1)
        return self.fit_forest(job, samples, targets, weights)


@dataclass(frozen=True, kw_only=True)
class JointClassifierTrainer(RefittedGroupTrainer):
    def train_trees(self, job: Job) -> Forest:
        samples = inputs.get_final_poses(job)
        samples = samples.select_rows(samples.compute_match_fractions() >= NEGATIVE_MATCH_FRACTION)
        ground_truth = samples.true_poses_mm, samples.is_visible
        targets = job.stage.encode_targets(ground_truth, samples.poses_mm)
        return self.fit_forest(job, samples, targets, np.ones(targets.shape, np.float32))


def label_people(job: Job) -> tuple[PoseSamples, np.ndarray]:
    """Return poses that clearly do or do not fit a person, and which do. Those are subsampled."""
    return _label_matches(job, inputs.get_final_poses(job))


def label_lying_people(job: Job) -> tuple[PoseSamples, np.ndarray]:
    """As `label_people`, for the outputs of the lying cascade."""
    return _label_matches(job, inputs.get_stage_outputs(job, job.stage.dependencies[0]))


def _label_matches(job: Job, samples: PoseSamples) -> tuple[PoseSamples, np.ndarray]:
    fractions = samples.compute_match_fractions()
    is_detectable = samples.is_visible.sum(axis=1) >= MIN_VISIBLE_JOINT_COUNT
    is_positive = is_detectable & (fractions >= POSITIVE_MATCH_FRACTION)
    is_positive &= job.rng.random(len(fractions)) < np.where(samples.is_from_anchor, 0.7, 0.25)
    keep_mask = is_positive | (fractions < NEGATIVE_MATCH_FRACTION)
    return samples.select_rows(keep_mask), is_positive[keep_mask]


def label_swapped_sides(job: Job) -> tuple[PoseSamples, np.ndarray]:
    """Return the poses of people found from anchors, and which have left and right exchanged."""
    samples = inputs.get_stage_outputs(job, job.stage.dependencies[0])
    is_match = samples.compute_match_fractions() >= POSITIVE_MATCH_FRACTION
    samples = samples.select_rows(samples.is_from_anchor & is_match)
    return samples, samples.is_swapped


@dataclass(frozen=True, kw_only=True)
class PoseClassifierTrainer:
    """Boosts one logit through all the groups in turn."""

    sampler: Callable[[Job], tuple[PoseSamples, np.ndarray]]
    config: BoostingConfig
    """Its `tree_count` must be at most 16 for each group."""
    job_count = 1

    def train_trees(self, job: Job) -> list[Tree]:
        (samples, is_positive), joints = self.sampler(job), iter(GROUP_JOINTS)

        def compute_features(split_features: np.ndarray) -> np.ndarray:
            queries = samples.build_queries(next(joints))
            return samples.compute_features(job.data.stores, queries, split_features)

        targets = job.stage.encode_targets(is_positive, samples.poses_mm)
        config = replace(self.config, trees_per_feature_draw=LANE_COUNT)
        return fit_boosted_trees(
            job.rng, compute_features, targets, job.stage.context.slots, config
        )
