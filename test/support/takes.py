"""Scripted takes for the node tests."""

import numpy as np

from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.scripted_actor import ScriptedActor

RATE_HZ = 15
POINTING_TARGET = (1.2, 0, -2.9)  # on the floor, in the world frame
WALKING_SPEED_M_S = 0.8


def create_interaction_scene():
    """The nearer actor waves and then points at the floor, while the other walks across."""
    gesturing = ScriptedActor(np.random.default_rng(1), (-0.6, 0, -2.7), 0)
    gesturing.add_motion(motions.sample_wave, 2, "r", 0.4, 0.22, 1.6)
    gesturing.add_motion(motions.sample_pointing, POINTING_TARGET, 3, "l", "shoulder")
    walking = ScriptedActor(np.random.default_rng(2), (0.1, 0, -4.2), 90)
    walking.add_motion(motions.sample_walk, [(1.8, 0, -4.2)], WALKING_SPEED_M_S)
    return AnimatedScene(3, clip.VIEW, [gesturing, walking], furnished=False)


def render_take(scene, duration_s):
    """Return the times at `RATE_HZ`, and their labelled frames."""
    times_s = np.arange(0, duration_s, 1 / RATE_HZ).tolist()
    return times_s, list(scene.render_frames(times_s))
