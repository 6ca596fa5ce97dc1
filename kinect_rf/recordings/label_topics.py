"""Select the topics of a bag that hold ground truth."""

from kinect_rf.errors import RecordingError
from kinect_rf.messages import decode, typestore
from kinect_rf.recordings import names
from kinect_rf.recordings.bag_reader import BagReader
from kinect_rf.recordings.bag_topics import match_topic

ANNOTATE_HINT = "label some frames with `kinect-rf annotate`"
_SUPPLEMENT_TYPES = {"skeletons": typestore.DETECTIONS_3D, "metadata": typestore.DIAGNOSTICS}


def select_label_topics(reader: BagReader, depth_topic: str, override: str | None) -> list[str]:
    """Return a label image topic, a detections topic, or one of each from one namespace."""
    candidates = reader.list_topics(typestore.DETECTIONS) + [
        topic
        for topic in reader.list_topics(typestore.IMAGE)
        if topic != depth_topic and reader.read_first_message(topic).encoding in ("mono8", "8UC1")
    ]
    if override:
        return _select_named_topics(reader, candidates, override)
    candidates = [topic for topic in candidates if not _is_camera_stream(reader, topic)]
    topics = list(filter(_is_ground_truth, candidates)) or [
        topic for topic in candidates if not is_prediction(reader, topic)
    ]
    if candidates and not topics:
        raise RecordingError(
            f"the only labels in {reader.path} are the classifier's own: {ANNOTATE_HINT}, or give "
            f"--labels {candidates[0]} to measure agreement with them"
        )
    if not topics:
        raise RecordingError(
            f"{reader.path} has no labels, only {', '.join(sorted(reader.message_types))}: "
            f"{ANNOTATE_HINT}"
        )
    message_types = {reader.message_types[topic] for topic in topics}
    if len(set(map(_get_namespace, topics))) > 1 or len(message_types) < len(topics):
        raise RecordingError(
            f"{reader.path} has several label topics: choose one of {', '.join(topics)} with "
            "--labels"
        )
    return topics


def find_supplement_topics(reader: BagReader, label_topic: str) -> list[str]:
    """Return the `skeletons` and `metadata` topics beside `label_topic`, where they exist."""
    return [
        topic
        for name, message_type in _SUPPLEMENT_TYPES.items()
        if reader.message_types.get(topic := f"{_get_namespace(label_topic)}/{name}")
        == message_type
    ]


def is_prediction(reader: BagReader, topic: str) -> bool:
    """Return whether `topic` is the classifier's output, which has a `label_info` sibling."""
    has_label_info = f"{_get_namespace(topic)}/label_info" in reader.message_types
    return has_label_info and not _is_ground_truth(topic)


def _select_named_topics(reader: BagReader, candidates: list[str], name: str) -> list[str]:
    if not (topic := match_topic(candidates, name)):
        raise RecordingError(
            f"{reader.path} has no labels on {name}: choose from {', '.join(candidates) or 'none'}"
        )
    siblings = [f"{_get_namespace(topic)}/{suffix}" for suffix in ("labels", "detections")]
    return [other for other in siblings if other in candidates] if topic in siblings else [topic]


def _is_camera_stream(reader: BagReader, topic: str) -> bool:
    """Return whether `topic` is a camera's own mono8 image, such as infrared."""
    if (
        _is_ground_truth(topic)
        or "label" in topic
        or reader.message_types[topic] != typestore.IMAGE
    ):
        return False
    has_camera_info = decode.get_camera_info_topic(topic) in reader.message_types
    return has_camera_info or names.get_stream_type(topic) == "other"


def _get_namespace(topic: str) -> str:
    return topic.rpartition("/")[0]


def _is_ground_truth(topic: str) -> bool:
    return "/truth/" in f"/{topic}"
