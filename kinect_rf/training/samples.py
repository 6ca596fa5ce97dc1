"""Training frames, and the samples that a stage draws from them."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinect_rf.forest import Model
from kinect_rf.frame import LabelledFrame
from kinect_rf.people import Part
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView
from kinect_rf.training.data.store import FrameStore

type Random = np.random.Generator

BAG_COUNT = 5  # tree j leaves out every frame whose index is j modulo this


@dataclass(frozen=True)
class TrainingData:
    stores: tuple[FrameStore, ...]
    """The random forests learn from the first store alone."""
    copy_count: int = 0
    """Consecutive augmented copies of each user frame; 0 leaves no frame out of any tree."""
    first_replay_index: int = sys.maxsize
    """From this frame of the first store on, adaptation must change nothing."""

    @property
    def digest(self) -> str:
        digests = [store.digest for store in self.stores]
        return repr((digests, self.copy_count, self.first_replay_index))

    def get_in_bag_mask(self, tree_index: int) -> np.ndarray:
        """Return which frames of the first store a tree learns from."""
        indices = np.arange(len(self.stores[0]))
        user_count = min(len(indices), self.first_replay_index)
        if not self.copy_count or user_count < 2 * self.copy_count:
            return indices >= 0
        is_in_bag = indices // self.copy_count % BAG_COUNT != tree_index % BAG_COUNT
        return is_in_bag | (indices >= user_count)


class Samples(NamedTuple):
    queries: np.ndarray
    classes: np.ndarray
    """uint8: what a random forest splits by."""
    targets: np.ndarray
    """(samples, votes, 3) offsets for a random forest; (samples, columns) for boosted trees."""

    def select_rows(self, rows: np.ndarray) -> "Samples":
        return Samples(self.queries[rows], self.classes[rows], self.targets[rows])


type Sampler = Callable[[Random, LabelledFrame, Model], Iterator[Samples]]


def get_view(labelled: LabelledFrame) -> DepthView:
    """Return the frame as the stages take it."""
    return DepthView.from_image(labelled.frame.depth_mm, labelled.frame.camera.intrinsics)


def get_position_mm(part: Part | None) -> np.ndarray:
    """Return the (3,) float32 centre of a part that is known to be visible."""
    assert part is not None
    return np.array(part.xyz, np.float32) * 1000


def create_samples(stage: Stage, view: DepthView, ground_truth: Any, *inputs: Any) -> Samples:
    """Pair the queries that inference builds for `inputs` with their targets."""
    queries = stage.build_queries(view, *inputs)
    targets = stage.encode_targets(ground_truth, *inputs)
    return Samples(queries, np.zeros(len(queries), np.uint8), targets)


def collect_samples(
    sampler: Sampler,
    rng: Random,
    store: FrameStore,
    model: Model,
    frame_indices: Iterable[int],
    fraction: float = 1,
    max_count: int = sys.maxsize,
) -> tuple[np.ndarray, Samples]:
    """Draw a `fraction` of each frame's samples, until there are `max_count`.

    Return each sample's frame index, and the samples.
    """
    indices, batches, count = [np.empty(0, np.int32)], [], 0
    for frame_index in frame_indices:
        for batch in sampler(rng, store[frame_index], model):
            batches.append(batch.select_rows(rng.random(len(batch.queries)) < fraction))
            indices.append(np.full(len(batches[-1].queries), frame_index, np.int32))
            count += len(indices[-1])
        if count >= max_count:
            break
    if not batches:
        return indices[0], Samples(np.empty((0, 0), np.int32), np.empty(0, np.uint8), np.empty(0))
    return np.concatenate(indices), Samples(*map(np.concatenate, zip(*batches, strict=True)))
