"""Extract the performer's skeleton track from a sequence of frames."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kinect_rf.detector import Detector
from kinect_rf.frame import Frame
from kinect_rf.gestures.body_frame import PELVIS, TICK_RATE_HZ
from kinect_rf.gestures.recognizer import MAX_GAP_S
from kinect_rf.pipeline import Pipeline
from kinect_rf.skeleton import JOINT_COUNT

MAX_FRAGMENT_DISTANCE_M = 0.5

type Track = dict[float, np.ndarray]
"""Stamp in seconds -> (joints, 3) positions in metres."""


def interpolate_poses(poses: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the (n, joints, 3) `poses` at fractional `indices`, which are clamped to the range."""
    indices = np.clip(indices, 0, len(poses) - 1)
    lower = indices.astype(int)
    weights = (indices - lower)[:, None, None]
    return poses[lower] * (1 - weights) + poses[np.minimum(lower + 1, len(poses) - 1)] * weights


def resample_track(track: Track) -> list[np.ndarray]:
    """Return a (ticks, joints, 3) array for each segment of `track` that has no long gap."""
    stamps_s = np.array(sorted(track))
    segments = []
    for segment_s in np.split(stamps_s, np.flatnonzero(np.diff(stamps_s) > MAX_GAP_S) + 1):
        times = (segment_s - segment_s[0]) * TICK_RATE_HZ
        indices = np.interp(np.arange(int(times[-1] + 0.01) + 1), times, np.arange(len(times)))
        segments.append(interpolate_poses(np.array([track[stamp] for stamp in segment_s]), indices))
    return segments


def track_performer(frames: Iterable[Frame], detector: Detector) -> list[np.ndarray]:
    """Return the resampled segments of the person who is nearest for longest, if there is one."""
    pipeline = Pipeline(detector)
    # The recognizer runs on unmirrored skeletons. Its features do not depend on the rotation.
    handedness = (-1 if detector.settings.mirrored else 1, 1, 1)
    tracks: dict[int | None, Track] = defaultdict(dict)
    for frame in frames:
        stamp_s = frame.stamp_ns / 10**9
        for person in pipeline.process(frame.depth_mm, frame.camera, stamp_s).everyone:
            if len(person.joints) == JOINT_COUNT:
                tracks[person.id][stamp_s] = person.joints.positions * handedness
    if not tracks:
        return []
    performer, *others = sorted(tracks.values(), key=_compute_prominence, reverse=True)
    for fragment in others:
        if _is_continuation(performer, fragment):
            performer |= fragment
    return resample_track(performer)


def _compute_prominence(track: Track) -> float:
    return sum(1 / float(pose[PELVIS] @ pose[PELVIS]) for pose in track.values())


def _is_continuation(track: Track, fragment: Track) -> bool:
    """Whether `fragment` is the same person as `track`, under another id."""
    if not track.keys().isdisjoint(fragment):
        return False
    endpoint_s = min(fragment) if min(fragment) > min(track) else max(fragment)
    nearest_s = min(track, key=lambda stamp_s: abs(stamp_s - endpoint_s))
    distance_m = np.linalg.norm(track[nearest_s][PELVIS] - fragment[endpoint_s][PELVIS])
    return bool(distance_m < MAX_FRAGMENT_DISTANCE_M)
