"""The peer's time, the real frames, timers, and the rows of a result table."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import uv

from benchmarks import SHARED
from kinect_rf import Camera
from kinect_rf.frame import Frame
from kinect_rf.synth import clip

CLI = [sys.executable, "-m", "kinect_rf"]
VGA_VIEW = replace(clip.VIEW, camera=Camera(575.8, 575.8, 319.5, 239.5), size=(640, 480))


def print_cpu() -> None:
    cpu_info = Path("/proc/cpuinfo").read_text()
    name, family = (
        re.findall(rf"{key}\s*: (.*)", cpu_info)[0] for key in ("model name", "cpu family")
    )
    print(f"{name}, family {family}, {'with' if 'avx512f' in cpu_info else 'without'} AVX-512")


def measure_peer_ms() -> float:
    """Return MediaPipe Pose's CPU time for a frame, on one core."""
    command = ["taskset", "-c", "0", uv.find_uv_bin(), "run", "--quiet", "--script"]
    environment = {name: value for name, value in os.environ.items() if "ROS_WHEELS" not in name}
    # Outside the checkout, whose .python-version names an interpreter that MediaPipe has no build for.
    output = subprocess.check_output(
        [*command, "time_peer.py"], cwd=SHARED / "tools", stderr=subprocess.DEVNULL, env=environment
    )
    print(f"peer: {float(output):.2f} ms")
    return float(output)


def load_real_frames(set_name: str) -> list[Frame]:
    directory = SHARED / "data" / set_name
    return [
        Frame(cv2.imread(str(directory / entry["file"]), cv2.IMREAD_UNCHANGED), Camera(*entry["K"]))
        for entry in json.loads((directory / "labels.json").read_text())["frames"]
    ]


def measure_cpu_ms(
    function: Callable[[Frame], object],
    frames: Sequence[Frame],
    call_count: int = 600,
    warms_up: bool = True,
) -> np.ndarray:
    """Return the CPU time of each call, cycling through the `frames`, after one cycle if `warms_up`."""
    times_ms, skipped_count = [], len(frames) * warms_up
    for index in range(call_count + skipped_count):
        start_s = time.process_time()
        function(frames[index % len(frames)])
        times_ms.append(1000 * (time.process_time() - start_s))
    return np.array(times_ms[skipped_count:])


def measure_elapsed_s(command: Sequence[object], env: dict[str, str] | None = None) -> float:
    start_s = time.perf_counter()
    subprocess.run(
        list(map(str, command)), env=os.environ | (env or {}), check=True, capture_output=True
    )
    return time.perf_counter() - start_s


def print_row(
    name: str,
    value: float,
    unit: str = "",
    max_value: float | None = None,
    min_value: float | None = None,
) -> None:
    """Print a measurement, beside its goal if it has one."""
    goal = ""
    if max_value is not None:
        goal = f"at most {max_value:.4g}" + "  SHORT" * bool(value > max_value)
    if min_value is not None:
        goal = f"at least {min_value:.4g}" + "  SHORT" * bool(value < min_value)
    print(f"{name:62}{value:10.4g} {unit:7}{goal}", flush=True)
