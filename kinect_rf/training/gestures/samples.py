"""Augment the examples, and turn each tick into a row of split features with its vote."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kinect_rf.gestures import features
from kinect_rf.gestures.body_frame import ELBOW, HAND, PELVIS, SHOULDER, TICK_RATE_HZ, WRIST
from kinect_rf.gestures.features import CHANNEL_COUNT, ZERO
from kinect_rf.gestures.hough import MAX_DURATION_TICKS, NO_GESTURE
from kinect_rf.training.gestures.examples import Example
from kinect_rf.training.gestures.tracks import interpolate_poses

LAGS = (0, 3, 6, 10, 15, 21, 28)
DISPLACEMENT_LAGS = ((0, 4), (0, 10), (4, 10), (6, 15), (0, 20), (12, 24))
COPY_BUDGET, MIN_COPY_COUNT, MAX_COPY_COUNT = 1000, 20, 90  # the limits are for each gesture
MAX_SPEED_FACTOR = 1.35
MAX_SIZE_FACTOR = 1.12
MAX_AMPLITUDE_FACTOR = 1.2
ARM_ROTATION_STD_DEG = 6
MAX_NOISE_STD_M = 0.015
ONSET_TICKS, RELEASE_TICKS = 3, 4  # a gesture shows in the history a little after it happens
CONTEXT_TICKS = 2 * TICK_RATE_HZ
TICK_STRIDE = 2
MAX_COUNTER_EXAMPLE_ROWS = 30_000


def _list_split_features() -> np.ndarray:
    hand_channels = [
        features.FIRST_SIDE + side * features.SIDE_CHANNEL_COUNT + features.HAND_POSITION + axis
        for side in range(2)
        for axis in range(3)
    ]
    values = [
        (lag * CHANNEL_COUNT + channel, ZERO)
        for lag in LAGS
        for channel in range(ZERO + 1, features.USED_CHANNEL_COUNT)
    ]
    displacements = [
        (first_lag * CHANNEL_COUNT + channel, second_lag * CHANNEL_COUNT + channel)
        for first_lag, second_lag in DISPLACEMENT_LAGS
        for channel in (*hand_channels, features.HAND_DISTANCE, features.LEG_DROP)
    ]
    return np.array(values + displacements)


SPLIT_FEATURES = _list_split_features()
"""(features, 2): the history addresses of each minuend and subtrahend."""


class Samples(NamedTuple):
    """One row for each sampled tick."""

    feature_matrix: np.ndarray
    gestures: np.ndarray
    centre_offsets: np.ndarray
    durations: np.ndarray
    example_indices: np.ndarray


def compute_feature_matrix(poses: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """Return the (ticks, features) float32 SPLIT_FEATURES of the track `poses` at `ticks`."""
    channels = features.compute_channels(poses)
    lags, channel_indices = np.divmod(SPLIT_FEATURES, CHANNEL_COUNT)
    operands = channels[np.maximum(ticks[:, None, None] - lags, 0), channel_indices]
    return operands[..., 0] - operands[..., 1]


def _sample_factor(rng: np.random.Generator, max_factor: float) -> float:
    return float(max_factor ** rng.uniform(-1, 1))


def _perturb_body(rng: np.random.Generator, poses: np.ndarray) -> np.ndarray:
    """Vary the size of the body, and the direction and amplitude of each arm's movement."""
    poses = poses * _sample_factor(rng, MAX_SIZE_FACTOR)
    amplitude = _sample_factor(rng, MAX_AMPLITUDE_FACTOR)
    for side in range(2):
        joints = np.array([ELBOW, WRIST, HAND]) + side
        shoulders = poses[:, [SHOULDER + side]]
        arms = poses[:, joints] - shoulders
        lengths = np.linalg.norm(arms, axis=2, keepdims=True)
        arms = arms[0] + amplitude * (arms - arms[0])
        arms *= np.sqrt(lengths / np.maximum(np.linalg.norm(arms, axis=2, keepdims=True), 1e-6))
        rotation = Rotation.from_rotvec(rng.normal(0, ARM_ROTATION_STD_DEG, 3), degrees=True)
        poses[:, joints] = shoulders + arms @ rotation.as_matrix()
    noise = ndimage.gaussian_filter1d(rng.normal(size=poses.shape), 0.7, axis=0)
    return poses + noise * rng.uniform(0, MAX_NOISE_STD_M)


