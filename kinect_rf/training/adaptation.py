"""Adapt a body model to a user's scene: keep every tree, and add some."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinect_rf import regions
from kinect_rf.components import get_box_slices
from kinect_rf.detector import Detector
from kinect_rf.files import create_temporary_directory
from kinect_rf.forest import Model
from kinect_rf.forest.diagnostics import ForestDiagnostics
from kinect_rf.frame import LabelledFrame
from kinect_rf.stages import body, hands, heads, person, segmentation
from kinect_rf.stages.stage import Stage
from kinect_rf.training.adaptation_trainers import (
    AdaptationData,
    PrunedForestTrainer,
    ResidualTrainer,
)
from kinect_rf.training.data.augmentation import augment_frame, downsample_frame
from kinect_rf.training.data.imputation import impute_labels
from kinect_rf.training.data.replay import label_replay_frames
from kinect_rf.training.data.store import FrameStore, open_store_writer
from kinect_rf.training.evaluation.importance import compute_diagnostics
from kinect_rf.training.evaluation.matching import match_people
from kinect_rf.training.from_scratch import get_user_trainer
from kinect_rf.training.pose_refit import refit_pose_stages
from kinect_rf.training.scheduler import train_stages
from kinect_rf.training.trainers import GradientBoostingTrainer, RandomForestTrainer, Trainer

MIN_FRAME_COUNT = 96  # fewer frames are augmented up to this
MAX_RESIDUAL_SAMPLE_COUNT = 60_000


def _extend_forest(
    stage: Stage, sample_fraction: float, min_samples_leaf: int
) -> dict[Stage, Trainer]:
    base = get_user_trainer(stage)
    assert isinstance(base, RandomForestTrainer)
    trainer = PrunedForestTrainer(
        sampler=base.sampler,
        tree_count=base.tree_count,
        vote_radius_mm=base.vote_radius_mm,
        sample_fraction=sample_fraction,
        config=replace(base.config, features_per_round=120, min_samples_leaf=min_samples_leaf),
    )
    return {stage: trainer}


def _fit_residual(
    stage: Stage, tree_count: int, target_logits: tuple[float, float] = (-3.5, 3.5)
) -> dict[Stage, Trainer]:
    base, learning_rate = get_user_trainer(stage), min(12 / tree_count, 0.35)
    assert isinstance(base, GradientBoostingTrainer)
    trainer = ResidualTrainer(
        sampler=base.sampler,
        max_samples=MAX_RESIDUAL_SAMPLE_COUNT,
        target_logits=target_logits,
        config=replace(
            base.config, tree_count=tree_count, max_depth=7, learning_rate=learning_rate
        ),
    )
    return {stage: trainer}


ADAPTATION_RECIPE = (
    _extend_forest(segmentation.HAND_VOTES, sample_fraction=0.7, min_samples_leaf=8)
    | _extend_forest(segmentation.PART_SEGMENTATION, sample_fraction=0.5, min_samples_leaf=10)
    | _extend_forest(heads.HEAD_PREFILTER, sample_fraction=0.6, min_samples_leaf=20)
    | _extend_forest(heads.HEAD_VOTES, sample_fraction=0.7, min_samples_leaf=8)
    | _fit_residual(hands.HAND_OFFSET_REGRESSOR, tree_count=16)
    | _fit_residual(heads.FACING_CLASSIFIER, tree_count=24, target_logits=(-2, 2))
    | _fit_residual(heads.HEAD_CLASSIFIER, tree_count=48, target_logits=(-3.5, 2))
    | _fit_residual(hands.HAND_CLASSIFIER, tree_count=48, target_logits=(-2.5, 2))
    | _fit_residual(hands.HAND_VISIBILITY_CLASSIFIER, tree_count=16, target_logits=(0.5, 3.5))
    | _fit_residual(person.PERSON_CLASSIFIER, tree_count=16, target_logits=(-2, 2.5))
)
SKELETON_ADAPTATION_RECIPE = (
    _extend_forest(body.BODY_PREFILTER, sample_fraction=0.6, min_samples_leaf=20)
    | _extend_forest(body.BODY_VOTES, sample_fraction=0.6, min_samples_leaf=10)
    | _fit_residual(body.BODY_CLASSIFIER, tree_count=32, target_logits=(-2.5, 2))
)
"""These stages are adapted only if every labelled person has a skeleton."""


def ignore_unlabelled_heads(labelled: LabelledFrame, detector: Detector) -> LabelledFrame:
    """Mark as unlabelled each head that `detector` finds on a person who has only hand labels.

    The head may be visible, and as a negative it would train the model to miss heads.
    """
    if not labelled.headless:
        return labelled
    detections = detector.detect(labelled.frame.depth_mm, labelled.frame.camera).everyone
    region_image = labelled.regions.copy()
    for true_index, detected_index in match_people(detections, labelled.everyone).items():
        true, head = labelled.everyone[true_index], detections[detected_index].head
        if head and not (true.head or true.joints):
            x0, y0, x1, y1 = head.box
            margin_px = (x1 - x0) // 2
            box = x0 - margin_px, y0 - margin_px, x1 + margin_px, y1 + margin_px
            window = region_image[get_box_slices(box)]
            window[window == regions.BACKGROUND] = regions.UNLABELLED
    return replace(labelled, regions=region_image)


class Adaptation:
    """A `TrainingMode` that starts from the model of the detector `start`."""

    name = "adapt"
    max_frame_count = 600

    def __init__(self, start: Detector) -> None:
        self._start = start

    def train_model(
        self,
        frames: Iterable[LabelledFrame],
        frame_count: int,
        seed: int,
        work_directory: Path,
        report_progress: Callable[[float, str], None],
    ) -> tuple[Model, ForestDiagnostics | None]:
        """Train on about `frame_count` `frames`, and on the replay frames."""
        rng, copy_count = np.random.default_rng(seed), math.ceil(MIN_FRAME_COUNT / frame_count)
        start_model, has_all_skeletons = self._start.model, True
        with create_temporary_directory(work_directory) as directory:
            with open_store_writer(directory / "frames") as writer:
                for original in frames:
                    labelled = ignore_unlabelled_heads(downsample_frame(original), self._start)
                    labelled = impute_labels(labelled, start_model)
                    has_all_skeletons &= all(each.joints for each in labelled.everyone)
                    for copy_index in range(copy_count):
                        writer.add_frame(augment_frame(rng, labelled) if copy_index else labelled)
                first_replay_index = len(writer.index)
                for labelled in label_replay_frames(self._start):
                    writer.add_frame(impute_labels(labelled, start_model))
            data = AdaptationData(
                (FrameStore(directory / "frames"),), copy_count, first_replay_index
            )
            recipe = ADAPTATION_RECIPE | (SKELETON_ADAPTATION_RECIPE if has_all_skeletons else {})
            model = train_stages(
                recipe, data, seed, work_directory,
                lambda fraction, key: report_progress(fraction, f"trained {key}"), start_model,
            )  # fmt: skip
            model, stage = refit_pose_stages(rng, data, model), segmentation.HAND_VOTES
            return model, compute_diagnostics(rng, stage, ADAPTATION_RECIPE[stage], data, model)
