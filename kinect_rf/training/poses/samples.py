"""Arrays of pose estimates in stored frames, and the evaluation of a pose stage on all of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinect_rf.forest import Forest, kernel
from kinect_rf.jit import compile_kernel
from kinect_rf.skeleton import JOINT_INDEX, MIRRORED_JOINTS
from kinect_rf.stages.pose import GROUP_JOINTS, POSE_CONTEXT, build_joint_queries
from kinect_rf.training.data.store import FrameStore

MATCH_RADIUS_MM = 200
MAX_OPPOSITE_COSINE = -0.15
_LEFT_JOINTS = [JOINT_INDEX[f"left_{name}"] for name in ("shoulder", "hip")]
_COLUMN_COUNT = POSE_CONTEXT.column_count


class PoseSamples(NamedTuple):
    """Every array has one row for each sample."""

    store_indices: np.ndarray
    frame_indices: np.ndarray
    intrinsics: np.ndarray
    """(samples, 4); fx is negative in a flipped sample."""
    poses_mm: np.ndarray
    true_poses_mm: np.ndarray
    """Of the nearest person; NaN in a frame with nobody."""
    is_visible: np.ndarray
    """(samples, joints), of that person."""
    is_positive: np.ndarray
    """Whether the pose started on that person."""
    is_from_anchor: np.ndarray
    is_swapped: np.ndarray
    """Whether `align_sides` has exchanged the ground truth's left and right."""

    def select_rows(self, rows: np.ndarray) -> "PoseSamples":
        return PoseSamples(*(array[rows] for array in self))

    def flip_samples(self) -> "PoseSamples":
        """Return the same samples in the mirror image of each frame."""
        sign = np.array([-1, 1, 1], np.float32)
        return self._replace(
            intrinsics=self.intrinsics * (-1, 1, 1, 1),
            poses_mm=np.ascontiguousarray(self.poses_mm[:, MIRRORED_JOINTS] * sign),
            true_poses_mm=np.ascontiguousarray(self.true_poses_mm[:, MIRRORED_JOINTS] * sign),
            is_visible=self.is_visible[:, MIRRORED_JOINTS],
        )

    def align_sides(self) -> "PoseSamples":
        """Exchange the ground truth's sides where the pose faces the opposite way.

        Otherwise regression would answer an uncertain facing with the mean of both, in which the
        left and right limbs coincide.
        """
        estimated, true = (
            (poses[:, _LEFT_JOINTS] - poses[:, MIRRORED_JOINTS[_LEFT_JOINTS]]).sum(axis=1)
            for poses in (self.poses_mm, self.true_poses_mm)
        )
        norms = np.linalg.norm(estimated, axis=1) * np.linalg.norm(true, axis=1)
        is_opposite = (estimated * true).sum(axis=1) < MAX_OPPOSITE_COSINE * norms
        true_poses_mm, is_visible = self.true_poses_mm.copy(), self.is_visible.copy()
        for array in (true_poses_mm, is_visible):
            array[is_opposite] = array[is_opposite][:, MIRRORED_JOINTS]
        return self._replace(
            true_poses_mm=true_poses_mm,
            is_visible=is_visible,
            is_swapped=self.is_swapped ^ is_opposite,
        )

    def compute_match_fractions(self) -> np.ndarray:
        """Return the fraction of the visible joints that each pose matches, with either sides."""
        match_counts = [
            (
                (np.linalg.norm(poses - self.true_poses_mm, axis=2) < MATCH_RADIUS_MM)
                & self.is_visible
            ).sum(axis=1)
            for poses in (self.poses_mm, self.poses_mm[:, MIRRORED_JOINTS])
        ]
        return np.maximum(*match_counts) / np.maximum(self.is_visible.sum(axis=1), 1)

    def build_queries(self, joint: int) -> np.ndarray:
        """Return each sample's query at one `joint`."""
        return _build_queries(self.poses_mm, self.intrinsics, np.array([joint]))

    def compute_features(
        self, stores: Sequence[FrameStore], queries: np.ndarray, split_features: np.ndarray
    ) -> np.ndarray:
        """Return the (samples, features) matrix, for one query of each sample."""
        return np.concatenate(
            [
                store.compute_features(split_features, self.frame_indices[rows], queries[rows])
                for store, rows in self._slice_by_store(stores)
            ]
        )

    def find_leaves(
        self, stores: Sequence[FrameStore], nodes: np.ndarray, roots: np.ndarray
    ) -> np.ndarray:
        """Return the (samples, trees) uint16 leaf rows."""
        leaves = np.empty((len(self.poses_mm), len(roots)), np.uint16)
        for store, rows in self._slice_by_store(stores):
            _find_leaves(nodes, roots, *self._get_inputs(store, rows), leaves[rows])
        return leaves

    def predict(self, stores: Sequence[FrameStore], forest: Forest) -> np.ndarray:
        """Return the (samples, columns) predictions of a pose stage's `forest`."""
        predictions = np.empty((len(self.poses_mm), forest.values.shape[1]), np.float32)
        arrays = forest.nodes, forest.roots, forest.values, forest.quantization_scales
        for store, rows in self._slice_by_store(stores):
            inputs = self._get_inputs(store, rows)
            _predict(*arrays, forest.linear_weights, *inputs, predictions[rows])
        return predictions

    def _slice_by_store(self, stores: Sequence[FrameStore]) -> Iterator[tuple[FrameStore, slice]]:
        starts = np.searchsorted(self.store_indices, range(len(stores) + 1))
        return zip(stores, map(slice, starts, starts[1:]), strict=True)

    def _get_inputs(
        self, store: FrameStore, rows: slice
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        layout = store.layout[self.frame_indices[rows]]
        return store.pixels, layout, self.intrinsics[rows], self.poses_mm[rows]


def concatenate_samples(batches: Sequence[PoseSamples]) -> PoseSamples:
    """Return all the samples in frame order, which the evaluation relies on."""
    samples = PoseSamples(*map(np.concatenate, zip(*batches, strict=True)))
    return samples.select_rows(np.lexsort((samples.frame_indices, samples.store_indices)))


@compile_kernel()
def _build_sample_queries(
    poses_mm: np.ndarray, intrinsics: np.ndarray, row: int, joints: np.ndarray
) -> np.ndarray:
    fx, fy, cx, cy = intrinsics[row]
    return build_joint_queries(poses_mm[row], (fx, fy, cx, cy), joints)


@compile_kernel()
def _get_image(pixels: np.ndarray, layout: np.ndarray, row: int) -> np.ndarray:
    start, height, width = layout[row]
    return pixels[start : start + height * width].reshape(height, width)


@compile_kernel()
def _build_queries(poses_mm: np.ndarray, intrinsics: np.ndarray, joint: np.ndarray) -> np.ndarray:
    queries = np.empty((len(poses_mm), _COLUMN_COUNT), np.int32)
    for row in range(len(poses_mm)):
        query = _build_sample_queries(poses_mm, intrinsics, row, joint)
        for column in range(_COLUMN_COUNT):
            queries[row, column] = query[0, column]
    return queries


@compile_kernel()
def _find_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    pixels: np.ndarray,
    layout: np.ndarray,
    intrinsics: np.ndarray,
    poses_mm: np.ndarray,
    output: np.ndarray,
) -> None:
    joints = GROUP_JOINTS.copy()
    for row in range(len(output)):
        queries = _build_sample_queries(poses_mm, intrinsics, row, joints)
        leaves = kernel.find_grouped_leaves(nodes, roots, _get_image(pixels, layout, row), queries)
        for tree in range(len(roots)):
            output[row, tree] = leaves[tree]


@compile_kernel()
def _predict(
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    linear_weights: np.ndarray,
    pixels: np.ndarray,
    layout: np.ndarray,
    intrinsics: np.ndarray,
    poses_mm: np.ndarray,
    output: np.ndarray,
) -> None:
    joints = GROUP_JOINTS.copy()
    for row in range(len(output)):
        queries = _build_sample_queries(poses_mm, intrinsics, row, joints)
        image = _get_image(pixels, layout, row)
        prediction = kernel.predict_grouped(
            nodes, roots, values, scales, linear_weights, image, queries
        )
        for column in range(len(prediction)):
            output[row, column] = prediction[column]
