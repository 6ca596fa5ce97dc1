"""A polled subscription that adopts the type and the QoS of its topic's publishers."""

import time
from collections.abc import Mapping

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from kinect_rf.nodes.rclpy_internals import RawMessage, RawSubscription

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class PollingSubscription:
    """Subscribes once `match_publishers` finds a publisher. Use it from one thread."""

    def __init__(
        self, node: Node, topic: str, message_classes: Mapping[str, type], queue_size: int
    ) -> None:
        """`topic` is fully resolved. `message_classes` are the accepted ones, by type name."""
        self._node, self._message_classes, self._queue_size = node, message_classes, queue_size
        self.topic = topic
        self.publisher_types: list[str] = []
        """The type name of each publisher, as of the last `match_publishers`."""
        self.message_type, self.is_reliable, self._is_latched = "", False, False
        self._subscription: RawSubscription | None = None

    def match_publishers(self) -> None:
        """Subscribe, or subscribe again, with the strongest QoS that every publisher offers."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self.publisher_types = [publisher.topic_type for publisher in publishers]
        message_type = next((t for t in self._message_classes if t in self.publisher_types), None)
        if message_type is None:
            return
        offers = [p.qos_profile for p in publishers if p.topic_type == message_type]
        is_reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        is_latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        profile = message_type, is_reliable, is_latched
        if profile == (self.message_type, self.is_reliable, self._is_latched):
            return
        self.close()
        self.message_type, self.is_reliable, self._is_latched = profile
        qos = QoSProfile(depth=self._queue_size)  # reliable and volatile
        if not is_reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if is_latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        message_class = self._message_classes[message_type]
        self._subscription = RawSubscription(self._node, message_class, self.topic, qos)

    def wait_for_message(self, timeout_s: float) -> None:
        if self._subscription:
            self._subscription.wait_for_message(timeout_s)
        else:
            time.sleep(timeout_s)

    def take_message(self) -> RawMessage | None:
        return self._subscription.take_message() if self._subscription else None

    def close(self) -> None:
        """Unsubscribe until the next `match_publishers`."""
        if self._subscription:
            self._subscription.close()
            self._subscription, self.message_type = None, ""
