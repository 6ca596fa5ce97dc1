"""The frames that ship in the package. `python -m kinect_rf.synth.clip` regenerates them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import yaml

from kinect_rf.camera import Camera
from kinect_rf.files import DEMO_CLIP, REPLAY_FRAMES
from kinect_rf.frame import LabelledFrame
from kinect_rf.synth.animation import Actor, AnimatedScene
from kinect_rf.synth.geometry import Z
from kinect_rf.synth.render import render_scene
from kinect_rf.synth.scenarios import render_any_view_frame
from kinect_rf.synth.scene import View, sample_scene, sample_view

VIEW = View(Camera(287.9, 287.9, 159.5, 119.5), (320, 240), height_m=1.25)
DEMO_SEED, DEMO_FRAME_COUNT = 7, 36
REPLAY_SEED, REPLAY_ROOM_COUNT, REPLAY_ANY_VIEW_COUNT = 3, 130, 110


def _compute_wave_offset(side: str, time_s: float) -> np.ndarray:
    phase = 2 * np.pi * time_s * 30 / DEMO_FRAME_COUNT
    if side == "l":
        return np.array([0.24, 0.02 + 0.08 * np.cos(phase), 0.25])
    return np.array([-0.27 + 0.09 * np.sin(phase), 0.2, 0.15])


def render_demo_frames(view: View = VIEW) -> Iterator[LabelledFrame]:
    """Render the demo clip, a loop of one person waving, as seen from `view`."""
    actor = Actor(np.random.default_rng(DEMO_SEED), _compute_wave_offset, lambda _: (-2 * Z, 0))
    return AnimatedScene(DEMO_SEED, view, [actor]).render_frames(
        (np.arange(DEMO_FRAME_COUNT) / 30).tolist()
    )


def render_replay_frames() -> Iterator[LabelledFrame]:
    """Render the scenes on which adaptation is trained to leave predictions unchanged."""
    for index in range(REPLAY_ROOM_COUNT):
        rng = np.random.default_rng([REPLAY_SEED, index])
        view = replace(sample_view(rng, VIEW.size, (0.9, 0.9)), camera=VIEW.camera)
        yield render_scene(rng, sample_scene(rng, view), index)
    for index in range(REPLAY_ANY_VIEW_COUNT):
        yield render_any_view_frame(REPLAY_SEED, index)


def _write_frames(
    directory: Path, labelled_frames: Iterable[LabelledFrame]
) -> dict[str, tuple[float, ...]]:
    """Write PNG files, and return the intrinsics by file name."""
    directory.mkdir(exist_ok=True)
    intrinsics: dict[str, tuple[float, ...]] = {}
    for index, labelled in enumerate(labelled_frames):
        intrinsics[name := f"{index:03}.png"] = labelled.frame.camera.intrinsics
        cv2.imwrite(
            str(directory / name),
            labelled.frame.depth_mm,
            [cv2.IMWRITE_PNG_COMPRESSION, 9],
        )
    return intrinsics


def _write_calibration(directory: Path) -> None:
    fx, fy, cx, cy = VIEW.camera.intrinsics
    calibration = {
        "image_width": VIEW.size[0],
        "image_height": VIEW.size[1],
        "camera_matrix": {"rows": 3, "cols": 3, "data": [fx, 0, cx, 0, fy, cy, 0, 0, 1]},
    }
    (directory / "camera.yaml").write_text(yaml.safe_dump(calibration, default_flow_style=None))


if __name__ == "__main__":
    _write_frames(DEMO_CLIP, render_demo_frames())
    _write_calibration(DEMO_CLIP)
    replay_intrinsics = _write_frames(REPLAY_FRAMES, render_replay_frames())
    (REPLAY_FRAMES / "cameras.json").write_text(json.dumps(replay_intrinsics))
