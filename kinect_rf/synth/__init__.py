"""Render synthetic bodies and rooms through a sensor model, with ground truth."""

from kinect_rf.synth.render import render_cluttered_room, render_office, render_random_frame
from kinect_rf.synth.scenarios import SCENARIOS, render_any_view_frame, render_distractor_room

__all__ = [
    "SCENARIOS",
    "render_any_view_frame",
    "render_cluttered_room",
    "render_distractor_room",
    "render_office",
    "render_random_frame",
]
