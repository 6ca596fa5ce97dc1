"""Select a point in the room by pointing at it for a second.

ros2 launch kinect_rf detect.launch.py
python3 pointing.py
ros2 topic echo /clicked_point    # the topic of RViz's Publish Point tool
"""

import contextlib
import math

import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time

DWELL_TIME_S = 1.0
DWELL_RADIUS_M = 0.3
MAX_GAP_S = 0.5  # between targets; none is published while nobody points


class PointingNode(Node):
    def __init__(self) -> None:
        super().__init__("pointing")
        self.dwell_xyz = (0.0, 0.0, 0.0)
        self.dwell_start_s = self.last_stamp_s = -math.inf
        self.is_selected = False
        self.publisher = self.create_publisher(PointStamped, "clicked_point", 10)
        self.create_subscription(PointStamped, "/kinect_rf/pointing/target", self.on_target, 10)

    def on_target(self, message: PointStamped) -> None:
        x, y, z = xyz = message.point.x, message.point.y, message.point.z
        stamp_s = Time.from_msg(message.header.stamp).nanoseconds / 1e9
        gap_s, self.last_stamp_s = abs(stamp_s - self.last_stamp_s), stamp_s
        if gap_s > MAX_GAP_S or math.dist(xyz, self.dwell_xyz) > DWELL_RADIUS_M:
            self.dwell_xyz, self.dwell_start_s, self.is_selected = xyz, stamp_s, False
        elif not self.is_selected and stamp_s - self.dwell_start_s >= DWELL_TIME_S:
            self.is_selected = True
            frame_id = message.header.frame_id
            self.get_logger().info(f"selected {x:.2f}, {y:.2f}, {z:.2f} m in {frame_id}")
            self.publisher.publish(message)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PointingNode())
