"""Meshes and rotations. World and body axes: x to the body's left, y up, z forward; metres."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinect_rf.jit import compile_kernel
from kinect_rf.labels import BACKGROUND

X, Y, Z = np.eye(3)
HAIR_FLAG = 32  # a bit of `Mesh.regions`, for the sensor models; ground truth omits it
REGION_MASK = HAIR_FLAG - 1


@dataclass(frozen=True)
class Mesh:
    """A triangle mesh with one region value for each triangle."""

    vertices: np.ndarray  # (n, 3)
    triangles: np.ndarray  # (m, 3) int32
    regions: np.ndarray  # (m,) uint8

    def transform(self, rotation: np.ndarray, translation: np.ndarray) -> "Mesh":
        """Return the mesh under a (3, 3) linear map `rotation`, then a (3,) `translation`."""
        vertices = self.vertices @ np.ascontiguousarray(rotation.T)
        _translate_vertices(vertices, np.asarray(translation, float))
        return Mesh(vertices, self.triangles, self.regions)


@compile_kernel()
def _translate_vertices(vertices: np.ndarray, translation: np.ndarray) -> None:
    """Add in place; NumPy's broadcasting is slow over an axis of length 3."""
    for index in range(len(vertices)):
        for axis in range(3):
            vertices[index, axis] += translation[axis]


def merge_meshes(meshes: list[Mesh]) -> Mesh:
    """Concatenate `meshes` into one."""
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([m.triangles + offset for m, offset in zip(meshes, offsets, strict=True)]),
        np.concatenate([mesh.regions for mesh in meshes]),
    )


def normalize(vector: np.ndarray) -> np.ndarray:
    """Return `vector` scaled to unit length."""
    return vector / (math.sqrt(vector @ vector) + 1e-12)


def compute_cross_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `a` x `b`; faster than `np.cross` for a single pair of (3,) vectors."""
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def create_rotation(axis: np.ndarray, angle_deg: float) -> np.ndarray:
    """Return the (3, 3) rotation by `angle_deg` about the unit vector `axis`."""
    return cv2.Rodrigues(axis * math.radians(angle_deg))[0]


def create_euler_rotation(pitch_deg: float, yaw_deg: float, roll_deg: float) -> np.ndarray:
    """Return a (3, 3) rotation. Positive pitch leans a body forward; positive yaw turns it left."""
    return (
        create_rotation(Y, yaw_deg) @ create_rotation(X, pitch_deg) @ create_rotation(Z, roll_deg)
    )


def create_basis(primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """Return the rotation whose first column is along `primary` and second nearest `secondary`."""
    primary = normalize(primary)
    secondary = normalize(secondary - primary * (secondary @ primary))
    return np.array([primary, secondary, compute_cross_product(primary, secondary)]).T


def create_lathe_mesh(radii: np.ndarray, heights: np.ndarray, side_count: int) -> Mesh:
    """Create a surface of revolution about y; `radii` and `heights` are in units of 0.5 m."""
    angles = (np.arange(side_count) + 0.5) * 2 * np.pi / side_count
    vertices = np.stack(
        [np.outer(radii, np.cos(angles)), np.outer(heights, np.ones(side_count)),
         np.outer(radii, np.sin(angles))], axis=-1,
    ).reshape(-1, 3)  # fmt: skip
    indices = np.arange(len(vertices) - side_count)
    next_indices = indices - indices % side_count + (indices + 1) % side_count
    quads = np.stack(
        [indices, next_indices, next_indices + side_count, indices + side_count], axis=1
    )
    triangles = triangulate_quads(quads)
    return Mesh(vertices / 2, triangles, np.full(len(triangles), BACKGROUND, np.uint8))


def triangulate_quads(quads: np.ndarray) -> np.ndarray:
    """Split (n, 4) vertex indices into (2n, 3) int32 triangles."""
    return np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]).astype(np.int32)


_CAPPED_HEIGHTS = np.array([-1, -1, 1, 1])
_LATITUDES = np.linspace(0, np.pi, 9)
BOX = create_lathe_mesh(np.array([0, 1, 1, 0]) * 2**0.5, _CAPPED_HEIGHTS, 4)
CYLINDER = create_lathe_mesh(np.array([0, 1, 1, 0]), _CAPPED_HEIGHTS, 10)
CONE = create_lathe_mesh(np.array([0, 1, 0.45, 0]), _CAPPED_HEIGHTS, 10)
BALL = create_lathe_mesh(np.sin(_LATITUDES), -np.cos(_LATITUDES), 12)
CUSHION = replace(BALL, vertices=np.sign(BALL.vertices) * np.abs(2 * BALL.vertices) ** 0.45 / 2)

Vector3 = np.ndarray | tuple[float, float, float]


def create_solid(
    shape: Mesh,
    size: Vector3,
    centre: Vector3,
    rotation: np.ndarray | None = None,
    region: int = BACKGROUND,
) -> Mesh:
    """Scale the unit mesh `shape` to `size`, rotate it, and move it to `centre`, in metres."""
    vertices = shape.vertices * size
    if rotation is not None:
        vertices = vertices @ rotation.T
    return Mesh(vertices + centre, shape.triangles, shape.regions + np.uint8(region))
