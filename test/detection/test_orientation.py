from dataclasses import replace

import numpy as np

from kinect_rf import Camera
from kinect_rf.detection import heads
from kinect_rf.detection.parts import estimate_orientation
from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.synth.animation import Actor, compute_arm_swing
from kinect_rf.synth.geometry import Z
from kinect_rf.synth.render import render_scene
from kinect_rf.synth.scene import Scene, View
from kinect_rf.training.samples import get_view

VIEW = View(Camera(287.9, 287.9, 159.5, 119.5), (320, 240), 1.5)


def test_the_face_stage_reduces_the_error_on_a_turning_head(detector):
    model, errors_deg = detector.model, []
    first_stage_only = replace(model, forests={"head_pose": model.forests["head_pose"]})
    for seed, yaw_deg in enumerate(range(-90, 91, 5)):
        rng = np.random.default_rng(seed)
        body = Actor(
            rng, compute_arm_swing, lambda _, yaw_deg=yaw_deg: (-1.6 * Z, yaw_deg)
        ).get_pose(0)
        labelled = render_scene(rng, Scene(VIEW, [body]), 0)
        view, expected = (
            get_view(labelled),
            quaternion_to_matrix(labelled.people[0].head.orientation)[:, 0],
        )
        head = heads.find_heads(model, view, heads.scan_view(view))[0]
        directions = [
            quaternion_to_matrix(estimate_orientation(each, view, head))[:, 0]
            for each in (model, first_stage_only)
        ]
        errors_deg.append(np.degrees(np.arccos(np.minimum(directions @ expected, 1))))
    corrected_deg, uncorrected_deg = np.mean(errors_deg, axis=0)
    assert corrected_deg < min(10, uncorrected_deg)
