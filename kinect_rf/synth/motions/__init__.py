"""Seeded motions for `ScriptedActor.add_motion`. A parameter that is None is sampled."""

from kinect_rf.synth.motions.gestures import (
    sample_arm_crossing,
    sample_clap,
    sample_hand_raise,
    sample_hands_on_face,
    sample_idle,
    sample_pointing,
    sample_wave,
)
from kinect_rf.synth.motions.locomotion import (
    sample_crouch,
    sample_fall,
    sample_sit_down,
    sample_stand_up,
    sample_turn,
    sample_walk,
)

__all__ = [
    "sample_arm_crossing",
    "sample_clap",
    "sample_crouch",
    "sample_fall",
    "sample_hand_raise",
    "sample_hands_on_face",
    "sample_idle",
    "sample_pointing",
    "sample_sit_down",
    "sample_stand_up",
    "sample_turn",
    "sample_walk",
    "sample_wave",
]
