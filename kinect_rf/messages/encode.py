"""Encode frames and detections as ROS messages, for topics and for bags."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kinect_rf import labels
from kinect_rf.camera import Camera, Crop
from kinect_rf.geometry import IDENTITY_QUATERNION, Box, Point, Quaternion
from kinect_rf.messages.typestore import create_message
from kinect_rf.people import Part, Person

NO_POINT = (0.0, 0.0, 0.0)  # the position of a pose that is not set
HEAD_ORIENTATION_STD_RAD = 0.35  # a nominal value; a hand has no orientation
_ENCODINGS = {(np.uint16, 2): "16UC1", (np.uint8, 2): "mono8", (np.uint8, 3): "bgr8"}


def create_header(stamp_ns: int, frame_id: str) -> Any:
    """Return a std_msgs/Header."""
    stamp = create_message("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return create_message("std_msgs/Header", stamp, frame_id)


def create_image(header: Any, pixels: np.ndarray, encoding: str | None = None) -> Any:
    """Return a sensor_msgs/Image. The default `encoding` is 16UC1, mono8 or bgr8, by `pixels`."""
    height, width = pixels.shape[:2]
    encoding = encoding or _ENCODINGS[pixels.dtype.type, pixels.ndim]
    data = pixels.ravel().view(np.uint8)
    return create_message(
        "sensor_msgs/Image", header, height, width, encoding, 0, len(data) // height, data
    )


def create_camera_info(header: Any, camera: Camera, shape: tuple[int, ...]) -> Any:
    """Return the CameraInfo from which `decode.read_camera` recovers `camera` for `shape`."""
    height, width = shape[:2]
    crop = camera.crop or Crop(0, 0, width, height)
    fx, fy, cx, cy = camera.intrinsics
    projection = np.array(
        [[fx, 0, cx + crop.x_offset, 0], [0, fy, cy + crop.y_offset, 0], [0, 0, 1, 0]]
    )
    roi = (crop.x_offset, crop.y_offset, height, width) if camera.crop else (0, 0, 0, 0)
    return create_message(
        "sensor_msgs/CameraInfo",
        header=header,
        height=crop.full_height,
        width=crop.full_width,
        distortion_model=camera.distortion_model,
        d=np.array(camera.distortion or [0.0] * 5),
        k=projection[:, :3].ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
        binning_x=0,
        binning_y=0,
        roi=create_message("sensor_msgs/RegionOfInterest", *roi, False),
    )


def create_label_info(header: Any, names: Sequence[str] | None = None) -> Any:
    """Return a LabelInfo for `names`, indexed by value; by default, for the `labels` image."""
    pairs = labels.NAMES.items() if names is None else enumerate(names)
    classes = [create_message("vision_msgs/VisionClass", *pair) for pair in pairs]
    return create_message("vision_msgs/LabelInfo", header, classes, 0.0)


def create_detections(header: Any, people: Sequence[Person]) -> Any:
    """Return a Detection2DArray of the visible parts of `people`, with ids `<person>/<part>`."""
    detections = [
        create_detection_2d(header, [hypothesis], part.box, detection_id)
        for detection_id, hypothesis, part in _iterate_parts(people)
    ]
    return create_message("vision_msgs/Detection2DArray", header, detections)


def create_detections_3d(header: Any, people: Sequence[Person]) -> Any:
    """Return the same detections as `create_detections`, as a Detection3DArray."""
    detections = [
        create_detection_3d(header, [hypothesis], create_pose(center), size_m, detection_id)
        for detection_id, hypothesis, part in _iterate_parts(people)
        for center, size_m in [part.get_cuboid()]
    ]
    return create_message("vision_msgs/Detection3DArray", header, detections)


def create_detection_2d(header: Any, hypotheses: list[Any], box: Box, detection_id: str) -> Any:
    """Return a Detection2D for `box`, which is (x0, y0, x1, y1) in pixels."""
    x0, y0, x1, y1 = box
    position = create_message("vision_msgs/Point2D", (x0 + x1) / 2, (y0 + y1) / 2)
    center = create_message("vision_msgs/Pose2D", position, 0.0)
    bbox = create_message("vision_msgs/BoundingBox2D", center, float(x1 - x0), float(y1 - y0))
    return create_message("vision_msgs/Detection2D", header, hypotheses, bbox, detection_id)


def create_detection_3d(
    header: Any, hypotheses: list[Any], center_pose: Any, size_m: Point, detection_id: str
) -> Any:
    """Return a Detection3D whose bounding box has `size_m` along the axes of `center_pose`."""
    size = create_message("geometry_msgs/Vector3", *size_m)
    bbox = create_message("vision_msgs/BoundingBox3D", center_pose, size)
    return create_message("vision_msgs/Detection3D", header, hypotheses, bbox, detection_id)


def create_hypothesis(
    class_id: str, score: float, pose: Any, variances: Sequence[float] = (0.0,) * 6
) -> Any:
    """Return an ObjectHypothesisWithPose. `variances` is the diagonal of its 6x6 covariance."""
    covariance = np.zeros(36)
    covariance[::7] = variances
    return create_message(
        "vision_msgs/ObjectHypothesisWithPose",
        create_message("vision_msgs/ObjectHypothesis", class_id, score),
        create_message("geometry_msgs/PoseWithCovariance", pose, covariance),
    )


def create_pose(xyz: Point, orientation: Quaternion | None = None) -> Any:
    """Return a geometry_msgs/Pose at `xyz`, in metres; the default orientation is the identity."""
    return create_message(
        "geometry_msgs/Pose",
        create_message("geometry_msgs/Point", *xyz),
        create_message("geometry_msgs/Quaternion", *(orientation or IDENTITY_QUATERNION)),
    )


def _iterate_parts(people: Sequence[Person]) -> Iterator[tuple[str, Any, Part]]:
    """Yield the detection id, the hypothesis and the value of each visible part."""
    for person in people:
        for name, part in person.parts():
            angle_std_rad = HEAD_ORIENTATION_STD_RAD if part.orientation else math.pi
            deviations = (*part.spread, *[angle_std_rad] * 3) if part.spread else (0.0,) * 6
            pose = create_pose(part.xyz or NO_POINT, part.orientation)
            hypothesis = create_hypothesis(name, part.score, pose, [std**2 for std in deviations])
            yield f"{person.id}/{name}", hypothesis, part
