"""`ActivityRecognizer`: the floor of one stream, and the posture and gestures of its tracks."""

import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinect_rf.geometry import Plane, Ray
from kinect_rf.gestures.body_frame import TICK_RATE_HZ
from kinect_rf.gestures.built_in import BUILT_IN_GESTURES, POINTING
from kinect_rf.gestures.floor import estimate_floor
from kinect_rf.gestures.hough import EMPTY_FOREST, NO_GESTURE, HoughForest
from kinect_rf.gestures.model_file import load_gestures
from kinect_rf.gestures.pointing import find_target_range
from kinect_rf.gestures.posture import POSTURES
from kinect_rf.gestures.track import advance_track, create_track_state
from kinect_rf.skeleton import JOINT_COUNT, Skeleton
from kinect_rf.stages.view import DepthView

FLOOR_PERIOD_S, STATIC_FLOOR_PERIOD_S = 0.3, 0.6
MAX_STATIC_CHANGE = 0.02  # the distance between two planes' (nx, ny, nz, offset)
FLOOR_TIMEOUT_S = 2.0
MAX_GAP_S = 0.6  # a track that is not updated for longer starts again

_POSTURE_NAMES = (*POSTURES, None)


class Activity(NamedTuple):
    posture: str | None
    gestures: dict[str, float]
    """The score of each gesture in progress."""
    pointing: Ray | None


class GestureEvent(NamedTuple):
    """A peak of the Hough forest's votes. `end_s` is a prediction until it has passed."""

    name: str
    start_s: float
    end_s: float
    score: float


class _Track:
    __slots__ = ("arms", "forest_arrays", "skeleton", "stamp_s", "states")

    def __init__(self, forest: HoughForest, skeleton: Skeleton, stamp_s: float) -> None:
        self.states, self.arms = create_track_state(stamp_s)
        self.forest_arrays = None
        if forest.names:
            self.forest_arrays = (
                forest.nodes,
                forest.roots,
                forest.leaves,
                forest.create_accumulator(),
            )
        self.skeleton, self.stamp_s = skeleton, stamp_s


