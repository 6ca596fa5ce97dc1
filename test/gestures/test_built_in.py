import numpy as np
import pytest

from kinect_rf.gestures import ActivityRecognizer
from kinect_rf.skeleton import JOINT_INDEX, NO_SKELETON
from kinect_rf.synth import motions
from support.gestures import (
    EMPTY_VIEW,
    FLOOR,
    WALL,
    compute_track,
    create_actor,
    create_skeleton,
    create_view,
    get_active_times,
    recognize_track,
    render_planes,
    to_optical,
)

TILTED_VIEW = create_view(2.6, 38, 8)


@pytest.mark.parametrize(("yaw_deg", "rate_hz"), [(0, 30), (90, 15), (200, 9)])
@pytest.mark.parametrize(
    ("name", "sampler", "options"),
    [
        ("waving", motions.sample_wave, {"height": 0.1, "amplitude": 0.2, "rate_hz": 1.5}),
        ("left_hand_raised", motions.sample_hand_raise, {"side": "l", "height": 0.8}),
        ("right_hand_raised", motions.sample_hand_raise, {"side": "r", "height": 0.8}),
        ("arms_crossed", motions.sample_arm_crossing, {"style": "folded"}),
        ("arms_crossed", motions.sample_arm_crossing, {"style": "x"}),
        ("hands_on_face", motions.sample_hands_on_face, {}),
    ],
)
def test_a_gesture_is_reported_while_it_lasts(name, sampler, options, yaw_deg, rate_hz):
    actor, interval = create_actor(yaw_deg, sampler, 2, yaw_deg=yaw_deg, **options)
    times_s, poses = compute_track(actor, TILTED_VIEW, rate_hz)
    activities = recognize_track(times_s, poses)
    assert {name for activity in activities for name in activity.gestures} == {name}
    active_s = get_active_times(times_s, activities, name)
    assert interval.transition_start_s < active_s[0] < interval.start_s + 1
    assert interval.end_s - 0.2 < active_s[-1] < interval.end_s + 1.2
    assert np.diff(active_s).max() < 1.5 / rate_hz
    assert all(0 < score <= 1 for activity in activities for score in activity.gestures.values())


@pytest.mark.parametrize(
    ("sampler", "arguments"),
    [
        (motions.sample_clap, (3,)),
        (motions.sample_walk, ([(1, 0, -4), (-1, 0, -2)],)),
        *(
            (motions.sample_idle, (4, name))
            for name in ("fidgeting", "scratching_head", "drinking")
        ),
    ],
)
def test_other_motion_is_no_gesture(sampler, arguments):
    activities = recognize_track(*compute_track(create_actor(1, sampler, *arguments)[0]))
    assert all(activity == ("standing", {}, None) for activity in activities)


@pytest.mark.parametrize("view", [create_view(), TILTED_VIEW, create_view(3, 55)])
@pytest.mark.parametrize(
    ("posture", "sampler", "options"),
    [
        ("sitting", motions.sample_sit_down, {}),
        ("crouching", motions.sample_crouch, {}),
        *(("lying", motions.sample_fall, {"direction": name}) for name in ("backward", "left")),
    ],
)
def test_postures_do_not_depend_on_the_tilt(posture, sampler, options, view):
    times_s, poses = compute_track(create_actor(2, sampler, **options)[0], view)
    depth_view = render_planes(view, FLOOR, WALL)
    activities = recognize_track(times_s, poses, depth_view)
    assert (activities[0].posture, activities[-1].posture) == ("standing", posture)
    assert recognize_track(times_s[-1:], poses[-1:], depth_view)[0].posture == posture


def test_hidden_legs_need_the_floor_for_a_posture():
    skeleton = create_skeleton(compute_track(create_actor(0, motions.sample_idle)[0])[1][0])
    skeleton.visible[JOINT_INDEX["left_hip"] :] = False
    depth_view = render_planes(create_view(), FLOOR)
    assert ActivityRecognizer().update_track(1, skeleton, EMPTY_VIEW, 0).posture is None
    assert ActivityRecognizer().update_track(1, skeleton, depth_view, 0).posture == "standing"


