"""RealSense D400: smoothed edges, ripple that grows with distance squared, and filled holes."""

import cv2
import numpy as np

from kinect_rf.synth.sensors.buffers import RenderBuffers, compute_shadow_mask

BASELINE_M = (0.05, 0.095)
MIN_RANGE_M = 0.25


def simulate_sensor(buffers: RenderBuffers) -> tuple[np.ndarray, np.ndarray]:
    """Return the measured depth in metres, 0 where invalid, and the surface ids."""
    if buffers.options.spatial_filter:
        return _simulate_filtered_stereo(buffers)
    rng, baseline_m = buffers.rng, buffers.rng.uniform(*BASELINE_M)
    buffers = buffers.perturb_edges(rng.uniform(3.8, 6), rng.uniform(0.5, 1.5), rng.uniform(3, 6))
    invalid = buffers.sample_reflectance_dropout() | compute_shadow_mask(
        buffers.inverse_depth, baseline_m * buffers.focal_px
    )
    # The error is constant in disparity. At 2 m, this is 6 to 20 mm.
    ripple = 0.85 * buffers.sample_noise(rng.uniform(4, 9)) + 0.5 * buffers.sample_noise(2)
    inverse_depth = buffers.smooth_inverse_depth(rng.uniform(0.7, 1.5), rng.uniform(0.04, 0.15))
    inverse_depth += np.float32(rng.uniform(0.0015, 0.005)) * ripple
    surface_ids = buffers.surface_ids
    if rng.random() < 0.6:  # hole filling, from the nearest valid pixel on the left
        columns = np.where(invalid, 0, np.arange(invalid.shape[1]))
        source_columns = np.maximum.accumulate(columns, axis=1)
        inverse_depth, invalid = (
            np.take_along_axis(image, source_columns, axis=1) for image in (inverse_depth, invalid)
        )
        surface_ids = surface_ids * (
            np.abs(inverse_depth - buffers.inverse_depth) < 0.15 * inverse_depth**2
        )
    invalid |= (inverse_depth < 1 / rng.uniform(7, 12)) | (
        inverse_depth > 1 / (buffers.options.min_range_m or MIN_RANGE_M)
    )
    return np.where(invalid, 0, 1 / np.maximum(inverse_depth, 0.05)), surface_ids


def _simulate_filtered_stereo(buffers: RenderBuffers) -> tuple[np.ndarray, np.ndarray]:
    """Simulate block matching followed by the driver's spatial filter.

    The foreground is dilated, depth steps below a disparity threshold become ramps, and larger
    steps keep a thin line of invalid pixels.
    """
    rng = buffers.rng
    buffers = buffers.perturb_edges(rng.uniform(4.5, 7.5), rng.uniform(0.4, 1.2), rng.uniform(4, 8))
    inverse_depth = buffers.inverse_depth
    blurred = cv2.GaussianBlur(inverse_depth, (0, 0), rng.uniform(1.2, 2.8) * buffers.pixel_scale)
    step_size = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    max_step = rng.uniform(0.1, 0.28)  # in 1 / m
    is_sharp = step_size > max_step * (1 + 0.2 * buffers.sample_noise(6))
    filtered = np.where(is_sharp, buffers.smooth_inverse_depth(1.5, 0.08), blurred)
    ripple = 0.9 * buffers.sample_noise(rng.uniform(5, 12)) + 0.35 * buffers.sample_noise(2.5)
    filtered += np.float32(rng.uniform(0.001, 0.004)) * ripple
    gradient = cv2.morphologyEx(filtered, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    invalid = (gradient > 0.6 * max_step) & (ripple > rng.uniform(-1.5, 1))
    invalid |= is_sharp & compute_shadow_mask(
        inverse_depth, rng.uniform(0.015, 0.055) * buffers.focal_px
    )
    if rng.random() < 0.3:
        invalid |= buffers.sample_reflectance_dropout()
    invalid |= filtered < 1 / rng.uniform(7, 12)
    invalid |= filtered > 1 / (buffers.options.min_range_m or MIN_RANGE_M)
    is_on_surface = np.abs(filtered - inverse_depth) < 0.2 * filtered**2
    return np.where(invalid, 0, 1 / np.maximum(filtered, 0.05)), buffers.surface_ids * is_on_surface
