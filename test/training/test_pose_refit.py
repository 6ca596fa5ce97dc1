"""The pose stages learn from the hand boxes of headless people, and from skeletons."""

from dataclasses import replace

import numpy as np
import pytest
from training.helpers import score_frames

from kinect_rf import Detector
from kinect_rf.annotation import GroundTruth
from kinect_rf.forest import save_model
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import clip
from kinect_rf.training.data.ground_truth import complete_ground_truth
from kinect_rf.training.data.imputation import impute_labels
from kinect_rf.training.data.store import FrameStore, encode_frame
from kinect_rf.training.pose_refit import refit_pose_stages
from kinect_rf.training.samples import TrainingData
from support import scenes


def refit_detector(directory, frames, detector):
    store = FrameStore.write(directory / "frames", map(encode_frame, frames))
    model = refit_pose_stages(np.random.default_rng(0), TrainingData((store,), 1), detector.model)
    save_model(model, directory / "model.npz")
    return Detector(directory / "model.npz")


def test_the_hands_of_a_headless_person_are_learnt_from_boxes(detector, tmp_path):
    frames = [
        complete_ground_truth(labelled.frame, GroundTruth(boxes=scenes.create_boxes(labelled)))
        for labelled in scenes.render_headless_frames(np.arange(0, 90, 1.0))
    ]
    assert not any(labelled.people for labelled in frames)
    refitted = refit_detector(
        tmp_path, [impute_labels(each, None) for each in frames[:60]], detector
    )
    before, after = (score_frames(frames[60:], each) for each in (detector, refitted))
    assert after["hand_hit_percent"] >= before["hand_hit_percent"] + 10


def test_joints_are_learnt_from_skeletons(detector, tmp_path):
    """The labels put the knees 15 cm higher than the bundled model does."""

    def raise_knees(labelled):
        person = labelled.people[0]
        positions = person.joints.positions.copy()
        positions[[JOINT_INDEX["left_knee"], JOINT_INDEX["right_knee"]], 1] -= 0.15
        return replace(
            labelled, people=[replace(person, joints=person.joints.with_positions(positions))]
        )

    *frames, last = map(raise_knees, clip.render_demo_frames())
    true_y = last.people[0].joints["left_knee"].xyz[1]
    before_y, after_y = (
        each.detect(last.frame.depth_mm, last.frame.camera).people[0].joints["left_knee"].xyz[1]
        for each in (detector, refit_detector(tmp_path, frames, detector))
    )
    assert before_y > true_y + 0.1
    assert after_y == pytest.approx(true_y, abs=0.06)
