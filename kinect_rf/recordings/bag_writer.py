"""Write frames, with their ground truth or predictions, as a ROS 2 bag."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from kinect_rf.annotation import BoxAnnotation
from kinect_rf.camera import NO_CAMERA
from kinect_rf.errors import RecordingError
from kinect_rf.files import reject_existing, write_atomically
from kinect_rf.frame import Frame
from kinect_rf.messages import annotations, encode, skeletons, typestore
from kinect_rf.people import Person
from kinect_rf.recordings.bag_storage import SUFFIXES

NAMESPACE = "/kinect_rf"
_LABEL_INFO_TOPIC = "label_info"
_INFINITE_DURATION = interfaces.QosTime(9223372036, 854775807)  # RMW_DURATION_INFINITE
_VOLATILE_QOS = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=10,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.VOLATILE,
    deadline=_INFINITE_DURATION,
    lifespan=_INFINITE_DURATION,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_INFINITE_DURATION,
    avoid_ros_namespace_conventions=False,
)
_LATCHED_QOS = _VOLATILE_QOS._replace(depth=1, durability=interfaces.QosDurability.TRANSIENT_LOCAL)


class BagWriter:
    """Each method writes one frame. `labels` is a uint8 image of the frame's size."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, interfaces.Connection] = {}

    def write_ground_truth(
        self, frame: Frame, labels: np.ndarray, people: Sequence[Person]
    ) -> None:
        """Write the parts and joints of `people`, with or without a head, under `truth/`."""
        if any(person.id is None for person in people):
            people = [replace(person, id=index) for index, person in enumerate(people, 1)]
        header = _create_header(frame)
        self._write_frame(frame, "truth/", labels, encode.create_detections(header, people))
        if any(person.joints for person in people):
            self._write_message(
                "truth/skeletons", frame, skeletons.create_skeletons(header, people)
            )

    def write_annotations(
        self,
        frame: Frame,
        labels: np.ndarray,
        boxes: Sequence[BoxAnnotation],
        frame_number: int | None = None,
    ) -> None:
        """Write `boxes` under `truth/`. `frame_number` is read back as `GroundTruth`'s."""
        header = _create_header(frame)
        self._write_frame(frame, "truth/", labels, annotations.create_annotations(header, boxes))
        if frame_number is not None:
            metadata = annotations.create_metadata(header, frame_number)
            self._write_message("truth/metadata", frame, metadata)

    def write_prediction(self, frame: Frame, labels: np.ndarray, people: Sequence[Person]) -> None:
        """Write the classifier's topics. Its `label_info` distinguishes them from ground truth."""
        header = _create_header(frame)
        if _LABEL_INFO_TOPIC not in self._connections:
            self._write_message(_LABEL_INFO_TOPIC, frame, encode.create_label_info(header))
        self._write_frame(frame, "", labels, encode.create_detections(header, people))

    def _write_frame(self, frame: Frame, prefix: str, labels: np.ndarray, detections: Any) -> None:
        header = detections.header
        if frame.camera != NO_CAMERA:
            camera_info = encode.create_camera_info(header, frame.camera, frame.depth_mm.shape)
            self._write_message("depth/camera_info", frame, camera_info)
        self._write_message("depth/image_raw", frame, encode.create_image(header, frame.depth_mm))
        self._write_message(f"{prefix}labels", frame, encode.create_image(header, labels))
        self._write_message(f"{prefix}detections", frame, detections)

    def _write_message(self, topic: str, frame: Frame, message: Any) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                f"{NAMESPACE}/{topic}",
                message.__msgtype__,
                typestore=typestore.get_message_types(),
                offered_qos_profiles=[
                    _LATCHED_QOS if topic == _LABEL_INFO_TOPIC else _VOLATILE_QOS
                ],
            )
        data = typestore.serialize_message(message)
        self._writer.write(self._connections[topic], frame.stamp_ns, data)


def _create_header(frame: Frame) -> Any:
    return encode.create_header(frame.stamp_ns, frame.frame_id)


def validate_bag_path(path: Path) -> None:
    """Raise RecordingError if `path` is named like a storage file, not a bag directory."""
    if path.suffix.lower() in SUFFIXES:
        raise RecordingError(
            f"a ROS 2 bag is a directory: name it {path.with_suffix('')}, not {path}"
        )


@contextmanager
def write_bag(path: Path) -> Iterator[BagWriter]:
    """Yield the writer of an MCAP bag, which appears at `path` only once it is complete.

    An existing `path` is an error.
    """
    validate_bag_path(path)
    reject_existing(path)
    with (
        write_atomically(path) as temporary_path,
        Writer(temporary_path, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        yield BagWriter(writer)
