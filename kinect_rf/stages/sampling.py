"""Kernels that build queries at a fixed metric spacing, whatever the camera.

Positions are in millimetres, in the optical frame.
"""

import numpy as np

from kinect_rf.forest.queries import (
    CONTEXT,
    PROBE_UNIT_MM,
    SCALE_BITS,
    SCALE_PER_FOCAL,
    SCALE_U,
    SCALE_V,
    ContextFeature,
    U,
    V,
    Z,
    write_feature,
)
from kinect_rf.jit import compile_kernel, inline_kernel
from kinect_rf.stages.view import Intrinsics

MIN_DEPTH_MM, MAX_DEPTH_MM = 300, 6000
REACH_MM = 1150  # from the skull to a fingertip
HEIGHT_MM = 1850  # from the skull to a sole
# Planes are never queried: no head is flat over the first span each way, nor a body over the second.
HEAD_PLANE_SPAN_MM, BODY_PLANE_SPAN_MM = 140, 330
PLANE_TOLERANCE_MM = 25  # plus a sixty-fourth of the depth, for noise
WALL_SPAN, WALL_GAP_MM = 176 // PROBE_UNIT_MM, (80, 330)

# Of every query built here: its depth in millimetres, and the tangent of its angle below the axis.
RANGE, ELEVATION = ContextFeature(5, 1 / 8), ContextFeature(6, 500.0)
BASE_COLUMN_COUNT = CONTEXT + 8
# Of a query at a skull:
AZIMUTH = ContextFeature(0, 500.0, -1)
# Of a query that belongs to a person: its offset from the skull, in millimetres.
SKULL_DX, SKULL_DY = ContextFeature(0, 0.5, -1), ContextFeature(1, 0.5)
SKULL_DZ, SKULL_DISTANCE = ContextFeature(2, 0.5), ContextFeature(4, 0.5)
IS_BACK_FACING = ContextFeature(3)
# Of a grid query: its offset from the grid's centre, and the side of the part that is there.
CENTRE_DX, CENTRE_DY, CENTRE_DZ = ContextFeature(8, 1.0, -1), ContextFeature(9), ContextFeature(10)
CENTRE_DISTANCE, PART_SIGN = ContextFeature(11), ContextFeature(12, 1.0, -1)
GRID_COLUMN_COUNT = CONTEXT + 13


def _create_bayer_matrix(order: int) -> np.ndarray:
    matrix = np.zeros((1, 1))
    for _ in range(order):
        matrix = np.block([[4 * matrix, 4 * matrix + 2], [4 * matrix + 3, 4 * matrix + 1]])
    return (matrix + 0.5) / matrix.size


# Ordered dithering: a pixel is kept from this depth, so the density follows the area it covers.
DITHER_DEPTH_MM = np.maximum(np.sqrt(_create_bayer_matrix(4)) * MAX_DEPTH_MM, MIN_DEPTH_MM).astype(
    np.uint16
)


@inline_kernel
def write_location(
    queries: np.ndarray, row: int, u: int, v: int, z: float, intrinsics: Intrinsics
) -> None:
    """Write the columns that precede the context slots."""
    scale = SCALE_PER_FOCAL / z
    queries[row, U], queries[row, V], queries[row, Z] = u, v, z
    queries[row, SCALE_U], queries[row, SCALE_V] = scale * intrinsics[0], scale * intrinsics[1]


@inline_kernel
def _write_base_query(
    queries: np.ndarray, row: int, u: int, v: int, z: float, intrinsics: Intrinsics
) -> None:
    _, fy, _, cy = intrinsics
    write_location(queries, row, u, v, z, intrinsics)
    for column in range(CONTEXT, BASE_COLUMN_COUNT):
        queries[row, column] = 0
    write_feature(queries, row, RANGE, z)
    queries[row, CONTEXT + ELEVATION.slot] = (v - cy) * (ELEVATION.scale / fy)


@inline_kernel
def _write_projected_query(
    queries: np.ndarray, row: int, positions_mm: np.ndarray, intrinsics: Intrinsics
) -> None:
    fx, fy, cx, cy = intrinsics
    x, y, z = positions_mm[row, 0], positions_mm[row, 1], max(positions_mm[row, 2], MIN_DEPTH_MM)
    _write_base_query(queries, row, round(x / z * fx + cx), round(y / z * fy + cy), z, intrinsics)


