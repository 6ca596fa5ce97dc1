"""Samplers for the random forests of heads and hands."""

from collections.abc import Iterator

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.forest import Model
from kinect_rf.forest.queries import U, V, Z
from kinect_rf.frame import LabelledFrame
from kinect_rf.people import PART_NAMES, Person
from kinect_rf.stages import sampling, segmentation
from kinect_rf.stages.heads import HEAD_PREFILTER, HEAD_VOTES, SCAN_SPACING_MM
from kinect_rf.stages.segmentation import HAND_VOTES, LEFT, PART_SEGMENTATION, RIGHT
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView
from kinect_rf.stages.votes import NO_VOTE
from kinect_rf.training.samplers.perturbation import perturb_heads
from kinect_rf.training.samples import Random, Samples, get_position_mm, get_view

ARM_VOTE_RADIUS_MM, BODY_VOTE_RADIUS_MM = 330, 120  # from the palm
DENSE_SPACING_MM = 13
NEAR_HAND_RADIUS_MM, NEAR_HAND_OVERSAMPLING = 170, 2.5

# The head votes split by: background, head, neck and shoulders, the rest of the body.
_HEAD_SPLIT_CLASS = regions.TO_LABEL.clip(max=regions.BODY)
_HEAD_SPLIT_CLASS[regions.HAND : regions.BODY] = regions.BODY
_HEAD_SPLIT_CLASS[[regions.NECK, regions.LEFT_CHEST, regions.RIGHT_CHEST]] = regions.NECK
_HEAD_SAMPLING_RATE = np.full(regions.COUNT, 0.35)
_HEAD_SAMPLING_RATE[[regions.BACKGROUND, regions.HEAD, regions.UNLABELLED]] = 0.2, 1, 0

# The fraction of the dense grid that is sampled, by region, so that the classes are balanced.
_PART_SAMPLING_RATE = np.full(regions.COUNT, 0.07)
_PART_SAMPLING_RATE[[regions.LEFT_HAND, regions.RIGHT_HAND]] = 0.85
_PART_SAMPLING_RATE[[regions.LEFT_FOREARM, regions.RIGHT_FOREARM]] = 0.33
_PART_SAMPLING_RATE[[regions.LEFT_UPPER_ARM, regions.RIGHT_UPPER_ARM]] = 0.14
_PART_SAMPLING_RATE[[regions.HEAD, regions.NECK]] = 0.14
_PART_SAMPLING_RATE[[regions.BODY, regions.LEGS]] = 0.05, 0.035
_PART_SAMPLING_RATE[[regions.HAND, regions.UNLABELLED]] = 0


