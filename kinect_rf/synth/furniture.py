"""Furniture meshes. Each stands on y = 0 at the origin and faces +z; lengths are in metres."""

from collections.abc import Callable

import numpy as np

from kinect_rf.synth.geometry import (
    BALL,
    BOX,
    CONE,
    CUSHION,
    CYLINDER,
    Mesh,
    create_euler_rotation,
    create_solid,
    merge_meshes,
)

SHAPES = (BOX, BOX, CYLINDER, BALL, CUSHION, CONE)


def create_clutter_object(rng: np.random.Generator, centre: np.ndarray, max_size_m: float) -> Mesh:
    """Create a randomly rotated primitive at `centre`, at most `max_size_m` along each axis."""
    size = rng.uniform(0.15, 1, 3) * max_size_m
    return create_solid(
        SHAPES[rng.integers(len(SHAPES))],
        size,
        centre,
        create_euler_rotation(*rng.uniform(0, 360, 3)),
    )


def create_legs(width: float, height: float, depth: float) -> list[Mesh]:
    """Create the four legs of a table or a chair of the given dimensions."""
    return [
        create_solid(BOX, (0.04, height, 0.04), (x * width, height / 2, z * depth))
        for x in (-0.45, 0.45)
        for z in (-0.45, 0.45)
    ]


def create_surface_objects(
    rng: np.random.Generator, width: float, height: float, depth: float, max_count: int
) -> list[Mesh]:
    """Create up to `max_count` objects on a `width` by `depth` surface at `height`."""
    objects = []
    for _ in range(rng.integers(max_count + 1)):
        x, z = rng.uniform(-0.45, 0.45, 2) * (width, depth)
        size = rng.uniform(0.05, 0.32, 3)
        stand_height_m = 0.0
        if rng.random() < 0.2:  # a screen or a lamp, on a stand
            size, stand_height_m = (
                rng.uniform((0.15, 0.15, 0.03), (0.55, 0.38, 0.2)),
                rng.uniform(0.05, 0.3),
            )
            objects.append(
                create_solid(BOX, (0.05, stand_height_m, 0.05), (x, height + stand_height_m / 2, z))
            )
        shape, centre = (
            SHAPES[rng.integers(len(SHAPES))],
            (x, height + stand_height_m + size[1] / 2, z),
        )
        objects.append(
            create_solid(shape, size, centre, create_euler_rotation(0, rng.normal(0, 40), 0))
        )
    return objects


def create_table(rng: np.random.Generator) -> Mesh:
    """Create a table with objects on it."""
    width, height, depth = rng.uniform((0.6, 0.55, 0.5), (2.2, 1.0, 1.0))
    top = create_solid(
        CYLINDER if rng.random() < 0.15 else BOX, (width, 0.04, depth), (0, height, 0)
    )
    return merge_meshes(
        [
            top,
            *create_legs(width, height, depth),
            *create_surface_objects(rng, width, height, depth, 7),
        ]
    )


def create_workplace(rng: np.random.Generator, height: float) -> list[Mesh]:
    """Create a desk of the given `height`, with equipment and sometimes a chair."""
    width, depth = rng.uniform((1.2, 0.6), (1.7, 0.9))
    top = create_solid(BOX, (width, rng.uniform(0.03, 0.14), depth), (0, height - 0.03, 0))
    meshes = [
        merge_meshes(
            [
                top,
                *create_legs(width, height, depth),
                *create_surface_objects(rng, width, height, depth, 4),
            ]
        )
    ]
    for base_y in (height, height, 0):
        size = rng.uniform((0.1, 0.15, 0.08), (0.3, 0.45, 0.4)) * (1 if base_y else 1.5)
        x, z = rng.uniform(-0.45, 0.45, 2) * (width, depth)
        meshes.append(
            create_solid(
                BOX,
                size,
                (x, base_y + size[1] / 2, z),
                create_euler_rotation(0, rng.normal(0, 25), 0),
            )
        )
    if rng.random() < 0.5:
        position = np.array([rng.uniform(-0.4, 0.4), 0, rng.choice([-0.5, 0.5])])
        meshes.append(
            create_chair(rng).transform(create_euler_rotation(0, rng.uniform(0, 360), 0), position)
        )
    return meshes


def create_chair(rng: np.random.Generator, seat_m: float = 0.45) -> Mesh:
    """Create a chair whose seat is at the height `seat_m`."""
    width, backrest_height = rng.uniform(0.38, 0.56), rng.uniform(0.3, 0.75)
    shape = CUSHION if rng.random() < 0.6 else BOX
    recline = create_euler_rotation(rng.uniform(-15, 0), 0, 0)
    thickness, gap = rng.uniform(0.03, 0.14), rng.uniform(0, 0.15)
    meshes = [
        create_solid(shape, (width, 0.07, 0.46), (0, seat_m - 0.035, 0)),
        create_solid(
            shape,
            (width, backrest_height - gap, thickness),
            (0, seat_m + (backrest_height + gap) / 2, -0.3),
            recline,
        ),
        *create_legs(width, seat_m, 0.46),
    ]
    if rng.random() < 0.3:
        size = rng.uniform((0.18, 0.12, 0.06), (0.32, 0.22, 0.12))
        meshes.append(create_solid(CUSHION, size, (0, seat_m + backrest_height + 0.1, -0.35)))
    if rng.random() < 0.4:
        armrest_offsets = (-width / 2 - 0.03, width / 2 + 0.03)
        meshes += [
            create_solid(shape, (0.06, 0.05, 0.36), (x, seat_m + 0.2, 0)) for x in armrest_offsets
        ]
    return merge_meshes(meshes)


