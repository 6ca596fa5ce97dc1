"""An image of a result: depth in grey, heads blue, hands green, and each skeleton."""

import functools

import cv2
import numpy as np

from kinect_rf import labels
from kinect_rf.camera import Camera
from kinect_rf.people import Person, Result
from kinect_rf.skeleton import BONES, JOINT_NAMES

PART_COLOURS = {"head": (255, 110, 30), "left_hand": (60, 230, 60), "right_hand": (170, 235, 0)}
"""BGR."""
BONE_COLOURS = {"left": (40, 200, 255), "right": (60, 90, 255)}
SPINE_COLOUR = (255, 255, 255)
_TINTS = {
    labels.HEAD: PART_COLOURS["head"],
    labels.HAND: PART_COLOURS["left_hand"],
    labels.LEFT_HAND: PART_COLOURS["left_hand"],
    labels.RIGHT_HAND: PART_COLOURS["right_hand"],
    labels.BODY: (215, 170, 200),
}
BLACK_DEPTH_MM = 8000
MIN_DRAWN_DEPTH_M = 0.1


@functools.cache
def _create_palette() -> np.ndarray:
    """Return BGR by label * 256 + brightness, where brightness 0 is no reading."""
    tints = np.full((256, 3), 200.0)
    tints[list(_TINTS)] = list(_TINTS.values())
    shades = np.append(0, np.linspace(0.15, 1.15, 255))
    return (tints[:, None] * shades[:, None]).clip(0, 255).astype(np.uint8).reshape(-1, 3)


def draw_overlay(depth_mm: np.ndarray, result: Result, camera: Camera | None = None) -> np.ndarray:
    """Return a bgr8 image of the input's size. With the frame's `camera`, skeletons are drawn too."""
    brightness = depth_mm  # a mask model's input is 8-bit already
    if depth_mm.dtype != np.uint8:
        darkness = cv2.convertScaleAbs(depth_mm, alpha=255 / BLACK_DEPTH_MM)
        brightness = np.maximum(255 - darkness, 1) * (depth_mm > 0)
    image = _create_palette().take(result.labels.astype(np.uint16) << 8 | brightness, axis=0)
    scale = max(depth_mm.shape) / 640
    thickness = max(round(2 * scale), 1)

    def draw_text(text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        origin, font = (x, max(y - 3 * thickness, 10)), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(image, text, origin, font, 0.2 + 0.35 * scale, colour, 1, cv2.LINE_AA)

    for person in result.everyone:
        if camera and person.joints:
            _draw_skeleton(image, person, camera, thickness)
        for name, part in person.parts():
            x0, y0, x1, y1 = part.box
            cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), PART_COLOURS[name], thickness)
            if name != "head":
                draw_text(name[0].upper(), x0, y0, PART_COLOURS[name])
        if box := person.head.box if person.head else person.box:
            caption = " ".join([str(person.id or ""), *person.gestures])
            draw_text(caption, box[0], box[1], SPINE_COLOUR)
    return image


def _draw_skeleton(image: np.ndarray, person: Person, camera: Camera, thickness: int) -> None:
    """A bone with a hidden joint is drawn thin."""
    positions, is_visible = person.joints.positions.copy(), person.joints.visible
    positions[:, 2] = np.maximum(positions[:, 2], MIN_DRAWN_DEPTH_M)
    pixels = np.nan_to_num(camera.project(positions)).clip(-1e5, 1e5).round().astype(int).tolist()
    for parent, child in BONES:
        colour = BONE_COLOURS.get(JOINT_NAMES[child].partition("_")[0], SPINE_COLOUR)
        width = thickness + 1 if is_visible[parent] and is_visible[child] else 1
        cv2.line(image, pixels[parent], pixels[child], colour, width, cv2.LINE_AA)
