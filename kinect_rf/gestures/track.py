"""The state of one track, and the one kernel that advances it by a frame."""

import numpy as np

from kinect_rf.gestures.body_frame import (
    BODY_AXES,
    TICK_RATE_HZ,
    compute_basis,
    transform_pose,
    update_body_axes,
)
from kinect_rf.gestures.built_in import ARM_STATE, BUILT_IN_STATE, update_built_in_gestures
from kinect_rf.gestures.features import FEATURE_STATE, append_channels
from kinect_rf.gestures.floor import is_above_plane
from kinect_rf.gestures.hough import NO_GESTURE, PEAK, add_votes, find_leaves, update_peak
from kinect_rf.gestures.posture import (
    FALL_STATE,
    LYING,
    UNKNOWN,
    classify_posture,
    detect_fall,
    filter_posture,
)
from kinect_rf.gestures.vectors import (
    dot,
    interpolate,
    load_row,
    load_vector,
    normalize,
    store_vector,
)
from kinect_rf.jit import compile_kernel, register_subroutine
from kinect_rf.skeleton import JOINT_COUNT

IMAGE_UP = (0.0, -1.0, 0.0)
MIN_TRUNK_COSINE = 0.7  # without a floor, a trunk this near to IMAGE_UP is taken as the vertical
TICK_TOLERANCE = 0.01  # of a tick, for rounded stamps

TRACK_STATE = np.dtype(
    [
        ("start_stamp_s", "f8"),
        ("frame_time_ticks", "f8"),
        ("tick_count", "i8"),
        ("posture", "i8"),
        ("posture_weights", "f8", UNKNOWN + 1),
        ("frame_pose", "f8", (JOINT_COUNT, 3)),
        ("tick_pose", "f8", (JOINT_COUNT, 3)),
        ("local_pose", "f8", (JOINT_COUNT, 3)),
        ("fall", FALL_STATE),
        ("axes", BODY_AXES),
        ("built_in", BUILT_IN_STATE),
        ("peak", PEAK),
        ("features", FEATURE_STATE),
    ],
    align=True,
)


def create_track_state(stamp_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the TRACK_STATE and ARM_STATE arrays of a track that starts at `stamp_s`."""
    states = np.zeros(1, TRACK_STATE)
    states["start_stamp_s"], states["frame_time_ticks"] = stamp_s, -1
    states["peak"]["gesture"] = NO_GESTURE
    return states, np.zeros(2, ARM_STATE)


@register_subroutine
def _update_geometry(
    state: np.record,
    arms: np.ndarray,
    scores: np.ndarray,
    visible: np.ndarray,
    floor: np.ndarray,
    tick: int,
) -> None:
    """Advance the posture and the built-in gestures to `state["tick_pose"]`."""
    pose, up, floor_offset = state["tick_pose"], load_vector(floor), floor[3]
    if floor_offset == 0 or not is_above_plane(pose, visible, up, floor_offset):
        up, floor_offset = IMAGE_UP, 0.0
    posture, min_gain = classify_posture(pose, visible, up, floor_offset), 1 / (tick + 1)
    if detect_fall(state["fall"], pose, up, tick):  # the detector may lose a person on the floor
        posture, min_gain = LYING, 1.0
    state["posture"] = filter_posture(state["posture_weights"], posture, min_gain)
    trunk = normalize(load_vector(state["axes"]["trunk"]))
    if floor_offset == 0 and dot(trunk, up) > MIN_TRUNK_COSINE:
        up = trunk
    transform_pose(pose, compute_basis(state["axes"], up), state["local_pose"])
    update_built_in_gestures(state["built_in"], arms, pose, state["local_pose"], scores, tick)


@compile_kernel()
def advance_track(
    states: np.ndarray,
    arms: np.ndarray,
    pose: np.ndarray,
    scores: np.ndarray,
    visible: np.ndarray,
    stamp_s: float,
    floor: np.ndarray,
    forest_arrays: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None,
) -> tuple[int, int, int, float]:
    """Run every tick up to `stamp_s`, on poses interpolated towards the (joints, 3) `pose`.

    `forest_arrays` is a Hough forest's nodes, roots and leaves, and this track's accumulator.
    Return the posture, the bit mask of built-in gestures, and the custom gesture with its score.
    """
    state = states[0]
    previous_time = state["frame_time_ticks"]
    time = (stamp_s - state["start_stamp_s"]) * TICK_RATE_HZ
    for tick in range(state["tick_count"], int(time + TICK_TOLERANCE) + 1):
        weight = min((tick - previous_time) / (time - previous_time), 1.0)
        for joint in range(JOINT_COUNT):
            position = interpolate(
                load_row(state["frame_pose"], joint), load_row(pose, joint), weight
            )
            store_vector(state["tick_pose"][joint], position)
        update_body_axes(state["axes"], state["tick_pose"], tick)
        _update_geometry(state, arms, scores, visible, floor, tick)
        if forest_arrays is not None:  # otherwise numba compiles none of this
            nodes, roots, leaves, accumulator = forest_arrays
            append_channels(state["features"], state["axes"], state["tick_pose"], tick)
            indices = find_leaves(nodes, roots, state["features"]["history"], tick)
            add_votes(accumulator, leaves, indices, tick)
            update_peak(state["peak"], accumulator, tick)
        state["tick_count"] += 1
    for joint in range(JOINT_COUNT):
        store_vector(state["frame_pose"][joint], load_row(pose, joint))
    state["frame_time_ticks"] = time
    peak = state["peak"]
    return state["posture"], state["built_in"]["active_mask"], peak["gesture"], peak["score"]
