"""Impute what a user's ground truth omits, so that every stage has targets."""

import math
from dataclasses import replace

import numpy as np

from kinect_rf import regions
from kinect_rf.detection import hands, rasterize
from kinect_rf.forest import Model
from kinect_rf.frame import LabelledFrame
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_INDEX, NO_SKELETON
from kinect_rf.stages.heads import FACING_CLASSIFIER, Head
from kinect_rf.training.samplers.perturbation import BACK_FACING_THRESHOLD
from kinect_rf.training.samples import get_position_mm, get_view

MAX_BODY_DISTANCE_M = 1.1  # from a head or a hand, with the vertical distance weighted
VERTICAL_WEIGHT = 0.4
MAX_SURFACE_DISTANCE_M = 0.3  # from a capsule

# Joint, joint, the fraction of the way between them at which it ends, radius in metres, region.
_LEFT_CAPSULES = (
    ("left_shoulder", "left_elbow", 1.0, 0.045, regions.LEFT_UPPER_ARM),
    ("left_elbow", "left_wrist", 1.0, 0.035, regions.LEFT_FOREARM),
    ("left_hip", "left_knee", 1.0, 0.07, regions.LEFT_THIGH),
    ("left_knee", "left_ankle", 1.0, 0.05, regions.LEFT_LOWER_LEG),
)
_CAPSULES: tuple[tuple[str, str, float, float, int], ...] = (
    ("neck", "head", 0.5, 0.05, regions.NECK),
    ("pelvis", "neck", 0.1, 0.13, regions.PELVIS),
    ("pelvis", "neck", 0.8, 0.12, regions.BODY),
    *_LEFT_CAPSULES,
    *(
        (
            start.replace("left", "right"),
            end.replace("left", "right"),
            fraction,
            radius_m,
            region + 1,
        )
        for start, end, fraction, radius_m, region in _LEFT_CAPSULES
    ),
)
_STARTS, _ENDS = np.array([(JOINT_INDEX[each[0]], JOINT_INDEX[each[1]]) for each in _CAPSULES]).T
_LENGTH_FRACTIONS, _RADII_M, _CAPSULE_REGIONS = np.array([each[2:] for each in _CAPSULES]).T


def impute_labels(labelled: LabelledFrame, model: Model | None) -> LabelledFrame:
    """Return `labelled` with every facing, hand side, body pixel and person's box filled in.

    Skeletons decide where there are any, and then the starting `model`. With neither, everyone
    faces the camera, and 0 is background. A skeleton that lacks a joint is dropped.
    """
    everyone = [
        person
        if np.isfinite(person.joints.positions).all()
        else replace(person, joints=NO_SKELETON)
        for person in labelled.everyone
    ]
    labelled = replace(
        labelled, regions=labelled.regions.copy(), instances=labelled.instances.copy()
    )
    has_body_labels = (labelled.regions == regions.BODY).any()
    facings = [
        _predict_facing(model, labelled, person) if math.isnan(facing) else facing
        for person, facing in zip(labelled.people, labelled.facing, strict=True)
    ]
    for index, person in enumerate(everyone):
        predicted = np.zeros_like(labelled.regions)
        has_unknown_side = (labelled.regions == regions.HAND).any()
        if model and person.head and (has_unknown_side or not has_body_labels):
            predicted = _predict_labels(model, labelled, person, facings[index])
        if not has_body_labels:
            is_body = (labelled.regions == regions.BACKGROUND) & (predicted != regions.BACKGROUND)
            labelled.regions[is_body], labelled.instances[is_body] = regions.BODY, index + 1
        everyone[index] = _assign_hand_sides(labelled, person, index + 1, predicted)
    _assign_body_pixels(labelled, everyone)
    everyone = [_add_box(labelled, person, index + 1) for index, person in enumerate(everyone)]
    people, headless = everyone[: len(facings)], everyone[len(facings) :]
    return replace(labelled, people=people, facing=facings, headless=headless)


