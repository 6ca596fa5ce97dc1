"""Tree ensembles as flat arrays."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinect_rf.errors import ModelError
from kinect_rf.forest import kernel
from kinect_rf.forest.kernel import LEAF_THRESHOLD, THRESHOLD_BITS

MAX_DEPTH = 64
MAX_QUANTIZATION_SCALE = 100.0  # one step of a leaf value; offsets in millimetres need about 10
LEVELS_PER_CACHE_LINE = 3
CACHE_LINE_BYTES, HUGE_PAGE_BYTES = 64, 2**21
_ARRAY_TYPES = {
    "nodes": (np.int32, 2),
    "roots": (np.int32, 1),
    "values": (np.int8, 2),
    "quantization_scales": (np.float32, 1),
}


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves each hold a row of numbers. Construction validates that traversal is safe."""

    nodes: np.ndarray
    """(nodes, 2) int32, as `kernel` describes."""
    roots: np.ndarray
    """(trees,) int32."""
    values: np.ndarray
    """(leaves, columns) int8."""
    quantization_scales: np.ndarray
    """(columns,) float32: the value of 1 in each column of `values`."""
    linear_weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """(context slots, columns) float32, or empty: a linear term that `predict_grouped` adds."""

    def __post_init__(self) -> None:
        for name, (dtype, ndim) in _ARRAY_TYPES.items():
            array = getattr(self, name)
            if array.dtype != dtype or array.ndim != ndim or array.size == 0:
                raise ModelError(
                    f"{name} must be a non-empty {ndim}-D {dtype.__name__} array; "
                    f"got {array.dtype} {array.shape}"
                )
            object.__setattr__(self, name, np.require(array, requirements=["C", "W", "A"]))
        if self.nodes.shape[1] != 2 or self.values.shape[1] != len(self.quantization_scales):
            raise ModelError(
                f"nodes must have 2 columns and values {len(self.quantization_scales)}, one for "
                f"each scale; got {self.nodes.shape} and {self.values.shape}"
            )
        scales = self.quantization_scales
        if not ((scales > 0) & (scales <= MAX_QUANTIZATION_SCALE)).all():
            raise ModelError(
                f"quantization scales must be above 0 and at most {MAX_QUANTIZATION_SCALE:g}; "
                f"got {scales.min():g} to {scales.max():g}"
            )
        weights = np.ascontiguousarray(self.linear_weights)
        if weights.dtype != np.float32 or weights.shape not in (
            (0, 0),
            (len(weights), len(scales)),
        ):
            raise ModelError(
                f"linear weights must be a (slots, {len(scales)}) float32 array; "
                f"got {weights.dtype} {weights.shape}"
            )
        if not (np.abs(weights) <= MAX_QUANTIZATION_SCALE).all():
            raise ModelError(
                f"linear weights must be at most {MAX_QUANTIZATION_SCALE:g} in magnitude"
            )
        object.__setattr__(self, "linear_weights", weights)
        jumps = self.jumps
        leaf_rows, leaf_splits = self.nodes[jumps == 0].T
        _validate_indices("root", self.roots, len(self.nodes))
        _validate_indices("child", np.flatnonzero(jumps) + jumps[jumps > 0] + 1, len(self.nodes))
        _validate_indices("leaf", leaf_rows, len(self.values))
        if (leaf_splits != LEAF_THRESHOLD).any():
            raise ModelError(f"a node with no jump must have the threshold {LEAF_THRESHOLD}")
        if self.max_depth > MAX_DEPTH:
            raise ModelError(f"trees must be at most {MAX_DEPTH} deep, and share no nodes")

    @property
    def jumps(self) -> np.ndarray:
        """The distance from each node to its first child; 0 for a leaf."""
        return self.nodes[:, 1].view(np.uint32) >> THRESHOLD_BITS

    @cached_property
    def max_depth(self) -> int:
        """The greatest number of splits between a root and a leaf."""
        jumps, level = self.jumps, self.roots
        for depth in range(MAX_DEPTH + 1):
            level = level[jumps[level] > 0]
            if len(level) == 0:
                return depth
            if len(level) > len(jumps):  # only shared nodes could make a level so wide
                break
            level = np.concatenate([level + jumps[level], level + jumps[level] + 1])
        return MAX_DEPTH + 1

    @cached_property
    def digest(self) -> str:
        """A hash of the arrays."""
        arrays = (getattr(self, name).tobytes() for name in (*_ARRAY_TYPES, "linear_weights"))
        return hashlib.sha256(b"".join(arrays)).hexdigest()

    def find_leaves(self, depth_mm: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Return the (queries, trees) rows of `values` reached in a C-ordered uint16 image."""
        return kernel.find_leaves(self.nodes, self.roots, depth_mm, queries)

    def predict(
        self, depth_mm: np.ndarray, queries: np.ndarray, tree_count: int | None = None
    ) -> np.ndarray:
        """Return the (queries, columns) sum of the leaves of the first `tree_count` trees, or all."""
        roots = self.roots if tree_count is None else self.roots[:tree_count]
        return kernel.predict(
            self.nodes, roots, self.values, self.quantization_scales, depth_mm, queries
        )

    def predict_grouped(self, depth_mm: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Return one (columns,) prediction, where each group of 16 trees has its own query."""
        return kernel.predict_grouped(
            self.nodes, self.roots, self.values, self.quantization_scales, self.linear_weights,
            depth_mm, queries,
        )  # fmt: skip


def _validate_indices(name: str, indices: np.ndarray, count: int) -> None:
    if len(invalid := indices[(indices < 0) | (indices >= count)]):
        raise ModelError(f"a {name} index must be from 0 to {count - 1}; got {invalid[0]}")


class Tree(NamedTuple):
    """One tree as it is grown: one row per node in any order, the root first."""

    split_features: np.ndarray
    """(nodes,) int32."""
    thresholds: np.ndarray
    """(nodes,): a feature value above it goes to the second child."""
    children: np.ndarray
    """(nodes, 2); -1 in a leaf."""
    values: np.ndarray
    """(nodes, columns) float; only the leaves' rows are used."""

    @classmethod
    def from_constant(cls, values: np.ndarray) -> "Tree":
        """Return a single leaf that holds the (columns,) `values`."""
        return cls(np.zeros(1, np.int32), np.zeros(1), np.full((1, 2), -1), values[None])


def concatenate_forests(first: Forest, second: Forest) -> Forest:
    """Return one forest with the trees of `first`, then those of `second`."""
    scales = np.maximum(first.quantization_scales, second.quantization_scales)
    second_nodes = second.nodes.copy()
    second_nodes[second.jumps == 0, 0] += len(first.values)
    values = [
        np.rint(each.values * (each.quantization_scales / scales)) for each in (first, second)
    ]
    return Forest(
        np.concatenate([first.nodes, second_nodes]),
        np.concatenate([first.roots, second.roots + np.int32(len(first.nodes))]),
        np.concatenate(values).astype(np.int8),
        scales,
    )


def move_to_huge_pages(forests: Collection[Forest]) -> None:
    """Move the large arrays of all `forests` into one buffer, which NumPy backs with huge pages.

    Traversal reads them at random, so with small pages most reads would also miss the TLB.
    """
    arrays = [(forest, name) for forest in forests for name in ("nodes", "values")]
    sizes = [-(-getattr(*pair).nbytes // CACHE_LINE_BYTES) * CACHE_LINE_BYTES for pair in arrays]
    buffer = np.empty(sum(sizes) + 2 * HUGE_PAGE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % HUGE_PAGE_BYTES
    for (forest, name), size in zip(arrays, sizes, strict=True):
        array = getattr(forest, name)
        moved = np.ndarray(array.shape, array.dtype, buffer, offset)
        moved[...] = array
        object.__setattr__(forest, name, moved)
        offset += size


def _order_nodes(children: np.ndarray) -> np.ndarray:
    """Order the nodes in subtrees of a few levels, so that a traversal stays in a cache line."""
    subtree_roots = np.zeros(1, np.intp)
    order = [subtree_roots]
    while len(subtree_roots):
        level, levels = subtree_roots[:, None], []
        for _ in range(LEVELS_PER_CACHE_LINE):
            level = np.where(level[..., None] < 0, -1, children[level]).reshape(len(level), -1)
            levels.append(level)
        nodes, subtree_roots = np.hstack(levels), level[level >= 0]
        order.append(nodes[nodes >= 0])
    return np.concatenate(order)


def pack_nodes(trees: Sequence[Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the kernel's nodes and roots, and the float values of the leaves in row order."""
    nodes, values = [], []
    for tree in trees:
        order = _order_nodes(tree.children)
        position = np.empty(len(tree.children), np.int64)
        position[order] = np.arange(len(order))
        is_leaf = tree.children[order, 0] < 0
        jumps = position[tree.children[order, 0]] - position[order]
        thresholds = np.floor(tree.thresholds[order]).astype(np.int64) % 2**THRESHOLD_BITS
        splits = np.where(is_leaf, LEAF_THRESHOLD, jumps << THRESHOLD_BITS | thresholds)
        nodes.append(np.stack([tree.split_features[order], splits], axis=1).astype(np.int32))
        values.append(tree.values[order[is_leaf]])
    all_nodes, all_values = np.concatenate(nodes), np.concatenate(values)
    all_nodes[all_nodes[:, 1] == LEAF_THRESHOLD, 0] = range(len(all_values))
    return all_nodes, np.cumsum([0, *map(len, nodes[:-1])], dtype=np.int32), all_values


def quantize_forest(
    nodes: np.ndarray, roots: np.ndarray, values: np.ndarray, min_scale: float = 0
) -> Forest:
    """Round the output of `pack_nodes` to 255 steps a column, each of at least `min_scale`."""
    scales = np.maximum(np.maximum(np.abs(values).max(axis=0), 1e-9) / 127, min_scale)
    quantized = np.rint(values / scales).astype(np.int8, order="C")
    # Equal leaves share a row, which is then more likely to be in the cache.
    _, first_rows, inverse = np.unique(
        quantized.view(f"V{len(scales)}").ravel(), return_index=True, return_inverse=True
    )
    unique_rows, nodes = np.sort(first_rows), nodes.copy()
    nodes[nodes[:, 1] == LEAF_THRESHOLD, 0] = np.searchsorted(unique_rows, first_rows)[inverse]
    return Forest(nodes, roots, quantized[unique_rows], scales.astype(np.float32))


def pack_trees(trees: Sequence[Tree]) -> Forest:
    """Lay `trees` out for the kernel, with quantized values."""
    return quantize_forest(*pack_nodes(trees))
