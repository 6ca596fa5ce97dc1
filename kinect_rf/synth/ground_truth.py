"""Extract people, joints and label images from a rendered frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinect_rf import regions
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.geometry import matrix_to_quaternion
from kinect_rf.jit import compile_kernel
from kinect_rf.people import Part, Person
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX, MIRRORED_JOINTS, Skeleton
from kinect_rf.synth.geometry import REGION_MASK, Y, compute_cross_product, normalize
from kinect_rf.synth.rig import PART_JOINTS, PosedBody

# The minimum visible area of a part: about a third of a head, or a sixth of an open hand.
MIN_PART_AREA_M2 = {regions.HEAD: 0.009, regions.LEFT_HAND: 0.0015, regions.RIGHT_HAND: 0.0015}
MIN_PART_PIXEL_COUNT = 5
JOINT_SEARCH_RADIUS_M = 0.04  # across the line of sight
# Joint -> the maximum depth difference to its surface in metres, and the regions of that surface.
_JOINT_SURFACES = {
    "neck": (0.17, [regions.NECK, regions.LEFT_CHEST, regions.RIGHT_CHEST]),
    "pelvis": (0.26, [regions.PELVIS, regions.BODY, regions.LEFT_THIGH, regions.RIGHT_THIGH]),
    "left_shoulder": (0.16, [regions.LEFT_UPPER_ARM, regions.LEFT_CHEST]),
    "left_elbow": (0.13, [regions.LEFT_UPPER_ARM, regions.LEFT_FOREARM]),
    "left_wrist": (0.12, [regions.LEFT_FOREARM, regions.LEFT_HAND]),
    "left_hip": (0.2, [regions.PELVIS, regions.LEFT_THIGH]),
    "left_knee": (0.16, [regions.LEFT_THIGH, regions.LEFT_LOWER_LEG]),
    "left_ankle": (0.16, [regions.LEFT_LOWER_LEG]),
}


def _build_tolerance_table() -> np.ndarray:
    """Return the (joints, regions) depth tolerances in metres; 0 where they do not match."""
    table = np.zeros((JOINT_COUNT, regions.COUNT))
    for name, (tolerance_m, joint_regions) in _JOINT_SURFACES.items():
        table[JOINT_INDEX[name], joint_regions] = tolerance_m
        table[MIRRORED_JOINTS[JOINT_INDEX[name]], regions.MIRRORED[joint_regions]] = tolerance_m
    return table


JOINT_TOLERANCES_M = _build_tolerance_table()


def extract_ground_truth(
    frame: Frame, surface_ids: np.ndarray, bodies: Sequence[PosedBody]
) -> LabelledFrame:
    """Label `frame`, given its uint16 `surface_ids` image and `bodies` in the optical frame.

    A surface id is `mesh_id * 256 + region`, and mesh ids 1 to `len(bodies)` are the bodies.
    """
    camera = frame.camera
    region_image, mesh_ids, pixel_counts, squared_depth_sums, boxes = _measure_regions(
        frame.depth_mm, surface_ids, len(bodies)
    )
    areas_m2 = squared_depth_sums / camera.fx / camera.fy
    people, headless, facing = [], [], []
    for index, body in enumerate(bodies):
        if not pixel_counts[index].any():
            continue
        head, left_hand, right_hand = parts = [
            _create_part(body, region, body.joints[joint_index], boxes[index, region])
            if pixel_counts[index, region] >= MIN_PART_PIXEL_COUNT
            and areas_m2[index, region] >= min_area_m2
            else None
            for joint_index, (region, min_area_m2) in zip(
                PART_JOINTS, MIN_PART_AREA_M2.items(), strict=True
            )
        ]
        visible = _find_visible_joints(
            frame.depth_mm,
            region_image,
            mesh_ids,
            index + 1,
            body.joints,
            camera.intrinsics,
            JOINT_TOLERANCES_M,
        )
        visible[PART_JOINTS] = [part is not None for part in parts]
        x0, y0 = boxes[index, :, :2].min(axis=0).tolist()
        x1, y1 = boxes[index, :, 2:].max(axis=0).tolist()
        person = Person(
            head and replace(head, orientation=matrix_to_quaternion(body.head_rotation)),
            left_hand,
            right_hand,
            id=index + 1,
            box=(x0, y0, x1, y1),
            joints=Skeleton(body.joints, np.ones(JOINT_COUNT), visible),
        )
        if head is None:
            headless.append(person)
        else:
            people.append(person)
            facing.append(
                float(body.left_axis @ normalize(compute_cross_product(Y, body.part_centres[0])))
            )
    instance_by_mesh_id = np.zeros(256, np.uint8)
    for instance_id, person in enumerate(people + headless, 1):
        instance_by_mesh_id[person.id] = instance_id
    instances = instance_by_mesh_id.take(mesh_ids)
    return LabelledFrame(frame, region_image, instances, people, facing, headless)


def _create_part(body: PosedBody, region: int, centre: np.ndarray, box: np.ndarray) -> Part:
    mesh = body.mesh
    bounds = _compute_region_bounds(mesh.vertices, mesh.triangles, mesh.regions, region)
    return Part(tuple(box.tolist()), tuple(centre.tolist()), 1.0, tuple(bounds.tolist()))


@compile_kernel()
def _compute_region_bounds(
    vertices: np.ndarray, triangles: np.ndarray, triangle_regions: np.ndarray, region: int
) -> np.ndarray:
    bounds = np.array([np.inf, np.inf, np.inf, -np.inf, -np.inf, -np.inf])
    for index in range(len(triangles)):
        if triangle_regions[index] & REGION_MASK == region:
            for axis in range(3):
                value = vertices[triangles[index, 0], axis]
                bounds[axis] = min(bounds[axis], value)
                bounds[axis + 3] = max(bounds[axis + 3], value)
    return bounds


@compile_kernel()
def _measure_regions(
    depth_mm: np.ndarray, surface_ids: np.ndarray, body_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the region and mesh id images of the bodies, and three (bodies, regions) tables.

    The tables hold the pixel count, the sum of squared depths in square metres, and the box.
    """
    height, width = depth_mm.shape
    region_image = np.zeros((height, width), np.uint8)
    mesh_ids = np.zeros((height, width), np.uint8)
    pixel_counts = np.zeros((body_count, regions.COUNT), np.int64)
    squared_depth_sums = np.zeros((body_count, regions.COUNT))
    boxes = np.zeros((body_count, regions.COUNT, 4), np.int64)
    boxes[:, :, :2] = max(height, width)
    for v in range(height):
        for u in range(width):
            index, region = (surface_ids[v, u] >> 8) - 1, surface_ids[v, u] & REGION_MASK
            if 0 <= index < body_count and depth_mm[v, u]:
                region_image[v, u], mesh_ids[v, u] = region, index + 1
                pixel_counts[index, region] += 1
                squared_depth_sums[index, region] += (depth_mm[v, u] / 1000) ** 2
                box = boxes[index, region]
                box[0], box[1] = min(box[0], u), min(box[1], v)
                box[2], box[3] = max(box[2], u + 1), max(box[3], v + 1)
    return region_image, mesh_ids, pixel_counts, squared_depth_sums, boxes


@compile_kernel()
def _find_visible_joints(
    depth_mm: np.ndarray,
    region_image: np.ndarray,
    mesh_ids: np.ndarray,
    mesh_id: int,
    joints: np.ndarray,
    intrinsics: tuple[float, float, float, float],
    tolerances_m: np.ndarray,
) -> np.ndarray:
    """Return whether each joint projects into the image near a reading of a matching region."""
    fx, fy, cx, cy = intrinsics
    height, width = depth_mm.shape
    visible = np.zeros(len(joints), np.bool_)
    for index in range(len(joints)):
        x, y, z = joints[index]
        if z < 0.1:
            continue
        column, row = round(x / z * fx + cx), round(y / z * fy + cy)
        if not (0 <= column < width and 0 <= row < height):
            continue
        radius = max(int(JOINT_SEARCH_RADIUS_M * fx / z), 1)
        for v in range(max(row - radius, 0), min(row + radius + 1, height)):
            for u in range(max(column - radius, 0), min(column + radius + 1, width)):
                if mesh_ids[v, u] == mesh_id:
                    tolerance_m = tolerances_m[index, region_image[v, u]]
                    visible[index] |= abs(depth_mm[v, u] / 1000 - z) < tolerance_m
    return visible
