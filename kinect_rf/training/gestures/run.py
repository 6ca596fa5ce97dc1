"""Cross-validate, then train the final forest on every example."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kinect_rf.gestures.hough import HoughForest
from kinect_rf.training.gestures.evaluation import ConfusionTable, predict_gestures
from kinect_rf.training.gestures.examples import MIN_EXAMPLE_COUNT, Example, ProgressCallback
from kinect_rf.training.gestures.samples import create_samples
from kinect_rf.training.gestures.trees import fit_forest

TREE_COUNT, VALIDATION_TREE_COUNT = 48, 20
FOLD_COUNT = MIN_EXAMPLE_COUNT


def assign_folds(examples: Sequence[Example]) -> np.ndarray:
    """Return a fold index for each example, so that every fold has examples of every gesture."""
    counts: Counter[int] = Counter()
    folds = []
    for example in examples:
        folds.append(counts[example.gesture] % FOLD_COUNT)
        counts[example.gesture] += 1
    return np.array(folds)


def train_gestures(
    names: tuple[str, ...],
    examples: Sequence[Example],
    seed: int,
    report_progress: ProgressCallback,
) -> tuple[HoughForest, ConfusionTable]:
    """Return the forest of `examples`, which include the counter-examples, and its table."""
    rng = np.random.default_rng(seed)
    report_progress(0, "augmenting the examples")
    samples, folds = create_samples(rng, examples), assign_folds(examples)
    fitted_counts = itertools.count(1)

    def on_tree() -> None:
        total = FOLD_COUNT * VALIDATION_TREE_COUNT + TREE_COUNT
        report_progress(next(fitted_counts) / total, "fitting trees")

    table = ConfusionTable(names)
    for fold in range(FOLD_COUNT):
        is_training = folds[samples.example_indices] != fold
        forest = fit_forest(rng, names, samples, is_training, VALIDATION_TREE_COUNT, on_tree)
        for example in itertools.compress(examples, folds == fold):
            table.add_example(example, predict_gestures(forest, example.poses))
    is_training = np.ones(len(samples.gestures), bool)
    return fit_forest(rng, names, samples, is_training, TREE_COUNT, on_tree), table
