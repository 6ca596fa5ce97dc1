"""The values of the `labels` and `body_parts` images."""

BACKGROUND = 0
HEAD = 1
HAND = 2  # side unknown
LEFT_HAND = 3
RIGHT_HAND = 4
BODY = 5
UNLABELLED = 255

NAMES = {
    BACKGROUND: "background",
    HEAD: "head",
    HAND: "hand",
    LEFT_HAND: "left_hand",
    RIGHT_HAND: "right_hand",
    BODY: "body",
    UNLABELLED: "unlabelled",
}

BODY_PART_NAMES = (
    "background",
    "head",
    "neck",
    "torso",
    "pelvis",
    *(
        f"{side}_{limb}"
        for limb in ("upper_arm", "forearm", "hand", "thigh", "lower_leg")
        for side in ("left", "right")
    ),
)
"""Indexed by the values of a `body_parts` image."""