class ActivityRecognizer:
    """The state of one stream. All coordinates are in metres, in the upright optical frame.

    `gestures` is a file from `kinect-rf train-gestures`, or None for only the built-in gestures.
    """

    def __init__(self, gestures: str | os.PathLike[str] | HoughForest | None = None) -> None:
        if isinstance(gestures, str | os.PathLike):
            gestures = load_gestures(Path(gestures).expanduser())
        self._forest = gestures or EMPTY_FOREST
        self._tracks: dict[int, _Track] = {}
        self.floor: Plane | None = None
        """The latest estimate. `update_track` may revise it, on the evidence of a new track."""
        self._plane, self._floor_period_s = np.zeros(4), FLOOR_PERIOD_S
        self._floor_attempt_stamp_s = self._floor_stamp_s = -math.inf
        if gestures:  # a forest has its own kernels, which must not compile during a frame
            self.warm_up()

    def update_floor(self, view: DepthView, stamp_s: float) -> Plane | None:
        """Return the floor at `stamp_s`. Only a few calls a second estimate it from `view`."""
        if not 0 <= stamp_s - self._floor_attempt_stamp_s < self._floor_period_s:
            self._estimate_floor(view, stamp_s)
        return self.floor

    def update_track(
        self, track_id: int, skeleton: Skeleton, view: DepthView, stamp_s: float
    ) -> Activity:
        """Add the `skeleton` of a visible track at `stamp_s`, and return its activity."""
        if len(skeleton.positions) != JOINT_COUNT:
            return Activity(None, {}, None)
        track, forest = self._tracks.get(track_id), self._forest
        if track is None or not 0 <= stamp_s - track.stamp_s <= MAX_GAP_S:
            track = self._tracks[track_id] = _Track(forest, skeleton, stamp_s)
            if len(self._tracks) == 1:  # the first person can tell a floor from a table or a wall
                self._estimate_floor(view, stamp_s)
        track.skeleton, track.stamp_s = skeleton, stamp_s
        posture, active_mask, custom_gesture, custom_score = advance_track(
            track.states,
            track.arms,
            skeleton.positions,
            skeleton.scores,
            skeleton.visible,
            float(stamp_s),
            self._plane,
            track.forest_arrays,
        )
        gestures, ray = {}, None
        if active_mask:
            scores = track.states["built_in"]["scores"][0].tolist()
            for index, name in enumerate(BUILT_IN_GESTURES):
                if active_mask >> index & 1:
                    gestures[name] = scores[index]
            if active_mask >> POINTING & 1:
                ray = self._cast_ray(track, view)
        if custom_gesture != NO_GESTURE:
            gestures[forest.names[custom_gesture]] = custom_score
        return Activity(_POSTURE_NAMES[posture], gestures, ray)

    def get_event(self, track_id: int) -> GestureEvent | None:
        """Return the custom gesture that is in progress on a track, with its start and end."""
        state = self._tracks[track_id].states[0]
        gesture, centre_tick, duration_ticks, score = state["peak"].item()
        if gesture == NO_GESTURE:
            return None
        start_s = float(state["start_stamp_s"]) + (centre_tick - duration_ticks / 2) / TICK_RATE_HZ
        end_s = start_s + duration_ticks / TICK_RATE_HZ
        return GestureEvent(self._forest.names[gesture], start_s, end_s, score)

    def remove_track(self, track_id: int) -> None:
        """Discard the state of a track, if it has any."""
        self._tracks.pop(track_id, None)

    def warm_up(self) -> None:
        """Compile or load every kernel. The stream's state is unchanged."""
        recognizer = ActivityRecognizer()
        recognizer._forest = self._forest
        view = DepthView.from_image(np.zeros((8, 8), np.uint16), (8.0, 8.0, 4.0, 4.0))
        skeleton = Skeleton(
            np.ones((JOINT_COUNT, 3)), np.ones(JOINT_COUNT), np.ones(JOINT_COUNT, bool)
        )
        recognizer.update_track(0, skeleton, view, 0.0)
        recognizer._cast_ray(recognizer._tracks[0], view)

    def _estimate_floor(self, view: DepthView, stamp_s: float) -> None:
        skeletons = [
            track.skeleton
            for track in self._tracks.values()
            if abs(stamp_s - track.stamp_s) <= MAX_GAP_S
        ]
        poses = np.empty((len(skeletons), JOINT_COUNT, 3))
        visible = np.empty((len(skeletons), JOINT_COUNT), bool)
        for index, skeleton in enumerate(skeletons):
            poses[index], visible[index] = skeleton.positions, skeleton.visible
        self._floor_attempt_stamp_s, previous_plane = stamp_s, self._plane.tolist()
        if estimate_floor(view.depth_mm, view.intrinsics, poses, visible, self._plane):
            x, y, z, offset = self._plane.tolist()
            self.floor, self._floor_stamp_s = Plane((x, y, z), offset), stamp_s
        elif self.floor and not (
            self._plane[3] and 0 <= stamp_s - self._floor_stamp_s < FLOOR_TIMEOUT_S
        ):
            self.floor, self._plane[:] = None, 0
        is_static = math.dist(self._plane.tolist(), previous_plane) < MAX_STATIC_CHANGE
        self._floor_period_s = STATIC_FLOOR_PERIOD_S if is_static else FLOOR_PERIOD_S

    def _cast_ray(self, track: _Track, view: DepthView) -> Ray:
        ray = track.states["built_in"]["ray"][0]
        (x, y, z), (dx, dy, dz) = ray["origin"].tolist(), ray["direction"].tolist()
        origin, direction = (x, y, z), (dx, dy, dz)
        range_m = find_target_range(origin, direction, view.depth_mm, view.intrinsics, self._plane)
        if range_m == math.inf:
            return Ray(origin, direction)
        return Ray(origin, direction, (x + range_m * dx, y + range_m * dy, z + range_m * dz))
