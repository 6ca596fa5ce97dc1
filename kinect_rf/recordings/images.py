"""A depth image, a multi-page TIFF, or a directory of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import override

import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.errors import RecordingError
from kinect_rf.frame import FRAME_PERIOD_NS, Frame
from kinect_rf.recordings import calibration, image_files, names
from kinect_rf.recordings.image_files import StoredImage, find_entries, report_file_errors
from kinect_rf.recordings.source import (
    CAMERA_OPTION_HINT,
    IndexedRecording,
    ReaderOptions,
    sample_indices,
)

DEPTH_DIRECTORY = "depth"


class ImageRecording(IndexedRecording):
    """Stamps come from `frame_rate_hz`, or from names that are times; else the frames are stills."""

    def __init__(self, path: Path, options: ReaderOptions) -> None:
        self._options = options
        self.images = image_files.index_images(
            _find_depth_files(path, options) if path.is_dir() else [path]
        )
        stamps_ns = self._compute_stamps_ns()
        self.has_timestamps = stamps_ns is not None
        self._stamps_ns = stamps_ns or range(0, len(self) * FRAME_PERIOD_NS, FRAME_PERIOD_NS)
        if stamps_ns:
            self.images = [image for _, image in sorted(zip(stamps_ns, self.images, strict=True))]
            stamps_ns.sort()
        self._shape = self._read_depth_mm(self.images[0]).shape
        self._camera = self._find_camera()

    @override
    def __len__(self) -> int:
        return len(self.images)

    @override
    def read_frame(self, key: int) -> Frame:
        image = self.images[key]
        depth_mm = self._read_depth_mm(image)
        if depth_mm.shape != self._shape:
            raise RecordingError(
                f"{image.path} is not the size of {self.images[0].path.name} "
                f"({self._shape[1]}x{self._shape[0]}), so one camera cannot describe both: keep "
                "each camera's images in its own directory"
            )
        return Frame(depth_mm, self._camera, self._stamps_ns[key], file_name=image.path.name)

    @override
    def _sample_unconverted_images(
        self, max_count: int
    ) -> Iterator[tuple[np.ndarray, float | None]]:
        for index in sample_indices(len(self), max_count):
            yield self.images[index].read_pixels(), self._options.depth_scale

    def _read_depth_mm(self, image: StoredImage) -> np.ndarray:
        with report_file_errors(image.path):
            return self._options.convert_pixels(image.read_pixels())

    def _compute_stamps_ns(self) -> list[int] | None:
        if rate_hz := self._options.frame_rate_hz:
            return [round(index * 1e9 / rate_hz) for index in range(len(self))]
        return names.parse_stamps_ns([image.path for image in self.images])

    def _find_camera(self) -> Camera:
        """Use the override, or the calibration beside the images, or the one beside `depth/`."""
        first_path = self.images[0].path.absolute()
        directories = [first_path.parent]
        image_name = f"{first_path.parent.name}/{first_path.name}"
        with report_file_errors(self.images[0].path):
            if camera := self._options.get_camera_override(self._shape, image_name):
                return camera
        if first_path.parent.name.lower() == DEPTH_DIRECTORY:
            directories.append(first_path.parents[1])
        for directory in directories:
            paths = find_entries(directory, calibration.FILE_NAMES)
            cameras = {calibration.load_calibration(p, self._shape, image_name) for p in paths}
            if len(cameras) > 1:
                raise RecordingError(f"{paths[0]} and {paths[1].name} differ: remove one")
            if cameras:
                return cameras.pop()
        raise RecordingError(
            f"{directories[-1]} has no {calibration.FILE_NAMES[0]} with the images' intrinsics: "
            f"{CAMERA_OPTION_HINT}"
        )


def _find_depth_files(directory: Path, options: ReaderOptions) -> list[Path]:
    subdirectories = filter(Path.is_dir, find_entries(directory, [DEPTH_DIRECTORY]))
    paths = image_files.list_image_files(next(subdirectories, directory))
    if not paths:
        raise RecordingError(
            f"{directory} holds no bag and no depth images: give a bag, a directory of 16-bit PNG, "
            "PGM or TIFF files, or a fakenect dump"
        )
    return image_files.select_depth_series(paths, options)
