"""Diagnose a Kinect that does not open, from sysfs."""

import os
from pathlib import Path

VENDOR_ID = "045e"
CAMERA_PRODUCT_IDS = ("02ae", "02bf")
BASE_PRODUCT_IDS = ("02b0", "02c2")  # the motor and the hub, which run on USB power alone
KINECT_V2_PRODUCT_IDS = ("02c4", "02d8", "02d9")
INSTALL_BINDING_HINT = (
    "sudo apt install libfreenect-dev libusb-1.0-0-dev, then pip install freenect"
)
UDEV_RULE = "config/60-kinect-rf.rules"


def diagnose_device(device_index: int = 0, root: Path = Path("/")) -> tuple[str, str] | None:
    """Return a state (absent, forbidden or busy) and its fix, or None if there is no fault."""
    product_ids = {
        directory: _read_attribute(directory, "idProduct")
        for directory in sorted((root / "sys/bus/usb/devices").glob("*"))
        if _read_attribute(directory, "idVendor") == VENDOR_ID
    }
    cameras = [
        directory
        for directory, product_id in product_ids.items()
        if product_id in CAMERA_PRODUCT_IDS
    ]
    if device_index >= len(cameras):
        return "absent", _diagnose_absence(device_index, len(cameras), set(product_ids.values()))
    camera = cameras[device_index]
    device_file = (
        root
        / "dev/bus/usb"
        / _read_attribute(camera, "busnum").zfill(3)
        / _read_attribute(camera, "devnum").zfill(3)
    )
    if not os.access(device_file, os.R_OK | os.W_OK):
        return "forbidden", (
            f"no permission to use {device_file}: copy the package's {UDEV_RULE} to /etc/udev/rules.d, "
            "join the group plugdev and replug the Kinect (in a container, pass /dev/bus/usb in)"
        )
    for link in camera.glob("*:*/driver"):
        if (driver := link.resolve().name) != "usbfs":
            return (
                "busy",
                f"the kernel driver {driver} holds the Kinect: sudo modprobe -r gspca_kinect",
            )
        return (
            "busy",
            f"another program is using the Kinect: stop it (`fuser {device_file}` names it)",
        )
    return None


def _diagnose_absence(device_index: int, camera_count: int, product_ids: set[str]) -> str:
    if camera_count:
        return f"device_index is {device_index}, but only {camera_count} Kinect is plugged in: count from 0"
    if product_ids.intersection(BASE_PRODUCT_IDS):
        return "the Kinect's camera has no power: plug in its 12 V supply"
    if product_ids.intersection(KINECT_V2_PRODUCT_IDS):
        return (
            "this is a Kinect v2: run its own driver, and launch with source:=none depth_topic:=..."
        )
    return "no Kinect is plugged in: check its USB cable and 12 V supply, or try source:=demo"


def _read_attribute(directory: Path, name: str) -> str:
    try:
        return (directory / name).read_text().strip()
    except OSError:  # an interface has no such file, and a device can be removed at any time
        return ""
