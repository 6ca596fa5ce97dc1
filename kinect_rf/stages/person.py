"""The stage that scores a person from the evidence of the head, the body and the hands."""

import numpy as np

from kinect_rf.forest.queries import ContextFeature, ContextLayout, read_feature
from kinect_rf.jit import compile_kernel
from kinect_rf.stages.hands import HAND_CLASSIFIER
from kinect_rf.stages.heads import HEAD_CLASSIFIER, HEAD_OFFSET_REGRESSOR, build_skull_queries
from kinect_rf.stages.sampling import MIN_DEPTH_MM, SKULL_DISTANCE
from kinect_rf.stages.segmentation import BACKGROUND, BODY, CLASSES, HEAD, PartPredictions
from kinect_rf.stages.stage import Stage, compute_probability, encode_binary_targets
from kinect_rf.stages.view import DepthView

UPPER_BODY_RADIUS_MM = 500  # from the skull

PERSON_CONTEXT = ContextLayout(
    head_logit=ContextFeature(0, 100.0),
    head_area=ContextFeature(1, 20.0),
    upper_body_area=ContextFeature(2, 5.0),
    upper_background_area=ContextFeature(3, 5.0),
    body_area=ContextFeature(4, 2.0),
    best_hand_score=ContextFeature(5, 200.0),
    second_hand_score=ContextFeature(6, 200.0),
    range=ContextFeature(7, 1 / 8),
)


@compile_kernel()
def sum_class_masses(
    queries: np.ndarray, leaves: np.ndarray, values: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return (2, classes): each class's probability summed over the upper body, and over all."""
    masses = np.empty((2, len(CLASSES)))
    for column in range(len(CLASSES)):
        upper_total = grand_total = 0
        for row in range(len(queries)):
            total = 0
            for tree in range(leaves.shape[1]):
                total += values[np.uint32(leaves[row, tree]), column]
            upper_total += total * (
                read_feature(queries, row, SKULL_DISTANCE) < UPPER_BODY_RADIUS_MM
            )
            grand_total += total
        masses[0, column] = upper_total * scales[column]
        masses[1, column] = grand_total * scales[column]
    return masses


def _build_person_query(
    view: DepthView, body: PartPredictions, hand_scores: list[float]
) -> np.ndarray:
    (forest, _, _, queries, leaves), head = body.assignment, body.grid.head
    upper, whole = sum_class_masses(
        queries, leaves, forest.values, forest.quantization_scales
    ).tolist()
    query, cell_area = build_skull_queries(view, head.skull_mm[None]), body.get_cell_area()
    PERSON_CONTEXT.write_row(
        query[0],
        head_logit=head.logit,
        head_area=cell_area * upper[HEAD],
        upper_body_area=cell_area * upper[BODY],
        upper_background_area=cell_area * upper[BACKGROUND],
        body_area=cell_area * whole[BODY],
        best_hand_score=max(hand_scores, default=0),
        second_hand_score=min(hand_scores) if len(hand_scores) == 2 else 0,
        range=max(head.skull_mm.item(2), MIN_DEPTH_MM),
    )
    return query


PERSON_CLASSIFIER = Stage(
    key="person_judge",
    context=PERSON_CONTEXT,
    leaf_columns=("logit",),
    build_queries=_build_person_query,
    encode_targets=encode_binary_targets,
    decode=lambda logits, *_inputs: compute_probability(logits.item()),
    dependencies=(HEAD_CLASSIFIER, HEAD_OFFSET_REGRESSOR, HAND_CLASSIFIER),
)
"""The BODY grid's predictions and the best score of each hand -> the probability of a person."""
