"""Queries: the image locations at which a forest is evaluated, with their context features.

Queries are an int32 array with one row each. A probe is a metric offset from the query, which the
row's scales (focal length over depth) convert to pixels.
"""

from typing import NamedTuple

import numpy as np

from kinect_rf.jit import compile_kernel, inline_kernel

U, V = 0, 1  # the pixel
Z = 2  # the reference depth of the probes, in millimetres
SCALE_U, SCALE_V = 3, 4  # pixels per probe unit, times 2 ** SCALE_BITS; negative flips the view
CONTEXT = 5  # the first context slot: an int16 that a split may read in place of the image

SCALE_BITS = 12
PROBE_UNIT_MM = 8
SCALE_PER_FOCAL = PROBE_UNIT_MM << SCALE_BITS  # scale = this * focal length / depth in mm


class ContextFeature(NamedTuple):
    """A number that accompanies a query. All fields are numeric, so kernels can use it."""

    slot: int
    scale: float = 1.0
    """The stored integer is the value times this, truncated."""
    flip_sign: int = 1
    """-1 if a horizontal flip negates the value."""


@inline_kernel
def write_feature(queries: np.ndarray, row: int, feature: ContextFeature, value: float) -> None:
    queries[row, CONTEXT + feature.slot] = feature.scale * value


@inline_kernel
def read_feature(queries: np.ndarray, row: int, feature: ContextFeature) -> float:
    return queries[row, CONTEXT + feature.slot] / feature.scale


class ContextLayout:
    """The named context features that the splits of one stage may read."""

    def __init__(self, **features: ContextFeature) -> None:
        self.features = features
        self.slots = tuple(feature.slot for feature in features.values())
        if len(set(self.slots)) != len(self.slots):
            raise ValueError(f"context features share a slot: {features}")
        self.column_count = CONTEXT + max(self.slots, default=-1) + 1
        self._flipped_columns = np.array(
            [SCALE_U, *(CONTEXT + each.slot for each in features.values() if each.flip_sign < 0)]
        )

    def __repr__(self) -> str:
        return f"ContextLayout({self.features})"

    def extend(self, **features: ContextFeature) -> "ContextLayout":
        """Return a layout with these features too; one of the same name is replaced."""
        return ContextLayout(**self.features | features)

    def write_row(self, query: np.ndarray, **values: float) -> None:
        """Store the named `values` in one row of a query array."""
        for name, value in values.items():
            slot, scale, _ = self.features[name]
            query[CONTEXT + slot] = scale * value

    def append_flipped(self, queries: np.ndarray) -> np.ndarray:
        """Return `queries`, followed by the same queries on the horizontally flipped scene."""
        return _append_flipped(queries, self._flipped_columns)

    def flip_queries(self, queries: np.ndarray) -> np.ndarray:
        """Return the same queries on the horizontally flipped scene."""
        return self.append_flipped(queries)[len(queries) :]


@compile_kernel()
def _append_flipped(queries: np.ndarray, flipped_columns: np.ndarray) -> np.ndarray:
    row_count, column_count = queries.shape
    both = np.empty((2 * row_count, column_count), np.int32)
    for row in range(row_count):
        for column in range(column_count):
            both[row, column] = both[row_count + row, column] = queries[row, column]
        for column in flipped_columns:
            both[row_count + row, column] = -queries[row, column]
    return both
