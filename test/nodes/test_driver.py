"""The driver, on the real freenect binding under fakenect, and its replay."""

import os
import signal
import tarfile
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from kinect_rf.nodes.status import ERROR, WARN
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.synth import render_random_frame
from support import get_shared_path
from support.fakenect import Fakenect, get_child_pids
from support.graph import LATCHED, get_stamp_ns, get_xyzw

CALIBRATION = """\ufeffimage_width: 640\r
image_height: 480\r
camera_matrix: {rows: 3, cols: 3, data: [580, 0, 320, 0, 581.5, 240, 0, 0, 1]}\r
distortion_coefficients: {rows: 1, cols: 5, data: [0.1, 0, 0, 0, 0]}\r
"""


@pytest.fixture
def kinect(tmp_path, waving):
    return Fakenect(tmp_path, waving.frame.depth_mm, colour=True)


@pytest.mark.slow
def test_capture_recovers_from_twenty_unplugs_and_a_hang(graph, kinect):
    infos = graph.subscribe(CameraInfo, "depth/camera_info")
    kinect.unplug()
    driver = graph.start_node("driver", env=kinect.env)
    status = graph.wait_for_state("driver", "absent")
    assert status.level == ERROR
    assert "USB cable" in status.message

    def wait_for_new_frame():
        since_ns = time.time_ns()
        graph.wait_until(lambda: infos and get_stamp_ns(infos[-1]) > since_ns)

    for _ in range(20):
        kinect.plug()
        wait_for_new_frame()
        close_count = kinect.read_calls().count("close 0")
        kinect.unplug()
        graph.wait_until(
            lambda previous=close_count: kinect.read_calls().count("close 0") > previous
        )
    kinect.plug()
    wait_for_new_frame()
    (child,) = get_child_pids(driver)
    os.kill(child, signal.SIGSTOP)
    graph.wait_for_state("driver", "hung")
    wait_for_new_frame()
    assert not Path(f"/proc/{child}").exists()
    graph.wait_until(lambda: graph.get_metrics("driver")["restarts"] == "21")


@pytest.mark.parametrize(
    ("signal_number", "is_hung"),
    [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGTERM, True)],
)
def test_a_signal_releases_the_device_and_leaves_no_child(graph, kinect, signal_number, is_hung):
    driver = graph.start_node("driver", env=kinect.env)
    graph.wait_for_messages(graph.subscribe(CameraInfo, "depth/camera_info"), 3)
    (child,) = get_child_pids(driver)
    if is_hung:
        os.kill(child, signal.SIGSTOP)
    os.killpg(driver.pid, signal_number)  # as a terminal does
    assert driver.wait(10) == 0
    assert not Path(f"/proc/{child}").exists()
    assert "Traceback" not in driver.read_log()
    assert is_hung or kinect.read_calls()[-1] == "close 0"


def test_the_capture_does_not_outlive_a_killed_driver(graph, kinect):
    driver = graph.start_node("driver", env=kinect.env)
    graph.wait_for_messages(graph.subscribe(CameraInfo, "depth/camera_info"))
    driver.kill()
    graph.wait_until(lambda: "close 0" in kinect.read_calls())
    assert kinect.read_calls().count("open 0") == 1


def test_parameters_are_applied_to_the_device(graph, kinect):
    depth = graph.subscribe(CameraInfo, "depth/camera_info")
    colour = graph.subscribe(Image, "rgb/image_raw")
    graph.start_node(
        "driver",
        env=kinect.env,
        device_index=2,
        registered=True,
        video="rgb",
        led="red",
        frame_skip=2,
        rgb_frame="colour_optical",
    )
    graph.wait_for_messages(depth, 8)
    graph.wait_until(lambda: colour)
    assert kinect.read_calls() == ["open 2", "depth_mode 4", "led 2"]  # the motor is not moved
    assert (depth[0].header.frame_id, depth[0].k[0]) == ("colour_optical", 525)
    assert (colour[0].encoding, bytes(colour[0].data)) == ("rgb8", kinect.rgb.tobytes())
    assert np.median(np.diff([get_stamp_ns(info) for info in depth])) > 2.5e9 / 30
    assert get_stamp_ns(depth[-1]) < time.time_ns()

    assert graph.set_parameter("driver", "tilt_deg", -12).successful
    assert not graph.set_parameter("driver", "tilt_deg", 45.0).successful
    assert not graph.set_parameter("driver", "source", "demo").successful
    graph.wait_until(lambda: "tilt -12" in kinect.read_calls())
    os.kill(get_child_pids(graph.processes[0])[0], signal.SIGKILL)
    graph.wait_until(lambda: kinect.read_calls().count("tilt -12") == 2)  # restored on reconnection


def test_calibration_ir_and_camera_frames(graph, kinect, tmp_path):
    (tmp_path / "étalon.yaml").write_bytes(CALIBRATION.encode())
    graph.start_node(
        "driver",
        env=kinect.env,
        calibration=tmp_path / "étalon.yaml",
        video="ir",
        base_frame="bar",
        frame_prefix="front/",
    )
    info = graph.wait_for_messages(graph.subscribe(CameraInfo, "depth/camera_info"))
    assert (list(info.k[:6]), info.d[0]) == ([580, 0, 320, 0, 581.5, 240], 0.1)
    infrared = graph.wait_for_messages(graph.subscribe(Image, "ir/image_raw"))
    assert (infrared.encoding, infrared.step, infrared.height) == ("mono8", 640, 488)
    assert infrared.header.frame_id == info.header.frame_id
    ir_info = graph.wait_for_messages(graph.subscribe(CameraInfo, "ir/camera_info"))
    assert (ir_info.height, ir_info.k[2], ir_info.k[5]) == (488, 325, 244)

    static = graph.wait_for_messages(graph.subscribe(TFMessage, "/tf_static", LATCHED)).transforms[
        0
    ]
    assert (static.header.frame_id, static.child_frame_id) == ("bar", info.header.frame_id)
    assert info.header.frame_id == "front/kinect_depth_optical_frame"  # only defaults are prefixed
    rotation = static.transform.rotation
    optical_axes = Rotation.from_quat(get_xyzw(rotation)).as_matrix().T
    assert np.allclose(optical_axes, [[0, -1, 0], [0, 0, -1], [1, 0, 0]])


