"""The node executables: start, spin, and stop cleanly on a signal."""

import importlib
import os
import signal
import sys
import threading
from typing import Any

from kinect_rf.errors import KinectRfError
from kinect_rf.nodes import params_file, transport

INSTALL_ROS_HINT = (
    "source /opt/ros/<distribution>/setup.bash and run rosdep install, or use `make setup`"
)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_driver() -> int:
    return run_node("driver")


def run_classifier() -> int:
    return run_node("classifier")


def run_trainer() -> int:
    return run_node("trainer")


def run_node(name: str) -> int:
    """Run the node `name` until it is stopped, and return the exit code."""
    # Until it is active the node holds no resource, and it may be inside numba's compiler.
    _set_stop_handler(lambda *_: os._exit(0))
    os.environ.update(transport.get_environment())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        from kinect_rf.nodes.rclpy_internals import ARGUMENT_ERRORS

        node_class = getattr(
            importlib.import_module(f"kinect_rf.nodes.{name}"), f"{name.title()}Node"
        )
    except ModuleNotFoundError as error:
        print(f"{name}: {error}: {INSTALL_ROS_HINT}; see `kinect-rf doctor`", file=sys.stderr)
        return 1

    startup_errors: tuple[type[Exception], ...] = (KinectRfError, *ARGUMENT_ERRORS)
    try:
        params_file.load_command_line_files(sys.argv)  # for a clearer message than rcl's
        # rclpy's own signal handlers raise inside callbacks, which exits 1 with a traceback.
        rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        node = node_class()
        if node.options.autostart:
            node.configure_or_raise()
    except startup_errors as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    stop_event = threading.Event()
    _set_stop_handler(lambda *_: stop_event.set())
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        if node.options.autostart:
            node.trigger_activate()
        while not stop_event.is_set() and node.exit_code is None:
            executor.spin_once()  # the node's timer bounds the wait
    finally:
        node.stop_if_active()
        node.destroy_node()
        rclpy.shutdown()
        _set_stop_handler(signal.SIG_IGN)  # Python restores the default handlers as it exits
    return node.exit_code or 0


def _set_stop_handler(handler: Any) -> None:
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, handler)
