"""Match detections to tracks."""

import math
from collections.abc import Iterable

from kinect_rf.errors import SettingError

MAX_STAMP_S = 1e11  # the year 5138; Unix time in milliseconds is larger


def match_greedily(pairs: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    """Take (cost, detection index, track id) pairs, cheapest first. Return index -> id."""
    id_by_index: dict[int, int] = {}
    for _, index, track_id in sorted(pairs):
        if index not in id_by_index and track_id not in id_by_index.values():
            id_by_index[index] = track_id
    return id_by_index


def validate_stamp(stamp_s: float) -> None:
    """Reject a stamp that cannot be in seconds."""
    if not math.fabs(stamp_s) < MAX_STAMP_S:
        raise SettingError(
            f"stamp_s must be a finite number of seconds below {MAX_STAMP_S:g}; got {stamp_s:g}. "
            "Divide nanoseconds by 1e9, and milliseconds by 1e3"
        )
