"""The diagnosis, from directories with the layout of sysfs."""

import pytest

from kinect_rf.device import usb
from support import ROOT


def add_device(root, name, product, has_device_file=True, driver=None):
    directory = root / "sys/bus/usb/devices" / name
    (directory / f"{name}:1.0").mkdir(parents=True)
    for attribute, value in {
        "idVendor": "045e",
        "idProduct": product,
        "busnum": 1,
        "devnum": 12,
    }.items():
        (directory / attribute).write_text(f"{value}\n")
    if has_device_file:
        (root / "dev/bus/usb/001").mkdir(parents=True)
        (root / "dev/bus/usb/001/012").touch()
    if driver:
        (root / driver).mkdir()
        (directory / f"{name}:1.0/driver").symlink_to(root / driver)


@pytest.mark.parametrize(
    ("device", "index", "state", "fix"),
    [
        (None, 0, "absent", "USB cable"),
        ({"product": "02b0"}, 0, "absent", "no power"),
        ({"product": "02c4"}, 0, "absent", "Kinect v2"),
        ({"product": "02ae"}, 1, "absent", "device_index is 1"),
        ({"product": "02ae", "has_device_file": False}, 0, "forbidden", "60-kinect-rf.rules"),
        ({"product": "02bf", "driver": "gspca_kinect"}, 0, "busy", "modprobe -r"),
        ({"product": "02ae", "driver": "usbfs"}, 0, "busy", "another program"),
    ],
)
def test_each_problem_is_named_with_its_fix(tmp_path, device, index, state, fix):
    if device:
        add_device(tmp_path, "1-2", **device)
    diagnosis = usb.diagnose_device(index, tmp_path)
    assert diagnosis[0] == state
    assert fix in diagnosis[1]


def test_a_ready_kinect_has_no_problem(tmp_path):
    add_device(tmp_path, "1-2", "02ae")
    assert usb.diagnose_device(0, tmp_path) is None


def test_the_udev_rule_covers_every_part_of_a_kinect():
    rule = (ROOT / usb.UDEV_RULE).read_text()
    assert [
        product
        for product in (*usb.CAMERA_PRODUCT_IDS, *usb.BASE_PRODUCT_IDS, "02ad", "02be")
        if product not in rule
    ] == []
