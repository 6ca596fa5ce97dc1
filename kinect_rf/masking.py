"""Remove people from a depth image, for mapping."""

import cv2
import numpy as np

# Radii are fractions of the image's longer side: 1 and 4 pixels at 320x240.
EDGE_RADIUS, SURFACE_RADIUS = 1 / 320, 1 / 80
SURFACE_TOLERANCE_MM = 40


def remove_masked_surfaces(depth_mm: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a copy of uint16 `depth_mm` with 0 under a uint8 `mask`, and at its edges.

    The edges are the adjacent pixels, whose depth may mix both sides, and the pixels nearby that
    continue a masked surface.
    """
    output, size = depth_mm.copy(), max(depth_mm.shape)
    edge_px, surface_px = (max(round(size * radius), 1) for radius in (EDGE_RADIUS, SURFACE_RADIUS))
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return output
    window = np.s_[
        max(y - surface_px, 0) : y + height + surface_px,
        max(x - surface_px, 0) : x + width + surface_px,
    ]
    crop, is_masked = output[window], mask[window] > 0
    edge_kernel, surface_kernel = (
        np.ones((2 * px + 1,) * 2, np.uint8) for px in (edge_px, surface_px)
    )
    farthest = cv2.dilate(crop * is_masked, surface_kernel).astype(np.int32)
    nearest = cv2.erode(np.where(is_masked, crop, np.uint16(65535)), surface_kernel).astype(
        np.int32
    )
    is_surface = (crop > nearest - SURFACE_TOLERANCE_MM) & (crop < farthest + SURFACE_TOLERANCE_MM)
    crop[is_surface | (cv2.dilate(mask[window], edge_kernel) > 0)] = 0
    return output
