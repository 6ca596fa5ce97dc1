"""The CPU time of `Detector.detect` with its label image, on one core, beside the peer."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
from sklearn.tree._tree import NODE_DTYPE
from sklearn.tree._tree import Tree as SklearnTree

from benchmarks.common import (
    load_real_frames,
    measure_cpu_ms,
    measure_peer_ms,
    print_cpu,
    print_row,
)
from kinect_rf import Camera, Detector
from kinect_rf.forest import kernel
from kinect_rf.frame import Frame
from kinect_rf.stages import sampling
from kinect_rf.stages.stage import Stage
from kinect_rf.synth import render_random_frame

OLDER_CPUS = {"AVX2 only": ("haswell", "+avx2", 2), "a generic CPU": ("x86-64", "", 3)}


def resize_to_full_hd(frame: Frame) -> Frame:
    """Return the same view at 1080 lines, with no reading at the sides."""
    depth_mm = cv2.resize(frame.depth_mm, (1440, 1080), interpolation=cv2.INTER_NEAREST)
    fx, fy, cx, cy = (2.25 * value for value in frame.camera.intrinsics)
    return Frame(np.pad(depth_mm, ((0, 0), (240, 240))), Camera(fx, fy, cx + 240, cy))


def time_detection(detector: Detector, frames: list[Frame]) -> np.ndarray:
    return measure_cpu_ms(
        lambda frame: detector.detect(frame.depth_mm, frame.camera).labels, frames, 400
    )


def hash_results(detector: Detector, frames: list[Frame]) -> str:
    results = [detector.detect(frame.depth_mm, frame.camera) for frame in frames]
    return hashlib.sha256(
        b"".join(r.labels.tobytes() + repr(r.everyone).encode() for r in results)
    ).hexdigest()


def compare_older_cpus(detector: Detector, desk: list[Frame], desk_ms: float) -> None:
    for name, (cpu, features, max_ratio) in OLDER_CPUS.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {
                "NUMBA_CPU_NAME": cpu,
                "NUMBA_CPU_FEATURES": features,
                "NUMBA_CACHE_DIR": cache,
            }
            command = [sys.executable, "-m", "benchmarks.detector", "desk"]
            digest, median_ms = subprocess.check_output(
                command, env=environment, text=True, stderr=subprocess.DEVNULL
            ).split()
        verdict = "the same results" if digest == hash_results(detector, desk) else "OTHER RESULTS"
        print_row(
            f"desk, built for {name} ({verdict})",
            float(median_ms) / desk_ms,
            "x desk",
            max_value=max_ratio,
        )


def compare_scikit_learn(detector: Detector, frame: Frame) -> None:
    """On the head prefilter: the deep trees have too many distinct features for any matrix."""
    forest, depth_mm = detector.model.forests["gate"], frame.depth_mm
    queries = sampling.scan_frame(depth_mm, frame.camera.intrinsics, 30.0, sampling.MAX_DEPTH_MM)
    jumps = forest.jumps.astype(np.int64)
    features, columns = np.unique(forest.nodes[:, 0] * (jumps > 0), return_inverse=True)
    nodes = np.zeros(len(jumps), NODE_DTYPE)
    nodes["left_child"] = np.where(jumps, np.arange(len(jumps)) + jumps, -1)
    nodes["right_child"] = np.where(jumps, nodes["left_child"] + 1, -1)
    nodes["feature"], nodes["threshold"] = columns, (forest.nodes[:, 1] << 20 >> 20) + 0.5
    values = forest.values[forest.nodes[:, 0] * (jumps == 0)] * forest.quantization_scales.astype(
        float
    )
    tree = SklearnTree(len(features), np.ones(1, np.intp), 1, np.full(len(features), -1, np.intp))
    tree.__setstate__(
        {
            "max_depth": forest.max_depth,
            "node_count": len(nodes),
            "nodes": nodes,
            "values": values[:, :, None],
        }
    )
    layout, frame_indices = np.array([(0, *depth_mm.shape)]), np.zeros(len(queries), np.int32)

    def compute_matrix() -> np.ndarray:
        return kernel.compute_features(
            features[None].astype(np.int32), depth_mm.ravel(), layout, frame_indices, queries
        ).astype(np.float32)

    matrix = compute_matrix()
    assert np.allclose(tree.predict(matrix).ravel(), forest.predict(depth_mm, queries).ravel())
    kernel_ms, with_features_ms, traversal_ms = (
        np.median(measure_cpu_ms(function, [frame], 100))
        for function in (
            lambda _: forest.predict(depth_mm, queries),
            lambda _: tree.predict(compute_matrix()),
            lambda _: tree.predict(matrix),
        )
    )
    print_row(
        "scikit-learn on the same tree, computing its features",
        with_features_ms / kernel_ms,
        "x ours",
        min_value=20,
    )
    print_row("the same, with a precomputed feature matrix", traversal_ms / kernel_ms, "x ours")


def profile_stages(detector: Detector, frames: list[Frame]) -> None:
    """Print each stage's share of the time, from building its queries to decoding."""
    time_by_key: Counter[str] = Counter()

    def infer_timed(stage, *arguments, infer=Stage.infer):
        start_s, output = time.perf_counter(), infer(stage, *arguments)
        time_by_key[stage.key.rstrip("_0123456789")] += time.perf_counter() - start_s
        return output

    with mock.patch.object(Stage, "infer", infer_timed):
        start_s = time.perf_counter()
        time_detection(detector, frames)
        total_s = time.perf_counter() - start_s
    time_by_key["scan, early exits, rasterization and the rest"] = total_s - time_by_key.total()
    for key, time_s in time_by_key.most_common():
        print_row(f"  {key}", 100 * time_s / total_s, "%")


