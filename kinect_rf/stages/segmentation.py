"""The stages that label a grid around one head as that person's parts.

Each query carries its offset from the skull, which gives a hand its owner. For a back-facing
person the forests predict swapped sides, so that backs and fronts share their training data;
`PartPredictions` swaps them back.
"""

import functools
from typing import NamedTuple

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.forest.queries import ContextLayout
from kinect_rf.jit import compile_kernel
from kinect_rf.stages import sampling, votes
from kinect_rf.stages.heads import Head
from kinect_rf.stages.stage import LeafAssignment, PixelStage
from kinect_rf.stages.view import DepthView

CLASSES = (labels.HEAD, labels.LEFT_HAND, labels.RIGHT_HAND, labels.BODY, labels.BACKGROUND)
HEAD, LEFT, RIGHT, BODY, BACKGROUND = range(len(CLASSES))
FIRST_VOTE_COLUMN = (0, len(CLASSES), len(CLASSES) + votes.VOTE_SIZE)  # indexed by LEFT or RIGHT
HAND_MODE_RADIUS_MM = 85.0
MAX_MODES_PER_HAND = 4

# Indexed by the part at the grid's centre: HEAD, LEFT, RIGHT or BODY.
GRID_SPACING_MM = (28.0, 19.0, 19.0, 40.0)
GRID_RADIUS_MM = (180.0, 135.0, 135.0, float(sampling.HEIGHT_MM))
# Training oversamples hands; the priors undo that, except around a hand that was detected.
CLASS_PRIORS = np.array(
    [[1, 0.4, 0.4, 1, 1], [0.7, 2.5, 0.4, 1, 1], [0.7, 0.4, 2.5, 1, 1], [1, 0.15, 0.15, 1, 1]],
    np.float32,
)

LIMB_CONTEXT = ContextLayout(
    skull_dx=sampling.SKULL_DX,
    skull_dy=sampling.SKULL_DY,
    skull_dz=sampling.SKULL_DZ,
    is_back_facing=sampling.IS_BACK_FACING,
    skull_distance=sampling.SKULL_DISTANCE,
    range=sampling.RANGE,
)


class Grid(NamedTuple):
    """The input of these stages."""

    head: Head
    part: int
    centre_mm: np.ndarray
    step_px: int


def create_grid(view: DepthView, head: Head, part: int, centre_mm: np.ndarray) -> Grid:
    """Return the grid around `part` of the person with `head`, at its nominal spacing."""
    z = max(centre_mm.item(2), sampling.MIN_DEPTH_MM)
    step_px = max(int(view.intrinsics[0] * GRID_SPACING_MM[part] / z + 0.5), 1)
    return Grid(head, part, centre_mm, step_px)


def get_part_sign(part: int, is_back_facing: bool) -> int:
    """Return 1 for a hand that appears as a front-facing left, -1 for the other, 0 for the head."""
    return 0 if part == HEAD else -1 if (part == RIGHT) != is_back_facing else 1


@functools.cache
def _order_by_leaf_column(values: tuple[int, ...], is_back_facing: bool) -> np.ndarray:
    order = [HEAD, RIGHT, LEFT, BODY, BACKGROUND] if is_back_facing else list(range(len(CLASSES)))
    return np.array(values, np.uint8)[order]


