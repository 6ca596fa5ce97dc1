"""When someone starts to wave, send Nav2 a goal 1 m in front of them, facing them.

ros2 launch kinect_rf detect.launch.py target_frame:=odom    # or source:=demo
python3 come_when_waving.py
ros2 topic echo /goal_pose
"""

import contextlib

import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from vision_msgs.msg import Detection3DArray

STANDOFF_DISTANCE_M = 1.0


class ComeWhenWavingNode(Node):
    def __init__(self) -> None:
        super().__init__("come_when_waving")
        self.waving_ids: set[str] = set()
        self.publisher = self.create_publisher(PoseStamped, "goal_pose", 10)
        self.create_subscription(Detection3DArray, "/kinect_rf/people", self.on_people, 10)

    def on_people(self, message: Detection3DArray) -> None:
        waving_poses = {
            detection.id: result.pose.pose
            for detection in message.detections
            for result in detection.results
            if result.hypothesis.class_id == "waving"
        }
        new_ids = [person_id for person_id in waving_poses if person_id not in self.waving_ids]
        self.waving_ids = set(waving_poses)
        if new_ids:
            self.get_logger().info(f"person {new_ids[0]} is waving")
            goal = compute_facing_pose(waving_poses[new_ids[0]])
            self.publisher.publish(PoseStamped(header=message.header, pose=goal))


def compute_facing_pose(body: Pose) -> Pose:
    """Return the pose opposite `body`, whose x axis is out of the chest and z axis is up."""
    position, quaternion = body.position, body.orientation
    rotation = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
    dx, dy, dz = rotation.apply([STANDOFF_DISTANCE_M, 0, 0]).tolist()
    x, y, z, w = (rotation * Rotation.from_euler("z", 180, degrees=True)).as_quat().tolist()
    return Pose(
        position=Point(x=position.x + dx, y=position.y + dy, z=position.z + dz),
        orientation=Quaternion(x=x, y=y, z=z, w=w),
    )


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(ComeWhenWavingNode())
