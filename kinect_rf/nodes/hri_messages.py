"""One person as the messages of a ROS4HRI body (REP 155). It needs hri_msgs."""

from typing import Any

import numpy as np
from hri_msgs.msg import (
    BodyPosture,
    Gesture,
    NormalizedPointOfInterest2D,
    NormalizedRegionOfInterest2D,
    Skeleton2D,
)

from kinect_rf.frame import Frame
from kinect_rf.geometry import matrix_to_quaternion, quaternion_to_matrix
from kinect_rf.messages import encode
from kinect_rf.messages.odometry import create_twist
from kinect_rf.messages.people import compute_body_orientation
from kinect_rf.messages.typestore import create_message
from kinect_rf.nodes.managed import create_ros_header
from kinect_rf.nodes.transforms import create_transform
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_INDEX

POSTURES = {
    "standing": BodyPosture.STANDING,
    "sitting": BodyPosture.SITTING,
    "crouching": BodyPosture.CROUCHING,
    "lying": BodyPosture.LAYING,
}
# A Gesture holds one value: the first row whose gestures are all in progress.
GESTURES = (
    ({"waving"}, Gesture.WAVING),
    ({"hands_on_face"}, Gesture.HANDS_ON_FACE),
    ({"arms_crossed"}, Gesture.ARMS_CROSSED),
    ({"left_hand_raised", "right_hand_raised"}, Gesture.BOTH_HANDS_RAISED),
    ({"left_hand_raised"}, Gesture.LEFT_HAND_RAISED),
    ({"right_hand_raised"}, Gesture.RIGHT_HAND_RAISED),
)
_LIMB_JOINTS = [
    f"{side}_{joint}"
    for side in ("left", "right")
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
]
_JOINT_BY_KEYPOINT = {Skeleton2D.NOSE: "head", Skeleton2D.NECK: "neck"} | {
    getattr(Skeleton2D, name.upper()): name for name in _LIMB_JOINTS
}
_JOINT_BY_LINK = {"head": "head", "torso": "neck"} | {
    f"{name[0]}_{name.partition('_')[2]}": name for name in _LIMB_JOINTS
}
_HIPS = [JOINT_INDEX["left_hip"], JOINT_INDEX["right_hip"]]
KEYPOINT_COUNT = 18
MIN_DEPTH_M = 0.01  # a nearer joint has no projection


def create_roi(header: Any, frame: Frame, person: Person) -> Any | None:
    """Return `person.box` as fractions of the image size."""
    if not person.box:
        return None
    (x0, y0, x1, y1), (height, width) = person.box, frame.depth_mm.shape
    return NormalizedRegionOfInterest2D(
        header=create_ros_header(header),
        xmin=x0 / width,
        ymin=y0 / height,
        xmax=x1 / width,
        ymax=y1 / height,
        c=float(person.score),
    )


def create_cropped_image(header: Any, frame: Frame, person: Person) -> Any | None:
    """Return the depth inside `person.box`, as 16UC1 millimetres; None if the box is empty."""
    x0, y0, x1, y1 = person.box or (0, 0, 0, 0)
    pixels = frame.depth_mm[y0:y1, x0:x1]
    return encode.create_image(header, pixels) if pixels.size else None


def create_skeleton_2d(header: Any, frame: Frame, person: Person) -> Any:
    """Return the projected joints. Eyes, ears and joints outside the image have a `c` of 0."""
    positions = person.joints.positions
    is_in_front = positions[:, 2] > MIN_DEPTH_M
    pixels = frame.camera.project(np.where(is_in_front[:, None], positions, (0, 0, 1)))
    fractions = (pixels + 0.5) / frame.depth_mm.shape[::-1]
    is_inside = is_in_front & ((fractions >= 0) & (fractions <= 1)).all(axis=1)
    rows = np.column_stack([fractions.clip(0, 1), person.joints.scores * is_inside]).tolist()
    keypoints = []
    for keypoint in range(KEYPOINT_COUNT):
        name = _JOINT_BY_KEYPOINT.get(keypoint)
        x, y, confidence = rows[JOINT_INDEX[name]] if name else (0.0, 0.0, 0.0)
        keypoints.append(NormalizedPointOfInterest2D(x=x, y=y, c=confidence))
    return Skeleton2D(header=create_ros_header(header), skeleton=keypoints)


def create_posture(header: Any, person: Person) -> Any:
    """Return a BodyPosture, which is OTHER if the posture is unknown."""
    posture = POSTURES.get(person.posture or "", BodyPosture.OTHER)
    return BodyPosture(header=create_ros_header(header), posture=posture)


def create_gesture(header: Any, person: Person) -> Any:
    """Return a Gesture, which is OTHER if none of `GESTURES` is in progress."""
    matches = (value for names, value in GESTURES if names <= person.gestures.keys())
    return Gesture(header=create_ros_header(header), gesture=next(matches, Gesture.OTHER))


def create_velocity(header: Any, person: Person, body_id: str, mirrored: bool) -> Any:
    """Return the velocity as a TwistStamped in the frame `body_<body_id>`."""
    axes = quaternion_to_matrix(compute_body_orientation(person.joints, mirrored))
    twist = create_twist((np.array(person.velocity) @ axes).tolist())
    return create_message("geometry_msgs/TwistStamped", _create_body_header(header, body_id), twist)


def create_body_transforms(header: Any, person: Person, body_id: str, mirrored: bool) -> Any:
    """Return a TFMessage with `body_<body_id>` between the hips, and the links as its children."""
    orientation = compute_body_orientation(person.joints, mirrored)
    axes, origin = quaternion_to_matrix(orientation), person.joints.positions[_HIPS].mean(axis=0)
    body_header = _create_body_header(header, body_id)
    offsets = ((person.joints.positions - origin) @ axes).tolist()
    rotations = {}
    if person.head and person.head.orientation:
        head_axes = quaternion_to_matrix(person.head.orientation)
        rotations["head"] = matrix_to_quaternion(axes.T @ head_axes)
    transforms = [create_transform(header, body_header.frame_id, origin.tolist(), orientation)]
    transforms += [
        create_transform(
            body_header, f"{link}_{body_id}", offsets[JOINT_INDEX[joint]], rotations.get(link)
        )
        for link, joint in _JOINT_BY_LINK.items()
    ]
    return create_message("tf2_msgs/TFMessage", transforms)


def _create_body_header(header: Any, body_id: str) -> Any:
    return create_message("std_msgs/Header", header.stamp, f"body_{body_id}")
