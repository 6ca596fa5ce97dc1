"""The sampler and hyperparameters of each stage. Stages that train together come longest first."""

from functools import partial

from kinect_rf.stages import (
    body,
    body_parts,
    boxes,
    hands,
    heads,
    lying,
    orientation,
    person,
    pose,
    segmentation,
)
from kinect_rf.training.poses.trainers import (
    JointClassifierTrainer,
    PoseClassifierTrainer,
    PoseRegressorTrainer,
    label_lying_people,
    label_people,
    label_swapped_sides,
)
from kinect_rf.training.samplers import bodies, candidates, pixels
from kinect_rf.training.scheduler import TrainingRecipe
from kinect_rf.training.trainers import GradientBoostingTrainer, RandomForestTrainer
from kinect_rf.training.trees.boosting import BoostingConfig
from kinect_rf.training.trees.random_forest import RandomForestConfig
from kinect_rf.training.trees.refit import RefitConfig

HEAD_AND_HAND_RECIPE: TrainingRecipe = {
    segmentation.HAND_VOTES: RandomForestTrainer(
        sampler=pixels.sample_hand_votes,
        tree_count=3,
        sample_fraction=0.6,
        config=RandomForestConfig(
            max_depth=21, min_samples_leaf=26, probe_stds_mm=(35, 70, 140, 280)
        ),
    ),
    segmentation.PART_SEGMENTATION: RandomForestTrainer(
        sampler=pixels.sample_part_segmentation,
        tree_count=2,
        sample_fraction=0.12,
        config=RandomForestConfig(max_depth=14, min_samples_leaf=30, probe_stds_mm=(20, 40, 80)),
    ),
    heads.HEAD_PREFILTER: RandomForestTrainer(
        sampler=pixels.sample_head_prefilter,
        tree_count=1,
        sample_fraction=0.5,
        config=RandomForestConfig(
            max_depth=9,
            min_samples_leaf=50,
            probe_stds_mm=(80, 140, 250),
            features_per_round=1024,
            samples_per_round=40_000,
        ),
    ),
    heads.HEAD_VOTES: RandomForestTrainer(
        sampler=pixels.sample_head_votes,
        tree_count=2,
        sample_fraction=0.5,
        config=RandomForestConfig(
            max_depth=18, min_samples_leaf=20, probe_stds_mm=(50, 110, 180, 320)
        ),
    ),
    heads.FACING_CLASSIFIER: GradientBoostingTrainer(
        sampler=candidates.sample_facing_classifier,
        max_samples=250_000,
        config=BoostingConfig(
            tree_count=192, max_depth=8, learning_rate=0.13, probe_stds_mm=(60, 130, 250, 450)
        ),
    ),
    heads.HEAD_OFFSET_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_head_offsets,
        max_samples=100_000,
        config=BoostingConfig(
            tree_count=64,
            max_depth=8,
            learning_rate=0.22,
            probe_stds_mm=(50, 90, 150),
            huber_delta=30,
        ),
    ),
    hands.HAND_OFFSET_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_hand_offsets,
        max_samples=250_000,
        config=BoostingConfig(
            tree_count=96,
            max_depth=9,
            learning_rate=0.15,
            probe_stds_mm=(40, 70, 120, 220),
            huber_delta=40,
        ),
    ),
    heads.HEAD_CLASSIFIER: GradientBoostingTrainer(
        sampler=partial(candidates.sample_head_classifier, min_body_area_m2=0.04),
        max_samples=900_000,
        config=BoostingConfig(
            tree_count=384, max_depth=7, learning_rate=0.15, probe_stds_mm=(60, 110, 200, 350)
        ),
    ),
    hands.HAND_CLASSIFIER: GradientBoostingTrainer(
        sampler=candidates.sample_hand_classifier,
        max_samples=600_000,
        config=BoostingConfig(
            tree_count=192, max_depth=8, learning_rate=0.12, probe_stds_mm=(40, 80, 150, 300)
        ),
    ),
    orientation.HEAD_POSE_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_head_poses,
        max_samples=150_000,
        frame_parity=0,
        config=BoostingConfig(
            tree_count=160,
            max_depth=9,
            learning_rate=0.15,
            probe_stds_mm=(35, 55, 90, 180),
            huber_delta=0.5,
        ),
    ),
    boxes.HAND_BOX_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_hand_boxes,
        max_samples=60_000,
        config=BoostingConfig(
            tree_count=32, max_depth=7, learning_rate=0.25, probe_stds_mm=(40, 70, 120)
        ),
    ),
    boxes.HEAD_BOX_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_head_boxes,
        max_samples=50_000,
        config=BoostingConfig(
            tree_count=32, max_depth=7, learning_rate=0.25, probe_stds_mm=(50, 90, 150)
        ),
    ),
    hands.HAND_VISIBILITY_CLASSIFIER: GradientBoostingTrainer(
        sampler=candidates.sample_hand_visibility,
        max_samples=300_000,
        config=BoostingConfig(
            tree_count=256, max_depth=8, learning_rate=0.1, probe_stds_mm=(60, 120, 220, 400)
        ),
    ),
    # On the frames that the head pose has not seen, where it errs as in use.
    orientation.FACE_POSE_REGRESSOR: GradientBoostingTrainer(
        sampler=candidates.sample_face_poses,
        max_samples=150_000,
        frame_parity=1,
        config=BoostingConfig(
            tree_count=256,
            max_depth=8,
            learning_rate=0.13,
            probe_stds_mm=(25, 35, 50, 120),
            huber_delta=0.25,
        ),
    ),
    person.PERSON_CLASSIFIER: GradientBoostingTrainer(
        sampler=candidates.sample_person_classifier,
        max_samples=200_000,
        config=BoostingConfig(
            tree_count=192, max_depth=6, learning_rate=0.08, probe_stds_mm=(70, 130, 250, 450)
        ),
    ),
}


