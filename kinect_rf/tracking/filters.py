"""The temporal filters of a track."""

import math

import numpy as np

from kinect_rf.geometry import Point, Quaternion
from kinect_rf.jit import compile_kernel
from kinect_rf.people import TrackState

MIN_CUTOFF_HZ = 1.5
CUTOFF_HZ_PER_M_S = 12.0  # the rise of the cutoff with speed, which keeps the lag small
VELOCITY_TIME_CONSTANT_S = 0.12

MEASUREMENT_VARIANCE_M2 = 0.04**2
ACCELERATION_DENSITY_M2_S3 = 0.03  # of the white-noise acceleration
INITIAL_VELOCITY_VARIANCE = 0.7**2


class OneEuroFilter:
    """Smooths (points, 3) positions in metres: strongly at rest, and barely in fast motion."""

    __slots__ = ("positions", "stamp_s", "velocities")

    def __init__(self, positions: np.ndarray, stamp_s: float) -> None:
        self.positions, self.velocities = positions, np.zeros(positions.shape)
        self.stamp_s = stamp_s

    def predict_positions(self, stamp_s: float) -> np.ndarray:
        return self.positions + self.velocities * (stamp_s - self.stamp_s)

    def update(self, measured: np.ndarray, stamp_s: float) -> np.ndarray:
        """Return the filtered positions, as a new array."""
        if stamp_s > self.stamp_s:
            elapsed_s = float(stamp_s - self.stamp_s)
            measured = step_one_euro(self.positions, self.velocities, measured, elapsed_s)
        self.positions, self.stamp_s = measured, stamp_s
        return measured


@compile_kernel()
def step_one_euro(
    positions: np.ndarray, velocities: np.ndarray, measured: np.ndarray, elapsed_s: float
) -> np.ndarray:
    """Return the filtered `positions`, and update `velocities` in place."""
    filtered = np.empty_like(positions)
    velocity_gain = elapsed_s / (elapsed_s + VELOCITY_TIME_CONSTANT_S)
    for row in range(len(positions)):
        squared_speed = 0.0
        for axis in range(3):
            velocities[row, axis] *= 1 - velocity_gain
            innovation = measured[row, axis] - positions[row, axis]
            squared_speed += (velocities[row, axis] + innovation * velocity_gain / elapsed_s) ** 2
        cutoff_hz = MIN_CUTOFF_HZ + CUTOFF_HZ_PER_M_S * np.sqrt(squared_speed)
        gain = elapsed_s / (elapsed_s + 1 / (2 * np.pi * cutoff_hz))
        for axis in range(3):
            step = gain * (measured[row, axis] - positions[row, axis])
            velocities[row, axis] += step * velocity_gain / elapsed_s
            filtered[row, axis] = positions[row, axis] + step
    return filtered


class ConstantVelocityFilter:
    """A Kalman filter of one point. Its noise is isotropic, so all axes share a 2x2 covariance."""

    __slots__ = ("_covariance", "position", "stamp_s", "velocity")

    def __init__(self, position: Point, stamp_s: float) -> None:
        self.position, self.velocity, self.stamp_s = position, (0.0, 0.0, 0.0), stamp_s
        self._covariance = MEASUREMENT_VARIANCE_M2, 0.0, INITIAL_VELOCITY_VARIANCE

    def _predict(self, stamp_s: float) -> tuple[Point, tuple[float, float, float]]:
        dt, noise = stamp_s - self.stamp_s, ACCELERATION_DENSITY_M2_S3
        (x, y, z), (vx, vy, vz), (pp, pv, vv) = self.position, self.velocity, self._covariance
        return (x + vx * dt, y + vy * dt, z + vz * dt), (
            pp + dt * (2 * pv + dt * (vv + noise * dt / 3)),
            pv + dt * (vv + noise * dt / 2),
            vv + noise * dt,
        )

    def predict_state(self, stamp_s: float) -> TrackState:
        """Return the state at `stamp_s`, without changing the filter."""
        position, (position_variance, _, velocity_variance) = self._predict(stamp_s)
        return TrackState(position, self.velocity, position_variance, velocity_variance)

    def update(self, measured: Point, stamp_s: float) -> TrackState:
        """Return the state after a `measured` position, in metres."""
        (x, y, z), (pp, pv, vv) = self._predict(stamp_s)
        dx, dy, dz = measured[0] - x, measured[1] - y, measured[2] - z
        gain, velocity_gain = (
            pp / (pp + MEASUREMENT_VARIANCE_M2),
            pv / (pp + MEASUREMENT_VARIANCE_M2),
        )
        vx, vy, vz = self.velocity
        self.position, self.stamp_s = (x + gain * dx, y + gain * dy, z + gain * dz), stamp_s
        self.velocity = vx + velocity_gain * dx, vy + velocity_gain * dy, vz + velocity_gain * dz
        self._covariance = pp, _, vv = pp * (1 - gain), pv * (1 - gain), vv - velocity_gain * pv
        return TrackState(self.position, self.velocity, pp, vv)


def blend_orientations(current: Quaternion, target: Quaternion, gain: float) -> Quaternion:
    """Move `current` the fraction `gain` towards `target`, by normalized linear interpolation."""
    (x, y, z, w), (tx, ty, tz, tw) = current, target
    keep, take = 1 - gain, math.copysign(gain, x * tx + y * ty + z * tz + w * tw)
    x, y, z, w = (
        keep * x + take * tx,
        keep * y + take * ty,
        keep * z + take * tz,
        keep * w + take * tw,
    )
    norm = math.copysign(math.hypot(x, y, z, w), w)
    return x / norm, y / norm, z / norm, w / norm
