import json
import math
import resource
import shutil

import cv2
import numpy as np
import pytest

from kinect_rf import Part, Person, Result
from kinect_rf.camera import KINECT
from kinect_rf.cli import main
from kinect_rf.cli.detect_outputs import format_table_rows
from kinect_rf.cli.result_json import serialize_result
from kinect_rf.errors import KinectRfError
from kinect_rf.files import DEMO_CLIP
from kinect_rf.frame import Frame
from kinect_rf.geometry import Plane, Ray
from kinect_rf.messages import encode
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.skeleton import JOINT_COUNT, JOINT_NAMES, Skeleton
from support import bags, run_cli

HEADLESS = Person(
    head=None,
    left_hand=Part((1, 2, 3, 4), (0.5, 0.0, 2.0), np.float32(0.5)),
    id=3,
    box=(0, 0, 9, 9),
    score=0.75,
    joints=Skeleton(np.ones((JOINT_COUNT, 3)), np.ones(JOINT_COUNT), np.zeros(JOINT_COUNT, bool)),
    velocity=(0.0, 0.0, 1.0),
    posture="sitting",
    gestures={"pointing": 0.5},
    pointing=Ray((0.0, 0.0, 2.0), (1.0, 0.0, 0.0)),
)


@pytest.fixture
def run_detect(capsys):
    """Run the command in this process, and return its lines of output."""

    def run_command(*argv):
        arguments = main.create_parser().parse_args(["detect", *map(str, argv)])
        capsys.readouterr()
        arguments.run(arguments)
        return capsys.readouterr().out.splitlines()

    return run_command


def parse_records(lines):
    return [json.loads(line) for line in lines]


def test_sequence_is_tracked_at_the_given_frame_rate(waving):
    process = run_cli("detect", DEMO_CLIP, "--frame-rate", 25, "--json")
    records = parse_records(process.stdout.splitlines())
    assert [record["stamp"] for record in records] == pytest.approx(np.arange(36) / 25)
    assert [record["file"] for record in records] == [f"{index:03}.png" for index in range(36)]
    assert {person["id"] for record in records for person in record["people"]} == {1}
    for name, expected in waving.people[0].parts():
        assert math.dist(records[0]["people"][0][name]["xyz"], expected.xyz) < 0.05


def test_stills_are_not_smoothed_into_each_other(run_detect):
    in_directory = parse_records(run_detect(DEMO_CLIP, "--json"))[20]
    (alone,) = parse_records(run_detect(DEMO_CLIP / "020.png", "--json"))
    assert in_directory["people"] == alone["people"] != []
    head_row = run_detect(DEMO_CLIP / "020.png")[1].split()
    assert head_row[-1] == ",".join(map(str, alone["people"][0]["head"]["box"]))


def test_gestures_option_needs_timestamps(tmp_path, run_detect):
    with pytest.raises(KinectRfError, match="--gestures needs a sequence.*--frame-rate"):
        run_detect(DEMO_CLIP, "--gestures", tmp_path / "gestures.npz")


def test_json_format():
    frame = Frame(np.zeros((2, 2)), KINECT, 1_500_000_000, file_name="é.png")
    result = Result(None, [], [HEADLESS], [HEADLESS], Plane((0.0, -1.0, 0.0), 1.25))
    person = {
        "head": None,
        "left_hand": {"box": [1, 2, 3, 4], "xyz": [0.5, 0, 2], "score": 0.5}
        | dict.fromkeys(("bounds", "spread", "orientation")),
        "right_hand": None,
        "id": 3,
        "box": [0, 0, 9, 9],
        "score": 0.75,
        "joints": {name: {"xyz": [1, 1, 1], "score": 1, "visible": False} for name in JOINT_NAMES},
        "velocity": [0, 0, 1],
        "posture": "sitting",
        "gestures": {"pointing": 0.5},
        "pointing": {"origin": [0, 0, 2], "direction": [1, 0, 0], "target": None},
    }
    assert json.loads(serialize_result(frame, result)) == {
        "stamp": 1.5,
        "file": "é.png",
        "people": [],
        "headless": [person],
        "occluded": [person],
        "floor": {"normal": [0, -1, 0], "offset": 1.25},
    }


def test_table_lists_headless_people():
    assert [
        row.split() for row in format_table_rows(7, Result(None, [], [HEADLESS])).split("\n")
    ] == [
        ["7", "3", "headless", "1.000", "1.000", "1.000", "0.75", "0,0,9,9"],
        ["7", "3", "left_hand", "0.500", "0.000", "2.000", "0.50", "1,2,3,4"],
    ]
    assert format_table_rows(7, Result(None, [])).split() == ["7", "nobody"]


