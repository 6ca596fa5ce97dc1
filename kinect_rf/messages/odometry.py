"""A track as a nav_msgs/Odometry."""

import math
from typing import Any

import numpy as np

from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.messages import encode
from kinect_rf.messages.people import compute_body_orientation
from kinect_rf.messages.typestore import create_message
from kinect_rf.people import Person

BODY_ORIENTATION_STD_RAD = 0.35  # a nominal value
UNKNOWN_VARIANCE = 1e6  # of the angular velocity, which is not estimated


def create_odometry(header: Any, person: Person, child_frame: str, mirrored: bool = False) -> Any:
    """Return the Odometry of the pelvis of a `person` whose joints and state are in `header`'s frame.

    The pose is in that frame, and the twist is along the axes of `child_frame`, which are the body's.
    """
    state = person.state
    assert state
    orientation = compute_body_orientation(person.joints, mirrored)
    angle_std_rad = BODY_ORIENTATION_STD_RAD if person.joints.visible.any() else math.pi
    pose = create_message(
        "geometry_msgs/PoseWithCovariance",
        encode.create_pose(state.position, orientation),
        _create_covariance(state.position_variance, angle_std_rad**2),
    )
    body_velocity = (state.velocity @ quaternion_to_matrix(orientation)).tolist()
    twist = create_message(
        "geometry_msgs/TwistWithCovariance",
        create_twist(body_velocity),
        _create_covariance(state.velocity_variance, UNKNOWN_VARIANCE),
    )
    return create_message("nav_msgs/Odometry", header, child_frame, pose, twist)


def create_twist(velocity_m_s: list[float]) -> Any:
    """Return a geometry_msgs/Twist with that linear velocity, and no angular velocity."""
    return create_message(
        "geometry_msgs/Twist",
        create_message("geometry_msgs/Vector3", *velocity_m_s),
        create_message("geometry_msgs/Vector3", 0.0, 0.0, 0.0),
    )


def _create_covariance(linear_variance: float, angular_variance: float) -> np.ndarray:
    return np.diag([linear_variance] * 3 + [angular_variance] * 3).ravel()
