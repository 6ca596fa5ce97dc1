"""Convert the detector's bodies to the people that users get."""

from collections.abc import Iterable, Sequence

import numpy as np

from kinect_rf.detection.body import ACCURATE, PART_JOINTS, VISIBLE, Body
from kinect_rf.detection.label_images import BodyLabelImages, Instance
from kinect_rf.detection.parts import BODY_PART_VALUES, measure_part
from kinect_rf.forest import Model
from kinect_rf.geometry import Box
from kinect_rf.people import Part, Person, Result
from kinect_rf.settings import Settings
from kinect_rf.skeleton import Skeleton
from kinect_rf.stages.body_parts import project_spheres
from kinect_rf.stages.segmentation import HEAD
from kinect_rf.stages.view import DepthView

BOX_MARGIN_MM = 110.0  # around each joint


def select_bodies(bodies: Iterable[Body], settings: Settings) -> list[Body]:
    """Return the nearest `max_people` of the bodies within the range, nearest first."""
    by_depth = sorted(((body.depth_mm / 1000, body) for body in bodies), key=lambda pair: pair[0])
    in_range = [body for z, body in by_depth if settings.min_range_m <= z <= settings.max_range_m]
    return in_range[: settings.max_people]


def is_part_reported(body: Body, part: int, settings: Settings) -> bool:
    estimate = body.parts[part]
    return estimate is not None and (part == HEAD or estimate.score >= settings.hand_threshold)


def get_body_box(view: DepthView, pose_mm: np.ndarray) -> Box:
    """Return the box around the joints, clipped to the image."""
    return project_spheres(pose_mm, BOX_MARGIN_MM, view.intrinsics, view.depth_mm.shape)


def create_skeleton(body: Body, positions_m: np.ndarray, parts: Sequence[Part | None]) -> Skeleton:
    """Return the joints at `positions_m`. The head and hands are visible if they are in `parts`."""
    is_visible = body.joint_probabilities[:, VISIBLE] > 0.5
    for joint, part in zip(PART_JOINTS, parts, strict=True):
        is_visible[joint] = part is not None
    return Skeleton(positions_m, body.joint_probabilities[:, ACCURATE].copy(), is_visible)


def create_result(
    model: Model,
    view: DepthView,
    downsampled: DepthView,
    settings: Settings,
    bodies: Iterable[Body],
) -> Result:
    """Measure the parts of the `bodies` that satisfy `settings`, and return them as people."""
    people, headless = list[tuple[Person, Instance]](), list[tuple[Person, Instance]]()
    for body in select_bodies(bodies, settings):
        measurements = [
            measure_part(model, view, body, part)
            if is_part_reported(body, part, settings)
            else None
            for part in range(len(PART_JOINTS))
        ]
        parts = head, left_hand, right_hand = [each and each.part for each in measurements]
        joints = create_skeleton(body, body.pose_mm.astype(float) / 1000, parts)
        box = get_body_box(view, body.pose_mm)
        person = Person(head, left_hand, right_hand, box=box, score=body.score, joints=joints)
        grids = {
            value: each.grid
            for value, each in zip(BODY_PART_VALUES, measurements, strict=True)
            if each
        }
        (people if head else headless).append((person, Instance(body.pose_mm, grids)))
    images = BodyLabelImages(
        model, view, downsampled, [instance for _, instance in people + headless]
    )
    return Result(images, [person for person, _ in people], [person for person, _ in headless])
