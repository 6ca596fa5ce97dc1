"""The joint table, and the joints of one person."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from kinect_rf.geometry import Point


class JointDefinition(NamedTuple):
    name: str
    parent: str | None
    mirror_partner: str
    rig_bone: str | None
    """The MakeHuman bone whose pivot is this joint; None for the skull and palm centres."""


def _define_pair(name: str, parent: str, rig_bone: str | None) -> list[JointDefinition]:
    return [
        JointDefinition(
            f"{side}_{name}",
            parent if parent in ("neck", "pelvis") else f"{side}_{parent}",
            f"{opposite_side}_{name}",
            rig_bone and f"{rig_bone}_{side[0]}",
        )
        for side, opposite_side in (("left", "right"), ("right", "left"))
    ]


# The row order is part of the model format.
JOINTS = (
    JointDefinition("head", "neck", "head", None),
    JointDefinition("neck", "pelvis", "neck", "neck_01"),
    JointDefinition("pelvis", None, "pelvis", "pelvis"),
    *_define_pair("shoulder", "neck", "upperarm"),
    *_define_pair("elbow", "shoulder", "lowerarm"),
    *_define_pair("wrist", "elbow", "hand"),
    *_define_pair("hand", "wrist", None),
    *_define_pair("hip", "pelvis", "thigh"),
    *_define_pair("knee", "hip", "calf"),
    *_define_pair("ankle", "knee", "foot"),
)
JOINT_COUNT = len(JOINTS)
JOINT_NAMES = tuple(joint.name for joint in JOINTS)
JOINT_INDEX = {name: index for index, name in enumerate(JOINT_NAMES)}
MIRRORED_JOINTS = np.array([JOINT_INDEX[joint.mirror_partner] for joint in JOINTS])
BONES = tuple(
    (JOINT_INDEX[joint.parent], index) for index, joint in enumerate(JOINTS) if joint.parent
)
"""(parent, child) joint indices."""


class Joint(NamedTuple):
    xyz: Point
    """Metres, in the optical frame."""
    score: float
    """The probability that `xyz` is within 10 cm of the true joint."""
    visible: bool
    """False if the joint is occluded or out of frame, so that `xyz` is an estimate."""


class Skeleton(Mapping[str, Joint]):
    """Joint name -> `Joint`, backed by arrays whose rows follow `JOINTS`.

    `positions` is (joints, 3) in metres, `scores` is (joints,) and `visible` is (joints,) bool.
    """

    __slots__ = ("positions", "scores", "visible")

    def __init__(self, positions: np.ndarray, scores: np.ndarray, visible: np.ndarray) -> None:
        self.positions, self.scores, self.visible = positions, scores, visible

    def __getitem__(self, name: str) -> Joint:
        if not self:
            raise KeyError(name)
        index = JOINT_INDEX[name]
        x, y, z = self.positions[index].tolist()
        return Joint((x, y, z), float(self.scores[index]), bool(self.visible[index]))

    def __iter__(self) -> Iterator[str]:
        return iter(JOINT_NAMES[: len(self)])

    def __len__(self) -> int:
        return len(self.positions)

    def __hash__(self) -> int:
        return hash(tuple(self.values()))

    def __repr__(self) -> str:
        return f"Skeleton({dict(self)})"

    def with_positions(self, positions: np.ndarray) -> "Skeleton":
        """Return the same scores and visibility at other (joints, 3) `positions`."""
        return Skeleton(positions, self.scores, self.visible)


NO_SKELETON = Skeleton(np.empty((0, 3)), np.empty(0), np.empty(0, bool))
"""Of a mask model's detections, and of ground truth that has no joints."""