@pytest.mark.parametrize(
    ("target", "yaw_deg", "rectangles"),
    [
        ((1.4, 0, -4.2), 135, [FLOOR, WALL]),
        ((1.4, 0, -1.4), 20, [FLOOR, WALL]),  # out of the image
        ((-1, 1.3, -5), 180, [FLOOR, WALL]),
        ((1.3, 0.7, -3.2), 90, [FLOOR, ((0.9, 0.7, -3.8), (2, 0.7, -2.6))]),
    ],
)
def test_pointing_gives_a_steady_target(target, yaw_deg, rectangles):
    view = create_view(1.6, 10)
    actor, interval = create_actor(3, motions.sample_pointing, np.array(target), 2, yaw_deg=yaw_deg)
    times_s, poses = compute_track(actor, view)
    activities = recognize_track(times_s, poses, render_planes(view, *rectangles))
    assert all(("pointing" in each.gestures) == bool(each.pointing) for each in activities)
    active_s = get_active_times(times_s, activities, "pointing")
    assert interval.start_s - 0.2 < active_s[0] < interval.start_s + 1
    assert interval.end_s - 0.1 < active_s[-1] < interval.end_s + 0.5
    for activity in activities:
        if activity.pointing:
            error = activity.pointing.target - to_optical(np.array(target), view)
            assert np.linalg.norm(error) < 0.3


def test_a_ray_that_hits_nothing_has_no_target():
    actor, _ = create_actor(3, motions.sample_pointing, np.array([3, 1.5, -2.8]), 2)
    rays = [each.pointing for each in recognize_track(*compute_track(actor)) if each.pointing]
    assert rays[0].direction == pytest.approx((1, 0, 0), abs=0.15)
    assert all(ray.target is None for ray in rays)


def test_tracks_are_independent_and_restart_after_a_gap():
    actor, interval = create_actor(0, motions.sample_hand_raise, 2, "l", 0.9)
    times_s, poses = compute_track(actor)
    recognizer = ActivityRecognizer()

    def get_gestures(track_id, pose, stamp_s):
        return recognizer.update_track(
            track_id, create_skeleton(pose), EMPTY_VIEW, stamp_s
        ).gestures

    for time_s, pose in zip(times_s[times_s < interval.end_s], poses, strict=False):
        gestures = [get_gestures(track_id, pose, time_s) for track_id in (1, 2, 3)]
        assert not get_gestures(4, poses[0], time_s)
    assert all(gestures) and get_gestures(1, pose, time_s) == gestures[0]
    recognizer.remove_track(1)
    assert not get_gestures(1, pose, time_s + 0.1)
    assert not get_gestures(2, pose, time_s + 1e9)
    assert not get_gestures(3, pose, time_s - 1)


def test_a_person_without_joints_has_no_activity():
    assert ActivityRecognizer().update_track(1, NO_SKELETON, EMPTY_VIEW, 0) == (None, {}, None)


@pytest.mark.parametrize("direction", ["forward", "backward", "right"])
def test_a_fall_is_reported_before_the_person_reaches_the_floor(direction):
    actor, interval = create_actor(4, motions.sample_fall, 1, direction)
    times_s, poses = compute_track(actor)
    is_tracked = times_s < interval.end_s - 0.15
    activities = recognize_track(times_s[is_tracked], poses[is_tracked])
    assert activities[-1].posture == "lying"


@pytest.mark.parametrize("sampler", [motions.sample_wave, motions.sample_hand_raise])
def test_joints_with_low_scores_give_no_gesture(sampler):
    times_s, poses = compute_track(create_actor(0, sampler, 2)[0])
    assert any(activity.gestures for activity in recognize_track(times_s, poses))
    recognizer = ActivityRecognizer()
    for time_s, skeleton in zip(times_s, map(create_skeleton, poses), strict=True):
        skeleton.scores[:] = 0.2
        assert not recognizer.update_track(1, skeleton, EMPTY_VIEW, time_s).gestures
