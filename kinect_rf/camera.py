"""The intrinsics of a depth camera, and their validation against an image size."""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kinect_rf.distortion import PLUMB_BOB, Lens, normalize_distortion
from kinect_rf.errors import FrameError

FOCAL_RANGE_PX = (20, 10_000)
KINECT_SHAPE = (480, 640)

# (width, height) of the modes of common RGB-D cameras.
_SENSOR_SIZES = (
    (160, 120), (320, 240), (640, 480), (1024, 768), (1280, 960), (1280, 1024), (1296, 968),
    (424, 240), (480, 270), (640, 360), (848, 480), (960, 540), (1280, 720), (1920, 1080),
    (320, 200), (640, 400), (1280, 800), (512, 424), (320, 288), (640, 576), (512, 512),
    (1024, 1024),
)  # fmt: skip
_MAX_DECENTERING = 0.09  # of a principal point that is never suspect, as a fraction of the size
_TYPICAL_DECENTERING = 0.035


class Crop(NamedTuple):
    """The position of an image within the full sensor image, in the former's pixels."""

    x_offset: int
    y_offset: int
    full_width: int
    full_height: int


@dataclass(frozen=True)
class Camera:
    """Focal lengths and principal point in pixels of the depth image, and lens distortion."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """The coefficients of `distortion_model`, in CameraInfo's order; empty for a pinhole."""
    distortion_model: str = PLUMB_BOB
    """plumb_bob, rational_polynomial or equidistant."""
    crop: Crop | None = field(default=None, compare=False, repr=False)
    """From a CameraInfo's `roi`. `cx` and `cy` already include it."""

    def __post_init__(self) -> None:
        low, high = FOCAL_RANGE_PX
        if not (low <= self.fx <= high and low <= self.fy <= high):
            raise FrameError(
                f"the focal lengths fx and fy must be between {low} and {high} pixels; "
                f"got {self.fx:g} and {self.fy:g}"
            )
        if not (math.fabs(self.cx) <= high and math.fabs(self.cy) <= high):
            raise FrameError(
                f"the principal point cx, cy must be within {high} pixels of the origin; "
                f"got {self.cx:g}, {self.cy:g}"
            )
        model, coefficients = normalize_distortion(self.distortion_model, self.distortion)
        object.__setattr__(self, "distortion_model", model)
        object.__setattr__(self, "distortion", coefficients)

    @classmethod
    def parse(cls, text: str) -> "Camera":
        """Parse `fx,fy,cx,cy`, or `kinect`."""
        if text.strip().lower() == "kinect":
            return KINECT
        try:
            fx, fy, cx, cy = map(float, text.strip(" []()").replace(",", " ").split())
        except ValueError:
            raise FrameError(
                f"camera must be four numbers, fx,fy,cx,cy, or 'kinect'; got {text!r}"
            ) from None
        return cls(fx, fy, cx, cy)

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """(fx, fy, cx, cy) as plain floats, which the kernels take."""
        return float(self.fx), float(self.fy), float(self.cx), float(self.cy)

    @functools.cached_property
    def lens(self) -> Lens | None:
        """None for a pinhole."""
        return Lens(self.distortion_model, self.distortion) if self.distortion else None

    def unproject(self, u: np.ndarray, v: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the pixels (`u`, `v`) at depth `z` as (..., 3) points, in the unit of `z`."""
        if self.lens is None:
            return np.stack([(u - self.cx) * z / self.fx, (v - self.cy) * z / self.fy, z], axis=-1)
        x, y = self.lens.undistort_points((u - self.cx) / self.fx, (v - self.cy) / self.fy)
        return np.stack([x * z, y * z, z], axis=-1)

    def project(self, xyz: np.ndarray) -> np.ndarray:
        """Return (..., 3) points in the optical frame as (..., 2) pixel coordinates."""
        xy = xyz[..., :2] / xyz[..., 2:]
        if self.lens is not None:
            xy = np.stack(self.lens.distort_points(xy[..., 0], xy[..., 1]), axis=-1)
        return xy * (self.fx, self.fy) + (self.cx, self.cy)

    def validate_image_shape(self, shape: tuple[int, ...]) -> None:
        """Raise FrameError if these intrinsics are not for images of `shape` (height, width)."""
        height, width = shape[:2]
        if self.crop:
            x_offset, y_offset, width, height = self.crop
            cx, cy = self.cx + x_offset, self.cy + y_offset
        else:
            cx, cy = self.cx, self.cy
        if self is KINECT and (height, width) != KINECT_SHAPE:
            cause = "camera 'kinect' is for 640x480 images"
        else:
            cause = _diagnose_principal_point(cx, cy, width, height)
        if cause:
            raise FrameError(
                f"the principal point cx={cx:g}, cy={cy:g} does not fit a {width}x{height} "
                f"image: {cause}"
            )


@functools.lru_cache(maxsize=16)
def _diagnose_principal_point(cx: float, cy: float, width: int, height: int) -> str:
    """Return why (`cx`, `cy`) is implausible for this image size, or an empty string.

    A crop can move the principal point anywhere, so being off-centre is no fault. Being at the
    centre of another sensor mode, or of this image at another binning, is one.
    """

    def is_centered(size: tuple[float, float], tolerance: float) -> bool:
        return max(abs((cx + 0.5) / size[0] - 0.5), abs((cy + 0.5) / size[1] - 0.5)) <= tolerance

    if is_centered((width, height), _MAX_DECENTERING):
        return ""
    if 0 <= cx <= 1 and 0 <= cy <= 1:
        return "cx and cy must be in pixels, not in 0..1"
    other_sizes = [(width * scale, height * scale) for scale in (0.25, 0.5, 2, 4)]
    matches = [size for size in other_sizes if is_centered(size, 2 * _TYPICAL_DECENTERING)]
    if (width, height) in _SENSOR_SIZES:
        matches += [size for size in _SENSOR_SIZES if is_centered(size, _TYPICAL_DECENTERING)]
    if not matches:
        return ""
    return (
        f"it is the centre of a {matches[0][0]:g}x{matches[0][1]:g} image. Scale the intrinsics "
        "with the image, or describe a crop with CameraInfo's roi"
    )


KINECT = Camera(575.8, 575.8, 314.5, 235.5)
KINECT_COLOUR = Camera(525.0, 525.0, 319.5, 239.5)
NO_CAMERA = Camera(20, 20, -1, -1)
"""The placeholder in 8-bit frames, which have no geometry."""
