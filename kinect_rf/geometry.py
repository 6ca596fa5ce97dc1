"""Geometric value types, and conversions between rotation representations."""

import math
from typing import NamedTuple

import numpy as np

type Box = tuple[int, int, int, int]
type Point = tuple[float, float, float]
type Bounds = tuple[float, float, float, float, float, float]
type Quaternion = tuple[float, float, float, float]

IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)


class Plane(NamedTuple):
    """The points p with `normal` . p + `offset` = 0, in metres."""

    normal: Point
    offset: float


class Ray(NamedTuple):
    origin: Point
    """In metres."""
    direction: Point
    """A unit vector."""
    target: Point | None = None
    """The first intersection with the scene or the floor, if there is one."""


def matrix_to_quaternion(matrix: np.ndarray) -> Quaternion:
    """Convert a (3, 3) rotation matrix to (x, y, z, w) with w >= 0, by Shepperd's method."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix.tolist()
    rows = (  # row i is the quaternion times 4 q[i]; the largest diagonal term is best conditioned
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    x, y, z, w = rows[max(range(4), key=lambda index: rows[index][index])]
    norm = math.copysign(math.hypot(x, y, z, w), w)
    return x / norm, y / norm, z / norm, w / norm


def quaternion_to_matrix(quaternion: Quaternion) -> np.ndarray:
    """Convert a unit quaternion (x, y, z, w) to a (3, 3) rotation matrix."""
    x, y, z, w = quaternion
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * skew + skew @ skew)
