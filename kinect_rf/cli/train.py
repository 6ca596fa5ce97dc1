"""Train a model on labelled recordings, and write a report beside it."""

import argparse

from kinect_rf.cli import common

EXAMPLE = "kinect-rf train labelled_bag --out my_model.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `kinect-rf train`."""
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a bag, or a directory with depth/ and labelled/"
    )
    parser.add_argument(
        "--out", required=True, metavar="MODEL", help="an existing model is kept under another name"
    )
    parser.add_argument("--model", help="the starting model (default: the bundled one)")
    parser.add_argument("--from-scratch", action="store_true", help="train on the inputs alone")
    parser.add_argument(
        "--recipe", choices=("body", "mask"), default="body", help="mask is for 8-bit grey depth"
    )
    parser.add_argument("--seed", type=common.parse_non_negative_int, default=0)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the jobs on a Dask cluster")
    common.add_input_options(parser, labelled=True)
    common.add_orientation_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Train, and print the verdict."""
    from kinect_rf.training.evaluation.report import get_report_paths
    from kinect_rf.training.request import TrainingRequest
    from kinect_rf.training.run import train_model

    common.get_reader_options(arguments)  # rejects a 0, which a request takes as the default
    request = TrainingRequest(
        bags=tuple(arguments.inputs),
        out=arguments.out,
        model=arguments.model or "",
        from_scratch=arguments.from_scratch,
        recipe=arguments.recipe,
        labels=arguments.labels or "",
        topic=arguments.topic or "",
        camera=arguments.camera or "",
        depth_scale=arguments.depth_scale or 0.0,
        frame_rate=arguments.frame_rate or 0.0,
        camera_info_topic=arguments.camera_info_topic or "",
        calibration=str(arguments.calibration or ""),
        mirrored=arguments.mirrored,
        rotation=arguments.rotation,
        seed=arguments.seed,
        scheduler=arguments.scheduler or "",
    )
    with common.open_progress_bar() as report_progress:
        report = train_model(request, report_progress)
    print(*report["notes"], report["verdict"], sep="\n")
    print(f"saved {request.out_path}; the report is {get_report_paths(request.out_path)[0]}")