@inline_kernel
def _write_skull_offset(
    queries: np.ndarray, row: int, x: float, y: float, z: float, is_back_facing: bool
) -> None:
    write_feature(queries, row, SKULL_DX, x)
    write_feature(queries, row, SKULL_DY, y)
    write_feature(queries, row, SKULL_DZ, z)
    write_feature(queries, row, SKULL_DISTANCE, np.sqrt(x * x + y * y + z * z))
    write_feature(queries, row, IS_BACK_FACING, is_back_facing)


@inline_kernel
def read_depth(depth_mm: np.ndarray, u: int, v: int) -> int:
    """Unsigned indices avoid numba's wraparound check."""
    return np.int64(depth_mm[np.uint64(v), np.uint64(u)])  # type: ignore[return-value]


@inline_kernel
def is_planar(depth_mm: np.ndarray, u: int, v: int, du: int, dv: int) -> bool:
    """Whether the second difference of depth is small along each axis that has both neighbours."""
    height, width = depth_mm.shape
    has_columns, has_rows = (u >= du) & (u + du < width), (v >= dv) & (v + dv < height)
    du, dv, z = du * has_columns, dv * has_rows, read_depth(depth_mm, u, v)
    horizontal = read_depth(depth_mm, u - du, v) + read_depth(depth_mm, u + du, v) - 2 * z
    vertical = read_depth(depth_mm, u, v - dv) + read_depth(depth_mm, u, v + dv) - 2 * z
    tolerance_mm = PLANE_TOLERANCE_MM + (z >> 6)
    return (has_columns | has_rows) & (max(abs(horizontal), abs(vertical)) < tolerance_mm)


@compile_kernel()
def scan_frame(
    depth_mm: np.ndarray, intrinsics: Intrinsics, spacing_mm: float, max_depth_mm: int
) -> np.ndarray:
    """Return a query every `spacing_mm` of non-planar surface, up to `max_depth_mm`."""
    height, width = depth_mm.shape
    step_u = max(intrinsics[0] * spacing_mm / MAX_DEPTH_MM, 1.0)
    step_v = max(intrinsics[1] * spacing_mm / MAX_DEPTH_MM, 1.0)
    column_count, row_count = int(width / step_u), int(height / step_v)
    u_by_column = np.empty(column_count, np.int32)
    for column in range(column_count):
        u_by_column[column] = (column + 0.5) * step_u

    # Each filter is a branchless compaction: it writes every pixel and counts those that pass.
    pixels, count = np.empty((row_count * column_count + 1, 2), np.int32), 0
    for row in range(row_count):
        v = int((row + 0.5) * step_v)
        for column in range(column_count):
            z = read_depth(depth_mm, u_by_column[column], v)
            pixels[np.uint64(count), 0], pixels[np.uint64(count), 1] = u_by_column[column], v
            count += (z >= DITHER_DEPTH_MM[row & 15, column & 15]) & (z <= max_depth_mm)
    curved_count = 0
    for index in range(count):
        u, v = pixels[index, 0], pixels[index, 1]
        span = HEAD_PLANE_SPAN_MM / read_depth(depth_mm, u, v)
        du, dv = int(span * intrinsics[0]), int(span * intrinsics[1])
        pixels[np.uint64(curved_count), 0], pixels[np.uint64(curved_count), 1] = u, v
        curved_count += not is_planar(depth_mm, u, v, du, dv)

    queries = np.empty((curved_count, BASE_COLUMN_COUNT), np.int32)
    for index in range(curved_count):
        u, v = pixels[index, 0], pixels[index, 1]
        _write_base_query(queries, index, u, v, read_depth(depth_mm, u, v), intrinsics)
    return queries


