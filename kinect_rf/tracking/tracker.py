"""`Tracker`: ids and smoothing for people who were detected frame by frame."""

import itertools
import math
from dataclasses import replace

import numpy as np

from kinect_rf.people import Part, Person
from kinect_rf.tracking.association import match_greedily, validate_stamp
from kinect_rf.tracking.filters import OneEuroFilter

TRACK_TIMEOUT_S = 1.0
GATE_M, GATE_M_PER_S = 0.45, 1.2  # around a head's predicted position; it widens while unseen


class Tracker:
    """Follows people by their heads. Ids start at 1 and are never reused."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._filters_by_id: dict[int, dict[str, OneEuroFilter]] = {}

    def update(self, people: list[Person], stamp_s: float) -> list[Person]:
        """Return `Result.people` in the same order, each with an `id` and smoothed parts.

        A stamp that goes back, as when a bag loops, ends every track.
        """
        validate_stamp(stamp_s)
        self._filters_by_id = {
            track_id: filters
            for track_id, filters in self._filters_by_id.items()
            if 0 <= stamp_s - filters["head"].stamp_s <= TRACK_TIMEOUT_S
        }
        heads = {track_id: filters["head"] for track_id, filters in self._filters_by_id.items()}
        predictions = {track_id: _predict_state(head, stamp_s) for track_id, head in heads.items()}
        id_by_index = match_greedily(
            (distance_m, index, track_id)
            for index, person in enumerate(people)
            if person.head and person.head.xyz
            for track_id, (position, _) in predictions.items()
            if (distance_m := math.dist(person.head.xyz, position[0]))
            <= GATE_M + GATE_M_PER_S * (stamp_s - heads[track_id].stamp_s)
        )
        tracked = [
            self._update_track(id_by_index.get(index), person, stamp_s)
            for index, person in enumerate(people)
        ]
        if 2 <= len(id_by_index) < len(heads):
            innovations = [
                _predict_state(heads[track_id], stamp_s) - predictions[track_id]
                for track_id in id_by_index.values()
            ]
            _compensate_ego_motion(list(heads.values()), np.median(innovations, axis=0), stamp_s)
        return tracked

    def _update_track(self, track_id: int | None, person: Person, stamp_s: float) -> Person:
        if person.head is None:
            return person
        if person.head.xyz is None:  # a mask model finds one person, with no 3D
            return replace(person, id=1)
        track_id = track_id or next(self._ids)
        previous, filters, parts = self._filters_by_id.get(track_id, {}), {}, {}
        for name, part in person.parts():
            position = np.array([part.xyz], float)
            filters[name] = previous.get(name) or OneEuroFilter(position, stamp_s)
            parts[name] = move_part(part, *filters[name].update(position, stamp_s)[0].tolist())
        self._filters_by_id[track_id] = filters
        return replace(person, **parts, id=track_id)  # type: ignore[arg-type]


def move_part(part: Part, x: float, y: float, z: float) -> Part:
    """Return `part` with its centre, and so its bounds, moved to (x, y, z) metres."""
    if bounds := part.bounds:
        dx, dy, dz = x - part.xyz[0], y - part.xyz[1], z - part.xyz[2]
        x0, y0, z0, x1, y1, z1 = bounds
        bounds = x0 + dx, y0 + dy, z0 + dz, x1 + dx, y1 + dy, z1 + dz
    return Part(part.box, (x, y, z), part.score, bounds, part.spread, part.orientation)


def _predict_state(head: OneEuroFilter, stamp_s: float) -> np.ndarray:
    return np.array([head.predict_positions(stamp_s), head.velocities])


def _compensate_ego_motion(
    heads: list[OneEuroFilter], innovation: np.ndarray, stamp_s: float
) -> None:
    """An `innovation` that several tracks share is the camera's motion, and moves hidden ones too."""
    shift, velocity_change = innovation
    for head in heads:
        if head.stamp_s < stamp_s:
            head.positions = head.positions + shift + velocity_change * (head.stamp_s - stamp_s)
            head.velocities += velocity_change
