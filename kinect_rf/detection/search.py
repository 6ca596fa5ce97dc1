"""Search a frame for people: first under each head, then from the bodies that remain."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kinect_rf.detection import hands, heads, poses
from kinect_rf.detection.body import (
    ACCURATE,
    PART_JOINTS,
    VISIBLE,
    Body,
    PartEstimate,
    create_body,
    find_distant_points,
    is_arm_connected,
)
from kinect_rf.forest import Model
from kinect_rf.settings import Settings
from kinect_rf.skeleton import MIRRORED_JOINTS
from kinect_rf.stages.body import ANCHOR_INDEX, BODY_CLASSIFIER
from kinect_rf.stages.heads import Head
from kinect_rf.stages.lying import LYING_BODY_CLASSIFIER, LYING_CASCADE, LYING_POSE_CLASSIFIER
from kinect_rf.stages.person import PERSON_CLASSIFIER
from kinect_rf.stages.pose import (
    COARSE_CASCADE,
    JOINT_CLASSIFIER,
    POSE_CASCADE,
    POSE_CLASSIFIER,
    SIDE_CLASSIFIER,
    TRACKING_CASCADE,
    create_anchor_pose,
    flip_pose,
    move_arm,
)
from kinect_rf.stages.segmentation import HEAD, RIGHT, PartPredictions
from kinect_rf.stages.stage import Stage, compute_probability
from kinect_rf.stages.view import DepthView
from kinect_rf.stages.votes import WEIGHT

ANCHOR_SUPPRESSION_MM = 260.0  # an anchor this close to a joint belongs to that person
SAME_HAND_MM = 120
SAME_ANCHOR_MM = 150.0
CLEAR_REJECTION_RATIO = 0.4  # of the threshold


class AnchorStages(NamedTuple):
    """The stages that lead from an anchor to a verified pose."""

    anchor_classifier: Stage
    cascade: Sequence[Stage]
    pose_classifier: Stage
    max_rejected_count: int
    """Bounds the time that clutter can cost."""


GENERAL_STAGES = AnchorStages(BODY_CLASSIFIER, COARSE_CASCADE + POSE_CASCADE, POSE_CLASSIFIER, 4)
LYING_STAGES = AnchorStages(LYING_BODY_CLASSIFIER, LYING_CASCADE, LYING_POSE_CLASSIFIER, 2)


class Rejections(NamedTuple):
    """Receives the positions of the candidates that scored far below the threshold."""

    skulls_mm: list[list[float]]
    anchors_mm: list[list[float]]


def search_frame(model: Model, view: DepthView, settings: Settings) -> list[Body]:
    """Return everyone in the downsampled `view`."""
    scan = heads.scan_view(view, int(1000 * settings.max_range_m))
    bodies = search_heads(model, view, settings, heads.find_heads(model, view, scan))
    return bodies + search_anchors(model, view, settings, scan, bodies)


def search_heads(
    model: Model,
    view: DepthView,
    settings: Settings,
    candidates: Iterable[Head],
    known_bodies: Sequence[Body] = (),
    rejections: Rejections | None = None,
) -> list[Body]:
    """Return the people under the head `candidates` who are not among `known_bodies`."""
    bodies: list[Body] = []
    for head in sorted(candidates, key=lambda head: head.skull_mm.item(2)):
        is_in_range = settings.min_range_m <= head.skull_mm.item(2) / 1000 <= settings.max_range_m
        if is_in_range and len(bodies) < settings.max_people:
            grid, selection = vote_for_hands(model, view, head)
            score = PERSON_CLASSIFIER.infer(model, view, grid, selection.get_best_scores())
            if score >= settings.head_threshold:
                body = regress_head_pose(model, view, selection, score)
                bodies += [body] if _is_pose_plausible(model, view, body) else []
            elif rejections and score < CLEAR_REJECTION_RATIO * settings.head_threshold:
                rejections.skulls_mm.append(head.skull_mm.tolist())
    return suppress_duplicates(sorted(bodies, key=lambda body: -body.score), known_bodies)


def _is_pose_plausible(model: Model, view: DepthView, body: Body) -> bool:
    """Return whether the person score and the pose classifier together accept `body`."""
    logit = POSE_CLASSIFIER.infer(model, view, body.pose_mm)
    min_logit = POSE_CLASSIFIER.get_thresholds(model)["min_combined_logit"]
    return body.score >= compute_probability(min_logit - logit)


def suppress_duplicates(bodies: Iterable[Body], known_bodies: Sequence[Body] = ()) -> list[Body]:
    """Return the `bodies` that overlap neither an earlier one nor one of `known_bodies`."""
    unique: list[Body] = []
    for body in bodies:
        if not any(map(body.overlaps, (*known_bodies, *unique))):
            unique.append(body)
    return unique


def vote_for_hands(
    model: Model, view: DepthView, head: Head
) -> tuple[PartPredictions, hands.HandSelection]:
    """Return the predictions on the grid under `head`, and the best hands among their votes."""
    grid = hands.predict_body_grid(model, view, head)
    return grid, hands.select_hands(model, view, hands.find_hand_candidates(model, grid))


def regress_head_pose(
    model: Model, view: DepthView, selection: hands.HandSelection, score: float
) -> Body:
    """Regress the pose from a head and its voted hands."""
    head = selection.candidates.head
    voted_hands = hands.resolve_hands(model, view, selection)
    pose_mm = poses.run_cascade(
        POSE_CASCADE, model, view, poses.create_initial_pose(head, voted_hands)
    )
    connected_hands = [
        hand
        for hand in voted_hands
        if is_arm_connected(model, view, pose_mm, hand.side) or not _is_at_joint(pose_mm, hand)
    ]
    if len(connected_hands) < len(voted_hands):  # a vote has pulled an arm onto something else
        voted_hands = connected_hands
        pose_mm = poses.run_cascade(
            POSE_CASCADE, model, view, poses.create_initial_pose(head, voted_hands)
        )
    body = create_body(model, view, pose_mm, score)
    body.parts[HEAD], body.back_facing_logit = PartEstimate(score, True), head.back_facing_logit
    pose_mm[PART_JOINTS[HEAD]] = head.skull_mm
    for hand in voted_hands:
        _fuse_hand(model, body, hand)
    return body


def _fuse_hand(model: Model, body: Body, hand: hands.Hand) -> None:
    """Use a voted hand in place of the pose's, unless the pose has that arm end elsewhere."""
    joint, thresholds = PART_JOINTS[hand.side], JOINT_CLASSIFIER.get_thresholds(model)
    if _is_at_joint(body.pose_mm, hand):
        is_visible = body.joint_probabilities[joint, VISIBLE] >= thresholds["min_voted_visibility"]
        is_accepted = (hand.is_visible and is_visible) or body.parts[hand.side] is not None
    else:
        is_accepted = hand.is_visible and (
            body.joint_probabilities[joint, ACCURATE]
            < thresholds["max_overruled_accuracy"] * hand.score
        )
    if is_accepted:
        body.pose_mm[joint], body.parts[hand.side] = hand.palm_mm, PartEstimate(hand.score, True)


