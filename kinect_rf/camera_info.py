"""The camera model of sensor_msgs/CameraInfo, shared by topics, bags and calibration files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kinect_rf.camera import Camera, Crop
from kinect_rf.errors import FrameError

_RECTIFIED_NAME = re.compile(r"((?<![a-zA-Z])(rect|RECT)|Rect)(?!ang)")  # not "direct", "unrect"


@dataclass(frozen=True, kw_only=True)
class CameraInfo:
    """The fields of a CameraInfo. Sizes and matrices are at full resolution; 0 means unset."""

    width: int
    height: int
    k: Sequence[float]
    p: Sequence[float] = ()
    d: Sequence[float] = ()
    distortion_model: str = ""
    binning: tuple[int, int] = (0, 0)
    """(x, y)."""
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    """(x_offset, y_offset, width, height)."""

    def create_camera(self, shape: tuple[int, ...], image_name: str = "") -> Camera:
        """Return the validated camera of images of `shape` (height, width).

        `image_name` is their topic or file name. If it contains the word `rect`, they are
        rectified: P describes them, or K where P is zero, and there is no distortion.
        """
        is_rectified = bool(_RECTIFIED_NAME.search(image_name))
        fx, fy, cx, cy = self._read_intrinsics(shape, is_rectified)
        binning_x, binning_y = (max(factor, 1) for factor in self.binning)
        x_offset, y_offset, roi_width, roi_height = self.roi
        width, height = (
            (roi_width or self.width) / binning_x,
            (roi_height or self.height) / binning_y,
        )
        if width and max(abs(height - shape[0]), abs(width - shape[1])) >= 1:
            raise FrameError(
                f"the calibration (cx={cx:g}, cy={cy:g}) is for {width:g}x{height:g} images, "
                f"but the image is {shape[1]}x{shape[0]}"
            )
        crop = Crop(
            x_offset // binning_x,
            y_offset // binning_y,
            max(self.width // binning_x, x_offset // binning_x + shape[1]),
            max(self.height // binning_y, y_offset // binning_y + shape[0]),
        )
        camera = Camera(
            fx / binning_x,
            fy / binning_y,
            (cx - x_offset) / binning_x,
            (cy - y_offset) / binning_y,
            () if is_rectified else tuple(self.d),
            "" if is_rectified else self.distortion_model,
            None if crop == (0, 0, shape[1], shape[0]) else crop,
        )
        camera.validate_image_shape(shape)
        return camera

    def _read_intrinsics(
        self, shape: tuple[int, ...], is_rectified: bool
    ) -> tuple[float, float, float, float]:
        """Return (fx, fy, cx, cy) from P or K."""
        name, matrix, stride = (
            ("P", self.p, 4) if is_rectified and any(self.p) else ("K", self.k, 3)
        )
        if len(matrix) != 3 * stride:
            raise FrameError(f"{name} must have {3 * stride} elements; got {len(matrix)}")
        if matrix[0] == 0:
            raise FrameError(f"the CameraInfo is not calibrated ({name} is zero)")
        if matrix[stride] or matrix[2 * stride] or matrix[2 * stride + 1]:
            raise FrameError(
                f"{name} is transposed: in row-major order it gives the principal point "
                f"cx={matrix[2]:g}, cy={matrix[stride + 2]:g} for a {shape[1]}x{shape[0]} image"
            )
        fx, fy, cx, cy = (float(matrix[index]) for index in (0, stride + 1, 2, stride + 2))
        return fx, fy, cx, cy
