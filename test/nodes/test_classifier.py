"""A running classifier: changing publishers, overload, lifecycle and signals."""

import os
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from kinect_rf.messages import encode
from kinect_rf.nodes import transport
from kinect_rf.nodes.status import WARN, DropCounter
from support.graph import BEST_EFFORT, LATCHED, RELIABLE, CameraPublisher, get_stamp_ns


def test_the_subscription_follows_each_publishers_reliability(graph, waving):
    detections = graph.subscribe(Detection2DArray, "detections")

    def get_reliabilities():
        endpoints = graph.node.get_subscriptions_info_by_topic(f"{graph.namespace}/depth/image_raw")
        return [endpoint.qos_profile.reliability for endpoint in endpoints]

    for index, qos in enumerate((BEST_EFFORT, RELIABLE, BEST_EFFORT)):
        camera = CameraPublisher(graph, waving.frame, qos)
        timer = camera.start_stream()
        if index == 0:
            graph.start_node("classifier")  # the first camera starts before the node
        graph.wait_until(lambda qos=qos: get_reliabilities() == [qos.reliability])
        graph.wait_for_messages(detections, 5)
        timer.cancel()
        camera.close()
        graph.spin_for(0.5)


def test_camera_info_that_is_latched_once_is_used(graph, waving):
    camera = CameraPublisher(graph, waving.frame, info_qos=LATCHED)
    camera.publish_messages(*camera.create_messages())
    camera.start_stream(lambda image, _: (image, None))
    graph.start_node("classifier")
    assert (
        len(graph.wait_for_messages(graph.subscribe(Detection2DArray, "detections")).detections)
        == 3
    )


def test_lost_best_effort_frames_are_reported_with_the_fix(graph, waving):
    camera = CameraPublisher(graph, waving.frame, BEST_EFFORT)
    rng = np.random.default_rng(0)
    camera.start_stream(lambda image, info: (image if rng.random() < 0.3 else None, info))
    graph.start_node("classifier")
    assert (
        f"{transport.get_profile_names().variable}={transport.PROFILE}"
        in graph.wait_for_state("classifier", "losing frames").message
    )


def test_an_input_timeout_is_reported_and_its_warning_is_throttled(graph, waving):
    classifier, start_s = graph.start_node("classifier"), time.monotonic()
    status = graph.wait_for_state("classifier", "no frames")
    assert status.level == WARN
    assert f"{graph.namespace}/depth/image_raw: nothing publishes it" in status.message
    CameraPublisher(graph, waving.frame)
    graph.wait_until(
        lambda: "publisher sends nothing" in graph.wait_for_state("classifier", "no frames").message
    )
    graph.spin_for(1)
    assert 1 <= classifier.read_log().count("no frames on") <= 1 + (time.monotonic() - start_s) / 10
    assert float(graph.get_metrics("classifier")["input_age_s"]) > 2


def test_overload_keeps_the_newest_frame_and_counts_drops(graph, waving):
    camera, detections = (
        CameraPublisher(graph, waving.frame),
        graph.subscribe(Detection2DArray, "detections"),
    )
    classifier = graph.start_node("classifier")
    timer = camera.start_stream()
    graph.wait_for_messages(detections, 3)
    timer.cancel()
    graph.spin_for(0.3)
    previous_count = len(detections)
    for _ in range(200):  # far faster than detection
        camera.publish_messages(*camera.create_messages())
    graph.wait_until(lambda: get_stamp_ns(detections[-1]) == camera.stamp_ns)
    processed_count = len(detections) - previous_count
    assert processed_count < 200
    graph.wait_until(lambda: int(graph.get_metrics("classifier")["drops"]) >= 200 - processed_count)
    assert classifier.poll() is None


def test_a_stalled_subscriber_does_not_block_the_others(graph):
    graph.start_node("driver", source="demo")
    graph.start_node("classifier")
    stalled = graph.start_node(
        "classifier",
        "-r",
        "__node:=stalled",
        "-r",
        "detections:=stalled_detections",
        "-r",
        "depth/image_raw:=overlay",
    )
    graph.wait_until(lambda: graph.node.count_subscribers(f"{graph.namespace}/overlay"))
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.wait_for_messages(detections, 5)
    stalled.send_signal(signal.SIGSTOP)
    try:
        graph.wait_for_messages(detections, 90)
    finally:
        stalled.send_signal(signal.SIGCONT)
    gaps_s = np.diff([get_stamp_ns(message) for message in detections[-90:]]) / 1e9
    assert np.median(gaps_s) < 0.05  # consecutive frames of the 30 Hz clip


