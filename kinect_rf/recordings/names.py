"""What the names of files and topics say: frame order, capture time, series and stream type."""

import itertools
import re
import statistics
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NON_DEPTH_WORDS = frozenset(
    ("ir", "infra", "infrared", "amplitude", "intensity", "confidence", "thermal")
    + ("label", "labels", "labeled", "labelled", "lbl", "instance", "instances")
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_COPY_SUFFIX = re.compile(r" ?\(\d+\)$")  # as in "hall (1)"
_CAMERA_NUMBER = re.compile(
    r"((?:(?:cam|camera|kinect|sensor|device|view)[-_]?\d{1,2}|depth\d)(?!\d|\.\d))", re.IGNORECASE
)
# Unix time, 2001 to 2096, in s, ms, us or ns; or in s and ns with a separator.
_UNIX_TIME = re.compile(
    r"(?<![\d.])(?P<seconds>[1-3]\d{9})"
    r"(?:[-_](?P<nanoseconds>\d{9})|(?P<fraction>(?:\d{3}){0,3}(?:\.\d+)?))(?!\d)"
)
_DECIMAL_SECONDS = re.compile(r"(?<![\d.])\d{1,9}\.\d+(?!\.?\d)")
_MIN_FRAME_PERIOD_NS = 4_000_000  # "1.001", "1.002" are a take and a frame index, not times


def get_stream_type(name: str) -> str:
    """Return "depth", "other" (infrared, labels, ...) or "", by the last such word in `name`."""
    for word in map(str.lower, reversed(_WORD.findall(name))):
        if word in _NON_DEPTH_WORDS:
            return "other"
        if "depth" in word:
            return "depth"
    return ""


def parse_numbers(path: Path) -> tuple[Decimal, ...]:
    """Return the numbers in the name of `path`; a lone decimal, such as a time, counts as one."""
    if decimal := re.fullmatch(r"\D*(\d+\.\d+)\D*", path.stem):
        return (Decimal(decimal[1]),)
    return tuple(map(Decimal, re.findall(r"\d+", path.stem)))


def sort_files(paths: Sequence[Path]) -> list[Path]:
    """Sort by the numbers in the names. Names with no frame number come last, alphabetically."""

    def get_sort_key(path: Path) -> tuple[object, ...]:
        stem = _COPY_SUFFIX.sub("", path.stem)
        is_numbered = bool(_NUMBER.search(stem))
        return not is_numbered, "" if is_numbered else stem, parse_numbers(path), path.name

    return sorted(paths, key=get_sort_key)


def get_series_pattern(path: Path) -> str:
    """Return the name of `path` with `*` for each frame number, and its suffix in lower case."""
    stem = _COPY_SUFFIX.sub("", path.stem)
    pieces = _CAMERA_NUMBER.split(stem)  # the odd ones name a camera
    if not any(map(_NUMBER.search, pieces[::2])):
        pieces = [stem]
    pieces[::2] = [_NUMBER.sub("*", piece) for piece in pieces[::2]]
    return "".join(pieces) + path.suffix.lower()


def parse_stamps_ns(paths: Sequence[Path]) -> list[int] | None:
    """Return the capture time in each name, or None unless all are distinct, plausible times."""
    stamps_ns = [stamp for path in paths if (stamp := _parse_stamp_ns(path.stem)) is not None]
    periods_ns = [later - earlier for earlier, later in itertools.pairwise(sorted(stamps_ns))]
    if len(stamps_ns) < len(paths) or 0 in periods_ns:
        return None
    if periods_ns and statistics.median(periods_ns) < _MIN_FRAME_PERIOD_NS:
        return None
    return stamps_ns


def _parse_stamp_ns(stem: str) -> int | None:
    if times := list(_UNIX_TIME.finditer(stem)):
        digits = times[-1]["nanoseconds"] or times[-1]["fraction"].replace(".", "")
        return int(times[-1]["seconds"] + digits.ljust(9, "0")[:9])
    decimals = _DECIMAL_SECONDS.findall(stem)
    return int(Decimal(decimals[-1]) * 10**9) if decimals else None
