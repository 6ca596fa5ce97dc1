"""Detect and track people in a bag, a directory of depth images, one image or a fakenect dump."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kinect_rf.cli import common
from kinect_rf.errors import RecordingError

if TYPE_CHECKING:
    from kinect_rf import Detector, Result
    from kinect_rf.frame import Frame
    from kinect_rf.recordings.source import Recording

EXAMPLE = "kinect-rf detect frames/ --camera kinect --frame-rate 30 --out overlay.mp4"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=common.parse_path, metavar="INPUT")
    parser.add_argument(
        "--model", type=common.parse_path, help="a model file (default: the bundled one)"
    )
    parser.add_argument(
        "--gestures", type=common.parse_path, metavar="FILE", help="a file from train-gestures"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a frame")
    parser.add_argument(
        "--out",
        type=common.parse_path,
        metavar="PATH",
        help="an overlay (.mp4, .avi, .mkv, .png, .jpg), JSON lines (.jsonl), or a bag (no "
        "extension)",
    )
    common.add_input_options(parser)
    common.add_orientation_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from kinect_rf import Detector, Settings
    from kinect_rf.cli import detect_outputs as outputs
    from kinect_rf.cli.result_json import serialize_result
    from kinect_rf.recordings.factory import open_recording

    if output_path := arguments.out:
        outputs.validate_output_path(output_path)
    options = common.get_reader_options(arguments)
    settings = Settings(mirrored=arguments.mirrored, rotation=arguments.rotation)
    detector = Detector(arguments.model, settings)
    recording = open_recording(arguments.input, replace(options, grey=detector.is_mask))
    if arguments.gestures and not recording.has_timestamps:
        raise RecordingError(
            f"--gestures needs a sequence, but the images in {arguments.input} have no stamps: "
            "give --frame-rate"
        )
    prints_table = not (arguments.json or output_path)
    prints_to_terminal = (prints_table or arguments.json) and sys.stdout.isatty()
    needs_labels = bool(output_path) and outputs.needs_labels(output_path)
    results = process_recording(recording, detector, arguments.gestures, needs_labels)
    results_with_progress = common.show_progress(results, len(recording), not prints_to_terminal)

    with outputs.open_output(output_path, recording) if output_path else nullcontext() as write:
        has_detections = False
        for frame_index, (frame, result) in enumerate(results_with_progress):
            has_detections |= bool(result.everyone)
            if write:
                write(frame, result)
            if arguments.json:
                print(serialize_result(frame, result))
            elif prints_table:
                if frame_index == 0:
                    print(common.TABLE_HEADER)
                print(outputs.format_table_rows(frame_index, result))
        if not has_detections and (problem := recording.diagnose_depth_range()):
            raise RecordingError(f"{arguments.input}: {problem}")
    if output_path:
        print(f"saved {output_path}", file=sys.stderr)


def process_recording(
    recording: "Recording", detector: "Detector", gestures_path: Path | None, needs_labels: bool
) -> Iterator[tuple["Frame", "Result"]]:
    """Yield each frame with its result. Stills share no state, so none is smoothed or tracked."""
    from kinect_rf import Pipeline

    pipeline = Pipeline(detector, gestures_path)
    for frame in recording:
        stamp_s = frame.stamp_ns / 10**9
        yield frame, pipeline.process(frame.depth_mm, frame.camera, stamp_s, labels=needs_labels)
        if not recording.has_timestamps:
            pipeline = Pipeline(detector)
