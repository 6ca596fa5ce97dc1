"""Downstream consumers: cv_bridge, the examples and RViz."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection3DArray

from kinect_rf import Pipeline
from kinect_rf.files import DEMO_CLIP
from kinect_rf.messages import encode
from kinect_rf.messages.people import create_people
from kinect_rf.messages.skeletons import create_skeletons
from kinect_rf.nodes.managed import publish_message
from kinect_rf.visualization import overlay
from support import ROOT, require_dependency
from support.people import create_standing_person

# Debian's cv_bridge is built for the system's Python, so it runs there.
CV_BRIDGE = """
import json, sys, numpy, cv_bridge, sensor_msgs.msg
message = sensor_msgs.msg.Image(**json.loads(sys.argv[1]), data=sys.stdin.buffer.read())
numpy.save(sys.argv[3], cv_bridge.CvBridge().imgmsg_to_cv2(message, sys.argv[2]))
"""


def test_cv_bridge_reads_our_images_to_the_same_pixels(graph, detector, waving, tmp_path):
    require_dependency(
        Path("/usr/lib/python3/dist-packages/cv_bridge").exists(), "python3-cv-bridge"
    )
    encodings = {"depth/image_raw": "16UC1", "labels": "mono8", "overlay": "bgr8"}
    messages_by_topic = {topic: graph.subscribe(Image, topic) for topic in encodings}
    graph.start_node("classifier")
    graph.wait_until(lambda: graph.get_metrics("classifier"))  # it has discovered the probe
    graph.start_node("driver", source=DEMO_CLIP / "000.png", wait_for_classifier=True, loop=True)
    graph.wait_until(lambda: all(messages_by_topic.values()))
    depth_mm = cv2.imread(str(DEMO_CLIP / "000.png"), cv2.IMREAD_UNCHANGED)
    result = Pipeline(detector).process(depth_mm, waving.frame.camera, 0)
    overlay_image = overlay.draw_overlay(depth_mm, result, waving.frame.camera)
    for (topic, encoding), expected in zip(
        encodings.items(), (depth_mm, result.labels, overlay_image), strict=True
    ):
        message = messages_by_topic[topic][0]
        fields = {
            name: getattr(message, name)
            for name in ("height", "width", "encoding", "is_bigendian", "step")
        }
        command = [
            "/usr/bin/python3",
            "-c",
            CV_BRIDGE,
            json.dumps(fields),
            encoding,
            tmp_path / "read.npy",
        ]
        subprocess.run(command, input=bytes(message.data), env={}, check=True)
        assert np.array_equal(np.load(tmp_path / "read.npy"), expected)


def test_the_rviz_config_shows_topics_that_exist(graph):
    manager = yaml.safe_load((ROOT / "config/detect.rviz").read_text())["Visualization Manager"]
    display_types = {
        d["Topic"]["Value"]: d["Class"].split("/")[1] for d in manager["Displays"] if "Topic" in d
    }
    graph.start_node("classifier")
    assert len(display_types) == 5
    for topic, display_type in display_types.items():
        (publisher,) = graph.wait_until(
            lambda t=topic: graph.node.get_publishers_info_by_topic(f"{graph.namespace}/{t}")
        )
        assert publisher.topic_type.endswith(f"/{display_type}")


def test_the_skeletons_example_prints_people_and_visible_joints(graph):
    header, person = (
        encode.create_header(1, "optical"),
        create_standing_person(id=7, posture="standing"),
    )
    messages = {
        "people": create_people(header, [person]),
        "skeletons": create_skeletons(header, [person]),
    }
    remappings = [
        arg
        for topic in messages
        for arg in ("-r", f"/kinect_rf/{topic}:={graph.namespace}/{topic}")
    ]
    example = graph.start_process(
        [sys.executable, ROOT / "examples/skeletons.py", "--ros-args", *remappings]
    )
    publishers = {
        topic: graph.node.create_publisher(Detection3DArray, topic, 1) for topic in messages
    }
    graph.node.create_timer(
        0.1, lambda: [publish_message(publishers[t], m) for t, m in messages.items()]
    )
    graph.wait_until(lambda: "7 (person, standing) is at a depth of 2.00 m" in example.read_log())
    graph.wait_until(lambda: "7 has visible joints: head, neck, pelvis," in example.read_log())
    assert "ankle" not in example.read_log()
