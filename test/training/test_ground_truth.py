"""Every form of ground truth gives the same people and nearly the same pixels."""

import math
from dataclasses import replace

import numpy as np
import pytest

from kinect_rf import Camera, labels, regions
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.components import get_box_slices
from kinect_rf.frame import Frame
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import clip
from kinect_rf.training.adaptation import ignore_unlabelled_heads
from kinect_rf.training.data.augmentation import augment_frame, downsample_frame
from kinect_rf.training.data.ground_truth import complete_ground_truth
from kinect_rf.training.data.imputation import impute_labels
from kinect_rf.training.recipes import HEAD_AND_HAND_RECIPE
from support.scenes import create_boxes

PART_LABELS = (labels.HEAD, labels.LEFT_HAND, labels.RIGHT_HAND)


def create_anonymous_boxes(labelled):
    return [replace(box, person="") for box in create_boxes(labelled)]


def create_box_image(labelled):
    image = np.zeros_like(labelled.labels)
    for annotation in create_boxes(labelled):
        image[get_box_slices(annotation.box)] = annotation.label
    return image


def compute_centroid(labelled, label):
    rows, columns = np.nonzero(labelled.labels == label)
    depths_m = labelled.frame.depth_mm[rows, columns] / 1000
    return np.median(labelled.frame.camera.unproject(columns, rows, depths_m), axis=0)


@pytest.mark.parametrize(
    "create_ground_truth",
    [
        lambda labelled: GroundTruth(boxes=create_anonymous_boxes(labelled)),
        lambda labelled: GroundTruth(create_box_image(labelled)),
        lambda labelled: GroundTruth(labelled.labels),
        lambda labelled: GroundTruth(labelled.labels, create_boxes(labelled)),
    ],
    ids=["boxes", "box-shaped labels", "exact labels", "both"],
)
def test_each_form_gives_the_surface_of_each_part(waving, create_ground_truth):
    completed = complete_ground_truth(waving.frame, create_ground_truth(waving))
    for label in PART_LABELS:
        actual, expected = completed.labels == label, waving.labels == label
        assert (actual & expected).sum() / (actual | expected).sum() > 0.8
        assert not actual[waving.labels == labels.BACKGROUND].any()
        assert (completed.instances[actual] == 1).all()
    (person,) = completed.everyone
    for name, expected in waving.people[0].parts():
        assert getattr(person, name).box == expected.box
        assert math.dist(getattr(person, name).xyz, expected.xyz) < 0.05


def test_exact_labels_are_unchanged(waving):
    completed = complete_ground_truth(waving.frame, GroundTruth(waving.labels))
    assert np.array_equal(completed.labels, waving.labels)


def test_hands_of_unknown_side_get_a_side_for_training(waving, detector):
    image = np.where(np.isin(waving.labels, PART_LABELS[1:]), np.uint8(labels.HAND), waving.labels)
    completed = complete_ground_truth(waving.frame, GroundTruth(image))
    for model in (None, detector.model):
        assert np.array_equal(impute_labels(completed, model).labels, waving.labels)


def test_background_may_be_body_only_if_no_body_is_labelled(waving, detector):
    from_boxes = complete_ground_truth(waving.frame, GroundTruth(boxes=create_boxes(waving)))
    imputed = impute_labels(from_boxes, detector.model)
    assert np.mean(imputed.labels[waving.labels == labels.BODY] == labels.BODY) > 0.8
    upper_half = np.where(np.arange(240)[:, None] > 150, np.uint8(0), waving.labels)
    from_image = complete_ground_truth(waving.frame, GroundTruth(upper_half))
    assert not impute_labels(from_image, detector.model).labels[151:].any()


def test_unlabelled_pixels_give_no_samples(waving, detector):
    image = np.full_like(waving.labels, labels.UNLABELLED)
    completed = complete_ground_truth(waving.frame, GroundTruth(image))
    assert (completed.regions == regions.UNLABELLED).all()
    for stage, trainer in HEAD_AND_HAND_RECIPE.items():
        batches = trainer.sampler(np.random.default_rng(0), completed, detector.model)
        assert sum(len(batch.queries) for batch in batches) == 0, stage


