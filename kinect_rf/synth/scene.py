"""A camera, people and a room. The camera is above the origin and looks along -z."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.synth import furniture
from kinect_rf.synth.body import sample_body
from kinect_rf.synth.geometry import (
    BOX,
    CYLINDER,
    Mesh,
    X,
    Y,
    Z,
    create_euler_rotation,
    create_rotation,
    create_solid,
)
from kinect_rf.synth.poses import STANCES, sample_upright_pose
from kinect_rf.synth.rig import PosedBody
from kinect_rf.synth.sampling import sample_key

NO_POINTS = np.empty((0, 3))
PERSON_COUNT_WEIGHTS = {0: 0.08, 1: 0.42, 2: 0.27, 3: 0.15, 4: 0.05, 6: 0.03}


@dataclass(frozen=True)
class View:
    """A camera with its height above the floor, its downward pitch and its roll."""

    camera: Camera
    size: tuple[int, int]  # width, height
    height_m: float
    pitch_deg: float = 0
    roll_deg: float = 0

    def get_optical_transform(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rotation and translation from the world frame to the optical frame."""
        rotation = (
            create_rotation(X, 180)
            @ create_rotation(Z, self.roll_deg)
            @ create_rotation(X, self.pitch_deg)
        )
        return rotation, -rotation @ (Y * self.height_m)

    def is_in_view(self, point: np.ndarray) -> bool:
        """Return whether the world `point` projects into the image from beyond 0.55 m."""
        rotation, translation = self.get_optical_transform()
        optical = rotation @ point + translation
        pixel = self.camera.project(optical)
        return bool(optical[2] > 0.55 and (pixel > 0).all() and (pixel < self.size).all())


@dataclass
class Scene:
    """A view, and the bodies and objects in the world frame."""

    view: View
    posed_bodies: list[PosedBody] = field(default_factory=list)
    objects: list[Mesh] = field(default_factory=list)


def sample_view(
    rng: np.random.Generator, size: tuple[int, int], focal_per_width: tuple[float, float]
) -> View:
    """Sample a camera of `size` whose focal length over width is in `focal_per_width`."""
    width, height = size
    focal_px = width * rng.uniform(*focal_per_width)
    height_m = rng.uniform(0.7, 1.6) if rng.random() < 0.62 else rng.uniform(0.4, 2.6)
    target_pitch_deg = math.degrees(math.atan2(height_m - 1.15, rng.uniform(1.5, 3.8)))
    return View(
        Camera(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2),
        size,
        height_m,
        pitch_deg=float(np.clip(target_pitch_deg + rng.normal(0, 7), -35, 48)),
        roll_deg=rng.normal(0, 2) if rng.random() < 0.8 else rng.uniform(-15, 15),
    )


def sample_scene(rng: np.random.Generator, view: View, person_count: int | None = None) -> Scene:
    """Sample a room with up to `person_count` upright people; None samples the count."""
    scene = Scene(view)
    for _ in range(sample_key(rng, PERSON_COUNT_WEIGHTS) if person_count is None else person_count):
        _add_person(rng, scene)
    if not scene.posed_bodies or rng.random() > 0.09:  # some cameras remove the background
        furnish_scene(rng, scene)
    return scene


def _sample_floor_position(rng: np.random.Generator, view: View, distance_m: float) -> np.ndarray:
    half_width = view.size[0] / 2 / view.camera.fx
    return np.array([rng.uniform(-1, 1) * half_width * distance_m, 0, -distance_m])


def _add_person(rng: np.random.Generator, scene: Scene) -> None:
    stance = sample_key(rng, STANCES)
    posed_body = sample_upright_pose(rng, sample_body(rng), stance)
    allow_headless = rng.random() < 0.05
    yaw_deg = rng.normal(0, 24) if rng.random() < 0.62 else rng.uniform(-180, 180)
    for _ in range(30):
        position = _sample_floor_position(rng, scene.view, rng.triangular(0.45, 2.0, 5.2))
        if scene.posed_bodies and rng.random() < 0.35:
            position = scene.posed_bodies[-1].part_centres[0] * (1, 0, 1) + rng.normal(
                0, 0.6, 3
            ) * (
                1,
                0,
                1,
            )
        rotation = create_rotation(
            Y, yaw_deg + math.degrees(math.atan2(-position[0], -position[2])) * rng.random()
        )
        skull = rotation @ posed_body.part_centres[0] + position
        distances_m = [
            np.hypot(*(point - other.part_centres[0])[::2])
            for other in scene.posed_bodies
            for point in (skull, position)
        ]
        if min(distances_m, default=1) > 0.45 and (allow_headless or scene.view.is_in_view(skull)):
            scene.posed_bodies.append(posed_body.transform(rotation, position))
            props = sample_props(rng, posed_body, stance)
            scene.objects += [prop.transform(rotation, position) for prop in props]
            return


