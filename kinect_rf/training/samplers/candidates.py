"""Samplers for the boosted stages of heads and hands, which have one query for each candidate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinect_rf import regions
from kinect_rf.detection import hands, heads
from kinect_rf.forest import Model
from kinect_rf.forest.queries import U, V
from kinect_rf.frame import LabelledFrame
from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.people import Part, Person
from kinect_rf.stages.boxes import HAND_BOX_REGRESSOR, HEAD_BOX_REGRESSOR
from kinect_rf.stages.hands import (
    HAND_CLASSIFIER,
    HAND_OFFSET_REGRESSOR,
    HAND_VISIBILITY_CLASSIFIER,
    HandCandidates,
)
from kinect_rf.stages.heads import (
    FACING_CLASSIFIER,
    HEAD_CLASSIFIER,
    HEAD_OFFSET_REGRESSOR,
    Head,
    build_skull_queries,
)
from kinect_rf.stages.orientation import (
    DIRECTION_FLIP_SIGNS,
    FACE_POSE_REGRESSOR,
    HEAD_POSE_REGRESSOR,
)
from kinect_rf.stages.person import PERSON_CLASSIFIER
from kinect_rf.stages.segmentation import CLASSES, LEFT, RIGHT, get_part_sign
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView
from kinect_rf.training.samplers.perturbation import (
    BACK_FACING_THRESHOLD,
    perturb_heads,
    perturb_skull,
    predict_perturbed_head,
)
from kinect_rf.training.samples import Random, Samples, create_samples, get_position_mm, get_view

# A candidate between the two distances from the ground truth is ignored.
HEAD_POSITIVE_MM, HEAD_NEGATIVE_MM = 90, 160
HAND_POSITIVE_MM, HAND_NEGATIVE_MM = 80, 110


def flip_random_rows(rng: Random, stage: Stage, samples: Samples) -> Samples:
    """Flip a random half of a classifier's samples."""
    is_flipped = rng.random((len(samples.queries), 1)) < 0.5
    flipped = stage.context.flip_queries(samples.queries)
    return samples._replace(queries=np.where(is_flipped, flipped, samples.queries))


