"""Pair the frames of a recording with their ground truth, by header stamp or by file name."""

import logging
import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, override

from kinect_rf.annotation import GroundTruth, to_label_image
from kinect_rf.errors import FrameError, RecordingError
from kinect_rf.frame import Frame
from kinect_rf.messages import annotations, decode, skeletons, typestore
from kinect_rf.recordings import image_files, label_topics, names
from kinect_rf.recordings.bag import BagRecording
from kinect_rf.recordings.bag_storage import report_temporary_space_errors
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.image_files import StoredImage
from kinect_rf.recordings.images import ImageRecording
from kinect_rf.recordings.label_topics import ANNOTATE_HINT as ANNOTATE_HINT
from kinect_rf.recordings.source import ReaderOptions, Recording, sample_indices

LABEL_DIRECTORY_NAMES = ("labelled", "labeled", "labels")


class LabelledRecording(ABC):
    """The frames of `recording` that have ground truth."""

    predictions = False
    """Whether the ground truth is the classifier's own output."""

    def __init__(self, path: Path, recording: Recording) -> None:
        self.path, self.recording = path, recording
        self.notes: list[str] = []
        """Warnings for the user, such as the number of unpaired labels."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of labelled frames."""

    @abstractmethod
    def read_pairs(self, max_count: int) -> Iterator[tuple[Frame, GroundTruth]]:
        """Yield up to `max_count` evenly spaced frames, each with its ground truth."""

    def _add_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            logging.getLogger(__name__).warning("%s: %s", self.path, text)

    def _validate_pair(self, frame: Frame, ground_truth: GroundTruth) -> tuple[Frame, GroundTruth]:
        if ground_truth.labels is not None and ground_truth.labels.shape != frame.depth_mm.shape:
            label_size, depth_size = (
                "{1}x{0}".format(*image.shape) for image in (ground_truth.labels, frame.depth_mm)
            )
            raise RecordingError(
                f"{self.path}: a label image is {label_size}, but its frame is {depth_size}: "
                "save them at one size"
            )
        return frame, ground_truth


def open_labelled(
    path: Path, options: ReaderOptions, topic: str | None = None
) -> LabelledRecording:
    """Open a labelled bag or image directory. `topic` overrides the choice of label topic."""
    recording = open_recording(path, options)
    if isinstance(recording, BagRecording):
        return _LabelledBag(recording, topic)
    if isinstance(recording, ImageRecording) and (path := path.expanduser()).is_dir():
        for directory in image_files.find_entries(path, LABEL_DIRECTORY_NAMES):
            if directory.is_dir():
                return _LabelledDirectory(path, recording, directory)
    raise RecordingError(
        f"{path} has no labels: put depth/ and labelled/ directories in it, or {ANNOTATE_HINT}"
    )


class _LabelledDirectory(LabelledRecording):
    def __init__(self, path: Path, recording: ImageRecording, label_directory: Path) -> None:
        super().__init__(path, recording)
        label_images = image_files.index_images(image_files.list_image_files(label_directory))
        depth_stems = {image.path.stem for image in recording.images}
        by_number = any(image.path.stem not in depth_stems for image in label_images)
        label_indices = _index_by_name(label_images, by_number)
        self._pairs = [
            (depth_index, label_images[label_indices[key]])
            for key, depth_index in _index_by_name(recording.images, by_number).items()
            if key in label_indices
        ]
        if not self._pairs:
            raise RecordingError(
                f"no file in {label_directory} has the name or the number of a depth image: "
                "rename them to match"
            )
        if len(self) < max(len(recording), len(label_images)):
            self._add_note(
                f"{len(recording) - len(self)} depth images and {len(label_images) - len(self)} "
                "label images are unpaired"
            )

    @override
    def __len__(self) -> int:
        return len(self._pairs)

    @override
    def read_pairs(self, max_count: int) -> Iterator[tuple[Frame, GroundTruth]]:
        for index in sample_indices(len(self), max_count):
            depth_index, label_image = self._pairs[index]
            with image_files.report_file_errors(label_image.path):
                ground_truth = GroundTruth(to_label_image(label_image.read_pixels()))
            yield self._validate_pair(self.recording.read_frame(depth_index), ground_truth)


