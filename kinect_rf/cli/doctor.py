"""Check the libraries, the model, ROS, the transport and the Kinect, and print each fix."""

import argparse
import importlib
import os
import shutil
import sys
import threading
from collections.abc import Callable

from kinect_rf.device import usb
from kinect_rf.errors import KinectRfError
from kinect_rf.nodes import transport
from kinect_rf.nodes.main import INSTALL_ROS_HINT

EXAMPLE = "kinect-rf doctor --no-kinect"
VERSIONED_LIBRARIES = ("numpy", "numba", "llvmlite", "cv2", "scipy", "sklearn")
OTHER_LIBRARIES = ("flask", "joblib", "rosbags", "tqdm", "yaml", "zstandard")
ROS_MODULES = (
    "rclpy",
    "diagnostic_msgs.msg",
    "sensor_msgs.msg",
    "std_srvs.srv",
    "tf2_msgs.msg",
    "vision_msgs.msg",
    "visualization_msgs.msg",
)
MIN_SHARED_MEMORY_MB = 64  # a 16 MB segment each for the driver, the classifier and two subscribers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-kinect", action="store_true", help="for another camera, or files")


def run(arguments: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "libraries": _check_libraries,
        "model": _check_model,
        "ROS": _check_ros,
        "transport": _check_transport,
    }
    if not arguments.no_kinect:
        checks["Kinect"] = _check_kinect
    exit_code = 0
    for name, run_check in checks.items():
        try:
            print(f"ok       {name}: {run_check()}", flush=True)
        except (KinectRfError, ImportError) as error:
            exit_code = 1
            print(f"PROBLEM  {name}: {error}", flush=True)
    return exit_code


def _import_modules(names: tuple[str, ...], fix: str) -> None:
    failures = []
    for name in names:
        try:
            importlib.import_module(name)
        except ImportError as error:
            failures.append(f"{name} ({str(error).strip().splitlines()[0]})")
    if failures:
        raise KinectRfError(f"{sys.executable} cannot import {', '.join(failures)}: {fix}")


def _check_libraries() -> str:
    _import_modules(
        VERSIONED_LIBRARIES + OTHER_LIBRARIES,
        "follow docs/install.md, and run colcon with the environment's Python",
    )
    return ", ".join(f"{name} {sys.modules[name].__version__}" for name in VERSIONED_LIBRARIES)


def _check_model() -> str:
    from kinect_rf import Detector

    Detector()
    return "the bundled model loads and the kernels run"


def _check_ros() -> str:
    _import_modules(ROS_MODULES, INSTALL_ROS_HINT)
    return f"rclpy and the messages import; domain {os.environ.get('ROS_DOMAIN_ID', 0)}"


def _check_transport() -> str:
    rmw = os.environ.get("RMW_IMPLEMENTATION", "rmw_fastrtps_cpp")
    if "fastrtps" not in rmw:
        return f"the RMW is {rmw}, so the Fast DDS profile does not apply"
    variable = transport.get_user_profile_variable()
    if variable and not os.path.isfile(path := os.environ[variable]):
        raise KinectRfError(f"{variable} names {path}, which is not a file: unset it")
    if (free_mb := shutil.disk_usage("/dev/shm").free >> 20) < MIN_SHARED_MEMORY_MB:
        raise KinectRfError(
            f"/dev/shm has {free_mb} MB free, and large frames need {MIN_SHARED_MEMORY_MB}: run "
            "`fastdds shm clean`, or give the container --ipc=host"
        )
    if configuration := transport.get_user_configuration():
        return f"{configuration} is used; large frames need a 16 MB shared-memory segment"
    fix = transport.describe_frame_loss_fix()
    return f"the nodes use their own profile; for a best-effort camera, {fix}"


def _check_kinect() -> str:
    from kinect_rf.device import kinect

    stop_event, states = threading.Event(), []

    def on_state(state: str, message: str) -> None:
        states.append((state, message))
        stop_event.set()

    list(kinect.Kinect(kinect.DeviceSettings(), on_state).read_frames(stop_event))
    state, message = states[0]
    if state == kinect.STREAMING:
        return message
    _, usb_message = usb.diagnose_device() or (state, message)
    raise KinectRfError(message if usb_message == message else f"{message}; and {usb_message}")