def _create_pose_trainer(
    probe_stds_mm: tuple[float, ...],
    robust_scale_mm: float,
    learning_rate: float,
    step_count: int = 2_000_000,
) -> PoseRegressorTrainer:
    return PoseRegressorTrainer(
        config=BoostingConfig(
            tree_count=16,
            max_depth=6,
            learning_rate=0.3,
            probe_stds_mm=probe_stds_mm,
            huber_delta=robust_scale_mm,
            trees_per_feature_draw=8,
        ),
        refit=RefitConfig(
            step_count=step_count, learning_rate=learning_rate, robust_scale_mm=robust_scale_mm
        ),
        samples_per_group=10_000,
        min_quantization_scale=robust_scale_mm / 100,
    )


# For each stage of a cascade: the probes' standard deviations, the loss's scale, the learning rate.
_CASCADE_SCHEDULES = {
    pose.COARSE_CASCADE: [
        ((80, 160, 300, 450), 300, 0.1),
        ((60, 130, 250, 400), 200, 0.06),
        ((50, 110, 220, 350), 150, 0.045),
    ],
    pose.POSE_CASCADE: [
        ((50, 100, 200, 350), 150, 0.04),
        ((40, 90, 170, 300), 110, 0.03),
        ((40, 80, 140, 250), 80, 0.025),
        ((30, 60, 120, 200), 60, 0.02),
        ((30, 60, 100, 170), 45, 0.015),
    ],
    pose.TRACKING_CASCADE: [
        ((50, 90, 160, 260), 110, 0.03),
        ((40, 70, 120, 200), 70, 0.02),
        ((30, 60, 100, 170), 45, 0.015),
    ],
}

