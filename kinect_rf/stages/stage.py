"""The declaration of a stage: one forest, and how its inputs and outputs are encoded."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinect_rf import regions
from kinect_rf.forest import Forest, Model
from kinect_rf.forest.queries import ContextLayout
from kinect_rf.stages.view import DepthView


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Stage:
    """A forest whose prediction is the sum of the leaves that a query reaches.

    A stage has its own tuple of `inputs`. Inference calls `infer(model, view, *inputs)`; training
    pairs `build_queries(view, *inputs)` with `encode_targets(ground_truth, *inputs)`.
    """

    key: str
    """The forest's name in model files. It also seeds the training."""
    context: ContextLayout
    leaf_columns: tuple[str, ...]
    build_queries: Callable[..., np.ndarray]
    """(view, *inputs) -> int32 queries."""
    encode_targets: Callable[..., Any]
    """(ground truth, *inputs) -> what the leaves should predict."""
    decode: Callable[..., Any]
    """(predictions, *inputs) -> the stage's output."""
    dependencies: tuple["Stage", ...] = ()
    """The stages that compute its inputs in training."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """The defaults of a new model. A model file stores its own."""
    is_optional: bool = False
    """Whether the detector runs without it."""

    def __repr__(self) -> str:
        return f"Stage({self.key!r})"

    @cached_property
    def upstream_stages(self) -> frozenset["Stage"]:
        """The transitive dependencies."""
        return frozenset(self.dependencies).union(
            *(stage.upstream_stages for stage in self.dependencies)
        )

    def get_thresholds(self, model: Model) -> Mapping[str, float]:
        return model.thresholds[self.key]

    def predict(self, model: Model, view: DepthView, queries: np.ndarray) -> Any:
        """Return the raw predictions that `decode` takes; here a (queries, columns) array."""
        return model.forests[self.key].predict(view.depth_mm, queries)

    def infer(self, model: Model, view: DepthView, *inputs: Any) -> Any:
        """Build the queries for `inputs`, evaluate the forest and decode its predictions."""
        return self.decode(self.predict(model, view, self.build_queries(view, *inputs)), *inputs)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class FlipAveragedStage(Stage):
    """Averages the predictions for the scene and for its mirror image."""

    leaf_flip_signs: tuple[int, ...] = (1,)

    def predict(self, model: Model, view: DepthView, queries: np.ndarray) -> list[list[float]]:
        both = self.context.append_flipped(queries)
        rows = model.forests[self.key].predict(view.depth_mm, both).tolist()
        signs = self.leaf_flip_signs
        return [
            [(a + sign * b) / 2 for a, b, sign in zip(plain, flipped, signs, strict=True)]
            for plain, flipped in zip(rows, rows[len(queries) :], strict=False)
        ]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class GroupedStage(Stage):
    """Makes one prediction from many queries: each group of 16 trees has its own."""

    def predict(self, model: Model, view: DepthView, queries: np.ndarray) -> np.ndarray:
        return model.forests[self.key].predict_grouped(view.depth_mm, queries)


class LeafAssignment(NamedTuple):
    """The leaves that queries reach, for votes that cannot be summed."""

    forest: Forest
    thresholds: Mapping[str, float]
    view: DepthView
    queries: np.ndarray
    leaves: np.ndarray
    """(queries, trees) rows of `forest.values`."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PixelStage(Stage):
    """A random forest whose leaves hold class probabilities, then Hough votes."""

    classes: tuple[int, ...]
    """The class values whose probabilities are the first leaf columns."""
    class_by_region: np.ndarray = field(default_factory=lambda: regions.TO_LABEL)

    def predict(self, model: Model, view: DepthView, queries: np.ndarray) -> LeafAssignment:
        forest = model.forests[self.key]
        leaves = forest.find_leaves(view.depth_mm, queries)
        return LeafAssignment(forest, model.thresholds[self.key], view, queries, leaves)


def encode_binary_targets(is_positive: Any, *_inputs: Any) -> np.ndarray:
    """Return the (samples, 1) boolean targets of a classifier."""
    return np.asarray(is_positive, bool).reshape(-1, 1)


def decode_logits(predictions: np.ndarray, *_inputs: Any) -> list[float]:
    """Return one logit for each query."""
    return predictions.ravel().tolist()


def compute_probability(logit: float) -> float:
    """The logistic function."""
    return 0.5 + 0.5 * math.tanh(logit / 2)
