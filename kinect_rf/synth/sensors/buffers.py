"""The noise-free input of a sensor model, and the artifacts that the models share."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinect_rf import regions
from kinect_rf.jit import compile_kernel

REFERENCE_WIDTH_PX = 320  # sizes in pixels are for an image this wide
EDGE_THRESHOLD_M = 0.05


@dataclass(frozen=True)
class SensorOptions:
    """Optional artifacts. With the defaults, none is applied and no random number is consumed."""

    min_range_m: float | None = None  # replaces the near limit of the sensor model
    max_range_m: float | None = None
    hair_dropout: float = 0  # from 0 (none) to 1 (all hair)
    max_incidence_deg: float | None = None  # surfaces that are more oblique give no reading
    spatial_filter: bool = False  # active stereo: the driver's filter blends across depth edges


@dataclass(frozen=True)
class RenderBuffers:
    """The output of the rasterizer, and the random generators of a sensor model."""

    rng: np.random.Generator  # samples the sensor parameters
    noise_rng: np.random.Generator  # samples the per-frame noise
    inverse_depth: np.ndarray  # float32, 1 / z
    surface_ids: np.ndarray  # uint16, mesh_id * 256 + region
    focal_px: float
    body_count: int  # mesh ids 1 to body_count are bodies
    options: SensorOptions = SensorOptions()

    @property
    def pixel_scale(self) -> float:
        """The image width divided by REFERENCE_WIDTH_PX."""
        return self.inverse_depth.shape[1] / REFERENCE_WIDTH_PX

    def sample_noise(self, correlation_px: float) -> np.ndarray:
        """Sample a smooth noise image with a standard deviation of about 1."""
        height, width = self.inverse_depth.shape
        coarse_shape = (
            2 + int(height / correlation_px / self.pixel_scale),
            2 + int(width / correlation_px / self.pixel_scale),
        )
        field = self.noise_rng.standard_normal(coarse_shape, np.float32)
        return cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC)

    def perturb_edges(
        self, rank: float, rank_sigma: float, correlation_px: float
    ) -> "RenderBuffers":
        """Return the buffers with ragged depth edges.

        A `rank` of 4 is a median filter, and higher ranks dilate the foreground. It varies across the
        image by `rank_sigma`, with the correlation length `correlation_px`.
        """
        ranks = rank + rank_sigma * self.sample_noise(correlation_px)
        inverse_depth, surface_ids = apply_edge_rank_filter(
            self.inverse_depth, self.surface_ids, ranks, max(round(self.pixel_scale), 1)
        )
        return replace(self, inverse_depth=inverse_depth, surface_ids=surface_ids)

    def smooth_inverse_depth(self, sigma_px: float, max_change_m: float) -> np.ndarray:
        """Blur the inverse depth wherever that changes the depth by less than `max_change_m`."""
        blurred = cv2.GaussianBlur(self.inverse_depth, (0, 0), sigma_px * self.pixel_scale)
        is_small_change = (
            np.abs(blurred - self.inverse_depth) < max_change_m * self.inverse_depth**2
        )
        return np.where(is_small_change, blurred, self.inverse_depth)

    def sample_reflectance_dropout(self) -> np.ndarray:
        """Sample the mask of invalid pixels on dark, specular and distant surfaces."""
        rng, mesh_count = self.rng, self.surface_ids.max() // 256 + 1
        thresholds = np.full((mesh_count, 256), 4.5, np.float32)
        is_dark = rng.random(mesh_count) < rng.uniform(0, 0.35)
        thresholds[is_dark] = rng.uniform(-0.8, 2, (is_dark.sum(), 1))
        body_thresholds = thresholds[1 : self.body_count + 1]
        body_thresholds[:] = rng.uniform(2.6, 6, (len(body_thresholds), 1))
        body_thresholds[:, regions.HEAD] = rng.uniform(1.5, 6, len(body_thresholds))
        range_penalty = np.maximum(
            1 / np.maximum(self.inverse_depth, 0.1) - np.float32(rng.uniform(3.5, 8)), 0
        )
        noise = 0.7 * (self.sample_noise(rng.uniform(2, 6)) + self.sample_noise(14))
        return noise + range_penalty > thresholds.ravel().take(self.surface_ids)


@compile_kernel()
def apply_edge_rank_filter(
    inverse_depth: np.ndarray, surface_ids: np.ndarray, ranks: np.ndarray, radius_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """At depth edges, select the pixel of rank `ranks` in a 3x3 window; rank 0 is the farthest."""
    height, width = inverse_depth.shape
    filtered_inverse_depth, filtered_ids = inverse_depth.copy(), surface_ids.copy()
    window = np.empty(9, np.float32)
    for v in range(radius_px, height - radius_px):
        for u in range(radius_px, width - radius_px):
            centre = inverse_depth[v, u]
            main_diagonal = (
                inverse_depth[v - radius_px, u - radius_px]
                + inverse_depth[v + radius_px, u + radius_px]
                - 2 * centre
            )
            anti_diagonal = (
                inverse_depth[v - radius_px, u + radius_px]
                + inverse_depth[v + radius_px, u - radius_px]
                - 2 * centre
            )
            if abs(main_diagonal) + abs(anti_diagonal) <= EDGE_THRESHOLD_M * centre * centre:
                continue
            for k in range(9):
                window[k] = inverse_depth[v + (k // 3 - 1) * radius_px, u + (k % 3 - 1) * radius_px]
            target_rank = min(max(int(ranks[v, u] + 0.5), 0), 8)
            for k in range(9):
                rank = 0
                for j in range(9):
                    rank += window[j] < window[k] or (window[j] == window[k] and j < k)
                if rank == target_rank:
                    if abs(window[k] - centre) > EDGE_THRESHOLD_M * centre * centre / 2:
                        filtered_inverse_depth[v, u] = window[k]
                        filtered_ids[v, u] = surface_ids[
                            v + (k // 3 - 1) * radius_px, u + (k % 3 - 1) * radius_px
                        ]
                    break
    return filtered_inverse_depth, filtered_ids


@compile_kernel()
def compute_shadow_mask(inverse_depth: np.ndarray, baseline_m_px: float) -> np.ndarray:
    """Return the mask of pixels that are occluded from the projector or the second camera.

    `baseline_m_px` is the signed baseline in metres times the focal length in pixels.
    """
    height, width = inverse_depth.shape
    shadow = np.zeros((height, width), np.bool_)
    for v in range(height):
        max_projector_u = -1e9
        for step in range(width):
            u = step if baseline_m_px > 0 else width - 1 - step
            projector_u = step + abs(baseline_m_px) * inverse_depth[v, u]
            shadow[v, u] = projector_u < max_projector_u - 0.3
            max_projector_u = max(max_projector_u, projector_u)
    return shadow
