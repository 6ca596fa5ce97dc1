"""The connected components of a label image."""

from collections.abc import Iterator

import cv2
import numpy as np

from kinect_rf.annotation import LABELS_BY_CLASS_ID, BoxAnnotation
from kinect_rf.geometry import Box


def get_box_slices(box: Box) -> tuple[slice, slice]:
    """Return the row and column slices of `box`, which may extend past the image."""
    x0, y0, x1, y1 = (max(coordinate, 0) for coordinate in box)
    return slice(y0, y1), slice(x0, x1)


def find_part_components(image: np.ndarray) -> Iterator[tuple[BoxAnnotation, np.ndarray]]:
    """Yield each head and hand component, by label and largest first, with its mask in its box."""
    for label in LABELS_BY_CLASS_ID.values():
        if (mask := image == label).any():
            _, component_ids, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
            for component_id in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable"):
                x, y, width, height = stats[component_id, :4].tolist()
                box = x, y, x + width, y + height
                yield BoxAnnotation(label, box), component_ids[get_box_slices(box)] == component_id
