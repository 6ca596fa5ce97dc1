"""Delivery, memory, lag and recovery over long runs. It takes about ten minutes."""

import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import CameraInfo
from vision_msgs.msg import Detection2DArray

from benchmarks.common import VGA_VIEW, print_cpu, print_row
from benchmarks.interfaces import write_long_bag
from kinect_rf.frame import FRAME_PERIOD_NS, Frame
from kinect_rf.nodes import transport
from kinect_rf.synth import clip
from support.fakenect import Fakenect, get_child_pids
from support.graph import BEST_EFFORT, RELIABLE, CameraPublisher, Graph, get_stamp_ns

FRAME_COUNT = 3000


def measure_driver_delivery(directory: Path, frames: list[Frame]) -> None:
    with Graph(directory) as graph:
        detections = graph.subscribe(Detection2DArray, "detections", raw=True)
        graph.start_node("classifier")
        graph.wait_until(lambda: graph.get_metrics("classifier"))
        graph.start_node(
            "driver", source=write_long_bag(directory / "delivery", frames, FRAME_COUNT)
        )
        graph.wait_until(lambda: graph.get_metrics("driver").get("state") == "finished", 200)
        graph.spin_for(1)
        print_row(
            "delivered from the driver", 100 * len(detections) / FRAME_COUNT, "%", min_value=99.9
        )


def measure_external_delivery(directory: Path, frame: Frame, name: str, qos: object) -> None:
    with Graph(directory) as graph:
        camera, detections = (
            CameraPublisher(graph, frame, qos),
            graph.subscribe(Detection2DArray, "detections"),
        )
        graph.start_node("classifier")
        timer = camera.start_stream(period_s=1 / 30)
        graph.wait_for_messages(detections)
        first_ns = camera.stamp_ns
        last_ns = first_ns + FRAME_COUNT * FRAME_PERIOD_NS
        graph.wait_until(lambda: camera.stamp_ns >= last_ns, 200)
        timer.cancel()
        graph.spin_for(1)
        count = sum(first_ns < get_stamp_ns(message) <= last_ns for message in detections)
        print_row(f"delivered from {name}", 100 * count / FRAME_COUNT, "%", min_value=99.9)


def measure_overload(directory: Path, frames: list[Frame]) -> None:
    with Graph(directory) as graph:
        lags_ms: list[float] = []
        graph.node.create_subscription(
            Detection2DArray,
            "detections",
            lambda m: lags_ms.append((time.time_ns() - get_stamp_ns(m)) / 1e6),
            10,
        )
        bag = write_long_bag(directory / "loop", frames, len(frames))
        nodes = {
            "classifier": graph.start_node("classifier"),
            "driver": graph.start_node("driver", source=bag, loop=True, rate=10),
        }
        memory_mb = []
        for _ in range(31):
            graph.wait_for_messages(lags_ms, 1000)
            memory_mb.append(
                [psutil.Process(node.pid).memory_info().rss / 1e6 for node in nodes.values()]
            )
        for name, range_mb in zip(nodes, np.ptp(memory_mb, axis=0), strict=True):
            print_row(f"{name} memory, range over 30,000 frames", range_mb, "MB", max_value=10)
        print_row("rate of the driver", float(graph.get_metrics("driver")["rate_hz"]), "Hz")
        print_row("lag over the first tenth", initial_lag_ms := np.median(lags_ms[1000:4000]), "ms")
        print_row(
            "lag over the last tenth",
            np.median(lags_ms[-3000:]),
            "ms",
            max_value=1.5 * initial_lag_ms,
        )


def measure_recovery(directory: Path, frame: Frame) -> None:
    with Graph(directory) as graph:
        kinect, infos = (
            Fakenect(directory, frame.depth_mm),
            graph.subscribe(CameraInfo, "depth/camera_info"),
        )
        driver, recovery_times_s = graph.start_node("driver", env=kinect.env), []

        def measure_recovery_s() -> float:
            since_ns = time.time_ns()
            graph.wait_until(lambda: get_stamp_ns(infos[-1]) > since_ns)
            return (time.time_ns() - since_ns) / 1e9

        graph.wait_for_messages(infos)
        for index in range(20):
            kinect.unplug()
            graph.spin_for(0.2 + 0.1 * index)
            kinect.plug()
            recovery_times_s.append(measure_recovery_s())
        print_row(
            "frames back after an unplug, the slowest of 20",
            max(recovery_times_s),
            "s",
            max_value=3,
        )
        os.kill(get_child_pids(driver)[0], signal.SIGSTOP)
        print_row("frames back after SIGSTOP", measure_recovery_s(), "s", max_value=3)


def main() -> None:
    print_cpu()
    frames = [labelled.frame for labelled in clip.render_demo_frames(VGA_VIEW)]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        measure_driver_delivery(directory, frames)
        measure_external_delivery(
            directory, frames[0], "a reliable publisher on the default transport", RELIABLE
        )
        measure_overload(directory, frames)
        measure_recovery(directory, frames[0])


def measure_delivery_with_profile() -> None:
    """Fast DDS reads its profile once in a process, so this runs in one of its own."""
    os.environ.update(transport.get_environment())
    with tempfile.TemporaryDirectory() as name:
        measure_external_delivery(
            Path(name),
            next(clip.render_demo_frames(VGA_VIEW)).frame,
            "a best-effort publisher with our profile",
            BEST_EFFORT,
        )


if __name__ == "__main__":
    process = multiprocessing.get_context("spawn").Process(target=measure_delivery_with_profile)
    main()
    process.start()
    process.join()
