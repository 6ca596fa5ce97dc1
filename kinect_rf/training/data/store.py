"""Labelled frames on disk, memory-mapped so that training can read any pixel of any frame."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.block
import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.files import write_atomically
from kinect_rf.forest import kernel
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.people import PART_NAMES, Part, Person
from kinect_rf.skeleton import Skeleton

_PART_FIELDS = ("box", "xyz", "score", "bounds", "spread", "orientation")


class EncodedFrame(NamedTuple):
    depth_mm: np.ndarray
    images: bytes
    """The region and instance images, LZ4-compressed."""
    metadata: bytes
    """JSON."""


class FrameStore:
    """A directory of raw depth (`pixels`), compressed `ground_truth`, and an index into both."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return FrameStore, (self.directory,)  # a worker maps the files itself

    @classmethod
    def write(cls, directory: Path, frames: Iterable[EncodedFrame]) -> "FrameStore":
        """Create a store of `frames` in `directory`, atomically."""
        with write_atomically(directory) as temporary, open_store_writer(temporary) as writer:
            for frame in frames:
                writer.add_encoded(frame)
        return cls(directory)

    @cached_property
    def digest(self) -> str:
        """A hash of the frames, which keys the checkpoints that were trained on them."""
        return (self.directory / "digest").read_text()

    @cached_property
    def _index(self) -> np.ndarray:
        return np.load(self.directory / "index.npy")

    @cached_property
    def layout(self) -> np.ndarray:
        """(frames, 3): the start in `pixels`, the height and the width of each depth image."""
        return np.ascontiguousarray(self._index[:, :3])

    @cached_property
    def pixels(self) -> np.ndarray:
        """Every depth image, end to end."""
        return np.asarray(np.memmap(self.directory / "pixels", np.uint16, "r"))

    def __len__(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[LabelledFrame]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> LabelledFrame:
        _, height, width, offset, images_size, metadata_size = self._index[index].tolist()
        with (self.directory / "ground_truth").open("rb") as file:
            file.seek(offset)
            images = lz4.block.decompress(file.read(images_size), return_bytearray=True)
            metadata = json.loads(file.read(metadata_size))
        regions, instances = np.frombuffer(images, np.uint8).reshape(2, height, width)
        frame = Frame(self.get_depth_mm(index), Camera(*metadata["camera"]))
        people, headless = (
            list(map(_decode_person, metadata[key])) for key in ("people", "headless")
        )
        return LabelledFrame(frame, regions, instances, people, metadata["facing"], headless)

    def get_depth_mm(self, index: int) -> np.ndarray:
        """Return a read-only view of one frame's depth."""
        start, height, width = self.layout[index]
        return self.pixels[start : start + height * width].reshape(height, width)

    def compute_features(
        self, split_features: np.ndarray, frame_indices: np.ndarray, queries: np.ndarray
    ) -> np.ndarray:
        """Return the (queries, features) int16 matrix; query i is in frame `frame_indices[i]`."""
        return kernel.compute_features(
            np.atleast_2d(split_features), self.pixels, self.layout, frame_indices, queries
        )


def _encode_person(person: Person) -> dict[str, Any]:
    joints = person.joints
    return {
        "parts": {
            name: [getattr(part, field) for field in _PART_FIELDS] for name, part in person.parts()
        },
        "box": person.box,
        "joints": np.column_stack([joints.positions, joints.visible]).round(4).tolist(),
    }


def _decode_person(record: dict[str, Any]) -> Person:
    head, left_hand, right_hand = (
        values and Part(**dict(zip(_PART_FIELDS, values, strict=True)))
        for values in map(record["parts"].get, PART_NAMES)
    )
    rows = np.array(record["joints"]).reshape(-1, 4)
    joints = Skeleton(rows[:, :3], np.ones(len(rows)), rows[:, 3] > 0)
    return Person(head, left_hand, right_hand, box=record["box"], joints=joints)


def encode_frame(labelled: LabelledFrame) -> EncodedFrame:
    """Serialize a frame for `FrameStore.write`; a worker process can do this."""
    metadata = {
        "camera": labelled.frame.camera.intrinsics,
        "people": list(map(_encode_person, labelled.people)),
        "headless": list(map(_encode_person, labelled.headless)),
        "facing": labelled.facing,
    }
    return EncodedFrame(
        labelled.frame.depth_mm.astype(np.uint16, copy=False),
        lz4.block.compress(np.array([labelled.regions, labelled.instances], np.uint8).tobytes()),
        json.dumps(metadata).encode(),
    )


class FrameStoreWriter:
    def __init__(self, pixel_file: BinaryIO, ground_truth_file: BinaryIO) -> None:
        self._pixel_file, self._ground_truth_file = pixel_file, ground_truth_file
        self.index: list[tuple[int, ...]] = []
        self.hash = hashlib.sha256()

    def add_frame(self, labelled: LabelledFrame) -> None:
        self.add_encoded(encode_frame(labelled))

    def add_encoded(self, frame: EncodedFrame) -> None:
        offsets = self._pixel_file.tell() // 2, self._ground_truth_file.tell()
        self.index.append(
            (offsets[0], *frame.depth_mm.shape, offsets[1], len(frame.images), len(frame.metadata))
        )
        for file, content in (
            (self._pixel_file, frame.depth_mm.tobytes()),
            (self._ground_truth_file, frame.images + frame.metadata),
        ):
            file.write(content)
            self.hash.update(content)


@contextmanager
def open_store_writer(directory: Path) -> Iterator[FrameStoreWriter]:
    """Create `directory` and yield a writer of frames into it."""
    directory.mkdir(parents=True)
    with (
        (directory / "pixels").open("wb") as pixel_file,
        (directory / "ground_truth").open("wb") as ground_truth_file,
    ):
        writer = FrameStoreWriter(pixel_file, ground_truth_file)
        yield writer
    np.save(directory / "index.npy", np.array(writer.index, np.int64).reshape(-1, 6))
    (directory / "digest").write_text(writer.hash.hexdigest())
