"""The classifier's output topics. To add one, add a row to `OUTPUTS` and to docs/nodes.md."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from kinect_rf.labels import BODY_PART_NAMES
from kinect_rf.messages import encode, pointing
from kinect_rf.messages.odometry import create_odometry
from kinect_rf.messages.parts import serialize_detections
from kinect_rf.messages.people import create_people
from kinect_rf.messages.skeletons import serialize_skeletons
from kinect_rf.nodes import markers, transforms
from kinect_rf.nodes.processed_frame import ProcessedFrame
from kinect_rf.visualization.overlay import draw_overlay


class Output(NamedTuple):
    topic: str
    message_class: type
    build_message: Callable[[ProcessedFrame], Any]
    """Called only while the topic has a subscriber. Returns what `publish_message` takes, a list
    of those, or None to publish nothing."""
    queue_size: int = 10
    needs_labels: bool = False
    is_in_tracking_frame: bool = False
    """If so, it is not built for a frame that has no transform to `target_frame`."""


def _define_image_output(
    topic: str, get_pixels: Callable[[ProcessedFrame], np.ndarray], queue_size: int = 10
) -> Output:
    def build_image(processed: ProcessedFrame) -> Any:
        return encode.create_image(processed.header, get_pixels(processed))

    return Output(topic, Image, build_image, queue_size, needs_labels=True)


def _define_tracking_output(
    topic: str, message_class: type, build: Callable[[ProcessedFrame], Any], queue_size: int = 10
) -> Output:
    return Output(topic, message_class, build, queue_size, is_in_tracking_frame=True)


def _build_odometry(processed: ProcessedFrame) -> list[Any]:
    prefix = processed.options.get_frame_name("tf_prefix")
    return [
        create_odometry(
            processed.tracking_header,
            person,
            f"{prefix}{person.id}_pelvis",
            processed.is_tracking_frame_mirrored,
        )
        for person in processed.tracked_people
        + processed.to_tracking_frame(processed.result.occluded)
    ]


def _build_transforms(processed: ProcessedFrame) -> Any:
    options = processed.options
    if not options.publish_tf:
        return None
    return transforms.create_people_transforms(
        processed.header,
        processed.result.everyone,
        options.get_frame_name("tf_prefix"),
        options.mirrored,
    )


# In order of publication: the cheap, latency-critical topics come first.
OUTPUTS = (
    Output(
        "detections", Detection2DArray, lambda p: serialize_detections(p.header, p.result.people)
    ),
    _define_tracking_output(
        "skeletons",
        Detection3DArray,
        lambda p: serialize_skeletons(p.tracking_header, p.tracked_people),
    ),
    _define_tracking_output(
        "people",
        Detection3DArray,
        lambda p: create_people(p.tracking_header, p.tracked_people, p.is_tracking_frame_mirrored),
    ),
    _define_tracking_output("people/odometry", Odometry, _build_odometry, queue_size=100),
    _define_tracking_output(
        "pointing",
        PoseStamped,
        lambda p: p.nearest_ray and pointing.create_ray_pose(p.tracking_header, p.nearest_ray),
    ),
    _define_tracking_output(
        "pointing/target",
        PointStamped,
        lambda p: p.nearest_ray and pointing.create_ray_target(p.tracking_header, p.nearest_ray),
    ),
    Output(
        "detections_3d",
        Detection3DArray,
        lambda p: encode.create_detections_3d(p.header, p.result.people),
    ),
    Output("/tf", TFMessage, _build_transforms, queue_size=100),
    _define_image_output("labels", lambda p: p.result.labels),
    _define_image_output("instances", lambda p: p.result.instances),
    _define_image_output("body_parts", lambda p: p.result.body_parts),
    _define_image_output(
        "depth/without_people", lambda p: p.result.remove_people(p.frame.depth_mm)
    ),
    _define_image_output(
        "overlay", lambda p: draw_overlay(p.frame.depth_mm, p.result, p.frame.camera), queue_size=2
    ),
    Output("markers", MarkerArray, lambda p: markers.create_markers(p.header, p.result.everyone)),
)

LABEL_NAMES_BY_TOPIC = {"label_info": None, "body_parts_info": BODY_PART_NAMES}
"""The latched LabelInfo topics, each with its `names` argument of `encode.create_label_info`."""
