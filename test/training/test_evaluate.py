"""Evaluation on every kind of camera, and the inputs that training and evaluation reject."""

import itertools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from training.helpers import evaluate_bag, mirror_frame, rotate_frame, train_on_bag

from kinect_rf import Camera, labels
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.errors import KinectRfError, RecordingError
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.synth import clip
from kinect_rf.training.data.dataset import DatasetReader, FrameSelection
from kinect_rf.training.data.ground_truth import complete_ground_truth
from support import bags, run_cli
from support.scenes import create_boxes, write_annotation_bag


@pytest.fixture(scope="module")
def frames():
    return list(itertools.islice(clip.render_demo_frames(), 5))


@pytest.fixture(scope="module")
def pairs(frames):
    return [(labelled.frame, create_boxes(labelled)) for labelled in frames]


def write_label_bag(path, frames, create_image):
    with write_bag(path) as bag:
        for labelled in frames:
            bag.write_annotations(labelled.frame, create_image(labelled), [])
    return path


def test_a_mirrored_and_rotated_camera_scores_as_an_upright_one(pairs, detector, tmp_path):
    expected = evaluate_bag(write_annotation_bag(tmp_path / "upright", pairs), detector)
    assert (expected["hands"], expected["errors"]) == (10, 0)
    path = write_annotation_bag(tmp_path / "bag", (rotate_frame(*mirror_frame(*p)) for p in pairs))
    output = run_cli("evaluate", path, "--mirrored", "--rotation", 90, "--json").stdout
    assert json.loads(output) == expected


def test_swapped_sides_are_rejected_naming_the_option(pairs, detector, tmp_path):
    mirrored = write_annotation_bag(tmp_path / "mirrored", itertools.starmap(mirror_frame, pairs))
    for from_scratch in (False, True):
        with pytest.raises(RecordingError, match="8 of 8 hands.* give --mirrored"):
            train_on_bag(mirrored, tmp_path / "model.npz", from_scratch=from_scratch)
    assert not list(tmp_path.glob("model*"))
    with pytest.raises(RecordingError, match="10 of 10 hands.* remove --mirrored"):
        evaluate_bag(write_annotation_bag(tmp_path / "upright", pairs), detector, mirrored=True)


def test_a_distorted_camera_gives_the_true_positions_in_a_pinhole_view(frames, detector, tmp_path):
    camera = Camera(*clip.VIEW.camera.intrinsics, distortion=(0.6, 0, 0, 0, 0))
    rows, columns = np.indices((240, 320))
    rays = camera.unproject(columns, rows, np.ones(rows.shape))
    pixel_map = clip.VIEW.camera.project(rays).astype(np.float32)
    depth_mm, image = (
        cv2.remap(each, pixel_map, None, cv2.INTER_NEAREST)
        for each in (frames[0].frame.depth_mm, frames[0].labels)
    )
    distorted = replace(frames[0], frame=replace(frames[0].frame, depth_mm=depth_mm, camera=camera))
    messages = bags.create_messages(replace(distorted, regions=image), truth=["labels"])
    path = bags.write_messages(tmp_path / "bag", messages)
    selection = FrameSelection.from_recording(open_labelled(path, ReaderOptions()))
    ((labelled, *_),) = DatasetReader(complete_ground_truth, 0, False).read_frames([selection])
    assert not labelled.frame.camera.distortion
    reference = complete_ground_truth(frames[0].frame, GroundTruth(frames[0].labels))
    for name, expected in reference.people[0].parts():
        actual = getattr(labelled.people[0], name)
        assert actual.xyz == pytest.approx(expected.xyz, abs=0.01)
    assert evaluate_bag(path, detector)["errors"] == 0


def test_skeletons_and_headless_people_are_read_from_a_bag(frames, detector, tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        for labelled in frames:
            bag.write_ground_truth(
                labelled.frame, labelled.labels, [replace(labelled.people[0], head=None)]
            )
    metrics = evaluate_bag(tmp_path / "bag", detector)
    assert (metrics["heads"], metrics["headless"], metrics["hands"]) == (0, 5, 10)
    assert metrics["joints"] == sum(each.people[0].joints.visible.sum() for each in frames)


def test_hands_alone_are_scored_and_their_heads_counted_as_left_out(pairs, detector, tmp_path):
    path = write_annotation_bag(tmp_path / "bag", ((frame, boxes[1:]) for frame, boxes in pairs))
    metrics = evaluate_bag(path, detector)
    assert (metrics["hands"], metrics["hand_hit_percent"], metrics["errors"]) == (10, 100, 0)
    assert metrics["notes"][0].startswith("5 detected heads are left out")
    with pytest.raises(RecordingError, match="no labelled head"):
        train_on_bag(path, tmp_path / "model.npz", from_scratch=True)


def test_masks_of_0_and_255_are_an_error(frames, detector, tmp_path):
    path = write_label_bag(tmp_path / "bag", frames, lambda each: (each.labels > 0) * np.uint8(255))
    assert (
        "no usable head or hand (5 frames" in run_cli("evaluate", path, expect_failure=True).stderr
    )
    with pytest.raises(RecordingError, match="no usable head or hand"):
        train_on_bag(path, tmp_path / "model.npz")


def test_unusable_labels_among_usable_ones_are_counted(frames, pairs, detector, tmp_path):
    outside = BoxAnnotation(labels.HEAD, (400, 0, 420, 20))
    with write_bag(tmp_path / "bag") as bag:
        bag.write_annotations(frames[0].frame, frames[0].labels, [*pairs[0][1], outside])
        for labelled in frames[1:3]:
            bag.write_annotations(labelled.frame, np.full_like(labelled.labels, 255), [])
    metrics = evaluate_bag(tmp_path / "bag", detector)
    assert (metrics["heads"], metrics["errors"]) == (1, 0)
    assert [note.split()[:2] for note in metrics["notes"]] == [["2", "frames"], ["1", "boxes"]]


def test_frames_labelled_as_empty_score_false_positives(frames, detector, tmp_path):
    path = write_label_bag(tmp_path / "bag", frames, lambda each: np.zeros_like(each.labels))
    assert evaluate_bag(path, detector)["ghosts"] == 5


def test_a_wrong_depth_scale_is_an_error(pairs, detector, tmp_path):
    scaled = ((replace(frame, depth_mm=frame.depth_mm * 5), boxes) for frame, boxes in pairs)
    with pytest.raises(RecordingError, match="depth.scale"):
        evaluate_bag(write_annotation_bag(tmp_path / "bag", scaled), detector)


def test_invalid_requests_are_rejected_and_leave_nothing(pairs, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "start.npz").symlink_to(BUNDLED_MODEL)
    path = write_annotation_bag(tmp_path / "bag", pairs[:1])
    for name, options, reason in [
        ("notes.txt", {}, "is not a model"),
        ("start.npz", {"model": str(BUNDLED_MODEL)}, "is the starting model"),
        ("model.npz", {}, "too few"),
        ("model.npz", {"recipe": "mask"}, "no depth images|8-bit"),
    ]:
        with pytest.raises(KinectRfError, match=reason):
            train_on_bag(path, tmp_path / name, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bag", "notes.txt", "start.npz"]


def test_scoring_against_predictions_is_called_agreement(frames, detector, tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        bag.write_prediction(frames[0].frame, frames[0].labels, frames[0].people)
    with pytest.raises(RecordingError, match="annotate"):
        evaluate_bag(tmp_path / "bag", detector)
    metrics = evaluate_bag(tmp_path / "bag", detector, label_topic="/kinect_rf/labels")
    assert "agreement" in metrics["notes"][-1]
