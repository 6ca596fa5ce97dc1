"""Augmentation: z-buffer the people of one stored frame into the room of another.

The room's floor and furniture then cut through legs at any height, so that a hidden leg is no
evidence of a bent one, and the same pose is seen against other clutter.
"""

import cv2
import numpy as np

from kinect_rf import regions
from kinect_rf.camera import Camera
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_INDEX, Skeleton
from kinect_rf.training.data.store import FrameStore

CROP_PROBABILITY = 0.35  # of cutting the frame between the first person's neck and pelvis
SURFACE_PROBABILITY = 0.6  # of a tilted surface that cuts that person's legs
CLEARANCE_RANGE_MM = (150, 900)  # from the upper bodies to most of the room behind them
MAX_JOINT_DEPTH_MM = 200  # behind its surface; a nearer surface is an occluder
_UPPER_BODY = [regions.HEAD, regions.NECK, regions.LEFT_CHEST, regions.RIGHT_CHEST]


def composite_frame(people: FrameStore, rooms: FrameStore, seed: int, index: int) -> LabelledFrame:
    """Return frame `index` of the set `seed`, which cycles through the frames of `people`."""
    rng, source = np.random.default_rng([seed, index]), people[index % len(people)]
    person_mm, camera = source.frame.depth_mm, source.frame.camera
    room_mm = rooms.get_depth_mm(int(rng.integers(len(rooms))))[:, :: rng.choice([-1, 1])]
    room_mm = cv2.resize(room_mm, person_mm.shape[::-1], interpolation=cv2.INTER_NEAREST)

    is_upper_body = np.isin(source.regions, _UPPER_BODY) & (room_mm > 0)
    if is_upper_body.any():
        ratios = (person_mm[is_upper_body] + rng.uniform(*CLEARANCE_RANGE_MM)) / room_mm[
            is_upper_body
        ]
        room_mm = np.minimum(room_mm * np.percentile(ratios, 92), 30_000).astype(np.uint16)
    if source.people and rng.random() < SURFACE_PROBABILITY:
        surface_mm = _render_surface(rng, source.people[0], camera, person_mm.shape)
        room_mm = np.where((surface_mm > 0) & (surface_mm < room_mm), surface_mm, room_mm)
    is_person = (source.instances > 0) & ((room_mm == 0) | (person_mm < room_mm))
    depth_mm = np.where(is_person, person_mm, room_mm)

    top = 0
    if source.people and rng.random() < CROP_PROBABILITY:
        neck, pelvis = source.people[0].joints.positions[
            [JOINT_INDEX["neck"], JOINT_INDEX["pelvis"]]
        ]
        top = int(
            np.clip(camera.project(neck + rng.random() * (pelvis - neck))[1], 0, len(depth_mm) - 60)
        )
    frame = Frame(depth_mm[top:], Camera(camera.fx, camera.fy, camera.cx, camera.cy - top))
    # Only joints are updated, so everyone is listed as headless: the head stages learn nothing here.
    everyone = [_hide_joints(person, frame) for person in source.everyone]
    images = (image[top:] * is_person[top:] for image in (source.regions, source.instances))
    return LabelledFrame(frame, next(images), next(images), [], [], everyone)


def _render_surface(
    rng: np.random.Generator, person: Person, camera: Camera, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the depth of a roughly horizontal plane through the person's legs; 0 above its horizon."""
    pelvis, ankle = person.joints.positions[[JOINT_INDEX["pelvis"], JOINT_INDEX["left_ankle"]]]
    normal = np.array([rng.normal(0, 0.15), 1, rng.uniform(-0.05, 0.6)])
    offset_mm = 1000 * normal @ (pelvis + rng.uniform(0.1, 1) * (ankle - pelvis))
    v, u = np.ogrid[: shape[0], : shape[1]]
    slopes = normal[0] * (u - camera.cx) / camera.fx + (v - camera.cy) / camera.fy + normal[2]
    depth_mm = max(offset_mm, 0) / np.maximum(slopes, 1e-3) * rng.normal(1, 0.002, shape)
    return np.where(depth_mm < 10_000, depth_mm, 0).astype(np.uint16)


def _hide_joints(person: Person, frame: Frame) -> Person:
    positions, (height, width) = person.joints.positions, frame.depth_mm.shape
    u, v = (
        frame.camera.project(np.maximum(positions, (-np.inf, -np.inf, 0.1))).round().astype(int).T
    )
    surface_mm = frame.depth_mm[v.clip(0, height - 1), u.clip(0, width - 1)]
    is_covered = (surface_mm > 0) & (surface_mm < 1000 * positions[:, 2] - MAX_JOINT_DEPTH_MM)
    is_visible = person.joints.visible & (v >= 0) & ~is_covered
    return Person(None, joints=Skeleton(positions, person.joints.scores, is_visible))
