"""Render scenes through a sensor model, with ground truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinect_rf.frame import FRAME_PERIOD_NS, Frame, LabelledFrame
from kinect_rf.synth import raster
from kinect_rf.synth.geometry import Mesh
from kinect_rf.synth.ground_truth import extract_ground_truth
from kinect_rf.synth.rig import PosedBody
from kinect_rf.synth.sampling import sample_key
from kinect_rf.synth.scene import (
    Scene,
    View,
    furnish_office,
    furnish_scene,
    sample_scene,
    sample_view,
)
from kinect_rf.synth.sensors import SENSORS, RenderBuffers
from kinect_rf.synth.sensors.buffers import SensorOptions
from kinect_rf.synth.sensors.dropout import compute_dropout_mask

DEFAULT_SIZE = (320, 240)
MAX_MESH_COUNT = 255  # the mesh id is the high byte of a uint16 surface id


class ZBuffer(NamedTuple):
    inverse_depth: np.ndarray  # float32, in 1 / m
    surface_ids: np.ndarray  # uint16, mesh_id * 256 + region


def render_random_frame(
    seed: int,
    index: int,
    size: tuple[int, int] = DEFAULT_SIZE,
    people: int | None = None,
    sensor: str | None = None,
) -> LabelledFrame:
    """Render frame `index` of the data set `seed` of upright people in rooms.

    `size` is (width, height) in pixels, `people` the number of people to place, and `sensor` a key
    of SENSORS. Each of the last two is sampled if it is None.
    """
    rng, sensor, scene = _create_empty_scene(seed, index, size, sensor)
    return render_scene(rng, sample_scene(rng, scene.view, people), index, sensor)


def render_cluttered_room(seed: int, index: int) -> LabelledFrame:
    """Render frame `index` of the data set `seed` of densely furnished rooms with no people."""
    rng, sensor, scene = _create_empty_scene(seed, index)
    for with_walls in (True, False, False):
        furnish_scene(rng, scene, with_walls=with_walls)
    return render_scene(rng, scene, index, sensor)


def render_office(seed: int, index: int) -> LabelledFrame:
    """Render frame `index` of the data set `seed` of offices with no people."""
    rng, sensor, scene = _create_empty_scene(seed, index)
    furnish_office(rng, scene)
    return render_scene(rng, scene, index, sensor)


def _create_empty_scene(
    seed: int, index: int, size: tuple[int, int] = DEFAULT_SIZE, sensor: str | None = None
) -> tuple[np.random.Generator, str, Scene]:
    rng = np.random.default_rng([seed, index])
    # Sampled even if `sensor` is specified, so that the later random numbers are the same.
    sampled_sensor = sample_key(rng, {name: model.probability for name, model in SENSORS.items()})
    sensor = sensor or sampled_sensor
    return rng, sensor, Scene(sample_view(rng, size, SENSORS[sensor].focal_per_width))


def render_scene(
    rng: np.random.Generator,
    scene: Scene,
    index: int,
    sensor: str = "structured_light",
    noise_rng: np.random.Generator | None = None,
    options: SensorOptions | None = None,
) -> LabelledFrame:
    """Render `scene` through `sensor`, stamped as frame `index`.

    `rng` samples the parameters of the sensor, and `noise_rng` (by default `rng`) its per-frame
    noise.
    """
    background = rasterize_objects(scene.view, scene.objects, len(scene.posed_bodies))
    return render_bodies(
        rng, scene.view, scene.posed_bodies, background, index, sensor, noise_rng, options
    )


def rasterize_objects(view: View, objects: Sequence[Mesh], body_count: int) -> ZBuffer:
    """Rasterize world-frame `objects`, reserving the mesh ids 1 to `body_count`."""
    if body_count + len(objects) > MAX_MESH_COUNT:
        raise ValueError(
            f"a scene holds at most {MAX_MESH_COUNT} meshes; got {body_count + len(objects)}"
        )
    z_buffer = ZBuffer(np.zeros(view.size[::-1], np.float32), np.zeros(view.size[::-1], np.uint16))
    rotation, translation = view.get_optical_transform()
    for mesh_id, mesh in enumerate(objects, body_count + 1):
        _rasterize_mesh(mesh.transform(rotation, translation), mesh_id, view, z_buffer)
    return z_buffer


def render_bodies(
    rng: np.random.Generator,
    view: View,
    posed_bodies: Sequence[PosedBody],
    background: ZBuffer,
    index: int,
    sensor: str,
    noise_rng: np.random.Generator | None,
    options: SensorOptions | None,
) -> LabelledFrame:
    """Render world-frame `posed_bodies` over a copy of `background`; see `render_scene`."""
    rotation, translation = view.get_optical_transform()
    posed_bodies = [body.transform(rotation, translation) for body in posed_bodies]
    z_buffer = ZBuffer(background.inverse_depth.copy(), background.surface_ids.copy())
    for mesh_id, body in enumerate(posed_bodies, 1):
        _rasterize_mesh(body.mesh, mesh_id, view, z_buffer)
    buffers = RenderBuffers(
        rng,
        noise_rng or rng,
        *z_buffer,
        view.camera.fx,
        len(posed_bodies),
        options or SensorOptions(),
    )
    depth_m, surface_ids = SENSORS[sensor].simulate_sensor(buffers)
    depth_mm = (depth_m * 1000 + 0.5).astype(np.uint16)
    if options:
        depth_mm *= ~compute_dropout_mask(buffers, depth_m, surface_ids)
    frame = Frame(depth_mm, view.camera, (index + 1) * FRAME_PERIOD_NS)
    return extract_ground_truth(frame, surface_ids, posed_bodies)


def _rasterize_mesh(mesh: Mesh, mesh_id: int, view: View, z_buffer: ZBuffer) -> None:
    raster.rasterize_triangles(
        mesh.vertices, mesh.triangles, mesh.regions, mesh_id, view.camera.intrinsics, *z_buffer
    )
