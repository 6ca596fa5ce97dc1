"""Start the driver and the classifier."""

import os
from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from kinect_rf.nodes import launch_support, transport
from kinect_rf.nodes.launch_support import DEFAULT_NAMESPACE

CONFIG_DIRECTORY = Path(__file__).parents[1] / "config"

# Name: default, description. An empty argument keeps the value in params_file.
ARGUMENTS = {
    "source": ("", "kinect (the default), demo, a recording to replay, or none for no driver"),
    "model": ("", "a model file (default: the bundled one)"),
    "gestures": ("", "a file from kinect-rf train-gestures"),
    "target_frame": ("", "a fixed TF frame to track in, such as odom (default: the optical frame)"),
    "publish_hri": ("", "true to publish ROS4HRI bodies under /humans/bodies"),
    "camera": ("", "fx,fy,cx,cy or kinect, for a source with no intrinsics"),
    "depth_topic": ("", "another camera's depth topic; the driver is then not started"),
    "camera_info_topic": ("", "its CameraInfo topic (default: the depth topic's sibling)"),
    "namespace": (DEFAULT_NAMESPACE, "the namespace of the nodes and their topics"),
    "frame_prefix": ("", "the prefix of the TF frames, or none (default: a non-default namespace)"),
    "params_file": (str(CONFIG_DIRECTORY / "detect.yaml"), "the parameters of both nodes"),
    "use_sim_time": ("false", "take the time from /clock"),
    "rviz": ("false", "also start RViz"),
}


def get_frame_prefix(argument: str, namespace: str) -> str:
    if argument:
        return "" if argument == "none" else argument
    return "" if namespace in ("/", f"/{DEFAULT_NAMESPACE}") else f"{namespace[1:]}/"


def require_rviz() -> None:
    """launch_ros would fail only after it has started the other nodes, and leave them running."""
    try:
        if os.access(f"{get_package_prefix('rviz2')}/lib/rviz2/rviz2", os.X_OK):
            return
    except PackageNotFoundError:
        pass
    raise FileNotFoundError("rviz:=true needs RViz: sudo apt install ros-$ROS_DISTRO-rviz2")


def create_nodes(context: LaunchContext, arguments: dict[str, str]) -> list[Node]:
    namespace = launch_support.resolve_namespace(context, arguments["namespace"])
    params_path, sections = launch_support.load_params_file(
        arguments["params_file"], namespace, ("driver", "classifier")
    )
    if arguments["depth_topic"] and arguments["source"] not in ("", "none"):
        raise ValueError("source and depth_topic both name the depth images: give one of them")
    frame_prefix = get_frame_prefix(arguments["frame_prefix"], namespace)
    sim_time = {
        "use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    }

    def create_node(name: str, argument_names: list[str], parameters: dict, **options) -> Node:
        strings = {key: arguments[key] for key in argument_names if arguments[key]}
        if arguments["frame_prefix"] or not any(
            "frame_prefix" in section.parameter_names
            and section.matches_node(f"{namespace.rstrip('/')}/{name}")
            for section in sections
        ):
            strings["frame_prefix"] = frame_prefix
        overrides = {key: ParameterValue(value, value_type=str) for key, value in strings.items()}
        return Node(
            package="kinect_rf",
            executable=f"{name}_node",
            name=name,
            namespace=namespace,
            parameters=[params_path, sim_time | parameters | overrides],
            additional_env=transport.get_environment(),
            output="screen",
            on_exit=launch_support.fail_on_error,
            **options,
        )

    topics = {
        "depth/image_raw": arguments["depth_topic"],
        "depth/camera_info": arguments["camera_info_topic"],
    }
    remappings = [(default, topic) for default, topic in topics.items() if topic]
    string_names, flags = ["model", "gestures", "target_frame", "camera"], {}
    if arguments["publish_hri"]:
        flags["publish_hri"] = ParameterValue(LaunchConfiguration("publish_hri"), value_type=bool)
    nodes = [create_node("classifier", string_names, flags, remappings=remappings)]
    if arguments["source"] != "none" and not arguments["depth_topic"]:
        nodes.append(create_node("driver", ["source", "camera"], {"wait_for_classifier": True}))
    if IfCondition(arguments["rviz"]).evaluate(context):
        require_rviz()
        rviz_arguments = ["--display-config", str(CONFIG_DIRECTORY / "detect.rviz")]
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=namespace,  # the topics in the config are relative
                arguments=[*rviz_arguments, "--fixed-frame", f"{frame_prefix}kinect_link"],
                parameters=[sim_time],
            )
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    return launch_support.create_launch_description(ARGUMENTS, create_nodes)
