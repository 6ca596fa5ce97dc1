"""Skeletons as a vision_msgs/Detection3DArray: one detection a joint, with id `<person>/<joint>`.

The first hypothesis has the joint's name, score and position. The second, `visible`, has the score
1 for a visible joint and 0 for an estimated one.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kinect_rf.errors import FrameError
from kinect_rf.messages import encode, typestore
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX, JOINT_NAMES, Skeleton

VISIBLE_CLASS_ID = "visible"
_VALUES_PER_JOINT = 5  # x, y, z, score, visible
_CDR_HEADER_BYTES = 4  # fields are aligned relative to its end


class _Template(NamedTuple):
    """A serialized message, and the positions of the fields that change from frame to frame."""

    data: bytes
    seconds_indices: np.ndarray
    """Of each header's `stamp.sec`, in 32-bit words."""
    field_indices: np.ndarray
    """In 64-bit words."""
    value_indices: np.ndarray
    """For each of `field_indices`, an index into the flattened (people, joints, 5) values."""


def create_skeletons(header: Any, people: Sequence[Person]) -> Any:
    """Return the Detection3DArray of those `people` who have joints."""
    return _create_message(header, *_collect_values(people))


def serialize_skeletons(header: Any, people: Sequence[Person]) -> bytes:
    """Return `create_skeletons(header, people)` as CDR, by patching a cached template."""
    person_ids, values = _collect_values(people)
    template = _create_template(header.frame_id, person_ids)
    data = bytearray(template.data)
    words = _view_fields(data, "<i4")
    words[template.seconds_indices] = header.stamp.sec
    words[template.seconds_indices + 1] = header.stamp.nanosec
    _view_fields(data, "<f8")[template.field_indices] = values.ravel()[template.value_indices]
    return bytes(data)


def read_skeletons(message: Any) -> dict[str, Skeleton]:
    """Return the skeletons in a Detection3DArray by person. A missing joint has a NaN position."""
    skeletons: dict[str, Skeleton] = {}
    for detection in message.detections:
        person, _, joint = detection.id.rpartition("/")
        if joint not in JOINT_INDEX or not detection.results:
            raise FrameError(
                "a skeleton's detection needs a hypothesis and the id <person>/<joint>, with one "
                f"of {', '.join(JOINT_NAMES)}; got {detection.id!r}"
            )
        if person not in skeletons:
            skeletons[person] = Skeleton(
                np.full((JOINT_COUNT, 3), np.nan),
                np.zeros(JOINT_COUNT),
                np.zeros(JOINT_COUNT, bool),
            )
        skeleton, index = skeletons[person], JOINT_INDEX[joint]
        position = detection.results[0].pose.pose.position
        skeleton.positions[index] = position.x, position.y, position.z
        skeleton.scores[index] = detection.results[0].hypothesis.score
        skeleton.visible[index] = any(
            result.hypothesis.class_id == VISIBLE_CLASS_ID and result.hypothesis.score >= 0.5
            for result in detection.results
        )
    return skeletons


def _collect_values(people: Sequence[Person]) -> tuple[tuple[int | None, ...], np.ndarray]:
    """Return the ids of the people who have joints, and their (people, joints, 5) values."""
    people = [person for person in people if person.joints]
    values = np.empty((len(people), JOINT_COUNT, _VALUES_PER_JOINT))
    for rows, person in zip(values, people, strict=True):
        joints = person.joints
        rows[:, :3], rows[:, 3], rows[:, 4] = joints.positions, joints.scores, joints.visible
    return tuple(person.id for person in people), values


def _create_message(header: Any, person_ids: Sequence[int | None], values: np.ndarray) -> Any:
    detections = []
    for person_id, rows in zip(person_ids, values.tolist(), strict=True):
        for name, (x, y, z, score, visible) in zip(JOINT_NAMES, rows, strict=True):
            pose = encode.create_pose((x, y, z))
            hypotheses = [
                encode.create_hypothesis(name, score, pose),
                encode.create_hypothesis(VISIBLE_CLASS_ID, visible, pose),
            ]
            detections.append(
                encode.create_detection_3d(
                    header, hypotheses, pose, (0.0, 0.0, 0.0), f"{person_id}/{name}"
                )
            )
    return typestore.create_message("vision_msgs/Detection3DArray", header, detections)


@functools.lru_cache(maxsize=32)
def _create_template(frame_id: str, person_ids: tuple[int | None, ...]) -> _Template:
    """Locate the variable fields by comparing serializations that differ only in them."""

    def serialize_values(stamp_ns: int, values: np.ndarray) -> bytes:
        header = encode.create_header(stamp_ns, frame_id)
        return bytes(typestore.serialize_message(_create_message(header, person_ids, values)))

    zeros = np.zeros((len(person_ids), JOINT_COUNT, _VALUES_PER_JOINT))
    blank, stamped = serialize_values(0, zeros), serialize_values(10**9, zeros)
    numbered = serialize_values(0, np.arange(1.0, zeros.size + 1).reshape(zeros.shape))
    field_indices = np.flatnonzero(_view_fields(numbered, "<u8") != _view_fields(blank, "<u8"))
    return _Template(
        blank,
        np.flatnonzero(_view_fields(stamped, "<i4") != _view_fields(blank, "<i4")),
        field_indices,
        _view_fields(numbered, "<f8")[field_indices].astype(int) - 1,
    )


def _view_fields(data: bytes | bytearray, dtype: str) -> np.ndarray:
    count = (len(data) - _CDR_HEADER_BYTES) // np.dtype(dtype).itemsize
    return np.frombuffer(data, dtype, count, _CDR_HEADER_BYTES)
