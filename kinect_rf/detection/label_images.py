"""The label images of a frame, computed on first access."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.detection import rasterize
from kinect_rf.forest import Model
from kinect_rf.stages.body_parts import (
    BODY_PART_SEGMENTATION,
    LabelledGrid,
    PoseGrid,
    create_pose_grid,
)
from kinect_rf.stages.view import DepthView

GRID_MARGIN_MM, GRID_SPACING_MM = 250.0, 38.0
_BODY_PARTS = np.arange(len(labels.BODY_PART_NAMES), dtype=np.uint8)
_LABEL_BY_BODY_PART = regions.TO_LABEL[regions.FROM_BODY_PART]
_ADJACENT_PART = {
    labels.BODY_PART_NAMES.index(part): labels.BODY_PART_NAMES.index(adjacent)
    for part, adjacent in (
        ("head", "neck"),
        ("left_hand", "left_forearm"),
        ("right_hand", "right_forearm"),
    )
}


class Instance(NamedTuple):
    pose_mm: np.ndarray
    part_grids: dict[int, LabelledGrid]
    """Full-resolution grids that replace the coarse labels of these body part values."""


class BodyLabelImages:
    """Keeps a copy of the depth around the `instances`, as the caller may reuse its buffer."""

    def __init__(
        self, model: Model, view: DepthView, downsampled: DepthView, instances: Sequence[Instance]
    ) -> None:
        self._model, self._instances = model, instances
        self._grids = [
            create_pose_grid(downsampled, pose_mm, pose_mm, GRID_MARGIN_MM, GRID_SPACING_MM)
            for pose_mm, _ in instances
        ]
        if downsampled is view:
            self._view = self._downsampled = DepthView.from_image(
                view.depth_mm.copy(), view.intrinsics
            )
        else:
            depth_mm = _copy_under_grids(view.depth_mm, self._grids, downsampled.step)
            self._view, self._downsampled = (
                DepthView.from_image(depth_mm, view.intrinsics),
                downsampled,
            )

    @cached_property
    def labels(self) -> np.ndarray:
        return self._rasterize_image(lambda _: _LABEL_BY_BODY_PART)

    @cached_property
    def instances(self) -> np.ndarray:
        return self._rasterize_image(lambda instance_id: (_BODY_PARTS > 0) * np.uint8(instance_id))

    @cached_property
    def body_parts(self) -> np.ndarray:
        return self._rasterize_image(lambda _: _BODY_PARTS)

    @cached_property
    def _layers(self) -> list[tuple[int, LabelledGrid, int]]:
        """The instance id, the grid and its upsampling. Bodies come first, so none covers a hand."""
        bodies, parts = [], []
        for index in reversed(range(len(self._grids))):
            grid = BODY_PART_SEGMENTATION.infer(self._model, self._downsampled, self._grids[index])
            for value, part_grid in self._instances[index].part_grids.items():
                grid.body_parts[grid.body_parts == value] = _ADJACENT_PART[value]
                own_values = part_grid.body_parts * (part_grid.body_parts == value)
                parts.append((index + 1, part_grid._replace(body_parts=own_values), 1))
            bodies.append((index + 1, grid, self._downsampled.step))
        return bodies + parts

    def _rasterize_image(self, get_lookup_table: Callable[[int], np.ndarray]) -> np.ndarray:
        depth_mm = self._view.depth_mm
        image = np.zeros(depth_mm.shape, np.uint8)
        for instance_id, (queries, body_parts, step_px), upsampling in self._layers:
            values = get_lookup_table(instance_id).take(body_parts)
            rasterize.rasterize_labels(image, depth_mm, queries, values, step_px, upsampling)
        return image


def _copy_under_grids(
    depth_mm: np.ndarray, grids: Sequence[PoseGrid], upsampling: int
) -> np.ndarray:
    """Return a copy that is initialized only where the labels of the `grids` can reach."""
    copy = np.empty_like(depth_mm)
    for _, (x0, y0, x1, y1), step_px in grids:
        margin = 2 * step_px
        window = np.s_[
            max(y0 - margin, 0) * upsampling : (y1 + margin) * upsampling,
            max(x0 - margin, 0) * upsampling : (x1 + margin) * upsampling,
        ]
        copy[window] = depth_mm[window]
    return copy
