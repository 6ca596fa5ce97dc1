"""Whole-body poses beyond `poses.STANCES`: athletic, seated at a table, and on the floor."""

from dataclasses import replace

import numpy as np

from kinect_rf.synth.arm_poses import pose_arms, sample_hand_pose
from kinect_rf.synth.body import Body
from kinect_rf.synth.geometry import X, Y, Z, create_euler_rotation, create_rotation, normalize
from kinect_rf.synth.poses import STANCES, place_on_feet, sample_stance_rotations
from kinect_rf.synth.rig import SIDES, ArmPose, PosedBody, Rig

type BoneRotations = dict[str, np.ndarray]

UPRIGHT_STANCES = {
    "stand": 0.27, "walk": 0.1, "stride": 0.08, "sit": 0.05, "bend": 0.07, "crouch": 0.03,
    "lunge": 0.06, "swing": 0.06, "kick": 0.07, "wide": 0.06, "jumping_jack": 0.04,
    "squat": 0.04, "deep_bend": 0.04, "side_bend": 0.02, "kneel": 0.01,
}  # fmt: skip
FLOOR_STANCES = {
    "supine": 0.28, "prone": 0.18, "side": 0.18, "curled": 0.12, "crawl": 0.15, "floor_sit": 0.09,
}  # fmt: skip
TABLE_ABOVE_PELVIS_M = 0.17
_SUPPORT_RADII_M = {
    "pelvis": 0.11, "spine_03": 0.1, "head": 0.06, "thigh_l": 0.08, "thigh_r": 0.08,
    "calf_l": 0.05, "calf_r": 0.05, "upperarm_l": 0.05, "upperarm_r": 0.05,
}  # fmt: skip
# The key of `poses.STANCES` that supplies the trunk and arm distributions; the default is "stand".
_BASE_STANCES = {
    "stride": "walk", "squat": "crouch", "deep_bend": "bend", "floor_sit": "sit",
    "sit_at_table": "sit", "sit_relaxed": "sit",
} | {stance: stance for stance in STANCES}  # fmt: skip


def sample_posed_body(
    rng: np.random.Generator, body: Body, stance: str, hand_extended: bool = False
) -> PosedBody:
    """Pose `body` on the plane y = 0, with its pelvis above the origin.

    `stance` is a key of UPRIGHT_STANCES or FLOOR_STANCES, "sit_at_table" or "sit_relaxed".
    With `hand_extended`, one hand or both are held in front of the chest.
    """
    if stance in FLOOR_STANCES and stance != "floor_sit":
        return _sample_horizontal_pose(rng, body, stance)
    rig = Rig(body, _sample_upright_rotations(rng, stance))
    if stance == "jumping_jack":
        _abduct_arms(rng, rig)
    else:
        arm_stance = "walk" if hand_extended and stance == "stand" else _BASE_STANCES.get(stance)
        pose_arms(rng, rig, arm_stance or "stand")
    for side in SIDES:
        if stance == "sit_at_table" and rng.random() < 0.7:
            _rest_arm_on_table(rng, rig, side)
    if hand_extended:
        for side in rng.permutation(list(SIDES))[: 1 + (rng.random() < 0.2)]:
            _extend_hand(rng, rig, side)
    return _place_on_floor(rig) if stance == "floor_sit" else place_on_feet(rig)


def set_leg_rotations(
    rotations: BoneRotations,
    side: str,
    hip_deg: float,
    knee_deg: float,
    abduction_deg: float = -3,
    outward_deg: float = 0,
    ankle_deg: float = 0,
) -> None:
    """Set the thigh, calf and foot of `side` in `rotations`; flexion angles are positive."""
    sign = SIDES[side]
    rotations[f"thigh_{side}"] = create_euler_rotation(
        -hip_deg, sign * outward_deg, sign * abduction_deg
    )
    rotations[f"calf_{side}"] = create_rotation(X, knee_deg)
    rotations[f"foot_{side}"] = create_rotation(X, ankle_deg)