def _unproject_mask(labelled: LabelledFrame, mask: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(mask)
    return labelled.frame.camera.unproject(columns, rows, labelled.frame.depth_mm[mask] / 1000)


def _predict_facing(model: Model | None, labelled: LabelledFrame, person: Person) -> float:
    skulls_mm = get_position_mm(person.head)[None]
    return (
        -1 if model and FACING_CLASSIFIER.infer(model, get_view(labelled), skulls_mm)[0] > 0 else 1
    )


def _predict_labels(
    model: Model, labelled: LabelledFrame, person: Person, facing: float
) -> np.ndarray:
    """Return the label image that `model` predicts around the true head."""
    view, image = get_view(labelled), np.zeros_like(labelled.regions)
    head = Head(get_position_mm(person.head), 1.0, BACK_FACING_THRESHOLD - facing)
    body = hands.predict_body_grid(model, view, head)
    rasterize.rasterize_labels(
        image, view.depth_mm, body.assignment.queries, body.compute_labels(), body.grid.step_px, 1
    )
    return image


def _assign_hand_sides(
    labelled: LabelledFrame, person: Person, instance_id: int, predicted: np.ndarray
) -> Person:
    """Relabel HAND pixels in place: by image order, unless the `predicted` labels disagree."""
    is_own = labelled.instances == instance_id
    if not (mask := is_own & (labelled.regions == regions.HAND)).any():
        return person
    palms = [hand.xyz if hand else (np.inf,) * 3 for hand in (person.left_hand, person.right_hand)]
    distances_m = np.linalg.norm(_unproject_mask(labelled, mask)[:, None] - palms, axis=2)
    sides = regions.LEFT_HAND + distances_m.argmin(axis=1)
    has_known_side = np.isin(
        labelled.regions[is_own], (regions.LEFT_HAND, regions.RIGHT_HAND)
    ).any()
    swapped_count = (predicted[mask] == regions.MIRRORED[sides]).sum()
    if not has_known_side and swapped_count > 2 * (predicted[mask] == sides).sum():
        sides = regions.MIRRORED[sides]
        person = replace(person, left_hand=person.right_hand, right_hand=person.left_hand)
    labelled.regions[mask] = sides
    return person


def _assign_body_pixels(labelled: LabelledFrame, everyone: list[Person]) -> None:
    """Give each BODY pixel, in place, the nearest person and, from a skeleton, its region."""
    mask = (labelled.regions == regions.BODY) & (labelled.frame.depth_mm > 0)
    points = _unproject_mask(labelled, mask).astype(np.float32)
    instance_ids, body_regions = labelled.instances[mask], labelled.regions[mask]
    is_unassigned, min_costs = instance_ids == 0, np.ones(len(points))
    for instance_id, person in enumerate(everyone, 1):
        own_regions = np.full(len(points), regions.BODY)
        if person.joints:
            distances_m = _compute_capsule_distances(points, person.joints.positions)
            costs = distances_m.min(axis=1) / MAX_SURFACE_DISTANCE_M
            own_regions = _CAPSULE_REGIONS[distances_m.argmin(axis=1)]
        elif first_part := next(person.parts(), None):
            offsets_m = (points - first_part[1].xyz) * (1, VERTICAL_WEIGHT, 1)
            costs = np.linalg.norm(offsets_m, axis=1) / MAX_BODY_DISTANCE_M
            costs[~is_unassigned] = np.inf
        else:
            continue
        rows = costs < min_costs
        min_costs[rows], instance_ids[rows] = costs[rows], instance_id
        body_regions[rows] = own_regions[rows]
    labelled.instances[mask], labelled.regions[mask] = instance_ids, body_regions


def _compute_capsule_distances(points: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Return the (points, capsules) signed distances in metres."""
    axes = (joints[_ENDS] - joints[_STARTS]) * _LENGTH_FRACTIONS[:, None]
    offsets = points[:, None] - joints[_STARTS]
    projections = np.einsum("pcx,cx->pc", offsets, axes) / (np.square(axes).sum(axis=1) + 1e-9)
    offsets -= projections.clip(0, 1)[..., None] * axes
    return np.sqrt(np.einsum("pcx,pcx->pc", offsets, offsets)) - _RADII_M


def _add_box(labelled: LabelledFrame, person: Person, instance_id: int) -> Person:
    rows, columns = np.nonzero(labelled.instances == instance_id)
    if not len(rows):
        return person
    box = int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1
    return replace(person, box=box)
