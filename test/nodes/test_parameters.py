"""Parameter names, parameter files, and changes to a running node."""

import zipfile
from dataclasses import fields

import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from vision_msgs.msg import Detection2DArray, Detection3DArray

from kinect_rf.errors import SettingError
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.gestures import hough
from kinect_rf.gestures.model_file import save_gestures
from kinect_rf.nodes import params_file
from kinect_rf.nodes.options import ClassifierOptions, DriverOptions
from kinect_rf.nodes.trainer import TrainerOptions
from support.graph import CameraPublisher, get_part_positions

# Users' launch and parameter files hold these names. Add to them; never rename or remove one.
RELEASED_NAMES = {
    DriverOptions: """autostart base_frame calibration camera camera_info_topic depth_frame
        depth_scale device_index frame_prefix frame_rate frame_skip led loop rate registered
        rgb_frame source tilt_deg topic video wait_for_classifier""",
    ClassifierOptions: """autostart camera depth_scale frame_prefix hand_threshold head_threshold
        gestures max_people max_range_m min_range_m mirrored model publish_hri publish_tf rotation
        target_frame tf_prefix transform_timeout_s""",
    TrainerOptions: """autostart bags calibration camera camera_info_topic classifier deploy
        depth_scale exit_when_done frame_rate from_scratch labels mirrored model out recipe
        rotation scheduler seed start topic""",
}


@pytest.mark.parametrize("options_class", RELEASED_NAMES)
def test_released_parameter_names_are_unchanged(options_class):
    assert set(RELEASED_NAMES[options_class].split()) <= {
        spec.name for spec in fields(options_class)
    }


def write_model_with_overflowing_shapes(path):
    header = {"descr": "<i4", "fortran_order": False, "shape": (2**70,)}
    with zipfile.ZipFile(BUNDLED_MODEL) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            with archive.open(name, "w") as file:
                np.lib.format.write_array_header_1_0(file, header)
    return str(path)


def test_valid_changes_apply_and_rejected_ones_change_nothing(graph, waving, tmp_path):
    CameraPublisher(graph, waving.frame).start_stream()
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.start_node("classifier")
    graph.wait_for_messages(detections)
    (tmp_path / "truncated.npz").write_bytes(BUNDLED_MODEL.read_bytes()[:100_000])
    for name, value, reason in [
        ("head_threshold", 1.5, "0 to 1"),
        ("head_threshold", float("nan"), "0 to 1"),
        ("max_people", "many", "max_people"),
        ("min_range_m", 6, "less than max_range_m"),
        ("rotation", 45, "0, 90, 180, 270"),
        ("camera", "1,2", "four numbers"),
        ("autostart", False, "cannot change"),
        ("model", str(tmp_path / "truncated.npz"), "truncated.npz"),
        ("model", write_model_with_overflowing_shapes(tmp_path / "huge.npz"), "huge.npz"),
        ("model", str(tmp_path / "none.npz"), "No such file"),
        ("gestures", str(tmp_path / "truncated.npz"), "not a gesture file"),
        ("gestures", str(tmp_path / "none.npz"), "No such file"),
        ("target_frame", "odom", "cannot change"),
        ("target_frame", "/odom", "no leading /"),
    ]:
        values = {"hand_threshold": 1.0, name: value}  # the valid one must not apply either
        result = graph.call_service(
            SetParametersAtomically,
            "classifier/set_parameters_atomically",
            parameters=[Parameter(n, value=v).to_parameter_msg() for n, v in values.items()],
        ).result
        assert not result.successful
        assert reason in result.reason
    stored = graph.call_service(GetParameters, "classifier/get_parameters", names=["model"])
    assert stored.values[0].string_value == ""
    assert graph.set_parameter("classifier", "max_people", 3).successful  # applies nothing else
    message = graph.wait_for_messages(detections, 3)
    assert [d.id for d in message.detections] == ["1/head", "1/left_hand", "1/right_hand"]

    def wait_for_parts(expected):
        graph.wait_until(
            lambda: list(get_part_positions(graph.wait_for_messages(detections))) == expected
        )

    assert graph.set_parameter("classifier", "hand_threshold", 1).successful  # 1 for 1.0
    wait_for_parts(["head"])
    assert graph.set_parameter("classifier", "model", str(BUNDLED_MODEL)).successful
    graph.wait_until(lambda: graph.get_metrics("classifier")["model"] == str(BUNDLED_MODEL))
    # The settings and the tracks outlive the model.
    assert [d.id for d in graph.wait_for_messages(detections, 3).detections] == ["1/head"]
    assert graph.set_parameter("classifier", "max_range_m", 1.2).successful
    wait_for_parts([])


