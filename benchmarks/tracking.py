"""`Pipeline.process` on synthetic sequences: its CPU time beside the peer or, with `accuracy`, its tracks."""

import os
import sys
import time

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import VGA_VIEW, measure_cpu_ms, measure_peer_ms, print_cpu, print_row
from kinect_rf import Detector, Pipeline
from kinect_rf.frame import Frame
from kinect_rf.synth import motions
from kinect_rf.synth.animation import AnimatedScene
from support import sequences

SEED, RUN_COUNT, DURATION_S = 1001, 50, 5


def render_sequence(seed: int, person_count: int) -> list[Frame]:
    """People walk, turn, wave and idle in a furnished room, at 30 Hz and VGA."""
    rng, actors = np.random.default_rng(seed), []
    for x in np.linspace(-1.2, 1.2, person_count) if person_count > 1 else [0]:
        z = -rng.uniform(2.2, 3) - 0.8 * (person_count > 1)
        actors.append(
            sequences.create_walker(rng, (x + rng.uniform(-0.3, 0.3), 0, z - 1), (x, 0, z))
        )
        actors[-1].add_motion(motions.sample_wave, duration_s=2)
        actors[-1].add_motion(motions.sample_idle, duration_s=2)
    times_s = np.arange(0, DURATION_S, 1 / sequences.FRAME_RATE_HZ).tolist()
    return [
        labelled.frame for labelled in AnimatedScene(seed, VGA_VIEW, actors).render_frames(times_s)
    ]


def time_sequences(detector: Detector, frame_lists: list[list[Frame]], labels: bool) -> np.ndarray:
    """Return the CPU time of every frame. With `labels`, the label image is read."""
    times_ms = []
    for frames in frame_lists:

        def process_frame(frame: Frame, pipeline: Pipeline = Pipeline(detector)) -> object:  # noqa: B008
            result = pipeline.process(
                frame.depth_mm, frame.camera, frame.stamp_ns / 1e9, labels=labels
            )
            return result.labels if labels else result

        times_ms.append(measure_cpu_ms(process_frame, frames, len(frames), warms_up=False))
    return np.concatenate(times_ms)


def print_speed() -> None:
    seed = int(time.time())
    one, four = (
        [render_sequence(seed + i, count) for i in range(runs)] for count, runs in ((1, 6), (4, 2))
    )
    os.sched_setaffinity(0, {0})
    print_cpu()
    detector, rounds = Detector(), []
    for _ in range(3):  # interleaved, so that a drift in the machine's speed affects both sides
        peer_ms, times_ms = measure_peer_ms(), time_sequences(detector, one, True)
        others_ms = (
            time_sequences(detector, *case).mean() for case in ((one, False), (four, True))
        )
        rounds.append(
            [
                times_ms.mean(),
                *np.divide(peer_ms, [times_ms.mean(), *others_ms, np.percentile(times_ms, 99)]),
            ]
        )
    mean_ms, with_labels, without_labels, crowd, slowest = np.median(rounds, axis=0)
    print_row("one person, with labels: mean", mean_ms, "ms")
    print_row("  against the peer", with_labels, "x", min_value=35)
    print_row("  with labels=False", without_labels, "x", min_value=55)
    print_row("  the 99th percentile", slowest, "x", min_value=12)
    print_row("four people, with labels", crowd, "x", min_value=12)


def run_scenes(measure, create_scene, run_count: int = RUN_COUNT) -> list:
    detector = Detector()
    return [measure(detector, *create_scene(seed)) for seed in range(SEED, SEED + run_count)]


def print_accuracy() -> None:
    occlusions, crossings, errors = Parallel(2)(
        [
            delayed(run_scenes)(sequences.are_ids_stable, sequences.create_occlusion, 40),
            delayed(run_scenes)(sequences.are_ids_stable, sequences.create_crossing),
            delayed(run_scenes)(
                sequences.measure_velocity_errors, sequences.create_moving_camera, 15
            ),
        ]
    )
    print_row("crossings that keep their ids", 100 * np.mean(crossings), "%", min_value=98)
    print_row("3 s occlusions that keep their id", 100 * np.mean(occlusions), "%", min_value=95)
    for index, (name, max_error) in enumerate((("standing", 0.1), ("walking", 0.15))):
        values = np.concatenate([run[index] for run in errors])
        print_row(
            f"moving camera: velocity error of a {name} person, mean",
            values.mean(),
            "m/s",
            max_value=max_error,
        )
        print_row("  95th percentile", np.percentile(values, 95), "m/s")


if __name__ == "__main__":
    print_accuracy() if sys.argv[1:] == ["accuracy"] else print_speed()
