"""The CameraInfo of a depth topic."""

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from kinect_rf.camera import Camera
from kinect_rf.errors import FrameError
from kinect_rf.messages import decode, typestore
from kinect_rf.nodes.status import RateMonitor
from kinect_rf.nodes.subscription import PollingSubscription

CAMERA_INFO_TOPIC = "depth/camera_info"
STAMP_END = 12  # the byte offset of frame_id in a serialized message that starts with a header


class CameraInfoInput:
    """Reads the remapped topic, or else the image topic's sibling. Use it from one thread.

    If the sibling has no publisher, the graph's only CameraInfo topic is used instead, provided
    that its frame and size are the image's.
    """

    def __init__(self, node: Node, image_topic: str) -> None:
        self._node, self._image_topic = node, image_topic
        self.topic = node.resolve_topic_name(CAMERA_INFO_TOPIC)
        self._is_remapped = self.topic != node.resolve_topic_name(
            CAMERA_INFO_TOPIC, only_expand=True
        )
        if not self._is_remapped:
            self.topic = decode.get_camera_info_topic(image_topic)
        self.monitor = RateMonitor()
        self._subscribe(self.topic)

    def _subscribe(self, topic: str) -> None:
        message_classes = {typestore.CAMERA_INFO: CameraInfo}
        self._subscription = PollingSubscription(self._node, topic, message_classes, 100)
        self._data = b""
        self._cache: dict[tuple[bytes, tuple[int, ...], str], Camera | None] = {}

    def match_publishers(self, allow_fallback: bool) -> None:
        """Update the subscription. `allow_fallback` says that frames are waiting for a camera."""
        topic = self._subscription.topic
        if topic != self.topic and self._node.count_publishers(self.topic):
            topic = self.topic
        elif allow_fallback and not self._is_remapped:
            topic = self._find_only_topic() or self.topic
        if topic != self._subscription.topic:
            self._subscription.close()
            self._subscribe(topic)
        self._subscription.match_publishers()

    def _find_only_topic(self) -> str | None:
        topics = [
            topic
            for topic, message_types in self._node.get_topic_names_and_types()
            if typestore.CAMERA_INFO in message_types and self._node.count_publishers(topic)
        ]
        return topics[0] if len(topics) == 1 else None

    def take_messages(self) -> bool:
        """Keep the newest queued message, and return whether there was one."""
        previous_count = self.monitor.total_count
        while message := self._subscription.take_message():
            self.monitor.add_event()
            self._data = message.data
        return self.monitor.total_count > previous_count

    def get_camera(self, shape: tuple[int, ...], frame_id: str) -> Camera | None:
        """Return the camera of an image of that `shape` and `frame_id`; None if it is unknown.

        Raises FrameError if the CameraInfo is invalid for the image.
        """
        if not self._data:
            return None
        if (key := (self._data[STAMP_END:], shape, frame_id)) not in self._cache:
            self._cache = {key: self._decode_camera(shape, frame_id)}
        return self._cache[key]

    def _decode_camera(self, shape: tuple[int, ...], frame_id: str) -> Camera | None:
        is_fallback = self._subscription.topic != self.topic
        try:
            info = typestore.deserialize_message(self._data, typestore.CAMERA_INFO)
            if is_fallback and not (frame_id and info.header.frame_id == frame_id and info.width):
                return None
            return decode.read_camera(info, shape, self._image_topic)
        except FrameError as error:
            if is_fallback:
                return None
            raise FrameError(
                f"{self.topic}: {error}; calibrate the camera, or set the camera parameter to "
                "fx,fy,cx,cy"
            ) from None

    def close(self) -> None:
        self._subscription.close()