def test_a_looping_bag_in_simulated_time_resets_the_tracks(graph, waving):
    camera, detections = (
        CameraPublisher(graph, waving.frame),
        graph.subscribe(Detection2DArray, "detections"),
    )
    graph.start_node("classifier", use_sim_time=True)  # and /clock is never published
    camera.start_stream()
    assert graph.wait_for_messages(detections, 5).detections[0].id == "1/head"
    camera.stamp_ns -= 10**10
    assert graph.wait_for_messages(detections, 5).detections[0].id == "2/head"
    graph.wait_for_state("classifier", "detecting")


def test_a_lifecycle_manager_can_drive_both_nodes(graph):
    depth = graph.subscribe(Image, "depth/image_raw")
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.start_node("driver", autostart=False)
    graph.start_node("classifier")
    assert graph.get_lifecycle_state("driver") == "unconfigured"
    assert graph.get_lifecycle_state("classifier") == "active"
    assert not graph.change_state(
        "classifier", Transition.TRANSITION_CONFIGURE
    )  # and does not end it

    assert graph.set_parameter("driver", "source", "/no/such/bag").successful
    assert not graph.change_state("driver", Transition.TRANSITION_CONFIGURE)
    assert "does not exist" in graph.wait_for_state("driver", "unconfigured").message
    assert graph.set_parameter("driver", "source", "demo").successful
    assert graph.change_state("driver", Transition.TRANSITION_CONFIGURE)
    assert graph.change_state("driver", Transition.TRANSITION_ACTIVATE)
    for node, output in (("classifier", detections), ("driver", depth)):
        graph.wait_for_messages(detections, 3)
        assert graph.change_state(node, Transition.TRANSITION_DEACTIVATE)
        graph.spin_for(0.3)
        count = len(output)
        graph.spin_for(0.5)
        assert len(output) == count
        for step in ("CLEANUP", "CONFIGURE", "ACTIVATE"):
            assert graph.change_state(node, getattr(Transition, f"TRANSITION_{step}"))
    graph.wait_for_messages(detections, 3)
    for node in ("driver", "classifier"):
        graph.wait_until(lambda n=node: float(graph.get_metrics(n).get("rate_hz", 0)) > 1)
        assert {"latency_ms", "drops", "input_age_s"} < graph.get_metrics(node).keys()
        assert graph.change_state(node, Transition.TRANSITION_ACTIVE_SHUTDOWN)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_classifier_cleanly(graph, signal_number):
    graph.start_node("driver", source="demo")
    classifier = graph.start_node("classifier")
    graph.wait_for_messages(graph.subscribe(Detection2DArray, "detections"), 3)
    for _ in range(2):  # launch forwards the SIGINT that the terminal has already sent
        os.kill(classifier.pid, signal_number)
        time.sleep(0.02)
    assert classifier.wait(10) == 0
    assert "Traceback" not in classifier.read_log()


def test_drops_are_unknown_without_sequence_numbers():
    fast_dds, cyclone_dds = DropCounter(), DropCounter()
    for sequence_number in (5, 6, 9, 1, 3):  # the publisher restarts
        fast_dds.add_message(sequence_number)
        cyclone_dds.add_message(None)
    assert (fast_dds.count, cyclone_dds.count) == (3, None)


def test_the_classifier_does_not_import_optional_packages(graph, waving):
    CameraPublisher(graph, waving.frame).start_stream()
    classifier = graph.start_node("classifier", env={"PYTHONPROFILEIMPORTTIME": "1"})
    graph.wait_for_messages(graph.subscribe(Detection2DArray, "detections"))
    modules = set(classifier.read_log().split())
    assert "numba" in modules
    assert modules.isdisjoint({"sklearn", "cv_bridge", "tf2_ros", "hri_msgs"})


def test_the_only_camera_info_is_used_if_its_frame_and_size_match(graph, waving):
    camera = CameraPublisher(graph, waving.frame, info_topic="ir/camera_info")
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.start_node("classifier")
    for changes in ({"header": encode.create_header(0, "colour_optical")}, {"width": 640}):
        timer = camera.start_stream(lambda image, info, c=changes: (image, replace(info, **c)))
        graph.wait_until(camera.info_publisher.get_subscription_count)
        graph.spin_for(0.5)
        graph.wait_for_state("classifier", "no camera info")
        timer.cancel()
    assert detections == []
    camera.start_stream()
    assert len(graph.wait_for_messages(detections).detections) == 3
