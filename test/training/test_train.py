"""Adaptation and training from scratch, as users run them."""

from dataclasses import replace

import numpy as np
import pytest
from training.helpers import evaluate_bag, read_report, score_frames, train_on_bag

from kinect_rf import Detector, labels
from kinect_rf.synth import render_any_view_frame
from kinect_rf.training.evaluation.report import get_report_paths
from support import bags, run_cli, scenes


def test_adaptation_halves_the_errors_in_its_scene(adapted_model, detector):
    later_frames = list(scenes.render_adaptation_frames(np.arange(61, 120, 1.5)))
    before, after = (
        score_frames(later_frames, each) for each in (detector, Detector(adapted_model))
    )
    assert before["errors"] >= len(later_frames) / 2
    assert after["errors"] <= before["errors"] / 2


@pytest.mark.slow
def test_adaptation_loses_at_most_one_point_in_other_scenes(adapted_model, detector):
    frames = [render_any_view_frame(0, index) for index in range(100, 400)]
    before, after = (score_frames(frames, each) for each in (detector, Detector(adapted_model)))
    for key in ("head_hit_percent", "hand_hit_percent"):
        assert after[key] >= before[key] - 1
    assert after["errors"] <= 1.05 * before["errors"]


def test_the_report_scores_the_held_out_frames(adapted_model, annotated_frames, detector, tmp_path):
    report, page = read_report(adapted_model), get_report_paths(adapted_model)[0].read_text()
    last_fifth = scenes.write_annotation_bag(tmp_path / "bag", annotated_frames[16:])
    assert (report["mode"], report["training_frames"], report["worse"]) == ("adapt", 16, False)
    assert report["new"] | {"notes": []} == evaluate_bag(last_fifth, Detector(adapted_model))
    assert report["start"] | {"notes": []} == evaluate_bag(last_fifth, detector)
    assert 0 < report["out_of_bag_error_percent"] < 100
    assert np.max(report["importance"]["error_rise_percent"]) > 0
    assert "Frame 40 of &lt;b&gt;chapeau &amp; é" in page
    assert "<b>" not in page
    assert sorted(path.name for path in adapted_model.parent.glob("adapted*")) == [
        "adapted.npz",
        "adapted.report.html",
        "adapted.report.json",
    ]


@pytest.mark.slow
def test_the_tutorial_example_is_not_worse(tmp_path):
    run_cli("synth", "--out", tmp_path / "labelled", "--frames", 20)
    assert not train_on_bag(tmp_path / "labelled", tmp_path / "my_model.npz")["worse"]


@pytest.mark.slow
def test_training_from_scratch_needs_only_head_and_hand_labels(tmp_path):
    def create_messages(labelled):
        is_hand = np.isin(labelled.labels, (labels.LEFT_HAND, labels.RIGHT_HAND))
        image = np.where(is_hand, labels.HAND, labelled.labels % labels.BODY).astype(np.uint8)
        return bags.create_messages(replace(labelled, regions=image), truth=["labels"])

    frames = list(scenes.render_overhead_frames(np.arange(0, 120, 2)))
    messages = [message for labelled in frames for message in create_messages(labelled)]
    path = bags.write_messages(tmp_path / "bag", messages)
    report = train_on_bag(path, tmp_path / "model.npz", from_scratch=True)
    assert report["new"]["head_hit_percent"] > 90
    assert report["new"]["hand_hit_percent"] > 60
    result = Detector(tmp_path / "model.npz").detect(
        frames[0].frame.depth_mm, frames[0].frame.camera
    )
    assert len(result.people[0].joints) == 17  # from the bundled stages
    assert result.people[0].head.orientation is None
