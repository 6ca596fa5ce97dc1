"""Objects that resemble a torso, legs or a lying body. Each stands on y = 0 and faces +z."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinect_rf.synth import furniture
from kinect_rf.synth.geometry import (
    BALL,
    BOX,
    CONE,
    CUSHION,
    CYLINDER,
    Mesh,
    Vector3,
    X,
    Y,
    create_euler_rotation,
    create_lathe_mesh,
    create_solid,
    merge_meshes,
    triangulate_quads,
)

type ObjectFactory = Callable[[np.random.Generator], Mesh]

_LATITUDES = np.linspace(0, np.pi, 12)
_SPHERE = create_lathe_mesh(np.sin(_LATITUDES), -np.cos(_LATITUDES), 16)


def _sample_waves(
    rng: np.random.Generator, points: np.ndarray, frequency: float | Vector3
) -> np.ndarray:
    """Evaluate a random smooth field with a standard deviation of about 1 at (n, 3) `points`."""
    wave_vectors = rng.normal(0, frequency, (6, 3))
    return np.sin(points @ wave_vectors.T + rng.uniform(0, 7, 6)).sum(axis=1) / 3**0.5


def create_blob(
    rng: np.random.Generator, size: Vector3, centre: Vector3, tilt_deg: float = 15
) -> Mesh:
    """Create an irregular superellipsoid with the given `size` and `centre` in metres."""
    vertices = np.sign(_SPHERE.vertices) * np.abs(2 * _SPHERE.vertices) ** rng.uniform(0.5, 1) / 2
    radii = 1 + rng.uniform(0.02, 0.17) * _sample_waves(rng, vertices, rng.uniform(3, 9))
    shape = replace(_SPHERE, vertices=vertices * radii[:, None])
    return create_solid(shape, size, centre, create_euler_rotation(*rng.normal(0, tilt_deg, 3)))


def _create_grid(width_m: float, length_m: float, column_count: int, row_count: int) -> Mesh:
    """Create a horizontal sheet that is centred on the origin."""
    z, x = np.mgrid[-0.5 : 0.5 : row_count * 1j, -0.5 : 0.5 : column_count * 1j].reshape(2, -1)
    corners = np.arange(len(x)).reshape(row_count, column_count)[:-1, :-1].reshape(-1, 1)
    triangles = triangulate_quads(corners + [0, 1, column_count + 1, column_count])
    vertices = np.column_stack([x * width_m, 0 * x, z * length_m])
    return Mesh(vertices, triangles, np.zeros(len(triangles), np.uint8))


def _create_cloth_tube(
    rng: np.random.Generator, size: Vector3, top: Vector3, roll_deg: float = 0
) -> Mesh:
    """Create a tube with sloping shoulders and vertical folds that hangs from `top`."""
    hem = rng.uniform(0.75, 1.2)
    radii = np.array([0, *np.linspace(hem, 1, 6), 0.85, 0.25, 0])
    tube = create_lathe_mesh(radii, np.array([-2, *np.linspace(-2, -0.3, 6), -0.16, 0, 0]), 20)
    vertices = tube.vertices * size
    vertices[:, 2] += rng.uniform(0.004, 0.02) * _sample_waves(rng, vertices, (30, 4, 10))
    vertices[:, 0] += 0.01 * _sample_waves(rng, vertices, 6)
    return replace(tube, vertices=vertices).transform(
        create_euler_rotation(0, 0, roll_deg), np.array(top)
    )


def _create_coat(rng: np.random.Generator, top_m: float) -> Mesh:
    width, length, thickness = rng.uniform((0.3, 0.55, 0.06), (0.55, 1.2, 0.22))
    meshes = [_create_cloth_tube(rng, (width, min(length, top_m), thickness), (0, top_m, 0))]
    if rng.random() < 0.7:
        for sign in (-1, 1):
            size = rng.uniform((0.09, 0.5, 0.03), (0.15, 0.66, 0.08))
            top = (sign * width * 0.45, top_m - 0.08, rng.normal(0, 0.03))
            meshes.append(_create_cloth_tube(rng, size, top, sign * rng.uniform(-3, 8)))
    if rng.random() < 0.25:  # a hood
        meshes.append(create_blob(rng, (0.22, 0.2, 0.1), (0, top_m - 0.03, 0)))
    return merge_meshes(meshes)


def _create_trousers(rng: np.random.Generator, top_m: float) -> Mesh:
    size = rng.uniform((0.16, 0.8, 0.02), (0.23, 1.05, 0.06))
    legs = [
        _create_cloth_tube(rng, size, (sign * 0.09, top_m, 0), sign * rng.uniform(0, 4))
        for sign in (-1, 1)
    ]
    return merge_meshes([*legs, create_solid(CUSHION, (0.38, 0.28, size[2]), (0, top_m - 0.13, 0))])


def create_hanging_garment(rng: np.random.Generator) -> Mesh:
    """Create a coat or trousers on a hanger, often against a door."""
    top_m = rng.uniform(1.15, 1.95)
    meshes = [(_create_coat if rng.random() < 0.65 else _create_trousers)(rng, top_m)]
    if rng.random() < 0.55:
        meshes.append(create_solid(BOX, (rng.uniform(0.7, 1.6), 2.1, 0.04), (0, 1.05, -0.08)))
    return merge_meshes(meshes)


def create_clothes_rack(rng: np.random.Generator) -> Mesh:
    """Create a rail with 2 to 7 garments."""
    width, height = rng.uniform((0.7, 1.3), (1.6, 1.9))
    meshes = [create_solid(BOX, (width, 0.03, 0.03), (0, height, 0))]
    meshes += [
        create_solid(BOX, (0.03, height, 0.03), (x * width, height / 2, 0)) for x in (-0.5, 0.5)
    ]
    yaw_deg = rng.choice([0, 90], p=[0.3, 0.7])
    for x in rng.uniform(-0.42, 0.42, rng.integers(2, 8)):
        garment = (_create_coat if rng.random() < 0.75 else _create_trousers)(rng, height - 0.06)
        meshes.append(
            garment.transform(create_euler_rotation(0, rng.normal(yaw_deg, 15), 0), x * width * X)
        )
    return merge_meshes(meshes)


def create_coat_stand(rng: np.random.Generator) -> Mesh:
    """Create a pole with coats and sometimes a hat."""
    height = rng.uniform(1.5, 1.9)
    meshes = [
        create_solid(CYLINDER, (0.04, height, 0.04), (0, height / 2, 0)),
        create_solid(CONE, (0.4, 0.05, 0.4), (0, 0.025, 0)),
    ]
    for yaw_deg in rng.uniform(0, 360, rng.integers(1, 4)):
        rotation = create_euler_rotation(0, yaw_deg, 0)
        coat = _create_coat(rng, height - rng.uniform(0.05, 0.3))
        meshes.append(coat.transform(rotation * (rng.uniform(0.6, 1), 1, 1), 0.1 * rotation[:, 2]))
    if rng.random() < 0.3:
        meshes.append(create_blob(rng, (0.26, 0.12, 0.26), (0, height, 0)))
    return merge_meshes(meshes)


def create_office_chair(rng: np.random.Generator) -> Mesh:
    """Create a swivel chair, sometimes with a coat on its backrest or a bag on its seat."""
    seat_m, width, back_m = rng.uniform((0.42, 0.4, 0.35), (0.56, 0.56, 0.8))
    meshes = [
        create_solid(CYLINDER, (0.06, seat_m, 0.06), (0, seat_m / 2, 0)),
        create_solid(CUSHION, (width, 0.1, 0.48), (0, seat_m, 0)),
        create_blob(rng, (width, back_m, 0.1), (0, seat_m + 0.08 + back_m / 2, -0.26), 4),
    ]
    for yaw_deg in range(0, 360, 72):
        rotation = create_euler_rotation(0, yaw_deg, 0)
        meshes.append(create_solid(BOX, (0.04, 0.04, 0.32), rotation @ (0, 0.07, 0.16), rotation))
    if rng.random() < 0.6:
        for x in (-width / 2 - 0.04, width / 2 + 0.04):
            meshes.append(create_solid(CUSHION, (0.07, 0.05, 0.32), (x, seat_m + 0.23, 0)))
            meshes.append(create_solid(BOX, (0.03, 0.23, 0.05), (x, seat_m + 0.11, -0.05)))
    if rng.random() < 0.3:
        meshes.append(create_solid(CUSHION, (0.26, 0.17, 0.08), (0, seat_m + back_m + 0.2, -0.28)))
    if rng.random() < 0.4:
        coat = _create_coat(rng, seat_m + back_m + 0.15)
        meshes.append(coat.transform(np.diag([1.1, 1, 1.3]), np.array([0, 0, -0.27])))
    if rng.random() < 0.25:
        meshes.append(create_blob(rng, rng.uniform(0.2, 0.45, 3), (0, seat_m + 0.2, -0.05)))
    return merge_meshes(meshes)


def create_primitive_stack(rng: np.random.Generator) -> Mesh:
    """Create a stack of primitives with the proportions of a tailor's dummy."""
    base_m, width, height = rng.uniform((0.1, 0.25, 0.35), (1.0, 0.55, 0.8))
    diameter, top_size = rng.uniform(0.03, 0.16), rng.uniform(0.12, 0.32, 3)
    trunk_shape, top_shape = (furniture.SHAPES[index] for index in rng.integers(6, size=2))
    meshes = [
        create_solid(CYLINDER, (diameter, base_m, diameter), (x * width, base_m / 2, 0))
        for x in ((0,) if rng.random() < 0.6 else (-0.35, 0.35))
    ]
    size = (width, height, rng.uniform(0.15, 0.4))
    meshes.append(create_solid(trunk_shape, size, (0, base_m + height / 2, 0)))
    if rng.random() < 0.7:
        centre = (rng.normal(0, 0.05), base_m + height + top_size[1] / 2, 0)
        meshes.append(create_solid(top_shape, top_size, centre))
    return merge_meshes(meshes)


