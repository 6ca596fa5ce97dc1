"""Frames from a Kinect. A watchdog restarts the capture process when it fails or hangs."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from kinect_rf.device import capture, usb
from kinect_rf.device.capture import DeviceSettings

OPEN_TIMEOUT_S = 8.0  # until the first frame; some models load firmware first
FRAME_TIMEOUT_S = 1.0  # between depth frames
STOP_TIMEOUT_S = 0.3
RETRY_DELAY_S = 0.5
STREAMING = "streaming"
NO_MOTOR_MESSAGE = (
    "tilt_deg and led are unavailable, because the motor did not open: models 1473 and 1517 need "
    "libfreenect's audio firmware, audios.bin"
)


class CapturedFrame(NamedTuple):
    is_depth: bool
    pixels: np.ndarray
    """uint16 millimetres, or uint8 IR or RGB."""
    monotonic_ns: int


class Kinect:
    def __init__(self, settings: DeviceSettings, on_state: Callable[[str, str], None]) -> None:
        """`on_state(state, message)` is called for each depth frame and each failure."""
        self.has_motor = True
        """False while the device is open without the subdevice for tilt and the LED."""
        self._settings, self._on_state = settings, on_state
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._deadline_s = 0.0
        self._has_timed_out = False

    def apply_settings(self, settings: DeviceSettings) -> None:
        """Set the tilt and the LED, now and after every reconnection."""
        with self._lock, contextlib.suppress(OSError):  # `read_frames` handles a dead process
            self._settings = settings
            if self._connection:
                self._connection.send_bytes(json.dumps(settings).encode())

    def read_frames(self, stop_event: threading.Event) -> Iterator[CapturedFrame]:
        """Yield frames, reconnecting after each failure, until `stop_event` is set."""
        while not stop_event.is_set():
            parent_socket, child_socket = socket.socketpair()
            with child_socket:
                process = subprocess.Popen(
                    [sys.executable, "-m", capture.__name__, str(child_socket.fileno())],
                    pass_fds=[child_socket.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # it would repeat the same errors on every retry
                    start_new_session=True,  # SIGINT goes to the parent, which then ends the child
                )
            try:
                yield from self._read_process(
                    process, Connection(parent_socket.detach()), stop_event
                )
            finally:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(capture.RELEASE_TIMEOUT_S)
                process.kill()
                process.wait()
            if not stop_event.is_set():
                self._on_state(*self._diagnose_failure(process.returncode))
                stop_event.wait(RETRY_DELAY_S)

    def _read_process(
        self, process: subprocess.Popen[bytes], connection: Connection, stop_event: threading.Event
    ) -> Iterator[CapturedFrame]:
        self._connection, self._has_timed_out = connection, False
        self._deadline_s = time.monotonic() + OPEN_TIMEOUT_S
        self.apply_settings(self._settings)
        closed_event = threading.Event()
        arguments = process, stop_event, closed_event
        threading.Thread(target=self._run_watchdog, args=arguments, daemon=True).start()
        try:
            while not stop_event.is_set():
                try:
                    frame, self.has_motor = _unpack_frame(connection.recv_bytes())
                except (EOFError, OSError):
                    return
                if frame.is_depth:
                    self._deadline_s = time.monotonic() + FRAME_TIMEOUT_S
                    suffix = "" if self.has_motor else f"; {NO_MOTOR_MESSAGE}"
                    self._on_state(STREAMING, f"the Kinect is streaming{suffix}")
                yield frame
        finally:
            closed_event.set()
            with self._lock:
                self._connection, self.has_motor = None, True
                connection.close()

    def _run_watchdog(
        self,
        process: subprocess.Popen[bytes],
        stop_event: threading.Event,
        closed_event: threading.Event,
    ) -> None:
        """Kill `process` at the deadline, which also unblocks a read of a partial frame."""
        while not closed_event.wait(0.1):
            if stop_event.is_set():
                self._deadline_s = min(self._deadline_s, time.monotonic() + STOP_TIMEOUT_S)
            if time.monotonic() > self._deadline_s:
                self._has_timed_out = True
                process.kill()
                return

    def _diagnose_failure(self, exit_code: int) -> tuple[str, str]:
        if exit_code == capture.EXIT_NO_BINDING:
            return "no binding", f"the freenect binding is missing: {usb.INSTALL_BINDING_HINT}"
        if self._has_timed_out:
            return (
                "hung",
                "the stream timed out, so capture restarts: if it recurs, try another USB port",
            )
        if exit_code == capture.EXIT_NOT_OPENED:
            return usb.diagnose_device(self._settings.device_index) or (
                "not opened",
                "the Kinect is connected but its camera does not open: replug it",
            )
        return "unplugged", "the Kinect's stream ended: check its USB cable and 12 V supply"


def _unpack_frame(packet: bytes) -> tuple[CapturedFrame, bool]:
    """Return the frame, and whether the motor is open."""
    is_depth, has_motor, monotonic_ns, height, width = capture.HEADER.unpack_from(packet)
    pixels = np.frombuffer(packet, np.uint16 if is_depth else np.uint8, offset=capture.HEADER.size)
    return CapturedFrame(
        is_depth, pixels.reshape(height, width, -1).squeeze(), monotonic_ns
    ), has_motor
