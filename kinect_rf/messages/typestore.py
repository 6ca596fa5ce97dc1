"""ROS 2 message types as plain classes, and their wire format. Bags and nodes both use these."""

import functools
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from kinect_rf.errors import FrameError
from kinect_rf.files import DATA_DIRECTORY

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
DETECTIONS_3D = "vision_msgs/msg/Detection3DArray"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
TF = "tf2_msgs/msg/TFMessage"


@functools.cache
def get_message_types() -> Typestore:
    """Return the standard message types and vision_msgs."""
    types = get_typestore(Stores.ROS2_JAZZY)
    definitions: dict[str, Any] = {}
    for path in sorted((DATA_DIRECTORY / "vision_msgs").glob("*.msg")):
        definitions |= get_types_from_msg(path.read_text(), f"vision_msgs/msg/{path.stem}")
    types.register(definitions)
    return types


def create_message(name: str, *fields: Any, **named_fields: Any) -> Any:
    """Return a message, as in `create_message("geometry_msgs/Point", x, y, z)`."""
    return get_message_types().types[name.replace("/", "/msg/")](*fields, **named_fields)


def serialize_message(message: Any) -> memoryview:
    """Return `message` as CDR."""
    return get_message_types().serialize_cdr(message, message.__msgtype__)


def deserialize_message(data: bytes, message_type: str) -> Any:
    """Return the message in the CDR `data`, or raise FrameError."""
    try:
        return get_message_types().deserialize_cdr(data, message_type)
    except SerdeError as error:
        raise FrameError(f"a {message_type} message is damaged: {error}") from None
