"""Motions that change the actor's position, heading or posture."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import furniture
from kinect_rf.synth.geometry import Mesh, Vector3, Y, create_rotation
from kinect_rf.synth.motions.base import Motion, MotionState, sample_standing_pose
from kinect_rf.synth.pose_parameters import (
    PoseParameters,
    compute_smoothstep,
    compute_world_joints,
    create_arm_parameters,
    interpolate_poses,
)

PATH_PERIOD_S = 0.02
PATH_SMOOTHING_S = 0.2
SEAT_OFFSET_M = 0.35  # from the standing position to the seated pelvis
_TRANSITION_S = 0.6
# Direction -> pelvis pitch and roll in degrees, pelvis displacement in metres, and wrist offset.
_FALLS = {
    "forward": ((90, 0), (0, 0, 0.7), (0.7, 0.3, 0.12)),
    "backward": ((-90, 0), (0, 0, -0.6), (0.55, -0.8, 0)),
    "left": ((0, -90), (0.6, 0, 0), (-0.1, -0.3, 0.7)),
    "right": ((0, 90), (-0.6, 0, 0), (-0.1, -0.3, 0.7)),
}


def _offset_position(pose: PoseParameters, offset_m: Vector3) -> np.ndarray:
    return pose.position + create_rotation(Y, pose.yaw_deg) @ offset_m


def _apply_gait(pose: PoseParameters, phase: float, amplitude: float) -> PoseParameters:
    """Add the leg and arm swing at `phase` radians; `amplitude` is 1 for a normal walk."""
    phases = phase + np.array([0, math.pi])
    legs_deg, arms, trunk_deg = pose.legs_deg.copy(), pose.arms.copy(), pose.trunk_deg.copy()
    legs_deg[:, 0] += amplitude * (7 + 21 * np.sin(phases))
    legs_deg[:, 1] += amplitude * (5 + 52 * np.maximum(np.cos(phases + 0.5), 0) ** 2)
    arms[:, 2] -= amplitude * 0.28 * np.sin(phases)
    trunk_deg[3] += amplitude * 5 * math.sin(phase)
    return pose._replace(legs_deg=legs_deg, arms=arms, trunk_deg=trunk_deg)


def sample_walk(
    state: MotionState, waypoints: Sequence[Vector3], speed_m_s: float | None = None
) -> Motion:
    """Walk through the world floor points `waypoints`, rounding corners, and stop at the last."""
    state.require_posture("standing")
    speed_m_s = state.sample_value(speed_m_s, 0.7, 1.4)
    points = np.array([state.pose.position, *waypoints]) * (1, 0, 1)
    lengths_m = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if speed_m_s <= 0 or not lengths_m.sum():
        raise ValueError(
            f"speed_m_s and the path length must be positive; got {speed_m_s} and {lengths_m.sum()}"
        )
    arrivals_s = 3 * PATH_SMOOTHING_S + np.cumsum([0, *lengths_m]) / speed_m_s
    times_s = np.arange(0, arrivals_s[-1] + 3 * PATH_SMOOTHING_S + PATH_PERIOD_S, PATH_PERIOD_S)
    sigma = PATH_SMOOTHING_S / PATH_PERIOD_S
    path = np.array([np.interp(times_s, arrivals_s, coordinate) for coordinate in points.T])
    path = gaussian_filter1d(path, sigma, mode="nearest", truncate=2.9)
    velocity = np.gradient(path, PATH_PERIOD_S, axis=1)
    speeds_m_s = np.linalg.norm(velocity, axis=0)
    is_moving = speeds_m_s > 0.01 * speeds_m_s.max()
    headings = np.arctan2(velocity[0], velocity[2])[is_moving]
    headings = np.unwrap([math.radians(state.pose.yaw_deg), *headings])[1:]
    yaws_deg = np.degrees(np.interp(times_s, times_s[is_moving], headings))
    yaws_deg = gaussian_filter1d(yaws_deg, sigma, mode="nearest")
    amplitude = math.sqrt(speed_m_s / 1.2)
    stride_m = 1.3 * state.body.scale * amplitude
    phases = math.tau * np.cumsum(speeds_m_s) * PATH_PERIOD_S / stride_m
    channels = [*path, yaws_deg, phases, amplitude * speeds_m_s / speed_m_s]

    def compute_pose(time_s: float) -> PoseParameters:
        *position, yaw_deg, phase, swing = (np.interp(time_s, times_s, row) for row in channels)
        yaw_deg += (state.pose.yaw_deg - yaws_deg[0]) * (1 - compute_smoothstep(time_s / 0.9))
        pose = state.pose._replace(position=np.array(position), yaw_deg=float(yaw_deg))
        return _apply_gait(pose, phase, swing)

    end_pose = state.pose._replace(position=points[-1], yaw_deg=float(yaws_deg[-1]))
    return Motion(
        compute_pose,
        float(times_s[-1]) - _TRANSITION_S,
        _TRANSITION_S,
        ("walking",),
        end_state=replace(state, pose=end_pose),
    )


def sample_turn(state: MotionState, yaw_deg: float, duration_s: float | None = None) -> Motion:
    """Turn to the absolute `yaw_deg` by the shorter arc, with small steps."""
    state.require_posture("standing")
    angle_deg = (yaw_deg - state.pose.yaw_deg + 180) % 360 - 180
    duration_s = state.sample_value(duration_s, *(abs(angle_deg) / 180 + np.array([0.4, 0.9])))
    end_pose = state.pose._replace(yaw_deg=state.pose.yaw_deg + angle_deg)

    def compute_pose(time_s: float) -> PoseParameters:
        weight = compute_smoothstep((time_s - _TRANSITION_S) / duration_s)
        pose = interpolate_poses(state.pose, end_pose, weight)
        return _apply_gait(pose, math.tau * time_s, 1.2 * weight * (1 - weight))

    end_state = replace(state, pose=end_pose)
    return Motion(compute_pose, duration_s, _TRANSITION_S, ("turning",), end_state=end_state)


def _create_posture_change(
    state: MotionState,
    end_pose: PoseParameters,
    posture: str,
    label: str,
    duration_s: float,
    objects: tuple[Mesh, ...] = (),
) -> Motion:
    def compute_pose(time_s: float) -> PoseParameters:
        fraction = max(time_s - _TRANSITION_S, 0) / duration_s
        weight = compute_smoothstep(fraction**1.6 if posture == "lying" else fraction)
        pose, flexion = interpolate_poses(state.pose, end_pose, weight), 4 * weight * (1 - weight)
        pose.trunk_deg[2] += 22 * flexion
        if "lying" in (posture, state.posture):
            pose.legs_deg[:, :2] += flexion * np.array([45, 70])
        return pose

    end_state = replace(state, pose=end_pose, posture=posture)
    return Motion(compute_pose, duration_s, _TRANSITION_S, (label,), None, end_state, objects)


def sample_sit_down(state: MotionState, duration_s: float | None = None) -> Motion:
    """Sit down on a chair, which is added to the room behind the actor."""
    state.require_posture("standing")
    rng = state.rng
    arm = create_arm_parameters(rng.normal((0.03, -0.68, 0.48), 0.02), twist_deg=40)
    pose = state.pose._replace(
        position=_offset_position(state.pose, (0, 0, -SEAT_OFFSET_M)),
        legs_deg=rng.normal(rng.uniform((78, 75, -3), (90, 98, 3)), 1.5, (2, 3)),
        arms=np.array([arm, arm]),
    )
    seat_m = compute_world_joints(state.body, pose)[JOINT_INDEX["pelvis"], 1] - 0.11
    chair = furniture.create_chair(rng, seat_m).transform(
        create_rotation(Y, pose.yaw_deg), _offset_position(pose, (0, 0, 0.05))
    )
    duration_s = state.sample_value(duration_s, 1, 1.8)
    return _create_posture_change(state, pose, "sitting", "sitting_down", duration_s, (chair,))


def sample_crouch(state: MotionState, duration_s: float | None = None) -> Motion:
    """Lower the body into a crouch."""
    state.require_posture("standing")
    thigh_deg, pitch_deg, spine_deg = state.rng.uniform((85, 15, 5), (105, 30, 20))
    arm = create_arm_parameters(state.rng.normal((0.1, -0.35, 0.72), 0.04))
    pose = state.pose._replace(
        trunk_deg=np.array([pitch_deg, 0, spine_deg, 0, 0, -pitch_deg, 0]),
        legs_deg=np.tile([thigh_deg + pitch_deg, thigh_deg + 38, 3], (2, 1)),
        arms=np.array([arm, arm]),
    )
    duration_s = state.sample_value(duration_s, 0.8, 1.5)
    return _create_posture_change(state, pose, "crouching", "crouching_down", duration_s)


def sample_fall(
    state: MotionState, duration_s: float | None = None, direction: str | None = None
) -> Motion:
    """Fall to the floor in `direction`: "forward", "backward", "left" or "right"."""
    state.require_posture("standing", "crouching")
    pelvis_deg, offset_m, wrist = _FALLS[state.sample_option("direction", direction, tuple(_FALLS))]
    rng, is_sideways = state.rng, pelvis_deg[1] != 0
    hips_deg = rng.uniform(10, 50, 2) if is_sideways else rng.uniform(-2, 3, 2)
    arms = [create_arm_parameters(rng.normal(wrist, (0.08, 0.1, 0.02)), (0.5, -1, 0)) for _ in "lr"]
    pose = state.pose._replace(
        position=_offset_position(state.pose, np.multiply(offset_m, state.body.scale)),
        trunk_deg=np.array([*pelvis_deg, 0, 0, 0, 0, rng.normal(0, 20)]),
        legs_deg=np.column_stack([hips_deg, 1.3 * hips_deg + 5, (-5, -5)]),
        arms=np.array(arms),
    )
    duration_s = state.sample_value(duration_s, 0.7, 1.3)
    return _create_posture_change(state, pose, "lying", "falling", duration_s)


def sample_stand_up(state: MotionState, duration_s: float | None = None) -> Motion:
    """Return to standing from any other posture."""
    state.require_posture("sitting", "crouching", "lying")
    position = _offset_position(state.pose, (0, 0, SEAT_OFFSET_M * (state.posture == "sitting")))
    pose = sample_standing_pose(state.rng, position, state.pose.yaw_deg)
    duration_s = state.sample_value(
        duration_s, *((2, 3) if state.posture == "lying" else (0.9, 1.6))
    )
    return _create_posture_change(state, pose, "standing", "standing_up", duration_s)