def read_pixels(image: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the value of `image` under each query."""
    return image[queries[:, V], queries[:, U]]


def unproject_queries(labelled: LabelledFrame, queries: np.ndarray) -> np.ndarray:
    """Return the (queries, 3) positions in millimetres."""
    return labelled.frame.camera.unproject(queries[:, U], queries[:, V], queries[:, Z])


def scan_training_frame(view: DepthView, spacing_mm: float) -> np.ndarray:
    """Return scan queries over the whole working range."""
    return sampling.scan_frame(view.depth_mm, view.intrinsics, spacing_mm, sampling.MAX_DEPTH_MM)


def apply_relaxed_prefilter(
    stage: Stage, model: Model, view: DepthView, queries: np.ndarray
) -> np.ndarray:
    """Return the queries that pass the prefilter `stage` at half of its threshold."""
    assignment = stage.predict(model, view, queries)
    thresholds = {"min_probability": assignment.thresholds["min_probability"] / 2}
    return stage.decode(assignment._replace(thresholds=thresholds), queries)


def flip_half(
    rng: Random,
    stage: Stage,
    queries: np.ndarray,
    classes: np.ndarray,
    offsets_mm: np.ndarray | None = None,
    swap_votes: bool = False,
) -> Samples:
    """Return the samples with a random half flipped; with `swap_votes`, votes also change sides."""
    queries = np.ascontiguousarray(queries[:, : stage.context.column_count])
    offsets_mm = np.empty((len(queries), 0, 3), np.int16) if offsets_mm is None else offsets_mm
    is_flipped = rng.random(len(queries)) < 0.5
    queries[is_flipped] = stage.context.flip_queries(queries[is_flipped])
    classes[is_flipped] = regions.MIRRORED[classes[is_flipped]]
    if swap_votes:
        offsets_mm[is_flipped] = offsets_mm[is_flipped, ::-1]
    dx_mm = offsets_mm[is_flipped, :, 0]
    offsets_mm[is_flipped, :, 0] = np.where(dx_mm == NO_VOTE, dx_mm, -dx_mm)
    return Samples(queries, classes, offsets_mm)


def sample_head_prefilter(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    scan = scan_training_frame(view, SCAN_SPACING_MM)
    true_regions = read_pixels(labelled.regions, scan)
    is_negative = (rng.random(len(scan)) < 0.04) & (true_regions != regions.UNLABELLED)
    keep_mask = (true_regions == regions.HEAD) | is_negative
    queries = HEAD_PREFILTER.build_queries(view, scan[keep_mask])
    classes = HEAD_PREFILTER.encode_targets(true_regions[keep_mask], queries)
    yield flip_half(rng, HEAD_PREFILTER, queries, classes)


def sample_head_votes(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    scan = scan_training_frame(view, 0.6 * SCAN_SPACING_MM)
    scan = scan[rng.random(len(scan)) < _HEAD_SAMPLING_RATE[read_pixels(labelled.regions, scan)]]
    queries = HEAD_VOTES.build_queries(
        view, apply_relaxed_prefilter(HEAD_PREFILTER, model, view, scan)
    )
    classes = _HEAD_SPLIT_CLASS[read_pixels(labelled.regions, queries)]
    instance_ids = read_pixels(labelled.instances, queries)
    offsets_mm = np.full((len(queries), 3), np.nan)
    for instance_id, person in enumerate(labelled.people, 1):
        rows = (instance_ids == instance_id) & (classes == regions.HEAD)
        offsets_mm[rows] = get_position_mm(person.head) - unproject_queries(labelled, queries[rows])
    yield flip_half(
        rng, HEAD_VOTES, queries, classes, HEAD_VOTES.encode_targets(offsets_mm, queries)
    )


def sample_hand_votes(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    """The classes are the person's own regions; everything else, other people too, is background."""
    view = get_view(labelled)
    focal_px = view.intrinsics[0]
    for instance_id, person, head in perturb_heads(rng, labelled):
        z = head.skull_mm[2]
        step_px = max(int(focal_px * DENSE_SPACING_MM / float(z) + 0.5), 1)
        grid = segmentation.Grid(head, segmentation.BODY, head.skull_mm, step_px)
        queries = HAND_VOTES.build_queries(view, grid)
        true_regions = regions.TO_UPPER_BODY[read_pixels(labelled.regions, queries)]
        is_own = read_pixels(labelled.instances, queries) == instance_id
        rates = np.where(
            is_own | (true_regions == regions.UNLABELLED),
            _PART_SAMPLING_RATE[true_regions],
            0.018 + 0.03 * (true_regions > 0),
        )
        draws = rng.random(len(queries)) / (step_px * z / focal_px / DENSE_SPACING_MM) ** 2
        rows = np.flatnonzero(draws < NEAR_HAND_OVERSAMPLING * rates)
        queries, classes = queries[rows], (true_regions * is_own)[rows]
        offsets_mm, is_near_hand = _compute_palm_offsets(labelled, person, queries, classes)
        keep_mask = is_near_hand | (draws < rates)[rows]
        targets = HAND_VOTES.encode_targets((classes[keep_mask], offsets_mm[keep_mask]), grid)
        yield flip_half(rng, HAND_VOTES, queries[keep_mask], *targets, swap_votes=True)  # type: ignore[misc]


def _compute_palm_offsets(
    labelled: LabelledFrame, person: Person, queries: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (queries, 2, 3) votes, and a mask of the hard negatives beside a hand."""
    positions_mm = unproject_queries(labelled, queries)
    votes, is_near_hand = np.full((len(queries), 2, 3), NO_VOTE), np.zeros(len(queries), bool)
    for side, hand in ((LEFT, person.left_hand), (RIGHT, person.right_hand)):
        if hand is not None:
            offsets_mm = get_position_mm(hand) - positions_mm
            distances_mm = np.linalg.norm(offsets_mm, axis=1)
            forearm = regions.LEFT_FOREARM + side - LEFT
            is_arm = (classes == segmentation.CLASSES[side]) | (classes == forearm)
            is_voter = is_arm & (distances_mm < ARM_VOTE_RADIUS_MM)
            is_voter |= (classes > 0) & (distances_mm < BODY_VOTE_RADIUS_MM)
            votes[is_voter, side - LEFT] = offsets_mm[is_voter]
            is_near_hand |= (distances_mm < NEAR_HAND_RADIUS_MM) & (
                _PART_SAMPLING_RATE[classes] < 0.2
            )
    return votes, is_near_hand


def sample_part_segmentation(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    for instance_id, person, head in perturb_heads(rng, labelled):
        for name, part in person.parts():
            part_index, centre_mm = PART_NAMES.index(name), head.skull_mm
            if part_index != segmentation.HEAD:
                noise_mm = rng.normal(0, rng.uniform(10, 40), 3).astype(np.float32)
                centre_mm = get_position_mm(part) + noise_mm
            grid = segmentation.create_grid(view, head, part_index, centre_mm)
            queries = PART_SEGMENTATION.build_queries(view, grid)
            true_labels = regions.TO_LABEL[read_pixels(labelled.regions, queries)]
            classes = true_labels * (read_pixels(labelled.instances, queries) == instance_id)
            is_known = (true_labels != labels.HAND) & (true_labels != labels.UNLABELLED)
            classes = PART_SEGMENTATION.encode_targets(classes[is_known], grid)
            yield flip_half(rng, PART_SEGMENTATION, queries[is_known], classes)
