"""Correct the model's boxes in a browser, and save them as a bag to train on."""

import argparse
import contextlib
import logging
import socket
import sys
import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from kinect_rf.cli import common
from kinect_rf.errors import KinectRfError

if TYPE_CHECKING:
    from kinect_rf import Detector
    from kinect_rf.web.session import Session

EXAMPLE = "kinect-rf annotate my_recording --out labelled_bag"
LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `annotate` on `parser`."""
    parser.add_argument(
        "input",
        type=common.parse_path,
        metavar="INPUT",
        help="a bag, a directory of images or a dump",
    )
    parser.add_argument(
        "--out",
        type=common.parse_path,
        required=True,
        metavar="BAG",
        help="the bag to write; give the same path to resume",
    )
    parser.add_argument(
        "--model",
        type=common.parse_path,
        help="the model that proposes boxes (default: the bundled one)",
    )
    parser.add_argument(
        "--frames",
        type=common.parse_positive_int,
        default=25,
        help="the number of frames to propose (default: 25)",
    )
    parser.add_argument(
        "--port",
        type=common.parse_non_negative_int,
        default=8765,
        help="the TCP port, or 0 for any free one (default: 8765)",
    )
    parser.add_argument(
        "--host",
        default=LOOPBACK_HOSTS[0],
        help="the address to listen on (default: 127.0.0.1); any other requires the printed token",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="an additional host name to accept in requests",
    )
    common.add_input_options(parser)
    common.add_orientation_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Serve the page until SIGINT or SIGTERM, then write the bag."""
    from werkzeug.serving import make_server

    from kinect_rf import Detector, Settings
    from kinect_rf.recordings.bag_writer import validate_bag_path
    from kinect_rf.recordings.factory import open_recording
    from kinect_rf.web.access import load_or_create_token
    from kinect_rf.web.app import create_app
    from kinect_rf.web.proposals import propose_first_frame
    from kinect_rf.web.session import Session
    from kinect_rf.web.session_file import Orientation

    host, input_path, output_path = arguments.host, arguments.input, arguments.out.resolve()
    validate_bag_path(arguments.out)
    if input_path.resolve().is_relative_to(output_path):
        raise KinectRfError(f"--out {arguments.out} holds the input: choose another --out")
    settings = Settings(mirrored=arguments.mirrored, rotation=arguments.rotation)
    listener = _create_listener(host, arguments.port)
    detector = Detector(arguments.model, settings)
    reader_options = replace(common.get_reader_options(arguments), grey=detector.is_mask)
    recording = open_recording(input_path, reader_options)
    session = Session(recording, output_path, Orientation(settings.rotation, settings.mirrored))
    propose_first_frame(session, detector)

    token = None if host in LOOPBACK_HOSTS else load_or_create_token(output_path)
    title = f"{input_path.resolve().name} {getattr(recording, 'topic', '')}"
    allowed_hosts = {name.lower() for name in (*LOOPBACK_HOSTS, host, *arguments.allow_host)}
    app = create_app(session, title, allowed_hosts, token)
    port = listener.getsockname()[1]
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server(host, port, app, threaded=True, fd=listener.fileno())

    session.is_ranking = True
    with contextlib.suppress(KeyboardInterrupt):
        _print_address(host, port, token)
        threading.Thread(
            target=_run_ranking, args=(session, detector, arguments.frames), daemon=True
        ).start()
        server.serve_forever()
    # Never released: no thread may save an edit after the export, or be reading at exit.
    session.lock.acquire()
    print(session.export_bag().format_message(str(arguments.out)))


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise KinectRfError(
            f"cannot listen on {host}:{port} ({error}): choose another --port or --host"
        ) from None


def _print_address(host: str, port: int, token: str | None) -> None:
    query = f"?token={token}" if token else ""
    target = "localhost" if host in (*LOOPBACK_HOSTS, "0.0.0.0") else host
    print(
        f"Open http://{host}:{port}/{query} and press Ctrl-C here when you are done.\n"
        f"From another machine, first run: ssh -L {port}:{target}:{port} {socket.gethostname()}",
        flush=True,
    )


def _run_ranking(session: "Session", detector: "Detector", frame_count: int) -> None:
    from kinect_rf.web.proposals import propose_ranked_frames

    try:
        propose_ranked_frames(session, detector, frame_count)
    except (KinectRfError, OSError) as error:
        session.ranking_error = str(error)
        print(f"kinect-rf: no more frames are proposed: {error}", file=sys.stderr)
    finally:
        session.is_ranking = False
