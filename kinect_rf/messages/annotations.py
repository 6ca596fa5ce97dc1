"""Box annotations as a vision_msgs/Detection2DArray, and their frame number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinect_rf import labels
from kinect_rf.annotation import LABELS_BY_CLASS_ID, BoxAnnotation
from kinect_rf.errors import FrameError
from kinect_rf.messages import encode
from kinect_rf.messages.typestore import create_message

PROPOSAL_CLASS_ID = "proposal"  # a second hypothesis, scored below the first
_PROPOSAL_SCORE = 0.5
_MAX_COORDINATE_PX = 1e6
_FRAME_NUMBER_KEY = "frame_number"


def create_annotations(header: Any, boxes: Sequence[BoxAnnotation]) -> Any:
    """Return a Detection2DArray from which `read_annotations` recovers `boxes`."""
    detections = []
    for annotation in boxes:
        class_id = labels.NAMES[annotation.label]
        pose = encode.create_pose(annotation.xyz or encode.NO_POINT, annotation.orientation)
        hypotheses = [encode.create_hypothesis(class_id, 1.0, pose)]
        if annotation.is_proposal:
            hypotheses.append(encode.create_hypothesis(PROPOSAL_CLASS_ID, _PROPOSAL_SCORE, pose))
        detection_id = annotation.person and f"{annotation.person}/{class_id}"
        detections.append(
            encode.create_detection_2d(header, hypotheses, annotation.box, detection_id)
        )
    return create_message("vision_msgs/Detection2DArray", header, detections)


def read_annotations(message: Any) -> list[BoxAnnotation]:
    """Return the boxes in a Detection2DArray, each with the class of its best hypothesis."""
    return [_read_annotation(detection) for detection in message.detections]


def create_metadata(header: Any, frame_number: int) -> Any:
    """Return a DiagnosticArray, the standard stamped key-value message, with `frame_number`."""
    values = [create_message("diagnostic_msgs/KeyValue", _FRAME_NUMBER_KEY, str(frame_number))]
    status = create_message("diagnostic_msgs/DiagnosticStatus", 0, "annotation", "", "", values)
    return create_message("diagnostic_msgs/DiagnosticArray", header, [status])


def read_frame_number(message: Any) -> int | None:
    """Return the frame number in a message from `create_metadata`, or None."""
    values = {entry.key: entry.value for status in message.status for entry in status.values}
    text = values.get(_FRAME_NUMBER_KEY, "")
    return int(text) if text.isdecimal() else None


def _read_annotation(detection: Any) -> BoxAnnotation:
    result = max(detection.results, key=lambda result: result.hypothesis.score, default=None)
    class_id = result.hypothesis.class_id if result else ""
    label = LABELS_BY_CLASS_ID.get(class_id.strip().lower().replace(" ", "_"))
    if label is None or result is None:
        raise FrameError(
            f"a detection's class_id must be one of {', '.join(LABELS_BY_CLASS_ID)}; "
            f"got {class_id!r}"
        )
    bbox, pose = detection.bbox, result.pose.pose
    center = np.array([bbox.center.position.x, bbox.center.position.y])
    half_size = np.abs([bbox.size_x, bbox.size_y]) / 2
    corners = np.concatenate([center - half_size, center + half_size])
    if not np.isfinite(corners).all():
        raise FrameError(f"the bbox of a {class_id} must be finite; got {corners.tolist()}")
    xyz = pose.position.x, pose.position.y, pose.position.z
    quaternion = pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w
    has_orientation = any(quaternion[:3]) and abs(np.linalg.norm(quaternion) - 1) < 0.01
    return BoxAnnotation(
        label,
        tuple(np.rint(corners.clip(-_MAX_COORDINATE_PX, _MAX_COORDINATE_PX)).astype(int).tolist()),
        person=detection.id.rpartition("/")[0],
        xyz=xyz if xyz[2] > 0 and np.isfinite(xyz).all() else None,
        orientation=quaternion if has_orientation else None,
        is_proposal=any(r.hypothesis.class_id == PROPOSAL_CLASS_ID for r in detection.results),
    )
