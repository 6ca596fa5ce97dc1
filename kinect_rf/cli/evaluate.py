"""Score a model on labelled recordings."""

import argparse
import json

from kinect_rf.cli import common

EXAMPLE = "kinect-rf evaluate labelled_bag --model my_model.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `kinect-rf evaluate`."""
    parser.add_argument("inputs", nargs="+", type=common.parse_path, metavar="INPUT")
    parser.add_argument(
        "--model", type=common.parse_path, help="a model file (default: the bundled one)"
    )
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    common.add_input_options(parser, labelled=True)
    common.add_orientation_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Evaluate, and print the metrics."""
    from kinect_rf import Detector, Settings
    from kinect_rf.training.run import evaluate_model

    orientation = Settings(mirrored=arguments.mirrored, rotation=arguments.rotation)
    detector = Detector(arguments.model)
    with common.open_progress_bar() as report_progress:
        metrics = evaluate_model(
            arguments.inputs,
            detector,
            common.get_reader_options(arguments),
            report_progress,
            label_topic=arguments.labels,
            rotation_deg=orientation.rotation,
            mirrored=orientation.mirrored,
        )
    if arguments.json:
        print(json.dumps(metrics))
        return
    notes, confusion = metrics.pop("notes"), metrics.pop("confusion")
    for name, value in metrics.items():
        print(f"{name.replace('_', ' '):20}{'-' if value is None else value:>11}")
    print(f"\n{'true \\ predicted':20}", *(f"{name:>10}" for name in confusion["labels"]))
    for name, row in zip(confusion["labels"], confusion["truth_by_found"], strict=True):
        print(f"{name:20}", *(f"{count:10}" for count in row))
    for note in notes:
        print(f"note: {note}")
