"""The depth frames in a bag."""

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.errors import FrameError, RecordingError, SettingError
from kinect_rf.frame import Frame
from kinect_rf.messages import decode
from kinect_rf.messages.decode import get_stamp_ns
from kinect_rf.recordings import bag_topics
from kinect_rf.recordings.bag_reader import BagReader
from kinect_rf.recordings.source import CAMERA_OPTION_HINT, ReaderOptions, Recording

_READ_WINDOW_NS = 10**9  # an upper bound on a seek spares the reader every later chunk


class _ImageWithInfo(NamedTuple):
    arrival_ns: int
    image: Any
    camera_info: Any


class BagRecording(Recording):
    """A frame's key is its time of arrival."""

    def __init__(self, path: Path, options: ReaderOptions) -> None:
        self.reader, self._options = BagReader(path), options
        self.topic = bag_topics.select_depth_topic(self.reader, options)
        self._depth_units = bag_topics.read_viewer_depth_units(self.reader, self.topic)
        self._get_camera_override = functools.lru_cache(options.get_camera_override)
        self._topics, self._first_info = [self.topic], None
        if not options.overrides_camera:
            info_topic = bag_topics.select_camera_info_topic(
                self.reader, self.topic, options.camera_info_topic
            )
            self._topics.append(info_topic)
            self._first_info = self.reader.read_first_message(info_topic)

    @override
    def __len__(self) -> int:
        return self.reader.message_counts[self.topic]

    @override
    def __iter__(self) -> Iterator[Frame]:
        return map(self._create_frame, self._pair_messages())

    @override
    def sample_frames(self, max_count: int) -> Iterator[tuple[int, Frame]]:
        return ((p.arrival_ns, self._create_frame(p)) for p in self._sample_messages(max_count))

    @override
    def read_frame(self, key: int) -> Frame:
        for pair in self._pair_messages(key, key + _READ_WINDOW_NS):
            return self._create_frame(pair)
        raise RecordingError(f"{self.reader.path} has no frame that arrived at {key} ns")

    @override
    def _sample_unconverted_images(
        self, max_count: int
    ) -> Iterator[tuple[np.ndarray, float | None]]:
        for pair in self._sample_messages(max_count):
            with self._report_frame_errors():
                scale = self._options.depth_scale or self._get_stored_scale(pair.image)
                yield decode.read_pixels(pair.image), scale

    def _sample_messages(self, max_count: int) -> Iterator[_ImageWithInfo]:
        if len(self) <= max_count:
            yield from self._pair_messages()
            return
        first_ns, last_ns = self.reader.get_time_range_ns()
        edges_ns = [first_ns + (last_ns - first_ns) * i // max_count for i in range(max_count + 1)]
        is_empty = True
        for interval_ns in itertools.pairwise(edges_ns):
            for pair in itertools.islice(self._pair_messages(*interval_ns), 1):
                is_empty = False
                yield pair
        if is_empty:
            raise self.reader.create_damage_error("no frame lies within its indexed time range")

    def _pair_messages(
        self, start_ns: int | None = None, stop_ns: int | None = None
    ) -> Iterator[_ImageWithInfo]:
        """Pair each image with the CameraInfo of its stamp, which may arrive just before or after.

        Failing that, it gets the latest one before it, or else the first in the bag.
        """
        info, pending = self._first_info, None
        messages = self.reader.read_messages(self._topics, start_ns, stop_ns)
        for topic, arrival_ns, message in messages:
            is_info = topic != self.topic
            if pending:
                is_match = is_info and get_stamp_ns(message) == get_stamp_ns(pending.image)
                yield pending._replace(camera_info=message) if is_match else pending
                pending = None
            if is_info:
                info = message
            elif info is None or get_stamp_ns(info) == get_stamp_ns(message):
                yield _ImageWithInfo(arrival_ns, message, info)
            else:
                pending = _ImageWithInfo(arrival_ns, message, info)
        if pending:
            yield pending

    def _create_frame(self, pair: _ImageWithInfo) -> Frame:
        with self._report_frame_errors():
            pixels = decode.read_pixels(pair.image)
            depth_mm = self._options.convert_pixels(pixels, self._get_stored_scale(pair.image))
            camera = self._read_camera(pair.camera_info, depth_mm.shape)
        stamp_ns = get_stamp_ns(pair.image) or pair.arrival_ns
        return Frame(depth_mm, camera, stamp_ns, pair.image.header.frame_id)

    def _get_stored_scale(self, image: Any) -> float | None:
        """Return a RealSense Viewer bag's metres per unit, without its float32 rounding error."""
        units_m = getattr(image, "depth_units", None) or self._depth_units
        return float(f"{units_m:.6g}") if units_m else None

    def _read_camera(self, info: Any, shape: tuple[int, ...]) -> Camera:
        if camera := self._get_camera_override(shape, self.topic):
            return camera
        try:
            return decode.read_camera(info, shape, self.topic)
        except FrameError as error:
            raise FrameError(f"{error}. To override it, {CAMERA_OPTION_HINT}") from None

    @contextmanager
    def _report_frame_errors(self) -> Iterator[None]:
        try:
            yield
        except (FrameError, SettingError) as error:
            raise RecordingError(f"{self.reader.path}, {self.topic}: {error}") from None
