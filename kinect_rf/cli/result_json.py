"""The JSON lines of `detect`. The keys here are a stored format, independent of field names."""

import json
from typing import Any

from kinect_rf.frame import Frame
from kinect_rf.people import Part, Person, Result


def serialize_result(frame: Frame, result: Result) -> str:
    """Return one frame's `result` as a line of JSON, without a newline."""
    floor = result.floor
    record = {
        "stamp": frame.stamp_ns / 10**9,
        "file": frame.file_name,
        "people": list(map(_encode_person, result.people)),
        "headless": list(map(_encode_person, result.headless)),
        "occluded": list(map(_encode_person, result.occluded)),
        "floor": floor and {"normal": floor.normal, "offset": floor.offset},
    }
    return json.dumps(record, default=lambda numpy_value: numpy_value.tolist())


def _encode_person(person: Person) -> dict[str, Any]:
    ray = person.pointing
    return {
        "head": _encode_part(person.head),
        "left_hand": _encode_part(person.left_hand),
        "right_hand": _encode_part(person.right_hand),
        "id": person.id,
        "box": person.box,
        "score": person.score,
        "joints": {
            name: {"xyz": joint.xyz, "score": joint.score, "visible": joint.visible}
            for name, joint in person.joints.items()
        },
        "velocity": person.velocity,
        "posture": person.posture,
        "gestures": dict(person.gestures),
        "pointing": ray
        and {"origin": ray.origin, "direction": ray.direction, "target": ray.target},
    }


def _encode_part(part: Part | None) -> dict[str, Any] | None:
    if part is None:
        return None
    return {
        "box": part.box,
        "xyz": part.xyz,
        "score": part.score,
        "bounds": part.bounds,
        "spread": part.spread,
        "orientation": part.orientation,
    }
