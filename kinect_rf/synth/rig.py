"""Pose a body: set its bone rotations, solve its arms, and skin its mesh."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from kinect_rf import regions
from kinect_rf.skeleton import JOINT_INDEX, JOINTS
from kinect_rf.synth import makehuman
from kinect_rf.synth.body import Body
from kinect_rf.synth.geometry import (
    Mesh,
    compute_cross_product,
    create_basis,
    create_rotation,
    merge_meshes,
    normalize,
)
from kinect_rf.synth.kinematics import (
    compute_forward_kinematics,
    find_nearest_indices,
    skin_vertices,
    solve_two_bone_ik,
)

SIDES = {"l": 1, "r": -1}  # bone suffix -> sign of x
PART_JOINTS = [JOINT_INDEX[name] for name in ("head", "left_hand", "right_hand")]
FINGERS = ("index", "middle", "ring", "pinky")


@dataclass(frozen=True)
class ArmPose:
    """The inverse kinematics target and the hand shape of one arm."""

    wrist: np.ndarray  # the target position
    elbow_direction: np.ndarray
    twist_deg: float = 0  # of the hand, about the forearm
    flex_deg: float = 0  # of the wrist, towards the palm
    curl_deg: tuple[float, ...] = (0, 0, 0, 0)  # of each joint of each finger
    spread_deg: float = 0


@dataclass(frozen=True)
class PosedBody:
    """A skinned mesh with its ground-truth joints, in metres."""

    mesh: Mesh
    joints: np.ndarray  # (joints, 3), in the order of `skeleton.JOINTS`
    left_axis: np.ndarray  # the direction from the right shoulder to the left
    head_rotation: np.ndarray  # (3, 3), by column: out of the face, to its left, up

    @property
    def part_centres(self) -> np.ndarray:
        """The (3, 3) centres of the skull, the left palm and the right palm."""
        return self.joints[PART_JOINTS]

    def transform(self, rotation: np.ndarray, translation: np.ndarray) -> "PosedBody":
        """Return the body under a (3, 3) `rotation`, then a (3,) `translation`."""
        return PosedBody(
            self.mesh.transform(rotation, translation),
            self.joints @ rotation.T + translation,
            rotation @ self.left_axis,
            rotation @ self.head_rotation,
        )


class Rig:
    """A body with fixed trunk and leg rotations, whose arms are posed by inverse kinematics."""

    def __init__(self, body: Body, local_rotations: dict[str, np.ndarray]) -> None:
        """`local_rotations` maps bone names to rotations relative to the parent, in rest axes."""
        self.body = body
        self._template = makehuman.load_template()
        self._bones = self._template.bones
        self._local_rotations = np.tile(np.eye(3), (len(self._bones), 1, 1))
        for name, rotation in local_rotations.items():
            self._local_rotations[self._bones[name]] = rotation
        self._update_transforms()

    @functools.cached_property
    def _hull(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 3) collision vertices and their normals."""
        indices = _select_hull_vertices()
        rotations = self._rotations[self._template.skin_bones[indices, 0]]
        normals = rotations @ self._template.normals[indices, :, None]
        return self._skin_vertices(self.body.mesh.vertices, indices), normals[..., 0]

    def get_pivot(self, bone: str) -> np.ndarray:
        """Return the (3,) position of the pivot of `bone`, in metres."""
        return self._pivots[self._bones[bone]]

    def get_rotation(self, bone: str) -> np.ndarray:
        """Return the (3, 3) rotation of `bone` from the rest pose."""
        return self._rotations[self._bones[bone]]

    def get_skull_centre(self) -> np.ndarray:
        """Return the (3,) centre of the skull, in metres."""
        return self.get_rotation("head") @ (
            self.body.skull - self._get_rest_pivot("head")
        ) + self.get_pivot("head")

    def get_arm_length(self) -> float:
        """Return the distance from the shoulder to the wrist of a straight arm, in metres."""
        return sum(self._get_arm_segment_lengths("l"))

    def solve_arm(self, side: str, arm: ArmPose) -> bool:
        """Pose the arm on `side`, "l" or "r". Return False if it still intersects the body."""
        shoulder, target, pole_direction = (
            self.get_pivot(f"upperarm_{side}"),
            arm.wrist,
            arm.elbow_direction,
        )
        for _ in range(5):
            elbow, wrist = solve_two_bone_ik(
                shoulder, target, pole_direction, *self._get_arm_segment_lengths(side)
            )
            sample_points = elbow + np.outer([0, 0.5, 1, 1.4], wrist - elbow)
            penetration_m, surface_normal = self._measure_penetration(
                sample_points, np.array([0.01, 0.02, 0.025, 0.012])
            )
            if penetration_m <= 0:
                break
            target = wrist + surface_normal * (penetration_m + 0.004)
            pole_direction = normalize(pole_direction) + 0.25 * surface_normal
        self._set_arm(side, arm, elbow - shoulder, wrist - elbow)
        return penetration_m <= 0.01

    def solve_arm_unconstrained(self, side: str, arm: ArmPose) -> None:
        """Pose the arm on `side` with no collision test, so that it is continuous in `arm`."""
        shoulder = self.get_pivot(f"upperarm_{side}")
        elbow, wrist = solve_two_bone_ik(
            shoulder, arm.wrist, arm.elbow_direction, *self._get_arm_segment_lengths(side)
        )
        self._set_arm(side, arm, elbow - shoulder, wrist - elbow)

    def create_posed_body(self) -> PosedBody:
        """Skin the mesh in the current pose."""
        self._update_transforms()
        mesh = self.body.mesh
        indices = self.body.vertex_indices
        vertices = self._skin_vertices(
            mesh.vertices, np.arange(len(mesh.vertices)) if indices is None else indices
        )
        accessories = [
            mesh.transform(
                self.get_rotation(bone),
                self.get_pivot(bone) - self.get_rotation(bone) @ self._get_rest_pivot(bone),
            )
            for bone, mesh in self.body.accessories
        ]
        joints = self.compute_joints()
        return PosedBody(
            merge_meshes([Mesh(vertices, mesh.triangles, mesh.regions), *accessories]),
            joints,
            self.get_rotation("spine_03")[:, 0],
            self.get_rotation("head")[:, [2, 0, 1]],
        )

    def compute_joints(self) -> np.ndarray:
        """Return the (joints, 3) positions in metres, in the order of `skeleton.JOINTS`."""
        self._update_transforms()
        joints = self._pivots[[self._bones[joint.rig_bone or "pelvis"] for joint in JOINTS]]
        joints[PART_JOINTS] = (
            self.get_skull_centre(),
            *(
                0.2 * self.get_pivot(f"hand_{side}") + 0.8 * self.get_pivot(f"middle_01_{side}")
                for side in SIDES
            ),
        )
        return joints

    def compute_palm_normal(self, side: str) -> np.ndarray:
        """Return the unit vector out of the palm of `side`, "l" or "r"."""
        self._update_transforms()
        knuckles = (
            self.get_pivot(f"pinky_01_{side}") - self.get_pivot(f"index_01_{side}")
        ) * SIDES[side]
        return normalize(
            compute_cross_product(
                knuckles, self.get_pivot(f"middle_01_{side}") - self.get_pivot(f"hand_{side}")
            )
        )

    def _get_rest_pivot(self, bone: str) -> np.ndarray:
        return self.body.joints[self._bones[bone]]

    def _get_arm_segment_lengths(self, side: str) -> tuple[float, float]:
        shoulder, elbow, wrist = (self._get_rest_pivot(f"{bone}_{side}") for bone in _ARM_BONES)
        return math.dist(shoulder, elbow), math.dist(elbow, wrist)

    def _measure_penetration(
        self, points: np.ndarray, clearance_m: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the maximum penetration of `points` in metres, and the surface normal there."""
        hull_vertices, hull_normals = self._hull
        nearest_indices = find_nearest_indices(points, hull_vertices)
        offsets, normals = points - hull_vertices[nearest_indices], hull_normals[nearest_indices]
        penetrations_m = clearance_m - np.einsum("pi,pi->p", offsets, normals)
        penetrations_m[np.einsum("pi,pi->p", offsets, offsets) > 0.14**2] = -1
        return penetrations_m.max(), normals[penetrations_m.argmax()]

    def _set_arm(self, side: str, arm: ArmPose, upper: np.ndarray, lower: np.ndarray) -> None:
        sign = SIDES[side]
        shoulder, elbow, wrist = (self._get_rest_pivot(f"{bone}_{side}") for bone in _ARM_BONES)
        hinge, rest_hinge = (
            compute_cross_product(upper, lower),
            compute_cross_product(elbow - shoulder, wrist - elbow),
        )
        upper_axes = create_basis(upper, hinge) @ create_basis(elbow - shoulder, rest_hinge).T
        lower_axes = create_basis(lower, hinge) @ create_basis(wrist - elbow, rest_hinge).T
        knuckles = (
            normalize(
                self._get_rest_pivot(f"index_01_{side}") - self._get_rest_pivot(f"pinky_01_{side}")
            )
            * -sign
        )
        palm = normalize(
            compute_cross_product(knuckles, self._get_rest_pivot(f"middle_01_{side}") - wrist)
        )
        half_twist = create_rotation(normalize(wrist - elbow), sign * arm.twist_deg / 2)
        local_rotations = {
            "upperarm": self.get_rotation(f"clavicle_{side}").T @ upper_axes,
            "lowerarm": upper_axes.T @ lower_axes @ half_twist,
            "hand": half_twist @ create_rotation(knuckles, arm.flex_deg),
            "thumb_02": create_rotation(normalize(wrist - elbow), sign * 0.7 * min(arm.curl_deg)),
        }
        for finger_index, (finger, curl_deg) in enumerate(zip(FINGERS, arm.curl_deg, strict=True)):
            curl = create_rotation(knuckles, curl_deg)
            local_rotations[f"{finger}_01"] = curl @ create_rotation(
                palm, -sign * (finger_index - 1.5) * arm.spread_deg
            )
            local_rotations[f"{finger}_02"] = local_rotations[f"{finger}_03"] = curl
        for bone, rotation in local_rotations.items():
            self._local_rotations[self._bones[f"{bone}_{side}"]] = rotation

    def _update_transforms(self) -> None:
        parents = np.array(self._template.parents)
        self._rotations, self._pivots = compute_forward_kinematics(
            self._local_rotations, self.body.joints, parents
        )

    def _skin_vertices(self, vertices: np.ndarray, selected_indices: np.ndarray) -> np.ndarray:
        translations = self._pivots - (self._rotations @ self.body.joints[..., None])[..., 0]
        skin_arrays = self._template.skin_bones, self._template.skin_weights
        return skin_vertices(
            vertices, selected_indices, *skin_arrays, self._rotations, translations
        )


_ARM_BONES = ("upperarm", "lowerarm", "hand")
_ARM_REGIONS = [
    left + side
    for left in (regions.LEFT_HAND, regions.LEFT_FOREARM, regions.LEFT_UPPER_ARM)
    for side in (0, 1)
]


@functools.cache
def _select_hull_vertices() -> np.ndarray:
    """Return a sample of the skin vertices outside the arms, for collision tests."""
    template = makehuman.load_template()
    keep_mask = np.isin(template.regions, _ARM_REGIONS, invert=True)
    keep_mask[template.surfaces["body"].max() :] = False
    return np.flatnonzero(keep_mask)[::7]