@compile_kernel()
def find_wall_protrusions(depth_mm: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the queries with a surface just behind them on the left, right and above."""
    mask, last_column = np.zeros(len(queries), np.bool_), depth_mm.shape[1] - 1
    min_gap_mm, max_gap_mm = WALL_GAP_MM
    for row in range(len(queries)):
        u, v, z = queries[row, U], queries[row, V], queries[row, Z]
        du = (WALL_SPAN * queries[row, SCALE_U]) >> SCALE_BITS
        left = read_depth(depth_mm, max(u - du, 0), v)
        right = read_depth(depth_mm, min(u + du, last_column), v)
        if min(left, right) > z + min_gap_mm and max(left, right) < z + max_gap_mm:
            dv = (WALL_SPAN * queries[row, SCALE_V]) >> SCALE_BITS
            mask[row] = min_gap_mm < read_depth(depth_mm, u, max(v - dv, 0)) - z < max_gap_mm
    return mask


@compile_kernel()
def sample_grid(
    depth_mm: np.ndarray,
    intrinsics: Intrinsics,
    skull_mm: np.ndarray,
    is_back_facing: bool,
    centre_mm: np.ndarray,
    part_sign: int,
    radius_mm: float,
    step_px: int,
) -> np.ndarray:
    """Return a query every `step_px` within `radius_mm` of `centre_mm` and in reach of the skull."""
    fx, fy, cx, cy = intrinsics
    height, width = depth_mm.shape
    centre_x, centre_y, centre_z = centre_mm[0], centre_mm[1], centre_mm[2]
    span = min(radius_mm, REACH_MM)
    near, far = max(centre_z - span, MIN_DEPTH_MM), centre_z + span
    left, right = project_interval(centre_x - span, centre_x + span, near, far, fx, cx, width)
    top, bottom = project_interval(centre_y - span, centre_y + radius_mm, near, far, fy, cy, height)
    capacity = ((bottom - top) // step_px + 1) * ((right - left) // step_px + 1)
    queries, count = np.empty((capacity, GRID_COLUMN_COUNT), np.int32), 0
    skull_z = max(skull_mm[2], MIN_DEPTH_MM)
    du, dv = int(BODY_PLANE_SPAN_MM * fx / skull_z), int(BODY_PLANE_SPAN_MM * fy / skull_z)
    for v in range(top + step_px // 2, bottom, step_px):
        for u in range(left + step_px // 2, right, step_px):
            z = np.float64(read_depth(depth_mm, u, v))
            if z < near or z > far:
                continue
            x, y = (u - cx) * z * (1 / fx), (v - cy) * z * (1 / fy)
            offset = x - centre_x, y - centre_y, z - centre_z
            squared_distance = offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2
            if squared_distance > radius_mm**2:
                continue
            dx, dy, dz = x - skull_mm[0], y - skull_mm[1], z - skull_mm[2]
            is_below_skull = dy > 0 and abs(dx) < 500 and abs(dz) < 900
            is_in_reach = is_below_skull or dx * dx + dy * dy + dz * dz < REACH_MM**2
            if is_in_reach and not is_planar(depth_mm, u, v, du, dv):
                _write_base_query(queries, count, u, v, z, intrinsics)
                _write_skull_offset(queries, count, dx, dy, dz, is_back_facing)
                write_feature(queries, count, CENTRE_DX, offset[0])
                write_feature(queries, count, CENTRE_DY, offset[1])
                write_feature(queries, count, CENTRE_DZ, offset[2])
                write_feature(queries, count, CENTRE_DISTANCE, np.sqrt(squared_distance))
                write_feature(queries, count, PART_SIGN, part_sign)
                count += 1
    return queries[:count]


@inline_kernel
def project_interval(
    low: float, high: float, near: float, far: float, focal: float, centre: float, size: int
) -> tuple[int, int]:
    """Return the pixel range that a 3D box covers along one image axis."""
    first = min(low / near, low / far) * focal + centre
    last = max(high / near, high / far) * focal + centre + 1
    return int(min(max(first, 0), size)), int(min(max(last, 0), size))


@compile_kernel()
def build_point_queries(
    positions_mm: np.ndarray, intrinsics: Intrinsics, column_count: int
) -> np.ndarray:
    """Return a query, with RANGE, ELEVATION and AZIMUTH, at each row (x, y, z, ...)."""
    fx, _, cx, _ = intrinsics
    queries = np.zeros((len(positions_mm), column_count), np.int32)
    for row in range(len(positions_mm)):
        _write_projected_query(queries, row, positions_mm, intrinsics)
        queries[row, CONTEXT + AZIMUTH.slot] = (queries[row, U] - cx) * (AZIMUTH.scale / fx)
    return queries


@compile_kernel()
def build_palm_queries(
    palms_mm: np.ndarray,
    signs: np.ndarray,
    intrinsics: Intrinsics,
    skull_mm: np.ndarray,
    is_back_facing: bool,
    column_count: int,
) -> np.ndarray:
    """Return a query at each palm. A sign of -1 flips its view, so one forest serves both hands."""
    queries = np.zeros((len(palms_mm), column_count), np.int32)
    for row in range(len(palms_mm)):
        _write_projected_query(queries, row, palms_mm, intrinsics)
        dx, dy = palms_mm[row, 0] - skull_mm[0], palms_mm[row, 1] - skull_mm[1]
        dz = palms_mm[row, 2] - skull_mm[2]
        _write_skull_offset(queries, row, dx * signs[row], dy, dz, is_back_facing)
        queries[row, SCALE_U] *= int(signs[row])
    return queries
