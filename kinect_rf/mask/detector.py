"""The detector of the mask recipe."""

from typing import cast

import cv2
import numpy as np

from kinect_rf import depth, labels
from kinect_rf.camera import NO_CAMERA, Camera
from kinect_rf.errors import ModelError
from kinect_rf.forest import Model
from kinect_rf.geometry import Point
from kinect_rf.mask.features import CLASSES, build_pixel_queries, downsample_grey
from kinect_rf.people import Part, Person, Result, StoredLabelImages
from kinect_rf.settings import Settings

MASK_RECIPE = FOREST_KEY = "mask"
SMOOTHING_SIGMA_PX = 0.7  # isolated pixels would otherwise displace the boxes


class MaskDetector:
    def __init__(self, model: Model) -> None:
        column_counts = {key: forest.values.shape[1] for key, forest in model.forests.items()}
        if column_counts != (expected := {FOREST_KEY: len(CLASSES)}):
            raise ModelError(
                f"cannot run a mask model whose forests have the columns {column_counts}; "
                f"expected {expected}"
            )
        self._forest = model.forests[FOREST_KEY]

    def convert_image(self, image: np.ndarray, camera: Camera) -> np.ndarray:
        return depth.to_grey(image)

    def warm_up(self) -> None:
        self.detect_upright(np.zeros((48, 64), np.uint8), NO_CAMERA, Settings())

    def detect_upright(self, image: np.ndarray, camera: Camera, settings: Settings) -> Result:
        """Return the largest head and the two largest hands as one person, with no 3D."""
        levels = downsample_grey(image)
        probabilities = self._forest.predict(levels, build_pixel_queries(levels))
        probabilities = cv2.GaussianBlur(
            probabilities.reshape(*levels.shape, len(CLASSES)), (3, 3), SMOOTHING_SIGMA_PX
        )
        classes = probabilities.argmax(axis=2).astype(np.uint8)
        images = StoredLabelImages.from_labels(
            cv2.resize(classes, image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        )
        box_scale = np.tile(np.divide(image.shape, levels.shape)[::-1], 2)
        heads = _find_largest_parts(classes, probabilities, labels.HEAD, 1, box_scale)
        hands = _find_largest_parts(classes, probabilities, labels.HAND, 2, box_scale)
        if not heads:
            return Result(images, [])
        # Someone who faces the camera has their left hand on the image's right.
        hands.sort(key=_get_centre_x, reverse=True)
        if len(hands) == 1 and _get_centre_x(hands[0]) < _get_centre_x(heads[0]):
            return Result(images, [Person(heads[0], right_hand=hands[0], score=heads[0].score)])
        left_hand, right_hand, *_ = *hands, None, None
        return Result(images, [Person(heads[0], left_hand, right_hand, score=heads[0].score)])


def _get_centre_x(part: Part) -> float:
    return (part.box[0] + part.box[2]) / 2


def _find_largest_parts(
    classes: np.ndarray,
    probabilities: np.ndarray,
    label: int,
    max_count: int,
    box_scale: np.ndarray,
) -> list[Part]:
    mask = (classes == label).astype(np.uint8)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    by_area = sorted(contours, key=lambda each: cv2.contourArea(each) + len(each) / 2, reverse=True)
    parts = []
    for contour in by_area[:max_count]:
        x, y, width, height = cv2.boundingRect(contour)
        box = np.rint(np.array([x, y, x + width, y + height]) * box_scale).astype(int)
        score = min(float(probabilities[y : y + height, x : x + width, label].max()), 1.0)
        parts.append(Part(tuple(box.tolist()), cast(Point, None), score))
    return parts
