"""A frame and its result, in the optical frame and in the tracking frame."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinect_rf.frame import Frame
from kinect_rf.geometry import Point, Ray
from kinect_rf.messages import encode
from kinect_rf.nodes.options import ClassifierOptions
from kinect_rf.people import Person, Result


@dataclass
class ProcessedFrame:
    """The input of every message builder.

    The tracking frame is `options.target_frame` if that is set, or else the optical frame.
    """

    frame: Frame
    result: Result
    options: ClassifierOptions
    camera_pose: np.ndarray | None = None
    """As given to `Pipeline.process`."""

    def __post_init__(self) -> None:
        self.header: Any = encode.create_header(self.frame.stamp_ns, self.frame.frame_id)
        self.tracking_header: Any = self.header
        self.is_tracking_frame_mirrored = self.options.mirrored
        if self.camera_pose is not None:
            target_frame = self.options.target_frame
            self.tracking_header = encode.create_header(self.frame.stamp_ns, target_frame)
            self.is_tracking_frame_mirrored = False  # `camera_pose` includes the reflection

    @functools.cached_property
    def tracked_people(self) -> list[Person]:
        """`result.everyone`, with their joints in the tracking frame."""
        return self.to_tracking_frame(self.result.everyone)

    @functools.cached_property
    def nearest_ray(self) -> Ray | None:
        """The pointing ray whose origin is nearest to the camera, in the tracking frame."""
        rays = [person.pointing for person in self.result.everyone if person.pointing]
        ray = min(rays, key=lambda ray: math.hypot(*ray.origin), default=None)
        if ray is None or self.camera_pose is None:
            return ray
        return _transform_ray(self.camera_pose, ray)

    def to_tracking_frame(self, people: list[Person]) -> list[Person]:
        """Return `people` with their joints transformed. `state` is in that frame already."""
        if (pose := self.camera_pose) is None:
            return people
        return [
            replace(
                each,
                joints=each.joints.with_positions(_transform_points(pose, each.joints.positions)),
            )
            for each in people
        ]


def _transform_points(pose: np.ndarray, points: np.ndarray | Point) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]


def _transform_ray(pose: np.ndarray, ray: Ray) -> Ray:
    return Ray(
        tuple(_transform_points(pose, ray.origin).tolist()),
        tuple((pose[:3, :3] @ ray.direction).tolist()),
        ray.target and tuple(_transform_points(pose, ray.target).tolist()),
    )
