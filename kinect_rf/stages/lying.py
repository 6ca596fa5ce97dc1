"""Stages that specialize in people on the floor, whom the general ones seldom fit."""

from dataclasses import replace

from kinect_rf.stages.body import BODY_CLASSIFIER
from kinect_rf.stages.pose import POSE_CLASSIFIER, declare_cascade

LYING_BODY_CLASSIFIER = replace(
    BODY_CLASSIFIER,
    key="lying_body_classifier",
    thresholds={
        "early_exit_tree_count": 32,
        "early_exit_logit": -2.0,
        "min_logit": -1.5,
        "min_mode_weight": 0.35,
    },
)
"""Modes -> the logit that each is that anchor of a person on the floor."""

LYING_CASCADE = declare_cascade("lying_pose", 7, [LYING_BODY_CLASSIFIER])
"""From `create_anchor_pose`. The later stages also refine a track."""

LYING_POSE_CLASSIFIER = replace(
    POSE_CLASSIFIER,
    key="lying_pose_classifier",
    dependencies=(LYING_CASCADE[-1],),
    thresholds={
        "anchor_weight": 0.3,
        "logit_offset": 1.0,
        "head_penalty": 0.0,
        "min_visible_joints": 2.0,
    },
)
"""A pose -> the logit that it fits a person on the floor."""
