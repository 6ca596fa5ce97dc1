"""The camera model, from typed text and from CameraInfo."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinect_rf import Camera
from kinect_rf.camera import KINECT
from kinect_rf.errors import FrameError
from kinect_rf.messages import decode, encode, typestore

VGA = (480, 640)
PINHOLE = Camera(500, 510, 320, 240)
DISTORTED_CAMERAS = [
    replace(PINHOLE, distortion=(-0.26, 0.1, 0.002, -0.003, 0.01)),
    Camera(500, 510, 320, 240, (0.6, 0, 1e-3, 0, 0, 0.94, 0.1, 0), "rational_polynomial"),
    Camera(500, 510, 320, 240, (-0.01, 0.04, -0.04, 0.007), "equidistant"),
    Camera(500, 510, 320, 240, (0, 0, 0, 0), "equidistant"),
]


def create_info(camera=PINHOLE, shape=VGA, **fields):
    return replace(encode.create_camera_info(encode.create_header(1, ""), camera, shape), **fields)


def create_roi(x_offset, y_offset, width, height):
    return typestore.create_message(
        "sensor_msgs/RegionOfInterest", x_offset, y_offset, height, width, False
    )


@pytest.mark.parametrize(
    "text", ["500,510,320,240", " 500, 510, 320.0, 240 ", "[500, 510, 320, 240]", "500 510 320 240"]
)
def test_parse_accepts_common_spellings(text):
    assert Camera.parse(text) == PINHOLE


@pytest.mark.parametrize(
    "text", ["", "1,2,3", "575,8,575,8,314,5,235,5", "0,0,0,0", "nan,500,1,1", "500,500,inf,1"]
)
def test_parse_rejects_invalid_text(text):
    with pytest.raises(FrameError):
        Camera.parse(text)


def test_zero_distortion_is_a_pinhole():
    assert len({PINHOLE, Camera(500, 510, 320, 240, [0.0] * 8, "rational_polynomial")}) == 1


@pytest.mark.parametrize("camera", DISTORTED_CAMERAS)
def test_projection_matches_opencv_and_unproject_inverts_it(camera):
    rng = np.random.default_rng(0)
    u, v, z = rng.uniform((0, 0, 0.5), (639, 479, 5), (200, 3)).T
    points = camera.unproject(u, v, z)
    project = cv2.fisheye.projectPoints if len(camera.distortion) == 4 else cv2.projectPoints
    k, d = create_info(camera).k.reshape(3, 3), np.array(camera.distortion)
    expected = project(points[:, None], np.zeros(3), np.zeros(3), k, d)[0][:, 0]
    assert np.allclose(camera.project(points), expected, atol=1e-6)
    assert np.allclose(expected, np.column_stack([u, v]), atol=0.01)


@pytest.mark.parametrize("camera", [PINHOLE, *DISTORTED_CAMERAS])
def test_camera_info_round_trips(camera):
    info = create_info(camera)
    assert info.distortion_model == camera.distortion_model
    assert decode.read_camera(info, VGA, "/depth/image_raw") == camera


@pytest.mark.parametrize(
    ("topic", "is_rectified"),
    [
        ("/depth/image_rect", True),
        ("/camera/depth/image_rect_raw/compressedDepth", True),
        ("/rectified/depth", True),
        ("/depth/imageRect", True),
        ("/depth/image_raw", False),
        ("/direct/depth_corrected", False),
        ("/depth/image_unrectified", False),
    ],
)
def test_rectified_topic_uses_p_without_distortion(topic, is_rectified):
    raw_camera, rectified_camera = DISTORTED_CAMERAS[0], Camera(450, 460, 330, 235)
    info = create_info(raw_camera, p=create_info(rectified_camera).p)
    assert decode.read_camera(info, VGA, topic) == (
        rectified_camera if is_rectified else raw_camera
    )


def test_rectified_topic_uses_k_where_p_is_zero():
    info = create_info(DISTORTED_CAMERAS[0], p=np.zeros(12))
    assert decode.read_camera(info, VGA, "image_rect") == PINHOLE


def test_binning_and_roi_are_applied_and_round_trip():
    # Without its roi, this top-left quadrant would look like intrinsics for twice the size.
    info = create_info(roi=create_roi(8, 4, 320, 240), binning_x=2, binning_y=2)
    camera = decode.read_camera(info, (120, 160))
    assert camera == Camera(250, 255, 156, 118)
    assert decode.read_camera(create_info(camera, (120, 160)), (120, 160)) == camera


@pytest.mark.parametrize(
    ("info", "shape", "expected_message"),
    [
        (create_info(), (240, 320), "cx=320, cy=240.*640x480 images, but the image is 320x240"),
        (create_info(Camera(500, 500, 0.49, 0.51)), VGA, "cx=0.49, cy=0.51.*640x480.*0..1"),
        (create_info(k=create_info().k.reshape(3, 3).T.ravel()), VGA, "transposed.*cx=0.*640x480"),
        (create_info(k=np.zeros(9)), VGA, "K is zero"),
        (create_info(d=np.array([0.1]), distortion_model="fov"), VGA, "must be one of.*'fov'"),
        (create_info(d=np.full(12, 0.1)), VGA, "8 coefficients; got 12"),
        (create_info(d=np.full(5, np.nan)), VGA, "finite"),
    ],
)
def test_invalid_camera_info_is_rejected(info, shape, expected_message):
    with pytest.raises(FrameError, match=expected_message):
        decode.read_camera(info, shape)


@pytest.mark.parametrize(
    ("cx", "cy", "width", "height"),
    [
        (157, 118, 640, 480),
        (318.6, 255.3, 320, 240),
        (319.5, 239.5, 1280, 720),
        (424, 238, 640, 480),
        (647, 483, 640, 480),  # ScanNet's colour intrinsics with its depth
        (256, 206, 640, 480),
        (133, 84, 540, 340),
    ],
)
def test_intrinsics_for_another_image_size_are_rejected(cx, cy, width, height):
    with pytest.raises(FrameError, match=f"cx={cx}, cy={cy} does not fit a {width}x{height} image"):
        Camera(500, 500, cx, cy).validate_image_shape((height, width))


@pytest.mark.parametrize(
    ("cx", "cy", "width", "height"),
    [
        (159, -42, 320, 78),
        (159, 0.5, 320, 120),
        (314.5, 235.5, 640, 300),
        (114.5, 135.5, 400, 300),
        (79, 59, 240, 180),
        (328.9, 267.5, 640, 480),  # a Kinect with a poor calibration
        (325, 345, 640, 576),  # an Azure Kinect
    ],
)
def test_crops_and_off_centre_lenses_are_accepted(cx, cy, width, height):
    camera = Camera(500, 500, cx, cy)
    assert decode.read_camera(create_info(camera, (height, width)), (height, width)) == camera


@pytest.mark.parametrize("shape", [(240, 320), (480, 848), (400, 640)])
def test_kinect_preset_requires_vga(shape):
    assert Camera.parse(" Kinect") is KINECT
    KINECT.validate_image_shape(VGA)
    with pytest.raises(FrameError, match=f"cx=314.5, cy=235.5.*{shape[1]}x{shape[0]}.*640x480"):
        KINECT.validate_image_shape(shape)
