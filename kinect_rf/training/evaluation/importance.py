"""The out-of-bag error and the permutation importance of a pixel stage's new trees."""

from dataclasses import dataclass

import numpy as np

from kinect_rf import regions
from kinect_rf.forest import Forest, Model
from kinect_rf.forest.diagnostics import IMPORTANCE_GRID_SIZE, ForestDiagnostics
from kinect_rf.forest.kernel import CONTEXT_FEATURE, THRESHOLD_BITS
from kinect_rf.forest.queries import PROBE_UNIT_MM
from kinect_rf.stages.stage import PixelStage
from kinect_rf.training.data.store import FrameStore
from kinect_rf.training.samples import Random, Samples, TrainingData, collect_samples
from kinect_rf.training.trainers import RandomForestTrainer, Trainer

MAX_SAMPLE_COUNT, MAX_FRAME_COUNT = 3000, 60  # for each tree
CELL_MM = 80


def compute_diagnostics(
    rng: Random, stage: PixelStage, trainer: Trainer, data: TrainingData, model: Model
) -> ForestDiagnostics | None:
    """Evaluate each tree of `trainer` alone on its out-of-bag frames; None if there are none."""
    assert isinstance(trainer, RandomForestTrainer)
    store, forest = data.stores[0], model.forests[stage.key]
    errors, increases = [], []
    for tree_index in range(trainer.tree_count):
        is_in_bag = data.get_in_bag_mask(tree_index)[: data.first_replay_index]
        out_of_bag = rng.permutation(np.flatnonzero(~is_in_bag))
        frame_indices, samples = collect_samples(
            trainer.sampler, rng, store, model, np.sort(out_of_bag[:MAX_FRAME_COUNT])
        )
        if not len(frame_indices):
            continue
        rows = np.sort(rng.permutation(len(frame_indices))[:MAX_SAMPLE_COUNT])
        scorer = _TreeScorer(
            stage, forest, tree_index, store, frame_indices[rows], samples.select_rows(rows),
            rng.permutation(len(rows)),
        )  # fmt: skip
        errors.append(scorer.compute_error())
        cells = range(IMPORTANCE_GRID_SIZE**2)
        increases.append([scorer.compute_error(cell) - errors[-1] for cell in cells])
    if not errors:
        return None
    grid = np.mean(increases, axis=0).reshape(IMPORTANCE_GRID_SIZE, IMPORTANCE_GRID_SIZE)
    return ForestDiagnostics(float(np.mean(errors)), grid, f"{CELL_MM} mm")


@dataclass(frozen=True)
class _TreeScorer:
    """Traverses one tree a level at a time, so that a feature can be read from another sample."""

    stage: PixelStage
    forest: Forest
    tree_index: int
    store: FrameStore
    frame_indices: np.ndarray
    samples: Samples
    permutation: np.ndarray

    def compute_error(self, permuted_cell: int = -1) -> float:
        """Return the misclassified fraction, with the features in `permuted_cell` permuted."""
        forest, classes = self.forest, np.array(self.stage.classes)
        nodes = np.full(len(self.permutation), forest.roots[self.tree_index])
        while len(rows := np.flatnonzero(forest.nodes[nodes, 1].view(np.uint32) >> THRESHOLD_BITS)):
            features, splits = np.ascontiguousarray(forest.nodes[nodes[rows]].T)
            sources = np.where(
                _has_probe_in_cell(features, permuted_cell), self.permutation[rows], rows
            )
            values = self.store.compute_features(
                features[:, None], self.frame_indices[sources], self.samples.queries[sources]
            )
            thresholds = splits << (32 - THRESHOLD_BITS) >> (32 - THRESHOLD_BITS)
            jumps = (splits.view(np.uint32) >> THRESHOLD_BITS).astype(np.int32)
            nodes[rows] += jumps + (values[:, 0] > thresholds)
        leaf_values = forest.values[forest.nodes[nodes, 0]] * forest.quantization_scales
        probabilities = leaf_values[:, : len(classes)]  # all zero in a leaf that abstains
        predicted = np.where(
            probabilities.any(axis=1), classes[probabilities.argmax(axis=1)], regions.BACKGROUND
        )
        return float(np.mean(predicted != regions.TO_LABEL[self.samples.classes]))


def _has_probe_in_cell(features: np.ndarray, cell: int) -> np.ndarray:
    offsets, radius = features.view(np.int8).reshape(-1, 2, 2), IMPORTANCE_GRID_SIZE // 2
    columns, rows = (np.rint(offsets / (CELL_MM / PROBE_UNIT_MM)).clip(-radius, radius) + radius).T
    is_in_cell = (rows * IMPORTANCE_GRID_SIZE + columns == cell).T & offsets.any(axis=2)
    return is_in_cell.any(axis=1) & (offsets[:, 0, 0] != CONTEXT_FEATURE)
