"""Sample upright poses from parametric distributions; no motion capture is used."""

import numpy as np

from kinect_rf.synth.arm_poses import pose_arms
from kinect_rf.synth.body import Body
from kinect_rf.synth.geometry import X, create_euler_rotation, create_rotation
from kinect_rf.synth.rig import SIDES, PosedBody, Rig

STANCES = {
    "stand": 0.36, "walk": 0.15, "sit": 0.17, "bend": 0.12, "crouch": 0.05, "lunge": 0.08,
    "swing": 0.07,
}  # fmt: skip


def sample_upright_pose(rng: np.random.Generator, body: Body, stance: str) -> PosedBody:
    """Pose `body` in `stance`, with its feet on y = 0 and its pelvis above the origin."""
    rig = Rig(body, sample_stance_rotations(rng, stance))
    pose_arms(rng, rig, stance)
    return place_on_feet(rig)


def place_on_feet(rig: Rig) -> PosedBody:
    """Skin `rig`, with its lowest foot or knee on y = 0 and its pelvis above the origin."""
    sole_y = min(rig.get_pivot(f"{bone}_{side}")[1] for bone in ("ball", "calf") for side in SIDES)
    x, _, z = rig.get_pivot("pelvis")
    return rig.create_posed_body().transform(np.eye(3), -np.array([x, sole_y - 0.03, z]))


def sample_stance_rotations(rng: np.random.Generator, stance: str) -> dict[str, np.ndarray]:
    """Sample the local rotations of the trunk, head and leg bones for `stance`."""
    uniform, normal = rng.uniform, rng.normal
    hips_deg, knees_deg, lean_deg = normal(0, 4, 2), uniform(0, 10, 2), normal(2, 5)
    twist_deg, roll_deg, abduction_deg = (
        normal(0, 9 if rng.random() < 0.7 else 25),
        normal(0, 4),
        uniform(-8, -1),
    )
    if stance == "walk":
        stride_deg = uniform(0, 25)
        hips_deg, knees_deg = np.array([stride_deg + 5, -0.6 * stride_deg]), uniform(0, 40, 2)
    elif stance == "sit":
        hips_deg, knees_deg = uniform(70, 95) + normal(0, 4, 2), uniform(60, 105) + normal(0, 8, 2)
        lean_deg, abduction_deg = rng.triangular(-20, 3, 45), uniform(-6, 15)
    elif stance == "bend":
        hips_deg = uniform(0, 45) + normal(0, 5, 2)
        knees_deg, lean_deg, roll_deg = (
            hips_deg * uniform(0.8, 1.7),
            uniform(20, 135),
            normal(0, 12),
        )
    elif stance == "crouch":
        hips_deg = uniform(45, 115) + normal(0, 6, 2)
        knees_deg, lean_deg, abduction_deg = (
            hips_deg * uniform(1.0, 1.3),
            uniform(5, 60),
            uniform(-3, 22),
        )
    elif stance == "lunge":  # or a lifted leg
        hips_deg, knees_deg = np.array([uniform(25, 90), uniform(-30, 5)]), uniform(5, (100, 70))
        lean_deg, roll_deg, twist_deg = rng.triangular(-10, 5, 65), normal(0, 10), normal(0, 22)
    elif stance == "swing":  # a bat, a racket, a shovel
        knees_deg, lean_deg, roll_deg = uniform(0, 25, 2), normal(6, 9), normal(0, 7)
        twist_deg = rng.choice([-1, 1]) * uniform(20, 70)
    order = rng.permutation(2)
    pelvis_tilt_deg = lean_deg * uniform(0.35, 0.65)
    spine = create_euler_rotation((lean_deg - pelvis_tilt_deg) / 3, twist_deg / 3, roll_deg / 3)
    head_pitch_deg, head_yaw_deg = (
        normal(3, 13) - lean_deg * uniform(-0.15, 0.7),
        normal(-twist_deg * rng.random(), 24),
    )
    head_rotation = create_euler_rotation(
        head_pitch_deg / 2, np.clip(head_yaw_deg, -80, 80) / 2, normal(0, 4)
    )
    local_rotations = {
        "pelvis": create_euler_rotation(pelvis_tilt_deg, 0, normal(0, 2)),
        "neck_01": head_rotation,
        "head": head_rotation,
    }
    local_rotations |= dict.fromkeys(("spine_01", "spine_02", "spine_03"), spine)
    for (side, sign), hip_deg, knee_deg in zip(
        SIDES.items(), hips_deg[order], knees_deg[order], strict=True
    ):
        local_rotations[f"thigh_{side}"] = create_euler_rotation(
            -hip_deg - pelvis_tilt_deg, sign * abduction_deg, sign * min(abduction_deg, 4)
        )
        local_rotations[f"calf_{side}"] = create_rotation(X, knee_deg)
        local_rotations[f"foot_{side}"] = create_rotation(X, np.clip(hip_deg - knee_deg, -35, 20))
        local_rotations[f"clavicle_{side}"] = create_euler_rotation(
            0, -sign * normal(2, 6), sign * normal(-2, 6)
        )
    return local_rotations
