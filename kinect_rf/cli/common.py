"""Options and output that several commands share."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

if TYPE_CHECKING:
    from kinect_rf.recordings.source import ReaderOptions

TABLE_HEADER = "frame  person  part             x_m     y_m     z_m  score  box"


def parse_path(text: str) -> Path:
    """Return `text` as a path, with `~` expanded."""
    return Path(text).expanduser()


def parse_non_negative_int(text: str) -> int:
    """The argparse type of an integer that is 0 or more."""
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"give 0 or more, not {text}")
    return int(text)


def parse_positive_int(text: str) -> int:
    """The argparse type of an integer that is 1 or more."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"give 1 or more, not {text}")
    return int(text)


def add_input_options(parser: argparse.ArgumentParser, labelled: bool = False) -> None:
    """Add the options that `get_reader_options` reads and, if `labelled`, `--labels`."""
    parser.add_argument("--camera", metavar="FX,FY,CX,CY", help="intrinsics in pixels, or 'kinect'")
    parser.add_argument(
        "--calibration", type=parse_path, metavar="FILE", help="a ROS calibration YAML file"
    )
    parser.add_argument(
        "--depth-scale",
        type=float,
        metavar="M",
        help="metres per unit, or units per metre (default: 0.001 for 16-bit images, 1 for float)",
    )
    parser.add_argument("--topic", help="the depth topic, in a bag that has several")
    parser.add_argument(
        "--series",
        dest="topic",
        metavar="GLOB",
        help="the depth files, in a directory that has several series",
    )
    parser.add_argument(
        "--camera-info-topic",
        metavar="TOPIC",
        help="the CameraInfo topic, if it is not the depth topic's sibling",
    )
    parser.add_argument(
        "--frame-rate",
        type=float,
        metavar="HZ",
        help="image files are a sequence at this rate (default: the times in their names, or else "
        "unrelated stills)",
    )
    if labelled:
        parser.add_argument(
            "--labels", metavar="TOPIC", help="the label topic, if it is not selected automatically"
        )


def add_orientation_options(parser: argparse.ArgumentParser) -> None:
    """Add `--mirrored` and `--rotation`, the `Settings` fields of the same names."""
    parser.add_argument("--mirrored", action="store_true", help="the images are mirrored")
    parser.add_argument(
        "--rotation", type=int, default=0, metavar="DEG", help="clockwise, to turn them upright"
    )


def get_reader_options(arguments: argparse.Namespace) -> "ReaderOptions":
    """Return the values of the options from `add_input_options`."""
    from kinect_rf.camera import Camera
    from kinect_rf.recordings.source import ReaderOptions

    return ReaderOptions(
        camera=None if arguments.camera is None else Camera.parse(arguments.camera),
        depth_scale=arguments.depth_scale,
        topic=arguments.topic,
        frame_rate_hz=arguments.frame_rate,
        camera_info_topic=arguments.camera_info_topic,
        calibration_path=arguments.calibration,
    )


def show_progress[Item](items: Iterable[Item], total: int, enabled: bool = True) -> Iterable[Item]:
    """Wrap `items` in a progress bar, which is drawn only if stderr is a terminal."""
    return tqdm(items, total=total, unit="frame", leave=False, disable=None if enabled else True)


@contextmanager
def open_progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield a callback that takes the completed fraction and a description of the current step."""
    with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None) as bar:

        def update_progress(fraction: float, description: str) -> None:
            bar.set_description(description, refresh=False)
            bar.update(fraction - bar.n)

        yield update_progress


def format_table_row(
    frame_index: int,
    person_id: object,
    part_name: str,
    xyz: Sequence[float] | None,
    score: float,
    box: Sequence[float],
) -> str:
    """Return a row under `TABLE_HEADER`. `xyz` is in metres, and `box` in pixels."""
    position = "".join(f"{metres:8.3f}" for metres in xyz) if xyz else "       -" * 3
    corners = ",".join(f"{pixel:g}" for pixel in box)
    return f"{frame_index:5}  {person_id!s:>6}  {part_name:12}{position}{score:7.2f}  {corners}"
