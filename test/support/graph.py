"""Real node processes, and a real rclpy node that communicates with them."""

import itertools
import os
import subprocess
import time
from contextlib import ExitStack

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image

from kinect_rf.frame import FRAME_PERIOD_NS
from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.messages import encode
from kinect_rf.messages.decode import get_stamp_ns as get_stamp_ns
from kinect_rf.nodes.demo import create_node_command
from kinect_rf.nodes.managed import publish_message

TIMEOUT_S = 90
RELIABLE = QoSProfile(depth=100)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_counter = itertools.count()


class Graph(ExitStack):
    """A probe node in a private namespace. Its callbacks run only inside the methods that wait."""

    def __init__(self, log_directory, namespace=None):
        super().__init__()
        self.log_directory = log_directory
        self.namespace = namespace or f"/test_{os.getpid()}_{next(_counter)}"
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self.callback(context.shutdown)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=context)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.processes, self._statuses, self._clients = [], {}, {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def _on_diagnostics(self, message):
        self._statuses |= {status.name: status for status in message.status}

    def start_node(self, name, *ros_args, env=None, **parameters):
        overrides = [arg for key, value in parameters.items() for arg in ("-p", f"{key}:={value}")]
        argv = create_node_command(name, "-r", f"__ns:={self.namespace}", *overrides, *ros_args)
        return self.start_process(argv, env)

    def start_process(self, argv, env=None):
        """Return a Popen with a `read_log()` method. It is terminated when the graph closes."""
        log_path = self.log_directory / f"{next(_counter)}.log"
        with log_path.open("w") as file:
            process = subprocess.Popen(
                list(map(str, argv)),
                stdout=file,
                stderr=file,
                env=os.environ | (env or {}),
                start_new_session=True,
            )
        process.read_log = log_path.read_text
        self.processes.append(process)
        self.callback(_terminate_process, process)
        return process

    def subscribe(self, message_class, topic, qos=RELIABLE, **options):
        """Return a list to which the topic's messages are appended."""
        messages = []
        self.node.create_subscription(message_class, topic, messages.append, qos, **options)
        return messages

    def wait_until(self, condition, timeout_s=TIMEOUT_S):
        """Return the first true value of `condition()`."""
        deadline_s = time.monotonic() + timeout_s
        while not (value := condition()):
            if time.monotonic() > deadline_s:
                logs = "\n".join(process.read_log() for process in self.processes)
                raise AssertionError(f"timed out after {timeout_s} s\n{logs}\n{self._statuses}")
            self._executor.spin_once(timeout_sec=0.02)
        return value

    def spin_for(self, duration_s):
        end_s = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > end_s, duration_s + TIMEOUT_S)

    def wait_for_messages(self, messages, count=1):
        """Wait for `count` further messages, and return the last."""
        expected_count = len(messages) + count
        self.wait_until(lambda: len(messages) >= expected_count)
        return messages[expected_count - 1]

    def get_metrics(self, node_name):
        """Return the key-value pairs of the node's latest diagnostics."""
        status = self._statuses.get(f"{self.namespace}/{node_name}")
        return {pair.key: pair.value for pair in status.values} if status else {}

    def wait_for_state(self, node_name, state):
        """Return the node's DiagnosticStatus once it reports `state`."""
        self.wait_until(lambda: self.get_metrics(node_name).get("state") == state)
        return self._statuses[f"{self.namespace}/{node_name}"]

    def call_service(self, service_class, name, **request):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_class, name)
            self.wait_until(self._clients[name].service_is_ready)
            self.spin_for(0.3)  # a server drops its response until it has discovered the client
        future = self._clients[name].call_async(service_class.Request(**request))
        self.wait_until(future.done)
        return future.result()

    def set_parameter(self, node_name, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        service_name = f"{node_name}/set_parameters"
        return self.call_service(SetParameters, service_name, parameters=parameters).results[0]

    def change_state(self, node_name, transition_id):
        transition = ChangeState.Request().transition
        transition.id = transition_id
        service_name = f"{node_name}/change_state"
        return self.call_service(ChangeState, service_name, transition=transition).success

    def activate_after_discovery(self, node_name):
        """Activate a node that has no `autostart`, once it has discovered the probe."""
        self.wait_for_state(node_name, "inactive")
        for transition_id in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE):
            assert self.change_state(node_name, transition_id)

    def get_lifecycle_state(self, node_name):
        return self.call_service(GetState, f"{node_name}/get_state").current_state.label


def _terminate_process(process):
    process.terminate()
    try:
        process.wait(20)
    finally:
        process.kill()


class CameraPublisher:
    """Publishes `frame` from the probe node, as another camera's driver would."""

    def __init__(
        self,
        graph,
        frame,
        qos=RELIABLE,
        image_topic="depth/image_raw",
        info_topic="depth/camera_info",
        message_class=Image,
        info_qos=None,
    ):
        self.graph, self.frame = graph, frame
        self.image_publisher = graph.node.create_publisher(message_class, image_topic, qos)
        self.info_publisher = graph.node.create_publisher(CameraInfo, info_topic, info_qos or qos)
        self.stamp_ns = 10**12

    def create_messages(self, gap_ns=FRAME_PERIOD_NS):
        """Return the next Image and CameraInfo, stamped `gap_ns` after the previous ones."""
        self.stamp_ns += gap_ns
        header = encode.create_header(self.stamp_ns, "other_optical")
        info = encode.create_camera_info(header, self.frame.camera, self.frame.depth_mm.shape)
        return encode.create_image(header, self.frame.depth_mm), info

    def publish_messages(self, image, info):
        for publisher, message in ((self.info_publisher, info), (self.image_publisher, image)):
            if message is not None:
                publish_message(publisher, message)

    def start_stream(self, transform=lambda image, info: (image, info), period_s=1 / 15):
        """Publish `transform(image, info)` until the returned timer is cancelled."""
        return self.graph.node.create_timer(
            period_s, lambda: self.publish_messages(*transform(*self.create_messages()))
        )

    def close(self):
        self.graph.node.destroy_publisher(self.image_publisher)
        self.graph.node.destroy_publisher(self.info_publisher)


def get_xyz(point):
    return point.x, point.y, point.z


def get_xyzw(quaternion):
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def get_axes(quaternion):
    """Return the matrix whose columns are the rotated x, y and z axes."""
    return quaternion_to_matrix(get_xyzw(quaternion))


def get_part_positions(message):
    """Return class_id -> xyz, for a detection array with one person."""
    results = [detection.results[0] for detection in message.detections]
    return {result.hypothesis.class_id: get_xyz(result.pose.pose.position) for result in results}
