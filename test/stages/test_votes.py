"""The kernels that read leaves, against plain reference implementations."""

import numpy as np
import pytest

from kinect_rf.stages import sampling, votes
from kinect_rf.stages.person import sum_class_masses
from kinect_rf.stages.segmentation import compute_argmax_labels


@pytest.fixture
def assignment(scene):
    (depth_mm, intrinsics, _), _, skull_mm = scene
    queries = sampling.sample_grid(depth_mm, intrinsics, skull_mm, False, skull_mm, 0, 800.0, 3)
    rng = np.random.default_rng(0)
    leaves, values = (
        rng.integers(0, 50, (len(queries), 3), np.int32),
        rng.integers(-127, 128, (50, 6), np.int8),
    )
    return queries, leaves, values, rng.uniform(0.5, 2, 6).astype(np.float32)


def test_compute_votes(scene, assignment):
    (queries, leaves, values, scales), camera = assignment, scene[1]
    expected = (values * scales)[leaves, 1:5]
    expected[..., :3] += camera.unproject(*queries[:, :3].T)[:, None]
    actual = votes.compute_votes(*assignment, 1, camera.intrinsics, 20.0)
    assert np.allclose(actual.T, expected[expected[..., 3] >= 20], atol=0.01)


def test_sum_class_masses(assignment):
    queries, leaves, values, scales = assignment
    sums, is_upper = (values * scales)[leaves, :5].sum(axis=1, dtype=float), queries[:, 9] < 250
    assert np.allclose(
        sum_class_masses(*assignment), [sums[is_upper].sum(axis=0), sums.sum(axis=0)], atol=0.1
    )


def test_compute_argmax_labels(assignment):
    _, leaves, values, scales = assignment
    values, priors, labels = np.abs(values), np.float32([1, 0.5, 2]), np.uint8([7, 8, 9])
    posteriors = (values * scales)[leaves, :3].sum(axis=1) * priors
    actual = compute_argmax_labels(leaves, values, scales, priors, labels)
    assert np.array_equal(actual, labels[posteriors.argmax(axis=1)])


def run_reference_mean_shift(vote_rows, position, radius):
    for _ in range(20):
        squared_distances = ((vote_rows[:, :3] - position) ** 2).sum(axis=1)
        weights = vote_rows[:, 3] * np.maximum(1 - squared_distances / radius**2, 0)
        position = weights @ vote_rows[:, :3] / weights.sum()
    return np.append(position, weights.sum())


def test_find_modes():
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0, 2000], [400, 0, 2000], [0, 300, 2500], [900, 0, 900]])
    positions = rng.normal(np.repeat(centres, [20, 60, 40, 1], axis=0), 12)
    vote_rows = rng.permutation(np.column_stack([positions, np.ones(121)]))
    by_axis = np.ascontiguousarray(vote_rows.T, np.float32)
    expected = [run_reference_mean_shift(vote_rows, centres[index], 90) for index in (1, 2, 0)]
    modes = votes.find_modes(by_axis, 90.0, 2.0, 9)
    assert np.allclose(modes, expected, atol=0.2)
    assert np.array_equal(votes.find_modes(by_axis, 90.0, 2.0, 2), modes[:2])
