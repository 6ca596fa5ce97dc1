"""Write overlays as an image or a video."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from kinect_rf.errors import RecordingError
from kinect_rf.files import write_atomically

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
CODEC_BY_SUFFIX = {".mp4": "mp4v", ".avi": "MJPG", ".mkv": "mp4v"}
_PROBE_BYTES = 2**16


def validate_image_path(path: Path) -> None:
    """Raise RecordingError unless `save_image` can write a file with the suffix of `path`."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise RecordingError(f"{path} is not an image's name: end it with .png or .jpg")


def save_image(path: Path, image: np.ndarray) -> None:
    """Write the (height, width, 3) BGR `image` atomically, in the format of the suffix of `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


@contextmanager
def open_video_writer(
    path: Path, shape: tuple[int, ...], rate_hz: float
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends one BGR image, resized to `shape` (height, width).

    The video appears at `path` only if every frame can be read back.
    """
    size, frame_count = (shape[1], shape[0]), 0

    def append_image(image: np.ndarray) -> None:
        nonlocal frame_count
        writer.write(cv2.resize(image, size))
        frame_count += 1

    with write_atomically(path) as temporary_path:
        codec = cv2.VideoWriter.fourcc(*CODEC_BY_SUFFIX[path.suffix.lower()])
        writer = cv2.VideoWriter(str(temporary_path), codec, rate_hz, size)
        if not writer.isOpened():
            _probe_free_space(temporary_path)
            raise RecordingError(f"this OpenCV cannot write {path}: try .avi, or a bag")
        try:
            yield append_image
        finally:
            writer.release()
        _probe_free_space(temporary_path)
        if (readable_count := _count_frames(temporary_path)) != frame_count:
            raise RecordingError(
                f"only {readable_count} of the {frame_count} frames for {path} were written: "
                "check the free space, or try .avi"
            )


def _probe_free_space(path: Path) -> None:
    """Raise the OSError that VideoWriter does not report, if `path` cannot grow."""
    with path.open("ab") as file:
        size = file.tell()
        file.write(bytes(_PROBE_BYTES))
    os.truncate(path, size)


def _count_frames(path: Path) -> int:
    capture = cv2.VideoCapture(str(path))
    try:
        return sum(iter(capture.grab, False))
    finally:
        capture.release()
