"""Ground-truth classes: the label values, with the body subdivided into regions."""

import numpy as np

from kinect_rf import labels
from kinect_rf.labels import BACKGROUND, BODY, HAND, HEAD, LEFT_HAND, RIGHT_HAND

LEFT_FOREARM, RIGHT_FOREARM = 6, 7
LEFT_UPPER_ARM, RIGHT_UPPER_ARM = 8, 9
LEFT_CHEST, RIGHT_CHEST = 10, 11
LEGS = 12  # only in TO_UPPER_BODY
NECK = 13
ABSTAIN = 14  # in adaptation: a pixel of a replay frame, for which new trees predict zero
UNLABELLED = 15
PELVIS = 16
LEFT_THIGH, RIGHT_THIGH = 17, 18
LEFT_LOWER_LEG, RIGHT_LOWER_LEG = 19, 20
COUNT = 21

_LEFT_REGIONS = np.array(
    [LEFT_HAND, LEFT_FOREARM, LEFT_UPPER_ARM, LEFT_CHEST, LEFT_THIGH, LEFT_LOWER_LEG]
)

# Lookup tables, indexed by region.
TO_LABEL = np.full(COUNT, BODY, np.uint8)
TO_LABEL[: BODY + 1] = BACKGROUND, HEAD, HAND, LEFT_HAND, RIGHT_HAND, BODY
TO_LABEL[[ABSTAIN, UNLABELLED]] = labels.UNLABELLED

MIRRORED = np.arange(COUNT, dtype=np.uint8)
MIRRORED[_LEFT_REGIONS], MIRRORED[_LEFT_REGIONS + 1] = _LEFT_REGIONS + 1, _LEFT_REGIONS

TO_UPPER_BODY = np.arange(COUNT, dtype=np.uint8)
"""Merges the regions below the waist, which the head and hand stages need not distinguish."""
TO_UPPER_BODY[PELVIS], TO_UPPER_BODY[LEFT_THIGH:] = BODY, LEGS

FROM_BODY_PART = np.array(
    [
        BACKGROUND, HEAD, NECK, BODY, PELVIS, LEFT_UPPER_ARM, RIGHT_UPPER_ARM, LEFT_FOREARM,
        RIGHT_FOREARM, LEFT_HAND, RIGHT_HAND, LEFT_THIGH, RIGHT_THIGH, LEFT_LOWER_LEG,
        RIGHT_LOWER_LEG,
    ],
    np.uint8,
)  # fmt: skip
TO_BODY_PART = np.full(COUNT, labels.UNLABELLED, np.uint8)
TO_BODY_PART[FROM_BODY_PART] = range(len(labels.BODY_PART_NAMES))
TO_BODY_PART[[LEFT_CHEST, RIGHT_CHEST]] = TO_BODY_PART[BODY]
