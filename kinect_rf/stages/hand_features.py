"""The context features of a hand candidate. Lengths are in millimetres.

A sign of -1 marks a hand that the forests see flipped, so that it appears as a left one.
"""

import numpy as np

from kinect_rf.forest.queries import (
    CONTEXT,
    ContextFeature,
    ContextLayout,
    U,
    V,
    Z,
    read_feature,
    write_feature,
)
from kinect_rf.jit import compile_kernel, inline_kernel
from kinect_rf.stages.sampling import IS_BACK_FACING, SKULL_DX, SKULL_DY, SKULL_DZ
from kinect_rf.stages.segmentation import (
    BACKGROUND,
    BODY,
    FIRST_VOTE_COLUMN,
    HAND_MODE_RADIUS_MM,
    LEFT,
    RIGHT,
)
from kinect_rf.stages.view import Intrinsics
from kinect_rf.stages.votes import WEIGHT


def _declare_vector(first_slot: int, scale: float) -> tuple[ContextFeature, ...]:
    return tuple(ContextFeature(first_slot + axis, scale) for axis in range(3))


def _name_vector(name: str, vector: tuple[ContextFeature, ...]) -> dict[str, ContextFeature]:
    return {f"{name}_d{axis}": feature for axis, feature in zip("xyz", vector, strict=True)}


# Of a mode of the votes, before it is centred:
MODE_WEIGHT = ContextFeature(4, 40.0)
MODE_FRACTION = ContextFeature(5, 200.0)  # of the weight of its side's modes
OPPOSITE_VOTE_WEIGHT = ContextFeature(6, 40.0)  # of the opposite hand's votes at the same position
OPPOSITE_MODE_DISTANCE = ContextFeature(7, 0.5)  # to the opposite hand's heaviest mode
OPPOSITE_MODE_OFFSET = _declare_vector(8, 0.25)
OPPOSITE_MODE_WEIGHT = ContextFeature(11, 40.0)
VOTER_OFFSET = _declare_vector(12, 1.0)  # to the centroid of its voters, which lies up the arm
ARM_VOTE_WEIGHT = ContextFeature(15, 50.0)  # of the voters that are too far to be on the hand
# The probability mass near the mode of its own hand, the opposite hand, body and background.
CLASS_MASS = tuple(ContextFeature(16 + index, 50.0) for index in range(4))
# Of the centred palm:
CENTRING_DISTANCE, PALM_SKULL_DISTANCE = ContextFeature(20), ContextFeature(21)
SHOULDER_DISTANCE, PALM_RANGE = ContextFeature(22), ContextFeature(23, 1 / 8)
BACK_FACING_LOGIT = ContextFeature(24, 100.0)  # near 0, the sides may be swapped
# From the hand classifier's logits:
HAND_LOGIT = ContextFeature(5, 100.0)
MARGIN_OVER_SAME_SIDE = ContextFeature(25, 100.0)  # over this side's best candidate elsewhere
MARGIN_OVER_OPPOSITE_HERE = ContextFeature(26, 100.0)
OPPOSITE_LOGIT, MARGIN_OVER_OPPOSITE = ContextFeature(27, 100.0), ContextFeature(28, 100.0)
OPPOSITE_PALM_OFFSET, OPPOSITE_PALM_DISTANCE = _declare_vector(29, 0.25), ContextFeature(32, 0.5)

_CLASSIFIER_FEATURES = {
    "skull_dx": SKULL_DX,
    "skull_dy": SKULL_DY,
    "skull_dz": SKULL_DZ,
    "is_back_facing": IS_BACK_FACING,
    "mode_weight": MODE_WEIGHT,
    "mode_fraction": MODE_FRACTION,
    "opposite_vote_weight": OPPOSITE_VOTE_WEIGHT,
    "opposite_mode_distance": OPPOSITE_MODE_DISTANCE,
    **_name_vector("opposite_mode", OPPOSITE_MODE_OFFSET),
    "opposite_mode_weight": OPPOSITE_MODE_WEIGHT,
    **_name_vector("voter", VOTER_OFFSET),
    "arm_vote_weight": ARM_VOTE_WEIGHT,
    **{
        f"{name}_mass": feature
        for name, feature in zip(
            ("hand", "opposite_hand", "body", "background"), CLASS_MASS, strict=True
        )
    },
    "centring_distance": CENTRING_DISTANCE,
    "skull_distance": PALM_SKULL_DISTANCE,
    "shoulder_distance": SHOULDER_DISTANCE,
    "range": PALM_RANGE,
    "back_facing_logit": BACK_FACING_LOGIT,
}
CLASSIFIER_CONTEXT = ContextLayout(**_CLASSIFIER_FEATURES)
VISIBILITY_CONTEXT = ContextLayout(
    **dict(
        ("hand_logit", HAND_LOGIT) if feature is MODE_FRACTION else (name, feature)
        for name, feature in _CLASSIFIER_FEATURES.items()
    ),
    margin_over_same_side=MARGIN_OVER_SAME_SIDE,
    margin_over_opposite_here=MARGIN_OVER_OPPOSITE_HERE,
    opposite_logit=OPPOSITE_LOGIT,
    margin_over_opposite=MARGIN_OVER_OPPOSITE,
    **_name_vector("opposite_palm", OPPOSITE_PALM_OFFSET),
    opposite_palm_distance=OPPOSITE_PALM_DISTANCE,
)
_MODE_COLUMNS = CONTEXT + MODE_WEIGHT.slot, CONTEXT + CENTRING_DISTANCE.slot

