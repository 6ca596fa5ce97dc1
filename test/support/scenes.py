"""Labelled frames to train on."""

import json
from dataclasses import replace

import cv2
import numpy as np

from kinect_rf import Camera
from kinect_rf.annotation import LABELS_BY_CLASS_ID, BoxAnnotation
from kinect_rf.frame import Frame
from kinect_rf.labels import LEFT_HAND, RIGHT_HAND
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import clip
from kinect_rf.synth.animation import Actor, AnimatedScene, create_random_arm_motion
from kinect_rf.synth.geometry import BOX, CONE, Y, Z, create_solid, merge_meshes
from kinect_rf.training.data.surfaces import rasterize_boxes
from support import get_shared_path

SCENE_DURATION_S = 120


class _CostumedActor(Actor):
    """Wears a wide hat and a large backpack, which hide the outline of the head and shoulders."""

    def get_pose(self, time_s):
        body = super().get_pose(time_s)
        skull = body.joints[0]
        hat = create_solid(CONE, (0.8, 0.3, 0.8), skull + 0.22 * Y)
        backpack = create_solid(BOX, (0.7, 0.9, 0.2), skull - 0.2 * Y - 0.2 * Z)
        return replace(body, mesh=merge_meshes([body.mesh, hat, backpack]))


class _GlovedActor(Actor):
    """Wears very large gloves."""

    def get_pose(self, time_s):
        body = super().get_pose(time_s)
        gloves = [
            create_solid(BOX, (0.24, 0.24, 0.16), palm, region=label)
            for palm, label in zip(body.part_centres[1:], (LEFT_HAND, RIGHT_HAND), strict=True)
        ]
        return replace(body, mesh=merge_meshes([body.mesh, *gloves]))


def _render_actor(actor_type, times_s, seed, view, distance_m):
    def get_floor_pose(time_s):
        x, z = 0.4 * np.sin(0.31 * time_s), 0.2 * np.sin(0.47 * time_s) - distance_m
        return np.array([x, 0, z]), 35 * np.sin(0.23 * time_s)

    rng = np.random.default_rng(seed)
    actor = actor_type(rng, create_random_arm_motion(rng), get_floor_pose)
    return AnimatedScene(seed, view, [actor]).render_frames(list(times_s), SCENE_DURATION_S)


def render_adaptation_frames(times_s, seed=6, view=clip.VIEW):
    """Render a gesturing person in a costume that the bundled model was not trained on."""
    return _render_actor(_CostumedActor, times_s, seed, view, 2.4)


def render_overhead_frames(times_s, seed=6, view=clip.VIEW):
    """Render a gesturing person under a ceiling camera."""
    return _render_actor(Actor, times_s, seed, replace(view, height_m=3.2, pitch_deg=80), 0.35)


def render_headless_frames(times_s, seed=6):
    """Render a gloved person whose head is above the image."""
    rng = np.random.default_rng(seed)
    actor = Actor(rng, create_random_arm_motion(rng), lambda _: (np.zeros(3), 0))  # the same body
    neck_height_m = actor.get_pose(0).joints[JOINT_INDEX["neck"], 1]
    view = replace(clip.VIEW, camera=replace(clip.VIEW.camera, cy=0), height_m=neck_height_m)
    return _render_actor(_GlovedActor, times_s, seed, view, 2.2)


def create_boxes(labelled):
    """Return the boxes that a user would draw on the labelling page."""
    return [
        BoxAnnotation(LABELS_BY_CLASS_ID[name], part.box, str(index))
        for index, person in enumerate(labelled.everyone, 1)
        for name, part in person.parts()
    ]


def write_annotation_bag(path, frames_and_boxes):
    """Write a bag as `annotate` does, whose frames have the numbers 2, 4, 6 and so on."""
    with write_bag(path) as bag:
        for index, (frame, boxes) in enumerate(frames_and_boxes, 1):
            bag.write_annotations(frame, rasterize_boxes(frame, boxes), boxes, 2 * index)
    return path


def write_desk_bag(path, frame_slice):
    """Write a slice of the real desk frames, with their boxes as ground truth."""
    directory = get_shared_path("data/desk")
    entries = json.loads((directory / "labels.json").read_text())["frames"][frame_slice]

    def read_entry(index, entry):
        depth_mm = cv2.imread(str(directory / entry["file"]), cv2.IMREAD_UNCHANGED)
        boxes = [
            BoxAnnotation(LABELS_BY_CLASS_ID[name], tuple(part["box"]))
            for name, part in entry["people"][0].items()
        ]
        return Frame(depth_mm, Camera(*entry["K"]), index * 10**9), boxes

    return write_annotation_bag(path, (read_entry(*item) for item in enumerate(entries, 1)))


def create_grey_fold(path, fold_index, is_held_out):
    """Link every fourth real grey frame, or else all the others, into the directory `path`."""
    for name in ("depth", "labelled"):
        (path / name).mkdir(parents=True)
        for index, file in enumerate(sorted(get_shared_path(f"data/desk_grey/{name}").iterdir())):
            if (index % 4 == fold_index) == is_held_out:
                (path / name / file.name).symlink_to(file)
    return path
