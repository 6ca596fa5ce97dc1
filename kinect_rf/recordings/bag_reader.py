"""The topics and messages of a ROS 1 or ROS 2 bag, complete or not."""

import logging
import struct
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags import rosbag1
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from kinect_rf.errors import RecordingError
from kinect_rf.messages import typestore
from kinect_rf.recordings import bag_storage

_DEPTH_UNITS = struct.Struct("<f")


class SerializedMessage(NamedTuple):
    topic: str
    arrival_ns: int
    data: bytes


class BagReader:
    """Reads the storage files directly, so it needs no metadata and no ROS 2 type definitions."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.losses: list[str] = []
        """A description of each part of the bag that is missing."""
        self.message_counts: Counter[str] = Counter()
        self.message_types: dict[str, str] = {}
        """By topic, for the topics that have messages."""
        self._ros1_types = get_typestore(Stores.EMPTY) if bag_storage.is_ros1_bag(path) else None
        self._ros1_definitions: dict[str, str] = {}
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        with self._report_damage():
            readers = self._open_readers(stack)
            for reader in readers:
                self._index_topics(reader)
        self._readers = [reader for reader in readers if reader.message_count]
        for loss in self.losses:
            logging.getLogger(__name__).warning("%s: %s", path, loss)

    def list_topics(self, *message_types: str) -> list[str]:
        """Return the sorted topics that have one of `message_types`."""
        return sorted(t for t, name in self.message_types.items() if name in message_types)

    def get_time_range_ns(self) -> tuple[int, int]:
        """Return the first time of arrival, and one past the last."""
        return min(r.start_time for r in self._readers), max(r.end_time for r in self._readers)

    def read_serialized_messages(
        self, topics: Collection[str], start_ns: int | None = None, stop_ns: int | None = None
    ) -> Iterator[SerializedMessage]:
        """Yield the messages on `topics` that arrived in [`start_ns`, `stop_ns`), in that order."""
        with self._report_damage():
            message_count = 0
            for reader in self._readers:
                if connections := [c for c in reader.connections if c.topic in topics]:
                    for source, arrival_ns, data in reader.messages(connections, start_ns, stop_ns):
                        message_count += 1
                        yield SerializedMessage(source.topic, arrival_ns, data)
            expected_count = sum(self.message_counts[topic] for topic in set(topics))
            if start_ns is None and stop_ns is None and message_count < expected_count:
                raise ValueError(f"{message_count} of {expected_count} indexed messages exist")

    def read_messages(
        self, topics: Collection[str], start_ns: int | None = None, stop_ns: int | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """Yield the topic, the time of arrival and the message, as `read_serialized_messages`."""
        for topic, arrival_ns, data in self.read_serialized_messages(topics, start_ns, stop_ns):
            yield topic, arrival_ns, self.deserialize_message(topic, data)

    def read_first_message(self, topic: str) -> Any:
        """Return the earliest message on `topic`, which must be in `message_types`."""
        return next(self.read_messages([topic]))[2]

    def deserialize_message(self, topic: str, data: bytes) -> Any:
        """Return the message whose stored bytes are `data`."""
        message_type = self.message_types[topic]
        with self._report_damage():
            if self._ros1_types:
                return self._deserialize_ros1(self._ros1_types, message_type, data)
            if data[:4] == zstandard.FRAME_HEADER:  # compressed by message; CDR starts with 0
                data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            return typestore.deserialize_message(data, message_type)

    def create_damage_error(self, cause: object) -> RecordingError:
        """Return the error that reports this bag as damaged."""
        return RecordingError(f"the bag {self.path} is damaged ({cause}): copy or record it again")

    def _open_readers(self, stack: ExitStack) -> list[Any]:
        if self._ros1_types:
            return [stack.enter_context(rosbag1.Reader(self.path))]
        files = bag_storage.list_storage_files(self.path, self.losses)
        return [bag_storage.open_storage_file(file, stack, self.losses) for file in files]

    def _index_topics(self, reader: Any) -> None:
        connections = [connection for connection in reader.connections if connection.msgcount]
        if sum(connection.msgcount for connection in connections) != reader.message_count:
            raise ValueError("its message counts disagree")
        for connection in connections:
            self.message_counts[connection.topic] += connection.msgcount
            self.message_types[connection.topic] = connection.msgtype
            if self._ros1_types:
                self._ros1_definitions[connection.msgtype] = connection.msgdef.data

    def _deserialize_ros1(self, types: Any, message_type: str, data: bytes) -> Any:
        # Definitions are parsed on demand, so a malformed one on an unused topic does no harm.
        if definition := self._ros1_definitions.pop(message_type, None):
            types.register(get_types_from_msg(definition, message_type))
        try:
            return types.deserialize_ros1(data, message_type)
        except SerdeError:
            if message_type != typestore.IMAGE:
                raise
        # librealsense appends the unit in metres, which its embedded definition does not declare.
        message = types.deserialize_ros1(data[: -_DEPTH_UNITS.size], message_type)
        (message.depth_units,) = _DEPTH_UNITS.unpack(data[-_DEPTH_UNITS.size :])
        return message

    @contextmanager
    def _report_damage(self) -> Iterator[None]:
        try:
            yield
        except (RecordingError, PermissionError):
            raise
        except Exception as error:  # each storage and compression library has its own errors
            raise self.create_damage_error(str(error) or type(error).__name__) from error
