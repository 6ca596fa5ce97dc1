"""`kinect-rf synth`."""

import argparse

import numpy as np
import pytest

from kinect_rf.cli import synth
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.synth import SCENARIOS, render_any_view_frame
from kinect_rf.synth.sensors import SENSORS


def test_choices_match_the_renderer():
    assert (tuple(SENSORS), tuple(SCENARIOS)) == (synth.SENSORS, synth.SCENARIOS)


@pytest.mark.parametrize("text", ["640", "64x48", "axb", "640x480x3", "4000x3000"])
def test_invalid_size_is_rejected(text):
    with pytest.raises(argparse.ArgumentTypeError, match=f"must be WxH .*; got '{text}'"):
        synth.parse_size(text)


def test_bag_has_one_image_size_and_the_joints_of_headless_people(tmp_path):
    parser = argparse.ArgumentParser()
    synth.add_arguments(parser)
    options = "--frames 4 --seed 8 --size 320x240 --scenario headless"
    synth.run(parser.parse_args(["--out", str(tmp_path / "bag"), *options.split()]))
    expected = [render_any_view_frame(8, index, scenario="headless") for index in range(4)]
    assert any(labelled.headless and len(labelled.regions) < 240 for labelled in expected)
    pairs = open_labelled(tmp_path / "bag", ReaderOptions()).read_pairs(9)
    for (frame, ground_truth), labelled in zip(pairs, expected, strict=True):
        height = len(labelled.regions)
        assert frame.depth_mm.shape == (240, 320) and not frame.depth_mm[height:].any()
        assert frame.camera.intrinsics == labelled.frame.camera.intrinsics
        assert np.array_equal(frame.depth_mm[:height], labelled.frame.depth_mm)
        assert np.array_equal(ground_truth.labels[:height], labelled.labels)
        actual_joints = [skeleton.positions for skeleton in ground_truth.skeletons.values()]
        expected_joints = [person.joints.positions for person in labelled.everyone]
        assert len(actual_joints) == len(expected_joints)
        assert np.allclose(actual_joints, expected_joints)
