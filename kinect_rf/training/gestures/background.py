"""The counter-examples that every training includes: tracks of synthetic everyday motion.

`python -m kinect_rf.training.gestures.background` renders and tracks them again.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from kinect_rf.detector import Detector
from kinect_rf.files import DATA_DIRECTORY, write_atomically
from kinect_rf.gestures.body_frame import TICK_RATE_HZ
from kinect_rf.gestures.hough import NO_GESTURE
from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.motions.base import Motion, MotionState
from kinect_rf.synth.pose_parameters import WRIST, PoseParameters
from kinect_rf.synth.scripted_actor import ScriptedActor
from kinect_rf.training.gestures.examples import Example
from kinect_rf.training.gestures.tracks import track_performer

BACKGROUND_PATH = DATA_DIRECTORY / "gestures.npz"
SEED = 16
EVERYDAY_TAKE_COUNT, RANDOM_TAKE_COUNT = 24, 16
TAKE_DURATION_S = 30
QUANTIZATION_M = 0.005


def _sample_floor_point(rng: np.random.Generator) -> tuple[float, float, float]:
    distance_m = rng.uniform(1.9, 3.9)
    return rng.uniform(-0.35, 0.35) * distance_m, 0, -distance_m


def sample_scene(rng: np.random.Generator, actor: ScriptedActor) -> AnimatedScene:
    """Put `actor` in a room, with a camera at a sampled height that is aimed at them."""
    height_m = rng.uniform(0.7, 2.0)
    pitch_deg = float(np.degrees(np.arctan2(height_m - 1.05, 2.8)))
    view = replace(clip.VIEW, height_m=height_m, pitch_deg=pitch_deg)
    return AnimatedScene(int(rng.integers(2**31)), view, [actor], furnished=rng.random() < 0.5)


def sample_everyday_actor(rng: np.random.Generator, duration_s: float) -> ScriptedActor:
    """Script at least `duration_s` of walking, turning and idling, which may end seated."""
    actor = ScriptedActor(rng, _sample_floor_point(rng), rng.uniform(-180, 180))
    sit_down_s = rng.uniform(0.4, 2.5) * duration_s
    while actor.duration_s < min(duration_s, sit_down_s):
        if rng.random() < 0.6:
            actor.add_motion(motions.sample_walk, [_sample_floor_point(rng) for _ in range(2)])
        if rng.random() < 0.6:
            actor.add_motion(motions.sample_turn, rng.normal(0, 45))
        actor.add_motion(motions.sample_idle)
    if actor.duration_s < duration_s:
        actor.add_motion(motions.sample_sit_down)
    while actor.duration_s < duration_s:
        actor.add_motion(motions.sample_idle)
    return actor


def sample_random_arm_motion(state: MotionState) -> Motion:
    """Move one wrist or both through random points, so that not every arm movement is a gesture."""
    rng = state.rng
    times_s = np.cumsum([0, *rng.uniform(0.3, 1.0, rng.integers(2, 7))])
    wrists = rng.uniform((-0.4, -0.8, 0.15), (1, 1, 0.9), (len(times_s), 2, 3))
    for index in np.flatnonzero(rng.random(len(times_s) - 1) < 0.25):
        wrists[index + 1] = wrists[index]
    mode = rng.choice(["left", "right", "symmetric", "independent"])
    if mode == "symmetric":
        wrists[:, 1] = wrists[:, 0]
    elif mode != "independent":
        resting_row = int(mode == "left")
        wrists[:, resting_row] = state.pose.arms[resting_row, WRIST]
    interpolate_wrists = PchipInterpolator(times_s, wrists)

    def compute_pose(time_s: float) -> PoseParameters:
        arms = state.pose.arms.copy()
        arms[:, WRIST] = interpolate_wrists(max(time_s - 0.6, 0))
        return state.pose._replace(arms=arms)

    return Motion(compute_pose, times_s[-1], 0.6, ("random_arm_motion",))


def _sample_actors(rng: np.random.Generator) -> Iterator[ScriptedActor]:
    for _ in range(EVERYDAY_TAKE_COUNT):
        yield sample_everyday_actor(rng, TAKE_DURATION_S)
    for _ in range(RANDOM_TAKE_COUNT):
        actor = ScriptedActor(rng, _sample_floor_point(rng), rng.normal(0, 25))
        while actor.duration_s < TAKE_DURATION_S:
            actor.add_motion(sample_random_arm_motion)
            actor.add_motion(motions.sample_idle, rng.uniform(0.05, 0.5), "resting")
        yield actor


def write_background() -> None:
    """Render each take, track it with the bundled model, and write BACKGROUND_PATH."""
    rng, detector = np.random.default_rng(SEED), Detector()
    times_s = (np.arange(TAKE_DURATION_S * TICK_RATE_HZ) / TICK_RATE_HZ).tolist()
    segments = []
    for actor in _sample_actors(rng):
        frames = (labelled.frame for labelled in sample_scene(rng, actor).render_frames(times_s))
        segments += [
            poses for poses in track_performer(frames, detector) if len(poses) > TICK_RATE_HZ
        ]
    positions = np.round(np.concatenate(segments) / QUANTIZATION_M).astype(np.int16)
    with write_atomically(BACKGROUND_PATH) as path:
        np.savez_compressed(
            path,
            position_deltas=np.diff(positions, axis=0, prepend=np.int16(0)),
            tick_counts=[len(poses) for poses in segments],
        )


def load_background() -> list[Example]:
    """Return a counter-example for each stored track."""
    with np.load(BACKGROUND_PATH) as arrays:
        positions = QUANTIZATION_M * np.cumsum(arrays["position_deltas"], axis=0)
        boundaries = np.cumsum(arrays["tick_counts"])[:-1]
    return [Example(NO_GESTURE, poses) for poses in np.split(positions, boundaries)]


if __name__ == "__main__":
    write_background()
