"""The outputs of `detect`: a table, JSON lines, an overlay image or video, and a bag."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinect_rf import files
from kinect_rf.cli.common import format_table_row
from kinect_rf.cli.result_json import serialize_result
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame
from kinect_rf.people import Result
from kinect_rf.recordings.bag_writer import validate_bag_path, write_bag
from kinect_rf.recordings.source import Recording
from kinect_rf.visualization import writers
from kinect_rf.visualization.overlay import draw_overlay

type ResultWriter = Callable[[Frame, Result], object]

JSON_SUFFIXES = (".jsonl", ".json")
_FILE_SUFFIXES = (*writers.CODEC_BY_SUFFIX, *writers.IMAGE_SUFFIXES, *JSON_SUFFIXES)
_FILE_EXTENSION = re.compile(r"\.(?!v?\d+$)[a-z\d]{1,7}")  # not "take.2" or "take.v2"
_VIDEO_RATE_RANGE_HZ = (1, 120)
_RATE_ESTIMATE_FRAME_COUNT = 10


def format_table_rows(frame_index: int, result: Result) -> str:
    """Return a row for each part, and a `headless` row, at the pelvis, for each such person."""
    rows = []
    for person in result.everyone:
        if person.head is None:
            pelvis = person.joints["pelvis"].xyz if person.joints else None
            rows.append((person.id, "headless", pelvis, person.score, person.box or ()))
        rows += [(person.id, name, p.xyz, p.score, p.box) for name, p in person.parts()]
    lines = [format_table_row(frame_index, *row) for row in rows]
    return "\n".join(lines) or f"{frame_index:5}  nobody"


def validate_output_path(path: Path) -> None:
    """Raise an error if `path` exists, or has the extension of a format that is not written."""
    files.reject_existing(path)
    validate_bag_path(path)
    suffix = path.suffix.lower()
    if suffix not in _FILE_SUFFIXES and _FILE_EXTENSION.fullmatch(suffix):
        raise RecordingError(
            f"--out cannot write {suffix} files: use {', '.join(_FILE_SUFFIXES)}, or a name with "
            "no extension for a bag"
        )


def needs_labels(path: Path) -> bool:
    """Return whether the output at `path` contains the label image."""
    return path.suffix.lower() not in JSON_SUFFIXES


@contextmanager
def open_output(path: Path, recording: Recording) -> Iterator[ResultWriter]:
    """Yield a function that writes one frame's result, in the format of the suffix of `path`."""
    suffix = path.suffix.lower()
    if suffix in writers.IMAGE_SUFFIXES:
        if len(recording) > 1:
            raise RecordingError(f"{len(recording)} frames do not fit in {path}: name an .mp4")
        overlays = []
        yield lambda frame, result: overlays.append(
            draw_overlay(frame.depth_mm, result, frame.camera)
        )
        writers.save_image(path, overlays[0])
    elif suffix in writers.CODEC_BY_SUFFIX:
        frames = list(itertools.islice(recording, _RATE_ESTIMATE_FRAME_COUNT))
        rate_hz = _estimate_frame_rate_hz(frames)
        with writers.open_video_writer(path, frames[0].depth_mm.shape, rate_hz) as append_image:
            yield lambda frame, result: append_image(
                draw_overlay(frame.depth_mm, result, frame.camera)
            )
    elif suffix in JSON_SUFFIXES:
        with files.write_atomically(path) as temporary_path, temporary_path.open("w") as file:
            yield lambda frame, result: print(serialize_result(frame, result), file=file)
    else:
        with write_bag(path) as bag:
            yield lambda frame, result: bag.write_prediction(frame, result.labels, result.people)


def _estimate_frame_rate_hz(frames: list[Frame]) -> int:
    periods_ns = [
        later.stamp_ns - earlier.stamp_ns for earlier, later in itertools.pairwise(frames)
    ]
    period_ns = statistics.median([period for period in periods_ns if period > 0] or [1e9])
    min_hz, max_hz = _VIDEO_RATE_RANGE_HZ
    return min(max(round(1e9 / period_ns), min_hz), max_hz)
