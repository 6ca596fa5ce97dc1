from dataclasses import replace

import numpy as np
import pytest

from kinect_rf.detection.poses import run_cascade
from kinect_rf.stages.heads import HEAD_OFFSET_REGRESSOR, HEAD_PREFILTER, HEAD_VOTES
from kinect_rf.stages.pose import JOINT_CLASSIFIER, POSE_CLASSIFIER, TRACKING_CASCADE
from kinect_rf.synth import render_random_frame
from kinect_rf.training.data.store import FrameStore, encode_frame
from kinect_rf.training.recipes import HEAD_AND_HAND_RECIPE, SKELETON_RECIPE
from kinect_rf.training.samplers.bodies import get_pose_mm
from kinect_rf.training.samples import TrainingData, get_view
from kinect_rf.training.scheduler import train_stages


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stores")
    return [
        FrameStore.write(
            directory / str(seed),
            (encode_frame(render_random_frame(seed, i)) for i in range(count)),
        )
        for seed, count in ((1, 6), (2, 40))
    ]


def ignore_progress(*_):
    pass


def test_a_checkpoint_is_reused_only_for_the_same_recipe_and_inputs(stores, tmp_path):
    recipe = {
        stage: HEAD_AND_HAND_RECIPE[stage]
        for stage in (HEAD_PREFILTER, HEAD_VOTES, HEAD_OFFSET_REGRESSOR)
    }

    def get_retrained_keys(recipe, store=stores[0], seed=0):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
        train_stages(recipe, TrainingData((store,)), seed, tmp_path, ignore_progress)
        return {
            p.name.split(".")[0]
            for p in tmp_path.iterdir()
            if before.get(p) != p.stat().st_mtime_ns
        }

    every_key = {"gate", "heads", "head_shift"}
    assert get_retrained_keys(recipe) == every_key
    assert get_retrained_keys(recipe) == set()
    edited = recipe | {HEAD_PREFILTER: replace(recipe[HEAD_PREFILTER], sample_fraction=0.9)}
    assert get_retrained_keys(edited) == {"gate", "heads"}
    assert get_retrained_keys(recipe, seed=1) == every_key
    assert get_retrained_keys(recipe, stores[1]) == every_key


def test_the_pose_trainers_fit_their_training_frames(detector, stores, tmp_path):
    stages = TRACKING_CASCADE[-1], POSE_CLASSIFIER, JOINT_CLASSIFIER
    recipe = {stage: SKELETON_RECIPE[stage] for stage in stages}
    for stage in stages[::2]:
        recipe[stage] = replace(recipe[stage], refit=replace(recipe[stage].refit, step_count=5000))
    forests = {
        k: f for k, f in detector.model.forests.items() if k not in [stage.key for stage in stages]
    }
    data, upstream = TrainingData((stores[1],)), replace(detector.model, forests=forests)
    model = train_stages(recipe, data, 0, tmp_path, ignore_progress, upstream)

    errors_mm, margins, visibilities = [], [], []
    for labelled in stores[1]:
        for person in labelled.people:
            view, true_pose_mm, is_visible = (
                get_view(labelled),
                get_pose_mm(person),
                person.joints.visible,
            )
            pose_mm = run_cascade(TRACKING_CASCADE, model, view, true_pose_mm + np.float32(50))
            errors_mm += np.linalg.norm(pose_mm - true_pose_mm, axis=1)[is_visible].tolist()
            on_person, in_front = (
                POSE_CLASSIFIER.infer(model, view, pose_mm * np.float32(s)) for s in (1, 0.6)
            )
            margins.append(on_person - in_front)
            visibilities += (
                (JOINT_CLASSIFIER.infer(model, view, pose_mm)[:, 1] > 0.5) == is_visible
            ).tolist()
    assert np.median(errors_mm) < 45  # from 87
    assert np.mean(np.greater(margins, 0)) > 0.8
    assert np.mean(visibilities) > 0.8
