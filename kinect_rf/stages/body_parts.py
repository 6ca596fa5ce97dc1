"""The stage that labels the pixels around a pose as that person's body parts, or as background."""

from typing import NamedTuple

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.forest.queries import ContextFeature, ContextLayout, write_feature
from kinect_rf.jit import compile_kernel, inline_kernel
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages.pose import MIN_JOINT_DEPTH_MM, POSE_CASCADE
from kinect_rf.stages.sampling import read_depth, write_location
from kinect_rf.stages.segmentation import compute_argmax_labels
from kinect_rf.stages.stage import LeafAssignment, PixelStage
from kinect_rf.stages.view import DepthView, Intrinsics

MAX_CAPSULE_DISTANCE_MM = 230.0  # a pixel further from every capsule is background

# A capsule approximates each part: its two joints and its radius in millimetres.
_LIMB_CAPSULES = {
    "upper_arm": ("shoulder", "elbow", 50),
    "forearm": ("elbow", "wrist", 40),
    "hand": ("hand", "hand", 65),
    "thigh": ("hip", "knee", 80),
    "lower_leg": ("knee", "ankle", 60),
}
_CAPSULES = {
    "head": ("head", "head", 115),
    "neck": ("neck", "neck", 70),
    "torso": ("neck", "pelvis", 110),
    "pelvis": ("left_hip", "right_hip", 100),
    **{
        f"{side}_{part}": (f"{side}_{start}", f"{side}_{end}", radius_mm)
        for part, (start, end, radius_mm) in _LIMB_CAPSULES.items()
        for side in ("left", "right")
    },
}
_CAPSULE_TABLE = np.array(
    [
        (JOINT_INDEX[start], JOINT_INDEX[end], radius_mm)
        for start, end, radius_mm in map(_CAPSULES.__getitem__, labels.BODY_PART_NAMES[1:])
    ]
)
_LANE_COUNT = 16  # the capsules, padded to whole vectors

# Of the nearest capsule: its body part, the distance to its surface, the offset from its axis, and
# the position along it from 0 to 1. Then the second nearest, and how much further it is.
NEAREST_PART, SURFACE_DISTANCE = ContextFeature(0), ContextFeature(1)
AXIS_DX, AXIS_DY, AXIS_DZ = ContextFeature(2, 1.0, -1), ContextFeature(3), ContextFeature(4)
AXIAL_POSITION = ContextFeature(5, 100.0)
SECOND_PART, SECOND_MARGIN, RANGE = ContextFeature(6), ContextFeature(7), ContextFeature(8, 1 / 8)
BODY_PART_CONTEXT = ContextLayout(
    nearest_part=NEAREST_PART,
    surface_distance=SURFACE_DISTANCE,
    axis_dx=AXIS_DX,
    axis_dy=AXIS_DY,
    axis_dz=AXIS_DZ,
    axial_position=AXIAL_POSITION,
    second_part=SECOND_PART,
    second_margin=SECOND_MARGIN,
    range=RANGE,
)
_COLUMN_COUNT = BODY_PART_CONTEXT.column_count

_BODY_PARTS = np.arange(len(labels.BODY_PART_NAMES), dtype=np.uint8)
# The leaves divide a person's probability among parts, which background competes against singly.
# Hands are small, and would lose their border pixels to every neighbour.
CLASS_PRIORS = np.array(
    [0.3, *(1 + 1.5 * name.endswith("hand") for name in labels.BODY_PART_NAMES[1:])], np.float32
)


class PoseGrid(NamedTuple):
    """The input of this stage."""

    pose_mm: np.ndarray
    box: tuple[int, int, int, int]
    """The pixels to cover: (x0, y0, x1, y1), within the view."""
    step_px: int


