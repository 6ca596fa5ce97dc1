"""Seeded scenes for tracking, and the matching of tracks to their ground truth."""

import math

import numpy as np

from kinect_rf import Pipeline
from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.furniture import create_pillar
from kinect_rf.synth.scripted_actor import ScriptedActor

FRAME_RATE_HZ = 30


def create_walker(rng, start, *waypoints, speed_m_s=1.0):
    dx, _, dz = np.subtract(waypoints[0], start)
    actor = ScriptedActor(rng, position=start, yaw_deg=math.degrees(math.atan2(dx, dz)))
    actor.add_motion(motions.sample_walk, list(waypoints), speed_m_s=speed_m_s)
    return actor


def create_crossing(seed):
    """Two people walk past each other, one behind the other."""
    rng = np.random.default_rng(seed)
    near_m = rng.uniform(2.2, 3.2)
    actors = [
        create_walker(rng, (-sign, 0, -z), (1.2 * sign, 0, -z), speed_m_s=rng.uniform(0.6, 1.3))
        for sign, z in ((1, near_m), (-1, near_m + rng.uniform(0.55, 1)))
    ]
    return AnimatedScene(seed, clip.VIEW, actors, furnished=False), min(
        a.duration_s for a in actors
    )


def create_occlusion(seed):
    """Someone walks behind a pillar, stays hidden for about 3 s, and comes out on either side."""
    rng = np.random.default_rng(seed)
    z = -rng.uniform(3.0, 3.6)
    actor = create_walker(rng, (-1.3, 0, z), (0, 0, z))
    actor.add_motion(motions.sample_idle, duration_s=0.7, activity="resting")
    actor.add_motion(motions.sample_walk, [(rng.choice([-1.3, 1.3]), 0, z)], speed_m_s=1.0)
    pillar = create_pillar(np.array([0, 0, -1.8]), 0.55)
    return AnimatedScene(
        seed, clip.VIEW, [actor], furnished=False, objects=[pillar]
    ), actor.duration_s


def create_moving_camera(seed):
    """One person stands and one walks, while the camera drives at 1 m/s and pans at 1 rad/s."""
    rng = np.random.default_rng(seed)
    standing = ScriptedActor(rng, position=(-0.4, 0, -4.3), yaw_deg=rng.uniform(-180, 180))
    standing.add_motion(motions.sample_idle, duration_s=3, activity="resting")
    walker = create_walker(rng, (0.5, 0, -2.3), (0.6, 0, -6), speed_m_s=rng.uniform(0.8, 1.1))

    def get_camera_placement(time_s):
        return np.array([0, 0, -time_s]), math.degrees(abs(time_s % 0.8 - 0.4) - 0.2)

    return AnimatedScene(
        seed, clip.VIEW, [standing, walker], "structured_light", get_camera_placement, False
    ), 2.4


def track_scene(detector, scene, duration_s, uses_camera_pose=False):
    """Yield each frame's time, its ground truth and the pipeline's result."""
    pipeline, times_s = Pipeline(detector), np.arange(0, duration_s, 1 / FRAME_RATE_HZ).tolist()
    for time_s, labelled in zip(times_s, scene.render_frames(times_s), strict=True):
        pose = scene.get_camera_pose(time_s) if uses_camera_pose else None
        yield (
            time_s,
            labelled,
            pipeline.process(labelled.frame.depth_mm, labelled.frame.camera, time_s, pose),
        )


def match_people(labelled, result, radius_m=0.3):
    """Return true id -> the reported person whose pelvis is within `radius_m`."""
    return {
        expected.id: actual
        for expected in labelled.everyone
        for actual in result.everyone
        if math.dist(actual.joints["pelvis"].xyz, expected.joints["pelvis"].xyz) < radius_m
    }


def are_ids_stable(detector, scene, duration_s):
    """Whether every actor is found, and has one id of their own."""
    pairs = {
        (true_id, person.id)
        for _, labelled, result in track_scene(detector, scene, duration_s)
        for true_id, person in match_people(labelled, result).items()
    }
    return len(pairs) == len(scene.actors) == len(dict(pairs)) == len(set(dict(pairs).values()))


def measure_velocity_errors(detector, scene, duration_s, start_s=1.5):
    """Return each actor's velocity errors in m/s, from `start_s`, with the camera's pose given."""
    errors = [[] for _ in scene.actors]
    for time_s, labelled, result in track_scene(detector, scene, duration_s, True):
        for true_id, person in match_people(labelled, result).items() if time_s >= start_s else ():
            before, after = scene.actors[true_id - 1].compute_joints(
                [time_s - 0.25, time_s + 0.25]
            )[:, 2]
            expected = (after - before) / 0.5 @ scene.get_camera_pose(time_s)[:3, :3]
            errors[true_id - 1].append(math.dist(person.velocity, expected))
    return errors