def create_curtain(rng: np.random.Generator) -> Mesh:
    """Create a vertical sheet with folds."""
    width, height = rng.uniform((0.3, 1.4), (2.0, 2.5))
    sheet = _create_grid(width, height, 48, 5)
    sheet.vertices[:, 1] = rng.uniform(0.015, 0.06) * _sample_waves(rng, sheet.vertices, (25, 0, 1))
    return sheet.transform(create_euler_rotation(90, 0, 0), (height / 2 + rng.uniform(0, 0.4)) * Y)


def create_bed(rng: np.random.Generator, height_m: float = 0.5, is_occupied: bool = False) -> Mesh:
    """Create a bed along z whose mattress is at `height_m`; the duvet is flat if `is_occupied`."""
    width = rng.uniform(0.9, 1.8)
    duvet = _create_grid(width, rng.uniform(1.2, 2.0), 22, 28)
    amplitude_m = rng.uniform(0.003, 0.015) if is_occupied else rng.uniform(0.02, 0.1)
    folds = np.abs(_sample_waves(rng, duvet.vertices, rng.uniform(4, 10)))
    border_m = width / 2 - np.abs(duvet.vertices[:, 0])
    duvet.vertices[:, 1] = height_m + amplitude_m * folds * np.minimum(border_m / 0.15, 1)
    meshes = [
        duvet,
        create_solid(BOX, (width, height_m - 0.01, 2.1), (0, height_m / 2, 0)),
        create_solid(BOX, (width, rng.uniform(0.4, 1.3), 0.05), (0, 0.5, -1.07)),
    ]
    for x in rng.uniform(-0.25, 0.25, rng.integers(3)):
        centre = (x * width, height_m + (0 if is_occupied else 0.08), -0.8)
        meshes.append(create_blob(rng, (0.6, 0.15, 0.4), centre, 6))
    if not is_occupied and rng.random() < 0.5:  # a rolled duvet
        size = rng.uniform((0.3, 0.15, 0.7), (0.6, 0.35, 1.6))
        meshes.append(create_blob(rng, size, (rng.normal(0, 0.15), height_m + 0.08, 0.1), 8))
    return merge_meshes(meshes)