def sample_props(rng: np.random.Generator, posed_body: PosedBody, stance: str) -> list[Mesh]:
    """Sample the seat, the table and the held objects of `posed_body`, which is at the origin."""
    props = []
    if stance == "sit":
        vertices = posed_body.mesh.vertices
        heights_below_pelvis = vertices[np.hypot(vertices[:, 0], vertices[:, 2]) < 0.1, 1]
        create_seat = furniture.create_chair if rng.random() < 0.75 else furniture.create_sofa
        seat_m = max(heights_below_pelvis.min(initial=0.55), 0.2)
        props.append(create_seat(rng, seat_m).transform(np.eye(3), 0.08 * Z))
    if rng.random() < (0.45 if stance == "sit" else 0.06):
        props.append(furniture.create_table(rng).transform(np.eye(3), rng.uniform(0.65, 0.95) * Z))
    for palm in posed_body.part_centres[1:]:
        if rng.random() < 0.05:
            props.append(furniture.create_clutter_object(rng, palm + rng.normal(0, 0.04, 3), 0.22))
    return props


def furnish_scene(
    rng: np.random.Generator,
    scene: Scene,
    with_walls: bool = True,
    with_objects: bool = True,
    clearance_points: np.ndarray = NO_POINTS,
) -> None:
    """Add walls and furniture around the people in `scene`, often close to them.

    The (n, 3) `clearance_points` count as further points on their bodies.
    """
    body_points = np.concatenate(
        [*(body.mesh.vertices[::40] for body in scene.posed_bodies), clearance_points]
    )
    if with_walls:
        add_walls(rng, scene, body_points)
    if with_objects:
        _add_objects(rng, scene, body_points)
        for posed_body in scene.posed_bodies:
            add_objects_near_hands(rng, scene, posed_body, body_points)


def furnish_office(rng: np.random.Generator, scene: Scene) -> None:
    """Add rows of desks and walls to `scene`, and pitch its camera down at them."""
    scene.view = replace(scene.view, pitch_deg=scene.view.pitch_deg + 10)
    rotation, height_m = create_rotation(Y, rng.normal(0, 30)), rng.uniform(0.65, 0.9)
    for distance_m in rng.uniform(1, 2.2) + np.arange(3) * rng.uniform(1.1, 1.8):
        for lateral_m in rng.uniform(-0.8, 0.8) + np.array([-1.6, 0, 1.6]):
            position = rotation @ (lateral_m, 0, -distance_m)
            meshes = furniture.create_workplace(rng, height_m)
            scene.objects += [mesh.transform(rotation, position) for mesh in meshes]
    add_walls(rng, scene, np.array([mesh.vertices[0] for mesh in scene.objects]))


def add_objects_near_hands(
    rng: np.random.Generator, scene: Scene, posed_body: PosedBody, body_points: np.ndarray
) -> None:
    """Sometimes add a worktop below the lower hand, or clutter behind the hands."""
    palms = posed_body.part_centres[1:]
    lower_palm = palms[palms[:, 1].argmin()]
    if rng.random() < 0.14 and lower_palm[1] < posed_body.part_centres[0, 1] - 0.45:
        size = rng.uniform((0.6, 0.03, 0.6), (3, 0.3, 3))
        centre = lower_palm + rng.normal(0, 0.35, 3) * size * (1, 0, 1)
        rotation = create_euler_rotation(rng.normal(4, 9), rng.uniform(0, 20), rng.normal(0, 4))
        worktop = create_solid(
            BOX, size, centre - lower_palm - Y * (size[1] / 2 + rng.uniform(0.03, 0.3))
        )
        scene.objects.append(worktop.transform(rotation, lower_palm))
    for palm in palms:
        if rng.random() < 0.15:
            centre = palm + rng.normal((0, 0, -0.3), (0.25, 0.2, 0.12))
            if not intersects_points(
                mesh := furniture.create_clutter_object(rng, centre, rng.uniform(0.15, 0.6)),
                body_points,
            ):
                scene.objects.append(mesh)


