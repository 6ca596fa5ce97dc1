"""The mask recipe."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from training.helpers import evaluate_bag, read_report

from kinect_rf import Detector, labels
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.camera import NO_CAMERA
from kinect_rf.frame import Frame
from kinect_rf.mask import features
from kinect_rf.mask.ground_truth import complete_ground_truth
from kinect_rf.mask.training import compute_feature_matrix, export_forest, fit_classifier
from support import run_cli, scenes

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize("class_count", [2, 3])
def test_the_exported_forest_predicts_as_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    training_levels, levels = rng.integers(1, 17, (2, 48, 64), np.uint16)
    queries = features.build_pixel_queries(training_levels)
    matrix = compute_feature_matrix(training_levels, queries)
    classifier = fit_classifier(matrix, (matrix[:, 0] + matrix[:, 3]) // 3 % class_count, seed=0)
    forest, queries = export_forest(classifier), features.build_pixel_queries(levels)
    expected = classifier.predict_proba(compute_feature_matrix(levels, queries))
    actual = forest.predict(levels, queries)
    assert expected.std() > 0.1
    assert actual[:, :class_count] == pytest.approx(expected, abs=0.5 / 127)  # int8 leaves
    assert not actual[:, class_count:].any()


def test_boxes_are_used_whole_and_hands_go_to_the_nearest_head():
    boxes = [
        BoxAnnotation(labels.HEAD, (40, 10, 60, 30)),
        BoxAnnotation(labels.LEFT_HAND, (10, 40, 20, 50)),
        BoxAnnotation(labels.HAND, (140, 40, 150, 50)),
        BoxAnnotation(labels.HAND, (80, 40, 90, 50)),
    ]
    frame = Frame(np.full((120, 160), 90, np.uint8), NO_CAMERA)
    labelled = complete_ground_truth(frame, GroundTruth(boxes=boxes))
    assert np.bincount(labelled.labels.ravel()).tolist()[1:] == [400, 300]
    (person,), (headless,) = labelled.people, labelled.headless
    assert [part.box[0] for _, part in person.parts()] == [40, 80, 10]
    assert [part.box[0] for _, part in headless.parts()] == [140]


def test_a_model_of_format_2_detects_what_its_release_did():
    grey = cv2.imread(str(RELEASED_DIRECTORY / "v2/grey.png"), cv2.IMREAD_GRAYSCALE)
    (person,) = Detector(RELEASED_DIRECTORY / "v2/mask.npz").detect(grey).people
    assert [part.box for _, part in person.parts()] == [
        (120, 0, 190, 100),
        (290, 30, 320, 100),
        (0, 0, 30, 80),
    ]


def test_detection_does_not_import_scikit_learn():
    code = (
        "import sys, kinect_rf, kinect_rf.training.request; kinect_rf.Detector(sys.argv[1]); "
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, RELEASED_DIRECTORY / "v2/mask.npz"], check=True)


def test_a_trained_model_runs_on_grey_images_and_video(tmp_path):
    training_path = scenes.create_grey_fold(tmp_path / "training", 0, is_held_out=False)
    test_path = scenes.create_grey_fold(tmp_path / "test", 0, is_held_out=True)
    model_path = tmp_path / "mask.npz"
    run_cli("train", training_path, "--out", model_path, "--recipe", "mask")
    metrics, report = evaluate_bag(test_path, Detector(model_path)), read_report(model_path)
    assert metrics["head_hit_percent"] >= 80
    assert metrics["hand_hit_percent"] >= 60
    assert (report["mode"], report["start"]) == ("mask", None)
    assert 0 < report["out_of_bag_error_percent"] < 20
    importance = np.array(report["importance"]["error_rise_percent"])
    assert importance[5, 5] > 0  # the pixel's own level
    assert not importance[[1, 2, 8, 9], 1:-1].any()  # between the rings

    grey = cv2.imread(str(min((test_path / "depth").iterdir())))
    video_path = tmp_path / "grey.avi"
    video = cv2.VideoWriter(str(video_path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (640, 480))
    for _ in range(3):
        video.write(grey)
    video.release()
    (person,) = Detector(model_path).detect(grey[..., 0]).people
    assert person.right_hand.box[0] < person.head.box[0] < person.left_hand.box[0]
    output = run_cli("detect", video_path, "--model", model_path, "--json").stdout
    heads = [
        (line["stamp"], line["people"][0]["head"]) for line in map(json.loads, output.splitlines())
    ]
    assert [(stamp, tuple(head["box"]), head["xyz"]) for stamp, head in heads] == [
        (stamp, person.head.box, None) for stamp in (0, 0.1, 0.2)
    ]
    run_cli("detect", test_path, "--model", model_path, "--out", tmp_path / "result", "--mirrored")
    assert "--recipe mask" in run_cli("detect", test_path, expect_failure=True).stderr