def create_bag_pile(rng: np.random.Generator) -> Mesh:
    """Create 1 to 5 bags, pillows, beanbags or heaps of laundry."""
    meshes = []
    for x, z in rng.normal(0, 0.3, (rng.integers(1, 6), 2)):
        size = rng.uniform(0.25, 1, 3) * rng.uniform(0.4, 1.1)
        meshes.append(create_blob(rng, size, (x, size[1] * rng.uniform(0.3, 0.7), z), 25))
    return merge_meshes(meshes)


def create_plush_toy(rng: np.random.Generator) -> Mesh:
    """Create a seated toy animal, 0.25 to 0.75 m high, on the floor or on a box."""
    meshes = [
        create_blob(rng, (0.55, 0.6, 0.45), (0, 0.3, 0)),
        create_blob(rng, (0.48, 0.42, 0.42), (0, 0.76, 0.03)),
    ]
    for sign in (-1, 1):
        meshes += [
            create_solid(BALL, (0.16, 0.16, 0.08), (sign * 0.19, 0.97, 0)),
            create_solid(
                BALL,
                (0.17, 0.4, 0.17),
                (sign * 0.32, 0.42, 0.1),
                create_euler_rotation(-30, 0, sign * 40),
            ),
            create_solid(
                BALL,
                (0.2, 0.2, 0.45),
                (sign * 0.22, 0.1, 0.3),
                create_euler_rotation(0, sign * 25, 0),
            ),
        ]
    base_m = float(rng.choice([0.01, rng.uniform(0.3, 0.9)]))
    toy = merge_meshes(meshes).transform(np.eye(3) * rng.uniform(0.25, 0.75), base_m * Y)
    return merge_meshes([toy, create_solid(BOX, (0.6, base_m, 0.5), (0, base_m / 2, 0))])


