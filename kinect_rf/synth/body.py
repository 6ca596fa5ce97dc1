"""Sample a body in the rest pose: shape, clothing, hair and accessories."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from kinect_rf import regions
from kinect_rf.synth import makehuman
from kinect_rf.synth.geometry import BALL, CUSHION, HAIR_FLAG, Mesh, create_solid

ADULT_HEIGHT_M = 1.72


@dataclass(frozen=True)
class Body:
    """A body in the rest pose, in metres."""

    mesh: Mesh
    joints: np.ndarray  # (bones, 3)
    skull: np.ndarray  # (3,): the skull centre
    accessories: list[tuple[str, Mesh]]  # rigid meshes, each with its parent bone
    scale: float  # height divided by ADULT_HEIGHT_M
    vertex_indices: np.ndarray | None = None  # if set, `mesh.triangles` index this vertex subset


@functools.cache
def _compute_zone_weights() -> dict[str, np.ndarray]:
    """Return the (n,) weight of each vertex in each clothing zone."""
    template = makehuman.load_template()
    head = template.sum_bone_weights("head")
    skull = template.vertices[_select_skull_vertices()]
    _, up, forward = (template.vertices - (skull.min(axis=0) + skull.max(axis=0)) / 2).T
    return {
        "trunk": template.sum_bone_weights("spine", "clavicle", "pelvis"),
        "waist": template.sum_bone_weights("spine_01", "spine_02")
        + template.sum_bone_weights("pelvis") / 2,
        "upper_arm": template.sum_bone_weights("upperarm"),
        "forearm": template.sum_bone_weights("lowerarm"),
        "collar": template.sum_bone_weights("neck"),
        "legs": template.sum_bone_weights("thigh", "calf"),
        "shoes": template.sum_bone_weights("foot", "ball"),
        "hands": template.sum_bone_weights("hand", "thumb", "index", "middle", "ring", "pinky"),
        "scalp": head * np.clip((up - 0.8 * forward + 0.04) / 0.04, 0, 1),
        "head": head,
    }


@functools.cache
def _select_skull_vertices() -> np.ndarray:
    template = makehuman.load_template()
    skin = np.unique(template.surfaces["body"])
    return skin[template.regions[skin] == regions.HEAD]


def sample_body(rng: np.random.Generator) -> Body:
    """Sample an adult or a child, with clothing, hair and accessories."""
    template, zone_weights = makehuman.load_template(), _compute_zone_weights()
    is_child = rng.random() < 0.08
    is_female = rng.random() < 0.42
    vertices = template.vertices + _sample_morph_offsets(
        rng, "female" if is_female else "male", is_child
    )
    height_m = rng.uniform(1.1, 1.5) if is_child else rng.normal(1.65 if is_female else 1.77, 0.075)
    vertices *= height_m / np.ptp(vertices[: template.surfaces["body"].max(), 1])
    vertices *= rng.uniform(0.95, 1.07), 1, rng.uniform(0.95, 1.07)
    joints = template.joints @ vertices
    vertices += (vertices - joints[template.bones["head"]]) * (
        zone_weights["head"][:, None] * rng.uniform(-0.05, 0.1, 3)
    )
    head = vertices[_select_skull_vertices()]
    eye_y = vertices[template.surfaces["helper-l-eye"], 1].mean()
    cranium = head[head[:, 1] > eye_y].T.copy()
    skull = cranium.min(axis=1) + np.ptp(cranium, axis=1) * (0.5, 0.22, 0.47)

    surfaces = ["body", "helper-l-eye", "helper-r-eye"]
    if rng.random() < (0.5 if is_female else 0.05):
        surfaces.append("helper-hair")
    if rng.random() < (0.2 if is_female else 0.04):
        surfaces.append("helper-skirt")
    triangles = np.concatenate([template.surfaces[name] for name in surfaces])
    vertex_regions = template.regions.copy()
    vertex_regions[(vertex_regions == regions.HEAD) & (vertices[:, 1] < head[:, 1].min())] = (
        regions.NECK
    )  # hair
    mesh = Mesh(_add_clothing(rng, vertices), triangles, vertex_regions[triangles[:, 0]])
    chest = joints[template.bones["spine_03"]]
    return Body(
        mesh, joints, skull, _sample_accessories(rng, skull, chest), height_m / ADULT_HEIGHT_M
    )


def _sample_morph_offsets(rng: np.random.Generator, sex: str, is_child: bool) -> np.ndarray:
    age = "child" if is_child else rng.choice(["young", "old"], p=[0.8, 0.2])
    fractions = rng.dirichlet([0.6] * 3)
    target_weights = {
        f"{origin}-{sex}-{age}": weight_fraction
        for origin, weight_fraction in zip(
            ("african", "asian", "caucasian"), fractions, strict=True
        )
    }
    muscle, weight = rng.choice(["min", "max"]), rng.choice(["min", "max"], p=[0.4, 0.6])
    target_weights[f"universal-{sex}-{age}-{muscle}muscle-{weight}weight"] = rng.uniform(0, 0.7)
    target_weights[f"universal-{sex}-{age}-averagemuscle-{weight}weight"] = rng.uniform(0, 0.8)
    offsets = [
        np.float32(weight_fraction) * makehuman.load_target(f"macrodetails/{name}")
        for name, weight_fraction in target_weights.items()
    ]
    return sum(offsets[1:], offsets[0])


def _add_clothing(rng: np.random.Generator, vertices: np.ndarray) -> np.ndarray:
    """Displace `vertices` along their normals by the thickness of clothing, hair and creases."""
    template, zone_weights = makehuman.load_template(), _compute_zone_weights()
    has_coat = rng.random() < 0.25
    top_m = rng.uniform(0.02, 0.05) if has_coat else rng.uniform(0.003, 0.022)
    sleeve_m = top_m * rng.uniform(0.5, 0.9)
    thickness_m = {
        "trunk": top_m,
        "waist": rng.uniform(0, 0.03),  # loose fabric below the chest
        "upper_arm": sleeve_m,
        "forearm": sleeve_m * 0.8 if has_coat or rng.random() < 0.6 else 0,
        "collar": top_m * rng.uniform(0, 1.1 if has_coat else 0.5),
        "legs": rng.uniform(0.004, 0.028),
        "shoes": 0.012,
        "hands": rng.uniform(0, 0.005),
        "scalp": rng.triangular(0, 0.01, 0.035),
    }
    cloth_m = sum(
        zone_weights[zone] * zone_thickness_m for zone, zone_thickness_m in thickness_m.items()
    )
    phases = vertices.astype(np.float32) @ rng.normal(0, 22, (3, 5)).astype(np.float32)
    creases = np.sin(phases + rng.uniform(0, 7, 5).astype(np.float32)) @ rng.uniform(0, 0.3, 5)
    smoothing_weights = np.clip(
        zone_weights["trunk"] + zone_weights["legs"] + zone_weights["shoes"], 0, 1
    ) * rng.uniform(0.4, 1)
    return (
        vertices
        + template.smoothing * smoothing_weights[:, None]
        + template.normals * (cloth_m + np.minimum(cloth_m, 0.015) * creases)[:, None]
    )


def _sample_accessories(
    rng: np.random.Generator, skull: np.ndarray, chest: np.ndarray
) -> list[tuple[str, Mesh]]:
    size = rng.uniform(0.8, 1.2, 3)
    neck = skull - (0, 0.19, 0.08)
    candidates = [  # probability, bone, shape, size, centre, region
        (0.07, "spine_03", CUSHION, (0.3, 0.42, 0.18), chest - (0, -0.03, 0.2), regions.BODY),
        (0.12, "spine_03", BALL, (0.26, 0.15, 0.17), neck, regions.NECK),  # hood, scarf
        (0.05, "head", BALL, (0.09, 0.09, 0.1), skull + (0, 0.01, -0.11), regions.HEAD),  # bun
        (0.04, "head", BALL, (0.17, 0.02, 0.2), skull + (0, 0.015, 0.09), regions.HEAD),  # cap
        (0.07, "head", BALL, (0.2, 0.23, 0.2), skull - (0, 0.025, 0.025), regions.HEAD),  # bob
    ]
    return [
        (bone, create_solid(shape, size * extent, centre, region=region))
        for probability, bone, shape, extent, centre, region in candidates
        if rng.random() < probability
    ]


def simplify_body(body: Body, cell_size_m: float) -> Body:
    """Return `body` decimated by vertex clustering, with HAIR_FLAG on the regions of its hair."""
    triangles = _cluster_vertices(cell_size_m)[body.mesh.triangles]
    keep_mask = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    triangles, triangle_regions = triangles[keep_mask], body.mesh.regions[keep_mask]
    is_hair = _compute_zone_weights()["scalp"] > 0.5
    is_hair[makehuman.load_template().surfaces["helper-hair"]] = True
    triangle_regions[is_hair[triangles[:, 0]]] |= HAIR_FLAG
    is_used = np.bincount(triangles.ravel()) > 0
    triangles = (np.cumsum(is_used, dtype=np.int32) - 1)[triangles]
    return replace(
        body,
        mesh=Mesh(body.mesh.vertices.astype(np.float32), triangles, triangle_regions),
        accessories=[
            (bone, replace(mesh, regions=mesh.regions | HAIR_FLAG) if bone == "head" else mesh)
            for bone, mesh in body.accessories
        ],
        vertex_indices=np.flatnonzero(is_used),
    )


@functools.cache
def _cluster_vertices(cell_size_m: float) -> np.ndarray:
    """Map each template vertex to one vertex of the same grid cell, bone and normal octant."""
    template = makehuman.load_template()
    is_hand = _compute_zone_weights()["hands"] > 0.5
    cells = np.floor(template.vertices / np.where(is_hand, 0.7, 1)[:, None] / cell_size_m)
    is_skin = np.arange(len(cells)) <= template.surfaces["body"].max()
    octants = (template.normals > 0) & is_hand[:, None]
    keys = np.column_stack([cells, template.skin_bones[:, 0], is_skin, octants]).astype(int)
    _, first_indices, clusters = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first_indices[clusters.ravel()]
