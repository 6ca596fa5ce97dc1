"""The ROS4HRI topics (REP 155). Import it only when `publish_hri` is set."""

import random
import string
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from geometry_msgs.msg import TwistStamped
from hri_msgs.msg import BodyPosture, Gesture, IdsList, NormalizedRegionOfInterest2D, Skeleton2D
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from kinect_rf.messages import encode
from kinect_rf.nodes import hri_messages
from kinect_rf.nodes.managed import create_publisher, create_ros_header, publish_message
from kinect_rf.nodes.processed_frame import ProcessedFrame
from kinect_rf.people import Person

NAMESPACE = "/humans/bodies"
ID_PREFIX_LENGTH = 4


class BodyOutput(NamedTuple):
    topic: str
    message_class: type
    build_message: Callable[[ProcessedFrame, Person, str], Any]
    """Takes the body id too. Called only while the topic has a subscriber."""


BODY_OUTPUTS = (
    BodyOutput(
        "roi",
        NormalizedRegionOfInterest2D,
        lambda p, person, _: hri_messages.create_roi(p.header, p.frame, person),
    ),
    BodyOutput(
        "cropped",
        Image,
        lambda p, person, _: hri_messages.create_cropped_image(p.header, p.frame, person),
    ),
    BodyOutput(
        "skeleton2d",
        Skeleton2D,
        lambda p, person, _: hri_messages.create_skeleton_2d(p.header, p.frame, person),
    ),
    BodyOutput(
        "posture", BodyPosture, lambda p, person, _: hri_messages.create_posture(p.header, person)
    ),
    BodyOutput(
        "gesture", Gesture, lambda p, person, _: hri_messages.create_gesture(p.header, person)
    ),
    BodyOutput(
        "velocity",
        TwistStamped,
        lambda p, person, body_id: hri_messages.create_velocity(
            p.header, person, body_id, p.options.mirrored
        ),
    ),
)


class HriOutput:
    """Owns the publishers of each track. Its methods may be called from different threads."""

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        # Ids must be unique among all detectors, and a topic's name cannot start with a digit.
        self._id_prefix = "".join(random.choices(string.ascii_lowercase, k=ID_PREFIX_LENGTH))
        self._tracked_publisher = create_publisher(node, IdsList, f"{NAMESPACE}/tracked", 10)
        self._tf_publisher = create_publisher(node, TFMessage, "/tf", 100)
        self._publishers_by_id: dict[str, list[Publisher]] = {}
        self._last_frame_s = time.monotonic()

    def publish_frame(self, processed: ProcessedFrame) -> None:
        """Publish the visible people. An occluded track keeps its publishers."""
        result, header = processed.result, processed.header
        people = {self._get_body_id(person): person for person in result.everyone}
        with self._lock:
            self._last_frame_s = time.monotonic()
            for body_id in people.keys() - self._publishers_by_id.keys():
                self._publishers_by_id[body_id] = [
                    create_publisher(self._node, message_class, f"{NAMESPACE}/{body_id}/{topic}", 5)
                    for topic, message_class, _ in BODY_OUTPUTS
                ]
            self._publish_ids(header, list(people))
            for body_id, person in people.items():
                self._publish_body(processed, person, body_id)
            self._destroy_publishers({*people, *map(self._get_body_id, result.occluded)})

    def remove_bodies(self, min_input_age_s: float = 0) -> None:
        """Remove every body, if the last frame is at least `min_input_age_s` old."""
        with self._lock:
            if self._publishers_by_id and time.monotonic() - self._last_frame_s >= min_input_age_s:
                stamp_ns = self._node.get_clock().now().nanoseconds
                self._publish_ids(encode.create_header(stamp_ns, ""), [])
                self._destroy_publishers(set())

    def close(self) -> None:
        self._node.destroy_publisher(self._tracked_publisher)
        self._node.destroy_publisher(self._tf_publisher)

    def _get_body_id(self, person: Person) -> str:
        return f"{self._id_prefix}{person.id}"

    def _publish_ids(self, header: Any, body_ids: list[str]) -> None:
        self._tracked_publisher.publish(IdsList(header=create_ros_header(header), ids=body_ids))

    def _publish_body(self, processed: ProcessedFrame, person: Person, body_id: str) -> None:
        if self._tf_publisher.get_subscription_count():
            transforms = hri_messages.create_body_transforms(
                processed.header, person, body_id, processed.options.mirrored
            )
            publish_message(self._tf_publisher, transforms)
        for output, publisher in zip(BODY_OUTPUTS, self._publishers_by_id[body_id], strict=True):
            if publisher.get_subscription_count() and (
                message := output.build_message(processed, person, body_id)
            ):
                publish_message(publisher, message)

    def _destroy_publishers(self, retained_ids: set[str]) -> None:
        for body_id in self._publishers_by_id.keys() - retained_ids:
            for publisher in self._publishers_by_id.pop(body_id):
                self._node.destroy_publisher(publisher)
