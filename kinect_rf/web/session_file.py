"""The session file: its JSON format, and the migration from version 1."""

import itertools
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kinect_rf.errors import RecordingError
from kinect_rf.files import write_atomically
from kinect_rf.web.frame_annotation import FrameAnnotation, decode_boxes, encode_boxes

VERSION = 2


class RecordingFingerprint(NamedTuple):
    """Identifies a recording independently of its path."""

    frame_count: int
    first_stamp_ns: int
    first_depth_sum: int

    def matches(self, other: "RecordingFingerprint") -> bool:
        """Compare with `other`. A stamp of 0 is unknown: image files may be read without stamps."""
        if self.first_stamp_ns and other.first_stamp_ns:
            return self == other
        return self._replace(first_stamp_ns=0) == other._replace(first_stamp_ns=0)


class Orientation(NamedTuple):
    """The `Settings` of the same names."""

    rotation: int = 0
    mirrored: bool = False


def _create_session_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class SessionState:
    """The contents of a session file."""

    recording: RecordingFingerprint
    orientation: Orientation | None
    """None after migration from version 1."""
    frames: tuple[FrameAnnotation, ...] = ()
    """In the page's order: `frames[i]` has the frame number `i + 1`."""
    bag_digests: frozenset[str] | None = frozenset()
    """SHA-256 of each bag file that this session wrote. None after migration from version 1."""
    id: str = field(default_factory=_create_session_id)


def save_state(path: Path, state: SessionState) -> None:
    """Replace the file at `path` atomically, and flush it to disk."""
    with write_atomically(path) as temporary_path, temporary_path.open("w") as file:
        file.write(json.dumps(_encode_state(state)))
        file.flush()
        os.fsync(file.fileno())


def load_state(path: Path) -> SessionState:
    """Read a session file of any released version. Raise RecordingError if it is invalid."""
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise RecordingError(
                f"{path} has format version {document['version']}, and this release reads up to "
                f"{VERSION}: upgrade kinect_rf"
            )
        return _decode_state(_migrate_v1(document) if document["version"] == 1 else document)
    except (KeyError, TypeError, ValueError) as error:
        raise RecordingError(
            f"{path} is corrupt ({type(error).__name__}: {error}): restore it, or choose another --out"
        ) from None


def _encode_state(state: SessionState) -> dict[str, Any]:
    recording, orientation = state.recording, state.orientation
    return {
        "version": VERSION,
        "id": state.id,
        "recording": [recording.frame_count, recording.first_stamp_ns, recording.first_depth_sum],
        "orientation": orientation
        and {"rotation": orientation.rotation, "mirrored": orientation.mirrored},
        "bag_digests": None if state.bag_digests is None else sorted(state.bag_digests),
        "frames": [
            {
                "key": frame.key,
                "boxes": encode_boxes(frame.boxes),
                "proposals": None if frame.proposals is None else encode_boxes(frame.proposals),
                "confirmed": frame.confirmed,
                "revision": frame.revision,
            }
            for frame in state.frames
        ],
    }


def _decode_state(document: dict[str, Any]) -> SessionState:
    orientation, digests = document["orientation"], document["bag_digests"]
    return SessionState(
        id=document["id"],
        recording=RecordingFingerprint(*document["recording"]),
        orientation=orientation and Orientation(orientation["rotation"], orientation["mirrored"]),
        bag_digests=None if digests is None else frozenset(digests),
        frames=tuple(
            FrameAnnotation(
                key=frame["key"],
                boxes=decode_boxes(frame["boxes"]),
                proposals=None if frame["proposals"] is None else decode_boxes(frame["proposals"]),
                confirmed=frame["confirmed"],
                revision=frame["revision"],
            )
            for frame in document["frames"]
        ),
    )


def _migrate_v1(document: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": _create_session_id(),
        "recording": document["recording"],
        "orientation": None,
        "bag_digests": None,
        "frames": [
            frame | {"boxes": _number_heads(frame["boxes"]), "proposals": None, "revision": 0}
            for frame in document["sheets"]
        ],
    }


def _number_heads(boxes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Version 1 has no persons. Hands stay unassigned, so training assigns them by distance."""
    numbers = itertools.count(1)
    return [box | {"person": next(numbers) if box["label"] == "head" else None} for box in boxes]
