"""The launch files, under the real `ros2 launch`, in a sourced workspace."""

import importlib.util
import os
import re
import signal

import numpy as np
import psutil
import pytest
from hri_msgs.msg import IdsList
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from support import ROOT, bags, get_shared_path, scenes
from support.graph import LATCHED, CameraPublisher, get_part_positions

pytest.importorskip("launch_ros", reason="needs a ROS 2 install, for launch_ros")


@pytest.fixture
def start_launch(graph):
    def start_launch_file(name, **arguments):
        argv = (f"{key}:={value}" for key, value in arguments.items())
        process = graph.start_process(["ros2", "launch", "kinect_rf", f"{name}.launch.py", *argv])
        graph.callback(interrupt_launch, process)
        return process

    return start_launch_file


def interrupt_launch(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
    return process.wait(30)


def get_node_pids(process):
    return list(map(int, re.findall(r"started with pid \[(\d+)\]", process.read_log())))


def test_the_demo_publishes_in_the_default_namespace_and_stops_cleanly(graph, start_launch):
    process = start_launch("detect", source="demo", publish_hri="true")
    assert len(graph.wait_for_messages(graph.subscribe(IdsList, "/humans/bodies/tracked")).ids) == 1
    message = graph.wait_for_messages(graph.subscribe(Detection2DArray, "/kinect_rf/detections"), 3)
    assert (len(message.detections), message.header.frame_id) == (3, "kinect_depth_optical_frame")
    assert interrupt_launch(process) == 0
    assert process.read_log().count("finished cleanly") == 2


def test_every_frame_of_a_directory_is_processed(graph, start_launch, tmp_path):
    detections = graph.subscribe(Detection2DArray, "detections")
    path = tmp_path / "params.yaml"
    path.write_text("/**/classifier:\n  ros__parameters:\n    autostart: false\n")
    desk = get_shared_path("data/desk")
    start_launch(
        "detect", source=desk, camera="kinect", namespace=graph.namespace, params_file=path
    )
    graph.activate_after_discovery("classifier")
    graph.wait_for_state("driver", "finished")
    graph.wait_until(lambda: len(detections) == 17)
    assert all("head" in get_part_positions(message) for message in detections)


def test_another_camera_with_a_parameter_file_as_windows_saves_it(
    graph, start_launch, waving, tmp_path
):
    text = "\ufeff/**/classifier:\r\n  ros__parameters:\r\n    hand_threshold: 1\r\n"
    (tmp_path / "my paramètres.yaml").write_bytes(text.encode())
    camera = CameraPublisher(
        graph, waving.frame, image_topic="other/image", info_topic="other/camera_info"
    )
    camera.start_stream()
    start_launch(
        "detect",
        source="none",
        depth_topic=camera.image_publisher.topic_name,
        namespace=graph.namespace,
        params_file=tmp_path / "my paramètres.yaml",
        use_sim_time="True",
    )
    message = graph.wait_for_messages(graph.subscribe(Detection2DArray, "detections"))
    assert list(get_part_positions(message)) == ["head"]
    assert ("driver", graph.namespace) not in graph.node.get_node_names_and_namespaces()


@pytest.mark.parametrize(
    ("argument", "file_entry", "expected"),
    [
        ({}, "", None),
        ({}, "frame_prefix: a_", "a_"),
        ({"frame_prefix": "none"}, "frame_prefix: a_", ""),
    ],
)
def test_frame_prefix_follows_the_namespace_unless_it_is_set(
    graph, start_launch, tmp_path, argument, file_entry, expected
):
    path = tmp_path / "params.yaml"
    path.write_text(f"/**:\n  ros__parameters:\n    publish_tf: true\n    {file_entry}\n")
    tf_messages = graph.subscribe(TFMessage, "/tf")
    start_launch("detect", source="demo", namespace=graph.namespace, params_file=path, **argument)
    prefix = f"{graph.namespace[1:]}/" if expected is None else expected
    head = graph.wait_for_messages(tf_messages).transforms[0]
    static = graph.wait_for_messages(graph.subscribe(TFMessage, "/tf_static", LATCHED)).transforms[
        0
    ]
    assert head.child_frame_id == f"{prefix}person_1_head"
    assert head.header.frame_id == static.child_frame_id == f"{prefix}kinect_depth_optical_frame"
    assert static.header.frame_id == f"{prefix}kinect_link"


def test_a_node_error_ends_the_launch_and_the_other_node(start_launch):
    process = start_launch("detect", source="demo", model="missing.npz")
    assert process.wait(90) != 0
    assert "missing.npz" in process.read_log()
    assert [psutil.pid_exists(pid) for pid in get_node_pids(process)] == [False, False]


def test_a_missing_rviz_starts_nothing(graph):
    from ament_index_python import get_package_prefix

    env = {"AMENT_PREFIX_PATH": get_package_prefix("kinect_rf")}  # in case RViz is installed
    argv = ["ros2", "launch", "kinect_rf", "detect.launch.py", "source:=demo", "rviz:=true"]
    process = graph.start_process(argv, env)
    assert process.wait(60) != 0
    assert "needs RViz" in process.read_log()
    assert get_node_pids(process) == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "does not exist"),
        (
            "classifier:\n  ros__parameters: {mirrored: true}",
            "nearest valid key is /kinect_rf/classifier",
        ),
        ("/**/classifier:\n  ros__parameters: {mirror: true}", "nearest valid name is mirrored"),
    ],
)
def test_an_invalid_parameter_file_ends_the_launch(start_launch, tmp_path, text, reason):
    if text:
        (tmp_path / "params.yaml").write_text(text)
    process = start_launch("detect", source="demo", params_file=tmp_path / "params.yaml")
    assert process.wait(90) != 0
    assert reason in process.read_log()


