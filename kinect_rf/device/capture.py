"""The capture process. libfreenect can hang or crash when USB fails, so it runs outside the node.

The parent holds the other end of a socket, and sends `DeviceSettings` as JSON: the first opens
the device, and later ones change its tilt and LED. Each frame returns as a `HEADER` and its
pixels. Closing the socket ends this process.
"""

import ctypes
import json
import os
import re
import struct
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

HEADER = struct.Struct("<??xxxxxxqqq")  # is_depth, has_motor, time.monotonic_ns(), height, width
EXIT_NO_BINDING, EXIT_NOT_OPENED, EXIT_STREAM_ENDED = 10, 11, 12
LED_STATES = ("off", "green", "red", "yellow", "blink_green", "blink_red_yellow")
RELEASE_TIMEOUT_S = 0.5


class DeviceSettings(NamedTuple):
    device_index: int = 0
    registered: bool = False
    video: str = "none"  # or "rgb" or "ir"
    tilt_deg: float | None = None  # None does not move the motor
    led: str = "green"


class _CaptureLoop:
    def __init__(self, freenect: Any, connection: Connection) -> None:
        self._freenect, self._connection = freenect, connection
        self._requested_settings: DeviceSettings | None = self._receive_settings()
        self._applied_settings: DeviceSettings | None = None
        self._packets: list[bytes] = []
        self._has_motor = True

    def _receive_settings(self) -> DeviceSettings:
        return DeviceSettings(*json.loads(self._connection.recv_bytes()))

    def run_until_closed(self) -> int:
        freenect, settings = self._freenect, self._requested_settings
        assert settings is not None
        threading.Thread(target=self._run_settings_loop, daemon=True).start()
        context = freenect.init()
        self._device = device = context and self._open_device(context, settings.device_index)
        if not device:
            return EXIT_NOT_OPENED
        depth_format = freenect.DEPTH_REGISTERED if settings.registered else freenect.DEPTH_MM
        freenect.set_depth_mode(device, freenect.RESOLUTION_MEDIUM, depth_format)
        freenect.set_depth_callback(
            device, lambda _, pixels, _ticks: self._queue_frame(True, pixels)
        )
        freenect.start_depth(device)
        if settings.video != "none":
            video_format = freenect.VIDEO_RGB if settings.video == "rgb" else freenect.VIDEO_IR_8BIT
            freenect.set_video_mode(device, freenect.RESOLUTION_MEDIUM, video_format)
            freenect.set_video_callback(
                device, lambda _, pixels, _ticks: self._queue_frame(False, pixels)
            )
            freenect.start_video(device)
        freenect.base_runloop(context, self._on_loop_iteration)
        freenect.close_device(device)
        freenect.shutdown(context)
        return EXIT_STREAM_ENDED

    def _open_device(self, context: Any, device_index: int) -> Any:
        """Open the camera and the motor or, failing that, the camera alone.

        Models 1473 and 1517 drive their motor through the audio subdevice, which needs firmware.
        """
        if device := self._freenect.open_device(context, device_index):
            return device
        # The binding does not wrap this function, and exposes the context's address only in repr.
        ctypes.CDLL(self._freenect.__file__, ctypes.RTLD_GLOBAL)
        address = int(re.findall("0x[0-9a-f]+", repr(context))[0], 16)
        ctypes.CDLL(None).freenect_select_subdevices(
            ctypes.c_void_p(address), self._freenect.DEVICE_CAMERA
        )
        self._has_motor = False
        return self._freenect.open_device(context, device_index)

    def _queue_frame(self, is_depth: bool, pixels: Any) -> None:
        """Copy the library's buffer. Callbacks discard exceptions, so it is sent later."""
        header = HEADER.pack(is_depth, self._has_motor, time.monotonic_ns(), *pixels.shape[:2])
        self._packets.append(header + pixels.tobytes())

    def _on_loop_iteration(self, _context: Any) -> None:
        freenect, requested, applied = (
            self._freenect,
            self._requested_settings,
            self._applied_settings,
        )
        if requested is None:
            raise freenect.Kill
        if requested != applied and self._has_motor:
            freenect.set_led(self._device, getattr(freenect, f"LED_{requested.led.upper()}"))
            if requested.tilt_deg not in (None, applied and applied.tilt_deg):
                freenect.set_tilt_degs(self._device, requested.tilt_deg)
            self._applied_settings = requested
        try:
            while self._packets:
                self._connection.send_bytes(self._packets.pop(0))
        except OSError:
            raise freenect.Kill from None

    def _run_settings_loop(self) -> None:
        try:
            while True:
                self._requested_settings = self._receive_settings()
        except (EOFError, OSError):
            self._requested_settings = None
        time.sleep(RELEASE_TIMEOUT_S)
        os._exit(EXIT_STREAM_ENDED)  # the library hangs, and the parent may be dead


def main() -> int:
    try:
        import freenect
    except ImportError:
        return EXIT_NO_BINDING
    return _CaptureLoop(freenect, Connection(int(sys.argv[1]))).run_until_closed()


if __name__ == "__main__":
    sys.exit(main())
