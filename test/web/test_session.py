"""The session file, the exported bag, and frame selection."""

import json
import shutil

import numpy as np
import pytest
from web.harness import CROWD_BOXES, PERSON_DEPTH_MM, create_session, read_bag, write_recording

from kinect_rf.errors import RecordingError
from kinect_rf.people import Part, Person, Result
from kinect_rf.web.frame_annotation import LabelledBox
from kinect_rf.web.proposals import extract_boxes, propose_first_frame, select_frames
from kinect_rf.web.session import Session
from kinect_rf.web.session_file import Orientation
from support import bags


def export_frames(session, indices):
    for index in indices:
        session.update_frame(index, CROWD_BOXES[:index], confirmed=True, base_revision=0)
    session.export_bag()
    session.close()
    return session.output_path


def test_the_file_format(crowd_recording, tmp_path):
    session = create_session(crowd_recording, tmp_path / "labelled", [2], CROWD_BOXES[:1])
    session.update_frame(0, (LabelledBox("left_hand", (1, 2, 3, 4), 7),), True, 0)
    session.close()
    assert json.loads((tmp_path / "labelled.session.json").read_text()) == {
        "version": 2,
        "id": session.id,
        "recording": [25, 0, 4 * 227718328],
        "orientation": {"rotation": 0, "mirrored": False},
        "bag_digests": [],
        "frames": [
            {
                "key": 2,
                "boxes": [{"label": "left_hand", "box": [1, 2, 3, 4], "person": 7}],
                "proposals": [{"label": "head", "box": [135, 27, 170, 74], "person": 1}],
                "confirmed": True,
                "revision": 1,
            }
        ],
    }
    resumed = Session(crowd_recording, session.output_path)
    assert (resumed.id, resumed.frames) == (session.id, session.frames)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "corrupt"),
        ("[]", "corrupt"),
        ('{"version": 2}', "corrupt"),
        ('{"version": 3}', "upgrade"),
    ],
)
def test_an_unreadable_file_is_reported_and_kept(crowd_recording, tmp_path, text, message):
    (path := tmp_path / "labelled.session.json").write_text(text)
    with pytest.raises(RecordingError, match=message):
        Session(crowd_recording, tmp_path / "labelled")
    assert path.read_text() == text


def test_the_bag_is_in_recording_order_with_the_pages_frame_numbers(crowd_recording, tmp_path):
    session = create_session(crowd_recording, tmp_path / "labelled", keys=[0, 9, 7, 4])
    pairs = read_bag(export_frames(session, [1, 3]))
    assert [(each.frame_number, len(each.boxes)) for _, each in pairs] == [(4, 3), (2, 1)]
    assert np.array_equal(pairs[0][0].depth_mm, crowd_recording.read_frame(4).depth_mm)

    resumed = Session(crowd_recording, session.output_path)
    assert len(read_bag(export_frames(resumed, [2]))) == 3


def test_a_leftover_session_does_not_claim_another_sessions_bag(crowd_recording, tmp_path):
    path = export_frames(create_session(crowd_recording, tmp_path / "labelled"), [1])
    other_path = export_frames(create_session(crowd_recording, tmp_path / "b" / "labelled"), [2])
    shutil.rmtree(path)
    digests = bags.hash_directory(other_path.rename(path))
    with pytest.raises(RecordingError, match="not from annotate"):
        Session(crowd_recording, path)
    assert bags.hash_directory(path) == digests


def test_existing_data_and_other_sessions_are_rejected(crowd_recording, tmp_path):
    other_recording = write_recording(tmp_path / "frames", PERSON_DEPTH_MM, 1)
    for path in (tmp_path / "frames", tmp_path / "frames" / "000.png"):
        with pytest.raises(RecordingError, match="not from annotate"):
            Session(crowd_recording, path)
    session = create_session(crowd_recording, tmp_path / "labelled")
    with pytest.raises(RecordingError, match="another annotate"):
        Session(crowd_recording, session.output_path)
    session.close()
    with pytest.raises(RecordingError, match="another recording"):
        Session(other_recording, session.output_path)


def test_another_orientation_restarts_only_an_unedited_session(crowd_recording, tmp_path):
    path, mirrored = tmp_path / "labelled", Orientation(mirrored=True)
    create_session(crowd_recording, path).close()
    session = create_session(crowd_recording, path, keys=[5], orientation=mirrored)
    assert [frame.key for frame in session.frames] == [5]
    export_frames(session, [0])
    with pytest.raises(RecordingError, match="--rotation 0 and with --mirrored"):
        Session(crowd_recording, path)


def test_a_wrong_depth_scale_is_rejected_before_anything_is_saved(detector, tmp_path):
    recording = write_recording(tmp_path / "frames", PERSON_DEPTH_MM * 10, 2)
    session = Session(recording, tmp_path / "labelled")
    with pytest.raises(RecordingError, match="depth.scale"):
        propose_first_frame(session, detector)
    assert not session.path.exists()


def test_proposals_include_headless_people_and_are_clipped():
    def create_part(*box):
        return Part(box, (0, 0, 1), 0.9)

    people = [Person(create_part(-4, 0, 20, 20), right_hand=create_part(70, 0, 80, 9))]
    headless = [Person(None), Person(None, left_hand=create_part(30, 40, 40, 55))]
    assert extract_boxes(Result(None, people, headless), (48, 64)) == (
        LabelledBox("head", (0, 0, 20, 20), 1),
        LabelledBox("left_hand", (30, 40, 40, 48), 2),
    )


def test_selection_prefers_diverse_and_uncertain_frames():
    descriptors = np.array([[0.0], [0.1], [5.0], [5.1], [-5.0], [-5.1]])
    assert select_frames(descriptors, np.array([0, 1, 0.9, 0, 0, 0]), [0], 2) == [2, 5]
    assert sorted(select_frames(descriptors, np.zeros(6), [], 99)) == list(range(6))