SKELETON_RECIPE: TrainingRecipe = {
    body.BODY_PREFILTER: RandomForestTrainer(
        sampler=bodies.sample_body_prefilter,
        tree_count=1,
        sample_fraction=0.4,
        config=RandomForestConfig(
            max_depth=9, min_samples_leaf=50, probe_stds_mm=(80, 160, 300), features_per_round=768
        ),
    ),
    body.BODY_VOTES: RandomForestTrainer(
        sampler=bodies.sample_body_votes,
        tree_count=2,
        sample_fraction=0.4,
        vote_radius_mm=140,
        config=RandomForestConfig(
            max_depth=17, min_samples_leaf=30, probe_stds_mm=(60, 120, 220, 380)
        ),
    ),
    body.BODY_CLASSIFIER: GradientBoostingTrainer(
        sampler=bodies.sample_body_classifier,
        max_samples=700_000,
        config=BoostingConfig(
            tree_count=256, max_depth=7, learning_rate=0.18, probe_stds_mm=(80, 150, 260, 420)
        ),
    ),
    **{
        stage: _create_pose_trainer(*hyperparameters)
        for cascade, schedule in _CASCADE_SCHEDULES.items()
        for stage, hyperparameters in zip(cascade, schedule, strict=True)
    },
    body_parts.BODY_PART_SEGMENTATION: RandomForestTrainer(
        sampler=bodies.sample_body_parts,
        tree_count=1,
        sample_fraction=0.3,
        config=RandomForestConfig(
            max_depth=16,
            min_samples_leaf=40,
            probe_stds_mm=(25, 50, 100, 200),
            features_per_round=160,
        ),
    ),
    pose.POSE_CLASSIFIER: PoseClassifierTrainer(
        sampler=label_people,
        config=BoostingConfig(
            tree_count=384,
            max_depth=7,
            learning_rate=0.2,
            probe_stds_mm=(50, 100, 180, 320),
            samples_per_tree=25_000,
        ),
    ),
    pose.SIDE_CLASSIFIER: PoseClassifierTrainer(
        sampler=label_swapped_sides,
        config=BoostingConfig(
            tree_count=384,
            max_depth=6,
            learning_rate=0.12,
            probe_stds_mm=(30, 60, 120, 220),
            samples_per_tree=20_000,
        ),
    ),
    pose.JOINT_CLASSIFIER: JointClassifierTrainer(
        config=BoostingConfig(
            tree_count=16,
            max_depth=6,
            learning_rate=0.3,
            probe_stds_mm=(30, 60, 110, 200),
            trees_per_feature_draw=8,
        ),
        refit=RefitConfig(step_count=1_500_000, learning_rate=0.002),
        samples_per_group=12_000,
        min_quantization_scale=0.012,
    ),
}
"""The stages that need ground-truth joints. They build on those of HEAD_AND_HAND_RECIPE."""

_LYING_SCHEDULE = (
    _CASCADE_SCHEDULES[pose.COARSE_CASCADE] + _CASCADE_SCHEDULES[pose.POSE_CASCADE][:4]
)

LYING_RECIPE: TrainingRecipe = {
    lying.LYING_BODY_CLASSIFIER: GradientBoostingTrainer(
        sampler=partial(bodies.sample_body_classifier, stage=lying.LYING_BODY_CLASSIFIER),
        max_samples=200_000,
        config=BoostingConfig(
            tree_count=160, max_depth=6, learning_rate=0.2, probe_stds_mm=(80, 150, 260, 420)
        ),
    ),
    **{
        stage: _create_pose_trainer(*hyperparameters, step_count=600_000)
        for stage, hyperparameters in zip(lying.LYING_CASCADE, _LYING_SCHEDULE, strict=True)
    },
    lying.LYING_POSE_CLASSIFIER: PoseClassifierTrainer(
        sampler=label_lying_people,
        config=BoostingConfig(
            tree_count=384,
            max_depth=6,
            learning_rate=0.15,
            probe_stds_mm=(50, 100, 180, 320),
            samples_per_tree=15_000,
        ),
    ),
}