def create_sofa(rng: np.random.Generator, seat_m: float = 0.42) -> Mesh:
    """Create a sofa whose seat is at the height `seat_m`."""
    width, backrest_height = rng.uniform(0.9, 2.2), rng.uniform(0.35, 0.6)
    meshes = [
        create_solid(BOX, (width, seat_m, 0.6), (0, seat_m / 2, -0.03)),
        create_solid(
            CUSHION,
            (width, backrest_height + 0.2, 0.25),
            (0, seat_m + backrest_height / 2 - 0.1, -0.38),
        ),
        *(create_solid(CUSHION, (0.2, 0.65, 0.75), (x * width, 0.32, -0.1)) for x in (-0.5, 0.5)),
    ]
    for x in rng.uniform(-0.4, 0.4, rng.integers(3)):
        meshes.append(create_clutter_object(rng, np.array([x * width, seat_m + 0.15, -0.2]), 0.45))
    return merge_meshes(meshes)


def create_shelves(rng: np.random.Generator) -> Mesh:
    """Create a shelving unit with objects on it."""
    width, height, depth = rng.uniform((0.5, 0.9, 0.25), (1.8, 2.2, 0.45))
    meshes = [
        create_solid(BOX, (0.03, height, depth), (x * width, height / 2, 0)) for x in (-0.5, 0.5)
    ]
    for shelf_y in np.arange(height, 0.2, -rng.uniform(0.35, 0.6)):
        meshes.append(create_solid(BOX, (width, 0.03, depth), (0, shelf_y, 0)))
        meshes += create_surface_objects(rng, width, shelf_y, depth / 2, 3)
    return merge_meshes(meshes)


def create_cabinet(rng: np.random.Generator) -> Mesh:
    """Create a cabinet with objects on it."""
    width, height, depth = rng.uniform((0.3, 0.4, 0.1), (1.5, 2.0, 0.7))
    housing = create_solid(BOX, (width, height, depth), (0, height / 2, 0))
    return merge_meshes([housing, *create_surface_objects(rng, width, height, depth, 4)])


def create_lamp(rng: np.random.Generator) -> Mesh:
    """Create a floor lamp, a fan or a pendant lamp."""
    height, diameter = rng.uniform(0.9, 2.1), rng.uniform(0.02, 0.09)
    shade = create_solid(SHAPES[rng.integers(2, 6)], rng.uniform(0.13, 0.4, 3), (0, height, 0))
    pole_y = height * (1.5 if rng.random() < 0.3 else 0.5)
    return merge_meshes(
        [shade, create_solid(CYLINDER, (diameter, height, diameter), (0, pole_y, 0))]
    )


def create_plant(rng: np.random.Generator) -> Mesh:
    """Create a potted plant."""
    height, foliage_sigma_m = rng.uniform(0.6, 1.7), rng.uniform(0.08, 0.25)
    meshes = [
        create_solid(CYLINDER, (0.3, 0.35, 0.3), (0, 0.175, 0)),
        create_solid(CYLINDER, (0.03, height, 0.03), (0, height / 2, 0)),
    ]
    for centre in rng.normal(
        (0, height, 0), (foliage_sigma_m, 1.5 * foliage_sigma_m, foliage_sigma_m), (16, 3)
    ):
        size = rng.uniform((0.05, 0.01, 0.1), (0.16, 0.03, 0.35))
        meshes.append(
            create_solid(BOX, size, centre, create_euler_rotation(*rng.uniform(0, 360, 3)))
        )
    return merge_meshes(meshes)


def create_pillar(position: np.ndarray, width_m: float = 0.45) -> Mesh:
    """Create a square pillar, 4 m high, that stands at the (3,) floor `position`."""
    return create_solid(BOX, (width_m, 4, width_m), position + (0, 2, 0))


def create_pile(rng: np.random.Generator) -> Mesh:
    """Create a vertical pile of primitives."""
    height = rng.uniform(0.4, 1.8)
    centres = rng.normal(0, 0.12, (rng.integers(3, 9), 3))
    centres[:, 1] = np.linspace(0.15, height, len(centres))
    return merge_meshes(
        [create_clutter_object(rng, centre, rng.uniform(0.25, 0.8)) for centre in centres]
    )


FURNITURE_WEIGHTS: dict[Callable[[np.random.Generator], Mesh], float] = {
    create_table: 0.22,
    create_chair: 0.22,
    create_sofa: 0.05,
    create_shelves: 0.09,
    create_cabinet: 0.13,
    create_lamp: 0.1,
    create_plant: 0.06,
    create_pile: 0.13,
}
