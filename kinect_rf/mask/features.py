"""The mask recipe's input: a downsampled, quantized image with a query at every pixel."""

import cv2
import numpy as np

from kinect_rf import labels
from kinect_rf.forest.queries import CONTEXT, SCALE_BITS, SCALE_U, SCALE_V, U, V, Z

DOWNSAMPLING_FACTOR = 10
GREY_LEVEL_COUNT = 16
CLASSES = (labels.BACKGROUND, labels.HEAD, labels.HAND)  # each value is also its leaf column
LEVEL_SLOT = 0  # the context slot that holds the pixel's own level


def get_ring_offsets(radius_px: int, count: int = 14) -> np.ndarray:
    """Return (count, 2) pixel offsets, evenly spaced around a square."""
    corners = radius_px * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    positions = np.arange(count) * 4 / count
    return np.rint([np.interp(positions, range(5), axis) for axis in corners.T]).T


def downsample_grey(grey: np.ndarray) -> np.ndarray:
    """Return the uint16 image that the forest reads. Levels start at 1, as 0 means no reading."""
    size = [max(side // DOWNSAMPLING_FACTOR, 2) for side in grey.shape[::-1]]
    small = cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return (small // (256 // GREY_LEVEL_COUNT) + 1).astype(np.uint16)


def build_pixel_queries(levels: np.ndarray) -> np.ndarray:
    """Return a query at every pixel of `levels`, whose probe offsets are in pixels."""
    queries = np.zeros((levels.size, CONTEXT + 1), np.int32)
    queries[:, V], queries[:, U] = np.divmod(np.arange(levels.size), levels.shape[1])
    queries[:, Z] = queries[:, CONTEXT + LEVEL_SLOT] = levels.ravel()
    queries[:, [SCALE_U, SCALE_V]] = 1 << SCALE_BITS
    return queries
