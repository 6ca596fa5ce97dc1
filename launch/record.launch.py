"""Record a bag to annotate and train on. Start it beside detect.launch.py."""

import re
from pathlib import Path, PurePosixPath

from launch import LaunchContext, LaunchDescription
from launch.actions import ExecuteProcess

from kinect_rf.messages.decode import get_camera_info_topic
from kinect_rf.nodes import launch_support, transport

ARGUMENTS = {
    "bag": (None, "the directory to create"),
    "namespace": (launch_support.DEFAULT_NAMESPACE, "the namespace of the classifier"),
    "depth_topic": ("depth/image_raw", "the depth topic"),
    "camera_info_topic": ("", "its CameraInfo topic (default: the depth topic's sibling)"),
}
# label_info marks the labels beside it as predictions, so that they are never read as ground truth.
CLASSIFIER_TOPICS = (
    *("labels", "label_info", "detections", "people", "skeletons"),
    *("people/odometry", "pointing", "pointing/target"),
)
CACHE_BYTES = 500 * 2**20  # 30 s of VGA depth and labels, in case the disk stalls
FLUSH_TIMEOUT_S = "30"


def create_recorder(context: LaunchContext, arguments: dict[str, str]) -> list[ExecuteProcess]:
    namespace = PurePosixPath(launch_support.resolve_namespace(context, arguments["namespace"]))
    depth_topic = str(namespace / arguments["depth_topic"])
    camera_info_topic = arguments["camera_info_topic"] or get_camera_info_topic(depth_topic)
    topics = (depth_topic, camera_info_topic, "/tf", "/tf_static", *CLASSIFIER_TOPICS)
    pattern = "|".join(re.escape(str(namespace / topic)) for topic in topics)
    command = ["ros2", "bag", "record", "--output", str(Path(arguments["bag"]).expanduser())]
    command += ["--storage", "mcap", "--storage-preset-profile", "zstd_fast"]
    command += ["--max-cache-size", str(CACHE_BYTES), "--regex", f"^({pattern}|.*/truth/.*)$"]
    return [
        ExecuteProcess(
            cmd=command,
            additional_env=transport.get_environment(),
            output="screen",
            sigterm_timeout=FLUSH_TIMEOUT_S,
            on_exit=launch_support.fail_on_error,
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return launch_support.create_launch_description(ARGUMENTS, create_recorder)