SAME_POSITION_MM, HAND_RADIUS_MM, MASS_RADIUS_MM = 100.0, 130.0, 90.0
SHOULDER_OFFSET_MM = (170, 230)  # x and y, from the skull
MISSING_DISTANCE_MM, MISSING_LOGIT = 1732.0, -12.0  # where there is no such candidate


@compile_kernel()
def compute_mode_features(
    queries: np.ndarray,
    leaves: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    intrinsics: Intrinsics,
    modes: np.ndarray,
    signs: np.ndarray,
    cell_area: float,
) -> np.ndarray:
    """Return float32 query rows with the mode features. Each side's modes come heaviest first."""
    fx, fy, cx, cy = intrinsics
    features = np.zeros((len(modes), _MODE_COLUMNS[1]), np.float32)
    for mode in range(len(modes)):
        side_weight = 0.0
        write_feature(features, mode, OPPOSITE_MODE_DISTANCE, MISSING_DISTANCE_MM)
        for other in range(len(modes) - 1, -1, -1):
            if signs[other] == signs[mode]:
                side_weight += modes[other, WEIGHT]
                continue
            distance = _write_offset(
                features, OPPOSITE_MODE_OFFSET, modes, mode, other, signs[mode]
            )
            write_feature(features, mode, OPPOSITE_MODE_DISTANCE, distance)
            write_feature(features, mode, OPPOSITE_MODE_WEIGHT, cell_area * modes[other, WEIGHT])
        write_feature(features, mode, MODE_WEIGHT, cell_area * modes[mode, WEIGHT])
        write_feature(features, mode, MODE_FRACTION, modes[mode, WEIGHT] / side_weight)

    inlier_weights = np.zeros(len(modes))
    for row in range(len(queries)):
        depth = queries[row, Z]
        query_x, query_y = (queries[row, U] - cx) * depth / fx, (queries[row, V] - cy) * depth / fy
        for tree in range(leaves.shape[1]):
            leaf = np.uint32(leaves[row, tree])
            for side in (LEFT, RIGHT):
                first = FIRST_VOTE_COLUMN[side]
                if values[leaf, first + WEIGHT] == 0:  # as in most leaves
                    continue
                weight = values[leaf, first + WEIGHT] * scales[first + WEIGHT]
                for mode in range(len(modes)):
                    x, y = query_x - modes[mode, 0], query_y - modes[mode, 1]
                    z = depth - modes[mode, 2]
                    squared_error = (
                        (x + values[leaf, first] * scales[first]) ** 2
                        + (y + values[leaf, first + 1] * scales[first + 1]) ** 2
                        + (z + values[leaf, first + 2] * scales[first + 2]) ** 2
                    )
                    if squared_error >= SAME_POSITION_MM**2:
                        continue
                    if (signs[mode] > 0) != (side == LEFT):
                        kernel = max(1 - squared_error / HAND_MODE_RADIUS_MM**2, 0)
                        _accumulate(
                            features, mode, OPPOSITE_VOTE_WEIGHT, cell_area * weight * kernel
                        )
                        continue
                    inlier_weights[mode] += weight
                    _accumulate(features, mode, VOTER_OFFSET[0], weight * x * signs[mode])
                    _accumulate(features, mode, VOTER_OFFSET[1], weight * y)
                    _accumulate(features, mode, VOTER_OFFSET[2], weight * z)
                    is_on_arm = x * x + y * y + z * z > HAND_RADIUS_MM**2
                    _accumulate(features, mode, ARM_VOTE_WEIGHT, cell_area * weight * is_on_arm)
        for mode in range(len(modes)):
            x, y, z = query_x - modes[mode, 0], query_y - modes[mode, 1], depth - modes[mode, 2]
            if x * x + y * y + z * z < MASS_RADIUS_MM**2:
                own, opposite = (LEFT, RIGHT) if signs[mode] > 0 else (RIGHT, LEFT)
                for index, column in enumerate((own, opposite, BODY, BACKGROUND)):
                    for tree in range(leaves.shape[1]):
                        probability = values[np.uint32(leaves[row, tree]), column] * scales[column]
                        _accumulate(features, mode, CLASS_MASS[index], cell_area * probability)
    for mode in range(len(modes)):
        for feature in VOTER_OFFSET:
            features[mode, CONTEXT + feature.slot] /= inlier_weights[mode] + 1e-3
    return features


