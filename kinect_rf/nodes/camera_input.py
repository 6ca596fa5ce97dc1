"""Depth frames from any camera's topics, and the diagnosis of missing or unusable ones."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from kinect_rf import depth
from kinect_rf.camera import Camera
from kinect_rf.errors import FrameError
from kinect_rf.frame import Frame
from kinect_rf.messages import decode, typestore
from kinect_rf.nodes import replay, transport
from kinect_rf.nodes.camera_info_input import CAMERA_INFO_TOPIC, STAMP_END, CameraInfoInput
from kinect_rf.nodes.status import ERROR, OK, WARN, WINDOW_S, DropCounter, NodeStatus, RateMonitor
from kinect_rf.nodes.subscription import LATCHED_QOS, PollingSubscription

IMAGE_TOPIC = "depth/image_raw"
INPUT_TIMEOUT_S = 2.0
IDLE_MATCH_PERIOD_S = 0.25  # between queries of the graph for publishers
STREAMING_MATCH_PERIOD_S = 1.0
_IMAGE_CLASSES = {typestore.IMAGE: Image, typestore.COMPRESSED_IMAGE: CompressedImage}


class CameraInput:
    """Between `open` and `close`, calls `on_frame` on its own thread.

    `on_frame` returns the number of people in the frame.
    """

    def __init__(self, node: Node, on_frame: Callable[[Frame], int]) -> None:
        self.camera_override: Camera | None = None
        self.depth_scale: float | None = None
        self.image_monitor, self.processing_monitor = RateMonitor(), RateMonitor()
        self.drop_counter, self.rejected_count = DropCounter(), 0
        self._node, self._on_frame = node, on_frame
        self._pending_image: bytes | None = None  # the newest image, until its camera is known
        self._rejection_reason, self._last_rejection_s = "", -WINDOW_S
        self._last_empty_image: tuple[np.ndarray, float | None] | None = None  # with its scale
        self._start_s, self._last_person_s = time.monotonic(), -WINDOW_S
        self._stop_event, self._executor = threading.Event(), ThreadPoolExecutor(1)
        image_topic = node.resolve_topic_name(IMAGE_TOPIC)
        # With a queue of one, the newest frame replaces the others and latency cannot accumulate.
        self._images = PollingSubscription(node, image_topic, _IMAGE_CLASSES, 1)
        self._camera_info = CameraInfoInput(node, image_topic)

    def open(self) -> None:
        ack_topic = replay.get_ack_topic(self._images.topic)
        self._ack_publisher = self._node.create_publisher(Time, ack_topic, LATCHED_QOS)
        self._future = self._executor.submit(self._run_receive_loop)

    def raise_thread_error(self) -> None:
        """Raise the exception that ended the thread, if any."""
        if self._future.done():
            self._future.result()

    def close(self) -> None:
        self._stop_event.set()
        self._executor.shutdown()
        self._images.close()
        self._camera_info.close()
        self._node.destroy_publisher(self._ack_publisher)

    def _run_receive_loop(self) -> None:
        last_match_s, is_streaming = -STREAMING_MATCH_PERIOD_S, False
        while not self._stop_event.is_set():
            match_period_s = STREAMING_MATCH_PERIOD_S if is_streaming else IDLE_MATCH_PERIOD_S
            if time.monotonic() - last_match_s >= match_period_s:
                self._camera_info.match_publishers(allow_fallback=bool(self._pending_image))
                self._images.match_publishers()
                last_match_s = time.monotonic()
            self._images.wait_for_message(IDLE_MATCH_PERIOD_S)
            image = self._images.take_message()  # first, so that its CameraInfo is queued too
            has_new_info = self._camera_info.take_messages()
            if image:
                self.image_monitor.add_event()
                self.drop_counter.add_message(image.sequence_number)
                self._process_image(image.data)
            elif self._pending_image and (has_new_info or self.camera_override):
                self._process_image(self._pending_image)
            is_streaming = bool(image) and not self._pending_image

    def _process_image(self, data: bytes) -> None:
        start_s, depth_scale = time.monotonic(), self.depth_scale
        try:
            message = typestore.deserialize_message(data, self._images.message_type)
            pixels, frame_id = decode.read_pixels(message), message.header.frame_id
            depth_mm = depth.to_millimetres(pixels, depth_scale)
            if camera := self.camera_override:
                camera.validate_image_shape(depth_mm.shape)
            elif not (camera := self._camera_info.get_camera(depth_mm.shape, frame_id)):
                self._pending_image = data
                return
            if self._on_frame(Frame(depth_mm, camera, decode.get_stamp_ns(message), frame_id)):
                self._last_person_s, self._last_empty_image = start_s, None
            else:
                self._last_empty_image = pixels, depth_scale
            self.processing_monitor.add_event((time.monotonic() - start_s) * 1000)
        except FrameError as error:
            self.rejected_count += 1
            self._rejection_reason, self._last_rejection_s = str(error), start_s
        self._pending_image = None
        if self._ack_publisher.get_subscription_count():
            self._ack_publisher.publish(data[:STAMP_END])  # a serialized Time

    def get_status(self) -> NodeStatus:
        topic, now_s = self._images.topic, time.monotonic()
        has_settled = now_s - self._start_s > INPUT_TIMEOUT_S
        if has_settled and (message := self._diagnose_frame_loss()):
            return NodeStatus(WARN, "losing frames", message)
        if self.image_monitor.age_s > INPUT_TIMEOUT_S:
            return NodeStatus(
                WARN, "no frames", f"no frames on {topic}: {self._diagnose_timeout()}"
            )
        if self._pending_image and has_settled:
            message = (
                f"frames arrive, but no CameraInfo on {self._camera_info.topic}: remap "
                f"{CAMERA_INFO_TOPIC} (camera_info_topic), or set the camera parameter to fx,fy,cx,cy"
            )
            return NodeStatus(WARN, "no camera info", message)
        if now_s - self._last_rejection_s < WINDOW_S:
            message = f"a frame on {topic} is rejected: {self._rejection_reason}"
            return NodeStatus(ERROR, "refusing frames", message)
        if not self.processing_monitor.total_count:
            return NodeStatus(OK, "starting", f"waiting for frames on {topic}")
        if now_s - self._last_person_s > WINDOW_S and (image := self._last_empty_image):
            pixels, scale = image
            if message := depth.diagnose_depth_range(depth.sample_readings_m(pixels, scale), scale):
                return NodeStatus(WARN, "readings out of range", f"{topic}: {message}")
        return NodeStatus(OK, "detecting", f"detecting people on {topic}")

    def _diagnose_frame_loss(self) -> str | None:
        """Compare the rates of images and of CameraInfo, which is too small to be lost."""
        if not self._images.message_type or self._images.is_reliable:
            return None
        image_rate_hz, info_rate_hz = self.image_monitor.rate_hz, self._camera_info.monitor.rate_hz
        is_overloaded = info_rate_hz * self.processing_monitor.median_ms > 700  # the queue drops
        if is_overloaded or info_rate_hz - image_rate_hz <= max(0.1 * info_rate_hz, 1.5):
            return None
        return (
            f"{self._images.topic} is best effort and loses frames in transport ({image_rate_hz:.0f} "
            f"images a second for {info_rate_hz:.0f} CameraInfo): {transport.describe_frame_loss_fix()}"
        )

    def _diagnose_timeout(self) -> str:
        publisher_types = set(self._images.publisher_types)
        if not publisher_types:
            return "nothing publishes it; start the camera, or check depth_topic and ROS_DOMAIN_ID"
        if publisher_types.isdisjoint(_IMAGE_CLASSES):
            return f"its type is {', '.join(publisher_types)}; set depth_topic to a depth image"
        return "its publisher sends nothing; see the camera driver's log and diagnostics"
