"""Arm motions. They keep the actor's position and posture. A side is "l" or "r"."""

import math
from collections.abc import Callable

import numpy as np

from kinect_rf.synth.geometry import Vector3, normalize
from kinect_rf.synth.motions.base import Motion, MotionState
from kinect_rf.synth.pose_parameters import (
    PoseParameters,
    create_arm_parameters,
    create_rig,
    interpolate_poses,
)
from kinect_rf.synth.rig import SIDES

IDLE_ACTIVITIES = ("resting", "fidgeting", "scratching_head", "reaching", "drinking")
_RAISED_LABELS = {"l": "left_hand_raised", "r": "right_hand_raised"}


def _create_motion(
    state: MotionState,
    compute_pose: Callable[[float], PoseParameters],
    duration_s: float | None,
    labels: tuple[str, ...],
    side: str | None = None,
) -> Motion:
    duration_s = state.sample_value(duration_s, 1.5, 3.5)
    return Motion(compute_pose, duration_s, state.rng.uniform(0.5, 0.9), labels, side)


def _get_offset_from_shoulder(
    state: MotionState, side: str, origin: str, offset_m: Vector3
) -> np.ndarray:
    """Convert `offset_m` from `origin`, "skull" or a bone, to a wrist parameter of `side`."""
    rig, _, _ = create_rig(state.body, state.pose)
    point = rig.get_skull_centre() if origin == "skull" else rig.get_pivot(origin)
    axes = rig.get_rotation("spine_03") * (SIDES[side], 1, 1)
    offset = (point - rig.get_pivot(f"upperarm_{side}")) @ axes
    return (offset + np.multiply(offset_m, state.body.scale)) / rig.get_arm_length()


def sample_wave(
    state: MotionState,
    duration_s: float | None = None,
    side: str | None = None,
    height: float | None = None,
    amplitude: float | None = None,
    rate_hz: float | None = None,
) -> Motion:
    """Wave sideways. `height` above the shoulder and `amplitude` of the wrist are in arm lengths."""
    side = state.sample_option("side", side, tuple(SIDES))
    height = state.sample_value(height, -0.05, 0.8)
    amplitude = state.sample_value(amplitude, 0.1, 0.3)
    rate_hz = state.sample_value(rate_hz, 1, 2.6)
    lateral, forward = state.rng.uniform((0.2, 0.25), (0.45, 0.45))

    def compute_pose(time_s: float) -> PoseParameters:
        offset = amplitude * math.sin(math.tau * rate_hz * time_s)
        wrist = (lateral + offset, height - offset**2, forward)
        return state.pose.with_arm(
            side, create_arm_parameters(wrist, (0.6, -1, 0.2), 40, -10, 0, 0)
        )

    return _create_motion(state, compute_pose, duration_s, ("waving",), side)


def sample_hand_raise(
    state: MotionState,
    duration_s: float | None = None,
    side: str | None = None,
    height: float | None = None,
) -> Motion:
    """Hold a wrist `height` arm lengths above the shoulder. `side` may also be "both"."""
    side = state.sample_option("side", side, (*SIDES, "both"))
    sides = tuple(SIDES) if side == "both" else (side,)
    height, pose = state.sample_value(height, 0.5, 1), state.pose
    for arm_side in sides:
        lateral, forward = state.rng.uniform((0.05, 0.1), (0.4, 0.35))
        arm = create_arm_parameters((lateral, height, forward), (1, -0.4, 0.4), 40, 0, 0, 0)
        pose = pose.with_arm(arm_side, arm)
    labels = tuple(_RAISED_LABELS[arm_side] for arm_side in sides)
    return _create_motion(state, lambda _: pose, duration_s, labels, side)


def sample_arm_crossing(
    state: MotionState, duration_s: float | None = None, style: str | None = None
) -> Motion:
    """Cross the forearms, in the `style` "folded" or, in front of the chest, "x"."""
    is_folded = state.sample_option("style", style, ("folded", "x")) == "folded"
    offset_m = state.rng.normal((-0.08, -0.25, 0.2) if is_folded else (-0.06, -0.09, 0.24), 0.012)
    pose = state.pose
    for side, layer_m in zip(SIDES, state.rng.permutation([0, 0.055]), strict=True):
        wrist = _get_offset_from_shoulder(state, side, "neck_01", offset_m + (0, 0, layer_m))
        pose = pose.with_arm(side, create_arm_parameters(wrist, (0.6, -1, 0.2), 0, 15, 30, 30))
    return _create_motion(state, lambda _: pose, duration_s, ("arms_crossed",))


def sample_hands_on_face(state: MotionState, duration_s: float | None = None) -> Motion:
    """Cover the face or the cheeks with both hands."""
    offset_m, pose = state.rng.uniform((0.04, -0.15, 0.12), (0.09, -0.1, 0.16)), state.pose
    for side in SIDES:
        wrist = _get_offset_from_shoulder(state, side, "skull", offset_m)
        pose = pose.with_arm(side, create_arm_parameters(wrist, (0.3, -1, 0.5), -50, 5))
    return _create_motion(state, lambda _: pose, duration_s, ("hands_on_face",))


