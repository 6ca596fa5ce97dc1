"""Search the body under a head, and select its hands among the modes of the votes."""

import math
import operator
from typing import NamedTuple

import numpy as np

from kinect_rf.forest import Model
from kinect_rf.forest.queries import CONTEXT
from kinect_rf.stages.hand_features import MODE_FRACTION, compute_mode_features
from kinect_rf.stages.hands import (
    HAND_CLASSIFIER,
    HAND_OFFSET_REGRESSOR,
    HAND_VISIBILITY_CLASSIFIER,
    HandCandidates,
)
from kinect_rf.stages.heads import Head
from kinect_rf.stages.segmentation import (
    BODY,
    HAND_VOTES,
    LEFT,
    RIGHT,
    PartPredictions,
    create_grid,
    get_part_sign,
)
from kinect_rf.stages.stage import compute_probability
from kinect_rf.stages.view import DepthView

POOLING_RADIUS_MM = 150


class HandSelection(NamedTuple):
    candidates: HandCandidates
    logits: list[float]
    scores: list[float]
    rows: list[int]
    """The best candidate of each side that has one."""

    def get_best_scores(self) -> list[float]:
        return [self.scores[row] for row in self.rows]


class Hand(NamedTuple):
    side: int
    palm_mm: np.ndarray
    score: float
    is_visible: bool


def predict_body_grid(model: Model, view: DepthView, head: Head) -> PartPredictions:
    """Evaluate the hand-voting forest on a coarse grid within reach of `head`."""
    return HAND_VOTES.infer(model, view, create_grid(view, head, BODY, head.skull_mm))


def find_hand_candidates(model: Model, body: PartPredictions) -> HandCandidates:
    """Centre the heavier modes of each hand's votes on the palm."""
    (forest, thresholds, view, queries, leaves), head = body.assignment, body.grid.head
    left, right = body.find_hand_modes(LEFT), body.find_hand_modes(RIGHT)
    modes, sides = np.concatenate([left, right]), [LEFT] * len(left) + [RIGHT] * len(right)
    signs = np.array([get_part_sign(side, head.is_back_facing) for side in sides], np.float32)
    features = compute_mode_features(
        queries, leaves, forest.values, forest.quantization_scales, view.intrinsics,
        modes, signs, body.get_cell_area(),
    )  # fmt: skip
    min_fraction = MODE_FRACTION.scale * thresholds["min_mode_fraction"]
    rows = (features[:, CONTEXT + MODE_FRACTION.slot] >= min_fraction).nonzero()[0]
    positions_mm, signs = modes[:, :3].take(rows, axis=0), signs.take(rows)
    shifts_mm = HAND_OFFSET_REGRESSOR.infer(model, view, head, positions_mm, signs)
    return HandCandidates(
        head,
        [sides[row] for row in rows.tolist()],
        signs,
        positions_mm + shifts_mm,
        shifts_mm,
        features.take(rows, axis=0),
    )


def select_hands(model: Model, view: DepthView, candidates: HandCandidates) -> HandSelection:
    """Score the candidates, and select the best of each side."""
    logits = HAND_CLASSIFIER.infer(model, view, candidates)
    scores = list(map(compute_probability, logits))
    min_score = HAND_CLASSIFIER.get_thresholds(model)["min_probability"]
    ascending = sorted(range(len(scores)), key=scores.__getitem__)
    row_by_side = {candidates.sides[row]: row for row in ascending if scores[row] > min_score}
    return HandSelection(candidates, logits, scores, sorted(row_by_side.values()))


def resolve_hands(model: Model, view: DepthView, selection: HandSelection) -> list[Hand]:
    """Return each selected hand, with its pooled position and its visibility."""
    candidates, logits, scores, rows = selection
    min_logit = HAND_VISIBILITY_CLASSIFIER.get_thresholds(model)["min_logit"]
    visibility_logits = HAND_VISIBILITY_CLASSIFIER.infer(model, view, candidates, logits, rows)
    return [
        Hand(candidates.sides[row], pool_palm(selection, row), scores[row], logit >= min_logit)
        for row, logit in zip(rows, visibility_logits, strict=True)
    ]


def pool_palm(selection: HandSelection, row: int) -> np.ndarray:
    """Average candidate `row` with the others on the same hand, weighted by squared score."""
    sides, positions = selection.candidates.sides, selection.candidates.palms_mm.tolist()
    weights = [
        score**2 * (side == sides[row] and math.dist(position, positions[row]) < POOLING_RADIUS_MM)
        for score, side, position in zip(selection.scores, sides, positions, strict=True)
    ]
    total = sum(weights)
    axes = zip(*positions, strict=True)
    return np.array([sum(map(operator.mul, weights, axis)) / total for axis in axes], np.float32)
