"""Place people and objects in a scene, from cached pools of bodies and meshes."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.synth import distractors, furniture
from kinect_rf.synth.body import Body, sample_body, simplify_body
from kinect_rf.synth.distractors import DISTRACTOR_WEIGHTS, ObjectFactory
from kinect_rf.synth.geometry import (
    BOX,
    Mesh,
    X,
    Y,
    Z,
    create_euler_rotation,
    create_rotation,
    create_solid,
    merge_meshes,
)
from kinect_rf.synth.rig import PosedBody
from kinect_rf.synth.sampling import sample_key
from kinect_rf.synth.scene import (
    Scene,
    add_objects_near_hands,
    add_walls,
    intersects_points,
    occludes_point,
    sample_props,
)
from kinect_rf.synth.stances import TABLE_ABOVE_PELVIS_M, sample_posed_body

HEAD, NECK, PELVIS = (JOINT_INDEX[name] for name in ("head", "neck", "pelvis"))
# The pools depend on the seed, so that data sets with different seeds share no body or object.
BODY_POOL_SIZE, DETAILED_BODY_POOL_SIZE, OBJECT_POOL_SIZE = 400, 100, 100
CELL_SIZE_M, DETAILED_CELL_SIZE_M = 0.02, 0.007
OVERHEAD_PITCH_DEG = 48
_FACTORIES = (*furniture.FURNITURE_WEIGHTS, *DISTRACTOR_WEIGHTS)


@functools.lru_cache(BODY_POOL_SIZE + DETAILED_BODY_POOL_SIZE)
def _get_pooled_body(seed: int, pool_index: int) -> Body:
    body = sample_body(np.random.default_rng([seed, pool_index, 1]))
    return simplify_body(body, CELL_SIZE_M if pool_index < BODY_POOL_SIZE else DETAILED_CELL_SIZE_M)


@functools.lru_cache(OBJECT_POOL_SIZE * len(_FACTORIES))
def _get_pooled_object(seed: int, factory: ObjectFactory, pool_index: int) -> Mesh:
    return factory(np.random.default_rng([seed, pool_index, 2 + _FACTORIES.index(factory)]))


@dataclass(frozen=True)
class Subject:
    """A posed body at the origin, with the objects that it sits on, lies on or holds."""

    body: PosedBody
    props: list[Mesh]


@dataclass
class SceneBuilder:
    """Fills `scene`, with `rng` for the layout and `seed` for the pools."""

    rng: np.random.Generator
    seed: int
    scene: Scene

    def sample_subject(self, stance: str, is_close: bool = False) -> Subject:
        """Sample a body in `stance`. With `is_close` it has a finer mesh, and often a hand out."""
        rng = self.rng
        pool_index = int(
            BODY_POOL_SIZE + rng.integers(DETAILED_BODY_POOL_SIZE)
            if is_close
            else rng.integers(BODY_POOL_SIZE)
        )
        hand_extended = is_close and rng.random() < 0.75
        body = sample_posed_body(
            rng, _get_pooled_body(self.seed, pool_index), stance, hand_extended
        )
        if stance in ("supine", "prone", "side", "curled") and rng.random() < 0.42:
            height_m = rng.uniform(0.35, 0.65)
            if rng.random() < 0.6:
                support = distractors.create_bed(rng, height_m, is_occupied=True)
            else:
                rotation = create_rotation(Y, float(rng.choice([-90, 90])))
                support = furniture.create_sofa(rng, height_m)
                scale = (2.3 / np.ptp(support.vertices[:, 0]), 1, 1.3)
                support = support.transform(rotation * scale, np.zeros(3))
            return Subject(body.transform(np.eye(3), (height_m - 0.02) * Y), [support])
        if stance == "sit_at_table":
            return Subject(body, self._create_table_props(body))
        return Subject(body, sample_props(rng, body, "sit" if stance == "sit_relaxed" else stance))

    def _create_table_props(self, body: PosedBody) -> list[Mesh]:
        rng, pelvis_m = self.rng, body.joints[PELVIS, 1]
        width, depth, gap = rng.uniform((0.7, 0.55, 0.17), (2.2, 1.0, 0.32))
        height = pelvis_m + TABLE_ABOVE_PELVIS_M
        table = merge_meshes([
            create_solid(BOX, (width, 0.04, depth), (0, height - 0.02, 0)),
            *furniture.create_legs(width, height, depth),
            *furniture.create_surface_objects(rng, width, height, depth, 5),
        ])  # fmt: skip
        return [
            furniture.create_chair(rng, max(pelvis_m - 0.11, 0.2)).transform(np.eye(3), 0.08 * Z),
            table.transform(
                np.eye(3), rng.uniform(-0.25, 0.25) * width * X + (gap + depth / 2) * Z
            ),
        ]

    def sample_rotation(self, position: np.ndarray, front_probability: float = 0.43) -> np.ndarray:
        """Sample a heading that shows the camera a front, a side or a back at `position`."""
        rng = self.rng
        if self.scene.view.pitch_deg > OVERHEAD_PITCH_DEG:
            return create_rotation(Y, rng.uniform(0, 360))
        if rng.random() < front_probability:
            yaw_deg = rng.normal(0, 20)
        else:
            yaw_deg = rng.normal(rng.choice([-90, 90, 180, 180]), 25)
        bearing_deg = math.degrees(math.atan2(-position[0], -position[2]))
        return create_rotation(Y, yaw_deg + bearing_deg * rng.random())

    def add_subject(self, subject: Subject, rotation: np.ndarray, position: np.ndarray) -> None:
        """Add `subject` to the scene at `position`, in metres."""
        self.scene.posed_bodies.append(subject.body.transform(rotation, position))
        self.scene.objects += [prop.transform(rotation, position) for prop in subject.props]

    def sample_floor_position(self, distance_m: float, height_m: float = 0) -> np.ndarray:
        """Sample a floor point in view, `distance_m` ahead.

        An overhead camera ignores `distance_m`: the point is in view at `height_m` above it.
        """
        rng, view = self.rng, self.scene.view
        if view.pitch_deg <= OVERHEAD_PITCH_DEG:
            half_width_m = view.size[0] / 2 / view.camera.fx * distance_m
            return np.array([rng.uniform(-1, 1) * half_width_m, 0, -distance_m])
        u, v = rng.uniform(0.05, 0.95, 2) * view.size
        ray = view.camera.unproject(u, v, np.array(1.0)) @ view.get_optical_transform()[0]
        return ray * max(view.height_m - height_m, 0.5) / max(-ray[1], 0.3) * (1, 0, 1)

    def add_person(self, stance: str, distances_m: tuple[float, float, float]) -> None:
        """Add a person in view and clear of the others, if there is space.

        `distances_m` are the minimum, mode and maximum of a triangular distribution.
        """
        rng, scene = self.rng, self.scene
        subject = self.sample_subject(stance)
        joints = subject.body.joints
        occupied = np.array([body.joints for body in scene.posed_bodies]).reshape(-1, 3)[:, ::2]
        for attempt in range(25):
            position = self.sample_floor_position(rng.triangular(*distances_m), joints[NECK, 1] / 2)
            if scene.posed_bodies and rng.random() < 0.3:
                position = (scene.posed_bodies[-1].joints[PELVIS] + rng.normal(0, 0.7, 3)) * (
                    1,
                    0,
                    1,
                )
            rotation = self.sample_rotation(position)
            placed = joints @ rotation.T + position
            gaps_m = np.linalg.norm(placed[:, None, ::2] - occupied, axis=2)
            # The first attempts require the head and the pelvis; the others accept a knee.
            is_in_view = (
                scene.view.is_in_view(placed[HEAD]) and scene.view.is_in_view(placed[PELVIS])
                if attempt < 3
                else scene.view.is_in_view(placed[HEAD])
                or scene.view.is_in_view(placed[JOINT_INDEX["left_knee"]])
            )
            if is_in_view and gaps_m.min(initial=1) > 0.16:
                self.add_subject(subject, rotation, position)
                return

    def sample_object(self, distractor_probability: float) -> Mesh:
        """Sample a distractor or a piece of furniture from the pool."""
        is_distractor = self.rng.random() < distractor_probability
        return self.get_object(
            sample_key(
                self.rng, DISTRACTOR_WEIGHTS if is_distractor else furniture.FURNITURE_WEIGHTS
            )
        )

    def get_object(self, factory: ObjectFactory) -> Mesh:
        """Return a random one of the pooled meshes of `factory`."""
        return _get_pooled_object(self.seed, factory, int(self.rng.integers(OBJECT_POOL_SIZE)))

    def place_object(self, mesh: Mesh, position: np.ndarray) -> Mesh:
        """Return `mesh` at `position`, with a random heading and a random scale on each axis."""
        rotation = create_rotation(Y, self.rng.normal(0, 80))
        return mesh.transform(rotation * self.rng.uniform(0.85, 1.15, 3), position)

    def furnish_room(
        self, object_count: int, distractor_probability: float, is_composite: bool = False
    ) -> None:
        """Add walls and up to `object_count` objects, many of them next to the people.

        With `is_composite`, the room is tilted and lowered independently of the people, and may
        intersect them, as in an image that a person was pasted into.
        """
        rng, scene = self.rng, self.scene
        room = Scene(scene.view, scene.posed_bodies)
        joints = np.array([body.joints for body in scene.posed_bodies]).reshape(-1, 3)
        skin = np.concatenate([joints, *(body.mesh.vertices[::60] for body in scene.posed_bodies)])
        add_walls(rng, room, skin)
        if len(joints) and rng.random() < 0.15:  # a partition directly behind the people
            size = rng.uniform((1, 1.2, 0.05), (5, 3, 0.06))
            centre = (joints[PELVIS, 0], size[1] / 2, skin[:, 2].min() - rng.uniform(0.1, 0.7))
            room.objects.append(create_solid(BOX, size, centre))
        camera_position = scene.view.height_m * Y + np.outer([0, 0.3], -Z)
        for _ in range(object_count):
            position = self.sample_floor_position(rng.triangular(0.7, 2.2, 6.5))
            if len(joints) and rng.random() < 0.45:
                offset = rng.normal((0, 0, -0.3), (0.65, 0, 0.5))
                position = joints[rng.integers(len(joints))] * (1, 0, 1) + offset
            mesh = self.place_object(self.sample_object(distractor_probability), position)
            obstacles = joints[PELVIS :: len(JOINT_INDEX)] if is_composite else skin
            if intersects_points(mesh, np.concatenate([obstacles, camera_position])):
                continue
            if rng.random() < 0.08 or not any(
                occludes_point(mesh, scene.view, body.joints[NECK])
                for body in scene.posed_bodies[:2]
            ):
                room.objects.append(mesh)
        for body in scene.posed_bodies:
            self._add_objects_near_legs(room, body)
        for body in scene.posed_bodies[:1]:
            near_hands = Scene(scene.view)
            add_objects_near_hands(rng, near_hands, body, skin)
            room.objects += [
                mesh
                for mesh in near_hands.objects
                if not occludes_point(mesh, scene.view, body.joints[NECK])
            ]
        if is_composite and len(joints):
            pivot, rotation = (
                joints[PELVIS] * (1, 0, 1),
                create_euler_rotation(rng.uniform(-3, 28), 0, rng.normal(0, 5)),
            )
            translation = pivot - rotation @ pivot - rng.uniform(-0.05, 0.6) * Y
            del room.objects[1]  # the ceiling, which the tilt would move in front of the camera
            room.objects = [mesh.transform(rotation, translation) for mesh in room.objects]
        scene.objects += room.objects

    def _add_objects_near_legs(self, room: Scene, body: PosedBody) -> None:
        rng = self.rng
        if body.joints[NECK, 1] - body.joints[PELVIS, 1] < 0.25:
            return
        for _ in range(sample_key(rng, {0: 0.6, 1: 0.25, 3: 0.15})):
            size = rng.uniform((0.1, 0.15, 0.1), (0.7, 0.95, 0.5))
            direction = create_rotation(Y, rng.normal(180, 80))
            distance_m = size[2] / 2 + rng.uniform(0.15, 0.4)
            centre = (
                body.joints[PELVIS] * (1, 0, 1) + direction[:, 2] * distance_m + size[1] / 2 * Y
            )
            shape = furniture.SHAPES[rng.integers(len(furniture.SHAPES))]
            room.objects.append(create_solid(shape, size, centre, direction))
