"""`kinect-rf annotate` as a process."""

import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from web.harness import (
    CAMERA,
    PERSON_BOXES,
    PERSON_DEPTH_MM,
    create_session,
    get_centre,
    read_bag,
    send_request,
    write_recording,
)

from kinect_rf import labels
from kinect_rf.frame import Frame
from kinect_rf.recordings.bag_writer import write_bag
from support import bags, run_cli

MARKUP_NAME = "<img src=x onerror=alert(1)> é"
DISTORTED_CAMERA = replace(CAMERA, distortion=(-0.05, 0.01, 0.0, 0.0, 0.0))


@contextmanager
def run_annotate(*arguments):
    """Yield the process, and the address that it printed."""
    command = [sys.executable, "-m", "kinect_rf", "annotate", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def test_edits_survive_a_kill_and_the_token_survives_a_restart(open_tab, tmp_path):
    input_path, output_path = tmp_path / MARKUP_NAME, tmp_path / "labelled"
    with write_bag(input_path) as bag:
        for index in range(6):
            frame = Frame(np.roll(PERSON_DEPTH_MM, 4 * index, axis=1), DISTORTED_CAMERA, 1 + index)
            bag.write_prediction(frame, np.zeros_like(PERSON_DEPTH_MM, np.uint8), [])
    input_digests = bags.hash_directory(input_path)
    # Any --host but the default requires the token; this one is still loopback.
    arguments = (input_path, "--out", output_path, "--host", "127.0.0.2")

    with run_annotate(*arguments, "--port", 0, "--frames", 3) as (_, url):
        assert re.fullmatch(r"http://127\.0\.0\.2:\d+/\?token=[\w-]{22}", url)
        assert send_request(url, "GET", "/api/session")[0] == 403
        tab = open_tab(url)
        tab.expect_text("#position", "frame 1 of 3, 0 confirmed")
        tab.expect_text("#title", f"{MARKUP_NAME} /kinect_rf/depth/image_raw")
        assert tab.get_tags() == ["1", "1L", "1R"]
        tab.save_screenshots("proposed")
        tab.click_at(get_centre(PERSON_BOXES["left_hand"]))
        tab.press_keys("Delete", "l")
        tab.drag(PERSON_BOXES["left_hand"][:2], PERSON_BOXES["left_hand"][2:])
        tab.press_keys("Enter")
        tab.wait_for_image()
        tab.wait_until_saved()
    tab.press_keys("e")
    tab.expect_text("#save-status", "not saved")
    assert not output_path.exists()

    port = urlsplit(url).port
    with run_annotate(*arguments, "--port", port, "--frames", 4) as (process, resumed_url):
        assert resumed_url == url
        tab.expect_text("#position", "frame 3 of 4, 2 confirmed")
        tab.wait_until_saved()
        process.terminate()
        assert process.wait(120) == 0
        assert f"saved 2 confirmed frames in {output_path}" in process.stdout.read()

    (frame, corrected), (_, empty) = read_bag(output_path)
    assert np.array_equal(frame.depth_mm, PERSON_DEPTH_MM)
    assert frame.camera == DISTORTED_CAMERA
    assert [(box.label, box.person, box.is_proposal) for box in corrected.boxes] == [
        (labels.HEAD, "1", True),
        (labels.RIGHT_HAND, "1", True),
        (labels.LEFT_HAND, "1", False),
    ]
    assert tuple(corrected.boxes[2].box) == PERSON_BOXES["left_hand"]
    assert empty.boxes == []
    assert bags.hash_directory(input_path) == input_digests


def test_orientation_options_and_a_bag_that_appears_before_exit(open_tab, tmp_path, waving, capfd):
    write_recording(tmp_path / "frames", np.rot90(PERSON_DEPTH_MM[:, ::-1]), 1)  # a transposition
    output_path = tmp_path / "labelled"
    options = ("--camera", "287.9,287.9,119.5,159.5", "--rotation", 90, "--mirrored", "--port", 0)
    with run_annotate(tmp_path / "frames", "--out", output_path, *options) as (process, url):
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
        assert send_request(url, "GET", "/", Host="localhost:1234")[0] == 200  # as through ssh -L
        tab = open_tab(url)
        expect(tab.page.locator(".box")).to_have_count(3)
        proposals = tab.page.request.get(f"{url}api/session").json()["frames"][0]["boxes"]
        for proposal in proposals:
            expected_centre = get_centre(PERSON_BOXES[proposal["label"]])[::-1]
            assert get_centre(proposal["box"]) == pytest.approx(expected_centre, abs=8)
        tab.press_keys("Enter")
        tab.expect_text("#notice", "Every frame is confirmed")

        digests = bags.hash_directory(bags.write_ground_truth_bag(output_path, [waving]))
        process.terminate()
        assert process.wait(120) == 1
    assert "not from annotate" in capfd.readouterr().err
    assert bags.hash_directory(output_path) == digests


def test_the_input_is_never_the_output(crowd_recording, tmp_path):
    session = create_session(crowd_recording, tmp_path / "labelled", keys=[0])
    session.update_frame(0, (), confirmed=True, base_revision=0)
    session.export_bag()
    session.close()
    path = session.output_path
    result = run_cli("annotate", path, "--out", path, "--port", 0, expect_failure=True)
    assert "holds the input" in result.stderr
