"""`classifier_node`: runs a `Pipeline` on a depth topic, and publishes the topics in `OUTPUTS`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from vision_msgs.msg import LabelInfo

from kinect_rf.detector import Detector
from kinect_rf.errors import ModelError, SettingError
from kinect_rf.frame import Frame
from kinect_rf.gestures.hough import HoughForest
from kinect_rf.gestures.model_file import load_gestures
from kinect_rf.messages import encode
from kinect_rf.nodes.camera_input import INPUT_TIMEOUT_S, CameraInput
from kinect_rf.nodes.managed import Commit, ManagedNode, create_publisher, publish_message
from kinect_rf.nodes.options import ClassifierOptions
from kinect_rf.nodes.outputs import LABEL_NAMES_BY_TOPIC, OUTPUTS
from kinect_rf.nodes.processed_frame import ProcessedFrame
from kinect_rf.nodes.status import OK, Metrics, NodeStatus, RateMonitor
from kinect_rf.nodes.subscription import LATCHED_QOS
from kinect_rf.pipeline import Pipeline

if TYPE_CHECKING:
    from kinect_rf.nodes.camera_pose_input import CameraPoseInput
    from kinect_rf.nodes.hri_output import HriOutput


class ClassifierNode(ManagedNode[ClassifierOptions]):
    def __init__(self) -> None:
        super().__init__("classifier", ClassifierOptions)
        self._outputs = [
            (output, create_publisher(self, output.message_class, output.topic, output.queue_size))
            for output in OUTPUTS
        ]
        self._label_info_publishers = {
            topic: self.create_publisher(LabelInfo, topic, LATCHED_QOS)
            for topic in LABEL_NAMES_BY_TOPIC
        }
        self._pipeline: Pipeline | None = None
        self._pose_input: CameraPoseInput | None = None
        self._hri_output: HriOutput | None = None

    @override
    def load_resources(self) -> None:
        options = self.options
        if options.target_frame:
            _require_package("tf2_ros", "target_frame", "tf2-ros-py")
        if options.publish_hri:
            _require_package("hri_msgs", "publish_hri", "hri-msgs")
        gestures, detector = _load_gestures(options), _load_detector(options)
        self._pipeline = self._pipeline or Pipeline(detector)  # so that no id is ever reused
        self._pipeline.detector = detector
        self._pipeline.load_gestures(gestures)
        if options.publish_hri and not self._hri_output:
            from kinect_rf.nodes.hri_output import HriOutput

            self._hri_output = HriOutput(self)
        header = encode.create_header(self.get_clock().now().nanoseconds, "")
        for topic, publisher in self._label_info_publishers.items():
            publish_message(
                publisher, encode.create_label_info(header, LABEL_NAMES_BY_TOPIC[topic])
            )

    @override
    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return_code = super().on_cleanup(state)
        if self._hri_output:
            self._hri_output.close()
            self._hri_output = None
        return return_code

    @override
    def start_processing(self) -> None:
        if self.options.target_frame:
            from kinect_rf.nodes.camera_pose_input import CameraPoseInput

            self._pose_input = CameraPoseInput(self, self.options.target_frame)
        self._latency_monitor, self._person_count = RateMonitor(), 0
        self._input = CameraInput(self, self._process_frame)
        self._configure_input()
        self._input.open()

    @override
    def stop_processing(self) -> None:
        self._input.close()
        if self._pose_input:
            self._pose_input.close()
            self._pose_input = None
        if self._hri_output:
            self._hri_output.remove_bodies()

    @override
    def poll_workers(self) -> None:
        self._input.raise_thread_error()
        if self._hri_output:
            self._hri_output.remove_bodies(INPUT_TIMEOUT_S)

    @override
    def prepare_change(self, options: ClassifierOptions, changed_names: set[str]) -> Commit:
        pipeline = self._pipeline
        assert pipeline
        detector = _load_detector(options) if "model" in changed_names else pipeline.detector
        gestures = _load_gestures(options) if "gestures" in changed_names else None

        def commit_change() -> None:
            detector.settings, pipeline.detector = options, detector
            if "gestures" in changed_names:
                pipeline.load_gestures(gestures)
            if self.is_active:
                self._configure_input()

        return commit_change

    def _configure_input(self) -> None:
        self._input.camera_override = self.options.parse_camera()
        self._input.depth_scale = self.options.depth_scale or None

    @override
    def get_status(self) -> NodeStatus:
        status = self._input.get_status()
        if status.level == OK and self._pose_input:
            return self._pose_input.get_status() or status
        return status

    @override
    def get_metrics(self) -> Metrics:
        return {
            "rate_hz": self._latency_monitor.rate_hz,
            "latency_ms": self._latency_monitor.median_ms,
            "work_ms": self._input.processing_monitor.median_ms,
            "input_age_s": self._input.image_monitor.age_s,
            "frames": self._latency_monitor.total_count,
            "drops": self._input.drop_counter.count,
            "refused": self._input.rejected_count,
            "people": self._person_count,
            "model": self.options.model or "bundled",
        }

    def _process_frame(self, frame: Frame) -> int:
        assert self._pipeline
        options, clock, camera_pose = self.options, self.get_clock(), None
        if pose_input := self._pose_input:
            camera_pose = pose_input.look_up_pose(
                frame.frame_id, frame.stamp_ns, options.transform_timeout_s, options.mirrored
            )
            if camera_pose is None and pose_input.has_recent_pose(frame.stamp_ns):
                return self._person_count  # a frame with no pose would end every track
        has_tracking_frame = camera_pose is not None or not pose_input
        outputs = [
            (output, publisher)
            for output, publisher in self._outputs
            if publisher.get_subscription_count()
            and (has_tracking_frame or not output.is_in_tracking_frame)
        ]
        stamp_ns = frame.stamp_ns or clock.now().nanoseconds  # some cameras leave it at zero
        needs_labels = any(output.needs_labels for output, _ in outputs)
        result = self._pipeline.process(
            frame.depth_mm, frame.camera, stamp_ns / 1e9, camera_pose, needs_labels
        )
        latency_ms = (clock.now().nanoseconds - stamp_ns) / 1e6
        processed = ProcessedFrame(frame, result, options, camera_pose)
        for output, publisher in outputs:
            for message in _to_list(output.build_message(processed)):
                publish_message(publisher, message)
        if self._hri_output:
            self._hri_output.publish_frame(processed)
        self._latency_monitor.add_event(latency_ms)
        self._person_count = len(result.everyone)
        return self._person_count


def _to_list(messages: Any) -> list[Any]:
    return messages if isinstance(messages, list) else [messages] if messages else []


def _require_package(module_name: str, parameter_name: str, debian_suffix: str) -> None:
    try:
        importlib.import_module(module_name)
    except ImportError as error:
        raise SettingError(
            f"{parameter_name} needs {module_name} ({error}): "
            f"sudo apt install ros-$ROS_DISTRO-{debian_suffix}"
        ) from None


def _load_detector(options: ClassifierOptions) -> Detector:
    detector = Detector(options.model or None, options)
    if detector.is_mask:
        raise ModelError(
            f"{options.model} is a mask model, which has no 3D: run it on files with `kinect-rf detect`"
        )
    return detector


def _load_gestures(options: ClassifierOptions) -> HoughForest | None:
    """Return the validated forest, so that applying it reads no file; None if there is none."""
    return load_gestures(Path(options.gestures).expanduser()) if options.gestures else None
