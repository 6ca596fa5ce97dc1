"""Replay a recording at the pace of its stamps, with flow control from the classifiers."""

import math
import threading
import time
from collections.abc import Callable, Iterator

from builtin_interfaces.msg import Time
from rclpy.node import Node

from kinect_rf.frame import FRAME_PERIOD_NS, Frame
from kinect_rf.messages import typestore
from kinect_rf.nodes.subscription import PollingSubscription
from kinect_rf.recordings.source import Recording

MAX_GAP_S = 1.0  # a longer gap between stamps is shortened to this
MAX_LAG_S = 0.02  # after a longer stall, the schedule restarts instead of catching up
ACK_TIMEOUT_S = 10.0
_POLL_PERIOD_S = 0.1
_ACK_TYPE = "builtin_interfaces/msg/Time"


def get_ack_topic(image_topic: str) -> str:
    """Return the hidden topic on which a classifier publishes the stamp of each processed frame."""
    return f"{image_topic}/_ack"


def pace_frames(
    recording: Recording,
    get_rate: Callable[[], float],
    is_looping: Callable[[], bool],
    stop_event: threading.Event,
) -> Iterator[Frame]:
    """Yield each frame when it is due, at `get_rate()` times the recorded speed."""
    due_s, previous_stamp_ns = time.monotonic(), math.inf
    while True:
        for frame in recording:
            gap_ns = frame.stamp_ns - previous_stamp_ns
            due_s += min((gap_ns if gap_ns > 0 else FRAME_PERIOD_NS) / 1e9, MAX_GAP_S) / get_rate()
            due_s, previous_stamp_ns = max(due_s, time.monotonic() - MAX_LAG_S), frame.stamp_ns
            if stop_event.wait(max(due_s - time.monotonic(), 0)):
                return
            yield frame
        if not is_looping():
            return


class FlowControl:
    """Delays a replay until every classifier has processed the last frame. Use it from one thread.

    A classifier queues one frame, so without this it would skip frames on a loaded machine.
    """

    def __init__(self, node: Node, image_topic: str, stop_event: threading.Event) -> None:
        self._acks = PollingSubscription(node, get_ack_topic(image_topic), {_ACK_TYPE: Time}, 100)
        self._node, self._image_topic, self._stop_event = node, image_topic, stop_event

    def count_classifiers(self) -> int:
        """Return the number of active classifiers on the image topic, and subscribe to them."""
        self._acks.match_publishers()
        return len(self._acks.publisher_types)

    def are_classifiers_subscribed(self) -> bool:
        """Return whether every active classifier has subscribed to the image topic."""
        classifiers, subscribers = (
            {(endpoint.node_namespace, endpoint.node_name) for endpoint in endpoints}
            for endpoints in (
                self._node.get_publishers_info_by_topic(self._acks.topic),
                self._node.get_subscriptions_info_by_topic(self._image_topic),
            )
        )
        return classifiers <= subscribers

    def wait_for_acks(self, stamp_ns: int) -> None:
        """Return once each has acknowledged the frame `stamp_ns`, or after `ACK_TIMEOUT_S`."""
        ack_count, deadline_s = 0, time.monotonic() + ACK_TIMEOUT_S
        while ack_count < self.count_classifiers() and time.monotonic() < deadline_s:
            if self._stop_event.is_set():
                return
            self._acks.wait_for_message(_POLL_PERIOD_S)
            while ack := self._acks.take_message():
                stamp = typestore.deserialize_message(ack.data, _ACK_TYPE)
                ack_count += stamp.sec * 10**9 + stamp.nanosec == stamp_ns

    def close(self) -> None:
        """Unsubscribe, so that the classifiers publish no acknowledgements."""
        self._acks.close()
