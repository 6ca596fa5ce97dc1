"""The `detections` topic as CDR, written directly: building message objects takes five times as long."""

import math
import struct
from collections.abc import Sequence
from typing import Any

from kinect_rf.geometry import IDENTITY_QUATERNION
from kinect_rf.messages.encode import HEAD_ORIENTATION_STD_RAD, NO_POINT
from kinect_rf.people import Person

_ENCAPSULATION = b"\0\1\0\0"  # little-endian CDR; fields are aligned relative to its end
_UINT32, _STAMP = struct.Struct("<I"), struct.Struct("<iI")
# The score, the pose, the diagonal of the 6x6 covariance, then the box's centre, theta and size.
_PART_FIELDS = struct.Struct("<d 7d" + " d48x" * 5 + " d 2d8x2d")


def serialize_detections(header: Any, people: Sequence[Person]) -> bytes:
    """Return the serialization of `encode.create_detections(header, people)`."""
    header_data = _STAMP.pack(header.stamp.sec, header.stamp.nanosec) + _pack_string(
        header.frame_id
    )
    header_data += bytes(-len(header_data) % 4)
    parts = [(person.id, name, part) for person in people for name, part in person.parts()]
    data = bytearray(header_data + _UINT32.pack(len(parts)))
    for person_id, name, part in parts:
        data += bytes(-len(data) % 4) + header_data + _UINT32.pack(1) + _pack_string(name)
        angle_std_rad = HEAD_ORIENTATION_STD_RAD if part.orientation else math.pi
        deviations = (*part.spread, *[angle_std_rad] * 3) if part.spread else (0.0,) * 6
        x0, y0, x1, y1 = part.box
        data += bytes(-len(data) % 8) + _PART_FIELDS.pack(
            part.score,
            *(part.xyz or NO_POINT),
            *(part.orientation or IDENTITY_QUATERNION),
            *[std**2 for std in deviations],
            *((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
        )
        data += _pack_string(f"{person_id}/{name}")
    return _ENCAPSULATION + data


def _pack_string(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return _UINT32.pack(len(encoded)) + encoded
