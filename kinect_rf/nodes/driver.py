"""`driver_node`: publishes depth from a Kinect, from the bundled clip or from a recording."""

import contextlib
import functools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from kinect_rf.camera import KINECT_COLOUR, Camera
from kinect_rf.device import intrinsics, kinect
from kinect_rf.errors import RecordingError, SettingError
from kinect_rf.files import DEMO_CLIP
from kinect_rf.frame import FRAME_PERIOD_NS
from kinect_rf.messages import encode
from kinect_rf.nodes import replay, transforms
from kinect_rf.nodes.managed import Commit, ManagedNode, publish_message
from kinect_rf.nodes.options import DriverOptions
from kinect_rf.nodes.status import ERROR, OK, WARN, Metrics, NodeStatus, RateMonitor
from kinect_rf.nodes.subscription import LATCHED_QOS
from kinect_rf.recordings import calibration
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import Recording

QUEUE_SIZE = 10
MATCH_TIMEOUT_S = 1.0  # a subscriber need not read CameraInfo, and its QoS may be incompatible
_POLL_PERIOD_S = 0.05


class _StreamPublishers(NamedTuple):
    image: Publisher
    camera_info: Publisher


class DriverNode(ManagedNode[DriverOptions]):
    def __init__(self) -> None:
        super().__init__("driver", DriverOptions)
        self._streams = {"depth": self._create_stream_publishers("depth")}
        self._static_tf_publisher = self.create_publisher(TFMessage, "/tf_static", LATCHED_QOS)

    def _create_stream_publishers(self, stream: str) -> _StreamPublishers:
        return _StreamPublishers(
            self.create_publisher(Image, f"{stream}/image_raw", QUEUE_SIZE),
            self.create_publisher(CameraInfo, f"{stream}/camera_info", QUEUE_SIZE),
        )

    @override
    def load_resources(self) -> None:
        options = self.options
        frame_names = [options.get_frame_name(f"{n}_frame") for n in ("base", "depth", "rgb")]
        if len({*frame_names, ""}) < 4:
            raise SettingError(
                f"base_frame, depth_frame and rgb_frame need three different names; got {frame_names}"
            )
        if options.camera and options.calibration:
            raise SettingError("camera and calibration are both set: keep one")
        base_frame, self._depth_frame, self._rgb_frame = frame_names
        reader_options = options.create_reader_options()
        self._recording: Recording | None = None
        if options.source == "kinect":
            path = reader_options.calibration_path
            self._depth_camera, self._ir_camera = intrinsics.select_cameras(
                reader_options.camera,
                functools.partial(calibration.load_calibration, path) if path else None,
                options.registered,
            )
            self._kinect = kinect.Kinect(options.create_device_settings(), self._on_device_state)
            if options.video not in (*self._streams, "none"):
                self._streams[options.video] = self._create_stream_publishers(options.video)
        else:
            path = DEMO_CLIP if options.source == "demo" else Path(options.source)
            self._recording = open_recording(path, reader_options)
        header = encode.create_header(self.get_clock().now().nanoseconds, base_frame)
        publish_message(
            self._static_tf_publisher,
            transforms.create_camera_transforms(header, self._depth_frame, self._rgb_frame),
        )

    @override
    def start_processing(self) -> None:
        self._publish_monitor, self._frame_counts = RateMonitor(), Counter[str]()
        self._drop_count = self._restart_count = 0
        self._last_capture_ns: int | None = None
        self._status = NodeStatus(OK, "starting", f"opening {self.options.source}")
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_source_thread, daemon=True)
        self._thread.start()

    @override
    def stop_processing(self) -> None:
        self._stop_event.set()
        self._thread.join()

    @override
    def prepare_change(self, options: DriverOptions, changed_names: set[str]) -> Commit | None:
        if self._recording is not None:
            return None
        settings = options.create_device_settings()
        needs_motor = "led" in changed_names or (
            "tilt_deg" in changed_names and settings.tilt_deg is not None
        )
        if needs_motor and not self._kinect.has_motor:
            raise SettingError(kinect.NO_MOTOR_MESSAGE)
        return functools.partial(self._kinect.apply_settings, settings)

    @override
    def get_status(self) -> NodeStatus:
        return self._status

    @override
    def get_metrics(self) -> Metrics:
        return {
            "source": self.options.source,
            "rate_hz": self._publish_monitor.rate_hz,
            "latency_ms": self._publish_monitor.median_ms,
            "input_age_s": self._publish_monitor.age_s,
            "frames": self._publish_monitor.total_count,
            "drops": self._drop_count,
            "restarts": self._restart_count,
        }

    def _run_source_thread(self) -> None:
        try:
            if self._recording is None:
                self._run_capture_loop()
            else:
                self._run_replay_loop(self._recording)
        except Exception as error:  # a dead thread must not leave the status at OK
            self._status = NodeStatus(ERROR, "failed", str(error))

    def _on_device_state(self, state: str, message: str) -> None:
        level = OK
        if state != kinect.STREAMING:
            self._restart_count += self._status.state == kinect.STREAMING
            self._last_capture_ns, level = None, ERROR
        elif not self._kinect.has_motor and not math.isnan(self.options.tilt_deg):
            level = WARN
        self._status = NodeStatus(level, state, message)

    def _run_capture_loop(self) -> None:
        options = self.options
        depth_frame = self._rgb_frame if options.registered else self._depth_frame
        geometry = {
            "depth": (self._depth_camera, depth_frame),
            "ir": (self._ir_camera, self._depth_frame),
            "rgb": (KINECT_COLOUR, self._rgb_frame),
        }
        for frame in self._kinect.read_frames(self._stop_event):
            if frame.is_depth:
                gap_ns = frame.monotonic_ns - (self._last_capture_ns or frame.monotonic_ns)
                self._drop_count += max(round(gap_ns / FRAME_PERIOD_NS) - 1, 0)
                self._last_capture_ns = frame.monotonic_ns
            stream = "depth" if frame.is_depth else options.video
            self._publish_frame(stream, frame.pixels, *geometry[stream], frame.monotonic_ns)

    def _run_replay_loop(self, recording: Recording) -> None:
        image_topic = self._streams["depth"].image.topic_name
        flow_control = replay.FlowControl(self, image_topic, self._stop_event)
        with contextlib.closing(flow_control):
            self._wait_for_subscribers(flow_control)
            self._status = NodeStatus(OK, "replaying", f"replaying {self.options.source}")
            for frame in replay.pace_frames(
                recording,
                lambda: self.options.rate,
                lambda: self.options.is_looping,
                self._stop_event,
            ):
                is_first_frame = not self._frame_counts["depth"]
                # Readings above 65 m convert to zeros, so the classifier could not diagnose them.
                if (
                    is_first_frame
                    and not frame.depth_mm.any()
                    and (message := recording.diagnose_depth_range())
                ):
                    raise RecordingError(f"{self.options.source}: {message}")
                stamp_ns = self._publish_frame(
                    "depth", frame.depth_mm, frame.camera, self._depth_frame, time.monotonic_ns()
                )
                if self.options.is_looping:  # a loop simulates a camera, which waits for nobody
                    flow_control.close()
                elif stamp_ns is not None:
                    flow_control.wait_for_acks(stamp_ns)
        self._status = NodeStatus(WARN, "finished", "the replay has ended: set loop to repeat it")

    def _wait_for_subscribers(self, flow_control: replay.FlowControl) -> None:
        image, camera_info = self._streams["depth"]
        min_classifier_count = int(self.options.wait_for_classifier)
        subscriber = "an active classifier" if min_classifier_count else "a subscriber"
        message = f"replay starts once {image.topic_name} has {subscriber}"
        self._status = NodeStatus(OK, "waiting", message)

        def is_ready() -> bool:
            return (
                image.get_subscription_count() > 0
                and flow_control.count_classifiers() >= min_classifier_count
                and flow_control.are_classifiers_subscribed()
            )

        def is_fully_matched() -> bool:
            return camera_info.get_subscription_count() > 0 and all(
                publisher.get_subscription_count() >= self.count_subscribers(publisher.topic_name)
                for publisher in (image, camera_info)
            )

        self._wait_until(is_ready, math.inf)
        self._wait_until(is_fully_matched, MATCH_TIMEOUT_S)

    def _wait_until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition() and time.monotonic() < deadline_s:
            if self._stop_event.wait(_POLL_PERIOD_S):
                return

    def _publish_frame(
        self, stream: str, pixels: np.ndarray, camera: Camera, frame_id: str, capture_ns: int
    ) -> int | None:
        """Return the frame's stamp, or None if `frame_skip` drops it. `capture_ns` is monotonic."""
        self._frame_counts[stream] += 1
        if (self._frame_counts[stream] - 1) % (self.options.frame_skip + 1):
            return None
        stamp_ns = max(self.get_clock().now().nanoseconds - (time.monotonic_ns() - capture_ns), 0)
        header, publishers = encode.create_header(stamp_ns, frame_id), self._streams[stream]
        camera_info = _create_camera_info(camera, camera.crop, pixels.shape)
        publish_message(publishers.camera_info, replace(camera_info, header=header))
        encoding = "rgb8" if stream == "rgb" else None
        publish_message(publishers.image, encode.create_image(header, pixels, encoding))
        if stream == "depth":
            self._publish_monitor.add_event((time.monotonic_ns() - capture_ns) / 1e6)
        return stamp_ns


@functools.lru_cache(4)
def _create_camera_info(camera: Camera, _crop: object, shape: tuple[int, ...]) -> Any:
    """Return a CameraInfo with no header. `_crop` is in the cache key, as cameras compare without it."""
    return encode.create_camera_info(None, camera, shape)