def test_custom_gestures_are_loaded_and_removed_while_the_track_continues(graph, waving, tmp_path):
    # Every tree is one leaf, which votes for the gesture at every tick.
    nodes, leaves = np.array([(0, 0, 0, ~0)], hough.NODE), np.array([(0, 0, 20, 1)], hough.LEAF)
    forest = hough.HoughForest(("present",), nodes, np.zeros(1, np.int32), leaves)
    save_gestures(forest, tmp_path / "gestures.npz")
    CameraPublisher(graph, waving.frame).start_stream()
    people = graph.subscribe(Detection3DArray, "people")
    graph.start_node("classifier")
    graph.wait_for_messages(people)

    def has_gesture():
        (detection,) = graph.wait_for_messages(people).detections
        assert detection.id == "1"
        return "present" in [result.hypothesis.class_id for result in detection.results]

    assert graph.set_parameter("classifier", "gestures", str(tmp_path / "gestures.npz")).successful
    graph.wait_until(has_gesture)
    assert not graph.set_parameter("classifier", "gestures", str(BUNDLED_MODEL)).successful
    assert graph.set_parameter("classifier", "max_people", 3).successful
    graph.wait_for_messages(people, 3)
    graph.wait_until(has_gesture)
    assert graph.set_parameter("classifier", "gestures", "").successful
    graph.wait_for_messages(people, 3)
    assert not any(has_gesture() for _ in range(20))


def write_params_file(directory, sections):
    path = directory / "params.yaml"
    path.write_text(
        "".join(f"{key}:\n  ros__parameters: {{{values}}}\n" for key, values in sections.items())
    )
    return path


@pytest.mark.parametrize(
    ("node", "parameters", "sections", "reason"),
    [
        ("classifier", {"model": "/no/such/model.npz"}, None, "/no/such/model.npz"),
        ("classifier", {"gestures": "/no/such/gestures.npz"}, None, "/no/such/gestures.npz"),
        ("classifier", {"max_people": 0}, None, "max_people"),
        ("classifier", {"hand_treshold": 0.5}, None, "nearest valid name is hand_threshold"),
        ("driver", {"source": "/no/such/bag"}, None, "does not exist"),
        ("driver", {"led": "blue"}, None, "blink_green"),
        ("driver", {}, {"/**/driver": "tilt: 5"}, "nearest valid name is tilt_deg"),
        ("driver", {}, {"/**": "frameskip: 5"}, "nearest valid name is frame_skip"),
        ("driver", {}, {"driver": "source: demo"}, "/**/driver"),
    ],
)
def test_a_node_that_cannot_start_gives_the_reason_in_one_line(
    graph, tmp_path, node, parameters, sections, reason
):
    ros_args = ("--params-file", write_params_file(tmp_path, sections)) if sections else ()
    process = graph.start_node(node, *ros_args, **parameters)
    assert process.wait(90) == 1
    (line,) = process.read_log().splitlines()
    assert reason in line


def test_a_file_may_be_shared_with_other_nodes(graph, tmp_path):
    sections = {
        "/**": "source: demo, head_threshold: 0.7, tf_prefix: p, robot_radius: 0.3, map: {size: 2}",
        "/lidar/driver": "port: 1",
        "amcl": "alpha1: 0.2",
    }
    graph.start_node("driver", "--params-file", write_params_file(tmp_path, sections))
    graph.wait_until(lambda: graph.get_metrics("driver").get("source") == "demo")


@pytest.mark.parametrize(
    ("keys", "nearest_key"),
    [
        (["/**/driver", "/**/classifier"], None),
        (["/*/classifier"], None),
        (["front/classifier", "/rear/classifier", "/rear/driver"], None),
        (["/**/driver", "driver", "lidar_driver", "amcl"], None),
        (["classifier"], "/front/classifier"),
        (["/kinect_rf/driver"], "/front/driver"),
        (["/**/classifier_node"], "/front/classifier"),
        (["/**/driver", "/**/clasifier"], "/front/classifier"),
        (["/**", "classifier"], "/front/classifier"),
    ],
)
def test_a_key_that_matches_no_node_is_rejected(tmp_path, keys, nearest_key):
    path = write_params_file(tmp_path, dict.fromkeys(keys, "autostart: true"))
    try:
        params_file.validate_node_keys(
            path, params_file.load_sections(path), "/front", ("driver", "classifier")
        )
    except SettingError as error:
        assert f"the nearest valid key is {nearest_key}," in str(error)
    else:
        assert nearest_key is None


def test_nested_namespaces_and_windows_line_endings_are_read(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_bytes(
        "\ufefffront:\r\n  driver:\r\n    ros__parameters:\r\n      led: off\r\n".encode()
    )
    assert params_file.load_sections(path) == [("front/driver", ("led",))]


@pytest.mark.parametrize("text", ["/**/driver:\n  ros_parameters:\n    led: red\n", "led: red\n"])
def test_parameters_outside_ros_parameters_are_rejected(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(SettingError, match="led is not a parameter of a node.*ros__parameters"):
        params_file.load_sections(tmp_path / "params.yaml")
