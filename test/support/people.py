"""A person with known joints, for tests of the encoders."""

import numpy as np

from kinect_rf.people import Part, Person
from kinect_rf.skeleton import JOINT_NAMES, Skeleton

PELVIS_XYZ = (0.5, 0.1, 2.0)
# (to the person's left, up) from the pelvis, in metres; the right side is symmetric.
_JOINT_OFFSETS_M = {
    "head": (0, 0.7),
    "neck": (0, 0.55),
    "pelvis": (0, 0),
    "shoulder": (0.2, 0.5),
    "elbow": (0.25, 0.2),
    "wrist": (0.28, 0),
    "hand": (0.3, -0.08),
    "hip": (0.1, -0.05),
    "knee": (0.1, -0.5),
    "ankle": (0.1, -0.9),
}


def create_standing_person(body_axes=((0, 0, -1), (1, 0, 0), (0, -1, 0)), **fields):
    """`body_axes` are forward, left and up in the optical frame. Only the ankles are not visible."""
    _, left, up = np.array(body_axes, float)
    positions = []
    for name in JOINT_NAMES:
        side, _, joint = name.rpartition("_")
        left_m, up_m = _JOINT_OFFSETS_M[joint]
        positions.append(PELVIS_XYZ + left * (-left_m if side == "right" else left_m) + up * up_m)
    visible = np.array(["ankle" not in name for name in JOINT_NAMES])
    joints = Skeleton(np.array(positions), np.linspace(0.5, 1, len(JOINT_NAMES)), visible)
    parts = {name: Part((10, 20, 31, 42), joints[name].xyz, 0.9) for name in ("head", "left_hand")}
    return Person(**{"id": 1, "score": 0.8, "joints": joints} | parts | fields)
