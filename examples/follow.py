"""Lock on to the nearest person, and publish their pose for Nav2 to follow.

ros2 launch kinect_rf detect.launch.py target_frame:=odom
python3 follow.py

Then send Nav2 any goal with its `follow_point.xml` behaviour tree. That tree replaces the goal with
the newest pose on `goal_update`, and stops 1 m short of it.
"""

import contextlib

import rclpy
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from vision_msgs.msg import Detection3DArray

TRACK_TIMEOUT_S = 0.5  # with no odometry; an occluded track still has it


class FollowNode(Node):
    def __init__(self) -> None:
        super().__init__("follow")
        self.person_id: str | None = None
        self.last_update = Time()
        self.publisher = self.create_publisher(PoseStamped, "goal_update", 10)
        self.create_subscription(Detection3DArray, "/kinect_rf/people", self.on_people, 10)
        self.create_subscription(Odometry, "/kinect_rf/people/odometry", self.on_odometry, 100)

    def on_people(self, message: Detection3DArray) -> None:
        stamp = Time.from_msg(message.header.stamp)
        age_s = abs(stamp.nanoseconds - self.last_update.nanoseconds) / 1e9
        is_visible = any(detection.id == self.person_id for detection in message.detections)
        if self.person_id and not is_visible and age_s > TRACK_TIMEOUT_S:
            self.get_logger().info(f"lost person {self.person_id}")
            self.person_id = None
        if not self.person_id and message.detections:
            self.person_id, self.last_update = message.detections[0].id, stamp
            self.get_logger().info(f"following person {self.person_id}")

    def on_odometry(self, message: Odometry) -> None:
        if message.child_frame_id.endswith(f"_{self.person_id}_pelvis"):
            self.last_update = Time.from_msg(message.header.stamp)
            self.publisher.publish(PoseStamped(header=message.header, pose=message.pose.pose))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(FollowNode())
