"""Samplers for the stages that find bodies and label their parts. They need ground-truth joints."""

from collections.abc import Iterator

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.detection import heads, poses
from kinect_rf.forest import Model
from kinect_rf.frame import LabelledFrame
from kinect_rf.people import Person
from kinect_rf.stages.body import (
    ANCHOR_INDEX,
    BODY_CLASSIFIER,
    BODY_PREFILTER,
    BODY_VOTES,
    compute_anchors,
)
from kinect_rf.stages.body_parts import BODY_PART_SEGMENTATION, create_pose_grid
from kinect_rf.stages.heads import SCAN_SPACING_MM
from kinect_rf.stages.pose import POSE_CASCADE
from kinect_rf.stages.stage import Stage
from kinect_rf.training.samplers.candidates import flip_random_rows
from kinect_rf.training.samplers.perturbation import perturb_poses
from kinect_rf.training.samplers.pixels import (
    apply_relaxed_prefilter,
    flip_half,
    read_pixels,
    scan_training_frame,
    unproject_queries,
)
from kinect_rf.training.samples import Random, Samples, create_samples, get_view

MIN_VISIBLE_JOINT_COUNT = 3  # a person with fewer is neither a positive nor a negative
ANCHOR_POSITIVE_MM, ANCHOR_NEGATIVE_MM = 230, 400

# The anchor votes split by body part, with the sides merged.
_SPLIT_CLASS = np.minimum(np.arange(regions.COUNT), regions.MIRRORED).astype(np.uint8)
_SPLIT_CLASS[[regions.HAND, regions.LEFT_HAND, regions.RIGHT_HAND]] = regions.LEFT_FOREARM
_SPLIT_CLASS[regions.NECK] = regions.LEFT_CHEST
# Hands and forearms may be anywhere relative to the anchors, so they do not vote.
_IS_VOTER = (_SPLIT_CLASS != regions.BACKGROUND) & (_SPLIT_CLASS != regions.LEFT_FOREARM)


def get_pose_mm(person: Person) -> np.ndarray:
    """Return the (joints, 3) float32 ground-truth pose."""
    return (person.joints.positions * 1000).astype(np.float32)


def get_posed_people(labelled: LabelledFrame) -> list[Person]:
    """Return the people who have ground-truth joints."""
    return [person for person in labelled.everyone if person.joints]


def is_detectable(person: Person) -> bool:
    return person.joints.visible.sum() >= MIN_VISIBLE_JOINT_COUNT


def measure_anchor_distances(people: list[Person], modes: np.ndarray) -> np.ndarray:
    """Return the (modes, people) distances in millimetres to the same anchor of each person."""
    anchors_mm = np.array([compute_anchors(get_pose_mm(each)) for each in people]).reshape(-1, 2, 3)
    own_anchors_mm = anchors_mm[:, modes[:, ANCHOR_INDEX].astype(int)]
    return np.linalg.norm(own_anchors_mm - modes[:, :3], axis=2).T


def sample_body_prefilter(rng: Random, labelled: LabelledFrame, _: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    scan = scan_training_frame(view, SCAN_SPACING_MM)
    true_regions = read_pixels(labelled.regions, scan)
    keep_mask = rng.random(len(scan)) < np.where(true_regions > 0, 0.3, 0.06)
    keep_mask &= true_regions != regions.UNLABELLED
    queries = BODY_PREFILTER.build_queries(view, scan[keep_mask])
    classes = BODY_PREFILTER.encode_targets(true_regions[keep_mask], queries)
    yield flip_half(rng, BODY_PREFILTER, queries, classes)


def sample_body_votes(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    view = get_view(labelled)
    scan = scan_training_frame(view, SCAN_SPACING_MM)
    true_regions = read_pixels(labelled.regions, scan)
    keep_mask = (true_regions > 0) | (rng.random(len(scan)) < 0.3)
    scan = scan[keep_mask & (true_regions != regions.UNLABELLED)]
    queries = BODY_VOTES.build_queries(
        view, apply_relaxed_prefilter(BODY_PREFILTER, model, view, scan)
    )
    true_regions = read_pixels(labelled.regions, queries)
    anchors_mm = np.full((len(labelled.everyone) + 1, 2, 3), np.nan)
    for instance_id, person in enumerate(labelled.everyone, 1):
        if person.joints:
            anchors_mm[instance_id] = compute_anchors(get_pose_mm(person))
    instance_ids = read_pixels(labelled.instances, queries) * _IS_VOTER[true_regions]
    offsets_mm = anchors_mm[instance_ids] - unproject_queries(labelled, queries)[:, None]
    votes = BODY_VOTES.encode_targets(offsets_mm, queries)
    samples = flip_half(rng, BODY_VOTES, queries, true_regions, votes)
    yield samples._replace(classes=_SPLIT_CLASS[samples.classes])


def sample_body_classifier(
    rng: Random, labelled: LabelledFrame, model: Model, stage: Stage = BODY_CLASSIFIER
) -> Iterator[Samples]:
    view, people = get_view(labelled), get_posed_people(labelled)
    modes = poses.find_body_modes(model, view, heads.scan_view(view))
    distances_mm = measure_anchor_distances(people, modes)
    is_detectable_person = np.array(list(map(is_detectable, people)), bool)
    is_positive = (distances_mm[:, is_detectable_person] < ANCHOR_POSITIVE_MM).any(axis=1)
    is_negative = (distances_mm > ANCHOR_NEGATIVE_MM).all(axis=1)
    samples = create_samples(stage, view, is_positive, modes)
    yield flip_random_rows(rng, stage, samples).select_rows(is_positive | is_negative)


def sample_body_parts(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Samples]:
    """The classes are the person's own parts; everything else, other people too, is background."""
    view = get_view(labelled)
    for instance_id, person in enumerate(labelled.everyone, 1):
        if not is_detectable(person):
            continue
        start_mm = perturb_poses(rng, get_pose_mm(person)[None], magnitude=1.5)[0]
        pose_mm = poses.run_cascade(POSE_CASCADE[-2:], model, view, start_mm)
        grid = create_pose_grid(view, pose_mm, pose_mm, 250, rng.uniform(35, 55))
        queries = BODY_PART_SEGMENTATION.build_queries(view, grid)
        true_regions = read_pixels(labelled.regions, queries)
        is_known = regions.TO_BODY_PART[true_regions] != labels.UNLABELLED
        own_regions = true_regions * (read_pixels(labelled.instances, queries) == instance_id)
        classes = BODY_PART_SEGMENTATION.encode_targets(own_regions[is_known], grid)
        yield Samples(queries[is_known], classes, np.empty((len(classes), 0, 3), np.int16))
