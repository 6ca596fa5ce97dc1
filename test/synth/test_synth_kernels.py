"""The renderer's compiled kernels against reference implementations."""

import numpy as np

from kinect_rf import Camera
from kinect_rf.synth import kinematics, raster
from kinect_rf.synth.geometry import BALL, create_euler_rotation
from kinect_rf.synth.sensors import buffers


def test_rasterizer_matches_ray_casting():
    rng, camera = np.random.default_rng(0), Camera(30, 35, 20, 15)
    vertices = rng.uniform((-2, -2, -0.5), (2, 2, 4), (36, 3))
    triangles = np.arange(36, dtype=np.int32).reshape(12, 3)
    regions = np.arange(1, 13, dtype=np.uint8)
    inverse_depth, surface_ids = np.zeros((30, 40), np.float32), np.zeros((30, 40), np.uint16)
    raster.rasterize_triangles(
        vertices, triangles, regions, 2, camera.intrinsics, inverse_depth, surface_ids
    )
    v, u = np.indices(surface_ids.shape)
    rays = camera.unproject(u, v, np.ones(u.shape))
    weights = np.array([rays @ np.linalg.inv(vertices[triangle]) for triangle in triangles])
    hits = np.where((weights >= 0).all(axis=3), weights.sum(axis=3), 0)
    assert np.allclose(inverse_depth, hits.max(axis=0), rtol=1e-5)
    assert np.array_equal(surface_ids, np.where(hits.any(axis=0), 513 + hits.argmax(axis=0), 0))


def test_forward_kinematics_and_skinning_match_homogeneous_matrices():
    rng, parents = np.random.default_rng(0), np.array([-1, 0, 1, 1, 3])
    local_rotations = np.array([create_euler_rotation(*rng.uniform(0, 360, 3)) for _ in parents])
    joints = rng.normal(size=(5, 3))
    transforms = []
    for rotation, joint, parent in zip(local_rotations, joints, parents, strict=True):
        local = np.block([[rotation, (joint - rotation @ joint)[:, None]], [np.zeros(3), 1]])
        transforms.append(transforms[parent] @ local if parent >= 0 else local)
    transforms = np.array(transforms)
    translations = transforms[:, :3, 3].copy()
    rotations, pivots = kinematics.compute_forward_kinematics(local_rotations, joints, parents)
    assert np.allclose(rotations, transforms[:, :3, :3])
    assert np.allclose(pivots, np.einsum("bij,bj->bi", rotations, joints) + translations)

    vertices, bones = rng.normal(size=(9, 3)), rng.integers(0, 5, (9, 4))
    weights, homogeneous = rng.dirichlet([1] * 4, 9), np.column_stack([vertices, np.ones(9)])
    expected = np.einsum("vs,vsij,vj->vi", weights, transforms[bones], homogeneous)
    actual = kinematics.skin_vertices(
        vertices, np.arange(9), bones, weights, rotations, translations
    )
    assert np.allclose(actual, expected[:, :3])


def test_nearest_indices_match_a_distance_matrix():
    queries, points = np.random.default_rng(0).normal(size=(2, 40, 3))
    expected = np.linalg.norm(queries[:, None] - points, axis=2).argmin(axis=1)
    assert np.array_equal(kinematics.find_nearest_indices(queries, points), expected)


def test_mesh_transform_matches_numpy():
    rotation, translation = create_euler_rotation(10, 20, 30), np.array([1.0, 2, 3])
    actual = BALL.transform(rotation, translation).vertices
    assert np.allclose(actual, BALL.vertices @ rotation.T + translation)


def sample_inverse_depth(rng):
    return rng.choice(np.array([0.25, 0.5, 1], np.float32), (12, 30))


def test_edge_rank_filter_matches_sorting():
    rng = np.random.default_rng(0)
    inverse_depth = sample_inverse_depth(rng)
    surface_ids = (inverse_depth * 4).astype(np.uint16)
    ranks = rng.uniform(-1, 10, inverse_depth.shape).astype(np.float32)
    expected = inverse_depth.copy()
    for v, u in np.ndindex(10, 28):
        window = inverse_depth[v : v + 3, u : u + 3]
        if any(a + c != 2 * b for a, b, c in (window.diagonal(), window[::-1].diagonal())):
            rank = int(np.clip(ranks[v + 1, u + 1] + 0.5, 0, 8))
            expected[v + 1, u + 1] = np.sort(window, axis=None)[rank]
    actual, actual_ids = buffers.apply_edge_rank_filter(inverse_depth, surface_ids, ranks, 1)
    assert np.array_equal(actual, expected)
    assert np.array_equal(actual_ids, expected * 4)


def test_shadow_mask_matches_a_running_maximum():
    inverse_depth = sample_inverse_depth(np.random.default_rng(0))
    projector_u = np.arange(30) + 9 * inverse_depth
    expected = projector_u < np.maximum.accumulate(projector_u, axis=1) - 0.3
    assert np.array_equal(buffers.compute_shadow_mask(inverse_depth, 9.0), expected)
    mirrored = buffers.compute_shadow_mask(inverse_depth[:, ::-1].copy(), -9.0)
    assert np.array_equal(mirrored[:, ::-1], expected)
