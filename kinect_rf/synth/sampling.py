"""Sampling from weighted alternatives."""

import bisect
import itertools
from collections.abc import Mapping

import numpy as np


def sample_key[Key](rng: np.random.Generator, weights: Mapping[Key, float]) -> Key:
    """Sample a key of `weights` with a probability proportional to its value."""
    cumulative_weights = list(itertools.accumulate(weights.values()))
    return list(weights)[
        bisect.bisect_left(cumulative_weights, rng.uniform(0, cumulative_weights[-1]))
    ]
