"""The built-in gestures: geometric evidence at each tick, low-pass filtered into a score."""

import numpy as np

from kinect_rf.gestures.body_frame import ELBOW, HAND, HEAD, TICK_RATE_HZ
from kinect_rf.gestures.pointing import ARM_RAY, measure_extension, update_arm_ray
from kinect_rf.gestures.vectors import compute_offset, compute_ramp, load_row, norm
from kinect_rf.gestures.waving import WAVE_STATE, update_wave
from kinect_rf.jit import register_subroutine

BUILT_IN_GESTURES = (
    "waving",
    "left_hand_raised",
    "right_hand_raised",
    "arms_crossed",
    "hands_on_face",
    "pointing",
)
WAVING, HAND_RAISED, _, ARMS_CROSSED, HANDS_ON_FACE, POINTING = range(len(BUILT_IN_GESTURES))
# The filter's gain for each gesture. Full evidence starts a gesture after about one time constant.
RISE_GAINS = 1 / (TICK_RATE_HZ * np.array([0.07, 0.4, 0.4, 0.33, 0.6, 0.8]))
FALL_GAIN = 1 / (TICK_RATE_HZ * 0.25)
MAX_STEADY_ANGLE = 0.08  # radians; the ray is held while the arm is further from it
START_SCORE, END_SCORE = 0.65, 0.4

BUILT_IN_STATE = np.dtype(
    [("scores", "f8", len(BUILT_IN_GESTURES)), ("active_mask", "i8"), ("ray", ARM_RAY)],
    align=True,
)
ARM_STATE = np.dtype([("wave", WAVE_STATE), ("ray", ARM_RAY)], align=True)


@register_subroutine
def _get_confidence(joint_scores: np.ndarray, side: int) -> float:
    return compute_ramp(min(joint_scores[ELBOW + side], joint_scores[HAND + side]), 0.15, 0.55)


@register_subroutine
def _measure_raised_hand(local_pose: np.ndarray, joint_scores: np.ndarray, side: int) -> float:
    return min(
        compute_ramp(joint_scores[HAND + side], 0.5, 0.85),  # a hidden hand may be put on clutter
        compute_ramp(local_pose[HAND + side, 1], 0.1, 0.2),
        compute_ramp(norm(compute_offset(local_pose, HEAD, HAND + side)), 0.15, 0.22),
    )


@register_subroutine
def _measure_crossed_arms(local_pose: np.ndarray) -> float:
    evidence = compute_ramp(local_pose[HAND + 1, 0] - local_pose[HAND, 0], 0.0, 0.08)
    for side in range(2):
        _, up_m, forward_m = load_row(local_pose, HAND + side)
        evidence = min(
            evidence,
            compute_ramp(up_m, 0.2, 0.1),
            compute_ramp(up_m - local_pose[ELBOW + side, 1], -0.15, -0.07),
            compute_ramp(forward_m, 0.45, 0.35),
            compute_ramp(forward_m, -0.05, 0.03),
        )
    return evidence


@register_subroutine
def _measure_hands_on_face(local_pose: np.ndarray) -> float:
    evidence = compute_ramp(
        local_pose[HAND + 1, 0] - local_pose[HAND, 0], 0.12, 0.06
    )  # not crossed
    for side in range(2):
        offset = compute_offset(local_pose, HEAD, HAND + side)
        evidence = min(
            evidence, compute_ramp(norm(offset), 0.29, 0.22), compute_ramp(offset[2], -0.03, 0.03)
        )
    return evidence


@register_subroutine
def _update_score(state: np.record, gesture: int, evidence: float) -> None:
    change = evidence - state["scores"][gesture]
    state["scores"][gesture] += change * (RISE_GAINS[gesture] if change > 0 else FALL_GAIN)
    if state["scores"][gesture] > START_SCORE:
        state["active_mask"] |= 1 << gesture
    elif state["scores"][gesture] < END_SCORE:
        state["active_mask"] &= ~(1 << gesture)


@register_subroutine
def update_built_in_gestures(
    state: np.record,
    arms: np.ndarray,
    pose: np.ndarray,
    local_pose: np.ndarray,
    joint_scores: np.ndarray,
    tick: int,
) -> None:
    """Advance a BUILT_IN_STATE record and two ARM_STATE records by a tick.

    `pose` is (joints, 3) in the optical frame, and `local_pose` is the same in the body frame.
    """
    waving = pointing = 0.0
    extensions = measure_extension(local_pose, 0), measure_extension(local_pose, 1)
    confidences = _get_confidence(joint_scores, 0), _get_confidence(joint_scores, 1)
    for side in range(2):
        waving = max(waving, update_wave(arms[side]["wave"], local_pose, side, confidences[side]))
        raised = min(_measure_raised_hand(local_pose, joint_scores, side), confidences[side])
        _update_score(state, HAND_RAISED + side, raised)
        angle = update_arm_ray(arms[side]["ray"], pose, side, tick)
        evidence = min(extensions[side], 1 - extensions[1 - side], compute_ramp(angle, 0.16, 0.07))
        evidence = min(evidence, confidences[side])
        is_pointing = state["active_mask"] >> POINTING & 1
        if evidence > 0.5 and (angle < MAX_STEADY_ANGLE or not is_pointing):
            for axis in range(3):
                state["ray"]["origin"][axis] = arms[side]["ray"]["origin"][axis]
                state["ray"]["direction"][axis] = arms[side]["ray"]["direction"][axis]
        pointing = max(pointing, evidence)
    _update_score(state, WAVING, waving)
    _update_score(state, ARMS_CROSSED, min(_measure_crossed_arms(local_pose), min(confidences)))
    _update_score(state, HANDS_ON_FACE, min(_measure_hands_on_face(local_pose), min(confidences)))
    _update_score(state, POINTING, min(pointing, 1 - waving))
