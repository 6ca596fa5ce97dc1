"""A pointing ray as a geometry_msgs/PoseStamped, and its target as a PointStamped."""

import math
from typing import Any

from kinect_rf.geometry import Ray
from kinect_rf.messages import encode
from kinect_rf.messages.typestore import create_message


def create_ray_pose(header: Any, ray: Ray) -> Any:
    """Return a pose at the origin of `ray`, whose x axis is its direction, with no roll."""
    x, y, z = ray.direction
    half_yaw, half_pitch = math.atan2(y, x) / 2, math.atan2(-z, math.hypot(x, y)) / 2
    orientation = (
        -math.sin(half_yaw) * math.sin(half_pitch),
        math.cos(half_yaw) * math.sin(half_pitch),
        math.sin(half_yaw) * math.cos(half_pitch),
        math.cos(half_yaw) * math.cos(half_pitch),
    )
    pose = encode.create_pose(ray.origin, orientation)
    return create_message("geometry_msgs/PoseStamped", header, pose)


def create_ray_target(header: Any, ray: Ray) -> Any | None:
    """Return the target of `ray`, or None if it has none."""
    if ray.target is None:
        return None
    point = create_message("geometry_msgs/Point", *ray.target)
    return create_message("geometry_msgs/PointStamped", header, point)
