"""docs/nodes.md and config/, against the running nodes."""

import re

import pytest
import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from support import ROOT
from support.graph import CameraPublisher

ROS_BUILTINS = {"use_sim_time", "start_type_description_service", "/rosout", "/parameter_events"}


@pytest.mark.parametrize("node", ["driver", "classifier", "trainer"])
def test_the_documented_topics_and_parameters_are_the_actual_ones(graph, waving, node):
    section = (ROOT / "docs/nodes.md").read_text().split(f"\n## {node}\n")[1].split("\n## ")[0]
    topics = dict(re.findall(r"^\| `(\S+)` \| `(\w+/msg/\w+)` \|", section, re.MULTILINE))
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \| (yes|no) \| (.*) \|$", section, re.MULTILINE)
    CameraPublisher(graph, waving.frame)  # the classifier subscribes once there is a camera
    graph.start_node(
        node, autostart=node != "driver"
    )  # the driver would open any Kinect that is connected
    assert graph.get_lifecycle_state(node)

    def get_actual_topics():
        endpoints = graph.node.get_publisher_names_and_types_by_node(node, graph.namespace)
        endpoints += graph.node.get_subscriber_names_and_types_by_node(node, graph.namespace)
        return {
            name.removeprefix(f"{graph.namespace}/"): types[0]
            for name, types in endpoints
            if name not in ROS_BUILTINS and not name.endswith(("transition_event", "/_ack"))
        }

    graph.wait_until(lambda: graph.get_metrics(node) and len(get_actual_topics()) >= len(topics))
    assert get_actual_topics() == topics

    names = [name for name, *_ in rows]
    assert set(
        graph.call_service(ListParameters, f"{node}/list_parameters").result.names
    ) - ROS_BUILTINS == set(names)
    values = graph.call_service(GetParameters, f"{node}/get_parameters", names=names).values
    actual_values = dict(zip(names, map(parameter_value_to_python, values), strict=True)) | {
        "autostart": True
    }
    descriptors = graph.call_service(
        DescribeParameters, f"{node}/describe_parameters", names=names
    ).descriptors
    for (name, default, live, meaning), descriptor in zip(rows, descriptors, strict=True):
        assert repr(yaml.safe_load(default)) == repr(actual_values[name]), name
        assert meaning.startswith(descriptor.description)
        assert (live == "no") == ("set at start" in descriptor.additional_constraints)

    config = yaml.safe_load("".join(file.read_text() for file in (ROOT / "config").glob("*.yaml")))
    assert config[f"/**/{node}"]["ros__parameters"].items() <= actual_values.items()
