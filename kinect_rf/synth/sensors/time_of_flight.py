"""Kinect v2, Azure Kinect: depth from the phase of modulated light."""

import cv2
import numpy as np

from kinect_rf import regions
from kinect_rf.synth.sensors.buffers import RenderBuffers

PHASE_PER_M = np.float32(4 * np.pi * 16e6 / 299_792_458)  # at 16 MHz, it wraps at 9.4 m
MAX_RANGE_M = 8.0


def simulate_sensor(buffers: RenderBuffers) -> tuple[np.ndarray, np.ndarray]:
    """Return the measured depth in metres, 0 where invalid, and the surface ids."""
    rng = buffers.rng
    depth_m = 1 / np.maximum(buffers.inverse_depth, 0.05)
    electrons_at_1_m = np.float32(10 ** rng.uniform(5.6, 6.6))
    amplitude = (
        electrons_at_1_m
        * _sample_reflectance(buffers)
        * _compute_incidence_cosine(buffers, depth_m)
        / depth_m**2
    )
    amplitude[depth_m > MAX_RANGE_M] = 0

    # A pixel on a depth edge integrates both surfaces, which makes it a flying pixel.
    phase, blur_sigma_px = depth_m * PHASE_PER_M, rng.uniform(0.3, 0.5) * buffers.pixel_scale
    in_phase, quadrature, amplitude = (
        cv2.GaussianBlur(signal, (0, 0), blur_sigma_px)
        for signal in (amplitude * np.cos(phase), amplitude * np.sin(phase), amplitude)
    )
    offset = amplitude + np.float32(10 ** rng.uniform(2.5, 4))  # ambient light
    c1, c2, c3, c4 = (  # a quarter period apart, each with its shot noise
        mean + np.sqrt(np.abs(mean)) * buffers.noise_rng.standard_normal(mean.shape, np.float32)
        for mean in (offset + in_phase, offset + quadrature, offset - in_phase, offset - quadrature)
    )
    measured = np.arctan2(c2 - c4, c1 - c3)
    measured_m = np.where(measured < 0, measured + np.float32(2 * np.pi), measured) / PHASE_PER_M

    invalid = np.hypot(c2 - c4, c1 - c3) < rng.uniform(40, 90) * np.sqrt(offset)
    if rng.random() < 0.7:  # most drivers remove the worst flying pixels
        invalid |= np.abs(measured_m - depth_m) > rng.uniform(0.04, 0.25)
    return np.where(invalid, 0, measured_m), buffers.surface_ids


def _sample_reflectance(buffers: RenderBuffers) -> np.ndarray:
    rng = buffers.rng
    table = np.repeat(
        rng.uniform(0.15, 1, (buffers.surface_ids.max() // 256 + 1, 1)) ** 2, 256, axis=1
    )
    table[1 : buffers.body_count + 1] = rng.uniform(
        0.25, 0.9, table[1 : buffers.body_count + 1].shape
    )
    table[1 : buffers.body_count + 1, [regions.LEFT_HAND, regions.RIGHT_HAND]] = 0.6
    table[:, : regions.COUNT] = table[:, regions.TO_UPPER_BODY]  # one garment covers both legs
    return table.astype(np.float32).ravel().take(buffers.surface_ids)


def _compute_incidence_cosine(buffers: RenderBuffers, depth_m: np.ndarray) -> np.ndarray:
    """Return the cosine of the angle of incidence, clamped to 0.3 at depth edges."""
    gradient_v, gradient_u = np.gradient(depth_m)
    tangent_squared = (gradient_v**2 + gradient_u**2) * (
        np.float32(buffers.focal_px) / depth_m
    ) ** 2
    return np.maximum(1 / np.sqrt(1 + tangent_squared), 0.3)