def set_trunk_rotations(
    rotations: BoneRotations, pelvis: np.ndarray, pitch_deg: float, yaw_deg: float, roll_deg: float
) -> None:
    """Set the (3, 3) `pelvis` in `rotations`, and divide the angles among the spine bones."""
    spine = create_euler_rotation(pitch_deg / 3, yaw_deg / 3, roll_deg / 3)
    rotations.update(pelvis=pelvis, spine_01=spine, spine_02=spine, spine_03=spine)


def _sample_upright_rotations(rng: np.random.Generator, stance: str) -> BoneRotations:
    uniform, normal = rng.uniform, rng.normal
    rotations = sample_stance_rotations(rng, _BASE_STANCES.get(stance, "stand"))
    first, second = rng.permutation(list(SIDES))
    if stance == "stride":  # any phase of a walk or a run
        set_leg_rotations(rotations, first, uniform(5, 55), uniform(0, 75), uniform(-8, 0))
        set_leg_rotations(rotations, second, uniform(-28, 8), uniform(0, 80), uniform(-8, 0), 0, 12)
    elif stance == "kick":
        is_sideways = rng.random() < 0.35
        hip_deg = uniform(-10, 50) if is_sideways else uniform(-45, 105)
        abduction_deg = uniform(20, 75) if is_sideways else uniform(-10, 15)
        roll_deg = SIDES[first] * abduction_deg * uniform(0.1, 0.45)
        set_trunk_rotations(
            rotations,
            create_euler_rotation(0, 0, roll_deg),
            normal(-hip_deg / 8, 9),
            normal(0, 15),
            0,
        )
        knee_deg = 115 * rng.random() ** 1.5
        set_leg_rotations(rotations, first, hip_deg, knee_deg, abduction_deg - abs(roll_deg), 0, 20)
        set_leg_rotations(rotations, second, uniform(0, 12), uniform(0, 22), abs(roll_deg) - 6)
    elif stance in ("wide", "jumping_jack", "side_bend"):
        abduction_deg, hip_deg = uniform(-4, 24), 35 * rng.random() ** 3
        if stance == "side_bend":
            set_trunk_rotations(
                rotations, np.eye(3), normal(5, 10), normal(0, 15), uniform(-55, 55)
            )
        for side in SIDES:
            knee_deg = 1.6 * hip_deg + uniform(0, 10)
            outward_deg = uniform(-5, 25)
            set_leg_rotations(
                rotations, side, normal(hip_deg, 7), knee_deg, normal(abduction_deg, 3), outward_deg
            )
    elif stance == "squat":
        hip_deg, tilt_deg, outward_deg = uniform(30, 110), uniform(5, 35), uniform(0, 40)
        set_trunk_rotations(
            rotations, create_euler_rotation(tilt_deg, 0, 0), normal(5, 10), normal(0, 8), 0
        )
        for side in SIDES:
            knee_deg = hip_deg + uniform(18, 35)
            set_leg_rotations(
                rotations, side, hip_deg + tilt_deg, knee_deg, uniform(0, 12), outward_deg, -25
            )
    elif stance == "deep_bend":
        tilt_deg, abduction_deg = uniform(40, 90), uniform(-5, 15)
        set_trunk_rotations(
            rotations,
            create_euler_rotation(tilt_deg, 0, 0),
            uniform(15, 65),
            normal(0, 18),
            normal(0, 8),
        )
        for side in SIDES:
            set_leg_rotations(
                rotations, side, tilt_deg + uniform(3, 18), uniform(0, 22), abduction_deg
            )
    elif stance == "kneel":
        hip_deg = uniform(0, 55)
        set_leg_rotations(rotations, first, hip_deg, 90 + hip_deg, ankle_deg=50)
        if hip_deg < 20:
            set_leg_rotations(rotations, second, uniform(75, 95), uniform(75, 105))
        else:
            set_leg_rotations(rotations, second, hip_deg, 90 + hip_deg, ankle_deg=50)
    elif stance in ("floor_sit", "sit_relaxed"):
        tilt_deg = uniform(-30, 0)
        set_trunk_rotations(
            rotations,
            create_euler_rotation(tilt_deg, 0, 0),
            uniform(0, 35),
            normal(0, 12),
            normal(0, 6),
        )
        for side in SIDES:
            if stance == "floor_sit":
                lift_deg = 50 * rng.random() ** 2
                hip_deg, knee_deg = 86 + lift_deg, 2.1 * lift_deg
            else:
                hip_deg, knee_deg = uniform(72, 98), uniform(30, 115)
            set_leg_rotations(
                rotations, side, hip_deg + tilt_deg, knee_deg, uniform(-8, 6), uniform(-8, 28)
            )
    return rotations