def _add_objects(rng: np.random.Generator, scene: Scene, body_points: np.ndarray) -> None:
    for _ in range(rng.integers(2, 14) + 4 * (not scene.posed_bodies)):
        position = _sample_floor_position(rng, scene.view, rng.uniform(0.7, 6))
        if scene.posed_bodies and rng.random() < 0.3:
            position = (
                body_points[rng.integers(len(body_points))] + rng.normal((0, 0, -0.3), 0.55)
            ) * (1, 0, 1)
        mesh = sample_key(rng, furniture.FURNITURE_WEIGHTS)(rng).transform(
            create_rotation(Y, rng.normal(0, 70)), position
        )
        occludes_head = any(
            occludes_point(mesh, scene.view, posed_body.part_centres[0])
            for posed_body in scene.posed_bodies
        )
        if not intersects_points(mesh, body_points) and (not occludes_head or rng.random() < 0.2):
            scene.objects.append(mesh)
    for _ in range(sample_key(rng, {0: 0.5, 8: 0.3, 30: 0.2})):
        centre = _sample_floor_position(rng, scene.view, rng.uniform(1.5, 6)) + Y * rng.uniform(
            0, 2.4
        )
        if not intersects_points(
            mesh := furniture.create_clutter_object(rng, centre, rng.uniform(0.15, 0.7)),
            body_points,
        ):
            scene.objects.append(mesh)


def intersects_points(mesh: Mesh, points: np.ndarray) -> bool:
    """Return whether any of the (n, 3) `points` is in the bounding box of `mesh`."""
    coordinates = mesh.vertices.T.copy()
    min_corner, max_corner = coordinates.min(axis=1), coordinates.max(axis=1)
    return bool(((points > min_corner) & (points < max_corner)).all(axis=1).any())


def occludes_point(mesh: Mesh, view: View, point: np.ndarray) -> bool:
    """Return whether the bounding box of `mesh` is between the camera and `point`."""
    return intersects_points(mesh, np.linspace(Y * view.height_m, point, 24))


def add_walls(rng: np.random.Generator, scene: Scene, body_points: np.ndarray) -> None:
    """Add a floor, a ceiling and three walls that enclose the (n, 3) `body_points`."""
    ceiling_m = max(rng.uniform(2.3, 3.4), scene.view.height_m + 0.1)
    scene.objects += [
        create_solid(BOX, (40, 0.1, 40), (0, y, 0)) for y in (-0.05, ceiling_m + 0.05)
    ]
    room_yaw_deg = rng.normal(0, 22)
    for yaw_deg, min_distance_m, close_probability in (
        (room_yaw_deg, 1.5, 0.25),
        (room_yaw_deg + 90, 0.6, 0.08),
        (room_yaw_deg - 90, 0.6, 0.08),
    ):
        rotation = create_rotation(Y, yaw_deg)
        clearance_m = (body_points @ rotation @ -Z).max(initial=min_distance_m)
        gap_m = rng.uniform(0, 0.3) if rng.random() < close_probability else rng.uniform(0.3, 4.5)
        face_z = -clearance_m - gap_m
        meshes = [create_solid(BOX, (40, 8, 0.1), (0, 2, face_z - 0.05))]
        for _ in range(rng.integers(4)):  # doors, pictures, pillars, cupboards
            size = rng.uniform((0.1, 0.2, 0.02), (1.5, 2.5, 0.02 + min(gap_m, 0.7)))
            centre = (rng.uniform(-3, 3), rng.uniform(0.5, 2.2), face_z)
            shape = CYLINDER if rng.random() < 0.15 else BOX
            meshes.append(create_solid(shape, size, centre))
        scene.objects += [mesh.transform(rotation, np.zeros(3)) for mesh in meshes]
