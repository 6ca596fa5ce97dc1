"""The boxes of one frame, and their JSON form in the session file and the HTTP API."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kinect_rf.annotation import LABELS_BY_CLASS_ID, BoxAnnotation
from kinect_rf.geometry import Box

MAX_BOXES = 100


@dataclass(frozen=True)
class LabelledBox:
    """A head or a hand."""

    label: str
    """A key of `LABELS_BY_CLASS_ID`."""
    box: Box
    """(x0, y0, x1, y1) in the input's pixels."""
    person: int | None
    """From 1, within the frame. None for an unassigned hand of a version 1 session."""


@dataclass(frozen=True)
class FrameAnnotation:
    """The labelling state of one frame of the recording."""

    key: int
    """The argument of `Recording.read_frame`."""
    boxes: tuple[LabelledBox, ...]
    proposals: tuple[LabelledBox, ...] | None
    """The model's boxes. None in a version 1 session, which did not store them."""
    confirmed: bool = False
    revision: int = 0
    """Incremented by every edit, for optimistic concurrency control."""

    @property
    def is_edited(self) -> bool:
        """Whether `boxes` is known to differ from the model's proposals."""
        if self.proposals is None:
            return self.revision > 0
        return set(self.boxes) != set(self.proposals)

    def to_box_annotations(self) -> list[BoxAnnotation]:
        """Return `boxes` as ground truth for the bag."""
        return [
            BoxAnnotation(
                LABELS_BY_CLASS_ID[box.label],
                box.box,
                person="" if box.person is None else str(box.person),
                is_proposal=box in (self.proposals or ()),
            )
            for box in self.boxes
        ]


def encode_boxes(boxes: Iterable[LabelledBox]) -> list[dict[str, Any]]:
    """Return the JSON form of `boxes`."""
    return [{"label": box.label, "box": list(box.box), "person": box.person} for box in boxes]


def decode_boxes(records: Any) -> tuple[LabelledBox, ...]:
    """Invert `encode_boxes`. Raise ValueError if `records` is malformed."""
    if not isinstance(records, list):
        raise ValueError(f"boxes must be a list; got {records!r}")
    return tuple(map(_decode_box, records))


def _decode_box(record: Any) -> LabelledBox:
    match record:
        case {
            "label": str(label),
            "box": [int(x0), int(y0), int(x1), int(y1)],
            "person": int() | None as person,
        } if label in LABELS_BY_CLASS_ID and (person is None or person > 0):
            return LabelledBox(label, (x0, y0, x1, y1), person)
    raise ValueError(
        f"a box needs a label ({', '.join(LABELS_BY_CLASS_ID)}), four integer coordinates and a "
        f"positive person number; got {record!r}"
    )


def validate_boxes(boxes: tuple[LabelledBox, ...], shape: tuple[int, ...]) -> None:
    """Raise ValueError unless `boxes` can annotate an image of `shape` (height, width)."""
    if len(boxes) > MAX_BOXES:
        raise ValueError(f"a frame holds at most {MAX_BOXES} boxes; got {len(boxes)}")
    height, width = shape
    for box in boxes:
        x0, y0, x1, y1 = box.box
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            raise ValueError(f"box {box.box} is empty or outside the {width}x{height} image")
    counts = Counter((box.person, box.label) for box in boxes if box.person is not None)
    for (person, label), count in counts.items():
        if count > 1:
            raise ValueError(f"person {person} has {count} {label} boxes; at most 1 is allowed")
