"""The contract of `rclpy_internals`: what a new rclpy must still do."""

import re

import pytest
import rclpy
from lifecycle_msgs.msg import Transition
from rclpy.lifecycle import LifecycleNode
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from kinect_rf.files import DATA_DIRECTORY
from kinect_rf.nodes import rclpy_internals
from support.graph import RELIABLE


def test_raw_messages_are_left_to_their_reader_and_are_numbered(graph):
    subscription = rclpy_internals.RawSubscription(graph.node, String, "text", RELIABLE)
    publisher = graph.node.create_publisher(String, "text", RELIABLE)
    graph.wait_until(publisher.get_subscription_count)
    subscription.wait_for_message(0.01)
    assert subscription.take_message() is None
    for text in ("first", "second"):
        publisher.publish(String(data=text))
    graph.spin_for(0.2)  # the executor must not take them
    messages = []
    for _ in range(2):
        subscription.wait_for_message(3600)  # returns at once
        messages.append(subscription.take_message())
    assert [deserialize_message(m.data, String).data for m in messages] == ["first", "second"]
    assert [message.sequence_number for message in messages] == [1, 2]
    subscription.close()
    graph.wait_until(lambda: not publisher.get_subscription_count())


def test_undeclared_overrides_are_listed(graph):
    arguments = ["--ros-args", "-p", "typo:=1", "-p", "other_node:rate:=2"]
    node = rclpy.create_node("overridden", context=graph.node.context, cli_args=arguments)
    graph.callback(node.destroy_node)
    assert rclpy_internals.get_override_names(node) == {"typo"}


def test_an_invalid_transition_gets_a_response(graph):
    node = LifecycleNode("managed", namespace=graph.namespace, context=graph.node.context)
    graph.callback(node.destroy_node)
    rclpy_internals.reject_invalid_transitions(node)
    graph.node.executor.add_node(node)
    assert not graph.change_state("managed", Transition.TRANSITION_ACTIVATE)
    assert graph.change_state("managed", Transition.TRANSITION_CONFIGURE)


@pytest.mark.parametrize("arguments", [["-p", "no_value"], ["--no-such-flag"]])
def test_invalid_ros_arguments_raise_the_listed_errors(arguments):
    with pytest.raises(rclpy_internals.ARGUMENT_ERRORS):
        rclpy.Context().init(["--ros-args", *arguments])


def test_no_other_module_uses_rclpy_internals():
    pattern = re.compile(r"rclpy\.impl|\.handle\b|_parameter_overrides|\.services\b")
    paths = DATA_DIRECTORY.parent.glob("nodes/*.py")
    assert [path.name for path in paths if pattern.search(path.read_text())] == [
        "rclpy_internals.py"
    ]
