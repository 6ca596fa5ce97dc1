"""A Kinect for the real freenect binding: libfreenect's own fakenect, replaying a dump."""

import importlib.util
import subprocess
from pathlib import Path

import cv2
import numpy as np

from support import require_dependency

LIBRARY_DIRECTORY = Path("/usr/lib/x86_64-linux-gnu")
FAKENECT = LIBRARY_DIRECTORY / "fakenect/libfreenect.so.0.5"


class Fakenect:
    def __init__(self, directory, depth_mm, seconds=120, colour=False):
        """`depth_mm` is the demo camera's, which is a Kinect's at half the size."""
        require_dependency(
            FAKENECT.exists() and importlib.util.find_spec("freenect"),
            "libfreenect-dev and freenect",
        )
        self.dump = directory / "dump"
        self.dump.mkdir()
        self.depth_mm = cv2.resize(depth_mm, (640, 480), interpolation=cv2.INTER_NEAREST)
        self.rgb = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
        (self.dump / "d").write_bytes(b"P5 640 480 65535\n" + self.depth_mm.tobytes())
        (self.dump / "r").write_bytes(b"P6 640 480 255\n" + self.rgb.tobytes())
        names = [
            f"{stream}-{1000 + index / 30:.6f}-{index}.pgm"
            for index in range(30 * seconds)
            for stream in ("dr" if colour else "d")
        ]
        for name in names:
            (self.dump / name).symlink_to(name[0])
        (self.dump / "INDEX.txt").write_text("\n".join(names) + "\n")
        shim, source = directory / "shim.so", Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
        self.env = {
            "LD_PRELOAD": f"{shim} {FAKENECT} {LIBRARY_DIRECTORY / 'libfreenect.so.0.5'}",
            "FAKENECT_PATH": str(self.dump),
        }

    def unplug(self):
        (self.dump / "unplugged").touch()

    def remove_firmware(self):
        (self.dump / "no_firmware").touch()

    def plug(self):
        (self.dump / "unplugged").unlink()

    def read_calls(self):
        return (self.dump / "calls").read_text().splitlines()


def get_child_pids(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]
