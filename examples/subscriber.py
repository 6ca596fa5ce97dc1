"""Print every head and hand, and read the label image with cv_bridge.

ros2 launch kinect_rf detect.launch.py source:=demo
python3 subscriber.py
"""

import contextlib

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

HAND_LABELS = (2, 3, 4)  # label values: side unknown, left, right


class Subscriber(Node):
    def __init__(self) -> None:
        super().__init__("people_subscriber")
        self.bridge = CvBridge()
        self.create_subscription(Detection2DArray, "/kinect_rf/detections", self.on_detections, 10)
        self.create_subscription(Image, "/kinect_rf/labels", self.on_labels, 1)

    def on_detections(self, message: Detection2DArray) -> None:
        for detection in message.detections:
            position = detection.results[0].pose.pose.position
            xyz = f"{position.x:.2f}, {position.y:.2f}, {position.z:.2f}"
            self.get_logger().info(f"{detection.id} at {xyz} m")

    def on_labels(self, message: Image) -> None:
        labels = self.bridge.imgmsg_to_cv2(message, "mono8")
        self.get_logger().info(f"{np.isin(labels, HAND_LABELS).sum()} pixels are hands")


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Subscriber())