def test_each_output_format(tmp_path, run_detect):
    names = ["clip.AVI", "clip.mkv", "clip.mp4", "people.jsonl", "take.2"]
    for name in names:
        run_detect(DEMO_CLIP, "--frame-rate", 30, "--out", tmp_path / name)
    run_detect(DEMO_CLIP / "000.png", "--out", tmp_path / "één.png")
    for name in names[:3]:
        video = cv2.VideoCapture(str(tmp_path / name))
        assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (36, 30)
    expected = parse_records((tmp_path / "people.jsonl").read_text().splitlines())
    actual = parse_records(run_detect(tmp_path / "take.2", "--json"))
    assert actual == [record | {"file": None} for record in expected]
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names, "één.png"]


@pytest.mark.parametrize("name", ["x.csv", "x.MOV", "x.gif", "x.parquet"])
def test_unsupported_output_format_lists_the_supported_ones(tmp_path, run_detect, name):
    with pytest.raises(KinectRfError, match=r"\.mp4, .*\.png, .*\.jsonl.* bag"):
        run_detect(DEMO_CLIP, "--out", tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x.mp4", "x.avi", "x.jsonl", "bag"])
@pytest.mark.usefixtures("detector")  # its kernels cannot be cached under the file size limit
def test_full_disk_is_an_error_and_leaves_no_file(tmp_path, name):
    process = run_cli(
        *("detect", DEMO_CLIP, "--out", tmp_path / name),
        expect_failure=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
    )
    assert f"File too large: '{tmp_path / name}'" in process.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("source", ["float millimetres in a bag", "fifths of a millimetre"])
def test_wrong_depth_unit_is_an_error_that_depth_scale_fixes(tmp_path, run_detect, source):
    frame = open_recording(DEMO_CLIP, ReaderOptions()).read_frame(0)
    if source == "fifths of a millimetre":
        path, scale, unit_m = tmp_path / "0.png", 5000, 0.005
        cv2.imwrite(str(path), frame.depth_mm * 5)
    else:
        image = encode.create_image(
            encode.create_header(1, ""), np.float32(frame.depth_mm), "32FC1"
        )
        path, scale, unit_m = bags.write_messages(tmp_path / "bag", [("/depth", image)]), 1000, 1
    argv = path, "--camera", ",".join(map(str, frame.camera.intrinsics))
    with pytest.raises(KinectRfError, match="median depth is .* m with depth_scale unset") as error:
        run_detect(*argv, "--out", tmp_path / "people.jsonl")
    median_m = float(str(error.value).split("median depth is ")[1].split()[0])
    assert median_m == pytest.approx(np.median(frame.depth_mm[frame.depth_mm > 0]) * unit_m, 0.1)
    assert not (tmp_path / "people.jsonl").exists()
    assert run_detect(*argv, "--depth-scale", scale) == run_detect(DEMO_CLIP / "000.png")


def test_empty_room_is_not_an_error(tmp_path, run_detect):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((480, 640), 3000, np.uint16))
    assert run_detect(tmp_path, "--camera", "kinect")[1].split() == ["0", "nobody"]


def test_failure_is_one_line_with_the_fix_and_leaves_nothing(tmp_path):
    directory = shutil.copytree(DEMO_CLIP, tmp_path / "clip")
    (directory / "020.png").write_bytes((directory / "020.png").read_bytes()[:999])
    uncalibrated_image = shutil.copy(DEMO_CLIP / "000.png", tmp_path)
    original_hashes = bags.hash_directory(directory)
    for argv, expected_message in [
        ((directory, "--out", tmp_path / "bag"), "020.png: the image is truncated"),
        ((directory / "000.png", "--out", directory / "000.png"), "exists already"),
        ((directory, "--out", tmp_path / "one.png"), "name an .mp4"),
        ((directory, "--model", directory / "camera.yaml"), "not a kinect_rf model"),
        ((directory, "--rotation", "45"), "0, 90, 180, 270"),
        ((uncalibrated_image,), "--camera"),
        ((tmp_path / "absent",), "does not exist"),
        ((), "required: INPUT"),
    ]:
        assert expected_message in run_cli("detect", *argv, expect_failure=True).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["000.png", "clip"]
    assert bags.hash_directory(directory) == original_hashes
