import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinect_rf import Camera, KinectRfError, Settings, labels, regions
from kinect_rf.detection import arms, poses
from kinect_rf.detection.body import compute_overlap, estimate_back_facing_logit
from kinect_rf.files import DEMO_CLIP
from kinect_rf.geometry import matrix_to_quaternion, quaternion_to_matrix
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages.pose import create_head_pose
from kinect_rf.synth import render_any_view_frame, render_random_frame
from kinect_rf.synth.animation import Actor, compute_arm_swing, create_random_arm_motion
from kinect_rf.synth.geometry import BOX, Z, create_solid
from kinect_rf.synth.render import render_scene
from kinect_rf.synth.scene import Scene, View
from kinect_rf.training.evaluation.metrics import compute_iou
from support import get_shared_path

VIEW = View(Camera(575.8, 575.8, 319.5, 239.5), (640, 480), 1.3)


def render_people(seed, positions, arm_motion=None):
    rng = np.random.default_rng(seed)
    bodies = [
        Actor(
            rng, arm_motion or create_random_arm_motion(rng), lambda _, at=at: (np.array(at), 0)
        ).get_pose(0)
        for at in positions
    ]
    return render_scene(rng, Scene(VIEW, bodies), 0)


def detect_frame(detector, labelled):
    return detector.detect(labelled.frame.depth_mm, labelled.frame.camera)


