"""What counts as a hit, a miss and a false positive."""

from dataclasses import replace

import numpy as np
import pytest
from training.helpers import create_result

from kinect_rf import labels
from kinect_rf.annotation import GroundTruth
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.training.data.ground_truth import complete_ground_truth
from kinect_rf.training.evaluation.metrics import DetectionMetrics
from support.scenes import create_boxes


@pytest.fixture
def person(waving):
    return waving.people[0]


def score_people(labelled, people, headless=()):
    metrics = DetectionMetrics()
    errors = metrics.add_frame(labelled, create_result(labelled, people, headless))
    return [(error.is_miss, error.name) for error in errors], metrics.to_json()


def label_with_boxes(waving, boxes):
    return complete_ground_truth(waving.frame, GroundTruth(boxes=boxes))


def test_the_ground_truth_scores_no_error(waving, person):
    errors, metrics = score_people(waving, [person])
    assert errors == []
    assert [metrics[f"{name}_hit_percent"] for name in ("head", "hand", "joint")] == [100] * 3
    assert metrics["joints"] == person.joints.visible.sum()


def test_a_hand_where_none_is_labelled_is_an_error(waving, person):
    errors, metrics = score_people(label_with_boxes(waving, create_boxes(waving)[:2]), [person])
    assert errors == [(False, "right_hand")]
    assert (metrics["unlabelled_hands"], metrics["errors"]) == (1, 1)


@pytest.mark.parametrize("label", [labels.RIGHT_HAND, labels.UNLABELLED])
def test_a_hand_on_pixels_that_are_not_scored_is_no_error(waving, person, label):
    image, (x0, y0, x1, y1) = waving.labels.copy(), person.right_hand.box
    image[y0:y1, x0:x1][(image[y0:y1, x0:x1] == label) | (label == labels.UNLABELLED)] = label
    labelled = complete_ground_truth(waving.frame, GroundTruth(image, create_boxes(waving)[:2]))
    assert score_people(labelled, [person])[0] == []


def test_swapped_hands_are_misses_unless_their_side_is_unknown(waving, person):
    swapped = replace(person, left_hand=person.right_hand, right_hand=person.left_hand)
    assert score_people(waving, [swapped])[0] == [(True, "left_hand"), (True, "right_hand")]
    head, *hands = create_boxes(waving)
    boxes = [head, *(replace(hand, label=labels.HAND) for hand in hands)]
    assert score_people(label_with_boxes(waving, boxes), [swapped])[0] == []


def test_the_hands_of_a_headless_person_are_scored(waving, person):
    labelled = label_with_boxes(waving, create_boxes(waving)[1:])
    errors, metrics = score_people(labelled, [], [replace(person, head=None, right_hand=None)])
    assert errors == [(True, "right_hand")]
    assert (metrics["headless_hit_percent"], metrics["hand_hit_percent"]) == (100, 50)
    errors, metrics = score_people(labelled, [])
    assert errors == [(True, "person"), (True, "left_hand"), (True, "right_hand")]
    assert (metrics["headless"], metrics["headless_hit_percent"]) == (1, 0)


def test_a_headless_person_whose_hands_are_missed_is_matched_by_reach(waving, person):
    labelled = label_with_boxes(waving, create_boxes(waving)[1:])
    detected = replace(person, head=None, left_hand=None, right_hand=None)
    assert score_people(labelled, [], [detected])[0] == [(True, "left_hand"), (True, "right_hand")]
    distant = replace(detected, joints=person.joints.with_positions(person.joints.positions + 1))
    assert (True, "person") in score_people(labelled, [], [distant])[0]


def test_a_person_detected_without_their_head_misses_only_the_head(waving, person):
    assert score_people(waving, [], [replace(person, head=None)])[0] == [(True, "head")]


def test_joints_match_a_person_who_has_no_parts_and_are_scored_within_10_cm(waving, person):
    true = replace(person, head=None, left_hand=None, right_hand=None)
    positions = person.joints.positions + (0.09, 0, 0)
    positions[JOINT_INDEX["neck"], 0] += 0.02
    detected = replace(true, joints=person.joints.with_positions(positions))
    labelled = replace(waving, people=[], facing=[], headless=[true])
    errors, metrics = score_people(labelled, [], [detected])
    assert errors == []
    assert metrics["joint_hit_percent"] == round(100 - 100 / metrics["joints"], 1)


def test_a_headless_detection_is_false_only_if_the_labels_can_show_that(waving, person):
    detected = replace(person, head=None, left_hand=None, right_hand=None)
    assert score_people(label_with_boxes(waving, []), [], [detected])[0] == [(False, "person")]
    boxes_only = label_with_boxes(waving, create_boxes(waving))
    assert score_people(boxes_only, [person], [detected])[0] == []


def test_unlabelled_pixels_are_not_scored(waving, person):
    image = np.full_like(waving.labels, labels.UNLABELLED)
    labelled, metrics = complete_ground_truth(waving.frame, GroundTruth(image)), DetectionMetrics()
    assert metrics.add_frame(labelled, create_result(waving, [person])) == []
    assert not np.any(metrics.to_json()["confusion"]["truth_by_found"])
