"""A low-dimensional pose that can be interpolated, and its conversion to a rig."""

from typing import NamedTuple

import numpy as np

from kinect_rf.synth.body import Body
from kinect_rf.synth.geometry import Vector3, Y, create_euler_rotation, create_rotation
from kinect_rf.synth.rig import SIDES, ArmPose, Rig
from kinect_rf.synth.stances import (
    BoneRotations,
    compute_ground_point,
    set_leg_rotations,
    set_trunk_rotations,
)

ARM_ROWS = {"l": 0, "r": 1}
WRIST, ELBOW, HAND = slice(0, 3), slice(3, 6), slice(6, 10)  # columns of `PoseParameters.arms`


class PoseParameters(NamedTuple):
    position: np.ndarray
    """(3,): the floor point below the pelvis, in metres."""
    yaw_deg: float
    """0 faces +z, towards the camera; 90 faces +x."""
    trunk_deg: np.ndarray
    """(7,): pelvis pitch and roll; spine pitch, yaw and roll; head pitch and yaw."""
    legs_deg: np.ndarray
    """(2, 3): hip flexion, knee flexion and abduction of the left leg, then the right."""
    arms: np.ndarray
    """(2, 10): a row from `create_arm_parameters` for the left arm, then the right."""

    def with_arm(self, side: str, arm: np.ndarray) -> "PoseParameters":
        """Return the pose with the (10,) `arm` on `side`, "l" or "r"."""
        arms = self.arms.copy()
        arms[ARM_ROWS[side]] = arm
        return self._replace(arms=arms)


def create_arm_parameters(
    wrist: Vector3,
    elbow: Vector3 = (0.4, -0.6, -0.5),
    twist_deg: float = 0,
    flex_deg: float = 0,
    index_curl_deg: float = 15,
    curl_deg: float = 15,
) -> np.ndarray:
    """Return the (10,) parameters of either arm.

    `wrist` is the offset from the shoulder in arm lengths, and `elbow` the direction of the elbow.
    Both are along the chest's axes: outwards, up and forwards.
    """
    return np.array([*wrist, *elbow, twist_deg, flex_deg, index_curl_deg, curl_deg])


def compute_smoothstep(fraction: float) -> float:
    """Return the cubic ease from 0 to 1, with `fraction` clamped to that range."""
    fraction = min(max(fraction, 0), 1)
    return fraction * fraction * (3 - 2 * fraction)


def interpolate_poses(start: PoseParameters, end: PoseParameters, weight: float) -> PoseParameters:
    """Blend from `start` at `weight` 0 to `end` at 1. Wrists follow an arc in front of the body."""
    pose = PoseParameters(*(a + weight * (b - a) for a, b in zip(start, end, strict=True)))  # type: ignore[operator]
    travel = np.linalg.norm(end.arms[:, WRIST] - start.arms[:, WRIST], axis=1)
    pose.arms[:, 2] += weight * (1 - weight) * travel
    return pose


def create_rig(body: Body, pose: PoseParameters) -> tuple[Rig, np.ndarray, np.ndarray]:
    """Return `body` in `pose`, and the rotation and translation from its frame to the world."""
    pitch_deg, roll_deg, *spine_deg, head_pitch_deg, head_yaw_deg = pose.trunk_deg.tolist()
    head = create_euler_rotation(head_pitch_deg / 2, head_yaw_deg / 2, 0)
    rotations: BoneRotations = {"neck_01": head, "head": head}
    set_trunk_rotations(rotations, create_euler_rotation(pitch_deg, 0, roll_deg), *spine_deg)
    for side, (hip_deg, knee_deg, abduction_deg) in zip(SIDES, pose.legs_deg.tolist(), strict=True):
        ankle_deg = min(max(hip_deg - pitch_deg - knee_deg, -35), 20)
        ankle_deg += 70 * compute_smoothstep((pitch_deg - 60) / 30)  # prone feet are extended
        set_leg_rotations(rotations, side, hip_deg, knee_deg, abduction_deg, 0, ankle_deg)
    rig = Rig(body, rotations)
    arm_length_m = rig.get_arm_length()
    for (side, sign), arm in zip(SIDES.items(), pose.arms, strict=True):
        axes = rig.get_rotation("spine_03") * (sign, 1, 1)
        wrist = rig.get_pivot(f"upperarm_{side}") + axes @ arm[WRIST] * arm_length_m
        twist_deg, flex_deg, index_curl_deg, curl_deg = arm[HAND].tolist()
        curls_deg = (index_curl_deg, curl_deg, curl_deg, curl_deg)
        rig.solve_arm_unconstrained(
            side, ArmPose(wrist, axes @ arm[ELBOW], twist_deg, flex_deg, curls_deg)
        )
    rotation = create_rotation(Y, pose.yaw_deg)
    return rig, rotation, pose.position - rotation @ compute_ground_point(rig, with_feet=True)


def compute_world_joints(body: Body, pose: PoseParameters) -> np.ndarray:
    """Return the (joints, 3) world positions of `body` in `pose`, without skinning it."""
    rig, rotation, translation = create_rig(body, pose)
    return rig.compute_joints() @ rotation.T + translation
