"""Tree induction against plain reference implementations and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kinect_rf.forest import pack_trees
from kinect_rf.forest.queries import U, V
from kinect_rf.stages import sampling
from kinect_rf.stages.votes import NO_VOTE
from kinect_rf.training.data.store import FrameStore, encode_frame
from kinect_rf.training.trees import leaves, refit, splits
from kinect_rf.training.trees.boosting import BoostingConfig, fit_boosted_trees
from kinect_rf.training.trees.random_forest import RandomForestConfig, grow_tree
from kinect_rf.training.trees.split_features import sample_features


@pytest.fixture(scope="module")
def samples(waving, tmp_path_factory):
    store = FrameStore.write(tmp_path_factory.mktemp("store") / "frames", [encode_frame(waving)])
    queries = sampling.scan_frame(store.get_depth_mm(0), waving.frame.camera.intrinsics, 15.0, 6000)
    return (
        store,
        np.zeros(len(queries), np.int32),
        queries,
        waving.labels[queries[:, V], queries[:, U]],
    )


def test_a_store_round_trips_any_number_of_people_and_regions(waving, tmp_path):
    rng, (person,) = np.random.default_rng(0), waving.people
    regions, instances = rng.integers(0, 256, (2, *waving.regions.shape), np.uint8)
    labelled = replace(
        waving, regions=regions, instances=instances, headless=[replace(person, head=None)]
    )
    (actual,) = FrameStore.write(tmp_path / "frames", [encode_frame(labelled)])
    assert np.array_equal(actual.frame.depth_mm, waving.frame.depth_mm)
    assert np.array_equal([actual.regions, actual.instances], [regions, instances])
    assert (tuple(actual.people[0].head.xyz), actual.facing) == (person.head.xyz, waving.facing)
    assert actual.headless[0].head is None
    assert actual.headless[0].joints.positions == pytest.approx(person.joints.positions, abs=1e-4)
    assert np.array_equal(actual.headless[0].joints.visible, person.joints.visible)


def test_the_kernel_sends_each_sample_to_its_training_leaf(samples):
    store, _, queries, classes = samples
    config = RandomForestConfig(
        max_depth=14,
        min_samples_leaf=3,
        probe_stds_mm=(50, 200),
        features_per_round=40,
        samples_per_round=1000,
    )
    tree, nodes = grow_tree(np.random.default_rng(0), *samples, (sampling.RANGE.slot,), config)
    fractions = leaves.compute_class_fractions(nodes, len(tree.children), classes == 1)
    forest = pack_trees([tree._replace(values=fractions[:, None])])
    reached = forest.find_leaves(store.get_depth_mm(0), queries)
    probabilities = forest.predict(store.get_depth_mm(0), queries)[:, 0]
    assert len(queries) > 3000
    assert 8 < forest.max_depth <= 14
    assert len(set(zip(reached[:, 0], nodes, strict=True))) == len(set(nodes))
    assert np.allclose(probabilities, fractions[nodes], atol=0.005)
    assert np.mean((probabilities > 0.5) == (classes == 1)) > 0.99


@pytest.mark.parametrize("count", [1, 6, 203])
def test_sum_left_statistics(count):
    rng = np.random.default_rng(count)
    matrix, rows = rng.integers(-9, 9, (300, 37), np.int16), rng.permutation(300)[:count]
    statistics = np.float32(rng.normal(size=(count, 3)) * (rng.random((count, 3)) < 0.3))
    is_left = (matrix[rows, None] <= matrix[:5]).reshape(count, -1)
    actual = splits.sum_left_statistics(matrix, rows, statistics, matrix[:5])
    assert np.allclose(actual, statistics.T @ is_left, atol=1e-4)


@pytest.mark.parametrize("use_entropy", [True, False])
def test_splits_partition_the_samples_as_scikit_learn_does(use_entropy, monkeypatch):
    """Features are 0 or 1, and enough thresholds are drawn that none is missed."""
    monkeypatch.setattr(splits, "THRESHOLD_COUNT", 60)
    rng = np.random.default_rng(0)
    matrix = rng.integers(0, 2, (3000, 12), np.int16)
    targets = np.float32(rng.normal(matrix @ rng.normal(size=(12, 3)), 1))
    if use_entropy:
        targets = targets.argmax(axis=1)
        statistics = np.eye(3, dtype=np.float32)[targets]
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=4, min_samples_leaf=190)
    else:
        statistics = np.column_stack([targets, np.ones(3000, np.float32)])
        tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=190)
    reference = tree.fit(matrix, targets).apply(matrix)
    fitted = splits.fit_splits.py_func(
        matrix, np.arange(3000), statistics, use_entropy, 4, 190.0, 0
    )
    actual = splits.apply_splits(matrix, fitted)
    pairs = set(zip(actual, reference, strict=True))
    assert 8 <= len(set(actual)) == len(set(reference)) == len(pairs) < 16


@pytest.mark.parametrize("is_classifier", [True, False])
def test_boosted_trees_generalize_as_well_as_scikit_learns(samples, is_classifier):
    store, frame_indices, queries, classes = samples
    rng, is_train = np.random.default_rng(0), np.arange(len(queries)) % 3 > 0
    targets = (classes == 5)[:, None] if is_classifier else queries[:, [U, V]] / 50
    trees = fit_boosted_trees(
        rng,
        lambda features: store.compute_features(
            features, frame_indices[is_train], queries[is_train]
        ),
        targets[is_train],
        (),
        BoostingConfig(
            tree_count=32,
            max_depth=5,
            learning_rate=0.3,
            probe_stds_mm=(50, 200),
            samples_per_tree=1500,
        ),
    )
    actual = pack_trees(trees).predict(store.get_depth_mm(0), queries[~is_train])[:, -1]
    matrix = store.compute_features(sample_features(rng, 256, (50, 200)), frame_indices, queries)
    estimator_class = (
        HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
    )
    estimator = estimator_class(max_iter=32, max_depth=5, learning_rate=0.3, l2_regularization=5)
    estimator, expected = (
        estimator.fit(matrix[is_train], targets[is_train, -1]),
        targets[~is_train, -1],
    )
    if is_classifier:
        predictions = 1 / (1 + np.exp(-actual)), estimator.predict_proba(matrix[~is_train])[:, 1]
        error, reference_error = (log_loss(expected, each) + 0.01 for each in predictions)
    else:
        error, reference_error = (
            np.std(each - expected) for each in (actual, estimator.predict(matrix[~is_train]))
        )
    assert error < 1.5 * reference_error


def test_a_leaf_votes_for_the_mode_of_its_offsets():
    rng = np.random.default_rng(0)
    nodes, is_inlier = rng.integers(0, 5, 500), rng.random(500) < 0.6
    inliers, outliers = (
        rng.normal(100 * nodes[:, None], 10, (500, 3)),
        rng.uniform(-3000, -500, (500, 3)),
    )
    offsets_mm = np.where(is_inlier[:, None], inliers, outliers).astype(np.int16)
    offsets_mm[nodes == 4] = NO_VOTE
    votes = leaves.compute_leaf_votes(nodes, 6, offsets_mm, 70.0)
    for node in range(4):
        mask = (nodes == node) & is_inlier
        expected = [*offsets_mm[mask].mean(axis=0), mask.sum() / ((nodes == node).sum() + 1)]
        assert np.allclose(votes[node], expected, atol=0.01)
    assert not votes[4:].any()


@pytest.mark.parametrize("robust_scale", [0.0, 50.0])
def test_sgd_equals_the_reference(robust_scale):
    rng, rate = np.random.default_rng(0), 0.3
    leaf_rows = (rng.integers(0, 5, (40, 8)) + 5 * np.arange(8)).astype(np.uint16)
    inputs, weights = (
        np.float32(rng.normal(size=(40, 2))),
        np.float32(rng.random((40, 2))).repeat(3, axis=1),
    )
    targets = np.float32(rng.normal(0, 60, (40, 6)) if robust_scale else rng.random((40, 6)) < 0.5)
    order, values, linear = rng.integers(0, 40, 200), np.zeros((40, 6)), np.zeros((2, 6))
    for index, sample in enumerate(order):
        prediction = values[leaf_rows[sample]].sum(axis=0) + inputs[sample] @ linear
        residual = targets[sample] - (prediction if robust_scale else 1 / (1 + np.exp(-prediction)))
        if robust_scale:
            errors = np.sqrt(1 + (residual.reshape(2, 3) ** 2).sum(axis=1)).repeat(3)
            residual *= robust_scale / (robust_scale + errors) / errors
        step = rate * (1 - index / 200) * weights[sample] * residual
        values[leaf_rows[sample]] += step
        linear += refit.LINEAR_RATE_RATIO * np.outer(inputs[sample], step)
    actual_values, actual_linear = np.zeros((40, 8), np.float32), np.zeros((2, 8), np.float32)
    refit.run_sgd(
        actual_values, actual_linear, leaf_rows, inputs, targets, weights, order, rate, robust_scale
    )
    assert np.allclose(actual_values[:, :6], values, atol=1e-3)
    assert np.allclose(actual_linear[:, :6], linear, atol=1e-3)
