"""The model file: a NumPy .npz of plain arrays, never pickles. docs/model-file.md has the format."""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kinect_rf.errors import ModelError
from kinect_rf.files import write_atomically
from kinect_rf.forest.trees import Forest

FORMAT_NAME = "kinect_rf"
FORMAT_VERSION = 3
MAX_UNPACKED_BYTES = 512 * 2**20
_ATTRIBUTE_BY_ARRAY_NAME = {
    "nodes": "nodes",
    "roots": "roots",
    "values": "values",
    "units": "quantization_scales",
}
CORRUPTION_ERRORS = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, AttributeError, EOFError, KeyError,
    MemoryError, OSError, OverflowError, RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip


@dataclass(frozen=True)
class Model:
    recipe: str
    """Which detector runs it: "body" or "mask"."""
    forests: dict[str, Forest]
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    """By forest key, then by name."""
    notes: dict[str, Any] = field(default_factory=dict)
    """How it was trained."""
    version: int = FORMAT_VERSION


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically."""
    header = {
        "format": FORMAT_NAME,
        "version": model.version,
        "recipe": model.recipe,
        "forests": list(model.forests),
        "linear_forests": [key for key, each in model.forests.items() if each.linear_weights.size],
        "thresholds": model.thresholds,
        "notes": model.notes,
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for key, forest in model.forests.items():
        for array_name, attribute in _ATTRIBUTE_BY_ARRAY_NAME.items():
            arrays[f"{key}.{array_name}"] = getattr(forest, attribute)
        if forest.linear_weights.size:
            arrays[f"{key}.linear"] = forest.linear_weights
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_model(path: Path, skipped_keys: Collection[str] = ()) -> Model:
    """Read and validate a model file of any format version, without migrating it."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise ModelError(
            f"cannot open the model {path}: {error.strerror}; check the path"
        ) from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _read_archive(archive, skipped_keys)
    except ModelError as error:
        raise ModelError(f"cannot use the model {path}: {error}") from None
    except CORRUPTION_ERRORS as error:
        raise ModelError(
            f"{path} is truncated, corrupt or not a kinect_rf model: copy it again, or retrain"
        ) from error


def _read_archive(archive: zipfile.ZipFile, skipped_keys: Collection[str]) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ModelError(
            f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB; train a smaller one"
        )

    def read_array(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reading to the end also checks the CRC
                raise ValueError("bytes follow the array")
            return array

    header = json.loads(read_array("header").tobytes())
    if header["format"] != FORMAT_NAME or header["version"] < 1:
        raise ValueError("unknown format")
    if header["version"] > FORMAT_VERSION:
        raise ModelError(
            f"it has format version {header['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade kinect_rf"
        )
    forests = {
        key: _read_forest(key, read_array, key in header.get("linear_forests", ()))
        for key in header["forests"]
        if key not in skipped_keys
    }
    thresholds = {
        key: {name: float(value) for name, value in values.items()}
        for key, values in header.get("thresholds", {}).items()
    }
    if not all(math.isfinite(value) for each in thresholds.values() for value in each.values()):
        raise ModelError(f"thresholds must be finite; got {thresholds}")
    return Model(
        str(header["recipe"]), forests, thresholds, dict(header["notes"]), header["version"]
    )


def _read_forest(key: str, read_array: Callable[[str], np.ndarray], has_linear: bool) -> Forest:
    arrays = {
        attribute: read_array(f"{key}.{array_name}")
        for array_name, attribute in _ATTRIBUTE_BY_ARRAY_NAME.items()
    }
    if has_linear:
        arrays["linear_weights"] = read_array(f"{key}.linear")
    try:
        return Forest(**arrays)
    except ModelError as error:
        raise ModelError(f"in the forest {key!r}, {error}") from None
