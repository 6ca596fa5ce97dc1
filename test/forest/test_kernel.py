"""The vector kernel against a scalar reference traversal."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from kinect_rf.forest import Tree, concatenate_forests, kernel, pack_trees
from kinect_rf.forest.queries import CONTEXT, ContextFeature, ContextLayout

SLOT_COUNT = 8


def compute_reference_feature(feature, image, query):
    u, v, z, scale_u, scale_v = map(int, query[:5])
    au, av, bu, bv = np.array([feature], np.int32).view(np.int8).tolist()

    def read_probe(du, dv):
        x, y = u + (du * scale_u + 2048) // 4096, v + (dv * scale_v + 2048) // 4096
        height, width = image.shape
        if not (0 <= x < width and 0 <= y < height):
            return 560
        return min(max(int(image[y, x]) - z, -500), 500) if image[y, x] else 500

    if au == -128:
        return min(max(int(query[CONTEXT + av]), -2047), 2047)
    return read_probe(au, av) - (read_probe(bu, bv) if (bu, bv) != (0, 0) else 0)


def traverse_reference(tree, image, query):
    node = 0
    while tree.children[node, 0] >= 0:
        value = compute_reference_feature(tree.split_features[node], image, query)
        node = tree.children[node, int(value > tree.thresholds[node])]
    return tree.values[node]


def sample_features(rng, count):
    features = rng.integers(-30, 31, (count, 4))
    features[rng.random(count) < 0.3, 2:] = 0
    for row in np.flatnonzero(rng.random(count) < 0.2):
        features[row] = -128, rng.integers(SLOT_COUNT), 0, 0
    return features.astype(np.int8).view(np.int32)[:, 0]


def sample_tree(rng, split_count, column_count=2):
    children = np.full((2 * split_count + 1, 2), -1)
    for split in range(split_count):
        leaf = rng.choice(np.flatnonzero(children[: 2 * split + 1, 0] < 0))
        children[leaf] = 2 * split + 2, 2 * split + 1
    values = rng.integers(-127, 128, (len(children), column_count)).astype(float)
    values[children[:, 0].argmin()] = 127  # so that quantization is exact
    thresholds = rng.uniform(-400, 400, len(children))
    return Tree(sample_features(rng, len(children)), thresholds, children, values)


def sample_image_and_queries(rng, count):
    image = rng.integers(800, 2200, rng.integers(2, 60, 2)).astype(np.uint16)
    image[rng.random(image.shape) < 0.2] = rng.choice([0, 65535])
    image.setflags(write=False)
    queries = rng.integers(-3000, 3000, (count, CONTEXT + SLOT_COUNT), np.int32)
    queries[:, :5] = rng.integers(
        (-5, -5, 1000, -9000, 100), (65, 65, 2000, 9000, 9000), (count, 5)
    )
    return image, queries


@pytest.mark.parametrize(
    ("tree_count", "query_count"), [(1, 0), (1, 1), (3, 129), (5, 300), (32, 3), (150, 4)]
)
def test_predictions_equal_the_reference(tree_count, query_count):
    rng = np.random.default_rng([tree_count, query_count])
    trees = [sample_tree(rng, rng.integers(0, 60)) for _ in range(tree_count)]
    image, queries = sample_image_and_queries(rng, query_count)
    expected = [sum(traverse_reference(tree, image, query) for tree in trees) for query in queries]
    assert np.array_equal(pack_trees(trees).predict(image, queries), np.reshape(expected, (-1, 2)))


@pytest.mark.parametrize(
    ("tree_count", "query_count", "column_count"), [(16, 1, 1), (160, 10, 51), (150, 4, 70)]
)
def test_grouped_predictions_match_the_reference(tree_count, query_count, column_count):
    rng = np.random.default_rng(tree_count)
    trees = [sample_tree(rng, rng.integers(0, 20), column_count) for _ in range(tree_count)]
    image, queries = sample_image_and_queries(rng, query_count)
    weights = rng.normal(0, 0.1, (SLOT_COUNT, column_count)).astype(np.float32)
    expected = queries[0, CONTEXT:] @ weights + sum(
        traverse_reference(tree, image, queries[min(index // 16, query_count - 1)])
        for index, tree in enumerate(trees)
    )
    forest = replace(pack_trees(trees), linear_weights=weights)
    assert forest.predict_grouped(image, queries) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("is_per_query", [False, True])
def test_training_computes_the_same_features(is_per_query):
    rng = np.random.default_rng(1)
    (first, queries), (second, _) = (sample_image_and_queries(rng, count) for count in (40, 0))
    layout = np.array([(0, *first.shape), (first.size, *second.shape)])
    frame_indices = rng.integers(0, 2, 40, np.int32)
    features = sample_features(rng, 45 * (40 if is_per_query else 1)).reshape(-1, 45)
    matrix = kernel.compute_features(
        features, np.append(first, second), layout, frame_indices, queries
    )
    for row, (index, query) in enumerate(zip(frame_indices, queries, strict=True)):
        image, row_features = (first, second)[index], features[row * is_per_query]
        assert matrix[row].tolist() == [
            compute_reference_feature(f, image, query) for f in row_features
        ]


def test_a_slot_outside_the_query_is_never_read():
    """A corrupt model could name any slot. It gets the query's first column."""
    image, queries = sample_image_and_queries(np.random.default_rng(0), 20)
    features = np.array([(-128, slot, 0, 0) for slot in (-128, -6, 8, 127)], np.int8).view(np.int32)
    layout, frame_indices = np.array([(0, *image.shape)]), np.zeros(20, np.int32)
    matrix = kernel.compute_features(
        features.reshape(1, 4), image.flatten(), layout, frame_indices, queries
    )
    assert (matrix == queries[:, :1]).all()


def test_concatenated_forests_add_up():
    rng = np.random.default_rng(2)
    first, second = (pack_trees([sample_tree(rng, 20) for _ in range(3)]) for _ in range(2))
    image, queries = sample_image_and_queries(rng, 50)
    expected = first.predict(image, queries) + second.predict(image, queries)
    assert np.array_equal(concatenate_forests(first, second).predict(image, queries), expected)


def test_a_layout_writes_and_flips_features_by_name():
    layout = ContextLayout(dx=ContextFeature(2, 0.5, -1), height=ContextFeature(0, 10.0))
    query = np.array([[1, 2, 3, 4, 5, 0, 0, 0]], np.int32)
    layout.write_row(query[0], dx=101, height=0.7)
    assert layout.append_flipped(query).tolist() == [
        [1, 2, 3, 4, 5, 7, 0, 50],
        [1, 2, 3, -4, 5, 7, 0, -50],
    ]
    with pytest.raises(ValueError, match="share a slot"):
        layout.extend(width=ContextFeature(2))


@pytest.mark.parametrize(("cpu", "features"), [("x86-64", ""), ("haswell", "+avx2")])
def test_older_cpus_give_the_same_predictions(cpu, features, tmp_path):
    environment = os.environ | {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", __file__, "-k", "the_reference"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "9 passed" in process.stdout, process.stdout


def test_the_traversal_compiles_for_aarch64():
    import numba
    from llvmlite import binding

    # numba's reference counting is emitted as x86 code.
    traverse = numba.njit(kernel._traverse_block.py_func, _nrt=False)
    table = np.zeros((1, 2), np.int32)
    traverse(table, np.zeros((2, 2), np.uint16), table, table[0], 0)
    code = traverse.inspect_llvm(traverse.signatures[0])
    assert "llvm.x86" not in code
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    module = binding.parse_assembly(code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    assert ".4s" in machine.emit_assembly(module)  # NEON, four int32 at a time
