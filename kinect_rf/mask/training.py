"""Train the mask recipe's forest with scikit-learn, and export it to the traversal kernel."""

import math
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance

from kinect_rf import regions
from kinect_rf.errors import RecordingError
from kinect_rf.forest import Forest, Model, Tree, kernel, pack_trees
from kinect_rf.forest.diagnostics import IMPORTANCE_GRID_SIZE, ForestDiagnostics
from kinect_rf.forest.queries import SCALE_U
from kinect_rf.frame import LabelledFrame
from kinect_rf.mask import features
from kinect_rf.mask.detector import FOREST_KEY, MASK_RECIPE

MIN_FRAME_COUNT = 600  # fewer frames are augmented up to this
MAX_SAMPLE_COUNT = 500_000  # bounds memory and time
DIAGNOSTIC_SAMPLE_COUNT = 10_000
BACKGROUND_SAMPLING_RATE = 0.3
FLIP_PROBABILITY = 0.3
MAX_ROLL_DEG, SCALE_RANGE, MAX_GREY_SHIFT = 15, (0.75, 1.3), 28
THREAD_COUNT = 2

PROBE_OFFSETS_PX = np.vstack([features.get_ring_offsets(5), features.get_ring_offsets(2)])
SPLIT_FEATURES = (
    np.vstack(
        [
            (kernel.CONTEXT_FEATURE, features.LEVEL_SLOT, 0, 0),
            np.pad(PROBE_OFFSETS_PX, [(0, 0), (0, 2)]),
        ]
    )
    .astype(np.int8, order="C")
    .view(np.int32)[:, 0]
)
"""The kernel's feature for each column of the feature matrix: the pixel's level, then the rings."""


class MaskTraining:
    """The recipe's `TrainingMode`."""

    name = MASK_RECIPE
    max_frame_count = 2000

    def train_model(
        self,
        frames: Iterable[LabelledFrame],
        frame_count: int,
        seed: int,
        work_directory: Path,
        report_progress: Callable[[float, str], None],
    ) -> tuple[Model, ForestDiagnostics]:
        """Train on about `frame_count` grey `frames`, in this process and with no checkpoints."""
        rng, copy_count = np.random.default_rng(seed), math.ceil(MIN_FRAME_COUNT / frame_count)
        max_count = MAX_SAMPLE_COUNT // (frame_count * copy_count)
        batches = [
            _sample_pixels(rng, *_augment_images(rng, *images) if copy_index else images, max_count)
            for labelled in frames
            for images in [(labelled.frame.depth_mm, labelled.regions)]
            for copy_index in range(copy_count)
        ]
        matrix, classes = map(np.concatenate, zip(*batches, strict=True))
        if regions.HEAD not in classes:
            raise RecordingError(
                f"the training frames have no labelled head of {features.DOWNSAMPLING_FACTOR} "
                "pixels or more across: label the heads"
            )
        is_held_out = rng.random(len(classes)) < min(DIAGNOSTIC_SAMPLE_COUNT / len(classes), 0.1)
        classifier = fit_classifier(matrix[~is_held_out], classes[~is_held_out], seed)
        report_progress(0.9, f"trained {FOREST_KEY}")
        diagnostics = _compute_diagnostics(
            classifier, matrix[is_held_out], classes[is_held_out], seed
        )
        return Model(MASK_RECIPE, {FOREST_KEY: export_forest(classifier)}), diagnostics


def compute_feature_matrix(levels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the (queries, SPLIT_FEATURES) int16 matrix of a `downsample_grey` image."""
    layout, frame_indices = np.array([(0, *levels.shape)]), np.zeros(len(queries), np.int32)
    pixels = levels.ravel()
    pixels.setflags(write=False)  # as a frame store's, so that both share one compiled kernel
    return kernel.compute_features(
        np.ascontiguousarray(SPLIT_FEATURES[None]), pixels, layout, frame_indices, queries
    )


def fit_classifier(matrix: np.ndarray, classes: np.ndarray, seed: int) -> RandomForestClassifier:
    """Fit the forest to rows of `compute_feature_matrix` and their `features.CLASSES`."""
    classifier = RandomForestClassifier(
        n_estimators=14,
        criterion="entropy",
        max_depth=20,
        min_samples_leaf=3,
        max_features=0.35,
        max_samples=0.4,
        oob_score=True,
        random_state=seed,
    )
    with parallel_config("threading", n_jobs=THREAD_COUNT), warnings.catch_warnings():
        # A sample is in every tree's bootstrap about once in five million.
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        return classifier.fit(matrix, classes)


def export_forest(classifier: RandomForestClassifier) -> Forest:
    """Return a forest whose prediction is `predict_proba`, with a column for each of CLASSES."""
    trees = []
    for estimator in classifier.estimators_:
        tree = estimator.tree_
        values = np.zeros((tree.node_count, len(features.CLASSES)))
        values[:, classifier.classes_] = tree.value[:, 0] / len(classifier.estimators_)
        children = np.column_stack([tree.children_left, tree.children_right])
        trees.append(Tree(SPLIT_FEATURES[tree.feature], tree.threshold, children, values))
    return pack_trees(trees)


def _compute_diagnostics(
    classifier: RandomForestClassifier, matrix: np.ndarray, classes: np.ndarray, seed: int
) -> ForestDiagnostics:
    with parallel_config("sequential"):
        result = permutation_importance(classifier, matrix, classes, n_repeats=1, random_state=seed)
    columns, rows = (
        (np.vstack([(0, 0), PROBE_OFFSETS_PX]) + IMPORTANCE_GRID_SIZE // 2).astype(int).T
    )
    grid = np.zeros((IMPORTANCE_GRID_SIZE, IMPORTANCE_GRID_SIZE))
    np.add.at(grid, (rows, columns), result.importances_mean)
    return ForestDiagnostics(1 - classifier.oob_score_, grid, "one pixel of the downsampled image")


def _augment_images(
    rng: np.random.Generator, grey: np.ndarray, region_image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rotate, scale and shift both images, and offset the grey levels that are not saturated."""
    height, width = grey.shape
    transform = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-1, 1) * MAX_ROLL_DEG, rng.uniform(*SCALE_RANGE)
    )
    transform[:, 2] = transform[:, 2] + rng.uniform(-1, 1, 2) * features.DOWNSAMPLING_FACTOR
    grey, region_image = (
        cv2.warpAffine(
            image, transform, (width, height), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
        )
        for image in (grey, region_image)
    )
    table = (np.arange(256) + rng.integers(-MAX_GREY_SHIFT, MAX_GREY_SHIFT + 1)).clip(1, 254)
    table[[0, 255]] = 0, 255
    return cv2.LUT(grey, table.astype(np.uint8)), region_image


def _sample_pixels(
    rng: np.random.Generator, grey: np.ndarray, region_image: np.ndarray, max_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and classes of up to `max_count` pixels; background is undersampled."""
    levels = features.downsample_grey(grey)
    size = levels.shape[::-1]
    classes = cv2.resize(region_image, size, interpolation=cv2.INTER_NEAREST_EXACT).ravel()
    rates = np.where(classes == regions.BACKGROUND, BACKGROUND_SAMPLING_RATE, 1)
    rows = np.flatnonzero((rng.random(len(classes)) < rates) & (classes != regions.UNLABELLED))
    rows = rng.permutation(rows)[:max_count]
    queries = features.build_pixel_queries(levels)[rows]
    queries[rng.random(len(rows)) < FLIP_PROBABILITY, SCALE_U] *= -1
    return compute_feature_matrix(levels, queries), classes[rows]
