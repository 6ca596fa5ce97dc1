"""Candidate features for splits, packed as the kernel reads them."""

from collections.abc import Sequence

import numpy as np

from kinect_rf.forest.kernel import CONTEXT_FEATURE
from kinect_rf.forest.queries import PROBE_UNIT_MM

UNARY_FRACTION, GRADIENT_FRACTION = 0.45, 0.2  # the rest are independent pairs of probes
GRADIENT_STD_MM = 50  # between the two probes of a close pair


def sample_features(
    rng: np.random.Generator,
    count: int,
    probe_stds_mm: Sequence[float],
    context_slots: Sequence[int] = (),
) -> np.ndarray:
    """Return the `context_slots`' features, then random depth features up to `count` in all.

    Each depth feature's probes are normally distributed, with one of `probe_stds_mm`.
    """
    count = max(count - len(context_slots), 0)
    offsets = rng.normal(0, 1, (count, 4)) * rng.choice(probe_stds_mm, (count, 1)) / PROBE_UNIT_MM
    type_draws = rng.random(count)
    offsets[type_draws < UNARY_FRACTION, 2:] = 0
    is_close = type_draws > 1 - GRADIENT_FRACTION
    offsets[is_close, 2:] = offsets[is_close, :2] + rng.normal(
        0, GRADIENT_STD_MM / PROBE_UNIT_MM, (is_close.sum(), 2)
    )
    depth_features = _pack_features(np.rint(offsets).clip(-127, 127))
    return np.append(create_context_features(context_slots), depth_features)


def create_unary_features(offsets: np.ndarray) -> np.ndarray:
    """Return features that compare the depth at each of the (n, 2) `offsets` with the query's."""
    return _pack_features(np.pad(offsets, ((0, 0), (0, 2))))


def create_context_features(slots: Sequence[int]) -> np.ndarray:
    """Return features that read those context `slots`."""
    return _pack_features(np.array([(CONTEXT_FEATURE, slot, 0, 0) for slot in slots]))


def _pack_features(features: np.ndarray) -> np.ndarray:
    return features.astype(np.int8, order="C").reshape(-1, 4).view(np.int32)[:, 0]
