"""Complete the ground truth of an 8-bit grey frame, which has no 3D and no sides."""

import itertools
import math
from typing import cast

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.annotation import GroundTruth
from kinect_rf.components import find_part_components, get_box_slices
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.geometry import Point
from kinect_rf.people import Part, Person

MAX_PERSON_COUNT = 255  # in one frame, as instance images are uint8

_REGION_BY_LABEL = np.zeros(256, np.uint8)
_REGION_BY_LABEL[[labels.HEAD, labels.UNLABELLED]] = regions.HEAD, regions.UNLABELLED
_REGION_BY_LABEL[[labels.HAND, labels.LEFT_HAND, labels.RIGHT_HAND]] = regions.HAND


def complete_ground_truth(frame: Frame, ground_truth: GroundTruth) -> LabelledFrame:
    """Return `frame` with the regions head, hand and unlabelled. Boxes are used whole.

    Each head gets the two nearest hands that are left; other hands belong to headless people.
    """
    image, boxes = ground_truth.labels, ground_truth.boxes
    if image is None:
        image = np.zeros(frame.depth_mm.shape, np.uint8)
        for annotation in sorted(boxes or (), key=lambda each: each.label != labels.HEAD):
            image[get_box_slices(annotation.box)] = annotation.label
        image *= frame.depth_mm > 0
    elif boxes is None:
        boxes = [annotation for annotation, _ in find_part_components(image)]
    heads, hands = list[Part](), list[Part]()
    for annotation in boxes or ():
        if image[get_box_slices(annotation.box)].any():
            part = Part(annotation.box, cast(Point, None), 1.0)
            (heads if annotation.label == labels.HEAD else hands).append(part)
    people = []
    for head in heads[:MAX_PERSON_COUNT]:
        hands.sort(key=lambda hand: math.dist(hand.box, head.box))
        people.append(_create_person(head, tuple(hands[:2])))
        del hands[:2]
    headless = [_create_person(None, pair) for pair in itertools.batched(hands, 2)]
    del headless[MAX_PERSON_COUNT - len(people) :]
    instances = np.zeros_like(image)
    for instance_id, person in enumerate(people + headless, 1):
        for _, part in person.parts():
            instances[get_box_slices(part.box)] = instance_id
    facing = [math.nan] * len(people)
    return LabelledFrame(frame, _REGION_BY_LABEL[image], instances, people, facing, headless)


def _create_person(head: Part | None, hands: tuple[Part, ...]) -> Person:
    """Someone who faces the camera has their left hand on the image's right."""
    left_hand, right_hand, *_ = *sorted(hands, key=lambda hand: -hand.box[0]), None, None
    return Person(head, left_hand, right_hand)
