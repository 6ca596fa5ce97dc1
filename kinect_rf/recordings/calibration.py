"""Calibration YAML, as camera_calibration writes it or as `ros2 topic echo` prints a CameraInfo."""

from pathlib import Path
from typing import Any

import yaml

from kinect_rf.camera import Camera
from kinect_rf.camera_info import CameraInfo
from kinect_rf.errors import FrameError, RecordingError

FILE_NAMES = ("camera.yaml", "camera.yml")
_EXPECTED_LAYOUT = (
    "expected plain YAML with the keys image_width, image_height and camera_matrix, as "
    "camera_calibration writes them, or width, height and k, as `ros2 topic echo` prints them"
)


def load_calibration(path: Path, shape: tuple[int, ...], image_name: str = "") -> Camera:
    """Return the camera in the file at `path`, validated for images of `shape` (height, width).

    `image_name` says whether they are rectified; see `CameraInfo.create_camera`.
    """
    try:
        with path.open("rb") as file:
            document = next(filter(None, yaml.safe_load_all(file)), None)  # an echo has many
        return _parse_camera_info(document).create_camera(shape, image_name)
    except OSError as error:
        raise RecordingError(f"cannot open {path}: {error.strerror}; check the path") from None
    except FrameError as error:
        raise RecordingError(f"{path}: {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RecordingError(f"{path}, line {line}: {error.problem}; {_EXPECTED_LAYOUT}") from None
    except (
        yaml.YAMLError,
        AttributeError,
        KeyError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ):
        raise RecordingError(f"{path} is not a ROS calibration file: {_EXPECTED_LAYOUT}") from None


def _parse_camera_info(document: Any) -> CameraInfo:
    fields = {str(key).lower(): value for key, value in document.items()}  # ROS 1 prints K, D, P

    def get_field(*names: str) -> Any:
        return next((fields[name] for name in names if name in fields), None)

    def get_matrix(*names: str) -> tuple[float, ...]:
        values = get_field(*names) or []
        values = values["data"] if isinstance(values, dict) else values
        if not isinstance(values, list):
            raise TypeError(f"{names[0]} must be a list")
        return tuple(map(float, values))

    if not (k := get_matrix("camera_matrix", "k")):
        raise KeyError("camera_matrix")
    d = get_matrix("distortion_coefficients", "d")
    unread_keys = [key for key in fields if key.startswith("dist") and key != "distortion_model"]
    if not d and set(unread_keys) - {"distortion_coefficients"}:
        raise FrameError(f"its key {unread_keys[0]} must be named distortion_coefficients")
    roi = get_field("roi") or {}
    x_offset, y_offset, roi_width, roi_height = (
        int(roi.get(name, 0)) for name in ("x_offset", "y_offset", "width", "height")
    )
    return CameraInfo(
        width=int(get_field("image_width", "width")),
        height=int(get_field("image_height", "height")),
        k=k,
        p=get_matrix("projection_matrix", "p"),
        d=d,
        distortion_model=get_field("distortion_model", "camera_model") or "",
        binning=(int(get_field("binning_x") or 0), int(get_field("binning_y") or 0)),
        roi=(x_offset, y_offset, roi_width, roi_height),
    )
