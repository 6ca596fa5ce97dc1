"""The image formats and camera models that drivers publish, against a running classifier."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage
from vision_msgs.msg import Detection2DArray

from kinect_rf import Camera, labels
from kinect_rf.messages import encode, typestore
from kinect_rf.nodes.status import WARN
from support import wire
from support.graph import CameraPublisher, Graph, get_part_positions, get_stamp_ns, get_xyz


class ClassifierHarness:
    """A classifier, and a camera whose messages a test can transform."""

    def __init__(self, graph, frame, image_topic="depth/image_raw", **camera_options):
        self.graph = graph
        self.camera = CameraPublisher(graph, frame, image_topic=image_topic, **camera_options)
        self.detections = graph.subscribe(Detection2DArray, "detections")
        graph.start_node("classifier", "-r", f"depth/image_raw:={image_topic}")

    def detect_frame(self, transform=lambda image, info: (image, info)):
        """Return the detections of a transformed frame, with no track to smooth them."""
        start_ns = self.camera.stamp_ns

        def transform_and_expire_tracks(image, info):
            self.camera.stamp_ns += 10**11
            return transform(image, info)

        timer = self.camera.start_stream(transform_and_expire_tracks)
        self.graph.wait_until(lambda: sum(get_stamp_ns(m) > start_ns for m in self.detections) > 1)
        timer.cancel()
        return self.detections[-1]

    def detect_depth(self, depth_mm, camera):
        return self.detect_frame(
            lambda image, _: (
                encode.create_image(image.header, depth_mm),
                encode.create_camera_info(image.header, camera, depth_mm.shape),
            )
        )

    def wait_for_report(self, transform, state, text):
        """Publish transformed frames until the status is `state` and contains `text`."""
        timer = self.camera.start_stream(transform)
        self.graph.wait_until(
            lambda: text in self.graph.wait_for_state("classifier", state).message
        )
        timer.cancel()
        return self.graph.wait_for_state("classifier", state)

    def set_parameter(self, name, value):
        assert self.graph.set_parameter("classifier", name, value).successful


@pytest.fixture(scope="module")
def harness(tmp_path_factory, waving):
    with Graph(tmp_path_factory.mktemp("logs")) as graph:
        yield ClassifierHarness(graph, waving.frame)


@pytest.fixture(scope="module")
def expected(detector, waving):
    (person,) = detector.detect(waving.frame.depth_mm, waving.frame.camera).people
    return {name: part.xyz for name, part in person.parts()}


def assert_positions_close(message, expected, tolerance_m):
    actual = get_part_positions(message)
    assert actual.keys() == expected.keys()
    assert max(math.dist(actual[name], expected[name]) for name in expected) <= tolerance_m


@pytest.mark.parametrize("format_name", wire.RAW)
def test_raw_formats_give_the_same_detections(harness, waving, expected, format_name):
    encode_image, depth_mm = wire.RAW[format_name], waving.frame.depth_mm
    message = harness.detect_frame(lambda image, info: (encode_image(image, depth_mm), info))
    assert get_part_positions(message) == expected
    assert message.header.frame_id == "other_optical"


def test_compressed_formats_give_the_same_detections(graph, waving, expected):
    harness = ClassifierHarness(
        graph, waving.frame, "depth/image_raw/zstd", message_class=CompressedImage
    )
    image, depth_mm = harness.camera.create_messages()[0], waving.frame.depth_mm
    encoders = wire.COMPRESSED | wire.ZSTD
    images = {name: encode_image(image, depth_mm) for name, encode_image in encoders.items()}
    for name, compressed in images.items():
        message = harness.detect_frame(
            lambda image, info, c=compressed: (replace(c, header=image.header), info)
        )
        assert_positions_close(message, expected, 0.015 if name.startswith("float") else 0)


@pytest.mark.parametrize(("zoom", "size"), [(2, (640, 480)), (3, (1280, 720)), (4, (1920, 1080))])
def test_any_size_and_field_of_view_gives_the_same_points(harness, waving, expected, zoom, size):
    depth_mm = cv2.resize(
        waving.frame.depth_mm, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST
    )
    x_padding, y_padding = (size[0] - depth_mm.shape[1]) // 2, (size[1] - depth_mm.shape[0]) // 2
    depth_mm = np.pad(depth_mm, ((y_padding, y_padding), (x_padding, x_padding)))
    focal_px = waving.frame.camera.fx * zoom
    camera = Camera(focal_px, focal_px, (size[0] - 1) / 2, (size[1] - 1) / 2)
    assert_positions_close(harness.detect_depth(depth_mm, camera), expected, 0.03)


def test_binning_and_roi_give_the_same_points(harness, waving, expected):
    fx, fy, cx, cy = waving.frame.camera.intrinsics

    def add_binning(image, _):
        camera = Camera(2 * fx, 2 * fy, 2 * cx + 100, 2 * cy + 60)
        info = encode.create_camera_info(image.header, camera, (600, 800))
        roi = typestore.create_message("sensor_msgs/RegionOfInterest", 100, 60, 480, 640, False)
        return image, replace(info, binning_x=2, binning_y=2, roi=roi)

    assert get_part_positions(harness.detect_frame(add_binning)) == expected


def test_a_rectified_topic_uses_p_and_no_distortion(graph, waving, expected):
    harness = ClassifierHarness(graph, waving.frame, "depth/image_rect_raw")
    raw_k, raw_d = np.array([340.0, 0, 150, 0, 340, 125, 0, 0, 1]), np.array([-0.3, 0.1, 0, 0, 0])
    message = harness.detect_frame(lambda image, info: (image, replace(info, k=raw_k, d=raw_d)))
    assert get_part_positions(message) == expected
    message = harness.detect_frame(
        lambda image, info: (image, replace(info, p=np.zeros(12), d=raw_d))
    )
    assert get_part_positions(message) == expected


def test_a_distorted_image_gives_the_same_points_and_boxes_in_its_own_pixels(
    harness, waving, expected
):
    fx, fy, cx, cy = waving.frame.camera.intrinsics
    k, d = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array([0.8, 0, 0, 0, 0, 0.1, 0, 0])
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0))).reshape(-1, 1, 2)
    source_pixels = cv2.undistortPoints(pixels, k, d, P=k).reshape(240, 320, 2).astype(np.float32)
    depth_mm = cv2.remap(waving.frame.depth_mm, source_pixels, None, cv2.INTER_NEAREST)
    message = harness.detect_depth(
        depth_mm, Camera(fx, fy, cx, cy, tuple(d), "rational_polynomial")
    )
    assert_positions_close(message, expected, 0.04)  # a pinhole model is 6 to 7 cm off at the hands
    for detection in message.detections:
        xyz, center = (
            get_xyz(detection.results[0].pose.pose.position),
            detection.bbox.center.position,
        )
        pixel = cv2.projectPoints(np.array([xyz]), np.zeros(3), np.zeros(3), k, d)[0].ravel()
        assert math.dist(pixel, (center.x, center.y)) < 8


@pytest.mark.parametrize(
    ("k", "reason"),
    [
        ([288, 0, 0.5, 0, 288, 0.5, 0, 0, 1], "cx=0.5, cy=0.5 does not fit a 320x240"),
        ([288, 0, 0, 0, 288, 0, 159.5, 119.5, 1], "transposed"),
        ([576, 0, 319.5, 0, 576, 239.5, 0, 0, 1], "cx=319.5, cy=239.5 does not fit a 320x240"),
        ([0] * 9, "K is zero"),
    ],
)
def test_an_invalid_camera_info_is_rejected(harness, k, reason):
    status = harness.wait_for_report(
        lambda image, info: (image, replace(info, k=np.array(k, float))), "refusing frames", reason
    )
    assert "depth/camera_info" in status.message


def test_a_camera_parameter_for_another_image_size_is_rejected(harness, request):
    request.addfinalizer(lambda: harness.set_parameter("camera", ""))
    harness.set_parameter("camera", "kinect")
    status = harness.wait_for_report(
        lambda *messages: messages, "refusing frames", "'kinect' is for 640x480"
    )
    assert "320x240" in status.message


@pytest.mark.parametrize("depth_mm", [0, 2000])
def test_no_readings_or_a_wall_give_an_empty_message(harness, waving, depth_mm):
    image = np.full((240, 320), depth_mm, np.uint16)
    assert harness.detect_depth(image, waving.frame.camera).detections == []


@pytest.mark.parametrize(
    ("dtype", "encoding", "units_per_metre"), [("f4", "32FC1", 1000), ("u2", "16UC1", 5000)]
)
def test_a_wrong_unit_is_reported_until_depth_scale_is_set(
    harness, waving, expected, request, dtype, encoding, units_per_metre
):
    pixels = (waving.frame.depth_mm * (units_per_metre // 1000)).astype(dtype)

    def rescale_image(image, info):
        return wire.create_raw_image(image, pixels, encoding), info

    status = harness.wait_for_report(rescale_image, "readings out of range", "depth_scale")
    reported_m = float(status.message.partition("median depth is ")[2].split()[0])
    assert status.level == WARN
    assert reported_m == pytest.approx(
        np.median(pixels[pixels > 0]) / (1 if dtype == "f4" else 1000), rel=0.1
    )
    request.addfinalizer(lambda: harness.set_parameter("depth_scale", 0))
    harness.set_parameter("depth_scale", units_per_metre)
    assert get_part_positions(harness.detect_frame(rescale_image)) == expected
    harness.wait_for_report(rescale_image, "detecting", "")


@pytest.mark.parametrize("reason", wire.INVALID_IMAGES)
def test_an_invalid_image_is_rejected_with_its_cause(harness, waving, expected, reason):
    encode_image, depth_mm = wire.INVALID_IMAGES[reason], waving.frame.depth_mm
    harness.wait_for_report(
        lambda image, info: (encode_image(image, depth_mm), info), "refusing frames", reason
    )
    assert get_part_positions(harness.detect_frame()) == expected


@pytest.mark.parametrize(
    ("rotation", "mirrored"), [(0, True), (90, False), (180, False), (270, True)]
)
def test_mirrored_and_rotation_give_results_in_the_inputs_pixels(
    harness, waving, request, rotation, mirrored
):
    def orient_image(image):
        return np.rot90(image[:, ::-1] if mirrored else image, rotation // 90)

    depth_mm, focal_px = orient_image(waving.frame.depth_mm), waving.frame.camera.fx
    camera = Camera(focal_px, focal_px, (depth_mm.shape[1] - 1) / 2, (depth_mm.shape[0] - 1) / 2)
    request.addfinalizer(lambda: harness.set_parameter("rotation", 0))
    request.addfinalizer(lambda: harness.set_parameter("mirrored", False))
    harness.set_parameter("rotation", rotation)
    harness.set_parameter("mirrored", mirrored)
    detections = harness.detect_depth(depth_mm, camera).detections
    for detection, label in zip(
        detections, (labels.HEAD, labels.LEFT_HAND, labels.RIGHT_HAND), strict=True
    ):
        rows, columns = np.nonzero(orient_image(waving.labels) == label)
        center, xyz = (
            detection.bbox.center.position,
            get_xyz(detection.results[0].pose.pose.position),
        )
        assert math.dist((center.x, center.y), (columns.mean(), rows.mean())) < 6
        assert math.dist(camera.project(np.array(xyz)), (center.x, center.y)) < 8


def test_intrinsics_are_never_guessed(graph, waving, expected):
    harness = ClassifierHarness(graph, waving.frame)
    harness.wait_for_report(lambda image, _: (image, None), "no camera info", "camera parameter")
    assert harness.detections == []
    harness.set_parameter("camera", ",".join(map(str, waving.frame.camera.intrinsics)))
    assert get_part_positions(harness.detect_frame(lambda image, _: (image, None))) == expected
    harness.set_parameter("camera", "")
    assert get_part_positions(harness.detect_frame()) == expected  # CameraInfo, however late
