import cv2
import numpy as np
import pytest

from kinect_rf import Camera
from kinect_rf.errors import RecordingError
from kinect_rf.recordings.calibration import load_calibration

SHAPE = (240, 320)
COEFFICIENTS = (0.6, 0, 1e-5, 0, 0, 0.94, 0.1, 0)
CAMERA = Camera(290, 291, 157, 118, COEFFICIENTS, "rational_polynomial")
CAMERA_CALIBRATION_YAML = """image_width: 320
image_height: 240
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [290.,   0.     , 157.,
           0.     , 291., 118.,
           0.     ,   0.     ,   1.     ]
distortion_model: rational_polynomial
distortion_coefficients: {rows: 1, cols: 8, data: [0.6, 0, 1e-05, 0, 0, 0.94, 0.1, 0]}
projection_matrix: {rows: 3, cols: 4, data: [250, 0, 160, 0, 0, 250, 120, 0, 0, 0, 1, 0]}
"""
ROS2_ECHO_YAML = "\n- ".join(
    [
        "header:\n  stamp:\n    sec: 1\n  frame_id: optical\nheight: 480\nwidth: 640\n"
        "distortion_model: rational_polynomial\nd:",
        *map(str, COEFFICIENTS),
    ]
) + (
    "\nk: [580, 0, 314, 0, 582, 236, 0, 0, 1]\nbinning_x: 2\nbinning_y: 2\n"
    "roi:\n  x_offset: 0\n  y_offset: 0\n  height: 0\n  width: 0\n  do_rectify: false\n---\n"
)
VALID_FILES = {
    "camera_calibration": CAMERA_CALIBRATION_YAML.encode(),
    "14 coefficients": CAMERA_CALIBRATION_YAML.replace("0.1, 0]", "0.1" + ", 0" * 7 + "]").encode(),
    "camera_model": CAMERA_CALIBRATION_YAML.replace("distortion_model", "camera_model").encode(),
    "BOM and CRLF": CAMERA_CALIBRATION_YAML.replace("\n", "\r\n").encode("utf-8-sig"),
    "ros2 topic echo": ROS2_ECHO_YAML.encode(),
    "interrupted echo": (ROS2_ECHO_YAML * 3)[:-110].encode(),
    "echo in PowerShell": ROS2_ECHO_YAML.encode("utf-16"),
    "rostopic echo": ROS2_ECHO_YAML.replace("\nk:", "\nK:").replace("\nd:", "\nD:").encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "camera.yaml"


@pytest.mark.parametrize("layout", VALID_FILES)
def test_ros_layouts_give_the_same_camera(path, layout):
    path.write_bytes(VALID_FILES[layout])
    assert load_calibration(path, SHAPE) == CAMERA


def test_rectified_images_use_the_projection_matrix(path):
    path.write_text(CAMERA_CALIBRATION_YAML)
    assert load_calibration(path, SHAPE, "depth/image_rect_0.png") == Camera(250, 250, 160, 120)


@pytest.mark.parametrize(
    "text",
    [
        "cam0:\n  intrinsics: [290, 291, 157, 118]\n  resolution: [320, 240]\n",  # Kalibr
        '{"width": 320, "height": 240, "intrinsic_matrix": [290, 0, 0, 0, 291, 0, 157, 118, 1]}',
        "290 0 157\n0 291 118\n0 0 1\n",
        "",
    ],
)
def test_other_layouts_are_rejected_with_the_expected_keys(path, text):
    path.write_text(text)
    with pytest.raises(RecordingError, match="image_width, image_height and camera_matrix"):
        load_calibration(path, SHAPE)


def test_opencv_file_storage_is_rejected_with_the_expected_keys(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("K", np.eye(3))
    storage.release()
    with pytest.raises(RecordingError, match="image_width, image_height and camera_matrix"):
        load_calibration(path, SHAPE)


def test_misnamed_distortion_key_is_not_ignored(path):
    path.write_text(CAMERA_CALIBRATION_YAML.replace("distortion_coefficients", "dist_coeffs"))
    with pytest.raises(RecordingError, match="dist_coeffs must be named distortion_coefficients"):
        load_calibration(path, SHAPE)


def test_corrupt_file_loads_or_raises_recording_error(path):
    rng, rejected_count = np.random.default_rng(0), 0
    for _ in range(200):
        data = bytearray(CAMERA_CALIBRATION_YAML.encode())
        data[rng.integers(len(data))] = rng.choice(list(b"\0\xff[]{}:,-!&* \n\te9"))
        path.write_bytes(data)
        try:
            assert load_calibration(path, SHAPE).fx > 0
        except RecordingError as error:
            rejected_count += 1
            assert "camera.yaml" in str(error)
    assert rejected_count > 60