@compile_kernel()
def write_palm_features(
    queries: np.ndarray, mode_features: np.ndarray, shifts_mm: np.ndarray, back_facing_logit: float
) -> None:
    """Add their modes' features, and those of the centred palms, to palm queries."""
    for row in range(len(queries)):
        for column in range(*_MODE_COLUMNS):
            queries[row, column] = mode_features[row, column]
        x, y = read_feature(queries, row, SKULL_DX), read_feature(queries, row, SKULL_DY)
        z = read_feature(queries, row, SKULL_DZ)
        shift_mm = _compute_norm(shifts_mm[row, 0], shifts_mm[row, 1], shifts_mm[row, 2])
        shoulder_mm = _compute_norm(x - SHOULDER_OFFSET_MM[0], y - SHOULDER_OFFSET_MM[1], z)
        write_feature(queries, row, CENTRING_DISTANCE, shift_mm)
        write_feature(queries, row, PALM_SKULL_DISTANCE, _compute_norm(x, y, z))
        write_feature(queries, row, SHOULDER_DISTANCE, shoulder_mm)
        write_feature(queries, row, PALM_RANGE, queries[row, Z])
        write_feature(queries, row, BACK_FACING_LOGIT, back_facing_logit)


@compile_kernel()
def write_ranking_features(
    queries: np.ndarray, palms_mm: np.ndarray, signs: np.ndarray, logits: np.ndarray
) -> None:
    """Add how the hand classifier's `logits` rank each candidate among the others."""
    for row in range(len(queries)):
        same_side_logit = opposite_here_logit = opposite_logit = MISSING_LOGIT
        write_feature(queries, row, OPPOSITE_PALM_DISTANCE, MISSING_DISTANCE_MM)
        for other in range(len(queries)):
            is_here = _compute_norm(*_compute_offset(palms_mm, row, other)) <= SAME_POSITION_MM
            if signs[other] == signs[row]:
                same_side_logit = max(same_side_logit, MISSING_LOGIT if is_here else logits[other])
                continue
            opposite_here_logit = max(
                opposite_here_logit, logits[other] if is_here else MISSING_LOGIT
            )
            if logits[other] > opposite_logit:
                opposite_logit = logits[other]
                distance = _write_offset(
                    queries, OPPOSITE_PALM_OFFSET, palms_mm, row, other, signs[row]
                )
                write_feature(queries, row, OPPOSITE_PALM_DISTANCE, distance)
        logit = logits[row]
        write_feature(queries, row, HAND_LOGIT, logit)
        write_feature(queries, row, OPPOSITE_LOGIT, opposite_logit)
        write_feature(queries, row, MARGIN_OVER_OPPOSITE, logit - opposite_logit)
        write_feature(queries, row, MARGIN_OVER_SAME_SIDE, logit - same_side_logit)
        write_feature(queries, row, MARGIN_OVER_OPPOSITE_HERE, logit - opposite_here_logit)


@inline_kernel
def _accumulate(features: np.ndarray, row: int, feature: ContextFeature, value: float) -> None:
    features[row, CONTEXT + feature.slot] += feature.scale * value


@compile_kernel()
def _write_offset(
    rows: np.ndarray,
    vector: tuple[ContextFeature, ...],
    positions: np.ndarray,
    row: int,
    other: int,
    sign: float,
) -> float:
    """Write the offset from `positions[row]` to `positions[other]`, and return its length."""
    x, y, z = _compute_offset(positions, row, other)
    write_feature(rows, row, vector[0], x * sign)
    write_feature(rows, row, vector[1], y)
    write_feature(rows, row, vector[2], z)
    return _compute_norm(x, y, z)


@compile_kernel()
def _compute_offset(positions: np.ndarray, row: int, other: int) -> tuple[float, float, float]:
    return (
        positions[other, 0] - positions[row, 0],
        positions[other, 1] - positions[row, 1],
        positions[other, 2] - positions[row, 2],
    )


@compile_kernel()
def _compute_norm(x: float, y: float, z: float) -> float:
    return np.sqrt(x * x + y * y + z * z)