def test_parts_have_the_right_position_box_and_labels(detector, waving):
    result = detect_frame(detector, waving)
    (actual,), (expected,) = result.everyone, waving.people
    assert (result.labels.dtype, result.labels.shape) == (np.uint8, waving.labels.shape)
    for (name, true_part), value in zip(
        expected.parts(), (labels.HEAD, labels.LEFT_HAND, labels.RIGHT_HAND), strict=True
    ):
        part, (rows, columns) = getattr(actual, name), np.nonzero(result.labels == value)
        assert math.dist(part.xyz, true_part.xyz) < 0.05
        assert np.abs(np.subtract(part.bounds, true_part.bounds)).mean() < 0.025
        assert compute_iou(part.box, true_part.box) > 0.6
        assert (
            compute_iou(part.box, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
            > 0.85
        )
        assert 0.5 < part.score <= 1
        assert actual.joints[name].xyz == part.xyz
    actual_axes, expected_axes = (
        quaternion_to_matrix(each.head.orientation) for each in (actual, expected)
    )
    assert (actual_axes * expected_axes).sum(axis=0).min() > 0.9
    assert np.mean(result.labels[waving.labels == labels.BODY] == labels.BODY) > 0.85
    assert np.mean(result.labels[waving.labels == 0] == 0) > 0.98


def test_joints_and_body_parts_are_on_the_person(detector, waving):
    result = detect_frame(detector, waving)
    (actual,), (expected,) = result.people, waving.people
    assert list(actual.joints) == list(expected.joints)
    for name, (xyz, _, is_visible) in expected.joints.items():
        joint = actual.joints[name]
        assert math.dist(joint.xyz, xyz) < (0.08 if is_visible else 0.2)
        assert joint.visible == is_visible or name.endswith("knee")  # at the image border
    assert compute_iou(actual.box, expected.box) > 0.8
    is_person = waving.instances > 0
    assert np.mean((result.body_parts == regions.TO_BODY_PART[waving.regions])[is_person]) > 0.85
    assert np.array_equal(
        result.labels, regions.TO_LABEL[regions.FROM_BODY_PART[result.body_parts]]
    )


@pytest.mark.parametrize("top", [115, 135])
def test_a_person_whose_head_is_out_of_frame_is_headless(detector, top):
    labelled = render_people(2, [(0, 0, -3)], compute_arm_swing)
    top, (expected,) = 2 * top, labelled.people
    result = detector.detect(
        labelled.frame.depth_mm[top:], replace(VIEW.camera, cy=VIEW.camera.cy - top)
    )
    (person,) = result.headless
    assert (result.people, person.head, person.joints["head"].visible) == ([], None, False)
    for name in ("left_knee", "right_knee", "left_hand", "right_hand"):
        assert math.dist(person.joints[name].xyz, expected.joints[name].xyz) < 0.1
    assert person.left_hand and person.right_hand
    assert np.mean(result.instances[labelled.instances[top:] > 0] == 1) > 0.9


def test_people_are_found_once_from_any_view(detector):
    hits, extra_count = [], 0
    for index in range(60):
        labelled = render_any_view_frame(77, index)
        result = detect_frame(detector, labelled)
        overlaps = np.zeros((len(labelled.everyone) + 1, len(result.everyone) + 1))
        np.add.at(overlaps, (labelled.instances, result.instances), 1)
        owners = overlaps[:, 1:].argmax(axis=0).tolist()
        extra_count += len(owners) - len(set(owners) - {0})
        hits += [
            k in owners
            for k, person in enumerate(labelled.everyone, 1)
            if person.joints.visible.sum() >= 6
        ]
    assert np.mean(hits) > 0.75
    assert extra_count <= 5  # these scenes are full of mannequin-like distractors


def test_people_come_nearest_first_and_settings_select_among_them(detector, monkeypatch):
    labelled = render_people(1, [(-1, 0, -3.6), (0.7, 0, -1.9), (0, 0, -2.8)])

    def get_depths(**settings):
        monkeypatch.setattr(detector, "settings", Settings(**settings))
        return [person.head.xyz[2] for person in detect_frame(detector, labelled).everyone]

    assert get_depths() == pytest.approx([1.9, 2.8, 3.6], abs=0.2)
    instances = detect_frame(detector, labelled).instances
    assert [np.bincount(instances[labelled.instances == k]).argmax() for k in (1, 2, 3)] == [
        3,
        1,
        2,
    ]
    assert (
        get_depths(max_people=2)
        == get_depths(max_range_m=3.2)
        == pytest.approx([1.9, 2.8], abs=0.2)
    )
    assert get_depths(min_range_m=3.2) == pytest.approx([3.6], abs=0.2)


@pytest.mark.parametrize("step", [1, 2])
def test_label_images_do_not_depend_on_the_callers_buffer(detector, step):
    frame = render_people(1, [(0, 0, -2.5)]).frame
    depth_mm, camera = (
        frame.depth_mm[::step, ::step].copy(),
        Camera(*np.divide(frame.camera.intrinsics, step)),
    )
    expected, result = (
        detector.detect(depth_mm, camera).body_parts,
        detector.detect(depth_mm, camera),
    )
    depth_mm[:] = 0
    assert expected.any()
    assert np.array_equal(result.body_parts, expected)


def test_remove_people_keeps_the_room(detector, waving):
    depth_mm, is_person = waving.frame.depth_mm, waving.instances > 0
    before, output = depth_mm.copy(), detect_frame(detector, waving).remove_people(depth_mm)
    assert np.mean(output[is_person] == 0) > 0.98
    assert np.mean(output[~is_person] == depth_mm[~is_person]) > 0.98
    assert np.array_equal(depth_mm, before)


def test_people_who_touch_a_wall_are_found(detector):
    hit_count = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        body = Actor(rng, compute_arm_swing, lambda _: (-2.5 * Z, 0)).get_pose(0)
        wall = create_solid(
            BOX, (9, 9, 0.1), (body.mesh.vertices[body.mesh.triangles, 2].min() - 0.05) * Z
        )
        labelled = render_scene(rng, Scene(VIEW, [body], [wall]), 0)
        people, expected = detect_frame(detector, labelled).people, labelled.people[0].head
        hit_count += any(math.dist(person.head.xyz, expected.xyz) < 0.1 for person in people)
    assert hit_count > 36


def test_hands_below_the_frame_are_none(detector):
    is_reported = []
    for seed in range(20):
        labelled = render_people(seed, [(0, 0, -0.95)], compute_arm_swing)
        if not np.isin(labelled.labels, (labels.LEFT_HAND, labels.RIGHT_HAND)).any():
            for person in detect_frame(detector, labelled).people:
                is_reported += [person.left_hand is not None, person.right_hand is not None]
    assert len(is_reported) >= 16
    assert np.mean(is_reported) <= 0.1


@pytest.mark.parametrize(
    "convert",
    [
        lambda mm: np.where(mm == 0, np.nan, mm),
        lambda mm: np.where(mm == 0, 65535, mm).astype(np.uint16),
        lambda mm: mm.astype(">u2"),
        lambda mm: mm.astype(np.int32),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_any_array_of_millimetres_gives_the_same_result(detector, waving, convert):
    depth_mm, camera = waving.frame.depth_mm, waving.frame.camera
    before, expected = depth_mm.copy(), detector.detect(depth_mm, camera)
    actual = detector.detect(convert(depth_mm), camera)
    assert actual.everyone == expected.everyone
    assert np.array_equal(actual.labels, expected.labels)
    assert np.array_equal(depth_mm, before)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.full((9, 9), 2.0), "looks like metres"),
        (np.zeros((9, 9, 3), np.uint16), "colour"),
        (np.zeros((9, 9), np.uint8), "8-bit"),
        (np.zeros((0, 9), np.uint16), "9x0"),
        (np.zeros((4097, 2), np.uint16), "4096"),
    ],
)
def test_an_image_that_is_not_depth_is_rejected(detector, image, reason):
    with pytest.raises(KinectRfError, match=reason):
        detector.detect(image, VIEW.camera)


