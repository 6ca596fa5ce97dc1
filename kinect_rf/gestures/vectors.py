"""Arithmetic on 3-tuples for kernels. Unlike small arrays, tuples need no allocation."""

import math

import numpy as np

from kinect_rf.geometry import Point
from kinect_rf.jit import register_subroutine


@register_subroutine
def load_vector(array: np.ndarray) -> Point:
    """Return the first three values of `array`."""
    return float(array[0]), float(array[1]), float(array[2])


@register_subroutine
def load_row(array: np.ndarray, row: int) -> Point:
    """Return a row of an (n, 3) `array`."""
    return float(array[row, 0]), float(array[row, 1]), float(array[row, 2])


@register_subroutine
def store_vector(array: np.ndarray, vector: Point) -> None:
    """Write `vector` to the first three values of `array`."""
    array[0], array[1], array[2] = vector


@register_subroutine
def subtract(a: Point, b: Point) -> Point:
    """Return `a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@register_subroutine
def add_scaled(a: Point, b: Point, factor: float) -> Point:
    """Return `a + factor * b`."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@register_subroutine
def interpolate(a: Point, b: Point, weight: float) -> Point:
    """Return `a` at `weight` 0, and `b` at 1."""
    return add_scaled(a, subtract(b, a), weight)


@register_subroutine
def dot(a: Point, b: Point) -> float:
    """Return the scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@register_subroutine
def cross(a: Point, b: Point) -> Point:
    """Return the vector product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@register_subroutine
def norm(a: Point) -> float:
    """Return the Euclidean length."""
    return math.sqrt(dot(a, a))


@register_subroutine
def normalize(a: Point) -> Point:
    """Return `a` at unit length. The zero vector is returned unchanged."""
    factor = 1 / max(norm(a), 1e-12)
    return factor * a[0], factor * a[1], factor * a[2]


@register_subroutine
def remove_component(a: Point, axis: Point) -> Point:
    """Return the part of `a` that is perpendicular to the unit vector `axis`."""
    return add_scaled(a, axis, -dot(a, axis))


@register_subroutine
def compute_offset(pose: np.ndarray, start_joint: int, end_joint: int) -> Point:
    """Return the vector between two rows of a (joints, 3) `pose`."""
    return subtract(load_row(pose, end_joint), load_row(pose, start_joint))


@register_subroutine
def compute_ramp(value: float, zero_at: float, one_at: float) -> float:
    """Map `value` linearly from `zero_at`..`one_at` to 0..1, and clamp the result."""
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)
