"""The any-view mixture: camera placements and poses beyond upright people in full view."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.frame import LabelledFrame
from kinect_rf.synth import distractors
from kinect_rf.synth.geometry import BOX, Mesh, Y, Z, create_rotation, create_solid
from kinect_rf.synth.render import DEFAULT_SIZE, render_scene
from kinect_rf.synth.rig import PART_JOINTS
from kinect_rf.synth.sampling import sample_key
from kinect_rf.synth.scene import Scene, occludes_point, sample_view
from kinect_rf.synth.scene_builder import HEAD, NECK, PELVIS, SceneBuilder
from kinect_rf.synth.sensors import SENSORS
from kinect_rf.synth.sensors.buffers import SensorOptions
from kinect_rf.synth.stances import FLOOR_STANCES, UPRIGHT_STANCES

SEATED_STANCES = {"sit": 0.35, "sit_relaxed": 0.25, "sit_at_table": 0.4}
_EVERYDAY_STANCES = UPRIGHT_STANCES | {"stand": 0.7, "walk": 0.25, "stride": 0.15}
_CLOSE_STANCES = {"stand": 0.7, "walk": 0.05, "sit": 0.15, "sit_at_table": 0.1}
_FOCAL_PER_WIDTH = {
    "structured_light": (0.72, 0.95),
    "time_of_flight": (0.55, 0.8),
    "active_stereo": (0.55, 1.0),  # the upper end is depth aligned to the colour camera
}


def _update_view(builder: SceneBuilder, **changes: object) -> None:
    builder.scene.view = replace(builder.scene.view, **changes)  # type: ignore[arg-type]


def _aim_camera(builder: SceneBuilder, height_m: float, target: np.ndarray, jitter: float) -> None:
    """Pitch the camera at `target`, offset by up to `jitter` of half the field of view."""
    view = builder.scene.view
    half_fov_deg = math.degrees(math.atan2(view.size[1] / 2, view.camera.fy))
    pitch_deg = math.degrees(math.atan2(height_m - target[1], -target[2]))
    pitch_deg += builder.rng.uniform(-jitter, jitter) * half_fov_deg
    _update_view(builder, height_m=height_m, pitch_deg=pitch_deg)


def _add_primary_person(
    builder: SceneBuilder, stances: dict[str, float], distance_m: float, is_close: bool = False
) -> np.ndarray:
    """Add a person `distance_m` ahead, and return their (joints, 3) world positions."""
    stance = sample_key(builder.rng, stances)
    subject = builder.sample_subject(stance, is_close)
    position = builder.sample_floor_position(distance_m) * (0.45 if is_close else 0.75, 1, 1)
    front_probability = 0.75 if is_close else 0.45
    rotation = builder.sample_rotation(position, front_probability)
    if stance in FLOOR_STANCES:
        rotation = create_rotation(Y, builder.rng.uniform(0, 360))
    eye = (1.2 * Y - position) @ rotation
    if any(_is_behind_backrest(prop, subject.body.joints[PELVIS], eye) for prop in subject.props):
        rotation = rotation @ create_rotation(Y, 180 * (builder.rng.random() < 0.75))
    if is_close:  # `distance_m` is to the neck
        position -= rotation @ subject.body.joints[NECK] * (1, 0, 1)
    builder.add_subject(subject, rotation, position)
    return builder.scene.posed_bodies[-1].joints


def _is_behind_backrest(prop: Mesh, pelvis: np.ndarray, eye: np.ndarray) -> bool:
    """Return whether `prop` is a sofa whose backrest is between `eye` and `pelvis`."""
    above_pelvis = prop.vertices[prop.vertices[:, 1] > pelvis[1] + 0.2, ::2]
    if len(above_pelvis) < 30 or np.ptp(above_pelvis, axis=0).max() < 0.8:
        return False
    offset = above_pelvis.mean(axis=0)
    return bool(offset @ eye[::2] > 0 and offset[1] < 0.15)


def _arrange_room(builder: SceneBuilder) -> None:
    rng = builder.rng
    _update_view(builder, pitch_deg=min(builder.scene.view.pitch_deg, 45))
    joints = _add_primary_person(builder, UPRIGHT_STANCES, rng.triangular(1.5, 2.7, 4.8))
    target = joints[PELVIS] * (1, 0, 1) + (0.58 * joints[HEAD, 1] + 0.05) * Y
    _aim_camera(builder, builder.scene.view.height_m, target, 0.25)


def _arrange_headless(builder: SceneBuilder) -> None:
    rng = builder.rng
    variant = sample_key(rng, {"crop": 0.38, "tilt": 0.24, "robot": 0.26, "occluder": 0.12})
    _update_view(builder, pitch_deg=0)
    distance_m = rng.uniform(0.7, 2.7) if variant in ("robot", "tilt") else rng.uniform(1.6, 3.8)
    joints = _add_primary_person(builder, _EVERYDAY_STANCES, distance_m)
    if variant == "robot":
        _update_view(builder, height_m=rng.uniform(0.15, 0.6), pitch_deg=rng.normal(0, 6))
        return
    cutoff = joints[PELVIS].copy()
    cutoff[1] = rng.triangular(0.38, 0.82, 0.94) * joints[HEAD, 1]
    height_m = rng.uniform(0.5, 1.7)
    _aim_camera(builder, height_m, cutoff * (1, 0, 1) + 0.95 * Y, 0.25)
    view = builder.scene.view
    if variant == "occluder":  # a wall cabinet, a screen or a sign
        size = rng.uniform((0.35, 0.3, 0.03), (1.4, 0.7, 0.35))
        centre = joints[HEAD] + (height_m * Y - joints[HEAD]) * rng.uniform(0.2, 0.4)
        builder.scene.objects.append(create_solid(BOX, size, centre + rng.normal(0, 0.08) * Y))
    elif variant == "tilt":
        pitch_deg = math.degrees(
            math.atan2(height_m - cutoff[1], distance_m)
            + math.atan2(view.camera.cy, view.camera.fy)
        )
        _update_view(builder, pitch_deg=min(pitch_deg, 47))
    else:
        rotation, translation = view.get_optical_transform()
        width, height = view.size
        row = int(np.clip(view.camera.project(rotation @ cutoff + translation)[1], 0, 0.7 * height))
        camera = replace(view.camera, cy=view.camera.cy - row)
        _update_view(builder, camera=camera, size=(width, height - row))


def _arrange_close(builder: SceneBuilder) -> None:
    scene, needs_hand = builder.scene, builder.rng.random() < 0.7
    for _ in range(4):
        scene.posed_bodies.clear()
        scene.objects.clear()
        _add_close_person(builder)
        rotation, translation = scene.view.get_optical_transform()
        palms = scene.posed_bodies[0].joints[PART_JOINTS[1:]] @ rotation.T + translation
        pixels = scene.view.camera.project(palms) / scene.view.size
        is_in_view = (np.abs(pixels - 0.5) < 0.44).all(axis=1) & (palms[:, 2] > 0.22)
        neck = scene.posed_bodies[0].joints[NECK]
        scene.objects = [
            mesh for mesh in scene.objects if not occludes_point(mesh, scene.view, neck)
        ]
        if is_in_view.any() or not needs_hand:
            return


def _add_close_person(builder: SceneBuilder) -> None:
    rng = builder.rng
    _update_view(builder, pitch_deg=0)
    joints = _add_primary_person(builder, _CLOSE_STANCES, rng.triangular(0.42, 0.85, 1.25), True)
    height_m = max(joints[NECK, 1] + rng.uniform(-0.5, 0.25), 0.3)
    nearest_palm = max(joints[PART_JOINTS[1:]], key=lambda palm: palm[2])
    target = joints[NECK] + rng.uniform(0, 0.4) * (nearest_palm - joints[NECK]) * Y
    _aim_camera(builder, height_m, target, 0.4)


def _arrange_overhead(builder: SceneBuilder) -> None:
    rng = builder.rng
    pitch_deg = rng.uniform(80, 92) if rng.random() < 0.5 else rng.uniform(50, 80)
    roll_deg = rng.uniform(-180, 180) if pitch_deg > 80 else rng.normal(0, 8)
    _update_view(
        builder, height_m=rng.triangular(2.2, 2.6, 3.8), pitch_deg=pitch_deg, roll_deg=roll_deg
    )
    if rng.random() < 0.4:  # a low-resolution sensor
        width, height = builder.scene.view.size
        side = min(round(width * rng.uniform(0.28, 0.5)), height)
        focal_px, centre_px = max(side * rng.uniform(0.8, 1.3), 20), (side - 1) / 2
        _update_view(
            builder, camera=Camera(focal_px, focal_px, centre_px, centre_px), size=(side, side)
        )
    subject = builder.sample_subject(sample_key(rng, _EVERYDAY_STANCES))
    head = subject.body.joints[HEAD]
    position = builder.sample_floor_position(0, head[1])
    rotation = builder.sample_rotation(position)
    builder.add_subject(subject, rotation, position - rotation @ head * (1, 0, 1))


def _arrange_lying(builder: SceneBuilder) -> None:
    rng = builder.rng
    _update_view(builder, pitch_deg=0)
    joints = _add_primary_person(builder, FLOOR_STANCES, rng.triangular(1.2, 2.3, 4.2))
    height_m = max(rng.uniform(0.3, 2.7), joints[PELVIS, 1] + 0.25)
    _aim_camera(builder, height_m, joints[PELVIS] + 0.2 * Y, 0.45)


def _arrange_seated(builder: SceneBuilder) -> None:
    rng = builder.rng
    _update_view(builder, pitch_deg=0)
    joints = _add_primary_person(builder, SEATED_STANCES, rng.triangular(1.1, 2.2, 4))
    _aim_camera(builder, rng.triangular(0.5, 1.1, 2.3), joints[PELVIS] + 0.3 * Y, 0.35)


@dataclass(frozen=True)
class Scenario:
    """One component of the mixture. The weights and stances describe the additional people."""

    arrange: Callable[[SceneBuilder], None]  # sets the view and adds the first person
    probability: float
    person_count_weights: dict[int, float]
    other_stances: dict[str, float]
    background_removal_probability: float = 0.03
    stereo_probability: float = 0.22


SCENARIOS = {
    "room": Scenario(_arrange_room, 0.37, {1: 46, 2: 31, 3: 15, 4: 6, 6: 2}, UPRIGHT_STANCES, 0.25),
    "headless": Scenario(_arrange_headless, 0.16, {1: 55, 2: 32, 3: 13}, _EVERYDAY_STANCES),
    "close": Scenario(_arrange_close, 0.12, {1: 75, 2: 25}, _EVERYDAY_STANCES, 0.1),
    "overhead": Scenario(_arrange_overhead, 0.12, {1: 55, 2: 30, 3: 15}, _EVERYDAY_STANCES),
    "lying": Scenario(_arrange_lying, 0.1, {1: 65, 2: 30, 3: 5}, FLOOR_STANCES | UPRIGHT_STANCES),
    "seated": Scenario(
        _arrange_seated,
        0.13,
        {1: 40, 2: 42, 3: 18},
        SEATED_STANCES | {"stand": 0.8},
        stereo_probability=0.5,
    ),
}


def render_any_view_frame(
    seed: int,
    index: int,
    size: tuple[int, int] = DEFAULT_SIZE,
    people: int | None = None,
    sensor: str | None = None,
    scenario: str | None = None,
) -> LabelledFrame:
    """Render frame `index` of the any-view data set `seed`.

    `size` is (width, height) in pixels; cropped and low-resolution frames are smaller. `people` is
    the number of people to place, `sensor` a key of SENSORS and `scenario` a key of SCENARIOS.
    Each is sampled if it is None.
    """
    rng = np.random.default_rng([seed, index, 100])
    builder, scenario, sensor = _arrange_scenario(rng, seed, size, scenario, sensor)
    config, scene = SCENARIOS[scenario], builder.scene
    person_count = sample_key(rng, config.person_count_weights) if people is None else people
    if person_count == 0:
        scene.posed_bodies.clear()
    for _ in range(person_count - 1):
        builder.add_person(sample_key(rng, config.other_stances), (1.2, 2.6, 5.2))
    if person_count and rng.random() < config.background_removal_probability:
        if scenario == "room":
            scene.objects.clear()
    else:
        is_composite = scenario in ("room", "headless") and rng.random() < 0.25
        builder.furnish_room(int(rng.integers(3, 13)), 0.45, is_composite)
    options = _sample_sensor_options(rng, scenario, sensor)
    return render_scene(rng, scene, index, sensor, options=options)


def render_distractor_room(seed: int, index: int) -> LabelledFrame:
    """Render frame `index` of the data set `seed` of rooms with distractors and no people.

    The cameras are those of `render_any_view_frame`, and a distractor replaces the first person.
    """
    rng = np.random.default_rng([seed, index, 101])
    builder, scenario, sensor = _arrange_scenario(rng, seed, DEFAULT_SIZE, None, None)
    scene = builder.scene
    position = scene.posed_bodies.pop().joints[PELVIS] * (1, 0, 1)
    mesh = builder.sample_object(0.9)
    if scenario == "lying" and rng.random() < 0.7:
        scene.objects.clear()
        factory = distractors.create_bed if rng.random() < 0.5 else distractors.create_bag_pile
        mesh = builder.get_object(factory)
    elif scenario in ("close", "seated", "room") and rng.random() < 0.3:
        scene.objects.clear()
        mesh, position = (
            builder.get_object(distractors.create_cluttered_desk),
            -rng.uniform(0.7, 1.6) * Z,
        )
        _aim_camera(builder, rng.uniform(1, 1.7), position + 0.85 * Y, 0.4)
        _update_view(builder, roll_deg=rng.normal(0, 10))
    elif scenario == "close":
        position -= 0.15 * Z
        target = position + rng.uniform(0.55, 0.9) * mesh.vertices[:, 1].max() * Y
        _aim_camera(builder, max(target[1] + rng.uniform(-0.2, 0.5), 0.2), target, 0.3)
    scene.objects.append(builder.place_object(mesh, position))
    if rng.random() > 0.04:
        builder.furnish_room(int(rng.integers(6, 24)), 0.65)
    options = _sample_sensor_options(rng, scenario, sensor)
    return render_scene(rng, scene, index, sensor, options=options)


def _arrange_scenario(
    rng: np.random.Generator,
    seed: int,
    size: tuple[int, int],
    scenario: str | None,
    sensor: str | None,
) -> tuple[SceneBuilder, str, str]:
    # Both are sampled even if they are specified, so that the later random numbers are the same.
    sampled_scenario = sample_key(
        rng, {name: config.probability for name, config in SCENARIOS.items()}
    )
    scenario = scenario or sampled_scenario
    if scenario not in SCENARIOS:
        raise ValueError(f"scenario must be one of {', '.join(SCENARIOS)}; got {scenario!r}")
    stereo = SCENARIOS[scenario].stereo_probability
    weights = {"structured_light": 0.88 - stereo, "time_of_flight": 0.12, "active_stereo": stereo}
    sampled_sensor = sample_key(rng, weights)
    sensor = sensor or sampled_sensor
    if sensor not in SENSORS:
        raise ValueError(f"sensor must be one of {', '.join(SENSORS)}; got {sensor!r}")
    builder = SceneBuilder(rng, seed, Scene(sample_view(rng, size, _FOCAL_PER_WIDTH[sensor])))
    SCENARIOS[scenario].arrange(builder)
    return builder, scenario, sensor


def _sample_sensor_options(rng: np.random.Generator, scenario: str, sensor: str) -> SensorOptions:
    spatial_filter = rng.random() < 0.65
    if scenario != "close":
        return SensorOptions(
            hair_dropout=rng.uniform(0.3, 1) if rng.random() < 0.08 else 0,
            max_incidence_deg=rng.uniform(80, 87) if rng.random() < 0.06 else None,
            spatial_filter=spatial_filter,
        )
    is_short_range = sensor != "active_stereo" and rng.random() < 0.7
    return SensorOptions(
        min_range_m=rng.uniform(0.15, 0.25) if rng.random() < 0.85 else None,
        max_range_m=rng.uniform(1.1, 1.8) if is_short_range else None,
        hair_dropout=min(rng.uniform(0.3, 1.4), 1)
        if rng.random() < 0.2 + 0.5 * is_short_range
        else 0,
        max_incidence_deg=rng.uniform(55, 80) if is_short_range and rng.random() < 0.8 else None,
        spatial_filter=spatial_filter,
    )
