"""Classify a skeleton's posture from its geometry, with hysteresis over time."""

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.gestures.body_frame import ANKLE, HIP, KNEE, NECK, PELVIS, TICK_RATE_HZ
from kinect_rf.gestures.vectors import (
    compute_offset,
    dot,
    interpolate,
    load_row,
    load_vector,
    norm,
    normalize,
    remove_component,
    store_vector,
    subtract,
)
from kinect_rf.jit import register_subroutine

POSTURES = ("standing", "sitting", "crouching", "lying")
STANDING, SITTING, CROUCHING, LYING, UNKNOWN = range(5)
POSTURE_GAIN = 1 / (0.3 * TICK_RATE_HZ)
UNKNOWN_GAIN = 1 / (3.0 * TICK_RATE_HZ)  # a posture outlasts a short occlusion of the legs
MAX_LYING_TRUNK_COSINE = 0.5
MAX_LYING_LEG_DROP_M = 0.35
MAX_LYING_NECK_HEIGHT_M = 0.4
MIN_STANDING_THIGH_COSINE = 0.85
MIN_STANDING_PELVIS_HEIGHT_M = 0.72
MIN_SITTING_FOOT_OFFSET_M = 0.35
MIN_SITTING_SHIN_COSINE = 0.86
MIN_FALL_SPEED_M_S = 1.6  # of the neck; bending and squatting are slower
MAX_FALL_TRUNK_COSINE = 0.85

FALL_STATE = np.dtype([("neck", "f8", 3), ("pelvis", "f8", 3), ("drop_ticks", "i8")], align=True)


@register_subroutine
def classify_posture(pose: np.ndarray, visible: np.ndarray, up: Point, floor_offset: float) -> int:
    """Return an index into POSTURES, or UNKNOWN, for a (joints, 3) `pose` in metres.

    `up` and `floor_offset` are the floor plane. Without one they are the image's up and 0.
    """
    has_floor = floor_offset > 0
    pelvis, neck = load_row(pose, PELVIS), load_row(pose, NECK)
    trunk = normalize(subtract(neck, pelvis))
    feet = interpolate(load_row(pose, ANKLE), load_row(pose, ANKLE + 1), 0.5)
    has_legs = visible[KNEE] or visible[KNEE + 1]
    pelvis_height_m = dot(pelvis, up) + floor_offset
    if has_floor and max(dot(neck, up) + floor_offset, pelvis_height_m) < MAX_LYING_NECK_HEIGHT_M:
        return LYING
    if dot(trunk, up) < MAX_LYING_TRUNK_COSINE and (
        dot(subtract(pelvis, feet), up) < MAX_LYING_LEG_DROP_M
    ):
        # Without a floor, a trunk along the optical axis may be a standing person seen from above.
        return LYING if has_floor or trunk[2] > -0.8 else UNKNOWN
    if not has_legs:
        if not has_floor:
            return UNKNOWN
        if pelvis_height_m > MIN_STANDING_PELVIS_HEIGHT_M:
            return STANDING
    else:
        for side in range(2):
            thigh = normalize(compute_offset(pose, KNEE + side, HIP + side))
            # The trunk is the vertical for a camera whose tilt is unknown.
            cosine = dot(thigh, up) if has_floor else max(dot(thigh, up), dot(thigh, trunk))
            if cosine > MIN_STANDING_THIGH_COSINE:
                return STANDING
    # A crouching person balances over the feet, with tilted shins.
    foot_offset = remove_component(subtract(feet, interpolate(pelvis, neck, 0.4)), up)
    knees = interpolate(load_row(pose, KNEE), load_row(pose, KNEE + 1), 0.5)
    is_crouching = (
        has_legs
        and norm(foot_offset) < MIN_SITTING_FOOT_OFFSET_M
        and dot(normalize(subtract(knees, feet)), up) < MIN_SITTING_SHIN_COSINE
    )
    return CROUCHING if is_crouching else SITTING


@register_subroutine
def detect_fall(fall: np.record, pose: np.ndarray, up: Point, tick: int) -> bool:
    """Advance the FALL_STATE record `fall`, and return whether the trunk is toppling at speed."""
    neck, pelvis = load_row(pose, NECK), load_row(pose, PELVIS)
    neck_speed_m_s = TICK_RATE_HZ * dot(subtract(load_vector(fall["neck"]), neck), up)
    pelvis_speed_m_s = TICK_RATE_HZ * dot(subtract(load_vector(fall["pelvis"]), pelvis), up)
    is_dropping = tick > 0 and min(neck_speed_m_s, 4 * pelvis_speed_m_s) > MIN_FALL_SPEED_M_S
    fall["drop_ticks"] = fall["drop_ticks"] + 1 if is_dropping else 0
    store_vector(fall["neck"], neck)
    store_vector(fall["pelvis"], pelvis)
    trunk = normalize(subtract(neck, pelvis))
    return fall["drop_ticks"] >= 2 and dot(trunk, up) < MAX_FALL_TRUNK_COSINE


@register_subroutine
def filter_posture(weights: np.ndarray, posture: int, min_gain: float) -> int:
    """Add `posture` to the moving average `weights`, and return the posture with the most weight."""
    gain = max(UNKNOWN_GAIN if posture == UNKNOWN else POSTURE_GAIN, min_gain)
    best_posture = 0
    for index in range(len(weights)):
        weights[index] += gain * ((index == posture) - weights[index])
        if weights[index] > weights[best_posture]:
            best_posture = index
    return best_posture
