"""Detect, then follow: refine each track's pose in every frame, and search a few times a second."""

import itertools
import math

import numpy as np

from kinect_rf.detection import heads, poses, search
from kinect_rf.detection.body import ACCURATE, PART_JOINTS, Body, create_body
from kinect_rf.detection.parts import measure_part
from kinect_rf.detection.people import is_part_reported, select_bodies
from kinect_rf.forest import Model
from kinect_rf.settings import Settings
from kinect_rf.stages.lying import LYING_CASCADE, LYING_POSE_CLASSIFIER
from kinect_rf.stages.pose import MEAN_POSE_MM, POSE_CLASSIFIER, TRACKING_CASCADE
from kinect_rf.stages.stage import compute_probability
from kinect_rf.stages.view import DepthView
from kinect_rf.tracking.association import match_greedily
from kinect_rf.tracking.filters import OneEuroFilter
from kinect_rf.tracking.track import (
    PELVIS,
    CameraFrames,
    Track,
    extrapolate_pose,
    get_world_pelvis,
    measure_max_displacement,
)

TRACK_TIMEOUT_S = 5.0  # 3 s of occlusion, and the partly hidden moments on either side
MAX_FOLLOWING_GAP_S = 0.25  # after a longer gap between frames, everyone is detected anew
SEARCH_PERIOD_S = 0.19  # just under 6 frames at 30 Hz, and 3 at 15 Hz
CONFIRMATION_TIMEOUT_S = 1.0  # a track whose score stays below the detection threshold is lost
# After a frame whose joints were all this close to their prediction, the first stage is skipped.
STEADY_INNOVATION_MM = 50
REJECTION_TIMEOUT_S = 1.0  # clutter that was clearly rejected is not examined again for this long
# A doubtful pose that is tilted further from the image's vertical gets the last lying stages.
MAX_UPRIGHT_TILT_DEG, LYING_STAGE_COUNT = 35, 6
MAX_JUMP_MM = 400  # of the pelvis from its prediction; a larger one is onto someone else
# How often hands are voted for again: after one has moved or while it is uncertain, and otherwise.
MIN_VOTING_PERIOD_S, MAX_VOTING_PERIOD_S = 0.19, 0.99
MAX_HAND_TRAVEL_MM, MIN_HAND_ACCURACY = 70, 0.7
MAX_ACCURACY_DROP = 0.15  # of a hand between two frames; a larger one triggers a vote at once
MEASUREMENT_PERIOD_S = 0.19  # of a part's box, bounds and orientation, which move with its joint