def sample_clap(
    state: MotionState, duration_s: float | None = None, rate_hz: float | None = None
) -> Motion:
    """Clap `rate_hz` times a second."""
    rate_hz = state.sample_value(rate_hz, 1.5, 3.2)
    offset_m = state.rng.uniform((0.05, -0.28, 0.27), (0.06, -0.12, 0.36))
    wrists = [_get_offset_from_shoulder(state, side, "neck_01", offset_m) for side in SIDES]
    amplitude = state.rng.uniform(0.15, 0.35)

    def compute_pose(time_s: float) -> PoseParameters:
        opening = (amplitude * math.sin(math.pi * rate_hz * time_s) ** 2, 0, 0)
        arms = [
            create_arm_parameters(wrist + opening, (0.6, -1, 0), 0, -20, 5, 5) for wrist in wrists
        ]
        return state.pose._replace(arms=np.array(arms))

    return _create_motion(state, compute_pose, duration_s, ("clapping",))


def sample_pointing(
    state: MotionState,
    target: np.ndarray,
    duration_s: float | None = None,
    side: str | None = None,
    origin: str = "shoulder",
) -> Motion:
    """Point with a straight arm at the (3,) world `target`, by default with the nearer arm.

    The wrist is on the line to `target` from `origin`, "shoulder" or "head".
    """
    rig, rotation, translation = create_rig(state.body, state.pose)
    target, chest = (target - translation) @ rotation, rig.get_rotation("spine_03")
    x, y, z = (target - rig.get_skull_centre()) @ chest
    side = state.sample_option("side", side or ("l" if x > 0 else "r"), tuple(SIDES))
    trunk_deg = state.pose.trunk_deg.copy()
    trunk_deg[5:] = np.clip(
        np.degrees([-math.atan2(y, math.hypot(x, z)), math.atan2(x, z)]), -60, 60
    )
    pose = state.pose._replace(trunk_deg=trunk_deg)
    rig, _, _ = create_rig(state.body, pose)
    shoulder, arm_length_m = rig.get_pivot(f"upperarm_{side}"), rig.get_arm_length()
    is_from_head = state.sample_option("origin", origin, ("shoulder", "head")) == "head"
    offset = rig.get_skull_centre() - shoulder if is_from_head else np.zeros(3)
    direction = normalize(target - shoulder - offset)
    # The intersection of that line with the sphere of one arm length around the shoulder.
    projection_m = offset @ direction
    distance_m = math.sqrt(projection_m**2 + arm_length_m**2 - offset @ offset) - projection_m
    wrist = (offset + distance_m * direction) @ chest * (SIDES[side], 1, 1) / arm_length_m
    pose = pose.with_arm(side, create_arm_parameters(wrist, (0.4, -1, -0.2), 30, 0, 0, 75))
    return _create_motion(state, lambda _: pose, duration_s, ("pointing",), side)


def sample_idle(
    state: MotionState, duration_s: float | None = None, activity: str | None = None
) -> Motion:
    """Perform `activity`, one of IDLE_ACTIVITIES; none of them is a gesture."""
    rng = state.rng
    activity = state.sample_option("activity", activity, IDLE_ACTIVITIES)
    side = state.sample_option("side", None, tuple(SIDES))
    start = end = state.pose
    rate_hz = rng.uniform(0.2, 0.45)

    def create_pose(wrist: np.ndarray, elbow: Vector3) -> PoseParameters:
        return state.pose.with_arm(side, create_arm_parameters(wrist, elbow, 0, 10, 40, 40))

    if activity == "fidgeting":
        wrists = rng.uniform((-0.2, -0.85, 0.35), (0.3, -0.45, 0.65), (2, 2, 3))
        start, end = (
            state.pose._replace(arms=np.array([create_arm_parameters(wrist) for wrist in pair]))
            for pair in wrists
        )
        rate_hz = rng.uniform(0.3, 0.9)
    elif activity == "scratching_head":
        offset_m = rng.uniform((0.12, -0.08, -0.05), (0.16, 0.03, 0.06))
        wrist = _get_offset_from_shoulder(state, side, "skull", offset_m)
        start, end = (create_pose(wrist + (0, 0, z), (1, -0.3, 0.5)) for z in (0, 0.04))
        rate_hz = rng.uniform(2, 3.5)
    elif activity == "reaching":
        end = create_pose(rng.uniform((-0.2, -0.65, 0.5), (0.5, 0.05, 0.85)), (0.5, -1, -0.2))
        start = create_pose(np.array([0, -0.55, 0.4]), (0.5, -1, -0.2))
    elif activity == "drinking":
        wrist = _get_offset_from_shoulder(state, side, "skull", (0.07, -0.14, 0.19))
        end = create_pose(wrist, (0.6, -1, 0.3))
        start = create_pose(np.array([-0.05, -0.45, 0.5]), (0.5, -1, 0))

    def compute_pose(time_s: float) -> PoseParameters:
        return interpolate_poses(start, end, math.sin(math.pi * rate_hz * time_s) ** 2)

    has_side = activity not in ("resting", "fidgeting")
    return _create_motion(state, compute_pose, duration_s, (activity,), side if has_side else None)
