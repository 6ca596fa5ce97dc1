"""Find the heads in a frame."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from kinect_rf.forest import Model
from kinect_rf.stages import sampling
from kinect_rf.stages.heads import (
    FACING_CLASSIFIER,
    HEAD_CLASSIFIER,
    HEAD_OFFSET_REGRESSOR,
    HEAD_PREFILTER,
    HEAD_VOTES,
    SCAN_SPACING_MM,
    Head,
)
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView

NMS_RADIUS_MM = 230  # two skulls are never closer


def scan_view(view: DepthView, max_depth_mm: int = sampling.MAX_DEPTH_MM) -> np.ndarray:
    """Return the queries over the whole frame from which heads and bodies are searched."""
    return sampling.scan_frame(view.depth_mm, view.intrinsics, SCAN_SPACING_MM, max_depth_mm)


def find_head_modes(model: Model, view: DepthView, scan: np.ndarray) -> np.ndarray:
    """Return the (modes, 4) modes of the skull votes."""
    return HEAD_VOTES.infer(model, view, HEAD_PREFILTER.infer(model, view, scan))


def classify_modes(
    stage: Stage, model: Model, view: DepthView, modes: np.ndarray
) -> tuple[np.ndarray, list[float]]:
    """Return the `modes` that the classifier `stage` accepts, and their logits, best first."""
    thresholds = stage.get_thresholds(model)
    if tree_count := int(thresholds["early_exit_tree_count"]):
        queries = stage.build_queries(view, modes)
        partial_logits = model.forests[stage.key].predict(view.depth_mm, queries, tree_count)
        modes = modes.compress(partial_logits.ravel() > thresholds["early_exit_logit"], axis=0)
    if not len(modes):
        return modes, []
    logits = stage.infer(model, view, modes)
    ranking = sorted(range(len(logits)), key=logits.__getitem__)[::-1]
    rows = [row for row in ranking if logits[row] >= thresholds["min_logit"]]
    return modes.take(rows, axis=0), [logits[row] for row in rows]


def _is_isolated(position_mm: list[float], others_mm: Iterable[list[float]]) -> bool:
    return all(math.dist(position_mm, other) > NMS_RADIUS_MM for other in others_mm)


def find_heads(
    model: Model, view: DepthView, scan: np.ndarray, known_skulls_mm: Sequence[list[float]] = ()
) -> list[Head]:
    """Return the heads under which to search for a body, most probable first."""
    modes = find_head_modes(model, view, scan)
    if known_skulls_mm:
        positions = modes[:, :3].tolist()
        modes = modes.compress([_is_isolated(each, known_skulls_mm) for each in positions], axis=0)
    modes, logits = classify_modes(HEAD_CLASSIFIER, model, view, modes)
    if not logits:
        return []
    skulls_mm = HEAD_OFFSET_REGRESSOR.infer(model, view, modes)
    positions, rows = skulls_mm.tolist(), list[int]()
    for row, position in enumerate(positions):
        if _is_isolated(position, map(positions.__getitem__, rows)):
            rows.append(row)
    back_facing_logits = FACING_CLASSIFIER.infer(model, view, modes.take(rows, axis=0))
    return [
        Head(skulls_mm[row], logits[row], back_facing_logit)
        for row, back_facing_logit in zip(rows, back_facing_logits, strict=True)
    ]
