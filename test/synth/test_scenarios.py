"""The ground truth of rendered frames, and the content of each scenario."""

import functools

import numpy as np
import pytest

from kinect_rf import Camera, labels, regions
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import (
    SCENARIOS,
    render_any_view_frame,
    render_distractor_room,
    render_random_frame,
)
from kinect_rf.synth.animation import Actor, compute_arm_swing
from kinect_rf.synth.geometry import BOX, Z, create_solid
from kinect_rf.synth.ground_truth import JOINT_SEARCH_RADIUS_M, JOINT_TOLERANCES_M
from kinect_rf.synth.render import render_scene
from kinect_rf.synth.scene import Scene, View

FRAME_COUNT = 20
PART_NAMES = ("head", "left_hand", "right_hand")


@functools.cache
def render_scenario(scenario):
    if scenario == "upright":
        return [render_random_frame(8, index, people=2) for index in range(FRAME_COUNT)]
    return [render_any_view_frame(8, index, scenario=scenario) for index in range(FRAME_COUNT)]


def get_primary_people(scenario):
    frames = render_scenario(scenario)
    return [person for labelled in frames for person in labelled.everyone if person.id == 1]


def compute_offsets(scenario, start, end):
    positions = np.array([person.joints.positions for person in get_primary_people(scenario)])
    return positions[:, JOINT_INDEX[end]] - positions[:, JOINT_INDEX[start]]


def compute_box(mask):
    v, u = np.nonzero(mask)
    return u.min(), v.min(), u.max() + 1, v.max() + 1


def render_standing_person(yaw_deg, objects=()):
    actor = Actor(np.random.default_rng(7), compute_arm_swing, lambda _: (-3 * Z, yaw_deg))
    view = View(Camera(290, 290, 160, 120), (320, 240), 1)
    return render_scene(
        np.random.default_rng(1), Scene(view, [actor.get_pose(0)], list(objects)), 0
    )


@pytest.mark.parametrize("scenario", ["upright", *SCENARIOS])
def test_boxes_and_parts_match_the_label_images(scenario):
    part_count = 0
    for labelled in render_scenario(scenario):
        depth_mm, camera = labelled.frame.depth_mm, labelled.frame.camera
        assert not labelled.regions[depth_mm == 0].any()
        assert labelled.regions.max() < regions.COUNT and regions.LEGS not in labelled.regions
        assert np.array_equal(labelled.regions > 0, labelled.instances > 0)
        assert labelled.instances.max() == len(labelled.everyone)
        assert all(person.head for person in labelled.people)
        assert not any(person.head for person in labelled.headless)
        for instance_id, person in enumerate(labelled.everyone, 1):
            is_person = labelled.instances == instance_id
            assert person.box == compute_box(is_person)
            for name, part in person.parts():
                mask = is_person & (labelled.labels == getattr(labels, name.upper()))
                v, u = np.nonzero(mask)
                points = camera.unproject(u, v, depth_mm[v, u] / 1000)
                min_corner, max_corner = np.reshape(part.bounds, (2, 3))
                assert part.box == compute_box(mask) and part.xyz == person.joints[name].xyz
                assert np.linalg.norm(points - part.xyz, axis=1).min() < 0.25
                assert (min_corner < part.xyz).all() and (part.xyz < max_corner).all()
                part_count += 1
    assert part_count > FRAME_COUNT / 2


@pytest.mark.parametrize("scenario", ["upright", *SCENARIOS])
def test_joint_visibility_matches_a_reference_implementation(scenario):
    for labelled in render_scenario(scenario):
        depth_m, camera = labelled.frame.depth_mm / 1000, labelled.frame.camera
        for instance_id, person in enumerate(labelled.everyone, 1):
            v, u = np.nonzero(labelled.instances == instance_id)
            for name, joint in person.joints.items():
                if name in PART_NAMES:
                    assert joint.visible == (getattr(person, name) is not None)
                    continue
                z, pixel = joint.xyz[2], np.rint(camera.project(np.array(joint.xyz)))
                radius_px = max(int(JOINT_SEARCH_RADIUS_M * camera.fx / z), 1)
                is_near = np.maximum(abs(u - pixel[0]), abs(v - pixel[1])) <= radius_px
                tolerances_m = JOINT_TOLERANCES_M[JOINT_INDEX[name], labelled.regions[v, u]]
                has_reading = (is_near & (abs(depth_m[v, u] - z) < tolerances_m)).any()
                is_in_image = (
                    z >= 0.1 and (pixel >= 0).all() and (pixel < depth_m.shape[::-1]).all()
                )
                assert joint.visible == (is_in_image and has_reading)


