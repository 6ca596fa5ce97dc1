"""Kinect v1, Xtion, Astra: a projector's shadow, ragged and fattened edges, disparity steps."""

import cv2
import numpy as np

from kinect_rf.synth.sensors.buffers import RenderBuffers, compute_shadow_mask

BASELINE_M = 0.075
DISPARITY_STEP = 1 / 348  # in 1 / m: an eighth of a pixel at a focal length of 580
MIN_RANGE_M = 0.42


def simulate_sensor(buffers: RenderBuffers) -> tuple[np.ndarray, np.ndarray]:
    """Return the measured depth in metres, 0 where invalid, and the surface ids."""
    rng = buffers.rng
    buffers = buffers.perturb_edges(
        rng.uniform(3.6, 6.8), rng.uniform(0.3, 1.7), rng.uniform(1.5, 3)
    )
    if rng.random() < 0.25:
        buffers = buffers.perturb_edges(rng.uniform(4, 6), 0.7, 3)
    invalid = buffers.sample_reflectance_dropout()
    slope = (
        cv2.morphologyEx(buffers.inverse_depth, cv2.MORPH_GRADIENT, np.ones((2, 2)))
        * buffers.pixel_scale
    )
    invalid |= (slope > 0.02 * buffers.inverse_depth) & (
        buffers.sample_noise(2.5) > rng.uniform(0, 4)
    )
    if rng.random() < 0.75:  # registration, or a removed background, can hide the shadow
        baseline_m = rng.choice([-1, 1]) * BASELINE_M * rng.uniform(0.3, 1.1)
        baseline_m *= (
            buffers.options.min_range_m or MIN_RANGE_M
        ) / MIN_RANGE_M  # scales with range
        invalid |= compute_shadow_mask(buffers.inverse_depth, baseline_m * buffers.focal_px)

    steps = (
        buffers.smooth_inverse_depth(rng.uniform(0.5, 2), rng.uniform(0.02, 0.06)) / DISPARITY_STEP
    )
    steps += rng.uniform(0.1, 0.5) * buffers.sample_noise(rng.uniform(1.2, 3))
    steps += rng.uniform(0, 0.4) * buffers.sample_noise(9)
    if rng.random() < 0.85:
        steps = np.rint(steps)
    depth_m = 1 / DISPARITY_STEP / np.maximum(steps, 1)
    invalid |= (depth_m > rng.uniform(5.5, 10)) | (
        depth_m < (buffers.options.min_range_m or MIN_RANGE_M)
    )
    return np.where(invalid, 0, depth_m), buffers.surface_ids
