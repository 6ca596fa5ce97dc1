"""Undistortion, rotation and mirroring, against plain references."""

import math

import cv2
import numpy as np
import pytest

from kinect_rf import Camera, Part, Person, labels
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.camera import NO_CAMERA
from kinect_rf.files import DEMO_CLIP
from kinect_rf.frame import Frame
from kinect_rf.input_transform import get_input_transform, transform_labelled_frame
from kinect_rf.pixel_map import EMPTY_BOX, PixelMap
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.skeleton import JOINT_COUNT, Skeleton

SHAPE = (120, 160)
PINHOLE = Camera(140, 150, 82, 57)
LENSES = {
    "barrel": ((-0.26, 0.1, 0.002, -0.003, 0), "plumb_bob"),
    "pincushion": ((0.15, 0, 0, 0, 0), "plumb_bob"),
    "rational": ((0.6, 0, 0, 0, 0, 0.94, 0.1, 0), "rational_polynomial"),
    "fisheye": ((-0.01, 0.04, -0.04, 0.007), "equidistant"),
}


def get_bounding_box(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return (x, y, x + width, y + height) if width else EMPTY_BOX


def test_pixel_map_matches_numpy_indexing():
    rng = np.random.default_rng(0)
    for _ in range(30):
        source_shape, target_shape = (tuple(rng.integers(2, 70, 2).tolist()) for _ in range(2))
        matrix = rng.normal(size=(2, 3)) * (1, 1, 10)

        def get_source_xy(x, y, matrix=matrix):
            return tuple(a * x + b * y + c for a, b, c in matrix)

        pixel_map = PixelMap(source_shape, target_shape, get_source_xy)
        x, y = np.rint(get_source_xy(*np.indices(target_shape)[::-1])).astype(int)
        x0, y0 = rng.integers(0, 30, 2).tolist()
        box = x0, y0, x0 + rng.integers(30), y0 + rng.integers(30)
        source = np.zeros(source_shape, np.uint8)
        region = source[box[1] : box[3], box[0] : box[2]]
        region[:] = rng.integers(1, 256, region.shape)
        padded = np.pad(source, 1)
        expected = padded[y.clip(-1, source_shape[0]) + 1, x.clip(-1, source_shape[1]) + 1]
        assert np.array_equal(pixel_map.remap_image(source), expected)
        assert np.array_equal(pixel_map.remap_image(source, source_box=box), expected)
        assert pixel_map.remap_box(box) == get_bounding_box(expected > 0)


def test_upright_pinhole_needs_no_transform():
    assert get_input_transform(Camera(140, 150, 82, 57, (0,) * 5), SHAPE, 0, False) is None


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation_deg", [90, 180, 270])
def test_rotation_and_mirroring_are_lossless(rotation_deg, mirrored):
    image = np.random.default_rng(0).integers(0, 256, SHAPE, np.uint8)
    transform = get_input_transform(PINHOLE, SHAPE, rotation_deg, mirrored)
    expected = np.rot90(image, -rotation_deg // 90)[:, :: -1 if mirrored else 1]
    assert np.array_equal(transform.transform_image(image), expected)
    assert np.array_equal(transform.restore_image(expected.copy()), image)
    assert get_input_transform(NO_CAMERA, SHAPE, rotation_deg, mirrored).camera == NO_CAMERA


@pytest.mark.parametrize(("rotation_deg", "mirrored"), [(0, False), (90, True)])
@pytest.mark.parametrize("lens", LENSES)
def test_every_pixel_keeps_its_ray_and_none_is_cropped(lens, rotation_deg, mirrored):
    camera = Camera(*PINHOLE.intrinsics, *LENSES[lens])
    transform = get_input_transform(camera, SHAPE, rotation_deg, mirrored)
    assert not transform.camera.distortion
    y, x = np.indices(SHAPE, np.uint16)
    source_x, source_y = (transform.transform_image(image + 1) for image in (x, y))
    rows, columns = np.nonzero(source_x)
    rays = transform.camera.unproject(columns, rows, np.ones(len(rows))) @ transform.axes
    actual = np.column_stack([source_x[rows, columns], source_y[rows, columns]]) - 1
    assert np.abs(camera.project(rays) - actual).max() <= 0.5 + 1e-6
    assert transform.restore_image(np.ones(transform.shape, np.uint8)).all()


def test_polynomial_that_folds_back_shows_no_pixel_twice():
    camera = Camera(140, 140, 80, 60, (-0.1, -0.5, 0, 0, 0))  # not monotonic in the corners
    transform = get_input_transform(camera, SHAPE, 0, False)
    image = np.zeros(SHAPE, np.uint8)
    image[15:25, 20:30] = 1
    assert cv2.connectedComponents(transform.transform_image(image))[0] == 2


@pytest.mark.parametrize("lens", LENSES)
def test_detector_gives_true_points_and_input_pixels(detector, lens):
    frame = open_recording(DEMO_CLIP, ReaderOptions()).read_frame(0)
    fx, fy, cx, cy = frame.camera.intrinsics
    # Put the person near the corner of a larger image, where the distortion is strong.
    pinhole, camera = (Camera(fx, fy, cx + 170, cy + 60, *d) for d in ((), LENSES[lens]))
    undistorted = np.pad(frame.depth_mm, ((30, 90), (30, 310)))
    v, u = np.indices(undistorted.shape)
    source_xy = pinhole.project(camera.unproject(u, v, np.ones(u.shape))).astype(np.float32)

    def distort_image(image):
        return cv2.remap(image, source_xy, None, cv2.INTER_NEAREST)

    expected = detector.detect(undistorted, pinhole)
    actual = detector.detect(distort_image(undistorted), camera)
    assert math.dist(actual.people[0].head.xyz, expected.people[0].head.xyz) < 0.03
    actual_mask, expected_mask = actual.labels > 0, distort_image(expected.labels) > 0
    assert (actual_mask & expected_mask).sum() > 0.8 * (actual_mask | expected_mask).sum()
    x0, y0, x1, y1 = actual.people[0].head.box
    assert (actual.labels[y0:y1, x0:x1] == labels.HEAD).sum() == (
        actual.labels == labels.HEAD
    ).sum()
    head_u, head_v = camera.project(np.array(actual.people[0].head.xyz))
    assert x0 < head_u < x1
    assert y0 < head_v < y1


@pytest.mark.parametrize("camera", [PINHOLE, Camera(*PINHOLE.intrinsics, *LENSES["barrel"])])
def test_ground_truth_follows_its_frame_into_the_upright_view(camera):
    box, orientation = (20, 10, 40, 24), (0.1, 0.7, 0.1, 0.7)
    label_image = np.zeros(SHAPE, np.uint8)
    label_image[10:24, 20:40] = labels.LEFT_HAND
    xyz = tuple(camera.unproject(np.float64(29.5), np.float64(16.5), np.float64(2)).tolist())
    skeleton = Skeleton(np.tile(xyz, (JOINT_COUNT, 1)), *np.ones((2, JOINT_COUNT)))
    annotation = BoxAnnotation(labels.LEFT_HAND, box, "a", xyz, orientation, is_proposal=True)
    frame, ground_truth = transform_labelled_frame(
        Frame(np.sign(label_image) * np.uint16(2000), camera),
        GroundTruth(label_image, [annotation], {"a": skeleton}, frame_number=3),
        rotation_deg=90,
        mirrored=True,
    )
    (upright,) = ground_truth.boxes
    assert np.array_equal(ground_truth.labels == labels.LEFT_HAND, frame.depth_mm > 0)
    assert upright.box == get_bounding_box(frame.depth_mm > 0)
    assert (upright.person, upright.is_proposal, ground_truth.frame_number) == ("a", True, 3)
    assert upright.xyz == ground_truth.skeletons["a"]["neck"].xyz == (xyz[1], xyz[0], xyz[2])
    box_center = np.reshape(upright.box, (2, 2)).mean(axis=0) - 0.5
    assert np.allclose(frame.camera.project(np.array(upright.xyz)), box_center, atol=1)
    part = Part(upright.box, upright.xyz, 1.0, upright.xyz * 2, (1, 1, 1), upright.orientation)
    restored = get_input_transform(camera, SHAPE, 90, True).restore_person(Person(part)).head
    assert restored.xyz == xyz
    assert restored.orientation == pytest.approx(orientation)