def _augment_example(
    rng: np.random.Generator, example: Example, predecessor: Example
) -> tuple[Example, int]:
    """Return a varied copy of `example`, and the first of its ticks that has a label.

    Half of the copies follow the end of `predecessor`, as gestures do in a continuous stream.
    """
    first_tick = max(example.start_tick - CONTEXT_TICKS, 0)
    span = example.end_tick + CONTEXT_TICKS // 2 - first_tick
    warp = ndimage.gaussian_filter1d(rng.normal(0, 0.7, 3 * span), 6)
    steps = _sample_factor(rng, MAX_SPEED_FACTOR) * np.exp(warp)
    indices = first_tick + np.cumsum(steps) - steps[0]
    indices = indices[indices < first_tick + span]
    poses = interpolate_poses(example.poses, indices)
    prefix = poses[:0]
    if rng.random() < 0.5:
        prefix = predecessor.poses[: predecessor.end_tick + rng.integers(15)][-CONTEXT_TICKS:]
        prefix = prefix - prefix[-1, PELVIS] + poses[0, PELVIS]
        blend = interpolate_poses(np.stack([prefix[-1], poses[0]]), np.linspace(0.1, 0.9, 6))
        prefix = np.concatenate([prefix, blend])
    start, end = len(prefix) + np.searchsorted(indices, [example.start_tick, example.end_tick])
    poses = _perturb_body(rng, np.concatenate([prefix, poses]))
    return Example(example.gesture, poses, start, end), len(prefix)


def _label_ticks(example: Example, ticks: np.ndarray, example_index: int) -> Samples:
    """Return the rows of `example` at `ticks`. A long gesture is cut into consecutive events."""
    gesture, poses, start, end, _ = example
    event_count = max(-(-(end - start) // MAX_DURATION_TICKS), 1)
    duration = max((end - start) / event_count, 1)
    events = np.clip((ticks - start) // duration, 0, event_count - 1)
    is_inside = (ticks >= start + ONSET_TICKS) & (ticks < end + RELEASE_TICKS)
    return Samples(
        compute_feature_matrix(poses, ticks),
        np.where(is_inside, gesture, NO_GESTURE),
        start + (events + 0.5) * duration - ticks,
        np.full(len(ticks), duration),
        np.full(len(ticks), example_index),
    )


def _generate_samples(rng: np.random.Generator, examples: Sequence[Example]) -> Iterator[Samples]:
    positives = [example for example in examples if example.gesture != NO_GESTURE]
    example_counts = np.bincount([example.gesture for example in positives])
    copy_count = np.clip(COPY_BUDGET // len(example_counts), MIN_COPY_COUNT, MAX_COPY_COUNT)
    negative_ticks = sum(len(each.poses) for each in examples if each.gesture == NO_GESTURE)
    for index, example in enumerate(examples):
        if example.gesture == NO_GESTURE:
            stride = max(TICK_STRIDE, -(-negative_ticks // MAX_COUNTER_EXAMPLE_ROWS))
            yield _label_ticks(example, np.arange(0, len(example.poses), stride), index)
            continue
        for _ in range(-(-copy_count // example_counts[example.gesture])):
            predecessor = positives[rng.integers(len(positives))]
            copy, first_tick = _augment_example(rng, example, predecessor)
            stride = TICK_STRIDE * max((copy.end_tick - copy.start_tick) // MAX_DURATION_TICKS, 1)
            ticks = np.arange(first_tick + rng.integers(stride), len(copy.poses), stride)
            yield _label_ticks(copy, ticks, index)


def create_samples(rng: np.random.Generator, examples: Sequence[Example]) -> Samples:
    """Return the training rows of augmented copies of `examples`, equally many for each gesture."""
    samples = Samples(*map(np.concatenate, zip(*_generate_samples(rng, examples), strict=True)))
    return samples._replace(feature_matrix=np.asfortranarray(samples.feature_matrix))
