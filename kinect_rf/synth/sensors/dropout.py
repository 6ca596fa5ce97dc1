"""Missing readings on hair, on oblique surfaces and beyond the range limit."""

import math

import cv2
import numpy as np

from kinect_rf.synth.geometry import HAIR_FLAG
from kinect_rf.synth.sensors.buffers import RenderBuffers


def compute_dropout_mask(
    buffers: RenderBuffers, depth_m: np.ndarray, surface_ids: np.ndarray
) -> np.ndarray:
    """Return the bool image of the pixels that `buffers.options` invalidates.

    `depth_m` and `surface_ids` are the output of a sensor model.
    """
    options = buffers.options
    invalid = np.zeros(depth_m.shape, bool)
    if not (options.max_range_m or options.hair_dropout or options.max_incidence_deg):
        return invalid
    noise = 0.7 * (buffers.sample_noise(2.5) + buffers.sample_noise(10))
    if options.max_range_m:
        invalid |= depth_m > options.max_range_m * (1 + 0.03 * noise)
    if options.hair_dropout:
        invalid |= (surface_ids & HAIR_FLAG > 0) & (noise < 6 * options.hair_dropout - 3)
    if options.max_incidence_deg:
        gradient_u, gradient_v = (
            cv2.Sobel(buffers.inverse_depth, cv2.CV_32F, *order, scale=buffers.focal_px / 8)
            for order in ((1, 0), (0, 1))
        )
        max_tangent = math.tan(math.radians(options.max_incidence_deg))
        limit = max_tangent * buffers.inverse_depth * np.maximum(1 + 0.25 * noise, 0.3)
        invalid |= gradient_u**2 + gradient_v**2 > limit**2
    return invalid
