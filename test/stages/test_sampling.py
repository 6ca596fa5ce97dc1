"""The kernels that build queries, against plain reference implementations."""

import itertools

import numpy as np
import pytest

from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages import body_parts, pose, sampling
from kinect_rf.stages.segmentation import LIMB_CONTEXT
from kinect_rf.stages.view import DepthView, downsample_depth


def build_location(u, v, z, camera):
    return [u, v, z, 32768 / z * camera.fx, 32768 / z * camera.fy]


def build_reference_query(u, v, z, camera, offset_mm=(0, 0, 0), is_back_facing=False):
    halves, elevation = np.divide(offset_mm, 2), (v - camera.cy) * 500 / camera.fy
    context = *halves, is_back_facing, np.linalg.norm(halves), z / 8, elevation, 0
    return np.trunc([*build_location(u, v, z, camera), *context])


def is_planar(depth_mm, u, v, span):
    depth, (height, width) = depth_mm.astype(int), depth_mm.shape
    sums = [depth[v, u - span] + depth[v, u + span]] if span <= u < width - span else []
    sums += [depth[v - span, u] + depth[v + span, u]] if span <= v < height - span else []
    return bool(sums) and all(abs(each - 2 * depth[v, u]) < 25 + depth[v, u] // 64 for each in sums)


def assert_same_queries(actual, expected, tolerance=1):
    """The order of the arithmetic can change the last integer."""
    assert actual.shape == np.shape(expected)
    assert len(actual)
    assert np.abs(actual - expected).max() <= tolerance


@pytest.mark.parametrize("step", [1, 2, 5])
def test_downsample_depth(scene, step):
    depth_mm = DepthView.from_image(scene[0].depth_mm[:149, :199].copy(), None).depth_mm
    assert np.array_equal(downsample_depth(depth_mm, step), depth_mm[::step, ::step])


def test_scan_frame(scene):
    (depth_mm, intrinsics, _), camera, _ = scene
    step, expected = camera.fx * 120 / 6000, []
    for row, column in np.ndindex(int(150 / step), int(200 / step)):
        u, v = int((column + 0.5) * step), int((row + 0.5) * step)
        z = int(depth_mm[v, u])
        is_sampled = sampling.DITHER_DEPTH_MM[row % 16, column % 16] <= z <= 5000
        if is_sampled and not is_planar(depth_mm, u, v, int(140 / z * camera.fx)):
            expected.append(build_reference_query(u, v, z, camera))
    assert_same_queries(sampling.scan_frame(depth_mm, intrinsics, 120.0, 5000), expected)


def test_find_wall_protrusions(scene):
    depth_mm = np.random.default_rng(0).choice(np.uint16([0, 2000, 2200, 2250, 2300]), (150, 200))
    depth_mm.setflags(write=False)
    queries, expected = sampling.scan_frame(depth_mm, scene[0].intrinsics, 50.0, 6000), []
    for u, v, z, scale, *_ in queries.tolist():
        span = 22 * scale // 4096
        neighbours = depth_mm[[v, v, max(v - span, 0)], [max(u - span, 0), min(u + span, 199), u]]
        expected.append(all(z + 80 < each < z + 330 for each in neighbours))
    assert any(expected)
    assert sampling.find_wall_protrusions(depth_mm, queries).tolist() == expected


@pytest.mark.parametrize("radius_mm", [200.0, 1850.0])
def test_sample_grid(scene, radius_mm):
    (depth_mm, intrinsics, _), camera, skull_mm = scene
    centre_mm, step = skull_mm + np.float32([30, 40, 0]) * (radius_mm < 1000), 3
    queries = sampling.sample_grid(
        depth_mm, intrinsics, skull_mm, True, centre_mm, -1, radius_mm, step
    )
    span, expected = int(330 * camera.fx / skull_mm[2]), []
    rows, columns = range(queries[0, 1] % step, 150, step), range(queries[0, 0] % step, 200, step)
    for v, u in itertools.product(rows, columns):
        z = int(depth_mm[v, u])
        dx, dy, dz = offset_mm = camera.unproject(u, v, z) - skull_mm
        is_below = dy > 0 and abs(dx) < 500 and abs(dz) < 900
        distance_mm = np.linalg.norm(centre_offset_mm := offset_mm + skull_mm - centre_mm)
        is_near = z >= 300 and distance_mm < (radius_mm if is_below else min(radius_mm, 1150))
        if is_near and not is_planar(depth_mm, u, v, span):
            base = build_reference_query(u, v, z, camera, offset_mm, True)
            expected.append([*base, *np.trunc([*centre_offset_mm, distance_mm, -1])])
    assert_same_queries(queries, expected)


def test_point_and_palm_queries(scene):
    (_, intrinsics, _), camera, skull_mm = scene
    palm_mm = skull_mm + np.float32([300, 200, -100])
    at_palm = build_reference_query(
        *np.rint(camera.project(palm_mm)), palm_mm[2], camera, palm_mm - skull_mm, True
    )
    assert_same_queries(
        sampling.build_palm_queries(
            np.array([palm_mm] * 2), np.float32([1, -1]), intrinsics, skull_mm, True, 13
        ),
        LIMB_CONTEXT.append_flipped(np.int32([at_palm])),
    )
    at_skull = build_reference_query(*np.rint(camera.project(skull_mm)), skull_mm[2], camera)
    at_skull[5] = (at_skull[0] - camera.cx) * 500 / camera.fx
    assert_same_queries(sampling.build_point_queries(skull_mm[None], intrinsics, 13), [at_skull])


def test_joint_queries(scene):
    (_, intrinsics, _), camera, skull_mm = scene
    pose_mm = pose.create_head_pose(skull_mm, True)
    expected = [
        [
            *build_location(*np.rint(camera.project(joint_mm)), joint_mm[2], camera),
            *(joint_mm[2] / 8, 500 * joint_mm[1] / joint_mm[2], 500 * joint_mm[0] / joint_mm[2]),
            *((pose_mm - joint_mm) / 2).ravel(),
        ]
        for joint_mm in pose_mm[pose.GROUP_JOINTS]
    ]
    assert_same_queries(
        pose.build_joint_queries(pose_mm, intrinsics, pose.GROUP_JOINTS), np.trunc(expected), 2
    )


def test_move_arm():
    pose_mm, palm_mm = pose.MEAN_POSE_MM.copy(), np.float32([-300, 100, -350])
    pose.move_arm(pose_mm, True, palm_mm)
    shoulder_mm, expected = pose_mm[JOINT_INDEX["right_shoulder"]], pose.MEAN_POSE_MM.copy()
    slack_mm = np.sqrt(580**2 - np.sum((palm_mm - shoulder_mm) ** 2))
    elbow_mm = 0.55 * shoulder_mm + 0.45 * palm_mm + (0, 0.35 * slack_mm, 0)
    arm = [JOINT_INDEX[f"right_{name}"] for name in ("elbow", "wrist", "hand")]
    expected[arm] = elbow_mm, 0.75 * palm_mm + 0.25 * elbow_mm, palm_mm
    assert pose_mm == pytest.approx(expected, abs=0.01)


def test_sample_pose_grid(scene):
    view, camera, skull_mm = scene
    pose_mm = pose.create_head_pose(skull_mm, False)
    _, box, step = body_parts.create_pose_grid(view, pose_mm, pose_mm, 250.0, 60.0)
    corners = camera.project(np.concatenate([pose_mm + (side, side, 0) for side in (-250, 250)]))
    expected_box = np.clip([*corners.min(axis=0), *corners.max(axis=0) + 1], 0, (200, 150) * 2)
    assert box == tuple(expected_box.astype(int))

    first, last, radii_mm = body_parts._CAPSULE_TABLE.T
    starts, axes, expected = pose_mm[first], pose_mm[last] - pose_mm[first], {}
    pixels = (range(box[axis] + step // 2, box[axis + 2], step) for axis in (1, 0))
    for v, u in itertools.product(*pixels):
        if z := int(view.depth_mm[v, u]):
            offsets = camera.unproject(u, v, z) - starts
            positions = np.clip((offsets * axes).sum(axis=1) / ((axes**2).sum(axis=1) + 1), 0, 1)
            offsets -= positions[:, None] * axes
            distances = np.trunc(np.linalg.norm(offsets, axis=1) - radii_mm)
            a, b = np.argsort(distances, kind="stable")[:2]
            context = (
                a + 1,
                distances[a],
                *offsets[a],
                100 * positions[a],
                b + 1,
                distances[b] - distances[a],
                z / 8,
            )
            if distances[a] <= 230:
                expected[u, v] = np.trunc([*build_location(u, v, z, camera), *context])
    queries = body_parts.sample_pose_grid(view.depth_mm, view.intrinsics, pose_mm, box, step)
    assert_same_queries(queries, list(expected.values()))
