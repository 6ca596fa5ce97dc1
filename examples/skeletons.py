"""Print each person's position and posture, and the joints that are visible.

ros2 launch kinect_rf detect.launch.py source:=demo
python3 skeletons.py
"""

import contextlib
from collections import defaultdict

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from vision_msgs.msg import Detection3DArray


class SkeletonSubscriber(Node):
    def __init__(self) -> None:
        super().__init__("skeleton_subscriber")
        self.create_subscription(Detection3DArray, "/kinect_rf/people", self.on_people, 10)
        self.create_subscription(Detection3DArray, "/kinect_rf/skeletons", self.on_skeletons, 10)

    def on_people(self, message: Detection3DArray) -> None:
        for detection in message.detections:
            pelvis = detection.results[0].pose.pose.position
            classes = ", ".join(result.hypothesis.class_id for result in detection.results)
            self.get_logger().info(f"{detection.id} ({classes}) is at a depth of {pelvis.z:.2f} m")

    def on_skeletons(self, message: Detection3DArray) -> None:
        visible_joints = defaultdict(list)
        for detection in message.detections:
            person_id, joint_name = detection.id.split("/")
            if detection.results[1].hypothesis.score:  # the `visible` hypothesis
                visible_joints[person_id].append(joint_name)
        for person_id, joint_names in visible_joints.items():
            self.get_logger().info(f"{person_id} has visible joints: {', '.join(joint_names)}")


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(SkeletonSubscriber())
