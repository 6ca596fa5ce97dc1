"""The base class of the nodes: lifecycle, validated parameters and diagnostics."""

import time
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from kinect_rf.errors import KinectRfError, SettingError
from kinect_rf.messages import typestore
from kinect_rf.nodes import parameters, rclpy_internals
from kinect_rf.nodes.options import NodeOptions
from kinect_rf.nodes.status import ERROR, OK, Metrics, NodeStatus

TIMER_PERIOD_S = 0.25
DIAGNOSTICS_PERIOD_S = 1.0
WARNING_PERIOD_S = 10.0

type Commit = Callable[[], None]


class ManagedNode[OptionsType: NodeOptions](LifecycleNode):
    """A lifecycle node whose parameters are the fields of `options`."""

    def __init__(self, name: str, options_class: type[OptionsType]) -> None:
        super().__init__(name)
        self.options = parameters.declare_parameters(self, options_class)
        self.exit_code: int | None = None
        """Setting it ends the process."""
        self._is_configured = self.is_active = False
        self._configure_error: Exception | None = None
        self._pending_change: tuple[OptionsType, Commit | None] = self.options, None
        self._last_diagnostics_s = self._last_warning_s = 0.0
        self._last_state = ""
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.add_on_set_parameters_callback(self._validate_parameters)
        self.add_post_set_parameters_callback(self._apply_parameters)
        # A steady clock keeps running when simulated time stops or jumps.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(TIMER_PERIOD_S, self._on_timer, clock=steady_clock)
        rclpy_internals.reject_invalid_transitions(self)

    def load_resources(self) -> None:
        """On configure: load and validate whatever the options name."""
        raise NotImplementedError

    def start_processing(self) -> None:
        """On activate."""
        raise NotImplementedError

    def stop_processing(self) -> None:
        """On deactivate, and before the process ends."""
        raise NotImplementedError

    def prepare_change(self, options: OptionsType, changed_names: set[str]) -> Commit | None:
        """Validate new live `options` with no side effect; raise to reject them.

        The result is called once rclpy has accepted the change, and must not fail.
        """
        raise NotImplementedError

    def poll_workers(self) -> None:
        """Called every `TIMER_PERIOD_S` while active."""

    def get_status(self) -> NodeStatus:
        raise NotImplementedError

    def get_metrics(self) -> Metrics:
        raise NotImplementedError

    def configure_or_raise(self) -> None:
        if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
            raise self._configure_error or KinectRfError("the node is already configured")

    def stop_if_active(self) -> None:
        if self.is_active:
            self.is_active = False
            self.stop_processing()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.load_resources()
        except Exception as error:  # rclpy would discard it without logging
            self._configure_error = error
            return TransitionCallbackReturn.FAILURE
        self._is_configured, self._configure_error = True, None
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.is_active = True
        self.start_processing()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop_if_active()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop_if_active()
        self._is_configured = False
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def _validate_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        is_live = {spec.name: spec.metadata["live"] for spec in fields(self.options)}
        values = {change.name: change.value for change in changes if change.name in is_live}
        try:
            options, commit = replace(self.options, **values), None
            if self._is_configured:
                for name in values:
                    if not is_live[name] and getattr(options, name) != getattr(self.options, name):
                        raise SettingError(
                            f"{name} cannot change while the node is configured: restart it"
                        )
                commit = self.prepare_change(options, set(values))
        except Exception as error:  # no request may end a running node
            reason = str(error) if isinstance(error, KinectRfError) else repr(error)
            self.get_logger().warning(f"rejected: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        self._pending_change = options, commit
        return SetParametersResult(successful=True)

    def _apply_parameters(self, _changes: list[Parameter]) -> None:
        self.options, commit = self._pending_change
        self._pending_change = self.options, None
        if commit:
            commit()

    def _on_timer(self) -> None:
        if self.is_active:
            self.poll_workers()
            status = self.get_status()
        elif self._configure_error:
            status = NodeStatus(ERROR, "unconfigured", str(self._configure_error))
        else:
            status = NodeStatus(OK, "inactive", "the node is not active")
        now_s, has_changed = time.monotonic(), status.state != self._last_state
        self._last_state = status.state
        warning_period_s = DIAGNOSTICS_PERIOD_S if has_changed else WARNING_PERIOD_S
        if status.level == OK:
            if has_changed:
                self.get_logger().info(status.message)
        elif now_s - self._last_warning_s > warning_period_s or self.exit_code is not None:
            self._last_warning_s = now_s
            self.get_logger().warning(status.message)
        elapsed_s = now_s - self._last_diagnostics_s
        if has_changed or elapsed_s > DIAGNOSTICS_PERIOD_S - TIMER_PERIOD_S / 2:
            self._last_diagnostics_s = now_s
            self._publish_diagnostics(status)

    def _publish_diagnostics(self, status: NodeStatus) -> None:
        metrics = {"state": status.state, **(self.get_metrics() if self.is_active else {})}
        values = [
            KeyValue(key=key, value=f"{value:.2f}" if isinstance(value, float) else str(value))
            for key, value in metrics.items()
            if value is not None
        ]
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=status.level,
                name=self.get_fully_qualified_name(),
                message=status.message,
                hardware_id="kinect_rf",
                values=values,
            )
        ]
        self._diagnostics_publisher.publish(message)


def create_publisher(node: Node, message_class: type, topic: str, queue_size: int) -> Publisher:
    """Return a reliable publisher that any thread may destroy.

    It has no QoS event handlers, which the executor would wait on and enumerate at every wake-up.
    """
    callbacks = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_class, topic, queue_size, event_callbacks=callbacks)


def create_ros_header(header: Any) -> Header:
    """Return a header from `kinect_rf.messages` as rclpy's type."""
    stamp = Time(sec=header.stamp.sec, nanosec=header.stamp.nanosec)
    return Header(stamp=stamp, frame_id=header.frame_id)


def publish_message(publisher: Publisher, message: Any) -> None:
    """Publish CDR bytes, an rclpy message, or a message from `kinect_rf.messages`.

    The last is serialized here, which is much faster than rclpy's conversion.
    """
    if hasattr(message, "__msgtype__"):
        message = bytes(typestore.serialize_message(message))
    publisher.publish(message)
