"""8-bit grey depth in a video file, for a mask model."""

from pathlib import Path
from typing import override

import cv2

from kinect_rf.camera import NO_CAMERA
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame
from kinect_rf.recordings.source import IndexedRecording, ReaderOptions

SUFFIXES = (".avi", ".mkv", ".mov", ".mp4", ".webm")
_DEFAULT_FRAME_RATE_HZ = 30


class VideoRecording(IndexedRecording):
    def __init__(self, path: Path, options: ReaderOptions) -> None:
        if not options.grey:
            raise RecordingError(
                f"{path} is a video, whose 8-bit depth has no scale: use a model from "
                "`train --recipe mask`"
            )
        self._path, self._options = path, options
        self._capture = cv2.VideoCapture(str(path.resolve()))
        self._frame_rate_hz = (
            options.frame_rate_hz or self._capture.get(cv2.CAP_PROP_FPS) or _DEFAULT_FRAME_RATE_HZ
        )
        # The frame count in a container's header is only an estimate.
        self._frame_count = self._next_index = sum(iter(self._capture.grab, False))
        if not self._frame_count:
            raise RecordingError(f"{path} has no frames that OpenCV can read: convert it to .avi")

    @override
    def __len__(self) -> int:
        return self._frame_count

    @override
    def read_frame(self, key: int) -> Frame:
        if key != self._next_index:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, key)
        is_decoded, image = self._capture.read()
        if not is_decoded:
            raise RecordingError(
                f"frame {key} of {self._path} is damaged: convert the video to .avi"
            )
        self._next_index = key + 1
        stamp_ns = round(key * 1e9 / self._frame_rate_hz)
        return Frame(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), NO_CAMERA, stamp_ns)
