"""`kinect-rf train-gestures` and `detect --gestures`, from rendered depth frames."""

import json

import cv2
import numpy as np
import pytest

from kinect_rf import Detector, Settings
from kinect_rf.cli.main import main
from kinect_rf.frame import Frame
from kinect_rf.gestures.features import compute_channels
from kinect_rf.synth import clip
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.training.gestures.tracks import track_performer
from support import run_cli
from support.gestures import create_actor, sample_custom_gesture

CAMERA_OPTIONS = ("--camera", ",".join(map(str, clip.VIEW.camera.intrinsics)))
INPUT_OPTIONS = (*CAMERA_OPTIONS, "--frame-rate", "10")
BLANK_IMAGES = [np.zeros((240, 320), np.uint16)] * 10


def render_circle(seed, **options):
    actor, _ = create_actor(seed, sample_custom_gesture, "circle", **options)
    scene = AnimatedScene(seed, clip.VIEW, [actor], furnished=False)
    return [each.frame for each in scene.render_frames(np.arange(0, actor.duration_s, 0.1))]


def write_recording(path, images):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwritemulti(str(path), images)


@pytest.mark.slow
def test_a_trained_gesture_is_detected_on_another_person(tmp_path):
    directory, output_path = tmp_path / "examples", tmp_path / "gestures.npz"
    for seed in range(3):
        images = [frame.depth_mm for frame in render_circle(seed)]
        write_recording(directory / "big circle" / f"{seed}.tiff", images)
    write_recording(directory / "None" / "standing.tiff", images[:1] * 10)
    (directory / "big circle" / ".DS_Store").touch()
    (directory / "big circle" / "notes.txt").touch()
    process = run_cli("train-gestures", directory, "--out", output_path, *INPUT_OPTIONS)
    assert process.stdout.splitlines()[1].split() == ["1", "big", "circle", "3", "."]

    frames = render_circle(3, position=(0.5, 0, -2.4), yaw_deg=-25)
    write_recording(tmp_path / "test.tiff", [frame.depth_mm for frame in frames])
    arguments = ("detect", tmp_path / "test.tiff", "--json", "--gestures", output_path)
    lines = run_cli(*arguments, *INPUT_OPTIONS).stdout.splitlines()
    is_active = ["big circle" in json.loads(line)["people"][0]["gestures"] for line in lines]
    assert sum(is_active) >= 8
    assert not any(is_active[:10]) and not is_active[-1]


def test_mirrored_recordings_give_the_same_features(detector):
    frames = render_circle(0)[:20]
    mirrored = [Frame(each.depth_mm[:, ::-1].copy(), each.camera, each.stamp_ns) for each in frames]
    (expected,) = track_performer(frames, detector)
    (actual,) = track_performer(mirrored, Detector(settings=Settings(mirrored=True)))
    assert compute_channels(actual) == pytest.approx(compute_channels(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "count", "images", "options", "message"),
    [
        ("swipe", 2, BLANK_IMAGES, INPUT_OPTIONS, "at least 3 recordings"),
        ("none", 3, BLANK_IMAGES, INPUT_OPTIONS, "1 to 100 gestures, and has 0"),
        ("waving", 3, BLANK_IMAGES, INPUT_OPTIONS, "built-in name"),
        ("swipe", 3, BLANK_IMAGES, INPUT_OPTIONS, "nobody was found in"),
        ("swipe", 3, BLANK_IMAGES, CAMERA_OPTIONS, "--frame-rate"),
        ("swipe", 3, BLANK_IMAGES[:1], INPUT_OPTIONS, "has one frame"),
    ],
)
def test_unusable_examples_get_one_line(tmp_path, capsys, name, count, images, options, message):
    for index in range(count):
        write_recording(tmp_path / "examples" / name / f"{index}.tiff", images)
    argv = ["train-gestures", str(tmp_path / "examples"), "--out", str(tmp_path / "out.npz")]
    assert main([*argv, *options]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["examples"]


def test_the_output_does_not_replace_another_file(tmp_path, capsys):
    for index in range(3):
        write_recording(path := tmp_path / "swipe" / f"{index}.tiff", BLANK_IMAGES)
    data = path.read_bytes()
    assert main(["train-gestures", str(tmp_path), "--out", str(path), *INPUT_OPTIONS]) == 1
    assert "is not a gesture file" in capsys.readouterr().err
    assert path.read_bytes() == data