def _drop_explained_modes(modes: np.ndarray, bodies: Iterable[Body]) -> np.ndarray:
    for body in bodies:
        modes = modes.compress(
            find_distant_points(modes, body.pose_mm, ANCHOR_SUPPRESSION_MM), axis=0
        )
    return modes


def search_anchors(
    model: Model,
    view: DepthView,
    settings: Settings,
    scan: np.ndarray,
    known_bodies: Sequence[Body],
    skipped_anchors_mm: Sequence[list[float]] = (),
    rejections: Rejections | None = None,
) -> list[Body]:
    """Return the people whose body anchors are in `scan`, and who are not among `known_bodies`."""
    modes = _drop_explained_modes(poses.find_body_modes(model, view, scan), known_bodies)
    if skipped_anchors_mm:
        skipped_mm = np.array(skipped_anchors_mm, np.float32)
        modes = modes.compress(find_distant_points(modes, skipped_mm, SAME_ANCHOR_MM), axis=0)
    bodies, min_score = list[Body](), settings.head_threshold
    score_by_anchor: dict[tuple[float, ...], float] = {}
    for stages in (GENERAL_STAGES, LYING_STAGES):
        min_weight = stages.anchor_classifier.get_thresholds(model)["min_mode_weight"]
        candidates = _drop_explained_modes(modes[modes[:, WEIGHT] >= min_weight], bodies)
        ranking = heads.classify_modes(stages.anchor_classifier, model, view, candidates)
        rejected_count = 0
        for mode, logit in zip(*ranking, strict=True):
            is_unexplained = len(_drop_explained_modes(mode[None], bodies))
            if is_unexplained and rejected_count < stages.max_rejected_count:
                score, body = detect_from_anchor(stages, model, view, min_score, mode, logit)
                bodies += [body] if body else []
                rejected_count += body is None
                anchor_mm = tuple(mode[:3].tolist())
                score_by_anchor[anchor_mm] = max(score, score_by_anchor.get(anchor_mm, 0))
    if rejections:
        rejections.anchors_mm.extend(
            list(anchor_mm)
            for anchor_mm, score in score_by_anchor.items()
            if score < CLEAR_REJECTION_RATIO * min_score
        )
    bodies.sort(key=lambda body: -body.joint_probabilities.prod(axis=1).sum())
    return suppress_duplicates(bodies, known_bodies)