def _abduct_arms(rng: np.random.Generator, rig: Rig) -> None:
    elevation_deg, chest = rng.uniform(15, 175), rig.get_rotation("spine_03")
    for side, sign in SIDES.items():
        direction = create_rotation(Z, sign * rng.normal(elevation_deg, 8)) @ -Y
        direction = chest @ normalize(direction + rng.normal(0.12, 0.15) * Z)
        wrist = rig.get_pivot(f"upperarm_{side}") + direction * rig.get_arm_length() * rng.uniform(
            0.85, 1.05
        )
        rig.solve_arm(
            side, sample_hand_pose(rng, ArmPose(wrist, sign * X - Z - 0.5 * Y), relaxed=False)
        )


def _rest_arm_on_table(rng: np.random.Generator, rig: Rig, side: str) -> None:
    sign = SIDES[side]
    wrist = rig.get_pivot(f"upperarm_{side}") + rng.uniform((-0.17, 0, 0.25), (0.15, 0, 0.5)) * (
        sign,
        1,
        1,
    )
    wrist[1] = rig.get_pivot("pelvis")[1] + TABLE_ABOVE_PELVIS_M + rng.uniform(0.04, 0.08)
    arm = sample_hand_pose(rng, ArmPose(wrist, sign * rng.uniform(0.4, 1.5) * X - Y), relaxed=True)
    rig.solve_arm(side, replace(arm, twist_deg=rng.normal(40, 30)))


def _extend_hand(rng: np.random.Generator, rig: Rig, side: str) -> None:
    sign = SIDES[side]
    offset = rng.uniform((-0.22, -0.22, 0.15), (0.14, 0.06, 0.47)) * (sign, 1, 1) * rig.body.scale
    curl_deg = rng.normal(0, 5, 4)
    if rng.random() < 0.45:  # finger counting and other hand signs
        curl_deg += rng.choice([0, 30, 75], 4, p=[0.45, 0.15, 0.4])
    arm = ArmPose(
        wrist=rig.get_pivot(f"upperarm_{side}") + offset,
        elbow_direction=sign * 1.2 * rng.random() ** 2 * X - Y,
        twist_deg=rng.normal(45, 50),
        flex_deg=rng.uniform(-65, 15),
        curl_deg=tuple(curl_deg),
        spread_deg=rng.uniform(-4, 13),
    )
    if rng.random() < 0.6:  # turn the palm forwards

        def measure_alignment(candidate: ArmPose) -> float:
            rig.solve_arm(side, candidate)
            return rig.compute_palm_normal(side)[2]

        twists_deg = rng.normal((-50, 10, 70, 120), 12)
        arm = max((replace(arm, twist_deg=twist) for twist in twists_deg), key=measure_alignment)
    rig.solve_arm(side, arm)


