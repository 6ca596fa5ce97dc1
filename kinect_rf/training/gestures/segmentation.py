"""Locate the gesture in an example, which may include waiting and walking before and after it."""

import numpy as np
from scipy import ndimage

from kinect_rf.gestures import features
from kinect_rf.gestures.body_frame import NECK, PELVIS, TICK_RATE_HZ

MIN_SPEED_M_S = 0.2
RELATIVE_SPEED_THRESHOLD = 0.2  # of the peak speed
MIN_DISPLACEMENT_M = 0.25
MAX_PAUSE_TICKS = round(1.2 * TICK_RATE_HZ)
MIN_DURATION_TICKS = round(0.4 * TICK_RATE_HZ)
WALK_WINDOW_TICKS = 2 * TICK_RATE_HZ
MIN_WALK_DISTANCE_M = 1.0  # within that window


def find_gesture_interval(poses: np.ndarray) -> tuple[int, int]:
    """Return the start and end tick of the gesture in (ticks, joints, 3) `poses`.

    It is the run of ticks with the most limb movement or displacement from the resting pose.
    Without such a run, the example is a held pose, and all of it is the gesture.
    """
    channels = features.compute_channels(poses)
    starts = [
        features.FIRST_SIDE + side * features.SIDE_CHANNEL_COUNT + offset
        for side in range(2)
        for offset in (features.HAND_POSITION, features.KNEE_POSITION)
    ]
    points = np.stack([*(channels[:, start : start + 3] for start in starts), poses[:, NECK]], 1)
    points = ndimage.median_filter(points, (3, 1, 1), mode="nearest")
    velocities = ndimage.gaussian_filter1d(points, 1.2, axis=0, order=1, mode="nearest")
    speeds_m_s = TICK_RATE_HZ * np.linalg.norm(velocities, axis=2).max(axis=1)
    hands = points[:, [0, 2]]
    displacements_m = np.minimum(
        *(np.linalg.norm(hands - hands[index], axis=2).max(axis=1) for index in (0, -1))
    )
    is_stationary = ~_detect_walking(poses)
    if is_stationary.sum() < MIN_DURATION_TICKS:
        is_stationary[:] = True
    threshold_m_s = max(MIN_SPEED_M_S, RELATIVE_SPEED_THRESHOLD * speeds_m_s[is_stationary].max())
    activity = np.maximum(speeds_m_s / threshold_m_s, displacements_m / MIN_DISPLACEMENT_M)
    active_ticks = np.flatnonzero((activity > 1) & is_stationary)
    runs = np.split(active_ticks, np.flatnonzero(np.diff(active_ticks) > MAX_PAUSE_TICKS) + 1)
    run = max(runs, key=lambda ticks: activity[ticks].sum())
    if len(run) < MIN_DURATION_TICKS:
        return 0, len(poses)
    return int(run[0]), int(run[-1]) + 1


def _detect_walking(poses: np.ndarray) -> np.ndarray:
    """Return a mask of the ticks at which the pelvis moves, as part of a long displacement."""

    def compute_displacement_m(window_ticks: int) -> np.ndarray:
        padded = np.pad(poses[:, PELVIS], ((window_ticks // 2,) * 2, (0, 0)), mode="edge")
        return np.linalg.norm(padded[window_ticks:] - padded[:-window_ticks], axis=1)

    is_travelling = compute_displacement_m(WALK_WINDOW_TICKS) > MIN_WALK_DISTANCE_M
    is_moving = compute_displacement_m(6) > MIN_SPEED_M_S * 6 / TICK_RATE_HZ
    return ndimage.binary_propagation(is_travelling & is_moving, mask=is_moving)