def test_a_bag_is_replayed_whole_and_can_loop(graph, tmp_path):
    frames = [render_random_frame(5, index) for index in range(4)]
    with write_bag(tmp_path / "my bag") as bag:
        for labelled in frames:
            bag.write_ground_truth(labelled.frame, labelled.labels, labelled.people)
    graph.start_node("driver", source=tmp_path / "my bag", rate=0.5)
    graph.wait_for_state("driver", "waiting")
    images, infos = (
        graph.subscribe(Image, "depth/image_raw"),
        graph.subscribe(CameraInfo, "depth/camera_info"),
    )
    graph.wait_for_state("driver", "finished")
    graph.wait_until(lambda: len(images) == len(infos) == 4)
    assert [bytes(image.data) for image in images] == [f.frame.depth_mm.tobytes() for f in frames]
    assert [info.k[0] for info in infos] == [f.frame.camera.fx for f in frames]

    graph.start_node("driver", "-r", "__node:=again", source=tmp_path / "my bag", loop=True, rate=2)
    assert bytes(graph.wait_for_messages(images, 9).data) == bytes(images[0].data)


def test_a_real_dump_is_replayed_in_millimetres(graph, tmp_path):
    with tarfile.open(get_shared_path("data/formats/fakenect_dump.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    graph.start_node("driver", source=next(tmp_path.rglob("INDEX.txt")).parent)
    depth_mm = np.frombuffer(
        graph.wait_for_messages(graph.subscribe(Image, "depth/image_raw")).data, np.uint16
    )
    assert 500 < np.median(depth_mm[depth_mm > 0]) < 5000
    assert (depth_mm == 0).any()


def test_an_ir_calibration_is_shifted_to_the_depth_image(graph, kinect, tmp_path):
    (tmp_path / "ir.yaml").write_bytes(CALIBRATION.replace("480", "488").encode())
    graph.start_node("driver", env=kinect.env, calibration=tmp_path / "ir.yaml", video="ir")
    for stream, expected in (("depth", (480, 315, 236)), ("ir", (488, 320, 240))):
        info = graph.wait_for_messages(graph.subscribe(CameraInfo, f"{stream}/camera_info"))
        assert (info.height, info.k[2], info.k[5]) == expected


def test_an_unquoted_led_off_turns_the_led_off(graph, kinect, tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("/**/driver:\n  ros__parameters:\n    led: off\n")
    graph.start_node("driver", "--params-file", path, env=kinect.env)
    graph.wait_for_state("driver", "streaming")
    assert kinect.read_calls()[-1] == "led 0"
    for value, call in (("red", "led 2"), (False, "led 0")):  # as `ros2 param set ... off` sends it
        assert graph.set_parameter("driver", "led", value).successful
        graph.wait_until(lambda call=call: kinect.read_calls()[-1] == call)


def test_without_audio_firmware_the_camera_opens_alone(graph, kinect):
    kinect.remove_firmware()
    graph.start_node("driver", env=kinect.env, tilt_deg=10)
    image = graph.wait_for_messages(graph.subscribe(Image, "depth/image_raw"))
    assert bytes(image.data) == kinect.depth_mm.tobytes()
    status = graph.wait_for_state("driver", "streaming")
    assert status.level == WARN
    assert "tilt_deg and led are unavailable" in status.message
    for name, value in (("tilt_deg", 5.0), ("led", "red")):
        assert "unavailable" in graph.set_parameter("driver", name, value).reason
    assert graph.set_parameter("driver", "frame_skip", 1).successful
    assert kinect.read_calls() == ["open 0", "depth_mode 5"]


def test_replay_waits_for_a_late_and_stalled_classifier(graph):
    images = graph.subscribe(Image, "depth/image_raw", raw=True)  # not a reason to start
    detections = graph.subscribe(Detection2DArray, "detections")
    desk = get_shared_path("data/desk")
    graph.start_node("driver", source=desk, camera="kinect", rate=1000, wait_for_classifier=True)
    assert "classifier" in graph.wait_for_state("driver", "waiting").message
    graph.spin_for(0.5)
    assert images == []
    classifier = graph.start_node("classifier", autostart=False)
    graph.activate_after_discovery("classifier")
    graph.wait_until(lambda: images)
    classifier.send_signal(signal.SIGSTOP)
    graph.spin_for(1)
    classifier.send_signal(signal.SIGCONT)
    graph.wait_for_state("driver", "finished")
    graph.wait_until(lambda: len(detections) == 17)
    assert [len(message.detections) > 0 for message in detections] == [True] * 17


def test_a_replay_of_float_millimetres_names_depth_scale(graph, waving, tmp_path):
    cv2.imwrite(str(tmp_path / "depth.tiff"), waving.frame.depth_mm.astype(np.float32))
    graph.subscribe(Image, "depth/image_raw")
    graph.start_node("driver", source=tmp_path / "depth.tiff", camera="288,288,159.5,119.5")
    assert "depth_scale" in graph.wait_for_state("driver", "failed").message