def create_pipes(rng: np.random.Generator) -> Mesh:
    """Create 1 to 4 pipes, rolled carpets or thick table legs."""
    diameter, height, spacing = rng.uniform((0.05, 0.5, 0.15), (0.22, 2.6, 0.5))
    count, shape = rng.choice([1, 2, 2, 2, 3, 4]), (CYLINDER, CYLINDER, BOX, CONE)[rng.integers(4)]
    meshes = [
        create_solid(
            shape,
            (diameter, height, diameter),
            (x, height / 2, 0),
            create_euler_rotation(*rng.normal(0, 3, 3)),
        )
        for x in (np.arange(count) - (count - 1) / 2) * spacing
    ]
    if height < 1.3:
        size = rng.uniform((count * spacing, 0.03, 0.2), (count * spacing + 0.6, 0.3, 0.8))
        meshes.append(create_solid(BOX, size, (0, height, 0)))
    return merge_meshes(meshes)


def create_bin(rng: np.random.Generator) -> Mesh:
    """Create a bin, a barrel or a water dispenser."""
    diameter, height = rng.uniform((0.22, 0.3), (0.6, 1.15))
    shape = (CYLINDER, CONE, CUSHION)[rng.integers(3)]
    meshes = [
        create_solid(
            shape,
            (diameter, height, diameter),
            (0, height / 2, 0),
            create_euler_rotation(180, 0, 0),
        )
    ]
    if rng.random() < 0.5:
        meshes.append(create_blob(rng, rng.uniform(0.5, 1, 3) * diameter, (0, height + 0.08, 0)))
    return merge_meshes(meshes)


def create_stairs(rng: np.random.Generator) -> Mesh:
    """Create a flight of stairs with a balustrade."""
    width, rise, run = rng.uniform((0.7, 0.15, 0.24), (1.4, 0.2, 0.3))
    meshes = []
    for step in range(rng.integers(3, 12)):
        top_m, z = (step + 1) * rise, -step * run
        meshes.append(create_solid(BOX, (width, top_m, run), (0, top_m / 2, z)))
        meshes.append(create_solid(BOX, (0.04, 0.9, 0.04), (width / 2, top_m + 0.45, z)))
    return merge_meshes(meshes)


def create_cluttered_desk(rng: np.random.Generator) -> Mesh:
    """Create a desk with equipment, irregular objects and an articulated lamp."""
    height_m = rng.uniform(0.65, 0.9)
    meshes = furniture.create_workplace(rng, height_m)
    for x, z in rng.uniform((-0.6, -0.3), (0.6, 0.3), (rng.integers(1, 6), 2)):
        size = rng.uniform(0.2, 1, 3) * rng.uniform(0.12, 0.5)
        meshes.append(create_blob(rng, size, (x, height_m + size[1] / 2, z), 25))
    if rng.random() < 0.4:
        position = np.array([rng.uniform(-0.6, 0.6), height_m, -0.2])
        for tilt_deg in (15, 60):
            rotation, diameter = (
                create_euler_rotation(*rng.normal(0, tilt_deg, 3)),
                rng.uniform(0.02, 0.07),
            )
            centre = position + 0.17 * rotation[:, 1]
            meshes.append(create_solid(CYLINDER, (diameter, 0.34, diameter), centre, rotation))
            position = position + 0.34 * rotation[:, 1]
        meshes.append(furniture.create_clutter_object(rng, position, 0.22))
    return merge_meshes(meshes)


DISTRACTOR_WEIGHTS: dict[ObjectFactory, float] = {
    create_hanging_garment: 0.11,
    create_clothes_rack: 0.06,
    create_coat_stand: 0.06,
    create_office_chair: 0.15,
    create_primitive_stack: 0.08,
    create_curtain: 0.05,
    create_bed: 0.05,
    create_bag_pile: 0.12,
    create_plush_toy: 0.04,
    create_pipes: 0.08,
    create_bin: 0.06,
    create_stairs: 0.02,
    create_cluttered_desk: 0.12,
}
