"""The stages that turn the modes of a person's hand votes into hands."""

from typing import NamedTuple

import numpy as np

from kinect_rf.stages import hand_features, sampling
from kinect_rf.stages.hand_features import CLASSIFIER_CONTEXT, VISIBILITY_CONTEXT
from kinect_rf.stages.heads import FACING_CLASSIFIER, Head
from kinect_rf.stages.segmentation import HAND_VOTES, LIMB_CONTEXT
from kinect_rf.stages.stage import Stage, decode_logits, encode_binary_targets
from kinect_rf.stages.view import DepthView


class HandCandidates(NamedTuple):
    """Every array has one row for each candidate."""

    head: Head
    sides: list[int]
    """`segmentation.LEFT` or `RIGHT`."""
    signs: np.ndarray
    """float32, from `segmentation.get_part_sign`."""
    palms_mm: np.ndarray
    shifts_mm: np.ndarray
    """From each mode to its palm."""
    mode_features: np.ndarray


def build_palm_queries(
    view: DepthView,
    head: Head,
    palms_mm: np.ndarray,
    signs: np.ndarray,
    column_count: int = sampling.BASE_COLUMN_COUNT,
) -> np.ndarray:
    """Return a query at each row of `palms_mm`, flipped where `signs` is -1."""
    return sampling.build_palm_queries(
        palms_mm, signs, view.intrinsics, head.skull_mm, head.is_back_facing, column_count
    )


def _flip_offsets(offsets_mm: np.ndarray, signs: np.ndarray) -> np.ndarray:
    offsets_mm[:, 0] *= signs
    return offsets_mm


def _build_classifier_queries(view: DepthView, candidates: HandCandidates) -> np.ndarray:
    head, _, signs, palms_mm, shifts_mm, mode_features = candidates
    queries = build_palm_queries(view, head, palms_mm, signs, VISIBILITY_CONTEXT.column_count)
    hand_features.write_palm_features(queries, mode_features, shifts_mm, head.back_facing_logit)
    return queries


def _build_visibility_queries(
    view: DepthView, candidates: HandCandidates, logits: list[float], rows: list[int]
) -> np.ndarray:
    queries = _build_classifier_queries(view, candidates)
    hand_features.write_ranking_features(
        queries, candidates.palms_mm, candidates.signs, np.array(logits, np.float32)
    )
    return queries.take(rows, axis=0)


HAND_OFFSET_REGRESSOR = Stage(
    key="hand_shift",
    context=LIMB_CONTEXT,
    leaf_columns=("dx_mm", "dy_mm", "dz_mm"),
    build_queries=build_palm_queries,
    encode_targets=lambda true_palm_mm, _head, palms_mm, signs: _flip_offsets(
        (true_palm_mm - palms_mm).astype(float), signs
    ),
    decode=lambda offsets_mm, _head, _palms_mm, signs: _flip_offsets(offsets_mm, signs),
    dependencies=(HAND_VOTES,),
)
"""A head, palm estimates and their signs -> the (palms, 3) offsets to the palm centres."""

HAND_CLASSIFIER = Stage(
    key="hand_judge",
    context=CLASSIFIER_CONTEXT,
    leaf_columns=("logit",),
    build_queries=_build_classifier_queries,
    encode_targets=encode_binary_targets,
    decode=decode_logits,
    dependencies=(HAND_OFFSET_REGRESSOR, FACING_CLASSIFIER),
    thresholds={"min_probability": 0.02},
)
"""Candidates -> the logit that each is at its hand."""

HAND_VISIBILITY_CLASSIFIER = Stage(
    key="hand_seen",
    context=VISIBILITY_CONTEXT,
    leaf_columns=("logit",),
    build_queries=_build_visibility_queries,
    encode_targets=encode_binary_targets,
    decode=decode_logits,
    dependencies=(HAND_CLASSIFIER,),
    thresholds={"min_logit": 1.9},
)
"""Candidates, their logits and some of their rows -> the logit that each of those hands is visible.

A low hand logit may mean a visible hand whose position is uncertain, or an arm that ends behind an
occluder or at the image border; this stage separates the two.
"""
