"""Render synthetic depth frames of people, with ground truth, into a labelled bag."""

import argparse
import re
from dataclasses import replace

from kinect_rf.cli import common

EXAMPLE = "kinect-rf synth --out synthetic_bag --frames 1000 --seed 7"
MAX_PERSON_COUNT = 12
SENSORS = ("structured_light", "time_of_flight", "active_stereo")
SCENARIOS = ("room", "headless", "close", "overhead", "lying", "seated")


def parse_size(text: str) -> tuple[int, int]:
    """Parse `WxH` into (width, height) in pixels."""
    match = re.fullmatch(r"(\d{1,9})x(\d{1,9})", text.strip().lower())
    width, height = map(int, match.groups()) if match else (0, 0)
    if not (80 <= width <= 1920 and 60 <= height <= 1920):
        raise argparse.ArgumentTypeError(f"must be WxH from 80x60 to 1920x1920; got {text!r}")
    return width, height


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `kinect-rf synth` on `parser`."""
    parser.add_argument("--out", type=common.parse_path, required=True, metavar="BAG")
    parser.add_argument(
        "--frames",
        type=common.parse_positive_int,
        default=100,
        help="number of frames, each a new scene",
    )
    parser.add_argument(
        "--seed",
        type=common.parse_non_negative_int,
        default=0,
        help="the same seed gives the same bag",
    )
    parser.add_argument(
        "--size",
        type=parse_size,
        default=(640, 480),
        metavar="WxH",
        help="in pixels (default: 640x480)",
    )
    parser.add_argument(
        "--people",
        type=int,
        choices=range(MAX_PERSON_COUNT + 1),
        metavar="N",
        help="maximum number of people in each scene (default: 1 to 6)",
    )
    parser.add_argument("--sensor", choices=SENSORS, help="(default: a mixture)")
    parser.add_argument("--scenario", choices=SCENARIOS, help="(default: a mixture)")


def run(arguments: argparse.Namespace) -> None:
    """Render `arguments.frames` any-view frames into the bag `arguments.out`."""
    import numpy as np
    from joblib import Parallel, delayed

    from kinect_rf.recordings.bag_writer import write_bag
    from kinect_rf.synth import render_any_view_frame

    with write_bag(arguments.out) as bag:
        frames = Parallel(-1, return_as="generator")(
            delayed(render_any_view_frame)(
                arguments.seed,
                index,
                arguments.size,
                arguments.people,
                arguments.sensor,
                arguments.scenario,
            )
            for index in range(arguments.frames)
        )
        for labelled in common.show_progress(frames, arguments.frames):
            # Cropped and low-resolution frames are padded, so that the bag has one image size.
            height, width = labelled.regions.shape
            padding = ((0, arguments.size[1] - height), (0, arguments.size[0] - width))
            frame = replace(labelled.frame, depth_mm=np.pad(labelled.frame.depth_mm, padding))
            bag.write_ground_truth(frame, np.pad(labelled.labels, padding), labelled.everyone)
    print(f"saved {arguments.frames} frames in {arguments.out}")
