"""Training from bags: what it gains, what it forgets, and how it scales. `scale` runs the long part."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks import SHARED
from benchmarks.common import CLI, VGA_VIEW, print_cpu, print_row
from support import bags, scenes

REAL_SETS = ("bodies", "bodies_in_rooms")


def train_model(bag: Path, *options: str) -> tuple[Path, float, float]:
    """Return the model's path, the seconds taken, and the peak total PSS in megabytes."""
    model_path = Path(tempfile.mkdtemp(dir=bag.parent), "model.npz")
    command = [*CLI, "train", bag, "--out", model_path, *options]
    start_s, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = (process, *process.children(recursive=True))
            peak_bytes = max(peak_bytes, sum(each.memory_full_info().pss for each in processes))
        time.sleep(0.3)
    assert model_path.exists()
    return model_path, time.perf_counter() - start_s, peak_bytes / 1e6


def run_json_command(command: list, model_path: Path | None) -> dict:
    options = ["--model", model_path] if model_path else []
    return json.loads(subprocess.check_output([*command, "--json", *options]))


def evaluate_model(bag: Path, model_path: Path | None = None) -> dict:
    return run_json_command([*CLI, "evaluate", bag], model_path)


def score_real_sets(model_path: Path | None = None) -> dict:
    directories = [SHARED / "data" / name for name in REAL_SETS]
    return run_json_command([sys.executable, SHARED / "tools/score.py", *directories], model_path)


def print_forgetting(model_path: Path, baseline: dict) -> None:
    for name, scores in score_real_sets(model_path).items():
        for part in ("head", "hand"):
            print_row(f"  {part}s on {name}", scores[part], "%", min_value=baseline[name][part] - 1)


def benchmark_adaptation(directory: Path) -> None:
    baseline = score_real_sets()
    for seed in range(3):
        training_bag, test_bag = (
            bags.write_ground_truth_bag(
                directory / f"{name} {seed}",
                scenes.render_adaptation_frames(times_s, seed, VGA_VIEW),
            )
            for name, times_s in [("train", np.arange(0, 60, 3)), ("test", np.arange(61, 120, 0.6))]
        )
        model_path, duration_s, _ = train_model(training_bag)
        error_count = evaluate_model(test_bag)["errors"]
        print_row(f"costume scene {seed}: adapting on 20 frames", duration_s, "s", max_value=30)
        print_row("  errors in 99 later frames, before", error_count)
        print_row(
            "  after", evaluate_model(test_bag, model_path)["errors"], max_value=error_count / 2
        )
        print_forgetting(model_path, baseline)
    for parity in (0, 1):
        training_bag = scenes.write_desk_bag(directory / f"desk train {parity}", np.s_[parity::2])
        test_bag = scenes.write_desk_bag(directory / f"desk test {parity}", np.s_[1 - parity :: 2])
        model_path, *_ = train_model(training_bag)
        print_row(
            "adapted on half of desk: errors on the other half",
            evaluate_model(test_bag, model_path)["errors"],
            max_value=evaluate_model(test_bag)["errors"] + 1,
        )
        print_forgetting(model_path, baseline)


def benchmark_mask_recipe(directory: Path) -> None:
    folds = []
    for index in range(4):
        training_path = scenes.create_grey_fold(directory / f"grey train {index}", index, False)
        test_path = scenes.create_grey_fold(directory / f"grey test {index}", index, True)
        folds.append(evaluate_model(test_path, train_model(training_path, "--recipe", "mask")[0]))
    for part, min_percent in (("head", 88), ("hand", 70)):
        percent = np.average(
            [fold[f"{part}_hit_percent"] for fold in folds],
            weights=[fold[f"{part}s"] for fold in folds],
        )
        print_row(
            f"mask recipe, four folds of desk_grey: {part}s", percent, "%", min_value=min_percent
        )


def benchmark_scaling(directory: Path) -> None:
    durations_s = {}
    for frame_count in (1000, 5000, 10_000):
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            bag = Path(temporary_directory, "bag")
            command = [*CLI, "synth", "--out", bag, "--frames", str(frame_count), "--seed", "5"]
            subprocess.run(command, check=True, capture_output=True)
            for options in ([], ["--from-scratch"])[frame_count == 5000 :]:
                mode = "from scratch" if options else "adapting"
                model_path, duration_s, peak_mb = train_model(bag, *options)
                durations_s[mode, frame_count] = duration_s
                max_s = 10 * durations_s[mode, 1000] if frame_count == 10_000 else None
                print_row(f"{mode} on {frame_count} VGA frames", duration_s, "s", max_value=max_s)
                print_row("  peak memory", peak_mb, "MB", max_value=2000)
            if frame_count == 5000:
                scores = score_real_sets(model_path)["bodies"]
                print_row("  heads on bodies", scores["head"], "%", min_value=90)
                print_row("  hands on bodies", scores["hand"], "%", min_value=75)


if __name__ == "__main__":
    print_cpu()
    with tempfile.TemporaryDirectory() as name:
        if sys.argv[1:] == ["scale"]:
            benchmark_scaling(Path(name))
        else:
            benchmark_adaptation(Path(name))
            benchmark_mask_recipe(Path(name))
