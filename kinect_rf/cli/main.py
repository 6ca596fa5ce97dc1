"""Parse the command line, and report a failure in one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from kinect_rf.cli import annotate, demo, detect, doctor, evaluate, synth, train, train_gestures
from kinect_rf.errors import KinectRfError

COMMANDS = (demo, detect, annotate, train, train_gestures, evaluate, synth, doctor)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def create_parser() -> argparse.ArgumentParser:
    """Return the parser of `kinect-rf`, with a subcommand for each module in `COMMANDS`."""
    parser = _Parser(
        prog="kinect-rf",
        description="Detect and track people in depth images.",
        epilog="example: kinect-rf detect my_bag --out overlay.mp4",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2].replace("_", "-"),
            help=command.__doc__,
            description=command.__doc__,
            epilog=f"example:\n  {command.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv`), and return its exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")  # its failures are reported as our errors
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # AV_LOG_QUIET
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial outputs are removed
    try:
        arguments = create_parser().parse_args(argv)
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (KinectRfError, OSError) as error:
        print("kinect-rf:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
