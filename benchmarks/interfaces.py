"""End-to-end times: through the node, the command line and the labelling page."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

from benchmarks import ROOT
from benchmarks.common import (
    CLI,
    VGA_VIEW,
    load_real_frames,
    measure_elapsed_s,
    measure_peer_ms,
    print_cpu,
    print_row,
)
from kinect_rf import Detector
from kinect_rf.files import DEMO_CLIP
from kinect_rf.frame import FRAME_PERIOD_NS, Frame
from kinect_rf.messages import decode, typestore
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.synth import motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.scripted_actor import ScriptedActor
from support.graph import Graph

TAKE_SEED, WARM_UP_FRAME_COUNT, TIMED_FRAME_COUNT = 11, 60, 450
TAKE_FRAME_COUNT = WARM_UP_FRAME_COUNT + TIMED_FRAME_COUNT


def write_long_bag(path: Path, frames: list[Frame], frame_count: int) -> Path:
    with write_bag(path) as bag:
        for index in range(frame_count):
            frame = replace(frames[index % len(frames)], stamp_ns=(index + 1) * FRAME_PERIOD_NS)
            bag.write_ground_truth(frame, np.zeros(frame.depth_mm.shape, np.uint8), [])
    return path


def render_walking_take() -> list[Frame]:
    """Render 30 Hz VGA frames of one person who walks and waves in a furnished room."""
    actor = ScriptedActor(np.random.default_rng(TAKE_SEED), (-0.8, 0, -3))
    while actor.duration_s < TAKE_FRAME_COUNT / 30:
        actor.add_motion(motions.sample_walk, [(0.8, 0, -2.6), (0, 0, -3.4), (-0.8, 0, -3)])
        actor.add_motion(motions.sample_turn, 0)
        actor.add_motion(motions.sample_wave, 3)
    scene = AnimatedScene(TAKE_SEED, VGA_VIEW, [actor])
    times_s = (np.arange(TAKE_FRAME_COUNT) / 30).tolist()
    return [labelled.frame for labelled in scene.render_frames(times_s)]


def measure_node(
    directory: Path, bag: Path, topic: str, message_class: type
) -> tuple[float, float, float]:
    """Return a frame's CPU ms, the median latency in ms and the MB, with `topic` subscribed too."""
    with Graph(directory) as graph:
        delays_ms: list[float] = []

        def on_detections(data: bytes) -> None:
            now_ns = time.time_ns()
            message = typestore.deserialize_message(data, typestore.DETECTIONS)
            delays_ms.append((now_ns - decode.get_stamp_ns(message)) / 1e6)

        graph.node.create_subscription(Detection2DArray, "detections", on_detections, 10, raw=True)
        graph.node.create_subscription(message_class, topic, lambda _: None, 10, raw=True)
        classifier = psutil.Process(graph.start_node("classifier").pid)
        graph.start_node("driver", source=bag, loop=True, wait_for_classifier=True)
        graph.wait_for_messages(delays_ms, WARM_UP_FRAME_COUNT)
        start_cpu_s = sum(classifier.cpu_times()[:2])
        graph.wait_for_messages(delays_ms, TIMED_FRAME_COUNT)
        frame_ms = 1000 * (sum(classifier.cpu_times()[:2]) - start_cpu_s) / TIMED_FRAME_COUNT
        latency_ms = np.median(delays_ms[WARM_UP_FRAME_COUNT:])
        return frame_ms, latency_ms, classifier.memory_info().rss / 1e6


def benchmark_node(directory: Path, bag: Path) -> None:
    for topic, message_class, min_speedup in (
        ("skeletons", Detection3DArray, 6),
        ("labels", Image, 3),
    ):
        # Interleaved, so that a change in the machine's load affects both sides.
        rounds = [
            (measure_peer_ms(), *measure_node(directory, bag, topic, message_class))
            for _ in range(3)
        ]
        peer_ms, frame_ms, latency_ms, memory_mb = np.median(rounds, axis=0)
        print_row(
            f"classifier_node at 30 Hz, CPU a frame, with {topic}",
            frame_ms,
            "ms",
            max_value=peer_ms / min_speedup,
        )
        print_row("depth published to detections received", latency_ms, "ms", max_value=peer_ms / 3)
        print_row("classifier memory", memory_mb, "MB", max_value=350)


def benchmark_command_line(directory: Path, bag: Path) -> None:
    detector, start = Detector(), time.perf_counter()
    for frame in open_recording(bag, ReaderOptions()):
        detector.detect(frame.depth_mm, frame.camera)
    baseline_s = time.perf_counter() - start
    print_row(
        "detect --json on 10,000 frames, over reading and detecting",
        measure_elapsed_s([*CLI, "detect", bag, "--json"]) / baseline_s,
        "x",
        max_value=2,
    )
    one_frame = ["detect", DEMO_CLIP / "000.png"]
    print_row(
        "start to first detection",
        min(measure_elapsed_s([*CLI, *one_frame]) for _ in range(3)),
        "s",
        max_value=2,
    )

    # A file where the cache directory would be prevents even root from writing there.
    package = shutil.copytree(
        ROOT / "kinect_rf",
        directory / "install/kinect_rf",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    script = directory / "install/run.py"
    script.write_text("import kinect_rf.__main__")
    env = {"XDG_CACHE_HOME": str(directory / "cache")}
    print_row(
        "first start from a read-only install",
        measure_elapsed_s([sys.executable, script, *one_frame], env),
        "s",
        max_value=20,
    )
    print_row(
        "its next start",
        measure_elapsed_s([sys.executable, script, *one_frame], env),
        "s",
        max_value=2,
    )


def benchmark_page(directory: Path, bag: Path) -> None:
    start = time.perf_counter()
    command = [*CLI, "annotate", bag, "--out", directory / "labelled", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.findall(r"http://\S+/", server.stdout.readline())[0]
            session_id = json.load(urllib.request.urlopen(f"{url}api/session"))["id"]

            def measure_step_ms(index: int) -> float:
                step_start = time.perf_counter()
                for image_name in ("depth.jpg", "tint.png"):
                    urllib.request.urlopen(
                        f"{url}api/frames/{index}/{image_name}?session={session_id}"
                    ).read()
                return 1000 * (time.perf_counter() - step_start)

            measure_step_ms(0)
            print_row(
                "annotate, 10,000 frames: start to the first frame",
                time.perf_counter() - start,
                "s",
                max_value=3,
            )
            while b'"is_ranking":false' not in urllib.request.urlopen(f"{url}api/session").read():
                time.sleep(0.1)
            print_row("the same, until all frames are proposed", time.perf_counter() - start, "s")
            print_row(
                "the same, the slowest step",
                max(map(measure_step_ms, range(1, 25))),
                "ms",
                max_value=100,
            )
        finally:
            server.terminate()


def main() -> None:
    print_cpu()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        benchmark_node(
            directory, write_long_bag(directory / "take", render_walking_take(), TAKE_FRAME_COUNT)
        )
        bag = write_long_bag(directory / "long", load_real_frames("desk"), 10_000)
        benchmark_command_line(directory, bag)
        benchmark_page(directory, bag)


if __name__ == "__main__":
    main()
