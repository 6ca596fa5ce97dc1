"""Learn custom gestures from a few recordings of each, and print a confusion table."""

import argparse
from typing import TYPE_CHECKING

from kinect_rf.cli import common
from kinect_rf.errors import KinectRfError, ModelError

if TYPE_CHECKING:
    from pathlib import Path

EXAMPLE = "kinect-rf train-gestures examples/ --out gestures.npz"
TRACKING_FRACTION = 0.3  # of the progress bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        type=common.parse_path,
        metavar="DIRECTORY",
        help="holds <name>/ with three or more recordings of each gesture, and optionally none/ "
        "with counter-examples",
    )
    parser.add_argument(
        "--out",
        required=True,
        type=common.parse_path,
        metavar="FILE",
        help="the gesture file to write; it replaces only another gesture file",
    )
    parser.add_argument(
        "--model", type=common.parse_path, help="the detector's model (default: the bundled one)"
    )
    parser.add_argument("--seed", type=common.parse_non_negative_int, default=0)
    common.add_input_options(parser)
    common.add_orientation_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from kinect_rf import Detector, Settings
    from kinect_rf.files import write_atomically
    from kinect_rf.gestures.model_file import save_gestures
    from kinect_rf.training.gestures.background import load_background
    from kinect_rf.training.gestures.examples import list_recordings, read_examples
    from kinect_rf.training.gestures.run import train_gestures

    options = common.get_reader_options(arguments)
    paths_by_name = list_recordings(arguments.directory)
    _reject_other_file(arguments.out)
    settings = Settings(mirrored=arguments.mirrored, rotation=arguments.rotation)
    detector = Detector(arguments.model, settings)
    if detector.is_mask:
        raise ModelError(
            f"{arguments.model} is a mask model, which gives no skeletons: omit --model"
        )
    # The output is opened first, so that an unwritable directory fails before the training.
    with write_atomically(arguments.out) as path, common.open_progress_bar() as report_progress:
        names, examples = read_examples(
            paths_by_name,
            options,
            detector,
            lambda fraction, step: report_progress(TRACKING_FRACTION * fraction, step),
        )
        forest, table = train_gestures(
            names,
            examples + load_background(),
            arguments.seed,
            lambda fraction, step: report_progress(
                1 - (1 - TRACKING_FRACTION) * (1 - fraction), step
            ),
        )
        save_gestures(forest, path)
    print(table.format_report())
    print(f"saved {arguments.out}")


def _reject_other_file(path: "Path") -> None:
    from kinect_rf.gestures.model_file import load_gestures

    try:
        if path.exists():
            load_gestures(path)
    except ModelError:
        raise KinectRfError(
            f"{path} exists, and is not a gesture file: choose another --out, or remove it"
        ) from None
