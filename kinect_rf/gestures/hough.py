"""The Hough forest: at each tick, each tree votes for a gesture and for the time of its centre.

Votes accumulate in a ring of time bins for each gesture, and the highest peak is the event.
"""

from typing import NamedTuple

import numpy as np

from kinect_rf.gestures.features import HISTORY_SIZE, get_row_start
from kinect_rf.jit import register_subroutine

NO_GESTURE = -1
BIN_TICKS, BIN_COUNT = 4, 32
MAX_DURATION_TICKS = 80
MAX_OFFSET_TICKS = 48
KERNEL_RADIUS_BINS = 3
MIN_PEAK_WEIGHT = 3.0  # in ticks of unanimous votes
END_MARGIN_TICKS = 5

# The left child follows its parent. A negative `right_child` is the complement of a leaf index.
NODE = np.dtype(
    [("minuend", "u2"), ("subtrahend", "u2"), ("threshold", "f4"), ("right_child", "i4")]
)
# `centre_offset` is the time from the vote to the gesture's centre. It and `duration` are in ticks.
LEAF = np.dtype([("gesture", "i2"), ("centre_offset", "i1"), ("duration", "u1"), ("weight", "f4")])
VOTE_BIN = np.dtype([("weight", "f4"), ("weighted_duration", "f4")])
PEAK = np.dtype(
    [("gesture", "i8"), ("centre_tick", "f8"), ("duration_ticks", "f8"), ("score", "f8")]
)


class HoughForest(NamedTuple):
    names: tuple[str, ...]
    nodes: np.ndarray
    """NODE records."""
    roots: np.ndarray
    """The int32 index of each tree's first node."""
    leaves: np.ndarray
    """LEAF records."""

    def create_accumulator(self) -> np.ndarray:
        """Return the empty (BIN_COUNT, gestures) VOTE_BIN records of one track."""
        return np.zeros((BIN_COUNT, len(self.names)), VOTE_BIN)


EMPTY_FOREST = HoughForest((), np.empty(0, NODE), np.empty(0, np.int32), np.empty(0, LEAF))


@register_subroutine
def find_leaves(nodes: np.ndarray, roots: np.ndarray, history: np.ndarray, tick: int) -> np.ndarray:
    """Return the leaf index that each tree reaches on the channel `history` at `tick`."""
    cursors, start = roots.copy(), get_row_start(tick)
    pending, pending_count = np.arange(len(roots)), len(roots)
    while pending_count:  # one level of every tree at a time, so that cache misses overlap
        remaining_count = 0
        for slot in range(pending_count):
            tree = pending[slot]
            node = nodes[cursors[tree]]
            minuend = history[(start + node["minuend"]) & (HISTORY_SIZE - 1)]
            subtrahend = history[(start + node["subtrahend"]) & (HISTORY_SIZE - 1)]
            is_split = node["right_child"] >= 0
            is_left = is_split & (minuend - subtrahend <= node["threshold"])
            cursors[tree] = node["right_child"] + is_left * (
                cursors[tree] + 1 - node["right_child"]
            )
            pending[remaining_count] = tree
            remaining_count += is_split
        pending_count = remaining_count
    for tree in range(len(cursors)):
        cursors[tree] = ~cursors[tree]
    return cursors


@register_subroutine
def add_votes(accumulator: np.ndarray, leaves: np.ndarray, indices: np.ndarray, tick: int) -> None:
    """Add the votes of `leaves[indices]` at `tick`.

    Their total weight is about the squared probability of any gesture. It is divided among the
    gestures by their squared probabilities, so that doubt between two of them loses no weight.
    """
    if tick % BIN_TICKS == 0:  # the oldest bin becomes the furthest in the future
        for cell in accumulator[(tick // BIN_TICKS + BIN_COUNT // 2) % BIN_COUNT]:
            cell["weight"] = cell["weighted_duration"] = 0
    probabilities = np.zeros(accumulator.shape[1])
    for index in indices:
        if leaves[index]["gesture"] != NO_GESTURE:
            probabilities[leaves[index]["gesture"]] += leaves[index]["weight"] / len(indices)
    total = squared_total = 0.0
    for probability in probabilities:
        total, squared_total = total + probability, squared_total + probability**2
    scale = total**2 / max(squared_total, 1e-12) / len(indices)
    for index in indices:
        leaf = leaves[index]
        if leaf["gesture"] == NO_GESTURE:
            continue
        weight = leaf["weight"] * probabilities[leaf["gesture"]] * scale
        centre_bin = (tick + leaf["centre_offset"]) // BIN_TICKS
        for offset in range(-KERNEL_RADIUS_BINS, KERNEL_RADIUS_BINS + 1):
            cell = accumulator[(centre_bin + offset) % BIN_COUNT, leaf["gesture"]]
            kernel_weight = weight * (1 - (offset / (KERNEL_RADIUS_BINS + 1)) ** 2)
            cell["weight"] += kernel_weight
            cell["weighted_duration"] += kernel_weight * leaf["duration"]


@register_subroutine
def update_peak(peak: np.record, accumulator: np.ndarray, tick: int) -> None:
    """Write the gesture in progress at `tick`, or NO_GESTURE, to the PEAK record `peak`.

    A gesture is in progress from its centre, when half of its votes are in, until its end.
    """
    best_weight, best_gesture, best_bin = np.float32(MIN_PEAK_WEIGHT), NO_GESTURE, 0
    last_bin = tick // BIN_TICKS + BIN_COUNT // 2
    for time_bin in range(last_bin - BIN_COUNT + 1, last_bin + 1):
        cells = accumulator[time_bin % BIN_COUNT]
        for gesture in range(len(cells)):
            if cells[gesture]["weight"] > best_weight:
                best_weight, best_gesture, best_bin = cells[gesture]["weight"], gesture, time_bin
    peak["gesture"] = NO_GESTURE
    centre_tick = (best_bin + 0.5) * BIN_TICKS - 0.5
    if best_gesture == NO_GESTURE or tick < centre_tick:
        return
    duration = accumulator[best_bin % BIN_COUNT, best_gesture]["weighted_duration"] / best_weight
    peak["gesture"], peak["centre_tick"], peak["duration_ticks"] = (
        best_gesture,
        centre_tick,
        duration,
    )
    peak["score"] = best_weight / (best_weight + MIN_PEAK_WEIGHT)
    if tick >= centre_tick + duration / 2 + END_MARGIN_TICKS:
        # Non-maximum suppression: the votes for any centre within this event are spent.
        for time_bin in range(last_bin - BIN_COUNT + 1, (tick - END_MARGIN_TICKS) // BIN_TICKS + 1):
            for cell in accumulator[time_bin % BIN_COUNT]:
                cell["weight"] = cell["weighted_duration"] = 0
