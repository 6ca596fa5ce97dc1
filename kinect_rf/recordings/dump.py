"""A directory that `fakenect-record` wrote: raw disparity from a Kinect."""

import re
from decimal import Decimal
from pathlib import Path
from typing import override

import numpy as np

from kinect_rf import depth
from kinect_rf.camera import KINECT, KINECT_SHAPE
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame
from kinect_rf.recordings.image_files import report_file_errors
from kinect_rf.recordings.source import IndexedRecording, ReaderOptions

INDEX_FILE_NAME = "INDEX.txt"
_DEPTH_FILE_NAME = re.compile(r"d-(?P<stamp_s>\d+\.\d+)-\d+\.pgm")
_PGM_HEADER = b"P5 640 480 65535\n"  # the samples are little-endian, contrary to the PGM format
_DISPARITY_TO_M = 1 / (3.3309495161 - 0.0030711016 * np.arange(2048))
_DISPARITY_TO_MM = depth.to_millimetres(
    np.where(_DISPARITY_TO_M < 10, _DISPARITY_TO_M, 0).reshape(2, -1)
).ravel()


class DumpRecording(IndexedRecording):
    def __init__(self, path: Path, options: ReaderOptions) -> None:
        self._path, self._options = path, options
        file_names = (path / INDEX_FILE_NAME).read_text("utf-8-sig", "replace").split()
        self._entries = list(filter(None, map(_DEPTH_FILE_NAME.fullmatch, file_names)))
        if not self._entries:
            raise RecordingError(
                f"{path / INDEX_FILE_NAME} lists no depth frames: record the dump again"
            )
        with report_file_errors(path):
            self._camera = options.get_camera_override(KINECT_SHAPE) or KINECT

    @override
    def __len__(self) -> int:
        return len(self._entries)

    @override
    def read_frame(self, key: int) -> Frame:
        entry = self._entries[key]
        stamp_ns = int(Decimal(entry["stamp_s"]) * 10**9)
        depth_mm = self._read_depth_mm(self._path / entry.string)
        return Frame(depth_mm, self._camera, stamp_ns, file_name=entry.string)

    def _read_depth_mm(self, path: Path) -> np.ndarray:
        data, expected_size = path.read_bytes(), len(_PGM_HEADER) + 2 * np.prod(KINECT_SHAPE)
        if not data.startswith(_PGM_HEADER) or len(data) != expected_size:
            raise RecordingError(
                f"{path} is not a complete Kinect frame: remove its line from {INDEX_FILE_NAME}"
            )
        pixels = np.frombuffer(data, "<u2", offset=len(_PGM_HEADER)).reshape(KINECT_SHAPE)
        if self._options.depth_scale is not None:
            return depth.to_millimetres(pixels, self._options.depth_scale)
        if pixels.max() >= len(_DISPARITY_TO_MM):
            raise RecordingError(
                f"{path} does not hold 11-bit disparity: if it holds millimetres, "
                "give --depth-scale 0.001"
            )
        return _DISPARITY_TO_MM[pixels]