def test_extreme_frames_and_cameras_give_valid_results(detector, monkeypatch):
    monkeypatch.setattr(detector, "settings", Settings(head_threshold=0, hand_threshold=0))
    rng, frames = (
        np.random.default_rng(0),
        [render_random_frame(11, index).frame for index in range(6)],
    )
    for index in range(60):
        frame, (top, left) = frames[index % 6], rng.integers(0, 150, 2)
        depth_mm = frame.depth_mm[
            top : top + rng.integers(2, 240), left : left + rng.integers(2, 320)
        ]
        camera = (
            frame.camera
            if index % 2
            else Camera(*10 ** rng.uniform(1.4, 3.5, 2), *rng.uniform(-500, 500, 2))
        )
        result = detector.detect(depth_mm, camera)
        assert result.instances.max() <= len(result.everyone)
        for person in result.everyone:
            assert np.isfinite(person.joints.positions).all()
            for x0, y0, x1, y1 in (person.box, *(part.box for _, part in person.parts())):
                assert 0 <= x0 < x1 <= depth_mm.shape[1] and 0 <= y0 < y1 <= depth_mm.shape[0]
            assert all(
                np.isfinite(part.xyz + part.bounds + part.spread).all()
                for _, part in person.parts()
            )


@pytest.mark.parametrize(("rotation", "mirrored"), [(90, False), (180, True), (270, True)])
def test_rotation_and_mirroring_change_only_the_axes(
    detector, waving, rotation, mirrored, monkeypatch
):
    def mount_image(image):
        return np.rot90(image[:, ::-1] if mirrored else image, rotation // 90)

    depth_mm, upright = mount_image(waving.frame.depth_mm), detect_frame(detector, waving)
    camera = replace(
        waving.frame.camera, cx=(depth_mm.shape[1] - 1) / 2, cy=(depth_mm.shape[0] - 1) / 2
    )
    monkeypatch.setattr(detector, "settings", Settings(rotation=rotation, mirrored=mirrored))
    result = detector.detect(depth_mm, camera)
    assert np.array_equal(result.labels, mount_image(upright.labels))
    quarter_turn = [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]
    axes = np.linalg.matrix_power(quarter_turn, rotation // 90) @ np.diag(
        [-1 if mirrored else 1, 1, 1]
    )
    before, after = upright.people[0].head, result.people[0].head
    assert np.allclose(after.xyz, axes @ before.xyz)
    assert np.allclose(
        result.people[0].joints.positions, upright.people[0].joints.positions @ axes.T
    )
    assert np.allclose(after.get_cuboid()[1], np.abs(axes) @ before.get_cuboid()[1])
    assert np.allclose(
        quaternion_to_matrix(after.orientation)[:, ::2],
        axes @ quaternion_to_matrix(before.orientation)[:, ::2],
    )


def test_overlap_and_facing_of_poses():
    rng, skull_mm = np.random.default_rng(0), np.float32([0, -500, 2000])
    front_mm, weights = create_head_pose(skull_mm, False), rng.random(17)
    other_mm = np.float32(front_mm + rng.normal(0, 200, (17, 3)))
    is_near = np.linalg.norm(other_mm[:, None] - front_mm, axis=2).min(axis=1) < 170
    assert compute_overlap(other_mm, weights, front_mm) == pytest.approx(
        np.average(is_near, weights=weights)
    )
    logits = [
        estimate_back_facing_logit(create_head_pose(skull_mm, is_back)) for is_back in (False, True)
    ]
    assert logits == pytest.approx([-6.5, 3.5], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_arm_gaps_equal_the_reference(seed):
    rng = np.random.default_rng(seed)
    depth_mm = np.kron(rng.choice([0, 1900, 4000], (12, 16)), np.ones((20, 20))).astype(np.uint16)
    pose_mm = (rng.uniform(-900, 900, (17, 3)) + [0, 0, 2000]).astype(np.float32)
    for is_right in (False, True):
        expected = 0
        for start, end, fraction in arms.SAMPLES:
            first, second = pose_mm[[int(start) + is_right, int(end) + is_right]]
            x, y, z = first + fraction * (second - first)
            u, v = int(x / z * 288 + 160.5), int(y / z * 288 + 120.5)
            radius = int(arms.SAMPLE_RADIUS_MM * 288 / z)
            if radius <= u < 320 - radius and radius <= v < 240 - radius:
                offsets = np.array([-radius, 0, radius])
                readings = depth_mm[np.ix_(v + offsets, u + offsets)]
                expected += not ((readings > 0) & (readings < z + arms.DEPTH_TOLERANCE_MM)).any()
        intrinsics = (288.0, 288.0, 160.0, 120.0)
        assert arms.count_arm_gaps(depth_mm, intrinsics, pose_mm, is_right) == expected


def test_only_hands_and_wrists_are_shifted():
    pose_mm, shifts_mm = np.zeros((17, 3), np.float32), np.arange(6, dtype="f4").reshape(2, 3)
    expected = pose_mm.copy()
    for name, gain in (("hand", poses.HAND_SHIFT_GAIN), ("wrist", poses.WRIST_SHIFT_GAIN)):
        expected[[JOINT_INDEX[f"left_{name}"], JOINT_INDEX[f"right_{name}"]]] = gain * shifts_mm
    poses.shift_hands(pose_mm, shifts_mm)
    assert pose_mm == pytest.approx(expected)


def test_quaternions_agree_with_scipy():
    for rotation in Rotation.from_quat(np.random.default_rng(0).normal(size=(50, 4))):
        matrix = rotation.as_matrix()
        assert np.allclose(quaternion_to_matrix(rotation.as_quat()), matrix)
        assert np.allclose(quaternion_to_matrix(matrix_to_quaternion(matrix)), matrix)


def test_the_python_api_needs_no_ros_one_thread_and_no_compilation_after_it_starts():
    """Importing NumPy, SciPy and OpenCV starts their BLAS threads; those must stay asleep."""
    code = """if True:
        import os, sys, time, cv2, psutil
        from numba.core.dispatcher import Dispatcher
        from kinect_rf import Camera, Pipeline
        pipeline, depth_mm = Pipeline(), cv2.imread(sys.argv[1], -1)
        time.sleep(1)
        def get_other_threads():
            return [thread for thread in psutil.Process().threads() if thread.id != os.getpid()]
        before, Dispatcher.compile = get_other_threads(), None
        for index in range(500):
            top = index // 50 % 2 * 90
            camera, stamp_s = Camera(288, 288, 160, 120 - top), index // 50 + index / 30
            result = pipeline.process(depth_mm[top:], camera, stamp_s)
            assert result.everyone and result.labels.any()
        imported = {"rclpy", "joblib", "rosbags", "sklearn"} & set(sys.modules)
        print(imported, get_other_threads() == before)
    """
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    command = [sys.executable, "-c", code, DEMO_CLIP / "000.png"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "set() True"


def test_real_people_in_real_rooms():
    rows = json.loads(
        subprocess.check_output([sys.executable, get_shared_path("tools/score.py"), "--json"])
    )
    floors = {
        "desk": {"head": 100, "hand": 97, "hand_iou50": 85, "labels": 93},
        "bodies": {"head": 98, "hand": 93, "labels": 93, "elbow": 88, "wrist": 87, "knee": 92},
        "bodies_in_rooms": {"head": 98, "hand": 92, "labels": 93, "knee": 79, "ankle": 75},
        "crowd": {"head": 97, "head_iou50": 94},
        "motion": {"head": 99.5, "hand": 95, "elbow": 92, "wrist": 90},
        "headless": {"person": 90, "hand": 70},
        "overhead": {"head": 93},
        "realsense": {"head": 97, "hand": 70},
    }
    assert [
        (s, k, rows[s][k]) for s in floors for k in floors[s] if rows[s][k] < floors[s][k]
    ] == []
    assert rows["rooms"]["ghosts_per_100"] == rows["desk"]["ghosts_per_100"] == 0
    assert max(rows[name]["ghosts_per_100"] for name in floors) <= 1
