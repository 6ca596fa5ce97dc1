"""The verdict, and the report's page in Chromium. Set SCREENSHOTS to a directory to save it."""

import itertools
import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from training.helpers import create_result

from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.synth import clip
from kinect_rf.training.data.dataset import DatasetReader, FrameSelection
from kinect_rf.training.data.ground_truth import complete_ground_truth
from kinect_rf.training.evaluation.comparison import compare_models
from kinect_rf.training.evaluation.report import get_report_paths, write_report
from support import require_dependency
from support.scenes import create_boxes, write_annotation_bag

SCREEN_SIZES = [(1366, 650), (1024, 768), (768, 1024)]


@pytest.fixture(scope="module")
def frames():
    return list(itertools.islice(clip.render_demo_frames(), 4))


def compare_outputs(path, frames, boxes, new_changes, start_changes):
    """Compare two detectors that return the true person, with per-frame changes to their fields."""
    bag = write_annotation_bag(path, zip((each.frame for each in frames), boxes, strict=True))
    selection = FrameSelection.from_recording(open_labelled(bag, ReaderOptions()))

    def create_detector(changes):
        results = (
            create_result(labelled, [replace(labelled.people[0], **changes.get(index, {}))])
            for index, labelled in enumerate(frames)
        )
        return SimpleNamespace(detect=lambda *_: next(results))

    dataset_frames = DatasetReader(complete_ground_truth, 0, False).read_frames([selection])
    return compare_models(dataset_frames, *map(create_detector, (new_changes, start_changes)))


def create_proposals(frames):
    return [[replace(box, is_proposal=True) for box in create_boxes(each)] for each in frames]


def test_a_false_hand_makes_a_model_worse(frames, tmp_path):
    boxes = list(map(create_boxes, frames))
    del boxes[2][2]
    comparison = compare_outputs(tmp_path / "bag", frames, boxes, {}, {2: {"right_hand": None}})
    assert comparison.summary["worse"]
    assert "WORSE than the starting model: 1 error in 4" in comparison.summary["verdict"]
    (worst,) = comparison.worst_frames
    assert (worst.frame.frame_number, len(worst.errors["new"])) == (6, 1)


def test_a_few_missed_proposals_do_not_decide_the_verdict(frames, tmp_path):
    misses = {0: {"left_hand": None}, 3: {"right_hand": None}}
    summary = compare_outputs(tmp_path / "a", frames, create_proposals(frames), misses, {}).summary
    assert summary["accepted_boxes"] == {"count": 12, "missed_by_new": 2, "missed_by_start": 0}
    assert (summary["worse"], summary["new"]["errors"]) == (False, 2)
    assert "level with" in summary["verdict"]
    assert "Of the 12 boxes, 12 are proposals" in summary["verdict"]
    drawn_boxes = list(map(create_boxes, frames))
    assert compare_outputs(tmp_path / "b", frames, drawn_boxes, misses, {}).summary["worse"]


def test_a_corrected_box_outweighs_missed_proposals(frames, tmp_path):
    boxes = create_proposals(frames)
    boxes[1][1] = replace(boxes[1][1], is_proposal=False)
    new_misses, start_misses = (
        {0: {"left_hand": None, "right_hand": None}},
        {1: {"left_hand": None}},
    )
    summary = compare_outputs(tmp_path / "bag", frames, boxes, new_misses, start_misses).summary
    assert "better than" in summary["verdict"]


def test_a_model_that_misses_many_proposals_is_worse(frames, tmp_path):
    misses = {index: {"left_hand": None} for index in range(4)}
    summary = compare_outputs(tmp_path / "a", frames, create_proposals(frames), misses, {}).summary
    assert summary["worse"]
    assert "too many" in summary["verdict"]


def test_the_page_shows_the_worst_frames_first_and_large(frames, tmp_path):
    require_dependency(shutil.which("chromium"), "chromium")
    from playwright import sync_api

    boxes = create_proposals(frames)
    del boxes[2][2]
    misses = {0: {"left_hand": None}, 2: {"left_hand": None}}
    comparison = compare_outputs(
        tmp_path / "<b>é", frames, boxes, misses, {2: {"right_hand": None}}
    )
    report = comparison.summary | {
        "model": "model.npz",
        "mode": "adapt",
        "seed": 0,
        "training_frames": 16,
        "inputs": ["<b>é"],
        "held_out": "the last fifth",
        "out_of_bag_error_percent": 20.0,
        "importance": {"cell": "80 mm", "error_rise_percent": np.eye(11).tolist()},
    }
    write_report(tmp_path / "model.npz", report, comparison.worst_frames)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update", "--disable-gpu"],
        )
        page = browser.new_page(offline=True)
        page.set_default_timeout(120_000)
        page.goto(get_report_paths(tmp_path / "model.npz")[0].as_uri())
        assert page.locator("h2").first.inner_text() == "Worst frames"
        assert page.locator("h3").all_inner_texts() == [
            "Frame 6 of <b>é: 2 errors",
            "Frame 2 of <b>é: 1 error",
        ]
        figure = page.locator("figure.new").first
        assert figure.locator("li").all_inner_texts() == ["missed left hand", "false right hand"]
        person = frames[2].people[0]
        for circle, hand in zip(
            figure.locator("circle").all(), (person.left_hand, person.right_hand), strict=True
        ):
            centre = [float(circle.get_attribute(name)) for name in ("cx", "cy")]
            assert centre == np.reshape(hand.box, (2, 2)).mean(axis=0).tolist()
        colours = [
            figure.locator(f"rect.{name}").first.evaluate("e => getComputedStyle(e).stroke")
            for name in ("head", "left_hand", "right_hand")
        ]
        key_colours = page.locator(".colour-key li").evaluate_all(
            "items => items.map(item => getComputedStyle(item, '::before').borderTopColor)"
        )
        assert colours == key_colours[:3]
        assert len(set(colours)) == 3
        for width, height in SCREEN_SIZES:
            page.set_viewport_size({"width": width, "height": height})
            image = figure.locator("image").bounding_box()
            assert image["width"] > 480
            assert image["y"] < height / 2
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if directory := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(directory, f"report-{width}x{height}.png"))
        browser.close()