def _match_heads(labelled: LabelledFrame, skulls_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (candidates, people) mask of matches, and the mask of the negatives."""
    true_mm = np.array([get_position_mm(person.head) for person in labelled.people]).reshape(-1, 3)
    distances_mm = np.linalg.norm(skulls_mm[:, None, :3] - true_mm, axis=2)
    (height, width), queries = (
        labelled.regions.shape,
        build_skull_queries(get_view(labelled), skulls_mm),
    )
    true_regions = labelled.regions[
        queries[:, V].clip(0, height - 1), queries[:, U].clip(0, width - 1)
    ]
    is_off_head = (true_regions != regions.HEAD) & (true_regions != regions.UNLABELLED)
    is_negative = (distances_mm > HEAD_NEGATIVE_MM).all(axis=1) & is_off_head
    return distances_mm < HEAD_POSITIVE_MM, is_negative


def _measure_body_area_m2(labelled: LabelledFrame, instance_id: int) -> float:
    """Return the visible area of a person, without the head."""
    frame = labelled.frame
    is_body = (labelled.instances == instance_id) & (labelled.regions != regions.HEAD)
    depth_m = frame.depth_mm[is_body] / 1000
    return depth_m @ depth_m / frame.camera.fx / frame.camera.fy


def sample_head_classifier(
    rng: Random, labelled: LabelledFrame, model: Model, min_body_area_m2: float = 0
) -> Iterator[Samples]:
    """A head with no visible body resembles many objects, so it can be left out of the positives."""
    view = get_view(labelled)
    modes = heads.find_head_modes(model, view, heads.scan_view(view))
    matches, is_negative = _match_heads(labelled, modes)
    areas_m2 = np.array([_measure_body_area_m2(labelled, i + 1) for i in range(matches.shape[1])])
    is_positive = matches[:, areas_m2 >= min_body_area_m2].any(axis=1)
    samples = create_samples(HEAD_CLASSIFIER, view, is_positive, modes)
    yield flip_random_rows(rng, HEAD_CLASSIFIER, samples).select_rows(is_positive | is_negative)


def sample_person_classifier(_: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    for head in heads.find_heads(model, view, heads.scan_view(view)):
        body = hands.predict_body_grid(model, view, head)
        selection = hands.select_hands(model, view, hands.find_hand_candidates(model, body))
        matches, is_negative = _match_heads(labelled, head.skull_mm[None])
        is_positive, scores = matches.any(axis=1), selection.get_best_scores()
        samples = create_samples(PERSON_CLASSIFIER, view, is_positive, body, scores)
        yield samples.select_rows(is_positive | is_negative)


def sample_facing_classifier(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    view, context = get_view(labelled), FACING_CLASSIFIER.context
    for person, facing in zip(labelled.people, labelled.facing, strict=True):
        for is_flipped in (False, True):
            skull_mm = perturb_skull(rng, person, 20)
            samples = create_samples(
                FACING_CLASSIFIER, view, facing < BACK_FACING_THRESHOLD, skull_mm
            )
            yield (
                samples._replace(queries=context.flip_queries(samples.queries))
                if is_flipped
                else samples
            )


def sample_head_offsets(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    for person in labelled.people:
        skull_mm = perturb_skull(rng, person, rng.uniform(10, 40))
        yield create_samples(HEAD_OFFSET_REGRESSOR, view, get_position_mm(person.head), skull_mm)


def _perturb_oriented_heads(
    rng: Random, labelled: LabelledFrame, model: Model
) -> Iterator[tuple[DepthView, Head, np.ndarray]]:
    """Yield each head several times, with its true directions. Far heads are undersampled."""
    view = get_view(labelled)
    for person in labelled.people:
        part = person.head
        if part and part.orientation and rng.random() < (2.2 / part.xyz[2]) ** 2:
            directions = quaternion_to_matrix(part.orientation).T[::2].ravel()
            for error_mm in (6, 9, 12):
                yield view, predict_perturbed_head(rng, view, model, person, error_mm), directions


def sample_head_poses(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    for view, head, directions in _perturb_oriented_heads(rng, labelled, model):
        queries, classes, targets = create_samples(HEAD_POSE_REGRESSOR, view, directions, head)
        if rng.random() < 0.5:
            queries = HEAD_POSE_REGRESSOR.context.flip_queries(queries)
            targets = targets * DIRECTION_FLIP_SIGNS
        yield Samples(queries, classes, targets)


def sample_face_poses(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    for view, head, directions in _perturb_oriented_heads(rng, labelled, model):
        estimate = HEAD_POSE_REGRESSOR.infer(model, view, head)
        yield create_samples(FACE_POSE_REGRESSOR, view, directions, head, estimate)


def sample_head_boxes(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    for person in labelled.people:
        skull_mm = HEAD_OFFSET_REGRESSOR.infer(model, view, perturb_skull(rng, person, 22))
        yield create_samples(HEAD_BOX_REGRESSOR, view, person.head, skull_mm)


def _get_visible_hands(person: Person) -> dict[int, Part]:
    hand_by_side = {LEFT: person.left_hand, RIGHT: person.right_hand}
    return {side: hand for side, hand in hand_by_side.items() if hand}


def sample_hand_offsets(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    for _, person, head in perturb_heads(rng, labelled):
        body = hands.predict_body_grid(model, view, head)
        for side, hand in _get_visible_hands(person).items():
            palm_mm, modes_mm = get_position_mm(hand), body.find_hand_modes(side)[:, :3]
            near_modes_mm = modes_mm[np.linalg.norm(modes_mm - palm_mm, axis=1) < 190]
            starts_mm = np.array(
                [*near_modes_mm, palm_mm + rng.normal(0, 50, 3).astype(np.float32)]
            )
            signs = np.full(len(starts_mm), get_part_sign(side, head.is_back_facing), np.float32)
            yield create_samples(HAND_OFFSET_REGRESSOR, view, palm_mm, head, starts_mm, signs)


class _MatchedHands(NamedTuple):
    view: DepthView
    person: Person
    candidates: HandCandidates
    errors_mm: np.ndarray
    """Of each candidate; infinite if that hand is not visible."""
    is_ambiguous: np.ndarray
    """The candidate's hand has pixels, but too few to count as visible."""


def _match_hands(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[_MatchedHands]:
    view = get_view(labelled)
    for instance_id, person in enumerate(labelled.people, 1):
        head = predict_perturbed_head(rng, view, model, person)
        candidates = hands.find_hand_candidates(model, hands.predict_body_grid(model, view, head))
        palms_mm = np.full((3, 3), np.inf)
        for side, hand in _get_visible_hands(person).items():
            palms_mm[side] = get_position_mm(hand)
        errors_mm = np.linalg.norm(candidates.palms_mm - palms_mm[candidates.sides], axis=1)
        own_regions = labelled.regions[labelled.instances == instance_id]
        pixel_counts = np.bincount(own_regions, minlength=regions.COUNT)[list(CLASSES)]
        is_ambiguous = np.isinf(errors_mm) & (pixel_counts[candidates.sides] > 0)
        yield _MatchedHands(view, person, candidates, errors_mm, is_ambiguous)


def sample_hand_classifier(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    for view, _, candidates, errors_mm, is_ambiguous in _match_hands(rng, labelled, model):
        is_positive = errors_mm < HAND_POSITIVE_MM
        is_negative = (errors_mm > HAND_NEGATIVE_MM) & ~is_ambiguous
        samples = create_samples(HAND_CLASSIFIER, view, is_positive, candidates)
        yield samples.select_rows(is_positive | is_negative)


def sample_hand_visibility(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    """Detected hands against hidden ones."""
    for view, _, candidates, errors_mm, is_ambiguous in _match_hands(rng, labelled, model):
        _, logits, scores, best_rows = hands.select_hands(model, view, candidates)
        is_probable = np.array(scores) > 0.1
        is_probable[best_rows] = True
        is_visible, is_hidden = errors_mm < HAND_NEGATIVE_MM, np.isinf(errors_mm) & ~is_ambiguous
        rows = np.flatnonzero((is_visible | is_hidden) & is_probable)
        yield create_samples(
            HAND_VISIBILITY_CLASSIFIER, view, is_visible[rows], candidates, logits, rows
        )


def sample_hand_boxes(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    for view, person, candidates, errors_mm, _ in _match_hands(rng, labelled, model):
        for side, hand in _get_visible_hands(person).items():
            rows = np.flatnonzero((np.array(candidates.sides) == side) & (errors_mm < 150))[:1]
            if len(rows):
                palm_mm, sign = candidates.palms_mm[rows], candidates.signs[rows]
                yield create_samples(HAND_BOX_REGRESSOR, view, hand, candidates.head, palm_mm, sign)
