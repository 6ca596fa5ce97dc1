"""Score detections against labelled frames."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.components import get_box_slices
from kinect_rf.frame import LabelledFrame
from kinect_rf.geometry import Box
from kinect_rf.people import Part, Person, Result
from kinect_rf.training.evaluation import matching
from kinect_rf.training.evaluation.matching import compute_iou

__all__ = ["DetectionError", "DetectionMetrics", "compute_iou"]

JOINT_RADIUS_M = 0.1
MIN_VISIBLE_JOINT_COUNT = 3  # a headless person with fewer, and no hand, need not be detected
_CONFUSION_LABELS = range(labels.BODY + 1)
_HAND_NAMES = ("left_hand", "right_hand")


class DetectionError(NamedTuple):
    is_miss: bool
    """False for a false positive."""
    name: str
    """A part's name, or "person"."""
    box: Box
    """The true box of a miss, or the detected box of a false positive."""


class DetectionMetrics:
    """Accumulates hit rates, errors and the pixel confusion matrix."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._iou_sums = {"head": 0.0, "hand": 0.0}
        self._confusion = np.zeros((len(_CONFUSION_LABELS),) * 2, np.int64)

    def add_frame(self, labelled: LabelledFrame, result: Result) -> list[DetectionError]:
        """Score one frame, and return its misses and false positives."""
        detections, errors = result.everyone, []
        matches = matching.match_people(detections, labelled.everyone)
        for index, true in enumerate(labelled.everyone):
            detected = detections[matches[index]] if index in matches else None
            errors += self._score_person(labelled, index + 1, true, detected)
        for index, detected in enumerate(detections):
            if index not in matches.values():
                errors += self._score_unmatched(labelled, detected, result, index + 1)
        self._add_pixels(labelled, result.labels)
        self.counts.update(frames=1, errors=len(errors), detections=len(detections))
        return errors

    def get_notes(self) -> list[str]:
        """Return a warning if detections were left out of the metrics."""
        count = self.counts["unlabelled_heads"]
        note = f"{count} detected heads are left out, as their person is labelled without a head"
        return [note] if count else []

    def to_json(self) -> dict[str, Any]:
        """Return the metrics under the keys that docs/training.md lists."""
        counts = self.counts

        def compute_percent(name: str) -> float | None:
            return round(100 * counts[f"{name}_hits"] / counts[name], 1) if counts[name] else None

        metrics: dict[str, Any] = {"frames": counts["frames"]}
        for name, iou_sum in self._iou_sums.items():
            hit_count = counts[f"{name}_hits"]
            metrics[f"{name}s"] = counts[name]
            metrics[f"{name}_hit_percent"] = compute_percent(name)
            metrics[f"{name}_iou"] = round(iou_sum / hit_count, 3) if hit_count else None
        return metrics | {
            "headless": counts["headless"],
            "headless_hit_percent": compute_percent("headless"),
            "joints": counts["joint"],
            "joint_hit_percent": compute_percent("joint"),
            "ghosts": counts["false_people"],
            "unlabelled_hands": counts["false_hands"],
            "errors": counts["errors"],
            "confusion": {
                "labels": [labels.NAMES[label] for label in _CONFUSION_LABELS],
                "truth_by_found": self._confusion.tolist(),
            },
        }

    def _score_person(
        self, labelled: LabelledFrame, instance_id: int, true: Person, detected: Person | None
    ) -> list[DetectionError]:
        errors, joint_errors_m = [], matching.compute_joint_errors_m(detected, true)
        hit_count = int((joint_errors_m < JOINT_RADIUS_M).sum())
        self.counts.update(joint=len(joint_errors_m), joint_hits=hit_count)
        if true.head:
            errors += self._score_part("head", true.head, detected.head if detected else None)
        elif any(true.parts()) or len(joint_errors_m) >= MIN_VISIBLE_JOINT_COUNT:
            self.counts.update(headless=1, headless_hits=int(detected is not None))
            self.counts["unlabelled_heads"] += bool(detected and detected.head)
            if not detected:
                errors.append(DetectionError(True, "person", _get_person_box(labelled, true)))

        detected = detected or Person(None)
        same_count, swapped_count = (
            matching.count_hand_hits(detected, true, swap) for swap in (False, True)
        )
        if not (labelled.regions[labelled.instances == instance_id] == regions.HAND).any():
            self.counts.update(same_side=same_count, opposite_side=swapped_count)
        elif swapped_count > same_count:  # a hand of unknown side counts for either
            detected = replace(
                detected, left_hand=detected.right_hand, right_hand=detected.left_hand
            )
        for name in _HAND_NAMES:
            if true_hand := getattr(true, name):
                errors += self._score_part(name, true_hand, getattr(detected, name))
            else:
                errors += self._score_extra_hand(labelled, name, getattr(detected, name))
        return errors

    def _score_part(self, name: str, true: Part, detected: Part | None) -> list[DetectionError]:
        category = name.rpartition("_")[2]
        self.counts[category] += 1
        if not (detected and matching.is_hit(detected, true)):
            return [DetectionError(True, name, true.box)]
        self.counts[f"{category}_hits"] += 1
        self._iou_sums[category] += compute_iou(detected.box, true.box)
        return []

    def _score_extra_hand(
        self, labelled: LabelledFrame, name: str, hand: Part | None
    ) -> list[DetectionError]:
        """A hand on unlabelled pixels, or on a hand that is too occluded to count, is no error."""
        if hand is None or _get_centre_region(labelled, hand.box) == regions.UNLABELLED:
            return []
        window_regions = labelled.regions[get_box_slices(hand.box)]
        true_hands = [getattr(each, side) for each in labelled.everyone for side in _HAND_NAMES]
        is_on_hand = ((window_regions >= regions.HAND) & (window_regions < regions.BODY)).any()
        if is_on_hand and not any(compute_iou(hand.box, each.box) for each in true_hands if each):
            return []
        self.counts["false_hands"] += 1
        return [DetectionError(False, name, hand.box)]

    def _score_unmatched(
        self, labelled: LabelledFrame, detected: Person, result: Result, instance_id: int
    ) -> list[DetectionError]:
        if detected.head:  # a head that is labelled, but too occluded to count, is no error
            box = detected.head.box
            is_false = _get_centre_region(labelled, box) not in (regions.HEAD, regions.UNLABELLED)
        else:  # boxes cannot label a body, so they contradict only its hands
            box = _get_person_box(labelled, detected)
            true_labels = labelled.labels
            is_verifiable = labels.BODY in true_labels or not labelled.everyone
            own_labels = true_labels[result.instances == instance_id]
            is_false = is_verifiable and 2 * int(np.count_nonzero(own_labels)) <= len(own_labels)
        if is_false:
            self.counts["false_people"] += 1
            return [DetectionError(False, "person", box)]
        return [
            error
            for name in (() if detected.head else _HAND_NAMES)
            for error in self._score_extra_hand(labelled, name, getattr(detected, name))
        ]

    def _add_pixels(self, labelled: LabelledFrame, predicted: np.ndarray) -> None:
        true_labels, size = labelled.labels, len(_CONFUSION_LABELS)
        if not (true_labels == labels.BODY).any():  # then 0 may be body
            predicted = predicted * (predicted != labels.BODY)
        mask = (true_labels != labels.UNLABELLED) & (labelled.frame.depth_mm > 0)
        cells = (true_labels * np.uint8(size) + predicted)[mask]
        self._confusion += np.bincount(cells, minlength=size**2).reshape(size, size)


def _get_centre_region(labelled: LabelledFrame, box: Box) -> int:
    return int(labelled.regions[(box[1] + box[3]) // 2, (box[0] + box[2]) // 2])


def _get_person_box(labelled: LabelledFrame, person: Person) -> Box:
    """Return the person's box, or else the bounding box of their parts and visible joints."""
    if person.box:
        return person.box
    joints = person.joints.positions[person.joints.visible]
    corners = [np.reshape(part.box, (2, 2)) for _, part in person.parts()]
    pixels = np.vstack([*corners, labelled.frame.camera.project(joints[joints[:, 2] > 0])])
    pixels = (pixels if len(pixels) else np.zeros((1, 2))).clip(0, labelled.regions.shape[::-1])
    (x0, y0), (x1, y1) = pixels.min(axis=0), pixels.max(axis=0)
    return int(x0), int(y0), int(x1), int(y1)
