"""The gesture file: a NumPy .npz of plain arrays. docs/gestures.md has the format."""

import functools
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from kinect_rf.errors import ModelError
from kinect_rf.files import write_atomically
from kinect_rf.forest.model_file import CORRUPTION_ERRORS
from kinect_rf.gestures.built_in import BUILT_IN_GESTURES
from kinect_rf.gestures.features import HISTORY_SIZE
from kinect_rf.gestures.hough import (
    LEAF,
    MAX_DURATION_TICKS,
    MAX_OFFSET_TICKS,
    NO_GESTURE,
    NODE,
    HoughForest,
)
from kinect_rf.gestures.posture import POSTURES

FORMAT_NAME = "kinect_rf.gestures"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_GESTURE_COUNT = 100
MAX_TREE_COUNT = 1000
RESERVED_NAMES = ("person", *POSTURES, *BUILT_IN_GESTURES)
"""These share the list of hypotheses on the `people` topic with the custom gestures."""
_NODE_FIELD_BY_KEY = {
    "node_minuends": "minuend",
    "node_subtrahends": "subtrahend",
    "node_thresholds": "threshold",
    "node_right_children": "right_child",
}
_LEAF_FIELD_BY_KEY = {
    "leaf_gestures": "gesture",
    "leaf_centre_offsets": "centre_offset",
    "leaf_durations": "duration",
    "leaf_weights": "weight",
}


def save_gestures(forest: HoughForest, path: Path) -> None:
    """Write `forest` to `path` atomically."""
    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "gestures": forest.names}
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "roots": forest.roots,
        **{key: forest.nodes[field] for key, field in _NODE_FIELD_BY_KEY.items()},
        **{key: forest.leaves[field] for key, field in _LEAF_FIELD_BY_KEY.items()},
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_gestures(path: Path) -> HoughForest:
    """Return the validated forest in `path`. It is cached until the file changes."""
    try:
        status = path.stat()
        return _read_file(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))
    except OSError as error:
        raise ModelError(
            f"cannot open the gesture file {path}: {error.strerror}; check the path"
        ) from None


@functools.lru_cache(maxsize=4)
def _read_file(path: Path, _file_version: tuple[int, int, int]) -> HoughForest:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                forest = _read_archive(archive)
            _validate_forest(forest)
        except ModelError as error:
            raise ModelError(f"cannot use the gesture file {path}: {error}") from None
        except CORRUPTION_ERRORS as error:
            raise ModelError(
                f"{path} is truncated, corrupt or not a gesture file: copy it again, or create it "
                "with `kinect-rf train-gestures`"
            ) from error
    return forest


def _read_archive(archive: zipfile.ZipFile) -> HoughForest:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ModelError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")

    def read_array(key: str, dtype: np.dtype) -> np.ndarray:
        with archive.open(f"{key}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reading to the end also checks the CRC
                raise ValueError("bytes follow the array")
        if array.ndim != 1 or array.dtype != dtype:
            raise ModelError(f"{key} must be a 1-D {dtype} array; got {array.dtype} {array.shape}")
        return array

    def read_records(field_by_key: dict[str, str], dtype: np.dtype) -> np.ndarray:
        columns = {field: read_array(key, dtype[field]) for key, field in field_by_key.items()}
        lengths = [len(column) for column in columns.values()]
        if len(set(lengths)) > 1:
            raise ModelError(f"{', '.join(field_by_key)} must have one length; got {lengths}")
        records = np.empty(lengths[0], dtype)
        for field, column in columns.items():
            records[field] = column
        return records

    header = json.loads(read_array("header", np.dtype("u1")).tobytes())
    if header["format"] != FORMAT_NAME or header["version"] < 1:
        raise ValueError("unknown format")
    if header["version"] > FORMAT_VERSION:
        raise ModelError(
            f"it has format version {header['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade kinect_rf"
        )
    return HoughForest(
        tuple(header["gestures"]),
        read_records(_NODE_FIELD_BY_KEY, NODE),
        read_array("roots", np.dtype("i4")),
        read_records(_LEAF_FIELD_BY_KEY, LEAF),
    )


def _validate_range(key: str, values: Any, minimum: float, maximum: float) -> None:
    values = np.atleast_1d(values)
    invalid_values = values[~((values >= minimum) & (values <= maximum))]
    if len(invalid_values):
        raise ModelError(f"{key} must be from {minimum} to {maximum}; got {invalid_values[0]}")


def _validate_forest(forest: HoughForest) -> None:
    """Raise ModelError unless every traversal ends, and reads and writes within bounds."""
    names, nodes, roots, leaves = forest
    _validate_range("the gesture count", len(names), 1, MAX_GESTURE_COUNT)
    if len({name for name in names if isinstance(name, str)} - {*RESERVED_NAMES}) != len(names):
        raise ModelError(f"gesture names must be distinct strings, and not built in; got {names}")
    _validate_range("the tree count", len(roots), 1, MAX_TREE_COUNT)
    _validate_range("roots", roots, 0, len(nodes) - 1)
    _validate_range("node_minuends", nodes["minuend"], 0, HISTORY_SIZE - 1)
    _validate_range("node_subtrahends", nodes["subtrahend"], 0, HISTORY_SIZE - 1)
    _validate_range("node_thresholds", nodes["threshold"], -1e6, 1e6)
    children = nodes["right_child"]
    _validate_range("node_right_children", children, -len(leaves), len(nodes) - 1)
    if np.any((children >= 0) & (children <= np.arange(len(nodes)))):
        raise ModelError("node_right_children must follow their parents")
    _validate_range("leaf_gestures", leaves["gesture"], NO_GESTURE, len(names) - 1)
    offsets = leaves["centre_offset"]
    _validate_range("leaf_centre_offsets", offsets, -MAX_OFFSET_TICKS, MAX_OFFSET_TICKS)
    _validate_range("leaf_durations", leaves["duration"], 0, MAX_DURATION_TICKS)
    _validate_range("leaf_weights", leaves["weight"], 0, 1)
