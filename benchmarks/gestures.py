"""Gestures, postures and pointing on rendered takes that nothing was trained on, and their cost."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import common
from kinect_rf import Detector, Pipeline
from kinect_rf.frame import Frame
from kinect_rf.gestures import Activity, ActivityRecognizer
from kinect_rf.gestures.model_file import save_gestures
from kinect_rf.people import Person
from kinect_rf.synth import motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.scripted_actor import LabelInterval, ScriptedActor
from kinect_rf.training.gestures import background
from kinect_rf.training.gestures.examples import Example
from kinect_rf.training.gestures.run import train_gestures
from kinect_rf.training.gestures.segmentation import find_gesture_interval
from kinect_rf.training.gestures.tracks import track_performer
from support.gestures import WRIST_PATHS, create_actor, sample_custom_gesture

SEED = 1
FRAME_RATE_HZ = 15
TAKE_COUNT = 30


class Take:
    """One actor in a sampled room."""

    def __init__(self, rng: np.random.Generator, actor: ScriptedActor) -> None:
        self.scene: AnimatedScene = background.sample_scene(rng, actor)
        self.times_s = np.arange(0, actor.duration_s, 1 / FRAME_RATE_HZ)

    def render_frames(self) -> list[Frame]:
        return [each.frame for each in self.scene.render_frames(self.times_s.tolist())]

    def track_people(self, detector: Detector, gestures: Path | None = None) -> list[Person]:
        """Return the nearest person in each frame, or an empty one."""
        pipeline = Pipeline(detector, gestures)
        results = (
            pipeline.process(frame.depth_mm, frame.camera, time_s)
            for frame, time_s in zip(self.render_frames(), self.times_s, strict=True)
        )
        return [(result.everyone or [Person(None)])[0] for result in results]


def sample_takes(
    seed: int, count: int, sampler: object, *arguments: object
) -> Iterator[tuple[Take, LabelInterval]]:
    """Yield takes of one motion, 2.2 to 3.5 m away, turned up to 50 degrees from the camera."""
    rng = np.random.default_rng([SEED, seed])
    for _ in range(count):
        position, yaw_deg = rng.uniform((-0.5, 0, -3.5), (0.5, 0, -2.2)), rng.uniform(-50, 50)
        actor, interval = create_actor(
            rng.integers(2**31), sampler, *arguments, position=position, yaw_deg=yaw_deg
        )
        yield Take(rng, actor), interval


def measure_built_in_gestures(detector: Detector) -> None:
    samplers = (
        motions.sample_wave,
        motions.sample_hand_raise,
        motions.sample_arm_crossing,
        motions.sample_hands_on_face,
    )
    for seed, sampler in enumerate(samplers):
        delays_s = []
        for take, interval in sample_takes(seed, TAKE_COUNT, sampler, 2):
            is_active = [interval.name in person.gestures for person in take.track_people(detector)]
            delays_s.append(min(take.times_s[is_active], default=np.inf) - interval.start_s)
        name = sampler.__name__.removeprefix("sample_")
        common.print_row(f"{name}: reported", 100 * np.isfinite(delays_s).mean(), "%")
        common.print_row(f"{name}: within 1 s", 100 * np.mean(np.less_equal(delays_s, 1)), "%")
        common.print_row(f"{name}: median delay", np.median(delays_s), "s")


def measure_postures(detector: Detector) -> None:
    samplers = {
        "lying": motions.sample_fall,
        "sitting": motions.sample_sit_down,
        "crouching": motions.sample_crouch,
    }
    for seed, (posture, sampler) in enumerate(samplers.items(), 10):
        outcomes = []
        for take, interval in sample_takes(seed, TAKE_COUNT, sampler):
            is_match = [person.posture == posture for person in take.track_people(detector)]
            match_times_s = take.times_s[is_match]
            outcomes.append(
                [any(match_times_s > time_s) for time_s in (interval.start_s, take.times_s[-1] - 1)]
            )
        at_all, at_end = 100 * np.mean(outcomes, axis=0)
        common.print_row(f"{posture}: reported", at_all, "%")
        common.print_row(f"{posture}: still reported in the last second", at_end, "%")


def measure_pointing(detector: Detector) -> None:
    rng, errors_m = np.random.default_rng([SEED, 20]), []
    for _ in range(TAKE_COUNT):
        position, yaw_deg = rng.uniform((-0.5, 0, -3.5), (0.5, 0, -2.2)), rng.uniform(-50, 50)
        bearing = np.radians(yaw_deg + rng.uniform(-60, 60))
        target = position + 2 * np.array([np.sin(bearing), 0, np.cos(bearing)])
        actor, _ = create_actor(
            rng.integers(2**31),
            motions.sample_pointing,
            target,
            2,
            position=position,
            yaw_deg=yaw_deg,
        )
        take = Take(rng, actor)
        pose = take.scene.get_camera_pose(0)
        rays = [person.pointing for person in take.track_people(detector) if person.pointing]
        distances_m = [
            np.linalg.norm(pose[:3] @ (*ray.target, 1) - target) for ray in rays if ray.target
        ]
        errors_m.append(np.median(distances_m or [np.inf]))
    common.print_row("pointing: takes with a target", 100 * np.isfinite(errors_m).mean(), "%")
    common.print_row("pointing: within 30 cm at 2 m", 100 * np.mean(np.less(errors_m, 0.3)), "%")
    common.print_row("pointing: median error", 100 * np.median(errors_m), "cm")


def train_custom_gestures(detector: Detector, path: Path) -> None:
    examples = background.load_background()
    for gesture, name in enumerate(WRIST_PATHS):
        for take, _ in sample_takes(30 + gesture, 4, sample_custom_gesture, name):
            poses = max(track_performer(take.render_frames(), detector), key=len)
            examples.append(Example(gesture, poses, *find_gesture_interval(poses)))
    save_gestures(train_gestures(tuple(WRIST_PATHS), examples, 0, lambda *_: None)[0], path)


def measure_custom_gestures(detector: Detector, path: Path) -> None:
    outcomes = [
        {key for person in take.track_people(detector, path) for key in person.gestures}
        & WRIST_PATHS.keys()
        == {name}
        for seed, name in enumerate(WRIST_PATHS, 40)
        for take, _ in sample_takes(seed, TAKE_COUNT // 3, sample_custom_gesture, name)
    ]
    common.print_row("custom: reported, and no other", 100 * np.mean(outcomes), "%")


def measure_false_gestures(detector: Detector, path: Path) -> None:
    rng, counts, duration_s = np.random.default_rng([SEED, 50]), Counter[str](), 0.0
    while duration_s < 600:
        actor = background.sample_everyday_actor(rng, 25)
        names = [{*person.gestures} for person in Take(rng, actor).track_people(detector, path)]
        for previous, current in zip([set(), *names], names, strict=False):
            counts.update(current - previous)
        duration_s += actor.duration_s
    common.print_row(f"false gestures in 10 min {dict(counts)}", counts.total())


def measure_cost(detector: Detector, path: Path) -> None:
    """Compare `Pipeline.process` with and without the recognizer, frame by frame in turn."""
    frames = next(sample_takes(60, 1, motions.sample_wave, 4))[0].render_frames()
    frames += frames[::-1]
    for rate_hz in (30, 15):
        pipelines = [Pipeline(detector), Pipeline(detector, path)]
        times_us = np.zeros((10 * len(frames), 3))
        with patch("kinect_rf.pipeline.ActivityRecognizer", _DisabledRecognizer):
            pipelines.insert(0, Pipeline(detector))
        for index, row in enumerate(times_us):
            frame = frames[index % len(frames)]
            for column in np.roll(range(len(pipelines)), index):
                start_s = time.thread_time()
                pipelines[column].process(frame.depth_mm, frame.camera, index / rate_hz)
                row[column] = 1e6 * (time.thread_time() - start_s)
        baseline_us, *means_us = times_us[len(frames) :].mean(axis=0)
        common.print_row(f"{rate_hz} Hz: process without the recognizer", baseline_us, "us")
        for name, mean_us in zip(("built-in", "built-in and custom"), means_us, strict=True):
            common.print_row(f"{rate_hz} Hz: {name} add", 100 * (mean_us / baseline_us - 1), "%")


class _DisabledRecognizer(ActivityRecognizer):
    def update_floor(self, *_: object) -> None:
        return None

    def update_track(self, *_: object) -> Activity:
        return Activity(None, {}, None)


def main() -> None:
    common.print_cpu()
    detector = Detector()
    measure_built_in_gestures(detector)
    measure_postures(detector)
    measure_pointing(detector)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "gestures.npz")
        train_custom_gestures(detector, path)
        measure_custom_gestures(detector, path)
        measure_false_gestures(detector, path)
        measure_cost(detector, path)


if __name__ == "__main__":
    main()
