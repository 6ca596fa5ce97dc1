"""Declare the fields of an `Options` class as a node's parameters, and reject unknown ones."""

import sys
from dataclasses import Field, fields
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from kinect_rf.nodes import params_file, rclpy_internals
from kinect_rf.nodes.options import ClassifierOptions, DriverOptions
from kinect_rf.options import Options


def declare_parameters[OptionsType: Options](
    node: Node, options_class: type[OptionsType]
) -> OptionsType:
    """Declare one parameter for each field, and return their validated values."""
    values = {
        spec.name: node.declare_parameter(
            spec.name, _get_default(spec), _create_descriptor(spec)
        ).value
        for spec in fields(options_class)
    }
    _validate_overrides(node, set(values))
    return options_class(**values)


def _validate_overrides(node: Node, valid_names: set[str]) -> None:
    shared_names, own_names = set[str](), set[str]()
    node_names = dict.fromkeys((node.get_name(), *params_file.NODE_NAMES))
    for path, sections in params_file.load_command_line_files(sys.argv).items():
        params_file.validate_node_keys(path, sections, node.get_namespace(), node_names)
        for section in sections:
            if section.matches_node(node.get_fully_qualified_name()):
                (shared_names if section.is_wildcard else own_names).update(section.parameter_names)
    shared_names -= own_names
    sibling_names = {spec.name for spec in (*fields(DriverOptions), *fields(ClassifierOptions))}
    unknown_names = {
        name.partition(".")[0]  # a nested mapping gives dotted names
        for name in rclpy_internals.get_override_names(node)
        if not node.has_parameter(name)
    }
    params_file.validate_parameter_names(
        unknown_names - (shared_names & sibling_names),
        valid_names | {"use_sim_time"},
        shared_names,
    )


def _get_default(spec: Field[Any]) -> Any:
    return list(spec.default) if isinstance(spec.default, tuple) else spec.default


def _create_descriptor(spec: Field[Any]) -> ParameterDescriptor:
    metadata, constraints = spec.metadata, []
    if metadata["value_range"]:
        constraints.append("{} to {}".format(*metadata["value_range"]))
    if metadata["choices"]:
        constraints.append("one of " + ", ".join(map(str, metadata["choices"])))
    if not metadata["live"]:
        constraints.append("set at start, or while unconfigured")
    return ParameterDescriptor(
        type=Parameter.Type.from_parameter_value(_get_default(spec)).value,
        description=metadata["description"],
        additional_constraints="; ".join(constraints),
        dynamic_typing=True,  # `Options` validates the type, and accepts 1 for 1.0
    )
