"""Start the trainer. Given bags and out, it trains at once, and the launch ends with the training."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from kinect_rf.nodes import launch_support

# Name: default, description. An empty argument keeps the value in params_file.
ARGUMENTS = {
    "bags": ("", "the labelled bags, separated by commas"),
    "out": ("", "the model file to write"),
    "model": ("", "the model to start from (default: the bundled one)"),
    "from_scratch": ("", "true to train on the bags alone"),
    "mirrored": ("", "true if the bags' images are mirrored"),
    "rotation": ("", "degrees clockwise that would turn the bags' images upright"),
    "deploy": ("", "true to set the new model on the running classifier, unless it is worse"),
    "namespace": (
        launch_support.DEFAULT_NAMESPACE,
        "the namespace of the trainer and the classifier",
    ),
    "params_file": (str(Path(__file__).parents[1] / "config/train.yaml"), "the parameters"),
}
PARAMETER_TYPES = {
    "out": str,
    "model": str,
    "from_scratch": bool,
    "mirrored": bool,
    "rotation": int,
    "deploy": bool,
}


def create_trainer(context: LaunchContext, arguments: dict[str, str]) -> list[Node]:
    namespace = launch_support.resolve_namespace(context, arguments["namespace"])
    params_path, _ = launch_support.load_params_file(
        arguments["params_file"], namespace, ["trainer"]
    )
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=value_type)
        for name, value_type in PARAMETER_TYPES.items()
        if arguments[name]
    }
    if arguments["bags"]:
        bags = [bag.strip() for bag in arguments["bags"].strip("[]").split(",")]
        overrides["bags"] = ParameterValue(bags, value_type=list[str])
        overrides |= {"start": True, "exit_when_done": True}
    return [
        Node(
            package="kinect_rf",
            executable="trainer_node",
            name="trainer",
            namespace=namespace,
            parameters=[params_path, overrides],
            output="screen",
            on_exit=launch_support.fail_on_error,
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return launch_support.create_launch_description(ARGUMENTS, create_trainer)