def _sample_horizontal_pose(rng: np.random.Generator, body: Body, stance: str) -> PosedBody:
    """Sample a lying or crawling pose whose spine is along z."""
    uniform, normal = rng.uniform, rng.normal
    rotations = sample_stance_rotations(rng, "stand")
    roll_deg = {"supine": normal(0, 10), "prone": normal(180, 10)}.get(
        stance, rng.choice([-1, 1]) * normal(90, 15)
    )
    pelvis = create_rotation(X, -90) @ create_rotation(Y, roll_deg)
    if stance == "crawl":
        pitch_deg = uniform(68, 92)
        set_trunk_rotations(
            rotations,
            create_euler_rotation(pitch_deg, 0, 0),
            normal(5, 8),
            normal(0, 6),
            normal(0, 8),
        )
        rotations["neck_01"] = rotations["head"] = create_euler_rotation(
            uniform(-30, 5), normal(0, 12), 0
        )
    elif stance in ("supine", "prone"):
        flexion_deg = uniform(-3, 14) if stance == "supine" else uniform(-15, 2)
        set_trunk_rotations(rotations, pelvis, flexion_deg, normal(0, 8), normal(0, 12))
        rotations["neck_01"] = rotations["head"] = create_euler_rotation(
            flexion_deg / 2, normal(0, 22), 0
        )
    else:
        flexion_deg = uniform(20, 60) if stance == "curled" else uniform(-5, 25)
        set_trunk_rotations(rotations, pelvis, flexion_deg, normal(0, 12), normal(0, 4))
    for side in SIDES:
        bend = rng.random() * (rng.random() < 0.45)
        if stance == "crawl":
            hip_deg = uniform(-15, 35)
            set_leg_rotations(
                rotations, side, pitch_deg + hip_deg, 92 + hip_deg, uniform(-4, 6), 0, 55
            )
        elif stance == "supine":
            set_leg_rotations(
                rotations, side, 60 * bend - 3, 125 * bend, uniform(-7, 16), normal(8, 12), 25
            )
        elif stance == "prone":
            set_leg_rotations(
                rotations, side, uniform(0, 6), 90 * bend**2, uniform(-7, 20), normal(0, 15), 55
            )
        else:
            hip_deg = uniform(55, 110) if stance == "curled" else uniform(0, 65)
            knee_deg = hip_deg + uniform(0, 35)
            set_leg_rotations(
                rotations, side, hip_deg, knee_deg, uniform(-10, -3), normal(-3, 4), 20
            )
    rig = Rig(body, rotations)
    supports = {"pelvis": 0.1, "upperarm_l": 0.06, "upperarm_r": 0.06, "calf_l": 0.05}
    floor_y = min(rig.get_pivot(bone)[1] - radius_m for bone, radius_m in supports.items())
    for side in SIDES:
        _pose_horizontal_arm(rng, rig, side, stance, floor_y)
    return _place_on_floor(rig)


def _pose_horizontal_arm(
    rng: np.random.Generator, rig: Rig, side: str, stance: str, floor_y: float
) -> None:
    mirror, chest = np.array([SIDES[side], 1, 1]), rig.get_rotation("spine_03")
    for _ in range(3):
        if stance == "crawl":
            direction = rng.normal((0.08, -1, 0.15), (0.1, 0, 0.25)) * mirror
            extension, elbow_direction = 1.0, (0.5 * X - Z) * mirror
        else:
            mean = (0.5, -0.45, 0.1) if stance in ("supine", "prone") else (0, -0.3, 0.7)
            direction = chest @ (rng.normal(mean, (0.4, 0.7, 0.25)) * mirror)
            extension = min(rng.uniform(0.45, 1.25), 1)
            elbow_direction = chest @ (np.array([1, -0.7, 0]) * mirror)
            elbow_direction[1] = max(elbow_direction[1], 0)
        wrist = (
            rig.get_pivot(f"upperarm_{side}")
            + normalize(direction) * extension * rig.get_arm_length()
        )
        if wrist[1] < floor_y + 0.04 or rng.random() < 0.6:
            wrist[1] = floor_y + 0.04
        arm = sample_hand_pose(rng, ArmPose(wrist, elbow_direction), relaxed=True)
        if stance == "crawl":
            arm = replace(arm, twist_deg=rng.normal(70, 15), flex_deg=rng.uniform(-80, -50))
        if rig.solve_arm(side, arm):
            return


def compute_ground_point(rig: Rig, with_feet: bool) -> np.ndarray:
    """Return the point below the pelvis at the height of the lowest trunk, knee or foot surface."""
    radii_m = _SUPPORT_RADII_M | ({"ball_l": 0.03, "ball_r": 0.03} if with_feet else {})
    floor_y = min(rig.get_pivot(bone)[1] - radius_m for bone, radius_m in radii_m.items())
    x, _, z = rig.get_pivot("pelvis")
    return np.array([x, floor_y, z])


def _place_on_floor(rig: Rig) -> PosedBody:
    return rig.create_posed_body().transform(np.eye(3), -compute_ground_point(rig, with_feet=False))
