"""The recipe of the bundled model: `python -m kinect_rf.training.bundled WORK_DIRECTORY`.

It is seeded, uses synthetic frames alone, and resumes from the checkpoints in the directory.
"""

import hashlib
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from joblib import parallel_config
from tqdm import tqdm

from kinect_rf import synth
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.forest import save_model
from kinect_rf.frame import LabelledFrame
from kinect_rf.training.compositing import composite_frame
from kinect_rf.training.data.store import EncodedFrame, FrameStore, encode_frame
from kinect_rf.training.recipes import HEAD_AND_HAND_RECIPE, LYING_RECIPE, SKELETON_RECIPE
from kinect_rf.training.samples import TrainingData
from kinect_rf.training.scheduler import EMPTY_MODEL, train_stages

SEED = 0
WORKER_COUNT = 2  # a job takes a few gigabytes
FINGERPRINT_FRAME_COUNT = 200  # enough to reach every branch of a renderer


class FrameSet(NamedTuple):
    render_frame: Callable[[int, int], LabelledFrame]
    seed: int
    frame_count: int


HEAD_AND_HAND_SETS = (
    FrameSet(synth.render_random_frame, 1, 40_000),
    FrameSet(synth.render_cluttered_room, 4, 10_000),
    FrameSet(synth.render_office, 5, 6_000),
    FrameSet(synth.render_random_frame, 2, 40_000),
)

SKELETON_SETS = (
    FrameSet(synth.render_any_view_frame, 11, 20_000),
    FrameSet(synth.render_random_frame, 3, 12_000),
    FrameSet(synth.render_any_view_frame, 12, 28_000),
    FrameSet(synth.render_distractor_room, 13, 8_000),
)
COMPOSITE_SEED, COMPOSITE_FRAME_COUNT = 14, 16_000  # the people of the second set in the last
LYING_SET = FrameSet(partial(synth.render_any_view_frame, scenario="lying"), 15, 12_000)


def _render_encoded(frame_set: FrameSet, index: int) -> EncodedFrame:
    return encode_frame(frame_set.render_frame(frame_set.seed, index))


def load_or_render(work_directory: Path, frame_set: FrameSet) -> FrameStore:
    """Return the set's store. It is keyed by its first frames, so a changed renderer renders anew."""
    fingerprint = hashlib.sha256()
    for index in range(min(FINGERPRINT_FRAME_COUNT, frame_set.frame_count)):
        depth_mm, images, metadata = _render_encoded(frame_set, index)
        fingerprint.update(depth_mm.tobytes() + images + metadata)
    directory = work_directory / f"frames.{frame_set.frame_count}.{fingerprint.hexdigest()[:16]}"
    if directory.exists():
        return FrameStore(directory)
    # Not joblib, which takes a renderer's cache of bodies for a memory leak and restarts the worker.
    with ProcessPoolExecutor(WORKER_COUNT) as executor:
        indices = range(frame_set.frame_count)
        frames = executor.map(partial(_render_encoded, frame_set), indices, chunksize=100)
        return FrameStore.write(directory, tqdm(frames, "rendering", len(indices), disable=None))


def print_progress(fraction: float, key: str) -> None:
    print(f"{fraction:4.0%} {key}", flush=True)


def main(work_directory: Path) -> None:
    head_stores, skeleton_stores = (
        [load_or_render(work_directory, each) for each in sets]
        for sets in (HEAD_AND_HAND_SETS, SKELETON_SETS)
    )
    lying_store, distractor_store = load_or_render(work_directory, LYING_SET), skeleton_stores[-1]
    render_composite = partial(composite_frame, skeleton_stores[1], distractor_store)
    composites = FrameSet(render_composite, COMPOSITE_SEED, COMPOSITE_FRAME_COUNT)
    skeleton_stores.append(load_or_render(work_directory, composites))
    model = EMPTY_MODEL
    with parallel_config(n_jobs=WORKER_COUNT):
        for recipe, stores in (
            (HEAD_AND_HAND_RECIPE, head_stores),
            (SKELETON_RECIPE, skeleton_stores),
            (LYING_RECIPE, [lying_store, distractor_store]),
        ):
            data = TrainingData(tuple(stores))
            model = train_stages(recipe, data, SEED, work_directory, print_progress, model)
    frame_count = sum(map(len, [*head_stores, *skeleton_stores, lying_store]))
    notes = {"mode": "bundled", "seed": SEED, "frames": frame_count}
    save_model(replace(model, notes=notes), BUNDLED_MODEL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
