"""Every use of rclpy beyond its public API. test/nodes/test_rclpy_internals.py is the contract."""

from typing import Any, NamedTuple

from lifecycle_msgs.srv import ChangeState
from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.qos import QoSProfile

ARGUMENT_ERRORS: tuple[type[Exception], ...] = (
    rclpy_implementation.RCLError,
    rclpy_implementation.RCLInvalidROSArgsError,
    rclpy_implementation.UnknownROSArgsError,
)
"""What `rclpy.init` raises for invalid `--ros-args`."""


class RawMessage(NamedTuple):
    data: bytes
    """CDR, with its four-byte encapsulation header."""
    sequence_number: int | None
    """The publisher's count of its messages; None if the RMW has none, as with Cyclone DDS."""


class _UnscheduledCallbackGroup(CallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class RawSubscription:
    """A subscription that one thread reads directly, as `rclpy.wait_for_message` does.

    rclpy's executor enumerates every service and event of the node twice for each message, which
    takes about as long as a detection.
    """

    def __init__(self, node: Node, message_class: type, topic: str, qos: QoSProfile) -> None:
        self._node = node
        self._subscription = node.create_subscription(
            message_class,
            topic,
            lambda _: None,
            qos,
            callback_group=_UnscheduledCallbackGroup(),
            raw=True,
        )
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def wait_for_message(self, timeout_s: float) -> None:
        """Block, without the GIL, until a message is queued or `timeout_s` has passed."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscription.handle)
        self._wait_set.wait(int(timeout_s * 1e9))

    def take_message(self) -> RawMessage | None:
        """Remove and return the oldest queued message, if there is one."""
        taken = self._subscription.handle.take_message(self._subscription.msg_type, True)
        if taken is None:
            return None
        data, message_info = taken
        return RawMessage(data, message_info.get("publication_sequence_number"))

    def close(self) -> None:
        del self._wait_set
        self._node.destroy_subscription(self._subscription)


def get_override_names(node: Node) -> set[str]:
    """Return the names of the parameters that `-p` and `--params-file` set for `node`."""
    return set(node._parameter_overrides)


def reject_invalid_transitions(node: LifecycleNode) -> None:
    """Make `change_state` answer an invalid transition; rclpy raises out of the executor."""
    service = next(service for service in node.services if service.srv_type is ChangeState)
    change_state = service.callback

    def on_change_state(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except rclpy_implementation.RCLError:
            response.success = False
            return response

    service.callback = on_change_state