def _index_by_name(images: Sequence[StoredImage], by_number: bool) -> dict[Hashable, int]:
    """Key the indices of `images` by page and by the numbers in their names, or else their stems."""
    indices: dict[Hashable, int] = {}
    for index, image in enumerate(images):
        key = (by_number and names.parse_numbers(image.path)) or image.path.stem, image.page_index
        if indices.setdefault(key, index) != index:
            raise RecordingError(
                f"{image.path} and {images[indices[key]].path.name} have the same number: "
                "remove one"
            )
    return indices


class _LabelledBag(LabelledRecording):
    def __init__(self, bag: BagRecording, topic: str | None) -> None:
        super().__init__(bag.reader.path, bag)
        self._reader = bag.reader
        self.notes += bag.reader.losses
        self._label_topics = label_topics.select_label_topics(bag.reader, bag.topic, topic)
        self.predictions = label_topics.is_prediction(bag.reader, self._label_topics[0])

    @override
    def __len__(self) -> int:
        return max(self._reader.message_counts[topic] for topic in self._label_topics)

    @override
    def read_pairs(self, max_count: int) -> Iterator[tuple[Frame, GroundTruth]]:
        # Labels may arrive long after their frames, so they are spooled to a temporary file.
        with closing(sqlite3.connect("")) as spool:
            with report_temporary_space_errors(self.path):
                message_counts = self._spool_labels(spool)
            all_stamps = {stamp for _, stamp in message_counts}
            repeated_stamps = {stamp for (_, stamp), count in message_counts.items() if count > 1}
            stamps = sorted(all_stamps - repeated_stamps)
            selected_stamps = {stamps[index] for index in sample_indices(len(stamps), max_count)}
            unpaired_stamps = set(stamps)
            for frame in self.recording:
                if frame.stamp_ns in unpaired_stamps:
                    unpaired_stamps.remove(frame.stamp_ns)
                    if frame.stamp_ns in selected_stamps:
                        yield self._validate_pair(frame, self._load_ground_truth(spool, frame))
        if len(unpaired_stamps) == len(stamps):
            raise RecordingError(
                f"no label in {self.path} has the stamp of exactly one depth frame: copy each "
                "frame's header into its labels"
            )
        if skipped_count := len(unpaired_stamps) + len(repeated_stamps):
            self._add_note(
                f"{skipped_count} labels are left out, as their stamps match no depth frame or "
                "repeat"
            )

    def _spool_labels(self, spool: sqlite3.Connection) -> Counter[tuple[str, int]]:
        """Copy the messages into `spool`, and count those of the label topics by topic and stamp."""
        spool.execute("CREATE TABLE messages (stamp_ns INTEGER, topic TEXT, data BLOB)")
        spool.execute("CREATE INDEX by_stamp ON messages (stamp_ns)")
        supplements = label_topics.find_supplement_topics(self._reader, self._label_topics[0])
        counts: Counter[tuple[str, int]] = Counter()
        for topic, _, data in self._reader.read_serialized_messages(
            self._label_topics + supplements
        ):
            stamp_ns = decode.get_stamp_ns(self._reader.deserialize_message(topic, data))
            row = stamp_ns, topic, zlib.compress(data, 1)
            spool.execute("INSERT INTO messages VALUES (?, ?, ?)", row)
            if topic not in supplements:
                counts[topic, stamp_ns] += 1
        return counts

    def _load_ground_truth(self, spool: sqlite3.Connection, frame: Frame) -> GroundTruth:
        ground_truth = GroundTruth()
        query = "SELECT topic, data FROM messages WHERE stamp_ns = ?"
        for topic, data in spool.execute(query, (frame.stamp_ns,)):
            message = self._reader.deserialize_message(topic, zlib.decompress(data))
            try:
                ground_truth = _merge_message(ground_truth, message)
            except FrameError as error:
                raise RecordingError(f"{self.path}, {topic}: {error}") from None
        return ground_truth


def _merge_message(ground_truth: GroundTruth, message: Any) -> GroundTruth:
    match message.__msgtype__:
        case typestore.DETECTIONS:
            return replace(ground_truth, boxes=annotations.read_annotations(message))
        case typestore.DETECTIONS_3D:
            return replace(ground_truth, skeletons=skeletons.read_skeletons(message))
        case typestore.DIAGNOSTICS:
            return replace(ground_truth, frame_number=annotations.read_frame_number(message))
        case _:
            return replace(ground_truth, labels=to_label_image(decode.read_pixels(message)))
