"""Scripted motions, their labels, and the camera's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.furniture import create_pillar
from kinect_rf.synth.geometry import X, Z, normalize
from kinect_rf.synth.motions.gestures import IDLE_ACTIVITIES
from kinect_rf.synth.scripted_actor import ScriptedActor


def create_actor(seed=1, yaw_deg=0):
    return ScriptedActor(np.random.default_rng(seed), (0, 0, -3), yaw_deg)


def compute_trajectories(actor, interval):
    joints = actor.compute_joints(np.arange(interval.start_s, interval.end_s, 1 / 30))
    return {name: joints[:, index] for name, index in JOINT_INDEX.items()}


def test_sequence_of_every_motion_is_continuous_and_above_the_floor():
    actor = create_actor()
    actor.add_motion(motions.sample_walk, [(1, 0, -3), (1, 0, -4)])
    actor.add_motion(motions.sample_turn, 20)
    actor.add_motion(motions.sample_pointing, np.array([2.0, 1, 0]))
    for activity in IDLE_ACTIVITIES:
        actor.add_motion(motions.sample_idle, 0.5, activity)
    for name in ("wave", "hand_raise", "arm_crossing", "hands_on_face", "clap"):
        actor.add_motion(getattr(motions, f"sample_{name}"), 0.5)
    for sampler in (motions.sample_sit_down, motions.sample_crouch, motions.sample_fall):
        actor.add_motion(sampler)
        actor.add_motion(motions.sample_stand_up)
    joints = actor.compute_joints(np.arange(0, actor.duration_s + 0.2, 1 / 30))
    assert np.linalg.norm(np.diff(joints, axis=0), axis=2).max() < 0.3
    assert joints[..., 1].min() > -0.15
    for interval in actor.intervals:
        for time_s in (interval.start_s, interval.end_s):
            before, after = actor.compute_joints([time_s - 1e-4, time_s + 1e-4])
            assert np.allclose(before, after, atol=0.005)


def test_walk_reaches_the_waypoint_with_alternating_feet():
    actor = create_actor()
    trajectories = compute_trajectories(
        actor, actor.add_motion(motions.sample_walk, [(4, 0, -3)], 1)
    )
    assert trajectories["pelvis"][-1, ::2] == pytest.approx((4, -3), abs=0.02)
    assert np.median(np.diff(trajectories["pelvis"][:, 0])) * 30 == pytest.approx(1, abs=0.02)
    step_m = trajectories["left_ankle"][:, 0] - trajectories["right_ankle"][:, 0]
    assert step_m.min() < -0.3 and step_m.max() > 0.3
    assert trajectories["left_shoulder"][-1, 2] < trajectories["right_shoulder"][-1, 2] - 0.2


def test_wave_has_the_specified_side_and_rate():
    actor = create_actor()
    interval = actor.add_motion(motions.sample_wave, 3, side="r", height=0.5, rate_hz=2)
    trajectories = compute_trajectories(actor, interval)
    x = trajectories["right_hand"][:90, 0]
    assert np.abs(np.fft.rfft(x - x.mean())).argmax() == 6
    assert (trajectories["right_hand"][:, 1] > trajectories["neck"][:, 1]).all()
    assert (trajectories["left_hand"][:, 1] < trajectories["pelvis"][:, 1]).all()
    assert actor.get_labels(interval.start_s + 1) == {"waving"} and not actor.get_labels(0.1)


@pytest.mark.parametrize("seed", range(3))
def test_static_gestures_position_the_hands(seed):
    actor = create_actor(seed)
    raised = compute_trajectories(actor, actor.add_motion(motions.sample_hand_raise, 0.1, "l"))
    assert (raised["left_hand"][:, 1] > raised["head"][:, 1]).all()
    crossed = compute_trajectories(actor, actor.add_motion(motions.sample_arm_crossing, 0.1))
    assert (crossed["left_hand"][:, 0] < crossed["right_hand"][:, 0]).all()
    covered = compute_trajectories(actor, actor.add_motion(motions.sample_hands_on_face, 0.1))
    for name in ("left_hand", "right_hand"):
        assert np.linalg.norm(covered[name] - covered["head"], axis=1).max() < 0.22


@pytest.mark.parametrize(
    ("origin", "joint_name"), [("shoulder", "left_shoulder"), ("head", "head")]
)
def test_pointing_line_passes_through_the_target(origin, joint_name):
    actor, target = create_actor(yaw_deg=30), np.array([2, 0.5, -2])
    interval = actor.add_motion(motions.sample_pointing, target, 0.1, origin=origin)
    trajectories = compute_trajectories(actor, interval)
    start, wrist = trajectories[joint_name][0], trajectories["left_wrist"][0]
    assert normalize(wrist - start) @ normalize(target - start) > np.cos(np.radians(3))


@pytest.mark.parametrize(
    ("sampler", "posture", "min_ratio", "max_ratio"),
    [
        (motions.sample_sit_down, "sitting", 0.65, 0.85),
        (motions.sample_crouch, "crouching", 0.35, 0.7),
        (motions.sample_fall, "lying", 0, 0.25),
    ],
)
def test_posture_change_lowers_the_head(sampler, posture, min_ratio, max_ratio):
    actor = create_actor()
    interval = actor.add_motion(sampler)
    start_m, end_m = actor.compute_joints([0, interval.end_s])[:, JOINT_INDEX["head"], 1]
    assert min_ratio < end_m / start_m < max_ratio
    postures = [actor.get_posture(time_s) for time_s in (0, interval.start_s + 0.1, interval.end_s)]
    assert postures == ["standing", None, posture]
    with pytest.raises(ValueError, match=f"posture must be standing; got {posture}"):
        actor.add_motion(motions.sample_turn, 90)


@pytest.mark.parametrize("path", [None, lambda time_s: (0.3 * time_s * X, 8 * time_s)])
def test_camera_pose_and_floor_plane_match_the_rendered_frame(path):
    actor = create_actor()
    actor.add_motion(motions.sample_wave)
    view = replace(clip.VIEW, pitch_deg=15, roll_deg=5)
    scene = AnimatedScene(2, view, [actor], path=path, furnished=False)
    (labelled,) = scene.render_frames([1.5])
    pose, floor = scene.get_camera_pose(1.5), scene.get_floor_plane(1.5)
    world_joints = labelled.everyone[0].joints.positions @ pose[:3, :3].T + pose[:3, 3]
    assert np.allclose(world_joints, actor.compute_joints([1.5])[0])
    depth_mm = labelled.frame.depth_mm
    v, u = np.nonzero(depth_mm)
    heights_m = view.camera.unproject(u, v, depth_mm[v, u] / 1000) @ floor.normal + floor.offset
    assert abs(np.median(heights_m[v > 220])) < 0.01 and floor.offset == view.height_m


def test_pillar_occludes_a_person_who_walks_behind_it():
    actor = create_actor()
    actor.add_motion(motions.sample_walk, [(1.2, 0, -3)])
    scene = AnimatedScene(
        2, clip.VIEW, [actor], furnished=False, objects=[create_pillar(-2 * Z, 0.6)]
    )
    first, last = scene.render_frames([0, actor.duration_s])
    assert not first.everyone and len(last.people) == 1
