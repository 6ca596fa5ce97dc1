"""The files of a training run: its work directory, and a model that overwrites no other."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinect_rf.errors import KinectRfError, ModelError
from kinect_rf.files import acquire_lock, remove_abandoned_directories
from kinect_rf.forest import read_model
from kinect_rf.training.evaluation.report import get_report_paths


def validate_output_path(output_path: Path, start_path: Path | None) -> None:
    """Raise KinectRfError if `output_path` is the starting model, or a file that is no model."""
    if not output_path.exists():
        return
    if start_path and start_path.exists() and output_path.samefile(start_path):
        raise KinectRfError(f"{output_path} is the starting model: give the new one another name")
    try:
        read_model(output_path)
    except ModelError:
        raise KinectRfError(f"{output_path} exists and is not a model: choose a new name") from None


def back_up_model(path: Path) -> list[str]:
    """Copy any model at `path`, and its report, to an unused name. Return notes for the user."""
    if not path.exists():
        return []
    candidates = (
        path.with_name(f"{path.stem}.{index}{path.suffix}") for index in itertools.count(1)
    )
    backup_path = next(candidate for candidate in candidates if not candidate.exists())
    sources, targets = ((each, *get_report_paths(each)) for each in (path, backup_path))
    for source, target in zip(sources, targets, strict=True):
        if source.exists():
            shutil.copy2(source, target)
    return [f"the model that was at {path.name} is kept as {backup_path.name}"]


@contextmanager
def open_work_directory(output_path: Path) -> Iterator[Path]:
    """Yield a locked directory beside `output_path`. Its checkpoints survive an interruption."""
    directory = output_path.with_name(f"{output_path.name}.work")
    lock_path = directory / "lock"
    if directory.exists() and not lock_path.exists():
        raise KinectRfError(
            f"{directory} exists and is not a work directory: move it, or give the model another name"
        )
    directory.mkdir(parents=True, exist_ok=True)
    message = f"another training is writing {output_path}: wait for it, or choose a new name"
    with acquire_lock(lock_path, KinectRfError(message)):
        remove_abandoned_directories(directory)
        try:
            yield directory
        except KinectRfError:  # the inputs are invalid, so there is nothing to resume
            shutil.rmtree(directory)
            raise
        shutil.rmtree(directory)
