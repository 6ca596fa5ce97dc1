"""The paths of package data, file locks and atomic output."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from kinect_rf.errors import KinectRfError

DATA_DIRECTORY = Path(__file__).parent / "data"
BUNDLED_MODEL = DATA_DIRECTORY / "model.npz"
REPLAY_FRAMES = DATA_DIRECTORY / "replay"
DEMO_CLIP = DATA_DIRECTORY / "demo"

NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_PARTIAL_PREFIX = ".partial-"
_OWNER_LOCK_NAME = ".kinect_rf-owner"
_MAX_RESCANNED_ENTRIES = 1000
_large_directories: set[tuple[Path, str]] = set()


def reject_existing(path: Path) -> None:
    """Raise KinectRfError if `path` exists, so that an output can never replace an input."""
    if path.exists():
        raise KinectRfError(f"{path} exists already: choose a new name, or remove it")


def acquire_lock(path: Path, contention_error: KinectRfError) -> TextIO:
    """Return `path` open and exclusively locked until it is closed, or raise `contention_error`."""
    file = path.open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise contention_error from None
    return file


def remove_abandoned_directories(parent: Path, prefix: str = _PARTIAL_PREFIX) -> None:
    """Remove from `parent` each `create_temporary_directory` result whose process has died."""
    if (parent, prefix) in _large_directories:
        return
    with suppress(PermissionError):  # a directory may be writable but not listable
        names = os.listdir(parent)
        if len(names) > _MAX_RESCANNED_ENTRIES:  # or writing n files to it would take O(n^2)
            _large_directories.add((parent, prefix))
        for directory in (parent / name for name in names if name.startswith(prefix)):
            with suppress(OSError), (directory / _OWNER_LOCK_NAME).open("r+") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory)


@contextmanager
def create_temporary_directory(parent: Path, prefix: str = _PARTIAL_PREFIX) -> Iterator[Path]:
    """Yield a new directory in `parent`. It is removed on exit or, after a kill, by the next call."""
    remove_abandoned_directories(parent, prefix)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        # The lock file gets its name once it is locked, so it is never seen unlocked while in use.
        pending_path = Path(name, f"{_OWNER_LOCK_NAME}.pending")
        with pending_path.open("w") as lock:
            with suppress(OSError):  # on a file system without locks, nothing is ever reclaimed
                fcntl.flock(lock, fcntl.LOCK_EX)
                pending_path.rename(Path(name, _OWNER_LOCK_NAME))
            yield Path(name)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, and move it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with create_temporary_directory(path.parent) as directory:
        temporary_path = directory / path.name
        try:
            yield temporary_path
        except OSError as error:
            if error.errno in NO_SPACE_ERRNOS:
                error.filename = str(path)  # a failed write names no file
            raise
        if temporary_path.is_dir() and path.is_dir():  # rename cannot replace a directory
            for file in temporary_path.iterdir():
                os.replace(file, path / file.name)
        else:
            os.replace(temporary_path, path)