def test_frontal_person_shows_every_joint_and_region_with_left_at_positive_x():
    labelled = render_standing_person(0)
    joints = labelled.people[0].joints
    assert labelled.facing[0] > 0.8 and joints.visible.all()
    assert set(regions.TO_BODY_PART[labelled.regions].flat) == set(
        range(len(labels.BODY_PART_NAMES))
    )
    for name in ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle"):
        assert joints[f"left_{name}"].xyz[0] > joints[f"right_{name}"].xyz[0]
    chain = ("head", "neck", "pelvis", "left_knee", "left_ankle")
    assert (np.diff([joints[name].xyz[1] for name in chain]) > 0).all()


def test_far_shoulder_is_self_occluded_in_a_side_view():
    joints = render_standing_person(90).people[0].joints
    assert joints["right_shoulder"].visible and not joints["left_shoulder"].visible


def test_person_with_an_occluded_head_is_headless():
    labelled = render_standing_person(0, [create_solid(BOX, (1, 1, 0.05), (0, 1.6, -2))])
    (person,) = labelled.headless
    assert not labelled.people and person.left_hand and person.right_hand
    assert person.joints["left_knee"].visible and not person.joints["neck"].visible


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_primary_person_is_nearly_always_visible(scenario):
    assert len(get_primary_people(scenario)) >= FRAME_COUNT - 2


def test_room_scenario_shows_most_joints():
    assert np.mean([person.joints.visible for person in get_primary_people("room")]) > 0.6


def test_headless_scenario_omits_most_heads():
    assert np.mean([person.head is None for person in get_primary_people("headless")]) > 0.65
    assert any(labelled.frame.camera.cy < 100 for labelled in render_scenario("headless"))


def test_close_scenario_is_at_arms_length_and_shows_hands():
    people = get_primary_people("close")
    assert 0.5 < np.median([person.joints["neck"].xyz[2] for person in people]) < 1.1
    assert np.mean([bool(person.left_hand or person.right_hand) for person in people]) > 0.5


def test_overhead_scenario_looks_along_the_spine():
    assert np.median(compute_offsets("overhead", "neck", "pelvis")[:, 2]) > 0.35
    assert any(labelled.regions.shape[1] <= 160 for labelled in render_scenario("overhead"))


def test_lying_scenario_has_the_spine_away_from_the_vertical():
    assert np.median(compute_offsets("lying", "neck", "pelvis")[:, 1]) < 0.25


def test_seated_scenario_has_flexed_hips():
    spines = compute_offsets("seated", "neck", "pelvis")
    thighs = compute_offsets("seated", "left_hip", "left_knee")
    assert np.median((spines * thighs).sum(axis=1)) < 0.08  # about 0.22 when standing


def test_distractor_rooms_have_readings_and_no_people():
    frames = [render_distractor_room(8, index) for index in range(FRAME_COUNT)]
    assert not any(labelled.everyone or labelled.regions.any() for labelled in frames)
    assert np.mean([np.mean(labelled.frame.depth_mm > 0) for labelled in frames]) > 0.6


def test_person_count_is_a_maximum():
    for count in (0, 1, 3):
        frames = [render_any_view_frame(8, index, people=count) for index in range(4)]
        assert max(len(labelled.everyone) for labelled in frames) == count


@pytest.mark.parametrize("parameter", ["scenario", "sensor"])
def test_unknown_name_is_rejected(parameter):
    with pytest.raises(ValueError, match=f"{parameter} must be one of .*; got 'other'"):
        render_any_view_frame(8, 0, **{parameter: "other"})


@pytest.mark.parametrize(
    ("scenario", "expected_hand", "expected_mean_mm"),
    [
        ("room", [0.28, 0.41, 2.3], 217),
        ("headless", [0.39, -0.72, 2.16], 1436),
        ("close", [0.06, 0.62, 0.76], 178),
        ("overhead", [-0.53, 0.61, 1.47], 2258),
        ("lying", [0.28, 0.27, 1.42], 2276),
        ("seated", [-0.13, 0.4, 1.88], 2477),
    ],
)
def test_any_view_training_frames_are_reproducible(scenario, expected_hand, expected_mean_mm):
    """A change in the order of random samples would change the bundled model's training set."""
    labelled = render_scenario(scenario)[1]
    assert labelled.everyone[0].joints["left_hand"].xyz == pytest.approx(expected_hand, abs=0.01)
    assert labelled.frame.depth_mm.mean() == pytest.approx(expected_mean_mm, rel=0.01)


def test_distractor_training_frames_are_reproducible():
    means_mm = [render_distractor_room(8, index).frame.depth_mm.mean() for index in range(4)]
    assert means_mm == pytest.approx([1439, 1598, 147, 2432], rel=0.01)
