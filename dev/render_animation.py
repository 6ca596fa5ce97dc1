"""Render docs/demo.gif: `Pipeline` and `draw_overlay` on a seeded synthetic take."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from kinect_rf import Camera, Pipeline
from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.scripted_actor import ScriptedActor
from kinect_rf.visualization.overlay import draw_overlay

OUTPUT_PATH = Path(__file__).resolve().parents[1] / "docs/demo.gif"
VIEW = replace(clip.VIEW, camera=Camera(400, 400, 259.5, 159.5), size=(520, 320), height_m=1.05)
ROOM_SEED = 1
RATE_HZ, FRAME_STEP = 30, 3  # every frame is processed, and every third is shown
START_S, END_S = 0.8, 5.8


def create_actors() -> list[ScriptedActor]:
    waving = ScriptedActor(np.random.default_rng(1), (-0.9, 0, -3.0), 10)
    waving.add_motion(motions.sample_wave, 6, "r", 0.15, 0.22, 1.4)
    walking = ScriptedActor(np.random.default_rng(2), (-0.4, 0, -4.4), 10)
    walking.add_motion(motions.sample_walk, [(-0.2, 0, -3.1), (0.1, 0, -3.0), (0.1, 0, -4.2)], 0.6)
    sitting = ScriptedActor(np.random.default_rng(4), (1.05, 0, -3.2), -20)
    sitting.add_motion(motions.sample_sit_down)
    sitting.add_motion(motions.sample_hand_raise, 4, "r")
    return [waving, walking, sitting]


def render_overlays() -> list[np.ndarray]:
    scene, pipeline = AnimatedScene(ROOM_SEED, VIEW, create_actors(), furnished=False), Pipeline()
    overlays = []
    for index, labelled in enumerate(
        scene.render_frames(np.arange(0, END_S, 1 / RATE_HZ).tolist())
    ):
        frame = labelled.frame
        result = pipeline.process(frame.depth_mm, frame.camera, frame.stamp_ns / 1e9)
        if index >= START_S * RATE_HZ and index % FRAME_STEP == 0:
            overlays.append(draw_overlay(frame.depth_mm, result, frame.camera))
    return overlays


def save_animation(overlays: list[np.ndarray]) -> None:
    animation = cv2.Animation()
    animation.frames = overlays
    animation.durations = [1000 * FRAME_STEP // RATE_HZ] * len(overlays)
    no_dithering = [
        cv2.IMWRITE_GIF_DITHER,
        3,
        cv2.IMWRITE_GIF_QUALITY,
        cv2.IMWRITE_GIF_COLORTABLE_SIZE_256,
    ]
    if not cv2.imwriteanimation(str(OUTPUT_PATH), animation, no_dithering):
        raise OSError(f"cannot write {OUTPUT_PATH}")


if __name__ == "__main__":
    save_animation(render_overlays())
