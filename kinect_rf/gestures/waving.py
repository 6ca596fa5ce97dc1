"""Detect a wave as a series of sideways strokes of a raised hand."""

import numpy as np

from kinect_rf.gestures.body_frame import ELBOW, HAND, HEAD, TICK_RATE_HZ
from kinect_rf.gestures.vectors import (
    compute_offset,
    compute_ramp,
    load_row,
    load_vector,
    norm,
    store_vector,
    subtract,
)
from kinect_rf.jit import register_subroutine

MIN_CONFIDENCE = 0.25
MIN_HAND_HEIGHT_M = -0.2  # above the neck
MIN_FOREARM_RISE_M = 0.05
MIN_HAND_SEPARATION_M = 0.25
MIN_HEAD_DISTANCE_M = 0.17
MIN_STROKE_M = 0.07
MAX_STROKE_TICKS = round(1.0 * TICK_RATE_HZ)
MIN_STROKE_COUNT = 3
MIN_WAVE_TICKS = round(0.5 * TICK_RATE_HZ)
MAX_DROPOUT_TICKS = 3  # a tick with the hands together counts twice

WAVE_STATE = np.dtype(
    [
        ("stroke_start", "f8", 3),
        ("stroke_end", "f8", 3),  # the furthest position so far in `direction`
        ("direction", "f8"),  # 1 to the left, -1 to the right, 0 before the first stroke
        ("stroke_count", "i8"),
        ("stroke_ticks", "i8"),
        ("wave_ticks", "i8"),
        ("dropout_ticks", "i8"),
    ],
    align=True,
)


@register_subroutine
def update_wave(wave: np.record, local_pose: np.ndarray, side: int, confidence: float) -> float:
    """Advance the WAVE_STATE record `wave` by a tick, and return the evidence from 0 to 1.

    `local_pose` is (joints, 3) in the body frame, and `confidence` is that of the arm's joints,
    from 0 to 1. A zeroed record is the initial state.
    """
    hand = load_row(local_pose, HAND + side)
    is_clap = norm(compute_offset(local_pose, HAND, HAND + 1)) < MIN_HAND_SEPARATION_M
    is_raised = (
        hand[1] > MIN_HAND_HEIGHT_M
        and hand[1] - local_pose[ELBOW + side, 1] > MIN_FOREARM_RISE_M
        and not is_clap
        and norm(compute_offset(local_pose, HEAD, HAND + side)) > MIN_HEAD_DISTANCE_M
    )
    wave["dropout_ticks"] = 0 if is_raised else wave["dropout_ticks"] + 1 + is_clap
    if wave["dropout_ticks"] > MAX_DROPOUT_TICKS or wave["stroke_ticks"] > MAX_STROKE_TICKS:
        wave["wave_ticks"] = wave["stroke_count"] = wave["stroke_ticks"] = 0
    if wave["wave_ticks"] == 0:
        if not is_raised:
            return 0.0
        wave["direction"] = 0
        store_vector(wave["stroke_end"], hand)
    wave["wave_ticks"] += 1
    wave["stroke_ticks"] += 1
    if is_raised and confidence > MIN_CONFIDENCE:
        stroke_end = load_vector(wave["stroke_end"])
        lateral_m = hand[0] - stroke_end[0]
        if lateral_m * wave["direction"] > 0:
            store_vector(wave["stroke_end"], hand)
        elif abs(lateral_m) > MIN_STROKE_M:
            stroke = subtract(stroke_end, load_vector(wave["stroke_start"]))
            if wave["stroke_count"] > 1 and abs(stroke[0]) < 0.7 * norm(stroke):
                wave["stroke_count"] = 1  # the completed stroke was not sideways
            wave["stroke_count"] += 1
            wave["direction"], wave["stroke_ticks"] = np.sign(lateral_m), 0
            store_vector(wave["stroke_start"], stroke_end)
            store_vector(wave["stroke_end"], hand)
    if wave["stroke_count"] < MIN_STROKE_COUNT or wave["wave_ticks"] < MIN_WAVE_TICKS:
        return 0.0
    return compute_ramp(float(wave["stroke_count"]), -5.0, 5.0)