class PartPredictions(NamedTuple):
    """The output of these stages."""

    assignment: LeafAssignment
    grid: Grid

    def _get_leaf_class(self, part: int) -> int:
        is_swapped = self.grid.head.is_back_facing and part in (LEFT, RIGHT)
        return LEFT + RIGHT - part if is_swapped else part

    def get_cell_area(self) -> float:
        """Return the area of a cell over its nominal area, as a grid steps by whole pixels."""
        head, part, _, step_px = self.grid
        focal_px = self.assignment.view.intrinsics[0]
        return (step_px * head.skull_mm.item(2) / focal_px / GRID_SPACING_MM[part]) ** 2

    def find_hand_modes(self, side: int) -> np.ndarray:
        """Return the (modes, 4) modes of the votes for the LEFT or RIGHT hand."""
        column = FIRST_VOTE_COLUMN[self._get_leaf_class(side)]
        return votes.find_vote_modes(
            self.assignment, column, HAND_MODE_RADIUS_MM, MAX_MODES_PER_HAND
        )

    def compute_labels(self, values: tuple[int, ...] = CLASSES) -> np.ndarray:
        """Return, for each query, the entry of `values` for its most probable class."""
        forest = self.assignment.forest
        return compute_argmax_labels(
            self.assignment.leaves,
            forest.values,
            forest.quantization_scales,
            CLASS_PRIORS[self._get_leaf_class(self.grid.part)],
            _order_by_leaf_column(values, self.grid.head.is_back_facing),
        )


@compile_kernel()
def compute_argmax_labels(
    leaves: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    priors: np.ndarray,
    label_by_column: np.ndarray,
) -> np.ndarray:
    """Return, for each row of `leaves`, the label of the column with the greatest posterior."""
    result = np.zeros(len(leaves), np.uint8)
    for row in range(len(leaves)):
        best, label = np.float32(0), np.uint8(0)
        for column in range(len(label_by_column)):
            total = 0
            for tree in range(leaves.shape[1]):
                total += values[np.uint32(leaves[row, tree]), column]
            posterior = np.float32(total) * scales[column] * priors[column]
            candidate = label_by_column[column]
            best, label = max(best, posterior), candidate if posterior > best else label
        result[row] = label
    return result


def _build_grid_queries(view: DepthView, grid: Grid) -> np.ndarray:
    head, part, centre_mm, step_px = grid
    is_back_facing = head.is_back_facing
    return sampling.sample_grid(
        view.depth_mm, view.intrinsics, head.skull_mm, is_back_facing, centre_mm,
        get_part_sign(part, is_back_facing), GRID_RADIUS_MM[part], step_px,
    )  # fmt: skip


def _encode_classes(classes: np.ndarray, grid: Grid) -> np.ndarray:
    return regions.MIRRORED[classes] if grid.head.is_back_facing else classes


def _encode_classes_and_votes(
    ground_truth: tuple[np.ndarray, np.ndarray], grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Take each query's region, and its (2, 3) offsets to the left and right palms."""
    classes, offsets_mm = ground_truth
    is_swapped = grid.head.is_back_facing
    return _encode_classes(classes, grid), offsets_mm[:, ::-1].copy() if is_swapped else offsets_mm


_CLASS_COLUMNS = tuple(f"{labels.NAMES[value]}_probability" for value in CLASSES)

HAND_VOTES = PixelStage(
    key="parts",
    context=LIMB_CONTEXT,
    classes=CLASSES,
    leaf_columns=(
        *_CLASS_COLUMNS,
        *(f"{side}_{column}" for side in ("left", "right") for column in votes.VOTE_COLUMNS),
    ),
    build_queries=_build_grid_queries,
    encode_targets=_encode_classes_and_votes,
    decode=PartPredictions,
    thresholds={"min_vote_weight": 0.03, "min_mode_weight": 0.2, "min_mode_fraction": 0.1},
)
"""A coarse BODY grid -> class probabilities, and votes for each hand."""

PART_SEGMENTATION = PixelStage(
    key="outline",
    context=LIMB_CONTEXT.extend(
        centre_dx=sampling.CENTRE_DX,
        centre_dy=sampling.CENTRE_DY,
        centre_dz=sampling.CENTRE_DZ,
        centre_distance=sampling.CENTRE_DISTANCE,
        part_sign=sampling.PART_SIGN,
    ),
    classes=CLASSES,
    leaf_columns=_CLASS_COLUMNS,
    build_queries=_build_grid_queries,
    encode_targets=_encode_classes,
    decode=PartPredictions,
)
"""A fine grid around a head or a hand -> class probabilities."""
