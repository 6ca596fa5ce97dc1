"""Match detected people to the ground truth."""

import math

import numpy as np

from kinect_rf.geometry import Box
from kinect_rf.people import Part, Person

MAX_DEPTH_ERROR_M = 0.3
MAX_MEDIAN_JOINT_ERROR_M = 0.3  # between a detection and the person that it is
MAX_REACH_M = 0.9  # from the neck to a hand


def compute_iou(a: Box, b: Box) -> float:
    """Return the intersection over union of two boxes."""
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    intersection = max(width, 0) * max(height, 0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - intersection
    return intersection / max(union, 1)


def is_hit(detected: Part | None, true: Part | None) -> bool:
    """Return whether the centre of the `detected` box is in the `true` one, at about its depth."""
    if detected is None or true is None:
        return False
    if detected.xyz and true.xyz and abs(detected.xyz[2] - true.xyz[2]) >= MAX_DEPTH_ERROR_M:
        return False
    (x0, y0, x1, y1), box = true.box, detected.box
    return 2 * x0 <= box[0] + box[2] <= 2 * x1 and 2 * y0 <= box[1] + box[3] <= 2 * y1


def count_hand_hits(detected: Person, true: Person, swap_sides: bool = False) -> int:
    """Return how many of the `true` hands are hit on the same side, or else on the opposite one."""
    hands = (detected.left_hand, detected.right_hand)
    left_hand, right_hand = hands[::-1] if swap_sides else hands
    return is_hit(left_hand, true.left_hand) + is_hit(right_hand, true.right_hand)


def compute_joint_errors_m(detected: Person | None, true: Person) -> np.ndarray:
    """Return the error of each visible, labelled joint of `true`; infinite if it is not detected."""
    mask = true.joints.visible & np.isfinite(true.joints.positions).all(axis=1)
    if not (detected and detected.joints and true.joints):
        return np.full(mask.sum(), np.inf)
    return np.linalg.norm(detected.joints.positions - true.joints.positions, axis=1)[mask]


def _compute_cost(detected: Person, true: Person) -> tuple[int, float] | None:
    """Return a sort key, or None if they cannot be one person. Heads rank before hands and joints."""
    if detected.head and true.head:
        is_match = is_hit(detected.head, true.head)
        return (0, -compute_iou(detected.head.box, true.head.box)) if is_match else None
    if hit_count := max(count_hand_hits(detected, true, swap) for swap in (False, True)):
        return 1, -hit_count
    if not (true.head or true.joints or detected.head) and detected.joints:  # only hand boxes
        neck = detected.joints["neck"].xyz
        reach_m = max((math.dist(neck, part.xyz) for _, part in true.parts()), default=math.inf)
        return (3, reach_m) if reach_m < MAX_REACH_M else None
    errors_m = compute_joint_errors_m(detected, true)
    median_m = float(np.median(errors_m)) if len(errors_m) else math.inf
    return (2, median_m) if median_m < MAX_MEDIAN_JOINT_ERROR_M else None


def match_people(detections: list[Person], ground_truth: list[Person]) -> dict[int, int]:
    """Match greedily, and return the index in `detections` by the index in `ground_truth`."""
    candidates = [
        (cost, true_index, detected_index)
        for true_index, true in enumerate(ground_truth)
        for detected_index, detected in enumerate(detections)
        if (cost := _compute_cost(detected, true))
    ]
    matches: dict[int, int] = {}
    for _, true_index, detected_index in sorted(candidates):
        if true_index not in matches and detected_index not in matches.values():
            matches[true_index] = detected_index
    return matches