class Follower:
    """Keeps the tracks of one stream. Ids start at 1 and are never reused."""

    def __init__(self) -> None:
        self.tracks: dict[int, Track] = {}
        self._ids = itertools.count(1)
        self._stamp_s = self._head_search_s = -math.inf
        self._is_anchor_search_due = False
        self._rejections: list[tuple[float, search.Rejections]] = []

    def remove_expired_tracks(self, stamp_s: float, remove_all: bool) -> list[int]:
        """End the tracks that timed out, or all of them, and return their ids."""
        remove_all = remove_all or stamp_s < self._stamp_s
        if remove_all:
            self._stamp_s = -math.inf
        track_ids = [
            track.id
            for track in self.tracks.values()
            if remove_all or stamp_s - track.kalman.stamp_s > TRACK_TIMEOUT_S
        ]
        for track_id in track_ids:
            del self.tracks[track_id]
        return track_ids

    def update(
        self,
        model: Model,
        view: DepthView,
        settings: Settings,
        frames: CameraFrames,
        stamp_s: float,
    ) -> list[Track]:
        """Update the tracks from a downsampled `view`. Return the visible ones, nearest first."""
        can_follow, self._stamp_s = stamp_s - self._stamp_s <= MAX_FOLLOWING_GAP_S, stamp_s
        previous = [track for track in self.tracks.values() if track.is_visible]
        followed: list[Track] = []
        for track in sorted(previous, key=lambda track: -track.body.score):
            track.is_visible = can_follow and _follow_track(
                model, view, settings, track, followed, stamp_s
            )
            followed += [track] * track.is_visible

        is_lost = not can_follow or len(followed) < len(previous)
        detections = self._search(model, view, settings, followed, is_lost, stamp_s)
        if detections is None:  # the frame has time to spare
            _vote_for_hands(model, view, followed, stamp_s)
        else:
            followed += self._assign_detections(detections, frames, stamp_s)

        track_by_body = {id(track.body): track for track in followed}
        selected = [
            track_by_body.pop(id(body))
            for body in select_bodies([each.body for each in followed], settings)
        ]
        for track in track_by_body.values():  # out of range, or too many
            del self.tracks[track.id]
        return selected

    def _search(
        self,
        model: Model,
        view: DepthView,
        settings: Settings,
        followed: list[Track],
        is_lost: bool,
        stamp_s: float,
    ) -> list[Body] | None:
        """Search for heads and, half a period later, for bodies; both at once after a loss."""
        elapsed_s = stamp_s - self._head_search_s
        searches_heads = is_lost or elapsed_s >= SEARCH_PERIOD_S
        searches_anchors = is_lost or (
            self._is_anchor_search_due and elapsed_s >= SEARCH_PERIOD_S / 2
        )
        if not (searches_heads or searches_anchors):
            return None
        known, detections = [track.body for track in followed], []
        scan = heads.scan_view(view, int(1000 * settings.max_range_m))
        self._rejections = [
            pair
            for pair in self._rejections
            if not is_lost and stamp_s - pair[0] < REJECTION_TIMEOUT_S
        ]
        rejections = search.Rejections([], [])
        if searches_heads:
            self._head_search_s, self._is_anchor_search_due = stamp_s, True
            skipped_mm = [body.pose_mm[0].tolist() for body in known]
            skipped_mm += [skull for _, each in self._rejections for skull in each.skulls_mm]
            candidates = heads.find_heads(model, view, scan, skipped_mm)
            detections = search.search_heads(model, view, settings, candidates, known, rejections)
        if searches_anchors:
            self._is_anchor_search_due = False
            skipped_mm = [anchor for _, each in self._rejections for anchor in each.anchors_mm]
            detections += search.search_anchors(
                model, view, settings, scan, known + detections, skipped_mm, rejections
            )
        self._rejections.append((stamp_s, rejections))
        return detections

    def _assign_detections(
        self, bodies: list[Body], frames: CameraFrames, stamp_s: float
    ) -> list[Track]:
        """Continue an occluded track with each body, or start one."""
        id_by_index = match_greedily(
            (cost, index, track.id)
            for index, body in enumerate(bodies)
            for track in self.tracks.values()
            if not track.is_visible
            if (cost := track.measure_gated_distance(get_world_pelvis(body, frames), stamp_s))
            is not None
        )
        tracks = []
        for index, body in enumerate(bodies):
            if track_id := id_by_index.get(index):
                self.tracks[track_id].restart(body, stamp_s)
            else:
                track_id = next(self._ids)
                self.tracks[track_id] = Track(track_id, body, frames, stamp_s)
            tracks.append(self.tracks[track_id])
        return tracks


