"""List the images in a directory, select the depth series among them, and read them."""

import fnmatch
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinect_rf.errors import FrameError, RecordingError
from kinect_rf.messages import tiff
from kinect_rf.messages.image_file import decode_image_file
from kinect_rf.recordings import names
from kinect_rf.recordings.source import ReaderOptions

_TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (".png", ".pgm", *_TIFF_SUFFIXES)
MAX_FILE_BYTES = 2**31 - 1  # the largest buffer that OpenCV decodes
_MAX_LISTED_SERIES = 8


class StoredImage(NamedTuple):
    """An image file, or one page of a TIFF."""

    path: Path
    page_index: int = 0
    page: tiff.Page | None = None

    def read_pixels(self) -> np.ndarray:
        """Return the pixels in their stored dtype, or raise RecordingError."""
        with report_file_errors(self.path):
            data = _map_file(self.path)
            if self.page:
                tiff.select_page(data, self.page)
            return decode_image_file(data)


@contextmanager
def report_file_errors(path: Path) -> Iterator[None]:
    """Raise a FrameError as a RecordingError that names `path`."""
    try:
        yield
    except FrameError as error:
        raise RecordingError(f"{path}: {error}") from None


def find_entries(directory: Path, entry_names: Collection[str]) -> list[Path]:
    """Return the entries of `directory` that have one of the lower-case `entry_names`, in any case."""
    return sorted(path for path in directory.iterdir() if path.name.lower() in entry_names)


def list_image_files(directory: Path) -> list[Path]:
    """Return the image files in `directory` that are not hidden, in frame order."""
    return names.sort_files(
        [
            path
            for path in directory.iterdir()
            if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
        ]
    )


def index_images(paths: Sequence[Path]) -> list[StoredImage]:
    """Return the images in the files at `paths`: one a file, or one for each page of a TIFF."""
    images: list[StoredImage] = []
    for path in paths:
        pages = _list_tiff_pages(path) if path.suffix.lower() in _TIFF_SUFFIXES else []
        images += [StoredImage(path, *pair) for pair in enumerate(pages)] or [StoredImage(path)]
    return images


def select_depth_series(paths: Sequence[Path], options: ReaderOptions) -> list[Path]:
    """Return those `paths` that hold depth, or raise RecordingError if that is ambiguous."""
    series: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        series[names.get_series_pattern(path)].append(path)

    def create_error(problem: str, patterns: Collection[str]) -> RecordingError:
        listed = ", ".join(f"'{pattern}'" for pattern in sorted(patterns)[:_MAX_LISTED_SERIES])
        return RecordingError(
            f"{paths[0].parent} has {problem}: choose one of {listed}"
            f"{', ...' * (len(patterns) > _MAX_LISTED_SERIES)} with --series"
        )

    if options.topic:
        matches = series.get(options.topic) or [
            path for path in paths if fnmatch.fnmatchcase(path.name, options.topic)
        ]
        if not matches:
            raise create_error(f"no images that match {options.topic!r}", series)
        return matches
    patterns = [pattern for pattern in series if names.get_stream_type(pattern) != "other"]
    if not patterns:
        raise create_error("no images that are named as depth", series)
    if len(patterns) > 1:  # if none holds depth, reading the first reports why
        patterns = [p for p in patterns if _may_hold_depth(series[p][0], options)] or patterns[:1]
    if _are_parallel([series[pattern] for pattern in patterns]):
        patterns = [p for p in patterns if names.get_stream_type(p) == "depth"] or patterns
        if _are_parallel([series[pattern] for pattern in patterns]):
            raise create_error("several depth series", patterns)
    return names.sort_files([path for pattern in patterns for path in series[pattern]])


def _are_parallel(series: list[list[Path]]) -> bool:
    """Return whether these are separate streams, as opposed to one stream and single stills."""
    numbered = [paths for paths in series if "*" in names.get_series_pattern(paths[0])]
    number_sets = [set(map(names.parse_numbers, paths)) for paths in numbered]
    share_numbers = sum(map(len, number_sets)) > len(set().union(*number_sets))
    return share_numbers or sum(len(paths) > 1 for paths in numbered) > 1


def _may_hold_depth(path: Path, options: ReaderOptions) -> bool:
    try:
        return options.accepts_pixels(StoredImage(path).read_pixels())
    except RecordingError:  # a corrupt file is reported when its frame is read, not skipped
        return True


def _list_tiff_pages(path: Path) -> list[tiff.Page]:
    with report_file_errors(path):
        data = _map_file(path)
        if not data[:4].tobytes().startswith(tiff.SIGNATURES):
            return []
        return [page for page in tiff.iterate_pages(data) if not page.is_thumbnail]


def _map_file(path: Path) -> np.ndarray:
    """Map `path` copy-on-write: only the bytes that are used are read, and it never changes."""
    if not 0 < (size := path.stat().st_size) <= MAX_FILE_BYTES:
        raise FrameError(f"an image file must have 1 to {MAX_FILE_BYTES} bytes; got {size}")
    return np.asarray(np.memmap(path, np.uint8, "c"))
