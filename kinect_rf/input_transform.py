"""Map a camera's frames to the upright pinhole view that the forests expect, and results back."""

import functools
import math
from dataclasses import replace

import cv2
import numpy as np

from kinect_rf import labels
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.camera import FOCAL_RANGE_PX, NO_CAMERA, Camera
from kinect_rf.depth import MAX_SIDE_PX
from kinect_rf.frame import Frame
from kinect_rf.geometry import (
    Box,
    Point,
    Quaternion,
    matrix_to_quaternion,
    quaternion_to_matrix,
)
from kinect_rf.people import LabelImages, Part, Person, Result
from kinect_rf.pixel_map import EMPTY_BOX, PixelMap

MAX_HALF_FIELD_OF_VIEW_RAD = math.radians(70)  # a pinhole view is unbounded towards 90 degrees
WORKING_FOCAL_PX = 250  # the detector downsamples its input to about this focal length
# Ratios of the undistorted view's pixel count to the input's.
_MAX_FULL_RESOLUTION_RATIO = 1.05  # a larger view is sampled at WORKING_FOCAL_PX, to save time
_MAX_PIXEL_RATIO = 4


class InputTransform:
    """Undistorts, rotates and mirrors input images of one `shape` (height, width), in one pass.

    `camera`, `shape` and `axes` describe the upright view. `transform_*` methods map into it, and
    `restore_*` methods map back to the input's pixels and optical frame.
    """

    def __init__(
        self, camera: Camera, shape: tuple[int, ...], rotation_deg: int, mirrored: bool
    ) -> None:
        self._input_camera, self._mirror_sign = camera, -1 if mirrored else 1
        clockwise = np.linalg.matrix_power([[0, -1], [1, 0]], rotation_deg // 90)
        self.axes = np.eye(3)
        """Takes a vector in the input's optical frame to the upright one."""
        self.axes[:2, :2] = plane = np.diag([self._mirror_sign, 1]) @ clockwise
        pinhole, size = _fit_pinhole_view(camera, shape)
        upright_size = np.abs(plane) @ size
        fx, fy = np.abs(plane) @ (pinhole.fx, pinhole.fy)
        cx, cy = plane @ ((pinhole.cx, pinhole.cy) - (size - 1) / 2) + (upright_size - 1) / 2
        self._pinhole = Camera(fx, fy, cx, cy)
        self.camera = NO_CAMERA if camera == NO_CAMERA else self._pinhole
        self.shape = int(upright_size[1]), int(upright_size[0])
        self._to_upright = PixelMap(shape, self.shape, self._get_input_xy)
        self._to_input = PixelMap(self.shape, shape, self._get_upright_xy)

    def transform_image(self, image: np.ndarray, fill_value: int = 0) -> np.ndarray:
        """Return the upright view of a 2-D input image, with `fill_value` outside the input."""
        return self._to_upright.remap_image(image, fill_value)

    def transform_frame(self, frame: Frame) -> Frame:
        """Return `frame` in the upright view."""
        return replace(frame, depth_mm=self.transform_image(frame.depth_mm), camera=self.camera)

    def transform_box(self, box: Box) -> Box:
        """Return the upright bounding box of an input box; all zero if it is outside the view."""
        return self._to_upright.remap_box(box)

    def transform_ground_truth(self, ground_truth: GroundTruth) -> GroundTruth:
        """Return `ground_truth` in the upright view. Left and right remain the person's own."""
        image, boxes = ground_truth.labels, ground_truth.boxes
        if boxes is not None:
            boxes = [box for box in map(self._transform_annotation, boxes) if box.box != EMPTY_BOX]
        return replace(
            ground_truth,
            labels=None if image is None else self.transform_image(image, labels.BACKGROUND),
            boxes=boxes,
            skeletons={
                person: skeleton.with_positions(skeleton.positions @ self.axes.T)
                for person, skeleton in ground_truth.skeletons.items()
            },
        )

    def restore_image(self, image: np.ndarray) -> np.ndarray:
        """Return a 2-D image of the upright view in the input's pixels."""
        if image.dtype != np.uint8:
            return self._to_input.remap_image(image)
        x, y, width, height = cv2.boundingRect(image)  # of the non-zero pixels
        return self._to_input.remap_image(image, source_box=(x, y, x + width, y + height))

    def restore_box(self, box: Box) -> Box:
        """Return the bounding box, in the input's pixels, of an upright box."""
        if (input_box := self._to_input.remap_box(box)) != EMPTY_BOX:
            return input_box
        # No input pixel maps into the box: use the one nearest to its centre.
        center = np.reshape(box, (2, 2)).mean(axis=0) - 0.5
        max_xy = np.array(self._to_input.target_shape[::-1]) - 1
        x, y = np.rint(np.nan_to_num(self._get_input_xy(*center))).clip(0, max_xy).astype(int)
        return int(x), int(y), int(x) + 1, int(y) + 1

    def restore_result(self, result: Result) -> Result:
        """Return the images, `people` and `headless` in the input's pixels and optical frame."""
        return Result(
            result.images and _RestoredImages(result.images, self),
            list(map(self.restore_person, result.people)),
            list(map(self.restore_person, result.headless)),
        )

    def restore_person(self, person: Person) -> Person:
        """Return the parts, box and joints of `person` in the input's pixels and optical frame."""
        return replace(
            person.map_parts(self._restore_part),
            box=person.box and self.restore_box(person.box),
            joints=person.joints.with_positions(person.joints.positions @ self.axes),
        )

    def _transform_annotation(self, annotation: BoxAnnotation) -> BoxAnnotation:
        return replace(
            annotation,
            box=self.transform_box(annotation.box),
            xyz=annotation.xyz and _transform_point(self.axes, annotation.xyz),
            orientation=self._transform_orientation(self.axes, annotation.orientation),
        )

    def _restore_part(self, part: Part) -> Part:
        box = self.restore_box(part.box)
        if not (part.bounds and part.spread) or self._keeps_axes:  # a mask model has no 3D
            return replace(part, box=box)
        corners = np.reshape(part.bounds, (2, 3)) @ self.axes
        return replace(
            part,
            box=box,
            xyz=_transform_point(self.axes.T, part.xyz),
            bounds=tuple(np.sort(corners, axis=0).ravel().tolist()),
            spread=_transform_point(np.abs(self.axes.T), part.spread),
            orientation=self._transform_orientation(self.axes.T, part.orientation),
        )

    @functools.cached_property
    def _keeps_axes(self) -> bool:
        return np.array_equal(self.axes, np.eye(3))

    def _transform_orientation(
        self, axes: np.ndarray, orientation: Quaternion | None
    ) -> Quaternion | None:
        handedness = (1, self._mirror_sign, 1)  # a reflection also flips the head's y axis
        return orientation and matrix_to_quaternion(
            axes @ quaternion_to_matrix(orientation) * handedness
        )

    def _get_input_xy(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        camera = self._input_camera
        rays = self._pinhole.unproject(x, y, np.ones(np.shape(x))) @ self.axes
        xy = camera.project(rays)
        if camera.lens:
            xy[np.hypot(rays[..., 0], rays[..., 1]) > camera.lens.max_radius] = np.nan
        return xy[..., 0], xy[..., 1]

    def _get_upright_xy(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        camera = self._input_camera
        xy = self._pinhole.project(camera.unproject(x, y, np.ones(x.shape)) @ self.axes.T)
        if camera.lens:
            radius = np.hypot((x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy)
            xy[radius > camera.lens.max_distorted_radius] = np.nan
        return xy[..., 0], xy[..., 1]


def _transform_point(matrix: np.ndarray, point: Point) -> Point:
    x, y, z = (matrix @ point).tolist()
    return x, y, z


def _fit_pinhole_view(camera: Camera, shape: tuple[int, ...]) -> tuple[Camera, np.ndarray]:
    """Return a pinhole camera and its (width, height) that cover the input's field of view."""
    height, width = shape
    if camera.lens is None:
        return camera, np.array([width, height])
    columns, rows = np.arange(width), np.arange(height)
    border_x = np.concatenate([columns, columns, 0 * rows, 0 * rows + width - 1])
    border_y = np.concatenate([0 * columns, 0 * columns + height - 1, rows, rows])
    limit = math.tan(MAX_HALF_FIELD_OF_VIEW_RAD)
    rays = camera.unproject(border_x, border_y, np.ones(len(border_x)))[:, :2].clip(-limit, limit)
    focal, extent = np.array([camera.fx, camera.fy]), np.maximum(np.ptp(rays, axis=0), 1e-6)
    pixel_ratio = np.prod(focal * extent) / (width * height)
    scale = min(
        1,
        WORKING_FOCAL_PX / min(focal) if pixel_ratio > _MAX_FULL_RESOLUTION_RATIO else 1,
        math.sqrt(_MAX_PIXEL_RATIO / pixel_ratio),
        (MAX_SIDE_PX - 3) / max(focal * extent),
    )
    focal = np.maximum(focal * scale, FOCAL_RANGE_PX[0])
    # An integer shift keeps the pixel grids aligned where the distortion is small.
    principal_point = np.array([camera.cx, camera.cy], float)
    principal_point -= np.rint(rays.min(axis=0) * focal + principal_point)
    size = np.rint(rays.max(axis=0) * focal + principal_point).astype(int) + 1
    return Camera(*focal, *principal_point), np.maximum(size, 2)


class _RestoredImages:
    def __init__(self, upright: LabelImages, transform: InputTransform) -> None:
        self._upright, self._transform = upright, transform

    @functools.cached_property
    def labels(self) -> np.ndarray:
        return self._transform.restore_image(self._upright.labels)

    @functools.cached_property
    def instances(self) -> np.ndarray:
        return self._transform.restore_image(self._upright.instances)

    @functools.cached_property
    def body_parts(self) -> np.ndarray:
        return self._transform.restore_image(self._upright.body_parts)


@functools.lru_cache(maxsize=4)
def get_input_transform(
    camera: Camera, shape: tuple[int, ...], rotation_deg: int, mirrored: bool
) -> InputTransform | None:
    """Return the transform for images of `shape`, or None if they need none."""
    if not (rotation_deg or mirrored or camera.distortion):
        return None
    return InputTransform(camera, shape, rotation_deg, mirrored)


def transform_labelled_frame(
    frame: Frame, ground_truth: GroundTruth, rotation_deg: int = 0, mirrored: bool = False
) -> tuple[Frame, GroundTruth]:
    """Return `frame` and its `ground_truth` in the upright pinhole view."""
    transform = get_input_transform(frame.camera, frame.depth_mm.shape, rotation_deg, mirrored)
    if transform is None:
        return frame, ground_truth
    return transform.transform_frame(frame), transform.transform_ground_truth(ground_truth)
