"""Models in released formats must always open. Never write the files in v1/ and v2/ again.

golden.json holds the output of release 0.3.0: for each part, its xyz, score, bounds, spread and
orientation.
"""

import json
import math
from pathlib import Path

import cv2
import numpy as np
import pytest

from kinect_rf import Camera, Detector
from kinect_rf.detection.body import Body
from kinect_rf.files import DEMO_CLIP
from kinect_rf.forest import read_model, save_model
from kinect_rf.stages.loading import load_model
from support import get_shared_path

DIRECTORY = Path(__file__).parent
CAMERA = Camera(287.9, 287.9, 159.5, 119.5)
GOLDEN = json.loads((DIRECTORY / "golden.json").read_text())


def read_depth(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def load_frames(set_name):
    if set_name == "synthetic":
        paths = DIRECTORY / "v1/depth.png", DEMO_CLIP / "012.png", DEMO_CLIP / "024.png"
        return [(read_depth(path), CAMERA) for path in paths]
    directory = get_shared_path("data/desk")
    entries = json.loads((directory / "labels.json").read_text())["frames"][::4]
    return [(read_depth(directory / entry["file"]), Camera(*entry["K"])) for entry in entries]


@pytest.fixture(scope="module")
def detectors(detector):
    return {"bundled": detector} | {v: Detector(DIRECTORY / v / "model.npz") for v in ("v1", "v2")}


@pytest.mark.parametrize("key", GOLDEN)
def test_heads_and_hands_are_those_of_the_release(detectors, key, monkeypatch):
    """The release had no poses to reject false or duplicate parts, so those checks are disabled."""
    model_name, set_name = key.split("/")
    thresholds = detectors[model_name].model.thresholds
    monkeypatch.setitem(thresholds["pose_classifier"], "min_combined_logit", -100)
    for name, value in (
        ("max_arm_gaps", 100),
        ("min_voted_visibility", 0),
        ("max_overruled_accuracy", 100),
    ):
        monkeypatch.setitem(thresholds["joint_classifier"], name, value)
    monkeypatch.setattr(Body, "overlaps", lambda *_bodies: False)
    for frame, expected_people in zip(load_frames(set_name), GOLDEN[key], strict=True):
        people = detectors[model_name].detect(*frame).people
        for expected in expected_people:
            person = min(people, key=lambda each: math.dist(each.head.xyz, expected["head"][:3]))
            for name, values in expected.items():
                part = getattr(person, name)
                actual = [
                    *part.xyz,
                    part.score,
                    *part.bounds,
                    *part.spread,
                    *(part.orientation or ()),
                ]
                assert actual == pytest.approx(values, abs=2e-6)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_model_takes_the_skeleton_stages_from_the_bundled_one(detectors, version):
    frame = load_frames("synthetic")[0]
    (actual,), (expected,) = (
        detectors[name].detect(*frame).people for name in (version, "bundled")
    )
    assert np.abs(actual.joints.positions - expected.joints.positions).max() < 0.08


@pytest.mark.parametrize(("version", "min_logit"), [("v1", 0.7), ("v2", 1.9)])
def test_a_migrated_model_keeps_its_arrays_and_thresholds(version, min_logit, tmp_path):
    path = DIRECTORY / version / "model.npz"
    save_model(load_model(path), tmp_path / "migrated.npz")
    migrated = read_model(tmp_path / "migrated.npz")
    assert migrated.version == 3
    assert migrated.thresholds["hand_seen"] == {"min_logit": min_logit}
    assert migrated.thresholds["head_judge"]["early_exit_tree_count"] == 0
    for key, forest in read_model(path).forests.items():
        assert migrated.forests[key].digest == forest.digest
