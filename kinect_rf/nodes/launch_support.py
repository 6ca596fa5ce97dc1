"""What the launch files share. Only they import this module, which needs `launch`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration

from kinect_rf.nodes import params_file

DEFAULT_NAMESPACE = "kinect_rf"


def create_launch_description(
    declarations: Mapping[str, tuple[str | None, str]],
    create_actions: Callable[[LaunchContext, dict[str, str]], list[Any]],
) -> LaunchDescription:
    """Declare arguments, given as name -> (default, description), and pass their values on."""

    def run_with_arguments(context: LaunchContext) -> list[Any]:
        values = {name: LaunchConfiguration(name).perform(context) for name in declarations}
        return create_actions(context, values)

    actions = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in declarations.items()
    ]
    return LaunchDescription([*actions, OpaqueFunction(function=run_with_arguments)])


def resolve_namespace(context: LaunchContext, namespace: str) -> str:
    """Return `namespace` as an absolute name, below any that an including launch file has pushed."""
    return str(
        PurePosixPath("/", context.launch_configurations.get("ros_namespace", ""), namespace)
    )


def load_params_file(
    argument: str, namespace: str, node_names: Sequence[str]
) -> tuple[Path, list[params_file.Section]]:
    """Return the path and the validated sections; launch_ros would ignore a missing file."""
    path = Path(argument).expanduser()
    sections = params_file.load_sections(path)
    params_file.validate_node_keys(path, sections, namespace, node_names)
    return path, sections


def fail_on_error(event: Any, context: LaunchContext) -> None:
    """An `on_exit` handler. Only an exception makes `ros2 launch` shut down with a non-zero code."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} exited with code {event.returncode}")
