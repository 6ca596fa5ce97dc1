"""The stages that find skulls anywhere in a frame."""

from typing import NamedTuple

import numpy as np

from kinect_rf import labels
from kinect_rf.forest.queries import CONTEXT, ContextFeature, ContextLayout
from kinect_rf.stages import sampling, votes
from kinect_rf.stages.sampling import AZIMUTH, BASE_COLUMN_COUNT, ELEVATION, RANGE
from kinect_rf.stages.stage import (
    FlipAveragedStage,
    LeafAssignment,
    PixelStage,
    Stage,
    encode_binary_targets,
)
from kinect_rf.stages.view import DepthView

SCAN_SPACING_MM = 52.0
MODE_RADIUS_MM = 110.0
MAX_CANDIDATE_COUNT = 24
MAX_VOTE_OFFSET_MM = 200

SKULL_CONTEXT = ContextLayout(range=RANGE, elevation=ELEVATION, azimuth=AZIMUTH)
VOTE_WEIGHT = ContextFeature(7, 40.0)


class Head(NamedTuple):
    skull_mm: np.ndarray
    """(3,) float32."""
    logit: float
    back_facing_logit: float

    @property
    def is_back_facing(self) -> bool:
        return self.back_facing_logit > 0


def reuse_queries(_view: DepthView, queries: np.ndarray, *_inputs: object) -> np.ndarray:
    """For a stage whose first input is rows of `sampling.scan_frame`."""
    return queries


def build_skull_queries(view: DepthView, skulls_mm: np.ndarray) -> np.ndarray:
    """Return a query at each row (x, y, z, ...) of `skulls_mm`."""
    return sampling.build_point_queries(skulls_mm, view.intrinsics, BASE_COLUMN_COUNT)


def build_mode_queries(view: DepthView, modes: np.ndarray) -> np.ndarray:
    """Return a query at each row (x, y, z, weight) of `modes`, with its VOTE_WEIGHT."""
    queries = build_skull_queries(view, modes)
    queries[:, CONTEXT + VOTE_WEIGHT.slot] = modes[:, votes.WEIGHT] * VOTE_WEIGHT.scale
    return queries


def select_probable_queries(assignment: LeafAssignment) -> np.ndarray:
    """Return the mask of the queries that pass a prefilter."""
    forest, thresholds, _, _, leaves = assignment
    quantized = forest.values.take(leaves).sum(axis=1, dtype=np.float32)
    return quantized * forest.quantization_scales[0] >= thresholds["min_probability"]


def _decode_prefilter(assignment: LeafAssignment, queries: np.ndarray) -> np.ndarray:
    """Heads that touch a wall are too rare for a shallow tree to learn, so they bypass it."""
    is_protrusion = sampling.find_wall_protrusions(assignment.view.depth_mm, queries)
    return queries.compress(select_probable_queries(assignment) | is_protrusion, axis=0)


def _encode_skull_votes(offsets_mm: np.ndarray, _queries: np.ndarray) -> np.ndarray:
    """Convert (queries, 3) offsets to the skull, NaN off a head, to (queries, 1, 3) votes."""
    clipped = offsets_mm.clip(-MAX_VOTE_OFFSET_MM, MAX_VOTE_OFFSET_MM)
    return np.nan_to_num(clipped, nan=float(votes.NO_VOTE)).astype(np.int16)[:, None]


def decode_averaged_logits(predictions: list[list[float]], _positions: np.ndarray) -> list[float]:
    return [logit for (logit,) in predictions]


HEAD_PREFILTER = PixelStage(
    key="gate",
    context=ContextLayout(),
    classes=(labels.HEAD,),
    leaf_columns=("head_probability",),
    build_queries=reuse_queries,
    encode_targets=lambda regions, _queries: (regions == labels.HEAD).astype(np.uint8),
    decode=_decode_prefilter,
    thresholds={"min_probability": 0.16},
)
"""Scan queries -> those that may be on a head."""

HEAD_VOTES = PixelStage(
    key="heads",
    context=ContextLayout(range=RANGE, elevation=ELEVATION),
    classes=(),
    leaf_columns=votes.VOTE_COLUMNS,
    build_queries=reuse_queries,
    encode_targets=_encode_skull_votes,
    decode=lambda assignment, _queries: votes.find_vote_modes(
        assignment, 0, MODE_RADIUS_MM, MAX_CANDIDATE_COUNT
    ),
    dependencies=(HEAD_PREFILTER,),
    thresholds={"min_vote_weight": 0.05, "min_mode_weight": 0.3},
)
"""Prefiltered queries -> (modes, 4) skull candidates."""

HEAD_CLASSIFIER = FlipAveragedStage(
    key="head_judge",
    context=SKULL_CONTEXT.extend(vote_weight=VOTE_WEIGHT),
    leaf_columns=("logit",),
    build_queries=build_mode_queries,
    encode_targets=encode_binary_targets,
    decode=decode_averaged_logits,
    dependencies=(HEAD_VOTES,),
    thresholds={"early_exit_tree_count": 64, "early_exit_logit": -3.0, "min_logit": -1.8},
)
"""Modes -> the logit that each is a head."""

HEAD_OFFSET_REGRESSOR = Stage(
    key="head_shift",
    context=SKULL_CONTEXT,
    leaf_columns=("dx_mm", "dy_mm", "dz_mm"),
    build_queries=build_skull_queries,
    encode_targets=lambda true_skull_mm, skulls_mm: true_skull_mm - skulls_mm[:, :3],
    decode=lambda offsets_mm, skulls_mm: skulls_mm[:, :3] + offsets_mm,
)
"""Skull candidates -> (candidates, 3) skull centres."""

FACING_CLASSIFIER = FlipAveragedStage(
    key="turned",
    context=SKULL_CONTEXT,
    leaf_columns=("logit",),
    build_queries=build_skull_queries,
    encode_targets=encode_binary_targets,
    decode=decode_averaged_logits,
)
"""Skull candidates -> the logit that each person's back is to the camera."""
