import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from kinect_rf import Detector
from kinect_rf.errors import ModelError
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.forest import Model, read_model, save_model


@pytest.fixture(scope="module")
def small_model(detector):
    forest = replace(detector.model.forests["gate"], linear_weights=np.ones((2, 1), np.float32))
    return Model("body", {"gate": forest}, {"gate": {"min_probability": 0.2}}, {"note": "é"})


@pytest.fixture
def path(small_model, tmp_path):
    save_model(small_model, tmp_path / "my model")
    return tmp_path / "my model"


def get_contents(model):
    return model.notes, model.thresholds, model.forests["gate"].digest


def replace_arrays(path, **changes):
    with np.load(io.BytesIO(path.read_bytes())) as arrays, path.open("wb") as file:
        np.savez(file, **(dict(arrays) | changes))


def encode_header(**fields):
    return np.frombuffer(json.dumps({"format": "kinect_rf"} | fields).encode(), np.uint8)


def test_a_model_round_trips_under_fixed_names(small_model, path):
    assert get_contents(read_model(path)) == get_contents(small_model)
    assert [file.name for file in path.parent.iterdir()] == ["my model"]
    with np.load(path) as arrays:
        assert set(arrays) == {
            "header",
            *(f"gate.{n}" for n in ("nodes", "roots", "values", "units", "linear")),
        }
        assert set(json.loads(arrays["header"].tobytes())) == {
            "format",
            "version",
            "recipe",
            "forests",
            "linear_forests",
            "thresholds",
            "notes",
        }


def test_a_truncated_or_corrupt_file_is_rejected_or_unchanged(small_model, path):
    rng, content, rejected_count = np.random.default_rng(0), path.read_bytes(), 0
    for trial in range(400):
        corrupt = bytearray(content[: rng.integers(len(content))] if trial < 60 else content)
        if trial >= 60:  # half of the bit flips hit the zip's directory, at the end
            corrupt[-rng.integers(1, 600 if trial % 2 else len(content))] ^= 1 << rng.integers(8)
        path.write_bytes(corrupt)
        try:
            assert get_contents(read_model(path)) == get_contents(small_model)
        except ModelError as error:
            rejected_count += 1
            assert str(path) in str(error)
    assert rejected_count > 250


def test_a_newer_file_asks_for_an_upgrade(path):
    replace_arrays(path, header=encode_header(version=99))
    with pytest.raises(ModelError, match="version 99.*upgrade"):
        read_model(path)


def test_a_pickle_is_never_opened(path, tmp_path):
    class FileCreator:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    replace_arrays(path, **{"gate.roots": np.array([FileCreator()])})
    with pytest.raises(ModelError, match="not a kinect_rf model"):
        read_model(path)
    assert not (tmp_path / "created").exists()


@pytest.mark.parametrize("length", [2**70, 2**40, -1])
def test_an_impossible_array_shape_is_rejected(path, length):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<i4", "fortran_order": False, "shape": (length,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"gate.roots.npy": header.getvalue()}).items():
            archive.writestr(name, content)
    with pytest.raises(ModelError, match=str(path)):
        read_model(path)


def test_huge_scales_are_rejected(path):
    replace_arrays(path, **{"gate.units": np.array([1e9], np.float32)})
    with pytest.raises(ModelError, match=r"'gate'.*at most 100; got 1e\+09"):
        read_model(path)


def test_validated_trees_stay_inside_their_arrays(small_model):
    rng, forest, rejected_count = np.random.default_rng(0), small_model.forests["gate"], 0
    image = rng.integers(0, 4000, (40, 40)).astype(np.uint16)
    image.setflags(write=False)
    queries = rng.integers(0, 4000, (200, 13), np.int32)
    for _ in range(300):
        nodes = forest.nodes.copy()
        nodes[rng.integers(len(nodes)), rng.integers(2)] = rng.integers(
            -(2**31), 2**31
        ) >> rng.integers(32)
        try:
            leaves = replace(forest, nodes=nodes).find_leaves(image, queries)
        except ModelError:
            rejected_count += 1
        else:
            assert ((leaves >= 0) & (leaves < len(forest.values))).all()
    assert 50 < rejected_count < 300


@pytest.mark.parametrize(
    "change",
    [
        {"roots": np.array([-1], np.int32)},
        {"roots": np.array([0])},
        {"quantization_scales": np.array([np.nan], np.float32)},
        {"quantization_scales": np.ones(2, np.float32)},
        {"values": np.zeros((1, 1), np.int8)},
        {"nodes": np.zeros((0, 2), np.int32)},
        {"linear_weights": np.ones((2, 3), np.float32)},
        {"linear_weights": np.ones(3, np.float32)},
        {"linear_weights": np.full((2, 1), np.inf, np.float32)},
    ],
)
def test_inconsistent_arrays_are_rejected(small_model, change):
    with pytest.raises(ModelError):
        replace(small_model.forests["gate"], **change)


def test_the_detector_names_a_missing_forest(path):
    with pytest.raises(ModelError, match="cannot run.*lacks 'heads'"):
        Detector(path)


def test_the_bundled_model_is_small_and_synthetic(detector):
    assert BUNDLED_MODEL.stat().st_size < 25e6
    assert detector.model.notes["mode"] == "bundled"