def detect_from_anchor(
    stages: AnchorStages,
    model: Model,
    view: DepthView,
    min_score: float,
    mode: np.ndarray,
    anchor_logit: float,
) -> tuple[float, Body | None]:
    """Regress the pose around one anchor `mode`. Return its score, and the body if it is accepted."""
    pose_mm = create_anchor_pose(mode[:3], int(mode[ANCHOR_INDEX]))
    pose_mm = poses.run_cascade(stages.cascade, model, view, pose_mm)
    original, flipped = (view, pose_mm), flip_pose(view, pose_mm)

    def compute_mean_logit(classifier: Stage) -> float:
        return (classifier.infer(model, *original) + classifier.infer(model, *flipped)) / 2

    thresholds = stages.pose_classifier.get_thresholds(model)
    logit = compute_mean_logit(stages.pose_classifier)
    logit += thresholds["anchor_weight"] * anchor_logit - thresholds["logit_offset"]
    if (score := compute_probability(logit)) < min_score:
        return score, None
    if compute_mean_logit(SIDE_CLASSIFIER) > SIDE_CLASSIFIER.get_thresholds(model)["min_logit"]:
        pose_mm = pose_mm[MIRRORED_JOINTS]
    probabilities = JOINT_CLASSIFIER.infer(model, view, pose_mm).prod(axis=1)
    # A clear head that the head search did not accept is evidence against a person.
    score = compute_probability(logit - thresholds["head_penalty"] * probabilities.item(0))
    if score < min_score or probabilities.sum() < thresholds["min_visible_joints"]:
        return score, None
    return score, refine_hands(model, view, create_body(model, view, pose_mm, score))


def refine_hands(model: Model, view: DepthView, body: Body) -> Body:
    """Vote for the hands from the pose's skull, visible or not, and fit the arms to them.

    Regression alone misses a hand that is far from its current estimate.
    """
    _, selection = vote_for_hands(model, view, body.head)
    min_score = JOINT_CLASSIFIER.get_thresholds(model)["min_refining_score"]
    voted_hands = [
        hand for hand in hands.resolve_hands(model, view, selection) if hand.score >= min_score
    ]
    far_hands = [hand for hand in voted_hands if not _is_at_joint(body.pose_mm, hand)]
    if far_hands:
        pose_mm = body.pose_mm.copy()
        for hand in far_hands:
            move_arm(pose_mm, hand.side == RIGHT, hand.palm_mm)
        pose_mm = poses.run_cascade(TRACKING_CASCADE, model, view, pose_mm)
        refined = create_body(model, view, pose_mm, body.score, body)
        gain = (refined.joint_probabilities - body.joint_probabilities)[:, ACCURATE].sum()
        if gain > 0 and all(
            is_arm_connected(model, view, pose_mm, hand.side) for hand in far_hands
        ):
            body = refined
    for hand in voted_hands:
        if _is_at_joint(body.pose_mm, hand):
            _fuse_hand(model, body, hand)
    return body


def _is_at_joint(pose_mm: np.ndarray, hand: hands.Hand) -> bool:
    joint_mm = pose_mm[PART_JOINTS[hand.side]]
    return math.dist(hand.palm_mm.tolist(), joint_mm.tolist()) < SAME_HAND_MM
