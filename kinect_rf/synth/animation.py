"""Render sequences of moving people, for the demo, tracking, gestures and adaptation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinect_rf.frame import LabelledFrame
from kinect_rf.geometry import Plane
from kinect_rf.synth.body import sample_body
from kinect_rf.synth.geometry import Mesh, X, Y, Z, create_rotation
from kinect_rf.synth.poses import place_on_feet, sample_stance_rotations
from kinect_rf.synth.render import rasterize_objects, render_bodies
from kinect_rf.synth.rig import SIDES, ArmPose, PosedBody, Rig
from kinect_rf.synth.scene import NO_POINTS, Scene, View, furnish_scene, intersects_points
from kinect_rf.synth.scripted_actor import ScriptedActor
from kinect_rf.synth.sensors.buffers import SensorOptions

type WristTrajectory = Callable[[str, float], np.ndarray]
"""Maps a side and a time in seconds to the wrist's offset from its shoulder, in metres."""
type FloorTrajectory = Callable[[float], tuple[np.ndarray, float]]
"""Maps a time in seconds to a (3,) floor position in metres and a yaw in degrees."""


class Actor:
    """A standing person with rigid legs, whose wrists and position follow functions of time."""

    def __init__(
        self, rng: np.random.Generator, wrist_trajectory: WristTrajectory, path: FloorTrajectory
    ) -> None:
        self._rig = Rig(sample_body(rng), sample_stance_rotations(rng, "stand"))
        self._wrist_trajectory, self._path = wrist_trajectory, path

    def get_pose(self, time_s: float) -> PosedBody:
        """Return the skinned body at `time_s`, in the world frame."""
        for side, sign in SIDES.items():
            wrist = self._rig.get_pivot(f"upperarm_{side}") + self._wrist_trajectory(side, time_s)
            elbow_direction = 0.5 * sign * X - Y - 0.2 * Z
            self._rig.solve_arm(side, ArmPose(wrist, elbow_direction, 40, -10, (5,) * 4))
        position, yaw_deg = self._path(time_s)
        return place_on_feet(self._rig).transform(create_rotation(Y, yaw_deg), position)


def compute_arm_swing(side: str, time_s: float) -> np.ndarray:
    """Return the wrist offset of a walking person's arm swing; a `WristTrajectory`."""
    return np.array([0.07 * SIDES[side], -0.6, 0.05 + 0.12 * SIDES[side] * np.sin(5.5 * time_s)])


def create_random_arm_motion(rng: np.random.Generator) -> WristTrajectory:
    """Sample an aperiodic Lissajous trajectory in front of the body for each wrist."""
    rates, phases = rng.uniform(0.7, 2, (2, 3)), rng.uniform(0, 7, (2, 3))

    def compute_wrist_offset(side: str, time_s: float) -> np.ndarray:
        swing = np.sin(rates[int(side == "l")] * time_s + phases[int(side == "l")])
        return ((0.15, -0.1, 0.3) + swing * (0.17, 0.3, 0.12)) * (SIDES[side], 1, 1)

    return compute_wrist_offset


@dataclass(frozen=True)
class AnimatedScene:
    """Actors in a room that is sampled from `seed`. The world frame has y up."""

    seed: int
    view: View
    actors: Sequence[Actor | ScriptedActor]
    sensor: str = "structured_light"
    path: FloorTrajectory | None = None
    """Of the camera. If None, it is static above the origin."""
    furnished: bool = True
    """If False, the room has only walls, a floor and a ceiling."""
    objects: Sequence[Mesh] = ()
    """Further world-frame meshes, such as occluders."""
    sensor_options: SensorOptions | None = None

    def get_camera_pose(self, time_s: float) -> np.ndarray:
        """Return the 4x4 transform from the optical frame to the world frame at `time_s`."""
        position, yaw_deg = self.path(time_s) if self.path else (np.zeros(3), 0.0)
        pose = np.eye(4)
        pose[:3, :3] = create_rotation(Y, yaw_deg) @ self.view.get_optical_transform()[0].T
        pose[:3, 3] = position + self.view.height_m * Y
        return pose

    def get_floor_plane(self, time_s: float) -> Plane:
        """Return the floor in the optical frame at `time_s`, with its normal pointing up."""
        x, y, z, offset = self.get_camera_pose(time_s)[1].tolist()
        return Plane((x, y, z), offset)

    def render_frames(
        self, times_s: Sequence[float], span_s: float | None = None
    ) -> Iterator[LabelledFrame]:
        """Render a frame at each of `times_s`, with the stamp `1 + time_s` seconds.

        The room is clear of the actors from 0 to `span_s`, which defaults to the last time.
        """
        objects = self._sample_room(span_s or times_s[-1])
        background = rasterize_objects(self.view, objects, len(self.actors))
        for time_s in times_s:
            bodies = [actor.get_pose(time_s) for actor in self.actors]
            if self.path:
                position, yaw_deg = self.path(time_s)
                rotation = create_rotation(Y, -yaw_deg)
                bodies = [body.transform(rotation, -rotation @ position) for body in bodies]
                meshes = [mesh.transform(rotation, -rotation @ position) for mesh in objects]
                background = rasterize_objects(self.view, meshes, len(self.actors))
            sensor_rng = np.random.default_rng(self.seed)
            noise_rng = np.random.default_rng([self.seed, round(time_s * 1000)])
            labelled = render_bodies(
                sensor_rng,
                self.view,
                bodies,
                background,
                0,
                self.sensor,
                noise_rng,
                self.sensor_options,
            )
            frame = replace(labelled.frame, stamp_ns=round((1 + time_s) * 1e9))
            yield replace(labelled, frame=frame)

    def _sample_room(self, span_s: float) -> list[Mesh]:
        rng, times_s = np.random.default_rng(self.seed), np.linspace(0, span_s, 6)
        bodies = [actor.get_pose(time_s) for time_s in times_s for actor in self.actors]
        scripted_actors = [actor for actor in self.actors if isinstance(actor, ScriptedActor)]
        points = np.concatenate(
            [NO_POINTS, *(actor.compute_clearance_points(span_s) for actor in scripted_actors)]
        )
        walls, furniture = Scene(self.view, bodies), Scene(self.view, bodies)
        furnish_scene(rng, walls, with_objects=False, clearance_points=points)
        if self.furnished:
            furnish_scene(rng, furniture, with_walls=False, clearance_points=points)
        return [
            *walls.objects,
            *(mesh for mesh in furniture.objects if not intersects_points(mesh, points)),
            *(mesh for actor in scripted_actors for mesh in actor.objects),
            *self.objects,
        ]
