import math
from dataclasses import replace

import numpy as np
import pytest

from kinect_rf import Detector, KinectRfError, Pipeline, Settings
from kinect_rf.synth import clip, motions
from kinect_rf.synth.animation import AnimatedScene
from kinect_rf.synth.scripted_actor import ScriptedActor
from support import sequences


@pytest.fixture(scope="module")
def demo_frames():
    return list(clip.render_demo_frames())


def process_frames(pipeline, depth_images, camera, **options):
    return [
        pipeline.process(image, camera, index / 30, **options)
        for index, image in enumerate(depth_images)
    ]


def test_the_first_frame_equals_detection(detector, waving):
    frame = waving.frame
    (expected,) = detector.detect(frame.depth_mm, frame.camera).people
    (actual,) = Pipeline(detector).process(frame.depth_mm, frame.camera, 1e9).people
    assert (actual.id, actual.velocity, actual.box) == (1, (0, 0, 0), expected.box)
    assert actual.joints == expected.joints
    assert list(actual.parts()) == list(expected.parts())


def test_following_keeps_joints_parts_and_labels_on_a_waving_person(detector, demo_frames):
    images = [each.frame.depth_mm for each in demo_frames]
    for labelled, result in zip(
        demo_frames, process_frames(Pipeline(detector), images, clip.VIEW.camera), strict=True
    ):
        (actual,), (expected,) = result.everyone, labelled.people
        errors_m = np.linalg.norm(actual.joints.positions - expected.joints.positions, axis=1)
        assert actual.id == 1
        assert errors_m[expected.joints.visible].max() < 0.1
        for name, part in expected.parts():
            x0, y0, x1, y1 = getattr(actual, name).box
            assert (
                x0 < (part.box[0] + part.box[2]) / 2 < x1
                and y0 < (part.box[1] + part.box[3]) / 2 < y1
            )
        assert np.mean(result.instances == labelled.instances) > 0.98


def test_a_result_without_labels_says_how_to_get_them(detector, waving):
    result = Pipeline(detector).process(waving.frame.depth_mm, waving.frame.camera, 0, labels=False)
    assert len(result.people) == 1
    with pytest.raises(AttributeError, match="labels=True"):
        _ = result.labels


@pytest.mark.parametrize("first_index", range(3, 9))
def test_arrivals_and_departures_are_reported_promptly(detector, waving, first_index):
    present = waving.frame.depth_mm
    absent = np.where(waving.instances > 0, present[5, 160], present)
    images = [absent] * first_index + [present] * 12 + [absent] * 2
    results = process_frames(Pipeline(detector), images, waving.frame.camera)
    counts = [len(result.everyone) for result in results]
    assert first_index <= counts.index(1) <= first_index + 7
    assert counts[-3:] == [1, 0, 0]
    (occluded,) = results[-1].occluded
    assert occluded.id == 1
    assert not any(joint.visible for joint in occluded.joints.values())
    assert math.dist(occluded.joints["pelvis"].xyz, waving.people[0].joints["pelvis"].xyz) < 0.1
    assert occluded.state.position_variance > results[-3].people[0].state.position_variance


def test_an_id_survives_the_head_leaving_and_entering_the_frame(detector, waving):
    pipeline, frame, states = Pipeline(detector), waving.frame, []
    for index, top in enumerate([*range(0, 100, 4), *range(100, -1, -4), 0, 0]):
        camera = replace(frame.camera, cy=frame.camera.cy - top)
        (person,) = pipeline.process(frame.depth_mm[top:], camera, index / 30).everyone
        states.append((person.id, person.head is not None))
    assert (states[0], states[25], states[-1]) == ((1, True), (1, False), (1, True))
    assert {track_id for track_id, _ in states} == {1}


@pytest.mark.parametrize("create_scene", [sequences.create_crossing, sequences.create_occlusion])
def test_ids_survive_crossings_and_occlusions(detector, create_scene):
    assert sequences.are_ids_stable(detector, *create_scene(1))


def test_people_who_fall_are_still_tracked_on_the_floor(detector):
    final_postures = []
    for seed in range(4):
        actor = ScriptedActor(np.random.default_rng(seed), position=(0, 0, -3.4), yaw_deg=90 * seed)
        actor.add_motion(motions.sample_idle, duration_s=0.3, activity="resting")
        actor.add_motion(motions.sample_fall)
        scene = AnimatedScene(seed, replace(clip.VIEW, pitch_deg=15), [actor], furnished=False)
        *_, (_, _, result) = sequences.track_scene(detector, scene, actor.duration_s)
        final_postures += [person.posture for person in result.everyone]
    assert final_postures.count("lying") >= 3


def test_velocity_is_free_of_the_camera_motion(detector):
    standing, walking = sequences.measure_velocity_errors(
        detector, *sequences.create_moving_camera(1)
    )
    assert min(len(standing), len(walking)) > 20
    assert np.mean(standing) < 0.1
    assert np.mean(walking) < 0.15


def test_an_id_ends_after_a_timeout_or_a_stamp_that_goes_back(detector, waving):
    pipeline, frame = Pipeline(detector), waving.frame
    ids = [
        pipeline.process(frame.depth_mm, frame.camera, s).people[0].id
        for s in (5, 5, 5.1, 8, 14, 1)
    ]
    assert ids == [1, 1, 1, 1, 2, 3]


@pytest.mark.parametrize("stamp_s", [1.8e12, 1.8e18, -1e12, math.nan, math.inf])
def test_a_stamp_that_is_not_seconds_is_rejected(detector, waving, stamp_s):
    with pytest.raises(KinectRfError, match="stamp_s must be.*seconds"):
        Pipeline(detector).process(waving.frame.depth_mm, waving.frame.camera, stamp_s)


@pytest.mark.parametrize(
    "pose",
    [np.eye(3), 2 * np.eye(4), np.eye(4) + np.eye(4, k=-3), np.eye(4) + np.diag([np.nan], 3)],
)
def test_a_pose_that_is_not_a_rigid_transform_is_rejected(detector, waving, pose):
    with pytest.raises(KinectRfError, match="camera_pose must be"):
        Pipeline(detector).process(waving.frame.depth_mm, waving.frame.camera, 0, pose)


def test_a_rotated_and_mirrored_camera_changes_only_the_axes(detector, demo_frames):
    images, camera = [each.frame.depth_mm for each in demo_frames[:8]], clip.VIEW.camera
    expected = process_frames(Pipeline(detector), images, camera)[-1]
    pipeline = Pipeline(Detector(settings=Settings(rotation=90, mirrored=True)))
    mounted = [np.rot90(image[:, ::-1]) for image in images]
    actual = process_frames(pipeline, mounted, replace(camera, cx=camera.cy, cy=camera.cx))[-1]
    (person,), (upright,), swap = actual.people, expected.people, [1, 0, 2]
    assert person.joints.positions == pytest.approx(upright.joints.positions[:, swap])
    assert person.velocity == pytest.approx(np.take(upright.velocity, swap))
    assert person.state.position == pytest.approx(np.take(upright.state.position, swap))
    assert np.array_equal(actual.body_parts, expected.body_parts.T)