@compile_kernel()
def project_spheres(
    centres_mm: np.ndarray, radius_mm: float, intrinsics: Intrinsics, shape: tuple[int, int]
) -> tuple[int, int, int, int]:
    """Return the pixel box of spheres at the (n, 3) `centres_mm`, clipped to an image of `shape`."""
    fx, fy, cx, cy = intrinsics
    x0 = y0 = np.inf
    x1 = y1 = -np.inf
    for row in range(len(centres_mm)):
        x, y, z = (
            centres_mm[row, 0],
            centres_mm[row, 1],
            max(centres_mm[row, 2], MIN_JOINT_DEPTH_MM),
        )
        x0, x1 = min(x0, (x - radius_mm) / z), max(x1, (x + radius_mm) / z)
        y0, y1 = min(y0, (y - radius_mm) / z), max(y1, (y + radius_mm) / z)
    height, width = shape
    return (
        int(min(max(x0 * fx + cx, 0), width - 1)),
        int(min(max(y0 * fy + cy, 0), height - 1)),
        int(min(max(x1 * fx + cx + 1, 1), width)),
        int(min(max(y1 * fy + cy + 1, 1), height)),
    )


def create_pose_grid(
    view: DepthView,
    pose_mm: np.ndarray,
    centres_mm: np.ndarray,
    radius_mm: float,
    spacing_mm: float,
) -> PoseGrid:
    """Return a grid over spheres at `centres_mm`, with `spacing_mm` at their median depth."""
    box = project_spheres(centres_mm, radius_mm, view.intrinsics, view.depth_mm.shape)
    z = max(sorted(centres_mm[:, 2].tolist())[len(centres_mm) // 2], MIN_JOINT_DEPTH_MM)
    return PoseGrid(pose_mm, box, max(int(view.intrinsics[0] * spacing_mm / z + 0.5), 1))


@compile_kernel()
def sample_pose_grid(
    depth_mm: np.ndarray,
    intrinsics: Intrinsics,
    pose_mm: np.ndarray,
    box: tuple[int, int, int, int],
    step_px: int,
) -> np.ndarray:
    """Return a query every `step_px` in `box`, where the surface is near a capsule of the pose."""
    fx, fy, cx, cy = intrinsics
    left, top, right, bottom = box
    # Rows: the start (3), the axis (3), its inverse squared length, and the radius.
    capsules = np.zeros((8, _LANE_COUNT), np.float32)
    capsules[7] = -1e6
    near, far = np.inf, -np.inf
    for capsule in range(len(_CAPSULE_TABLE)):
        start, end = pose_mm[_CAPSULE_TABLE[capsule, 0]], pose_mm[_CAPSULE_TABLE[capsule, 1]]
        squared_length = 1.0
        for axis in range(3):
            capsules[axis, capsule], capsules[3 + axis, capsule] = (
                start[axis],
                end[axis] - start[axis],
            )
            squared_length += (end[axis] - start[axis]) ** 2
        capsules[6, capsule], capsules[7, capsule] = 1 / squared_length, _CAPSULE_TABLE[capsule, 2]
        reach_mm = MAX_CAPSULE_DISTANCE_MM + _CAPSULE_TABLE[capsule, 2]
        near = min(near, min(start[2], end[2]) - reach_mm)
        far = max(far, max(start[2], end[2]) + reach_mm)
    near = max(near, MIN_JOINT_DEPTH_MM)

    capacity = ((bottom - top) // step_px + 1) * ((right - left) // step_px + 1)
    pixels, points, count = (
        np.empty((capacity + 1, 2), np.int32),
        np.empty((3, capacity + 1), np.float32),
        0,
    )
    for v in range(top + step_px // 2, bottom, step_px):
        for u in range(left + step_px // 2, right, step_px):
            z, slot = read_depth(depth_mm, u, v), np.uint64(count)
            pixels[slot, 0], pixels[slot, 1] = u, v
            points[0, slot], points[1, slot] = (u - cx) * z * (1 / fx), (v - cy) * z * (1 / fy)
            points[2, slot] = z
            count += (z >= near) & (z <= far)

    # A key is a distance and a capsule in one integer, so that a vectorized minimum finds both.
    nearest_keys, second_keys = np.full(count, 2**30, np.int32), np.full(count, 2**30, np.int32)
    xs, ys, zs = points[0], points[1], points[2]
    for capsule in range(len(_CAPSULE_TABLE)):
        geometry = _get_capsule(capsules, capsule)
        for index in range(count):
            dx, dy, dz, _ = _project_on_axis(geometry, xs[index], ys[index], zs[index])
            distance = np.int32(np.sqrt(dx * dx + dy * dy + dz * dz) - geometry[7])
            key = np.int32(distance * _LANE_COUNT + capsule)
            second_keys[index] = min(second_keys[index], max(nearest_keys[index], key))
            nearest_keys[index] = min(nearest_keys[index], key)

    queries, row = np.empty((count, _COLUMN_COUNT), np.int32), 0
    for index in range(count):
        distance, capsule = nearest_keys[index] // _LANE_COUNT, nearest_keys[index] % _LANE_COUNT
        if distance > MAX_CAPSULE_DISTANCE_MM:
            continue
        geometry = _get_capsule(capsules, capsule)
        dx, dy, dz, position = _project_on_axis(geometry, xs[index], ys[index], zs[index])
        write_location(queries, row, pixels[index, 0], pixels[index, 1], zs[index], intrinsics)
        write_feature(queries, row, NEAREST_PART, capsule + 1)
        write_feature(queries, row, SURFACE_DISTANCE, distance)
        write_feature(queries, row, AXIS_DX, dx)
        write_feature(queries, row, AXIS_DY, dy)
        write_feature(queries, row, AXIS_DZ, dz)
        write_feature(queries, row, AXIAL_POSITION, position)
        write_feature(queries, row, SECOND_PART, second_keys[index] % _LANE_COUNT + 1)
        write_feature(queries, row, SECOND_MARGIN, second_keys[index] // _LANE_COUNT - distance)
        write_feature(queries, row, RANGE, zs[index])
        row += 1
    return queries[:row]


@inline_kernel
def _get_capsule(capsules: np.ndarray, index: int) -> tuple[float, ...]:
    return (
        capsules[0, index], capsules[1, index], capsules[2, index], capsules[3, index],
        capsules[4, index], capsules[5, index], capsules[6, index], capsules[7, index],
    )  # fmt: skip


@inline_kernel
def _project_on_axis(
    capsule: tuple[float, ...], x: float, y: float, z: float
) -> tuple[float, float, float, float]:
    """Return a point's offset from the nearest point of the axis, and that one's position on it."""
    start_x, start_y, start_z, axis_x, axis_y, axis_z, inverse_squared_length, _ = capsule
    x, y, z = x - start_x, y - start_y, z - start_z
    position = (x * axis_x + y * axis_y + z * axis_z) * inverse_squared_length
    position = position if position > 0 else np.float32(0)  # type: ignore[assignment]
    position = position if position < 1 else np.float32(1)  # type: ignore[assignment]
    return x - position * axis_x, y - position * axis_y, z - position * axis_z, position


class LabelledGrid(NamedTuple):
    """The output of this stage."""

    queries: np.ndarray
    body_parts: np.ndarray
    """The value of each query."""
    step_px: int


def _decode_body_parts(assignment: LeafAssignment, grid: PoseGrid) -> LabelledGrid:
    forest = assignment.forest
    body_parts = compute_argmax_labels(
        assignment.leaves, forest.values, forest.quantization_scales, CLASS_PRIORS, _BODY_PARTS
    )
    return LabelledGrid(assignment.queries, body_parts, grid.step_px)


BODY_PART_SEGMENTATION = PixelStage(
    key="body_parts",
    context=BODY_PART_CONTEXT,
    classes=tuple(_BODY_PARTS.tolist()),
    class_by_region=regions.TO_BODY_PART,
    leaf_columns=tuple(f"{name}_probability" for name in labels.BODY_PART_NAMES),
    build_queries=lambda view, grid: sample_pose_grid(view.depth_mm, view.intrinsics, *grid),
    encode_targets=lambda true_regions, _grid: regions.FROM_BODY_PART[
        regions.TO_BODY_PART[true_regions]
    ],
    decode=_decode_body_parts,
    dependencies=(POSE_CASCADE[-1],),
)
"""A grid around a pose -> the body part of each of its pixels."""
