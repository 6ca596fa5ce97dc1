"""The lens distortion models of sensor_msgs/CameraInfo, on normalized image coordinates."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinect_rf.errors import FrameError

PLUMB_BOB, RATIONAL_POLYNOMIAL, EQUIDISTANT = "plumb_bob", "rational_polynomial", "equidistant"
_COEFFICIENT_COUNTS = {PLUMB_BOB: 5, RATIONAL_POLYNOMIAL: 8, EQUIDISTANT: 4}
_MODEL_BY_ALIAS = {
    "": PLUMB_BOB,
    "brown_conrady": PLUMB_BOB,  # librealsense
    "fisheye": EQUIDISTANT,
    "kannala_brandt4": EQUIDISTANT,  # librealsense
}
_MAX_INCIDENCE_RAD = math.radians(85)
_TANGENTIAL_ITERATIONS = 4


def normalize_distortion(
    model: str, coefficients: Sequence[float]
) -> tuple[str, tuple[float, ...]]:
    """Return the ROS name of `model` and its full coefficient list; a pinhole has none."""
    name = model.strip().lower().replace(" ", "_")
    name = _MODEL_BY_ALIAS.get(name, name)
    values = tuple(map(float, coefficients))
    if not all(map(math.isfinite, values)):
        raise FrameError(f"the distortion coefficients must be finite; got {values}")
    if not any(values) and name != EQUIDISTANT:  # with zeros, that model is still a fisheye
        return PLUMB_BOB, ()
    if name == PLUMB_BOB and any(values[5:]):
        name = RATIONAL_POLYNOMIAL
    if name not in _COEFFICIENT_COUNTS:
        raise FrameError(
            f"distortion_model must be one of {', '.join(_COEFFICIENT_COUNTS)}; got {model!r}"
        )
    count = _COEFFICIENT_COUNTS[name]
    if any(values[count:]):
        raise FrameError(f"distortion_model {name} has {count} coefficients; got {len(values)}")
    return name, (values + (0.0,) * count)[:count]


@dataclass(frozen=True)
class Lens:
    """A distortion model. Undistorted coordinates are x/z and y/z in the optical frame."""

    model: str
    coefficients: tuple[float, ...]

    @property
    def max_radius(self) -> float:
        """The undistorted radius up to which the model is invertible."""
        return float(self._radius_table[0][-1])

    @property
    def max_distorted_radius(self) -> float:
        """The image of `max_radius`."""
        return float(self._radius_table[1][-1])

    def distort_points(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply the model. Beyond `max_radius` it is extended linearly, so it never folds back."""
        radius = np.maximum(np.hypot(x, y), 1e-9)
        valid_radius = np.minimum(radius, self.max_radius)
        gain, clamp = self._distort_radius(valid_radius) / valid_radius, valid_radius / radius
        dx, dy = self._compute_tangential_offset(x * clamp, y * clamp)
        return x * gain + dx, y * gain + dy

    def undistort_points(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Invert `distort_points`. The result is clamped to `max_radius`."""
        radii, distorted_radii = self._radius_table
        radial_x, radial_y = x, y
        for _ in range(_TANGENTIAL_ITERATIONS if any(self._tangential_coefficients) else 1):
            distorted_radius = np.maximum(np.hypot(radial_x, radial_y), 1e-9)
            gain = np.interp(distorted_radius, distorted_radii, radii) / distorted_radius
            undistorted = radial_x * gain, radial_y * gain
            dx, dy = self._compute_tangential_offset(*undistorted)
            radial_x, radial_y = x - dx, y - dy
        return undistorted

    @property
    def _tangential_coefficients(self) -> tuple[float, ...]:
        return (0.0, 0.0) if self.model == EQUIDISTANT else self.coefficients[2:4]

    @functools.cached_property
    def _radius_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Undistorted and distorted radii, over the range in which the model is monotonic."""
        radii = np.tan(np.linspace(0, _MAX_INCIDENCE_RAD, 2048))
        with np.errstate(all="ignore"):
            distorted_radii = self._distort_radius(radii)
            is_increasing = np.diff(distorted_radii, append=0) > 0
        count = max(int(is_increasing.argmin()) + 1, 2)
        return radii[:count], distorted_radii[:count]

    def _distort_radius(self, radius: np.ndarray) -> np.ndarray:
        if self.model == EQUIDISTANT:
            angle = np.arctan(radius)
            return angle * np.polyval((*self.coefficients[::-1], 1), angle**2)
        k1, k2, _, _, k3, *denominator = self.coefficients
        numerator = np.polyval((k3, k2, k1, 1), radius**2)
        return radius * numerator / np.polyval((*denominator[::-1], 1), radius**2)

    def _compute_tangential_offset(
        self, x: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        p1, p2 = self._tangential_coefficients
        xx, xy, yy = x * x, x * y, y * y
        return 2 * p1 * xy + p2 * (3 * xx + yy), p1 * (xx + 3 * yy) + 2 * p2 * xy