def main() -> None:
    os.sched_setaffinity(0, {0})
    detector, desk = Detector(), load_real_frames("desk")

    def measure_median_ms(frames: list[Frame]) -> float:
        return float(np.median(time_detection(detector, frames)))

    if sys.argv[1:]:
        print(hash_results(detector, desk), measure_median_ms(desk))
        return
    print_cpu()
    crowd = load_real_frames("crowd")
    # Interleaved, so that a drift in the machine's speed affects both sides.
    rounds = [
        (measure_peer_ms(), time_detection(detector, desk), measure_median_ms(crowd))
        for _ in range(3)
    ]
    peer_times_ms, times_ms, crowd_times_ms = (
        np.hstack(each) for each in zip(*rounds, strict=True)
    )
    peer_ms, desk_ms = np.median(peer_times_ms), np.median(times_ms)
    print_row("desk", desk_ms, "ms")
    print_row("desk, against the peer", peer_ms / desk_ms, "x", min_value=16)
    print_row("desk, p99", np.percentile(times_ms, 99) / desk_ms, "x desk", max_value=2)
    print_row(
        "rooms", measure_median_ms(load_real_frames("rooms")) / desk_ms, "x desk", max_value=1
    )
    print_row("crowd, against the peer", peer_ms / np.median(crowd_times_ms), "x", min_value=7)
    print_row(
        "desk at 1920x1080",
        measure_median_ms(list(map(resize_to_full_hd, desk))) / desk_ms,
        "x desk",
        max_value=2,
    )
    distorted = [
        replace(f, camera=replace(f.camera, distortion=(-0.1, 0.02, 0, 0, 0))) for f in desk
    ]
    print_row(
        "desk with a distorted lens",
        measure_median_ms(distorted) / desk_ms,
        "x desk",
        max_value=1.5,
    )
    compare_older_cpus(detector, desk, desk_ms)
    compare_scikit_learn(detector, desk[0])
    seed = int(time.time())
    for size in ((320, 240), (640, 480), (1920, 1080)):
        for count in (0, 1, 6):
            frames = [
                render_random_frame(seed, index, size, count, "structured_light").frame
                for index in range(11)
            ]
            print_row(
                f"new synthetic rooms, {size[0]}x{size[1]}, {count} people",
                peer_ms / measure_median_ms(frames),
                "x",
            )
    print("the time of desk, by stage")
    profile_stages(detector, desk)


if __name__ == "__main__":
    main()
