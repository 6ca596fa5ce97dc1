"""The stages that find a body without its head.

Pixels vote for two anchors, so that any half of a body is enough: the neck, and the middle of the
thighs.
"""

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.forest.queries import CONTEXT, ContextFeature, ContextLayout
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages import votes
from kinect_rf.stages.heads import (
    SKULL_CONTEXT,
    VOTE_WEIGHT,
    build_mode_queries,
    decode_averaged_logits,
    reuse_queries,
    select_probable_queries,
)
from kinect_rf.stages.sampling import ELEVATION, RANGE
from kinect_rf.stages.stage import (
    FlipAveragedStage,
    LeafAssignment,
    PixelStage,
    encode_binary_targets,
)
from kinect_rf.stages.view import DepthView

ANCHOR_JOINTS = tuple(
    [JOINT_INDEX[name] for name in names]
    for names in (["neck"], ["left_hip", "right_hip", "left_knee", "right_knee"])
)
"""Each anchor is the mean of these joints."""
ANCHOR_INDEX = votes.VOTE_SIZE  # the column of a mode that says which anchor it is
SCAN_STRIDE = 2  # a body is larger than a head, so it needs fewer of the scan's queries
MODE_RADIUS_MM = 200.0
MAX_MODES_PER_ANCHOR = 8
MAX_VOTE_OFFSET_MM = 550

ANCHOR = ContextFeature(1)


def compute_anchors(pose_mm: np.ndarray) -> np.ndarray:
    """Return the (2, 3) anchors of a (joints, 3) pose."""
    return np.array([pose_mm[joints].mean(axis=0) for joints in ANCHOR_JOINTS])


def _encode_anchor_votes(offsets_mm: np.ndarray, _queries: np.ndarray) -> np.ndarray:
    """Take (queries, 2, 3) offsets to the anchors; NaN or a long one casts no vote."""
    is_voter = np.linalg.norm(offsets_mm, axis=2, keepdims=True) < MAX_VOTE_OFFSET_MM
    return np.where(is_voter, offsets_mm, votes.NO_VOTE).astype(np.int16)


def _decode_anchor_votes(assignment: LeafAssignment, _queries: np.ndarray) -> np.ndarray:
    upper, lower = (
        votes.find_vote_modes(assignment, column, MODE_RADIUS_MM, MAX_MODES_PER_ANCHOR)
        for column in (0, votes.VOTE_SIZE)
    )
    modes = np.zeros((len(upper) + len(lower), ANCHOR_INDEX + 1), np.float32)
    modes[: len(upper), :ANCHOR_INDEX], modes[len(upper) :, :ANCHOR_INDEX] = upper, lower
    modes[len(upper) :, ANCHOR_INDEX] = 1
    return modes


def _build_anchor_queries(view: DepthView, modes: np.ndarray) -> np.ndarray:
    queries = build_mode_queries(view, modes)
    queries[:, CONTEXT + ANCHOR.slot] = modes[:, ANCHOR_INDEX]
    return queries


BODY_PREFILTER = PixelStage(
    key="body_prefilter",
    context=ContextLayout(range=RANGE),
    classes=(labels.BODY,),
    leaf_columns=("body_probability",),
    build_queries=reuse_queries,
    encode_targets=lambda true_regions, _queries: np.uint8(regions.BODY) * (true_regions > 0),
    decode=lambda assignment, queries: queries.compress(
        select_probable_queries(assignment), axis=0
    ),
    thresholds={"min_probability": 0.25},
)
"""Scan queries -> those that may be on a person."""

BODY_VOTES = PixelStage(
    key="body_votes",
    context=ContextLayout(range=RANGE, elevation=ELEVATION),
    classes=(),
    leaf_columns=tuple(
        f"{anchor}_{column}" for anchor in ("upper", "lower") for column in votes.VOTE_COLUMNS
    ),
    build_queries=reuse_queries,
    encode_targets=_encode_anchor_votes,
    decode=_decode_anchor_votes,
    dependencies=(BODY_PREFILTER,),
    thresholds={"min_vote_weight": 0.05, "min_mode_weight": 0.35},
)
"""Prefiltered queries -> (modes, 5) anchor candidates: x, y, z, weight and anchor index."""

BODY_CLASSIFIER = FlipAveragedStage(
    key="body_classifier",
    context=SKULL_CONTEXT.extend(vote_weight=VOTE_WEIGHT, anchor=ANCHOR),
    leaf_columns=("logit",),
    build_queries=_build_anchor_queries,
    encode_targets=encode_binary_targets,
    decode=decode_averaged_logits,
    dependencies=(BODY_VOTES,),
    thresholds={
        "early_exit_tree_count": 48,
        "early_exit_logit": -1.6,
        "min_logit": -1.0,
        "min_mode_weight": 0.6,
    },
)
"""Modes -> the logit that each is that anchor of a person."""
