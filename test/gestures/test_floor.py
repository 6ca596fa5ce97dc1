import numpy as np
import pytest

from kinect_rf.gestures import ActivityRecognizer, floor
from kinect_rf.gestures.recognizer import FLOOR_TIMEOUT_S
from kinect_rf.stages.view import DepthView
from kinect_rf.synth.scripted_actor import ScriptedActor
from support.gestures import (
    EMPTY_VIEW,
    FLOOR,
    WALL,
    create_skeleton,
    create_view,
    render_planes,
    to_optical,
)

TABLE = (-0.8, 0.75, -1.7), (0.8, 0.75, -0.6)


def assert_is_floor(plane, view):
    assert plane.normal == pytest.approx(view.get_optical_transform()[0][:, 1], abs=0.02)
    assert plane.offset == pytest.approx(view.height_m, abs=0.03)


def add_standing_person(recognizer, view, depth_view, position):
    joints = ScriptedActor(np.random.default_rng(0), position).compute_joints([0])[0]
    return recognizer.update_track(1, create_skeleton(to_optical(joints, view)), depth_view, 0)


@pytest.mark.parametrize("pose", [(1.25, 0, 0), (0.3, -8, 0), (2.5, 35, 0), (1.6, 55, 12)])
def test_the_first_frame_gives_the_floor(pose):
    view = create_view(*pose)
    assert_is_floor(ActivityRecognizer().update_floor(render_planes(view, FLOOR, WALL), 0), view)


def test_a_table_with_more_pixels_is_not_the_floor():
    view = create_view(1.4, 25)
    depth_view = render_planes(view, FLOOR, WALL, TABLE)
    assert_is_floor(ActivityRecognizer().update_floor(depth_view, 0), view)


@pytest.mark.parametrize("pitch_deg", [-25, 0, 20])
def test_a_wall_is_not_the_floor(pitch_deg):
    assert (
        ActivityRecognizer().update_floor(render_planes(create_view(3, pitch_deg), WALL), 0) is None
    )


def test_a_person_behind_a_table_shows_that_it_is_not_the_floor():
    view, recognizer = create_view(1.4, 20), ActivityRecognizer()
    depth_view = render_planes(view, TABLE)
    assert recognizer.update_floor(depth_view, 0).offset == pytest.approx(0.65, abs=0.02)
    assert add_standing_person(recognizer, view, depth_view, (0, 0, -2.0)).posture == "standing"
    assert recognizer.floor is None


def test_a_standing_person_confirms_the_floor_below_an_overhead_camera():
    view, recognizer = create_view(3, 88), ActivityRecognizer()
    depth_view = render_planes(view, FLOOR)
    assert recognizer.update_floor(depth_view, 0) is None
    assert add_standing_person(recognizer, view, depth_view, (0.2, 0, -0.3)).posture == "standing"
    assert_is_floor(recognizer.floor, view)


def test_the_floor_follows_the_camera_and_expires_when_hidden():
    recognizer = ActivityRecognizer()
    for stamp_s, view in enumerate([create_view(1.2, 5), create_view(1.0, 20)]):
        assert_is_floor(recognizer.update_floor(render_planes(view, FLOOR, WALL), stamp_s), view)
    assert_is_floor(recognizer.update_floor(EMPTY_VIEW, 1.9), view)
    assert recognizer.update_floor(EMPTY_VIEW, 1.9 + FLOOR_TIMEOUT_S) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 2), (7, 9), (240, 320)])
def test_noise_of_any_shape_has_no_floor(shape):
    depth_mm = np.random.default_rng(0).integers(0, 9000, shape, np.uint16)
    view = DepthView.from_image(depth_mm, (280.0, 280.0, shape[1] / 2, shape[0] / 2))
    assert ActivityRecognizer().update_floor(view, 0) is None


def test_the_plane_fit_matches_least_squares():
    rng = np.random.default_rng(0)
    samples = rng.uniform((-2, 1.1, 1, 0, 0, 0, 0), (2, 1.2, 5, 1, 1, 1, 1), (50, 7))
    is_inlier = rng.random(50) < 0.7
    points = samples[is_inlier, :3]
    weights = np.linalg.lstsq(points / points[:, 2:], -1 / points[:, 2], rcond=None)[0]
    normal, offset = floor._fit_plane(np.array(samples.T, np.float32, order="C"), 50, is_inlier)
    assert np.divide(normal, offset) == pytest.approx(weights, abs=1e-4)
