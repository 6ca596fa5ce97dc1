"""Scripted skeleton tracks for the gesture tests and benchmark."""

from dataclasses import replace

import numpy as np

from kinect_rf.gestures import ActivityRecognizer
from kinect_rf.skeleton import JOINT_COUNT, Skeleton
from kinect_rf.stages.view import DepthView
from kinect_rf.synth import clip, motions
from kinect_rf.synth.motions.base import Motion
from kinect_rf.synth.pose_parameters import create_arm_parameters
from kinect_rf.synth.scripted_actor import ScriptedActor

EMPTY_VIEW = DepthView.from_image(np.zeros((240, 320), np.uint16), clip.VIEW.camera.intrinsics)
# The wrist's (outward, up, forward) offset in arm lengths, as the phase goes from 0 to 1.
WRIST_PATHS = {
    "circle": lambda phase: (0.2 + 0.4 * np.sin(7 * phase), -0.4 * np.cos(7 * phase), 0.65),
    "reverse_circle": lambda phase: (0.2 - 0.4 * np.sin(7 * phase), -0.4 * np.cos(7 * phase), 0.65),
    "beckon": lambda phase: (0.1, 0.05, 0.65 + 0.3 * np.cos(14 * phase)),
}


def sample_custom_gesture(state, name):
    """Move the right wrist along `WRIST_PATHS[name]`, at a sampled speed and offset."""
    duration_s, offset = state.rng.uniform(1.4, 2), state.rng.normal(0, 0.04, 3)

    def compute_pose(time_s):
        wrist = offset + WRIST_PATHS[name](max(time_s - 0.6, 0) / duration_s)
        return state.pose.with_arm("r", create_arm_parameters(wrist, (0.6, -1, 0)))

    return Motion(compute_pose, duration_s, 0.6, (name,))


def create_actor(seed, sampler, *arguments, position=(0, 0, -2.8), yaw_deg=0, **options):
    """Return an actor who rests, performs one motion and rests again, and that motion's interval."""
    actor = ScriptedActor(np.random.default_rng(seed), position, yaw_deg)
    actor.add_motion(motions.sample_idle, 0.1, "resting")
    interval = actor.add_motion(sampler, *arguments, **options)
    actor.add_motion(motions.sample_idle, 1, "resting")
    return actor, interval


def create_view(height_m=1.25, pitch_deg=0, roll_deg=0):
    return replace(clip.VIEW, height_m=height_m, pitch_deg=pitch_deg, roll_deg=roll_deg)


def to_optical(points, view):
    rotation, translation = view.get_optical_transform()
    return points @ rotation.T + translation


def compute_track(actor, view=clip.VIEW, rate_hz=15, noise_m=0.008):
    """Return the times, and the noisy (times, joints, 3) positions in the optical frame."""
    times_s = np.arange(0, actor.duration_s, 1 / rate_hz)
    poses = to_optical(actor.compute_joints(times_s), view)
    return times_s, poses + np.random.default_rng(0).normal(0, noise_m, poses.shape)


def create_skeleton(pose):
    return Skeleton(pose, np.ones(JOINT_COUNT), np.ones(JOINT_COUNT, bool))


def render_planes(view, *rectangles):
    """Ray-cast axis-aligned world rectangles, each a pair of opposite corners, to a `DepthView`."""
    rotation, _ = view.get_optical_transform()
    rows, columns = np.indices(view.size[::-1])
    rays = view.camera.unproject(columns, rows, np.ones(rows.shape)) @ rotation
    origin, depth_m = np.array([0, view.height_m, 0]), np.full(rows.shape, np.inf)
    for lower, upper in np.array(rectangles, float):
        axis = np.argmin(upper - lower)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (lower[axis] - origin[axis]) / rays[..., axis]
            points = origin + z[..., None] * rays
        is_hit = (z > 0) & ((points > lower - 1e-6) & (points < upper + 1e-6)).all(axis=2)
        depth_m[is_hit] = np.minimum(depth_m, z)[is_hit]
    depth_m[depth_m > 8] = 0
    depth_m += np.random.default_rng(0).normal(0, 0.001, depth_m.shape) * depth_m**2
    return DepthView.from_image((1000 * depth_m).round().astype(np.uint16), view.camera.intrinsics)


FLOOR = (-9, 0, -9), (9, 0, 9)
WALL = (-9, 0, -5), (9, 9, -5)


def recognize_track(times_s, poses, depth_view=EMPTY_VIEW, gestures=None):
    """Return the `Activity` at each of `times_s`."""
    recognizer, activities = ActivityRecognizer(gestures), []
    for time_s, pose in zip(times_s, poses, strict=True):
        recognizer.update_floor(depth_view, time_s)
        activities.append(recognizer.update_track(1, create_skeleton(pose), depth_view, time_s))
    return activities


def get_active_times(times_s, activities, name):
    return times_s[[name in activity.gestures for activity in activities]]
