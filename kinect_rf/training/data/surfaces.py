"""Segment each head and hand from users' boxes and label images."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinect_rf import labels
from kinect_rf.annotation import BoxAnnotation
from kinect_rf.components import find_part_components, get_box_slices
from kinect_rf.frame import Frame

__all__ = ["get_box_slices", "rasterize_boxes", "segment_label_image"]

MAX_BOX_CORNER_COUNT = 12  # a box that others overlap
MIN_BOX_PIXEL_COUNT = 36


def _select_surface(depth_mm: np.ndarray, mask: np.ndarray, label: int) -> np.ndarray:
    """Return the pixels of `mask`, in a part's box, that lie on the part's own surface."""
    height, width = depth_mm.shape
    mask = mask & (depth_mm > 0)
    centre = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    samples_mm = depth_mm[centre][mask[centre]] if mask[centre].any() else depth_mm[mask]
    if not len(samples_mm) or depth_mm.dtype == np.uint8:  # 8-bit depth has no metric scale
        return mask
    # A head fills the centre of its box; between fingers, the background is visible.
    percentile, front_mm, back_mm = (50, 120, 170) if label == labels.HEAD else (20, 90, 110)
    surface_mm = np.percentile(samples_mm, percentile)
    return mask & (depth_mm > surface_mm - front_mm) & (depth_mm < surface_mm + back_mm)


def rasterize_boxes(frame: Frame, boxes: Sequence[BoxAnnotation]) -> np.ndarray:
    """Return the uint8 label image of `boxes`. Hands occlude heads, and small boxes large ones."""
    image = np.zeros(frame.depth_mm.shape, np.uint8)
    for annotation in sorted(boxes, key=lambda a: (a.label == labels.HEAD, a.box[2] - a.box[0])):
        window, label = get_box_slices(annotation.box), annotation.label
        image[window][_select_surface(frame.depth_mm[window], image[window] == 0, label)] = label
    return image


def _is_box_shaped(mask: np.ndarray) -> bool:
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    edges = np.abs(np.diff(contours[0][:, 0], axis=0, append=contours[0][:1, 0]))
    is_axis_aligned = edges.min(axis=1).max() <= 1  # an inner corner is traced as a diagonal step
    return bool(
        mask.sum() >= MIN_BOX_PIXEL_COUNT and len(edges) <= MAX_BOX_CORNER_COUNT and is_axis_aligned
    )


def segment_label_image(frame: Frame, image: np.ndarray) -> tuple[np.ndarray, list[BoxAnnotation]]:
    """Return `image` with box-shaped components cut to their surfaces, and each component's box."""
    result, boxes = image.copy(), []
    for annotation, mask in find_part_components(image):
        boxes.append(annotation)
        if _is_box_shaped(mask):
            window = get_box_slices(annotation.box)
            surface = _select_surface(frame.depth_mm[window], mask, annotation.label)
            result[window][mask & ~surface] = labels.BACKGROUND
    return result, boxes