@pytest.mark.slow
def test_the_launch_ends_with_the_training(graph, start_launch, tmp_path):
    first_bag, second_bag = (
        bags.write_ground_truth_bag(
            tmp_path / f"bag {start_s}", scenes.render_overhead_frames(np.arange(start_s, 60, 10))
        )
        for start_s in (1, 2)
    )
    process = start_launch(
        "train",
        bags=f"{first_bag}, {second_bag}",
        out=tmp_path / "new.npz",
        namespace=graph.namespace,
        deploy="false",
    )
    assert process.wait(600) == 0
    assert (tmp_path / "new.npz").exists()
    assert "leaked" not in process.read_log()


def test_a_failed_training_ends_the_launch_non_zero(start_launch, tmp_path):
    process = start_launch("train", bags="/no/such/bag", out=tmp_path / "new.npz")
    assert process.wait(90) != 0
    assert "/no/such/bag does not exist" in process.read_log()


@pytest.mark.parametrize(
    ("argument", "info_topic"), [("", "/cam/depth/camera_info"), ("/cam/ir/camera_info",) * 2]
)
def test_the_recorder_selects_the_right_topics(argument, info_topic):
    from launch import LaunchContext
    from launch.utilities import perform_substitutions

    spec = importlib.util.spec_from_file_location("record", ROOT / "launch/record.launch.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    context = LaunchContext()
    arguments = {
        "bag": "my bag",
        "namespace": "robot",
        "depth_topic": "/cam/depth/image",
        "camera_info_topic": argument,
    }
    (recorder,) = module.create_recorder(context, arguments)
    argv = [perform_substitutions(context, substitutions) for substitutions in recorder.cmd]
    expected = {
        "/cam/depth/image",
        info_topic,
        "/robot/labels",
        "/robot/label_info",
        "/robot/skeletons",
        "/a/truth/labels",
    }
    others = {
        "/cam/depth/camera_info",
        "/cam/ir/camera_info",
        "/robot/overlay",
        "/robot/depth/without_people",
        "/cam/depth/image/compressedDepth",
    }
    assert argv[:5] == ["ros2", "bag", "record", "--output", "my bag"]
    assert {topic for topic in expected | others if re.search(argv[-1], topic)} == expected
