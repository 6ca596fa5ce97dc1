"""Sample arm and hand poses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinect_rf.synth.geometry import X, Y, Z, normalize
from kinect_rf.synth.rig import SIDES, ArmPose, Rig
from kinect_rf.synth.sampling import sample_key


def pose_arms(rng: np.random.Generator, rig: Rig, stance: str) -> None:
    """Give both arms of `rig` a random pose that is typical of `stance`, a key of `poses.STANCES`."""
    weights = _scale_weights(_ONE_ARM_WEIGHTS, stance)
    two_arm_weights = _scale_weights(_TWO_ARM_WEIGHTS, stance)
    weights[_sample_on_seat] *= stance == "sit"
    shared_seed, is_symmetric = rng.integers(2**32), rng.random() < 0.35
    two_arm_targets = sample_key(rng, two_arm_weights)(rng, rig)
    for side, sign in SIDES.items():
        arm_rng, mirror = (
            np.random.default_rng(shared_seed) if is_symmetric else rng,
            np.array([sign, 1, 1]),
        )
        for _ in range(4):
            target = two_arm_targets.pop(side, None) or sample_key(arm_rng, weights)(
                arm_rng, rig, side, mirror
            )
            wrist, elbow_direction = target
            arm = ArmPose(wrist + rng.normal(0, 0.012, 3), elbow_direction + rng.normal(0, 0.2, 3))
            if rig.solve_arm(
                side,
                sample_hand_pose(rng, arm, relaxed=(wrist - rig.get_pivot("pelvis"))[1] < 0.05),
            ):
                break


def _scale_weights[Sampler: Callable](
    weights: dict[Sampler, float], stance: str
) -> dict[Sampler, float]:
    multipliers = _STANCE_MULTIPLIERS[stance]
    return {sampler: weight * multipliers.get(sampler, 1) for sampler, weight in weights.items()}


def sample_hand_pose(rng: np.random.Generator, arm: ArmPose, relaxed: bool) -> ArmPose:
    """Return `arm` with random wrist and finger angles; `relaxed` narrows the wrist angles."""
    curl_deg = sample_key(rng, {-5: 0.33, 22: 0.35, 45: 0.1, 75: 0.22}) + rng.normal(0, 5, 4)
    if rng.random() < 0.07:
        curl_deg = np.array([0, 75, 75, 75])  # pointing
    return replace(
        arm,
        twist_deg=rng.normal(0, 30 if relaxed else 55),
        flex_deg=rng.normal(-3, 11 if relaxed else 21),
        curl_deg=tuple(curl_deg),
        spread_deg=rng.uniform(-6, 8),
    )


# A sampler returns a wrist position and an elbow direction. Its constants are for the left arm,
# and the `mirror` vector reflects them for the right.
type ArmTarget = tuple[np.ndarray, np.ndarray]
type ArmSampler = Callable[[np.random.Generator, Rig, str, np.ndarray], ArmTarget]


def _offset_from_shoulder(
    rig: Rig, side: str, direction: np.ndarray, extension: float
) -> np.ndarray:
    return (
        rig.get_pivot(f"upperarm_{side}") + normalize(direction) * extension * rig.get_arm_length()
    )


def _sample_hanging(rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray) -> ArmTarget:
    lateral = rng.uniform(-0.02, 0.16) if rng.random() < 0.8 else rng.uniform(0.1, 0.6)
    direction = np.array([lateral, -1, rng.normal(0.08, 0.14)]) * mirror
    return _offset_from_shoulder(rig, side, direction, 1.02 - 0.14 * rng.random() ** 3), (
        0.3 * X - Z
    ) * mirror


def _sample_before_chest(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    offset = rng.uniform((-0.15, -0.42, 0.14), (0.32, 0.1, 0.5)) * rig.body.scale * mirror
    chest = rig.get_rotation("spine_03")
    elbow = np.array([rng.uniform(0.1, 1.3), -1, -0.2]) * mirror
    return rig.get_pivot("neck_01") + chest @ (offset - 0.07 * Y), chest @ elbow


def _sample_near_midline(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    """Sample a clasped, clapping or cross-body arm."""
    wrist, elbow = _sample_before_chest(rng, rig, side, mirror)
    lateral_axis = rig.get_rotation("spine_03")[:, 0] * mirror[0]
    gap = sample_key(rng, {0.06: 0.7, -0.1: 0.3}) + rng.normal(0, 0.025)
    return wrist + lateral_axis * (gap - (wrist - rig.get_pivot("neck_01")) @ lateral_axis), elbow


def _sample_near_head(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    direction = normalize(rng.normal((0.6, -0.15, 0.45), 0.6))
    wrist = rig.get_skull_centre() + rig.get_rotation("head") @ (
        direction * rng.uniform(0.14, 0.28) * mirror
    )
    elbow = np.array([rng.uniform(0.2, 1.2), direction[1] - 0.6, 0.4]) * mirror
    return wrist, rig.get_rotation("spine_03") @ elbow


def _sample_raised(rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray) -> ArmTarget:
    direction = rig.get_rotation("spine_03") @ (
        rng.normal((0.45, 0.6, 0.55), (0.5, 0.45, 0.45)) * mirror
    )
    elbow = np.array([rng.uniform(0.1, 1), -1, 0.1]) * mirror
    return _offset_from_shoulder(rig, side, direction, rng.uniform(0.5, 1.03)), elbow


def _sample_overhead(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    """Sample a throwing, stretching or eye-shading arm."""
    offset = rng.uniform((-0.18, 0.02, -0.12), (0.3, 0.42, 0.35)) * rig.body.scale * mirror
    elbow = np.array([rng.uniform(0.2, 1.2), -0.3, rng.uniform(0, 1)]) * mirror
    return rig.get_skull_centre() + rig.get_rotation("spine_03") @ offset, rig.get_rotation(
        "spine_03"
    ) @ elbow


def _sample_elbow_raised(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    """Sample a punching, pushing or drinking arm, with the elbow near shoulder height."""
    offset = rng.uniform((-0.13, -0.2, 0.16), (0.28, 0.12, 0.62)) * rig.body.scale * mirror
    elbow, chest = np.array([1, rng.uniform(-0.5, 0.3), 0]) * mirror, rig.get_rotation("spine_03")
    return rig.get_pivot("neck_01") + chest @ offset, chest @ elbow


def _sample_any_direction(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    direction = rig.get_rotation("spine_03") @ (
        rng.normal((0.25, -0.15, 0.7), (0.75, 0.6, 0.6)) * mirror
    )
    elbow = np.array([rng.uniform(0, 1.2), -1, -0.5]) * mirror
    return _offset_from_shoulder(rig, side, direction, min(rng.uniform(0.55, 1.2), 1)), elbow


def _sample_towards_floor(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    direction = rng.uniform((-0.35, -1, -0.25), (0.35, -1, 0.7)) * mirror
    return _offset_from_shoulder(rig, side, direction, rng.uniform(0.85, 1.03)), (
        0.6 * X - Z
    ) * mirror


def _sample_backswing(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    direction = rng.uniform((0.1, -1, -1), (0.6, -0.3, -0.2)) * mirror
    return _offset_from_shoulder(rig, side, direction, rng.uniform(0.8, 1.03)), (
        0.4 * X + Y - Z
    ) * mirror


def _sample_on_thigh(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    hip, knee = rig.get_pivot(f"thigh_{side}"), rig.get_pivot(f"calf_{side}")
    offset = rig.get_rotation(f"thigh_{side}") @ (
        np.array([rng.normal(0.01, 0.05), 0, 0.11]) * mirror
    )
    return hip + (knee - hip) * rng.uniform(0, 0.8) + offset, (0.7 * X - Z) * mirror


def _sample_on_seat(rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray) -> ArmTarget:
    offset = rng.uniform((0.2, -0.05, -0.05), (0.33, 0.18, 0.25)) * rig.body.scale * mirror
    return rig.get_pivot("pelvis") + offset, (0.5 * X - Z) * mirror


def _sample_at_waist(
    rng: np.random.Generator, rig: Rig, side: str, mirror: np.ndarray
) -> ArmTarget:
    """Sample a hand on the hip or behind the back."""
    offset = rng.uniform((0.05, -0.02, -0.2), (0.26, 0.2, 0.08)) * rig.body.scale * mirror
    return rig.get_pivot("pelvis") + rig.get_rotation("pelvis") @ offset, (X - 0.6 * Z) * mirror


_ONE_ARM_WEIGHTS: dict[ArmSampler, float] = {
    _sample_hanging: 0.28,
    _sample_before_chest: 0.13,
    _sample_near_midline: 0.07,
    _sample_near_head: 0.1,
    _sample_raised: 0.19,
    _sample_overhead: 0.04,
    _sample_elbow_raised: 0.06,
    _sample_any_direction: 0.16,
    _sample_towards_floor: 0.01,
    _sample_backswing: 0.015,
    _sample_on_thigh: 0.03,
    _sample_on_seat: 0.14,
    _sample_at_waist: 0.04,
}


# The samplers below return a target for each arm.
def _sample_two_handed_grip(rng: np.random.Generator, rig: Rig) -> dict[str, ArmTarget]:
    """Sample both hands on one object, such as a bat or a ball."""
    direction = normalize(rng.normal((0, -0.1, 0.7), (0.55, 0.55, 0.25)))
    centre = (rig.get_pivot("upperarm_l") + rig.get_pivot("upperarm_r")) / 2
    chest = rig.get_rotation("spine_03")
    centre += chest @ direction * rng.uniform(0.5, 0.95) * rig.get_arm_length()
    return {
        side: (
            centre + chest @ rng.normal(0.045 * sign * X, 0.025),
            chest @ (sign * X * rng.uniform(0.3, 2) - Y),
        )
        for side, sign in SIDES.items()
    }


def _sample_two_handed_lift(rng: np.random.Generator, rig: Rig) -> dict[str, ArmTarget]:
    """Sample both hands on one object in front of the head or above it."""
    chest, half_gap = rig.get_rotation("spine_03"), rng.uniform(0.04, 0.14)
    centre = rng.uniform((-0.18, -0.05, 0.1), (0.18, 0.4, 0.38)) * rig.body.scale
    return {
        side: (
            rig.get_skull_centre() + chest @ rng.normal(centre + half_gap * sign * X, 0.04),
            chest @ np.array([sign * rng.uniform(0.2, 1.2), -0.6, 0.5]),
        )
        for side, sign in SIDES.items()
    }


def _sample_crossed_arms(rng: np.random.Generator, rig: Rig) -> dict[str, ArmTarget]:
    """Sample one forearm over the other: folded, or in an X in front of the chest."""
    lateral_m, vertical_m, forward_m = rng.uniform((-0.11, -0.3, 0.14), (0.03, -0.03, 0.19))
    forward_m += rng.uniform(0, 0.2) * (rng.random() < 0.35)
    chest, targets = rig.get_rotation("spine_03"), {}
    for (side, sign), layer_offset_m in zip(SIDES.items(), rng.permutation([0, 0.06]), strict=True):
        offset = rng.normal(
            (sign * lateral_m, vertical_m, forward_m + layer_offset_m), (0.025, 0.025, 0.005)
        )
        elbow = np.array([sign * rng.uniform(0.3, 1.1), -1, 0])
        targets[side] = rig.get_pivot("neck_01") + chest @ offset * rig.body.scale, chest @ elbow
    return targets


_TWO_ARM_WEIGHTS: dict[Callable[[np.random.Generator, Rig], dict[str, ArmTarget]], float] = {
    _sample_two_handed_grip: 0.07,
    _sample_crossed_arms: 0.05,
    _sample_two_handed_lift: 0.025,
    (lambda *_: {}): 0.855,
}

# Stance -> the factors by which it multiplies the sampler weights.
_STANCE_MULTIPLIERS: dict[str, dict[Callable, float]] = {
    "stand": {},
    "walk": {_sample_hanging: 4, _sample_backswing: 4},
    "sit": {_sample_hanging: 0.4, _sample_on_thigh: 9},
    "bend": {_sample_towards_floor: 45, _sample_backswing: 10, _sample_on_thigh: 7},
    "crouch": {_sample_towards_floor: 15, _sample_on_thigh: 5},
    "lunge": {_sample_towards_floor: 15, _sample_backswing: 10, _sample_on_thigh: 3},
    "swing": {_sample_two_handed_grip: 14},
}
