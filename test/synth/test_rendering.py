"""Determinism, the sensor models and the frames that ship in the package."""

from itertools import islice

import cv2
import numpy as np
import pytest

from kinect_rf import Camera, regions
from kinect_rf.files import DEMO_CLIP, REPLAY_FRAMES
from kinect_rf.synth import clip, render_any_view_frame, render_distractor_room, render_random_frame
from kinect_rf.synth.body import sample_body, simplify_body
from kinect_rf.synth.geometry import BOX, X, Y, Z, create_rotation, create_solid
from kinect_rf.synth.render import render_scene
from kinect_rf.synth.scene import Scene, View
from kinect_rf.synth.sensors import SENSORS
from kinect_rf.synth.sensors.buffers import SensorOptions
from kinect_rf.synth.stances import sample_posed_body

VIEW = View(Camera(290, 290, 160, 120), (320, 240), 0)


def create_wall(distance_m):
    return create_solid(BOX, (20, 20, 0.1), -(distance_m + 0.05) * Z)


def render_depth(objects, sensor="structured_light", **options):
    scene, rng = Scene(VIEW, [], objects), np.random.default_rng(1)
    return render_scene(rng, scene, 0, sensor, options=SensorOptions(**options)).frame.depth_mm


@pytest.mark.parametrize(
    "render_frame", [render_random_frame, render_any_view_frame, render_distractor_room]
)
def test_seed_and_index_determine_the_frame(render_frame):
    first, other, repeated = (render_frame(seed, 3).frame.depth_mm for seed in (8, 9, 8))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("directory", "render_frames"),
    [(DEMO_CLIP, clip.render_demo_frames), (REPLAY_FRAMES, clip.render_replay_frames)],
)
def test_packaged_frames_are_reproducible(directory, render_frames):
    for index, labelled in enumerate(islice(render_frames(), 8)):
        expected = cv2.imread(str(directory / f"{index:03}.png"), cv2.IMREAD_UNCHANGED)
        assert np.mean(labelled.frame.depth_mm == expected) > 0.99


@pytest.mark.parametrize(
    ("sensor", "spatial_filter"), [*((name, False) for name in SENSORS), ("active_stereo", True)]
)
def test_sensor_is_unbiased_and_noise_grows_with_range(sensor, spatial_filter):
    deviations_mm = []
    for distance_m in (1, 3):
        depth_mm = render_depth([create_wall(distance_m)], sensor, spatial_filter=spatial_filter)
        assert np.mean(depth_mm[depth_mm > 0]) == pytest.approx(1000 * distance_m, rel=0.005)
        deviations_mm.append(np.std(depth_mm[depth_mm > 0]))
    assert deviations_mm[1] > 2 * deviations_mm[0] > 0


def test_range_options_move_the_range_limits():
    assert not render_depth([create_wall(0.3)]).any()
    assert render_depth([create_wall(0.3)], min_range_m=0.2).any()
    assert render_depth([create_wall(2)]).any()
    assert not render_depth([create_wall(2)], max_range_m=1.5).any()


def test_oblique_surfaces_give_no_reading():
    oblique = create_solid(BOX, (1, 1, 0.01), -1.5 * Z, create_rotation(Y, 78))
    frontal = create_solid(BOX, (1, 1, 0.01), -1.5 * Z)
    oblique_fraction, frontal_fraction = (
        np.count_nonzero(render_depth([mesh], max_incidence_deg=55))
        / np.count_nonzero(render_depth([mesh]))
        for mesh in (oblique, frontal)
    )
    assert oblique_fraction < 0.05 and frontal_fraction > 0.9


def test_spatial_filter_turns_a_small_depth_step_into_a_ramp():
    objects = [create_wall(2.3), create_solid(BOX, (2, 9, 0.01), -2 * Z - X)]
    unfiltered_count, filtered_count = (
        np.count_nonzero(np.abs(depth_mm.astype(int) - 2150) < 80)
        for depth_mm in (
            render_depth(objects, "active_stereo", spatial_filter=value) for value in (False, True)
        )
    )
    assert filtered_count > max(1.5 * unfiltered_count, 240)


def test_hair_dropout_removes_the_back_of_the_head_and_keeps_the_arms():
    rng = np.random.default_rng(0)
    body = sample_posed_body(rng, simplify_body(sample_body(rng), 0.02), "stand")
    body = body.transform(create_rotation(Y, 180), np.zeros(3))
    scene = Scene(VIEW, [body.transform(np.eye(3), -Z - body.joints[0])])
    with_hair, without_hair = (
        render_scene(
            np.random.default_rng(1), scene, 0, options=SensorOptions(hair_dropout=value)
        ).regions
        for value in (0, 1)
    )
    assert np.sum(without_hair == regions.HEAD) < 0.5 * np.sum(with_hair == regions.HEAD)
    is_arm = np.isin(with_hair, [regions.LEFT_UPPER_ARM, regions.RIGHT_UPPER_ARM])
    assert is_arm.any() and np.array_equal(with_hair[is_arm], without_hair[is_arm])


def test_too_many_meshes_are_rejected():
    with pytest.raises(ValueError, match="at most 255 meshes; got 256"):
        render_depth([create_wall(1)] * 256)
