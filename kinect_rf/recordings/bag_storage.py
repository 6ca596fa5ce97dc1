"""Find the storage files of a ROS 2 bag, and open them whether or not they are complete."""

import errno
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from rosbags import rosbag2

from kinect_rf.errors import RecordingError
from kinect_rf.files import NO_SPACE_ERRNOS, create_temporary_directory
from kinect_rf.recordings import names, recovery

SUFFIXES = (".bag", ".db3", ".mcap")
METADATA_FILE_NAME = "metadata.yaml"
_METADATA_KEY = "rosbag2_bagfile_information"
_STORAGE_FILE_NAME = re.compile(r"([^.].*?)(_\d+)?\.(db3|mcap)(\.zstd)?", re.IGNORECASE)
_URI_SPECIAL_CHARACTERS = set("#?%")  # rosbags puts a path into an SQLite URI unescaped


def is_ros1_bag(path: Path) -> bool:
    """Return whether `path` is a `.bag` file."""
    return path.suffix.lower() == ".bag" and path.is_file()


def is_bag(path: Path) -> bool:
    """Return whether `path` is a ROS 1 bag, a ROS 2 bag directory or one of its storage files."""
    if is_ros1_bag(path) or _find_storage_files(path):
        return True
    metadata_path = path / METADATA_FILE_NAME
    return metadata_path.is_file() and _METADATA_KEY.encode() in metadata_path.read_bytes()


def list_storage_files(path: Path, losses: list[str]) -> list[Path]:
    """Return the storage files of the bag at `path` in order; append what is missing to `losses`."""
    files = _find_storage_files(path)
    if path.is_file():
        return files
    try:
        metadata = yaml.safe_load((path / METADATA_FILE_NAME).read_bytes())
        listed_names = [Path(name).name for name in metadata[_METADATA_KEY]["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        if len({_STORAGE_FILE_NAME.sub(r"\1", file.name) for file in files}) > 1:
            raise RecordingError(f"{path} holds several recordings: name each one") from None
        losses.append(
            f"it has no usable {METADATA_FILE_NAME}, so the recording was interrupted and its end "
            "may be lost"
        )
        return files
    file_by_name = {file.name.lower(): file for file in files}
    listed = [file_by_name.get(name.lower(), path / name) for name in listed_names]
    losses += [f"{file.name} is missing, with its messages" for file in listed if not file.exists()]
    return [file for file in listed if file.exists()]


def open_storage_file(file: Path, stack: ExitStack, losses: list[str]) -> rosbag2.Reader:
    """Open `file`, or a repaired copy of it, until `stack` closes; append any loss to `losses`."""

    def create_directory() -> Path:
        parent = Path(tempfile.gettempdir())
        return stack.enter_context(create_temporary_directory(parent, "kinect_rf-bag-"))

    with report_temporary_space_errors(file):
        readable = file
        if readable.suffix.lower() == ".zstd":
            readable = recovery.decompress_file(readable, create_directory())
        if not recovery.is_complete(readable):
            losses.append(
                f"{file.name} is truncated: every complete message is read, and the rest is lost"
            )
            readable = recovery.recover_messages(readable, create_directory())
        if not readable.suffix.islower() or _URI_SPECIAL_CHARACTERS & set(str(readable)):
            link = create_directory() / f"link{readable.suffix.lower()}"
            link.symlink_to(readable.resolve())
            readable = link
    return stack.enter_context(rosbag2.Reader(readable))


@contextmanager
def report_temporary_space_errors(input_path: Path) -> Iterator[None]:
    """Raise a failure to write temporary files as a RecordingError that names TMPDIR."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        if isinstance(error, OSError):
            is_unusable = error.errno == errno.ENOENT and not error.filename  # from gettempdir
            if not (is_unusable or error.errno in NO_SPACE_ERRNOS):
                raise
        elif not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise
        raise RecordingError(
            f"reading {input_path} needs a temporary copy, which cannot be written "
            f"({getattr(error, 'strerror', error)}): set TMPDIR to a directory with enough space"
        ) from None


def _find_storage_files(path: Path) -> list[Path]:
    candidates = path.iterdir() if path.is_dir() else [path]
    files = {f for f in candidates if _STORAGE_FILE_NAME.fullmatch(f.name) and f.is_file()}
    # A recorder that is killed while it compresses a file leaves both forms.
    return names.sort_files([file for file in files if file.with_suffix("") not in files])
