"""Geometric transforms of a labelled frame, which keep its ground truth aligned."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.frame import LabelledFrame
from kinect_rf.geometry import Box, matrix_to_quaternion, quaternion_to_matrix
from kinect_rf.people import Part, Person
from kinect_rf.stages.view import get_downsampling_step
from kinect_rf.training.samples import Random

MAX_SIDE_PX = 640
MAX_ROLL_DEG = 12
MAX_SCALE_CHANGE = 0.1


def downsample_frame(labelled: LabelledFrame) -> LabelledFrame:
    """Return `labelled` at the resolution at which the forests run."""
    frame, intrinsics = labelled.frame, labelled.frame.camera.intrinsics
    step = max(
        get_downsampling_step(intrinsics), math.ceil(max(frame.depth_mm.shape) / MAX_SIDE_PX)
    )
    depth_mm, region_image, instances = (
        np.ascontiguousarray(image[::step, ::step])
        for image in (frame.depth_mm, labelled.regions, labelled.instances)
    )
    fx, fy, cx, cy = (value / step for value in intrinsics)
    frame = replace(frame, depth_mm=depth_mm, camera=Camera(fx, fy, cx, cy))
    pixel_transform = np.eye(2, 3) / step

    def transform_person(person: Person) -> Person:
        person = person.map_parts(
            lambda part: replace(part, box=_warp_box(pixel_transform, part.box))
        )
        return replace(person, box=person.box and _warp_box(pixel_transform, person.box))

    labelled = replace(labelled, frame=frame, regions=region_image, instances=instances)
    return _map_people(labelled, transform_person)


def augment_frame(rng: Random, labelled: LabelledFrame) -> LabelledFrame:
    """Return the same scene at a random scale, seen by a camera with a random roll."""
    frame = labelled.frame
    fx, fy, cx, cy = frame.camera.intrinsics
    scale = 1 + rng.uniform(-1, 1) * MAX_SCALE_CHANGE
    rotation = cv2.Rodrigues(np.array([0, 0, rng.uniform(-1, 1) * math.radians(MAX_ROLL_DEG)]))[0]
    camera_matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    pixel_transform = (camera_matrix @ rotation @ np.linalg.inv(camera_matrix))[:2]
    depth_mm, region_image, instances = (
        cv2.warpAffine(image, pixel_transform, image.shape[::-1], flags=cv2.INTER_NEAREST)
        for image in (frame.depth_mm, labelled.regions, labelled.instances)
    )

    def transform_part(part: Part) -> Part:
        xyz = rotation @ part.xyz * scale
        bounds = (np.reshape(part.bounds or part.xyz * 2, (2, 3)) - part.xyz) * scale + xyz
        orientation = part.orientation and matrix_to_quaternion(
            rotation @ quaternion_to_matrix(part.orientation)
        )
        return replace(
            part,
            box=_warp_box(pixel_transform, part.box),
            xyz=tuple(xyz.tolist()),
            bounds=tuple(bounds.ravel().tolist()),
            orientation=orientation,
        )

    def transform_person(person: Person) -> Person:
        return replace(
            person.map_parts(transform_part),
            box=person.box and _warp_box(pixel_transform, person.box),
            joints=person.joints.with_positions(person.joints.positions @ rotation.T * scale),
        )

    frame = replace(frame, depth_mm=np.minimum(depth_mm * scale + 0.5, 65534).astype(np.uint16))
    labelled = replace(labelled, frame=frame, regions=region_image, instances=instances)
    return _map_people(labelled, transform_person)


def _map_people(labelled: LabelledFrame, transform: Callable[[Person], Person]) -> LabelledFrame:
    return replace(
        labelled,
        people=list(map(transform, labelled.people)),
        headless=list(map(transform, labelled.headless)),
    )


def _warp_box(transform: np.ndarray, box: Box) -> Box:
    """Return the bounding box of `box` under a (2, 3) affine `transform`."""
    corners = np.array([(x, y, 1) for x in box[::2] for y in box[1::2]]) @ transform.T
    (x0, y0), (x1, y1) = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
    return int(x0), int(y0), int(x1), int(y1)
