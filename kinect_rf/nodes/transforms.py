"""TF messages: the Kinect's optical frames, the camera's pose, and people's parts and joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinect_rf.geometry import IDENTITY_QUATERNION, Point, Quaternion, quaternion_to_matrix
from kinect_rf.messages.people import compute_body_orientation
from kinect_rf.messages.typestore import create_message
from kinect_rf.people import PART_NAMES, Person

OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)  # from x forward and z up, to z forward and y down
# Nominal offsets from the centre of the housing; y is to the Kinect's left.
DEPTH_CAMERA_OFFSET_M = (0.0, 0.0125, 0.0)
COLOUR_CAMERA_OFFSET_M = (0.0, -0.0125, 0.0)


def create_transform(header: Any, child_frame: str, xyz: Point, rotation: Quaternion | None) -> Any:
    """Return a TransformStamped with the translation `xyz`, in metres."""
    transform = create_message(
        "geometry_msgs/Transform",
        create_message("geometry_msgs/Vector3", *xyz),
        create_message("geometry_msgs/Quaternion", *(rotation or IDENTITY_QUATERNION)),
    )
    return create_message("geometry_msgs/TransformStamped", header, child_frame, transform)


def create_camera_pose(transform: Any, mirrored: bool) -> np.ndarray:
    """Return a geometry_msgs/Transform from the optical frame as the 4x4 `camera_pose`.

    With `mirrored`, it first negates x, since TF describes the camera and not its mirror image.
    """
    rotation, translation, pose = transform.rotation, transform.translation, np.eye(4)
    quaternion = np.array([rotation.x, rotation.y, rotation.z, rotation.w])
    pose[:3, :3] = quaternion_to_matrix(tuple(quaternion / np.linalg.norm(quaternion)))
    pose[:3, 3] = translation.x, translation.y, translation.z
    if mirrored:
        pose[:3, 0] *= -1
    return pose


def create_camera_transforms(header: Any, depth_frame: str, colour_frame: str) -> Any:
    """Return a TFMessage with both optical frames, as children of the frame in `header`."""
    transforms = [
        create_transform(header, depth_frame, DEPTH_CAMERA_OFFSET_M, OPTICAL_ROTATION),
        create_transform(header, colour_frame, COLOUR_CAMERA_OFFSET_M, OPTICAL_ROTATION),
    ]
    return create_message("tf2_msgs/TFMessage", transforms)


def create_people_transforms(
    header: Any, people: Sequence[Person], prefix: str, mirrored: bool
) -> Any | None:
    """Return a TFMessage with frames named `<prefix><id>_<name>`, or None if it would be empty.

    A head or a hand has a frame only while it is visible. The other joints always have one.
    """
    transforms = []
    for person in people:
        poses = {name: (part.xyz, part.orientation) for name, part in person.parts()}
        for name, joint in person.joints.items():
            if name == "pelvis":
                poses[name] = joint.xyz, compute_body_orientation(person.joints, mirrored)
            elif name not in PART_NAMES:
                poses[name] = joint.xyz, None
        transforms += [
            create_transform(header, f"{prefix}{person.id}_{name}", *pose)
            for name, pose in poses.items()
        ]
    return create_message("tf2_msgs/TFMessage", transforms) if transforms else None
