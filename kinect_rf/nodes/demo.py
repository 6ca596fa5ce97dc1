"""Run the driver and the classifier on the bundled clip, and subscribe to their output."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from kinect_rf.errors import KinectRfError
from kinect_rf.messages.decode import get_stamp_ns
from kinect_rf.nodes import transport
from kinect_rf.nodes.main import INSTALL_ROS_HINT

TIMEOUT_S = 240  # the first start compiles the kernels, possibly on a slow machine


class DemoFrame(NamedTuple):
    """The messages of one frame. A field's name is its topic."""

    detections: Any
    people: Any
    skeletons: Any
    overlay: Any


def create_node_command(name: str, *ros_args: str) -> list[str]:
    """Return the command line that runs the node `name` with this interpreter."""
    return [sys.executable, "-m", "kinect_rf.nodes", name, "--ros-args", *ros_args]


@contextmanager
def _start_node(name: str, namespace: str, *ros_args: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        create_node_command(name, "-r", f"__ns:={namespace}", *ros_args)
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def receive_frames() -> Generator[DemoFrame]:
    """Yield each frame whose messages all arrive. Closing the generator stops the nodes."""
    # A private domain on localhost, so that no robot receives the demo's detections.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)
    os.environ.update(transport.get_environment())
    namespace = f"/kinect_rf_demo_{os.getpid()}"
    try:
        import rclpy
        from sensor_msgs.msg import Image
        from vision_msgs.msg import Detection2DArray, Detection3DArray
    except ImportError as error:
        raise KinectRfError(f"the demo needs ROS 2 ({error}): {INSTALL_ROS_HINT}") from None

    with ExitStack() as stack:
        processes = [
            stack.enter_context(_start_node("classifier", namespace)),
            stack.enter_context(_start_node("driver", namespace, "-p", "source:=demo")),
        ]
        rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        node = rclpy.create_node("listener", namespace=namespace)
        messages_by_stamp: dict[int, dict[str, Any]] = defaultdict(dict)
        for topic, message_class in zip(
            DemoFrame._fields,
            (Detection2DArray, Detection3DArray, Detection3DArray, Image),
            strict=True,
        ):

            def store_message(message: Any, topic: str = topic) -> None:
                messages_by_stamp[get_stamp_ns(message)][topic] = message

            node.create_subscription(message_class, topic, store_message, 10)
        deadline_s = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline_s and all(p.poll() is None for p in processes):
            rclpy.spin_once(node, timeout_sec=0.1)
            for stamp_ns, messages in messages_by_stamp.items():
                if len(messages) == len(DemoFrame._fields):
                    yield DemoFrame(**messages)
                    for older_ns in [each for each in messages_by_stamp if each <= stamp_ns]:
                        del messages_by_stamp[older_ns]
                    deadline_s = time.monotonic() + TIMEOUT_S
                    break
        raise KinectRfError("the nodes published no detections: run `kinect-rf doctor`")
