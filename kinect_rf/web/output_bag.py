"""Write a session's bag, and distinguish it from any other data at the same path."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kinect_rf.errors import KinectRfError, RecordingError
from kinect_rf.frame import Frame
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions, Recording
from kinect_rf.training.data.surfaces import rasterize_boxes
from kinect_rf.web.frame_annotation import FrameAnnotation


def write_confirmed_frames(
    path: Path, recording: Recording, annotations: Sequence[FrameAnnotation]
) -> None:
    """Write a new bag at `path`, in recording order. `annotations` is in the page's order."""
    numbered = [(number, each) for number, each in enumerate(annotations, 1) if each.confirmed]
    with write_bag(path) as bag:
        stamp_ns = 0
        for number, annotation in sorted(numbered, key=lambda pair: pair[1].key):
            frame = recording.read_frame(annotation.key)
            # Readers pair depth with ground truth by stamp, so stamps must be unique.
            stamp_ns = max(frame.stamp_ns, stamp_ns + 1)
            frame = replace(frame, stamp_ns=stamp_ns)
            boxes = annotation.to_box_annotations()
            bag.write_annotations(frame, rasterize_boxes(frame, boxes), boxes, frame_number=number)


def compute_digests(path: Path) -> frozenset[str]:
    """Return the SHA-256 of the metadata file and of each MCAP file in the directory `path`."""
    digests = set()
    for file_path in _list_bag_files(path):
        with file_path.open("rb") as file:
            digests.add(hashlib.file_digest(file, "sha256").hexdigest())
    return frozenset(digests)


def validate_ownership(path: Path, own_digests: frozenset[str]) -> None:
    """Raise RecordingError if `path` holds anything but a bag whose files have `own_digests`."""
    if not path.exists():
        return
    digests = compute_digests(path)
    if not digests or not digests <= own_digests:
        raise RecordingError(
            f"{path} exists, and is not from annotate's session of that name: move it, or choose "
            "another --out"
        )


def is_v1_export(path: Path, recording: Recording, annotations: Sequence[FrameAnnotation]) -> bool:
    """Return whether `path` is a bag that a version 1 session of `annotations` could have written.

    Version 1 stored no digests. Its bags hold only the session's frames, and boxes with neither a
    person nor a 3D position.
    """
    if not annotations or not _list_bag_files(path):
        return False
    checksums = set()
    for annotation in annotations:
        frame = recording.read_frame(annotation.key)
        checksums.add(_compute_checksum(frame))
    try:
        bag = open_labelled(path, ReaderOptions(frame.camera, grey=frame.depth_mm.itemsize == 1))
        return all(
            _compute_checksum(bag_frame) in checksums
            and ground_truth.boxes is not None
            and not any(box.person or box.xyz for box in ground_truth.boxes)
            for bag_frame, ground_truth in bag.read_pairs(len(bag))
        )
    except KinectRfError:
        return False


def remove_bag(path: Path) -> None:
    """Delete the bag's files, and the directory `path` unless it holds others."""
    for file_path in _list_bag_files(path):
        file_path.unlink()
    if not any(path.iterdir()):
        path.rmdir()


def _list_bag_files(path: Path) -> list[Path]:
    return [*path.glob("metadata.yaml"), *path.glob("*.mcap")]


def _compute_checksum(frame: Frame) -> int:
    return zlib.crc32(frame.depth_mm.tobytes())
