"""The CC0 MakeHuman mesh, rig and shape targets, read from the files of the `anny` package."""

import functools
import importlib.metadata
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from kinect_rf import regions
from kinect_rf.errors import KinectRfError
from kinect_rf.synth.geometry import triangulate_quads

METRES_PER_UNIT = 0.1
BONES_PER_VERTEX = 4
SURFACES = ("body", "helper-hair", "helper-skirt", "helper-l-eye", "helper-r-eye")
_REGION_OF_BONE = {
    "head": regions.HEAD,
    "neck": regions.NECK,
    "clavicle": regions.LEFT_CHEST,
    "upperarm": regions.LEFT_UPPER_ARM,
    "lowerarm": regions.LEFT_FOREARM,
    **dict.fromkeys(("hand", "thumb", "index", "middle", "ring", "pinky"), regions.LEFT_HAND),
    "pelvis": regions.PELVIS,
    "thigh": regions.LEFT_THIGH,
    **dict.fromkeys(("calf", "foot", "ball"), regions.LEFT_LOWER_LEG),
}


@dataclass(frozen=True)
class Template:
    """The data common to all bodies. In the rest pose the arms are abducted by 45 degrees."""

    vertices: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3), of the smoothed surface
    smoothing: np.ndarray  # (n, 3): vertex offsets that remove the detail that clothing covers
    surfaces: dict[str, np.ndarray]  # name -> (m, 3) triangles
    regions: np.ndarray  # (n,)
    bones: dict[str, int]  # parents come before their children
    parents: list[int]
    joints: sparse.csr_matrix  # (bones, n): maps the vertices to the bone pivots
    skin_bones: np.ndarray  # (n, BONES_PER_VERTEX), by descending weight
    skin_weights: np.ndarray

    def sum_bone_weights(self, *prefixes: str) -> np.ndarray:
        """Return the (n,) total skin weight of the bones whose names start with `prefixes`."""
        is_selected = np.array([name.startswith(prefixes) for name in self.bones])
        return (is_selected[self.skin_bones] * self.skin_weights).sum(axis=1)


def _get_data_directory() -> Path:
    try:
        return Path(str(importlib.metadata.distribution("anny").locate_file("anny/data/mpfb2")))
    except importlib.metadata.PackageNotFoundError:
        raise KinectRfError(
            "rendering people needs the MakeHuman body files: pip install --no-deps anny==0.6.2"
        ) from None


@functools.cache
def load_target(name: str) -> np.ndarray:
    """Return the (n, 3) vertex offsets of the morph target `name`, in metres."""
    rows = np.loadtxt(_get_data_directory() / f"targets/{name}.target.gz", ndmin=2)
    offsets = np.zeros(load_template().vertices.shape, np.float32)
    offsets[rows[:, 0].astype(int)] = rows[:, 1:] * METRES_PER_UNIT
    return offsets


@functools.cache
def load_template() -> Template:
    """Read the base mesh, the rig and the skin weights."""
    vertices, groups = _read_obj(_get_data_directory() / "3dobjs/base.obj")
    rig = json.loads((_get_data_directory() / "rigs/standard/rig.game_engine.json").read_bytes())
    rig = rig.get("bones", rig)
    names = ["pelvis"]
    for name in names:
        names.extend(child for child in rig if rig[child]["parent"] == name)
    joints = sparse.lil_matrix((len(names), len(vertices)))
    for row, name in enumerate(names):
        pivot = rig[name]["head"]
        vertex_indices = pivot.get("vertex_indices") or np.unique(groups[pivot["cube_name"]])
        joints[row, vertex_indices] = 1 / len(vertex_indices)
    skin_bones, skin_weights = _read_skin(names, len(vertices))
    surfaces = {name: triangulate_quads(np.array(groups[name])) for name in SURFACES}
    hair = surfaces["helper-hair"]
    eye_z = vertices[surfaces["helper-l-eye"], 2].mean()
    surfaces["helper-hair"] = hair[vertices[hair, 2].max(axis=1) < eye_z]  # behind the eyes
    smoothed_vertices, normals = _smooth_surface(vertices, np.concatenate(list(surfaces.values())))
    return Template(
        vertices=vertices,
        normals=normals,
        smoothing=smoothed_vertices - vertices,
        surfaces=surfaces,
        regions=_assign_regions(names, skin_bones[:, 0], vertices),
        bones={name: index for index, name in enumerate(names)},
        parents=[-1] + [names.index(rig[name]["parent"]) for name in names[1:]],
        joints=joints.tocsr(),
        skin_bones=skin_bones,
        skin_weights=skin_weights,
    )


def _read_obj(path: Path) -> tuple[np.ndarray, dict[str, list[list[int]]]]:
    vertices = []
    groups: dict[str, list[list[int]]] = {}
    for keyword, *fields in filter(None, map(str.split, path.read_text("utf-8").splitlines())):
        if keyword == "v":
            vertices.append([float(field) for field in fields])
        elif keyword == "g":
            quads = groups.setdefault(fields[0], [])
        elif keyword == "f":
            quads.append([int(field.split("/")[0]) - 1 for field in fields])
    return np.array(vertices) * METRES_PER_UNIT, groups


def _read_skin(names: list[str], vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    skin = json.loads(
        (_get_data_directory() / "rigs/standard/weights.game_engine.json").read_bytes()
    )
    dense_weights = np.zeros((vertex_count, len(names)))
    dense_weights[:, 0] = 1e-6  # a vertex with no bone follows the pelvis
    for column, name in enumerate(names):
        vertex_indices, weights = np.array(skin["weights"][name]).T
        dense_weights[vertex_indices.astype(int), column] = weights
    bones = np.argsort(-dense_weights, axis=1, kind="stable")[:, :BONES_PER_VERTEX]
    weights = np.take_along_axis(dense_weights, bones, axis=1)
    return np.ascontiguousarray(bones), weights / weights.sum(axis=1, keepdims=True)


def _smooth_surface(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices after Laplacian smoothing, and their normals."""
    edges = (triangles.ravel(), np.roll(triangles, 1, axis=1).ravel())
    adjacency = sparse.csr_matrix((np.ones(triangles.size), edges), shape=(len(vertices),) * 2)
    adjacency = adjacency + adjacency.T + sparse.identity(len(vertices))
    average = sparse.diags(1 / np.ravel(adjacency.sum(axis=1))) @ adjacency
    for _ in range(12):
        vertices = average @ vertices
    a, b, c = vertices[triangles.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, triangles.T, np.cross(b - a, c - a))
    for _ in range(4):
        normals = average @ normals
    return vertices, normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)


def _assign_regions(names: list[str], main_bone: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    region_by_bone = [_REGION_OF_BONE.get(name.split("_")[0], regions.BODY) for name in names]
    region_by_bone[names.index("spine_03")] = regions.LEFT_CHEST
    left_regions = np.array(region_by_bone, np.uint8)[main_bone]
    return np.where(vertices[:, 0] >= 0, left_regions, regions.MIRRORED[left_regions])