def test_a_hand_of_a_person_with_no_head_is_kept_as_theirs(waving):
    head, left_hand, right_hand = create_boxes(waving)
    boxes = [head, left_hand, replace(right_hand, person="2")]  # within the first head's reach
    completed = complete_ground_truth(waving.frame, GroundTruth(boxes=boxes))
    (person,), (headless,) = completed.people, completed.headless
    assert (person.left_hand.box, person.right_hand) == (left_hand.box, None)
    assert (headless.head, headless.left_hand) == (None, None)
    assert headless.right_hand.box == right_hand.box
    assert set(completed.instances[completed.labels == labels.RIGHT_HAND]) == {2}


def test_two_anonymous_hands_within_reach_are_one_headless_person(waving):
    boxes = create_anonymous_boxes(waving)[1:]
    (person,) = complete_ground_truth(waving.frame, GroundTruth(boxes=boxes)).headless
    assert [part.box for _, part in person.parts()] == [box.box for box in boxes]


def test_a_visible_head_without_a_label_is_not_a_negative(waving, detector):
    completed = complete_ground_truth(waving.frame, GroundTruth(boxes=create_boxes(waving)[1:]))
    actual = ignore_unlabelled_heads(completed, detector).labels
    assert (actual[waving.labels == labels.HEAD] == labels.UNLABELLED).all()
    assert np.array_equal(actual == labels.LEFT_HAND, completed.labels == labels.LEFT_HAND)


def test_a_frame_may_have_more_than_15_people():
    frame = Frame(np.full((240, 320), 3000, np.uint16), Camera(288, 288, 159.5, 119.5))
    boxes = [
        BoxAnnotation(labels.HEAD, (x, y, x + 16, y + 16))
        for x in range(0, 300, 30)
        for y in range(0, 240, 60)
    ]
    completed = complete_ground_truth(frame, GroundTruth(boxes=boxes))
    assert [completed.instances[box.box[1], box.box[0]] for box in boxes] == list(range(1, 41))


@pytest.mark.parametrize("has_boxes", [True, False])
def test_a_skeleton_gives_joints_facing_and_body_regions(waving, has_boxes):
    joints = waving.people[0].joints
    boxes = create_boxes(waving) if has_boxes else None
    completed = complete_ground_truth(
        waving.frame, GroundTruth(waving.labels, boxes, {"1": joints})
    )
    imputed = impute_labels(completed, None)
    (person,) = imputed.everyone
    assert person.joints is joints
    assert person.box == waving.people[0].box
    assert imputed.facing == pytest.approx(waving.facing, abs=0.02)
    assert np.array_equal(imputed.instances, waving.instances)
    is_body = waving.labels == labels.BODY
    actual, expected = (regions.TO_BODY_PART[each.regions[is_body]] for each in (imputed, waving))
    assert np.mean(actual == expected) > 0.75


def test_a_skeleton_with_no_boxes_is_a_headless_person(waving):
    joints = waving.people[0].joints
    completed = complete_ground_truth(waving.frame, GroundTruth(None, [], {"7": joints}))
    assert (completed.people, [person.joints for person in completed.headless]) == ([], [joints])


@pytest.mark.parametrize("has_head", [True, False])
def test_downsampling_and_augmentation_keep_the_ground_truth_on_its_pixels(has_head):
    view = replace(clip.VIEW, camera=Camera(575.8, 575.8, 319.5, 239.5), size=(640, 480))
    labelled = next(clip.render_demo_frames(view))
    if not has_head:
        headless = [replace(labelled.people[0], head=None)]
        labelled = replace(labelled, people=[], facing=[], headless=headless)
    small = downsample_frame(labelled)
    assert small.regions.shape == (240, 320)
    for copy in (small, *(augment_frame(np.random.default_rng(seed), small) for seed in range(4))):
        (person,) = copy.people if has_head else copy.headless
        assert math.dist(compute_centroid(copy, labels.LEFT_HAND), person.left_hand.xyz) < 0.04
        assert person.joints.positions[JOINT_INDEX["left_hand"]] == pytest.approx(
            person.left_hand.xyz
        )
        is_hand = copy.labels == labels.LEFT_HAND
        assert is_hand[get_box_slices(person.left_hand.box)].sum() > 0.95 * is_hand.sum()
