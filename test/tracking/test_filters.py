"""The filters against their textbook forms."""

import numpy as np
import pytest

from kinect_rf.tracking import filters
from kinect_rf.tracking.track import TORSO_JOINTS, extrapolate_pose, measure_max_displacement


def test_the_kalman_filter_equals_its_matrix_form():
    rng, noise, variance = (
        np.random.default_rng(0),
        filters.ACCELERATION_DENSITY_M2_S3,
        filters.MEASUREMENT_VARIANCE_M2,
    )
    kalman, stamp_s = filters.ConstantVelocityFilter((1.0, 2.0, 3.0), 0.0), 0.0
    mean, covariance = (
        np.array([[1.0, 2, 3], [0, 0, 0]]),
        np.diag([variance, filters.INITIAL_VELOCITY_VARIANCE]),
    )
    for dt in rng.uniform(0, 0.5, 20):
        stamp_s, transition, measured = (
            stamp_s + dt,
            np.array([[1, dt], [0, 1]]),
            rng.normal(2, 1, 3),
        )
        mean = transition @ mean
        covariance = transition @ covariance @ transition.T + noise * np.array(
            [[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]
        )
        assert np.hstack(kalman.predict_state(stamp_s)) == pytest.approx(
            [*mean.ravel(), *covariance.diagonal()]
        )
        gain = covariance[:, :1] / (covariance[0, 0] + variance)
        mean, covariance = mean + gain * (measured - mean[0]), covariance - gain @ covariance[:1]
        assert np.hstack(kalman.update(measured, stamp_s)) == pytest.approx(
            [*mean.ravel(), *covariance.diagonal()]
        )


def test_the_one_euro_kernel_equals_its_array_form():
    (positions, velocities, measured), dt = np.random.default_rng(0).normal(0, 0.1, (3, 5, 3)), 0.04
    velocity_gain = dt / (dt + 0.12)
    speeds = np.linalg.norm(
        velocities + velocity_gain * ((measured - positions) / dt - velocities), axis=1
    )
    gains = dt / (dt + 1 / (2 * np.pi * (1.5 + 12 * speeds[:, None])))
    expected = positions + gains * (measured - positions)
    expected_velocities = velocities + velocity_gain * ((expected - positions) / dt - velocities)
    assert filters.step_one_euro(positions, velocities, measured, dt) == pytest.approx(expected)
    assert velocities == pytest.approx(expected_velocities)


def test_a_pose_is_extrapolated_at_the_velocity_of_its_torso():
    pose_mm, velocities = np.random.default_rng(0).normal(0, 1, (2, 17, 3))
    expected = pose_mm + 100 * velocities[TORSO_JOINTS].mean(axis=0)
    assert extrapolate_pose(pose_mm.astype(np.float32), velocities, 0.1) == pytest.approx(
        expected, abs=1e-4
    )


def test_the_maximum_displacement_equals_its_array_form():
    first, second = np.random.default_rng(0).normal(size=(2, 17, 3)).astype(np.float32)
    expected = float(np.linalg.norm(first - second, axis=1).max())
    assert measure_max_displacement(first, second) == pytest.approx(expected, rel=1e-5)


def test_orientations_blend_along_the_shorter_arc():
    half = np.sqrt(0.5)
    blended = filters.blend_orientations((0, 0, 0, 1), (0, 0, -half, -half), 0.5)
    assert blended == pytest.approx((0, 0, np.sin(np.pi / 8), np.cos(np.pi / 8)))
