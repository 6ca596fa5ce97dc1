"""Read a directory of example recordings: one subdirectory for each gesture."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinect_rf.detector import Detector
from kinect_rf.errors import RecordingError
from kinect_rf.gestures.body_frame import TICK_RATE_HZ
from kinect_rf.gestures.hough import NO_GESTURE
from kinect_rf.gestures.model_file import MAX_GESTURE_COUNT, RESERVED_NAMES
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.training.gestures.segmentation import find_gesture_interval
from kinect_rf.training.gestures.tracks import track_performer

NONE_NAME = "none"
MIN_EXAMPLE_COUNT = 3
MIN_TRACK_TICKS = round(0.5 * TICK_RATE_HZ)
MAX_EXAMPLE_S = 60
_SIDECAR_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".md", ".npz", ".ini", ".db")

type ProgressCallback = Callable[[float, str], None]
"""Takes the completed fraction and a description of the current step."""


class Example(NamedTuple):
    gesture: int
    """An index into the gesture names, or NO_GESTURE for a counter-example."""
    poses: np.ndarray
    """(ticks, joints, 3), in metres."""
    start_tick: int = 0
    end_tick: int = 0
    path: Path | None = None


def _list_entries(directory: Path) -> list[Path]:
    return sorted(
        path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX"))
    )


def list_recordings(directory: Path) -> dict[str, list[Path]]:
    """Return the recordings of each gesture, and of NONE_NAME if it has a subdirectory."""
    layout = f"put each gesture's recordings in {directory / '<name>'}"
    if not directory.is_dir():
        raise RecordingError(f"{directory} is not a directory: {layout}")
    paths_by_name: dict[str, list[Path]] = {}
    for subdirectory in filter(Path.is_dir, _list_entries(directory)):
        name = NONE_NAME if subdirectory.name.lower() == NONE_NAME else subdirectory.name
        if name in RESERVED_NAMES:
            raise RecordingError(f"{name!r} is a built-in name: rename {subdirectory}")
        paths = [
            path
            for path in _list_entries(subdirectory)
            if path.is_dir() or path.suffix.lower() not in _SIDECAR_SUFFIXES
        ]
        if name != NONE_NAME and len(paths) < MIN_EXAMPLE_COUNT:
            raise RecordingError(
                f"a gesture needs at least {MIN_EXAMPLE_COUNT} recordings, one for each example; "
                f"{subdirectory} has {len(paths)}"
            )
        paths_by_name.setdefault(name, []).extend(paths)
    gesture_count = len(paths_by_name.keys() - {NONE_NAME})
    if not 1 <= gesture_count <= MAX_GESTURE_COUNT:
        raise RecordingError(
            f"{directory} must hold 1 to {MAX_GESTURE_COUNT} gestures, and has {gesture_count}: {layout}"
        )
    return paths_by_name


def read_examples(
    paths_by_name: dict[str, list[Path]],
    options: ReaderOptions,
    detector: Detector,
    report_progress: ProgressCallback,
) -> tuple[tuple[str, ...], list[Example]]:
    """Track the performer in each recording, and return the gesture names and the examples."""
    names = tuple(name for name in paths_by_name if name != NONE_NAME)
    entries = [(name, path) for name, paths in paths_by_name.items() for path in paths]
    examples = []
    for index, (name, path) in enumerate(entries):
        report_progress(index / len(entries), f"tracking {name}/{path.name}")
        segments = _read_segments(path, options, detector)
        if name == NONE_NAME:
            examples += [Example(NO_GESTURE, poses, path=path) for poses in segments]
            continue
        poses = max(segments, key=len)
        if len(poses) > MAX_EXAMPLE_S * TICK_RATE_HZ:
            raise RecordingError(
                f"{path} shows a person for {len(poses) / TICK_RATE_HZ:.0f} s, and an example may "
                f"last {MAX_EXAMPLE_S} s: record one performance of the gesture in each"
            )
        examples.append(Example(names.index(name), poses, *find_gesture_interval(poses), path))
    return names, examples


def _read_segments(path: Path, options: ReaderOptions, detector: Detector) -> list[np.ndarray]:
    recording = open_recording(path, options)
    if len(recording) == 1:
        raise RecordingError(
            f"{path} has one frame: an example is a bag, a multi-page TIFF or a directory of images"
        )
    if not recording.has_timestamps:
        raise RecordingError(f"{path} has no timestamps: give its frame rate with --frame-rate HZ")
    segments = track_performer(recording, detector)
    if not segments:
        cause = recording.diagnose_depth_range() or "record it again, with a person in view"
        raise RecordingError(f"nobody was found in {path}: {cause}")
    if max(map(len, segments)) < MIN_TRACK_TICKS:
        raise RecordingError(
            f"nobody is tracked for {MIN_TRACK_TICKS / TICK_RATE_HZ:.1f} s in {path}: record it "
            "again, with a person in view, at 5 frames a second or more"
        )
    return [poses for poses in segments if len(poses) >= MIN_TRACK_TICKS]