def _follow_track(
    model: Model,
    view: DepthView,
    settings: Settings,
    track: Track,
    others: list[Track],
    stamp_s: float,
) -> bool:
    """Refine and verify the track's pose in this frame. Return whether it is still a person."""
    predicted_mm = track.predict_pose(stamp_s)
    is_steady = track.innovation_mm < STEADY_INNOVATION_MM
    pose_mm = poses.run_cascade(TRACKING_CASCADE[is_steady:], model, view, predicted_mm)
    poses.centre_hands(model, view, pose_mm, track.body.back_facing_logit)
    track.innovation_mm = measure_max_displacement(pose_mm, predicted_mm)
    logit, thresholds = (
        POSE_CLASSIFIER.infer(model, view, pose_mm),
        POSE_CLASSIFIER.get_thresholds(model),
    )
    if logit < thresholds["confirmation_logit"] and _is_trunk_tilted(pose_mm):
        lying_mm = poses.run_cascade(LYING_CASCADE[-LYING_STAGE_COUNT:], model, view, pose_mm)
        if (lying_logit := LYING_POSE_CLASSIFIER.infer(model, view, lying_mm)) > logit:
            pose_mm, logit = lying_mm, lying_logit
    score = compute_probability(logit)
    if logit >= thresholds["confirmation_logit"] and score >= settings.head_threshold:
        track.confirmed_s = stamp_s
    if (
        logit < thresholds["min_tracking_logit"]
        or stamp_s - track.confirmed_s > CONFIRMATION_TIMEOUT_S
        or math.dist(pose_mm[PELVIS].tolist(), predicted_mm[PELVIS].tolist()) > MAX_JUMP_MM
    ):
        return False
    body = create_body(model, view, pose_mm, score, track.body)
    if any(body.overlaps(other.body) for other in others):
        return False
    if _has_lost_hand(track.body, body):
        body, track.voted_s = search.refine_hands(model, view, body), stamp_s
    track.body = body
    return True


def _is_trunk_tilted(pose_mm: np.ndarray) -> bool:
    x, y, z = (pose_mm[PELVIS] - pose_mm[0]).tolist()
    return math.degrees(math.atan2(math.hypot(x, z), y)) > MAX_UPRIGHT_TILT_DEG


def _has_lost_hand(previous: Body, body: Body) -> bool:
    """Return whether a hand's accuracy has dropped sharply, as when it outruns the cascade."""
    return any(
        previous.joint_probabilities.item(joint, ACCURATE)
        - body.joint_probabilities.item(joint, ACCURATE)
        > MAX_ACCURACY_DROP
        for joint in PART_JOINTS[1:]
    )


def _vote_for_hands(model: Model, view: DepthView, tracks: list[Track], stamp_s: float) -> None:
    """Vote again for the hands of the most overdue track."""
    for track in sorted(tracks, key=lambda track: track.voted_s):
        if stamp_s - track.voted_s >= MIN_VOTING_PERIOD_S and _needs_votes(track, stamp_s):
            track.body = search.refine_hands(model, view, track.body)
            track.voted_s, track.voted_offsets_mm = stamp_s, track.get_hand_offsets()
            return


def _needs_votes(track: Track, stamp_s: float) -> bool:
    probabilities = track.body.joint_probabilities[poses.HAND_JOINTS].tolist()
    return (
        stamp_s - track.voted_s >= MAX_VOTING_PERIOD_S
        or any(
            accurate < MIN_HAND_ACCURACY and visible > 0.3 for accurate, visible in probabilities
        )
        or measure_max_displacement(track.get_hand_offsets(), track.voted_offsets_mm)
        > MAX_HAND_TRAVEL_MM
    )


def measure_parts(
    model: Model, view: DepthView, settings: Settings, track: Track, stamp_s: float
) -> None:
    """Measure the parts that have just appeared, and at most one that is due, at full resolution."""
    can_refresh = True
    for index in range(len(PART_JOINTS)):
        if not is_part_reported(track.body, index, settings):
            track.parts[index] = None
            continue
        is_due = can_refresh and stamp_s - track.measured_s[index] >= MEASUREMENT_PERIOD_S
        if is_due or track.parts[index] is None:
            measurement, can_refresh = measure_part(model, view, track.body, index), False
            if measurement:
                track.parts[index], track.measured_s[index] = measurement.part, stamp_s
            elif stamp_s - track.measured_s[index] >= 2 * MEASUREMENT_PERIOD_S:
                track.parts[index] = None


def warm_up_tracking() -> None:
    """Run the kernels that only tracking uses, so that the first person does not stall a robot."""
    joint_filter = OneEuroFilter(np.zeros(MEAN_POSE_MM.shape), 0.0)
    joint_filter.update(joint_filter.positions, 1.0)
    measure_max_displacement(MEAN_POSE_MM, MEAN_POSE_MM)
    poses.shift_hands(MEAN_POSE_MM.copy(), np.zeros((2, 3), np.float32))
    extrapolate_pose(MEAN_POSE_MM, joint_filter.velocities, 1.0)
