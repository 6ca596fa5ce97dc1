"""Train the head and hand stages of a body model on a user's frames alone."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinect_rf.errors import RecordingError
from kinect_rf.files import create_temporary_directory
from kinect_rf.forest import Model, save_model
from kinect_rf.forest.diagnostics import ForestDiagnostics
from kinect_rf.frame import LabelledFrame
from kinect_rf.recordings.labelled import ANNOTATE_HINT
from kinect_rf.stages import heads, segmentation
from kinect_rf.stages.loading import load_model
from kinect_rf.stages.stage import Stage
from kinect_rf.training.data.augmentation import augment_frame, downsample_frame
from kinect_rf.training.data.imputation import impute_labels
from kinect_rf.training.data.store import FrameStore, open_store_writer
from kinect_rf.training.evaluation.importance import compute_diagnostics
from kinect_rf.training.pose_refit import refit_pose_stages
from kinect_rf.training.recipes import HEAD_AND_HAND_RECIPE, SKELETON_RECIPE
from kinect_rf.training.samplers import candidates
from kinect_rf.training.samples import TrainingData
from kinect_rf.training.scheduler import train_stages
from kinect_rf.training.trainers import GradientBoostingTrainer, RandomForestTrainer, Trainer

MIN_FRAME_COUNT = 480  # fewer frames are augmented up to this
MIN_SPLIT_FRAME_COUNT = 800  # from this many, a third is reserved for the boosted stages
MAX_BOOSTING_SAMPLE_COUNT = 60_000


def get_user_trainer(stage: Stage) -> RandomForestTrainer | GradientBoostingTrainer:
    """Return the bundled model's trainer of `stage`, for ground truth that may not label bodies."""
    trainer = {**HEAD_AND_HAND_RECIPE, **SKELETON_RECIPE}[stage]
    assert isinstance(trainer, RandomForestTrainer | GradientBoostingTrainer)
    if stage is heads.HEAD_CLASSIFIER:  # every labelled head is a positive
        return replace(trainer, sampler=candidates.sample_head_classifier)
    return trainer


def _scale_down(trainer: RandomForestTrainer | GradientBoostingTrainer) -> Trainer:
    """Return `trainer` for a tenth of the bundled model's frames and memory."""
    if isinstance(trainer, RandomForestTrainer):
        return replace(
            trainer,
            sample_fraction=min(1.6 * trainer.sample_fraction, 1),
            config=replace(trainer.config, min_samples_leaf=trainer.config.min_samples_leaf // 2),
        )
    return replace(
        trainer,
        config=replace(trainer.config, tree_count=trainer.config.tree_count // 2),
        max_samples=min(trainer.max_samples, MAX_BOOSTING_SAMPLE_COUNT),
    )


class TrainingFromScratch:
    """A `TrainingMode`."""

    name = "from scratch"
    max_frame_count = 4000

    def train_model(
        self,
        frames: Iterable[LabelledFrame],
        frame_count: int,
        seed: int,
        work_directory: Path,
        report_progress: Callable[[float, str], None],
    ) -> tuple[Model, ForestDiagnostics | None]:
        """Train on about `frame_count` `frames`. Orientation is trained only if they have any."""
        rng, copy_count = np.random.default_rng(seed), math.ceil(MIN_FRAME_COUNT / frame_count)
        has_heads = has_orientations = has_skeletons = False
        with create_temporary_directory(work_directory) as directory:
            paths = directory / "random_forests", directory / "boosted_trees"
            with open_store_writer(paths[0]) as first, open_store_writer(paths[1]) as second:
                for index, original in enumerate(frames):
                    labelled = impute_labels(downsample_frame(original), None)
                    has_skeletons |= any(person.joints for person in labelled.everyone)
                    has_heads |= bool(labelled.people)
                    has_orientations |= any(p.head and p.head.orientation for p in labelled.people)
                    is_reserved = frame_count >= MIN_SPLIT_FRAME_COUNT and index // 10 % 3 == 2
                    for copy_index in range(copy_count):
                        copy = augment_frame(rng, labelled) if copy_index else labelled
                        (second if is_reserved else first).add_frame(copy)
            if not has_heads:
                raise RecordingError(f"the training frames have no labelled head: {ANNOTATE_HINT}")
            data = TrainingData(tuple(filter(len, map(FrameStore, paths))), copy_count)
            recipe = {
                stage: _scale_down(get_user_trainer(stage))
                for stage in HEAD_AND_HAND_RECIPE
                if has_orientations or not stage.is_optional
            }
            model = train_stages(
                recipe, data, seed, work_directory,
                lambda fraction, key: report_progress(fraction, f"trained {key}"),
            )  # fmt: skip
            if has_skeletons:  # loading adds the bundled skeleton stages
                save_model(model, directory / "model.npz")
                model = refit_pose_stages(rng, data, load_model(directory / "model.npz"))
            stage = segmentation.HAND_VOTES
            return model, compute_diagnostics(rng, stage, recipe[stage], data, model)
