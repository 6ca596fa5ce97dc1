"""The Hough forest's input: a ring buffer of per-tick channels in the body frame.

A split feature is the difference of two entries of the buffer, each addressed as
`lag_ticks * CHANNEL_COUNT + channel`. The channel layout is part of the gesture file format.
"""

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.gestures.body_frame import (
    ANKLE,
    BODY_AXES,
    ELBOW,
    HAND,
    KNEE,
    NECK,
    PELVIS,
    SHOULDER,
    TICK_RATE_HZ,
    compute_basis,
    rotate_to_basis,
    transform_pose,
    update_body_axes,
)
from kinect_rf.gestures.vectors import (
    compute_offset,
    cross,
    interpolate,
    load_row,
    load_vector,
    norm,
    normalize,
    store_vector,
    subtract,
)
from kinect_rf.jit import compile_kernel, register_subroutine
from kinect_rf.skeleton import JOINT_COUNT

HISTORY_TICKS, CHANNEL_COUNT = 32, 64  # powers of two, so that a bit mask wraps an index
HISTORY_SIZE = HISTORY_TICKS * CHANNEL_COUNT
# The first channel of each group. Positions are in metres, and velocities in metres per second.
ZERO, HAND_DISTANCE, TWIST, LEG_DROP = range(4)
HAND_OFFSET, TRUNK, NECK_VELOCITY = 4, 7, 10
FIRST_SIDE, SIDE_CHANNEL_COUNT = 13, 23
# Relative to the first channel of a side.
HAND_POSITION, ELBOW_POSITION, KNEE_POSITION, HAND_VELOCITY, HAND_MEAN, HAND_TRAVEL, HAND_SWEEP = (
    range(0, 21, 3)
)
HAND_SPEED, HAND_REACH = 21, 22
USED_CHANNEL_COUNT = FIRST_SIDE + 2 * SIDE_CHANNEL_COUNT
VELOCITY_GAIN = 0.6
AVERAGE_GAIN = 1 / (0.7 * TICK_RATE_HZ)

FEATURE_STATE = np.dtype(
    [("history", "f4", HISTORY_SIZE), ("local_pose", "f8", (JOINT_COUNT, 3)), ("neck", "f8", 3)],
    align=True,
)


@register_subroutine
def get_row_start(tick: int) -> int:
    """Return the index in the history of the first channel of `tick`."""
    return (-tick * CHANNEL_COUNT) & (HISTORY_SIZE - 1)


@register_subroutine
def _filter_channels(
    row: np.ndarray, previous_row: np.ndarray, channel: int, value: Point, gain: float
) -> Point:
    value = interpolate(load_vector(previous_row[channel:]), value, gain)
    store_vector(row[channel:], value)
    return value


@register_subroutine
def _compute_velocity(displacement: Point) -> Point:
    x, y, z = displacement
    return x * TICK_RATE_HZ, y * TICK_RATE_HZ, z * TICK_RATE_HZ


@register_subroutine
def _write_side_channels(
    row: np.ndarray, previous_row: np.ndarray, local_pose: np.ndarray, side: int, tick: int
) -> None:
    hand = load_row(local_pose, HAND + side)
    if tick == 0:
        store_vector(previous_row[HAND_POSITION:], hand)
        store_vector(previous_row[HAND_MEAN:], hand)
    velocity = _compute_velocity(subtract(hand, load_vector(previous_row[HAND_POSITION:])))
    store_vector(row[HAND_POSITION:], hand)
    store_vector(row[ELBOW_POSITION:], load_row(local_pose, ELBOW + side))
    store_vector(row[KNEE_POSITION:], compute_offset(local_pose, PELVIS, KNEE + side))
    velocity = _filter_channels(row, previous_row, HAND_VELOCITY, velocity, VELOCITY_GAIN)
    mean = _filter_channels(row, previous_row, HAND_MEAN, hand, AVERAGE_GAIN)
    travel = abs(velocity[0]), abs(velocity[1]), abs(velocity[2])
    _filter_channels(row, previous_row, HAND_TRAVEL, travel, AVERAGE_GAIN)
    sweep = cross(subtract(hand, mean), velocity)  # its sign is the direction of a circular motion
    _filter_channels(row, previous_row, HAND_SWEEP, sweep, AVERAGE_GAIN)
    row[HAND_SPEED] = norm(velocity)
    row[HAND_REACH] = norm(compute_offset(local_pose, SHOULDER + side, HAND + side))


@register_subroutine
def append_channels(state: np.record, axes: np.record, pose: np.ndarray, tick: int) -> None:
    """Add the (joints, 3) `pose` to the FEATURE_STATE record `state`. Tick 0 fills the history."""
    history, local_pose = state["history"], state["local_pose"]
    row, previous_row = history[get_row_start(tick) :], history[get_row_start(tick - 1) :]
    if tick == 0:
        history[:] = 0
        store_vector(state["neck"], load_row(pose, NECK))
    basis = compute_basis(axes, normalize(load_vector(axes["trunk"])))
    transform_pose(pose, basis, local_pose)
    hand_offset = compute_offset(local_pose, HAND + 1, HAND)
    row[HAND_DISTANCE] = norm(hand_offset)
    row[TWIST] = local_pose[SHOULDER, 2] - local_pose[SHOULDER + 1, 2]
    row[LEG_DROP] = -min(local_pose[ANKLE, 1], local_pose[ANKLE + 1, 1])
    store_vector(row[HAND_OFFSET:], hand_offset)
    store_vector(row[TRUNK:], load_row(local_pose, PELVIS))
    velocity = _compute_velocity(subtract(load_row(pose, NECK), load_vector(state["neck"])))
    _filter_channels(row, previous_row, NECK_VELOCITY, rotate_to_basis(velocity, basis), 0.4)
    store_vector(state["neck"], load_row(pose, NECK))
    for side in range(2):
        start = FIRST_SIDE + side * SIDE_CHANNEL_COUNT
        _write_side_channels(row[start:], previous_row[start:], local_pose, side, tick)
    if tick == 0:
        for index in range(CHANNEL_COUNT, HISTORY_SIZE):
            history[index] = history[index - CHANNEL_COUNT]


def compute_channels(poses: np.ndarray) -> np.ndarray:
    """Return the (ticks, CHANNEL_COUNT) channels of (ticks, joints, 3) `poses`, for training."""
    return _compute_channels(np.zeros(1, FEATURE_STATE), np.zeros(1, BODY_AXES), poses)


@compile_kernel()
def _compute_channels(states: np.ndarray, body_axes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    state, axes = states[0], body_axes[0]
    channels = np.empty((len(poses), CHANNEL_COUNT), np.float32)
    for tick in range(len(poses)):
        update_body_axes(axes, poses[tick], tick)
        append_channels(state, axes, poses[tick], tick)
        for channel in range(CHANNEL_COUNT):
            channels[tick, channel] = state["history"][get_row_start(tick) + channel]
    return channels
