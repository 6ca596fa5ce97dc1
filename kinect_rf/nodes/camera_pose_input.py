"""The camera's pose in `target_frame`, from tf2. Import it only when that parameter is set."""

import math
import time

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, ExtrapolationException, TransformException

from kinect_rf.messages import decode, typestore
from kinect_rf.nodes.rclpy_internals import RawSubscription
from kinect_rf.nodes.status import WARN, WINDOW_S, NodeStatus
from kinect_rf.nodes.transforms import create_camera_pose

QUEUE_SIZE = 1000
OUTAGE_THRESHOLD_NS = 10**9  # a transform that is missing for longer is no longer just late


class CameraPoseInput:
    """Fills a tf2 buffer on the frame thread, and looks up each frame's pose.

    tf2_ros's TransformListener would wake rclpy's executor for every message on /tf, and would
    store every person's frames for ever.
    """

    def __init__(self, node: Node, target_frame: str) -> None:
        self._target_frame, self._buffer = target_frame, Buffer()
        static_qos = QoSProfile(depth=QUEUE_SIZE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static = RawSubscription(node, TFMessage, "/tf_static", static_qos)
        self._dynamic = RawSubscription(node, TFMessage, "/tf", QoSProfile(depth=QUEUE_SIZE))
        self._parent_by_frame: dict[str, str] = {}
        self._stamp_ns_by_frame: dict[str, int] = {}
        self._last_pose_stamp_ns = -math.inf
        self._failure_message, self._last_failure_s = "", -math.inf

    def look_up_pose(
        self, frame_id: str, stamp_ns: int, timeout_s: float, mirrored: bool
    ) -> np.ndarray | None:
        """Return the 4x4 transform from `frame_id` to the target frame at `stamp_ns`, or None.

        It waits, for at most `timeout_s`, only if the newest transform is slightly too old.
        """
        frame_id, deadline_s = frame_id.removeprefix("/"), time.monotonic() + timeout_s
        while True:
            self._take_transforms(frame_id)
            try:
                stamped = self._buffer.lookup_transform(
                    self._target_frame, frame_id, Time(nanoseconds=stamp_ns)
                )
            except TransformException as error:
                remaining_s = deadline_s - time.monotonic()
                is_extrapolation = isinstance(error, ExtrapolationException)
                if remaining_s > 0 and is_extrapolation and self._is_late(frame_id, stamp_ns):
                    self._dynamic.wait_for_message(remaining_s)
                    continue
                fix = (
                    "check the clocks and use_sim_time, or raise transform_timeout_s"
                    if is_extrapolation
                    else "publish it, or correct target_frame"
                )
                self._failure_message = (
                    f"no transform from {frame_id!r} to {self._target_frame!r}: {fix}. tf2: {error}"
                )
                self._last_failure_s = time.monotonic()
                return None
            self._last_pose_stamp_ns = stamp_ns
            return create_camera_pose(stamped.transform, mirrored)

    def has_recent_pose(self, stamp_ns: int) -> bool:
        """Return whether a frame within `OUTAGE_THRESHOLD_NS` before `stamp_ns` had a pose."""
        return 0 < stamp_ns - self._last_pose_stamp_ns < OUTAGE_THRESHOLD_NS

    def get_status(self) -> NodeStatus | None:
        """Return a warning if a lookup failed in the last `WINDOW_S`."""
        if time.monotonic() - self._last_failure_s < WINDOW_S:
            return NodeStatus(WARN, "no transform", self._failure_message)
        return None

    def close(self) -> None:
        self._static.close()
        self._dynamic.close()

    def _is_late(self, frame_id: str, stamp_ns: int) -> bool:
        try:
            newest = self._buffer.get_latest_common_time(self._target_frame, frame_id)
        except TransformException:
            return False
        return 0 < stamp_ns - newest.nanoseconds < OUTAGE_THRESHOLD_NS

    def _take_transforms(self, frame_id: str) -> None:
        """Store the queued static transforms, and the dynamic ones above either end of the lookup."""
        while message := self._static.take_message():
            for stamped in deserialize_message(message.data, TFMessage).transforms:
                self._buffer.set_transform_static(stamped, "/tf_static")
                self._set_parent(stamped.child_frame_id, stamped.header.frame_id)
        for _ in range(QUEUE_SIZE):
            if not (message := self._dynamic.take_message()):
                break
            chain = self._find_ancestors(frame_id) | self._find_ancestors(self._target_frame)
            for stamped in typestore.deserialize_message(message.data, typestore.TF).transforms:
                if stamped.child_frame_id.removeprefix("/") in chain:
                    data = bytes(typestore.serialize_message(stamped))
                    self._store_transform(deserialize_message(data, TransformStamped))

    def _store_transform(self, stamped: TransformStamped) -> None:
        child_frame, stamp_ns = stamped.child_frame_id, decode.get_stamp_ns(stamped)
        if stamp_ns < self._stamp_ns_by_frame.get(child_frame, 0) - OUTAGE_THRESHOLD_NS:
            self._buffer.clear()  # a bag or a simulator restarted; the static transforms remain
            self._stamp_ns_by_frame.clear()
        self._stamp_ns_by_frame[child_frame] = stamp_ns
        self._buffer.set_transform(stamped, "/tf")
        self._set_parent(child_frame, stamped.header.frame_id)

    def _set_parent(self, child_frame: str, parent_frame: str) -> None:
        self._parent_by_frame[child_frame.removeprefix("/")] = parent_frame.removeprefix("/")

    def _find_ancestors(self, frame_id: str) -> set[str]:
        """Return `frame_id` and its known ancestors."""
        ancestors = set()
        while frame_id not in ancestors:
            ancestors.add(frame_id)
            frame_id = self._parent_by_frame.get(frame_id, frame_id)
        return ancestors
