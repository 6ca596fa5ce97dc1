"""Select the depth topic of a bag, and the topics that describe its camera."""

import re
from contextlib import suppress

from kinect_rf.errors import FrameError, RecordingError
from kinect_rf.messages import decode, typestore
from kinect_rf.recordings import names
from kinect_rf.recordings.bag_reader import BagReader
from kinect_rf.recordings.source import CAMERA_OPTION_HINT, ReaderOptions

_DERIVED_TOPIC_NAMES = ("without_people", "body_parts")  # images that the classifier publishes
_VIEWER_IMAGE_TOPIC = re.compile(r"(?P<stream>(?P<sensor>.*)/[^/]+)/image/data")  # RealSense Viewer


def match_topic(topics: list[str], name: str) -> str | None:
    """Return the one of `topics` that is `name`, with or without a leading slash."""
    return next((topic for topic in topics if topic.lstrip("/") == name.lstrip("/")), None)


def select_depth_topic(reader: BagReader, options: ReaderOptions) -> str:
    """Return `options.topic` or the only depth topic; otherwise raise RecordingError."""
    image_topics = reader.list_topics(typestore.IMAGE, typestore.COMPRESSED_IMAGE)
    decoding_errors: list[str] = []
    if options.topic:
        topics = [topic] if (topic := match_topic(image_topics, options.topic)) else []
    else:
        topics = _find_depth_topics(reader, image_topics, options, decoding_errors)
    if len(topics) > 1:
        raise RecordingError(
            f"{reader.path} has several depth topics: choose one of {', '.join(topics)} "
            "with --topic"
        )
    if not topics:
        raise RecordingError(
            f"{reader.path} has no depth images on {options.topic or 'any topic'}: record 16-bit "
            "or float depth, or name its topic with --topic. It has "
            f"{', '.join(sorted(reader.message_types)) or 'no messages'}{''.join(decoding_errors)}"
        )
    return topics[0]


def select_camera_info_topic(reader: BagReader, depth_topic: str, override: str | None) -> str:
    """Return `override`, the sibling of `depth_topic`, or a topic with its frame and size."""
    topics = reader.list_topics(typestore.CAMERA_INFO)
    viewer_topic = _VIEWER_IMAGE_TOPIC.fullmatch(depth_topic)
    expected = override or (
        f"{viewer_topic['stream']}/info/camera_info"
        if viewer_topic
        else decode.get_camera_info_topic(depth_topic)
    )
    if topic := match_topic(topics, expected):
        return topic
    if not override and (topic := _find_matching_camera_info(reader, depth_topic, topics)):
        return topic
    choices = f"choose one of {', '.join(topics)} with --camera-info-topic, or " if topics else ""
    raise RecordingError(
        f"{reader.path} has no CameraInfo on {expected}: {choices}{CAMERA_OPTION_HINT}"
    )


def read_viewer_depth_units(reader: BagReader, depth_topic: str) -> float | None:
    """Return the metres per unit that the RealSense Viewer stores as a sensor option, if any."""
    if viewer_topic := _VIEWER_IMAGE_TOPIC.fullmatch(depth_topic):
        for option in ("Depth Units", "Depth_Units"):
            topic = f"{viewer_topic['sensor']}/option/{option}/value"
            if reader.message_types.get(topic) == "std_msgs/msg/Float32":
                return reader.read_first_message(topic).data
    return None


def _find_depth_topics(
    reader: BagReader, image_topics: list[str], options: ReaderOptions, decoding_errors: list[str]
) -> list[str]:
    encodings: dict[str, str] = {}
    for topic in image_topics:
        base_topic = decode.get_base_topic(topic)
        stream_type = names.get_stream_type(base_topic)
        if stream_type == "other" or base_topic.endswith(_DERIVED_TOPIC_NAMES):
            continue
        if any(decode.get_base_topic(other) == base_topic for other in encodings):
            continue  # another transport of the same stream; the raw one sorts first
        message = reader.read_first_message(topic)
        try:
            if options.accepts_pixels(decode.read_pixels(message)):
                encodings[topic] = getattr(message, "encoding", None) or message.format
        except FrameError as error:
            if stream_type == "depth":
                decoding_errors.append(f". On {topic}, {error}")
    # mono16 is an intensity encoding (REP 118), so it is depth only by its name or by default.
    definite_topics = [
        topic
        for topic, encoding in encodings.items()
        if not encoding.startswith("mono16") or names.get_stream_type(topic) == "depth"
    ]
    return definite_topics or list(encodings)


def _find_matching_camera_info(
    reader: BagReader, depth_topic: str, topics: list[str]
) -> str | None:
    """Return one of `topics` with the image's frame and size, if all such give one camera."""
    image = reader.read_first_message(depth_topic)
    frame_id, topic_by_camera = image.header.frame_id.lstrip("/"), {}
    for topic in topics:
        info = reader.read_first_message(topic)
        if frame_id and info.header.frame_id.lstrip("/") == frame_id:
            with suppress(FrameError):
                shape = decode.read_pixels(image).shape
                topic_by_camera[decode.read_camera(info, shape, depth_topic)] = topic
    return topic_by_camera.popitem()[1] if len(topic_by_camera) == 1 else None
