"""Sessions and bags of format version 1 must always open. Never regenerate the files in v1/."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from kinect_rf import Camera
from kinect_rf.annotation import BoxAnnotation
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.web.session import Session
from support import bags

V1 = Path(__file__).with_name("v1")
RECORDING = open_recording(V1 / "depth.png", ReaderOptions(Camera(287.9, 287.9, 159.5, 119.5)))
BOXES = [(1, [135, 27, 170, 74]), (3, [220, 31, 248, 68]), (4, [71, 25, 90, 58])]


@pytest.fixture
def output_path(tmp_path):
    shutil.copy(V1 / "labelled.session.json", tmp_path)
    with tarfile.open(V1 / "labelled.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "labelled"


def read_and_check_bag(path):
    ((frame, ground_truth),) = open_labelled(path, ReaderOptions()).read_pairs(9)
    assert (frame.depth_mm == RECORDING.read_frame(0).depth_mm).all()
    assert [(box.label, list(box.box)) for box in ground_truth.boxes] == BOXES
    assert set(ground_truth.labels.ravel()) == {0, 1, 3, 4}
    assert not any(box.is_proposal for box in ground_truth.boxes)
    return ground_truth


def test_the_bag_opens(output_path):
    assert [box.person for box in read_and_check_bag(output_path).boxes] == ["", "", ""]


def test_the_session_migrates_and_replaces_its_bag(output_path):
    session = Session(RECORDING, output_path)
    (frame,) = session.frames
    assert frame.confirmed
    assert [(box.label, list(box.box)) for box in frame.to_box_annotations()] == BOXES
    assert json.loads(session.path.read_text())["version"] == 2
    session.close()

    resumed = Session(RECORDING, output_path)
    assert (resumed.id, resumed.frames) == (session.id, session.frames)
    resumed.export_bag()
    assert [box.person for box in read_and_check_bag(output_path).boxes] == ["1", "", ""]


def test_the_session_matches_images_whose_names_are_now_read_as_stamps(output_path, tmp_path):
    (directory := tmp_path / "frames").mkdir()
    for name in ("1305031102.160407.png", "1305031102.194330.png"):
        shutil.copy(V1 / "depth.png", directory / name)
    recording = open_recording(directory, ReaderOptions(RECORDING.read_frame(0).camera))
    assert recording.read_frame(0).stamp_ns > 0
    session_path = tmp_path / "labelled.session.json"
    session_path.write_text(session_path.read_text().replace("[1, 0, ", "[2, 0, "))  # two frames
    Session(recording, output_path).export_bag()
    assert read_and_check_bag(output_path).frame_number == 1


@pytest.mark.parametrize(("depth_offset_mm", "person"), [(1, ""), (0, "7")])
def test_the_session_does_not_claim_another_bag(output_path, depth_offset_mm, person):
    shutil.rmtree(output_path)
    frame = RECORDING.read_frame(0)
    with write_bag(output_path) as bag:
        bag.write_annotations(
            Frame(frame.depth_mm + depth_offset_mm, frame.camera, 1),
            (0 * frame.depth_mm).astype("uint8"),
            [BoxAnnotation(1, (1, 1, 9, 9), person)],
        )
    digests = bags.hash_directory(output_path)
    with pytest.raises(RecordingError, match="not from annotate"):
        Session(RECORDING, output_path)
    assert bags.hash_directory(output_path) == digests
