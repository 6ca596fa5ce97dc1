"""The interface of every recording, and the options for reading one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import override

import numpy as np

from kinect_rf import depth
from kinect_rf.camera import NO_CAMERA, Camera
from kinect_rf.errors import SettingError
from kinect_rf.frame import Frame
from kinect_rf.recordings.calibration import load_calibration

CAMERA_OPTION_HINT = (
    "give --camera fx,fy,cx,cy, --camera kinect or --calibration FILE (to a node: the camera "
    "parameter)"
)
FRAME_RATE_RANGE_HZ = (0.001, 1000)
_RANGE_CHECK_FRAME_COUNT = 9


@dataclass(frozen=True)
class ReaderOptions:
    """The user's description of a recording. It overrides what the recording stores."""

    camera: Camera | None = None
    depth_scale: float | None = None
    """Metres per unit, or units per metre."""
    topic: str | None = None
    """The depth topic of a bag, or the glob pattern of a file series in a directory."""
    grey: bool = False
    """Read 8-bit images, for a mask model."""
    frame_rate_hz: float | None = None
    """Of image files and videos. Bags and dumps keep their stamps."""
    camera_info_topic: str | None = None
    calibration_path: Path | None = None
    """A calibration file, as an alternative to `camera`."""

    def __post_init__(self) -> None:
        low, high = FRAME_RATE_RANGE_HZ
        if self.frame_rate_hz is not None and not low <= self.frame_rate_hz <= high:
            raise SettingError(
                f"the frame rate must be between {low} and {high} Hz; got {self.frame_rate_hz:g}"
            )
        if self.camera and self.calibration_path:
            raise SettingError("camera and calibration are both set: keep one")
        if self.depth_scale is not None:
            depth.parse_depth_scale(self.depth_scale)

    @property
    def overrides_camera(self) -> bool:
        return bool(self.grey or self.camera or self.calibration_path)

    def get_camera_override(self, shape: tuple[int, ...], image_name: str = "") -> Camera | None:
        """Return the camera that these options give, validated for images of `shape`.

        `image_name` is their topic or file name, which says whether they are rectified.
        """
        if self.grey:
            return NO_CAMERA
        if self.calibration_path:
            return load_calibration(self.calibration_path, shape, image_name)
        if self.camera:
            self.camera.validate_image_shape(shape)
        return self.camera

    def convert_pixels(self, pixels: np.ndarray, stored_scale: float | None = None) -> np.ndarray:
        """Return `Frame.depth_mm`. `stored_scale` is the recording's own depth scale, if any."""
        if self.grey:
            return depth.to_grey(pixels)
        return depth.to_millimetres(pixels, self.depth_scale or stored_scale)

    def accepts_pixels(self, pixels: np.ndarray) -> bool:
        """Return whether `pixels` has the channel count and dtype of the expected input."""
        if self.grey:
            return pixels.dtype == np.uint8 and depth.to_single_channel(pixels).ndim == 2
        return pixels.ndim == 2 and pixels.dtype.itemsize > 1


class Recording(ABC):
    """A sequence of frames, read one at a time."""

    has_timestamps = True
    """False if the frames are unrelated stills, whose stamps are 1/30 s apart by convention."""
    _options: ReaderOptions

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of frames."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]:
        """Yield the frames in order."""

    @abstractmethod
    def sample_frames(self, max_count: int) -> Iterator[tuple[int, Frame]]:
        """Yield up to `max_count` evenly spaced frames, each after its key for `read_frame`."""

    @abstractmethod
    def read_frame(self, key: int) -> Frame:
        """Return the frame that `sample_frames` yielded with `key`."""

    def diagnose_depth_range(self) -> str | None:
        """Return a message if most readings lie outside the working range, or else None."""
        if self._options.grey:
            return None
        samples = list(self._sample_unconverted_images(_RANGE_CHECK_FRAME_COUNT))
        readings_m = np.concatenate([depth.sample_readings_m(*sample) for sample in samples])
        return depth.diagnose_depth_range(readings_m, self._options.depth_scale or samples[0][1])

    def _sample_unconverted_images(
        self, max_count: int
    ) -> Iterator[tuple[np.ndarray, float | None]]:
        """Yield pixels with their depth scale, since conversion discards readings beyond 65 m."""
        return ((frame.depth_mm, None) for _, frame in self.sample_frames(max_count))


class IndexedRecording(Recording):
    """A recording whose keys are frame indices."""

    @override
    def __iter__(self) -> Iterator[Frame]:
        return map(self.read_frame, range(len(self)))

    @override
    def sample_frames(self, max_count: int) -> Iterator[tuple[int, Frame]]:
        return ((index, self.read_frame(index)) for index in sample_indices(len(self), max_count))


def sample_indices(count: int, max_count: int) -> list[int]:
    """Return up to `max_count` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int).tolist()
