"""A z-buffer rasterizer."""

import numpy as np

from kinect_rf.jit import compile_kernel, inline_kernel

NEAR_M = 0.05


@compile_kernel(fastmath=True)
def rasterize_triangles(
    vertices: np.ndarray,
    triangles: np.ndarray,
    regions: np.ndarray,
    mesh_id: int,
    intrinsics: tuple[float, float, float, float],
    inverse_depth: np.ndarray,
    surface_ids: np.ndarray,
) -> None:
    """Rasterize optical-frame triangles into `inverse_depth` (1 / m) and `surface_ids`.

    A surface id is `mesh_id * 256 + region`. Edges are tested as planes through the camera centre,
    so a triangle that extends behind the camera needs no clipping.
    """
    fx, fy, cx, cy = intrinsics
    height, width = inverse_depth.shape
    for index in range(len(triangles)):
        u0, u1, v0, v1, behind_count = 1e9, -1e9, 1e9, -1e9, 0
        for corner in range(3):
            x, y, z = _get_vertex(vertices, triangles[index, corner])
            if z < NEAR_M:
                behind_count += 1
            else:
                u, v = x / z * fx + cx, y / z * fy + cy
                u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
        if behind_count == 3:
            continue
        if behind_count:
            u0, u1, v0, v1 = 0.0, width, 0.0, height
        left, right = int(np.ceil(max(u0, 0))), int(np.floor(min(u1, width - 1)))
        top, bottom = int(np.ceil(max(v0, 0))), int(np.floor(min(v1, height - 1)))
        if left > right or top > bottom:
            continue
        a = _get_vertex(vertices, triangles[index, 0])
        b = _get_vertex(vertices, triangles[index, 1])
        c = _get_vertex(vertices, triangles[index, 2])
        planes = (
            _compute_cross_product(b, c),
            _compute_cross_product(c, a),
            _compute_cross_product(a, b),
        )
        determinant = a[0] * planes[0][0] + a[1] * planes[0][1] + a[2] * planes[0][2]
        if abs(determinant) < 1e-14:
            continue
        for row in range(top, bottom + 1):
            # Along a row each barycentric weight is linear in u; together they sum to 1 / z.
            first_u, last_u, slope, intercept = float(left), float(right), 0.0, 0.0
            for px, py, pz in planes:
                weight_slope = px / fx / determinant
                weight_intercept = (py * (row - cy) / fy + pz) / determinant - weight_slope * cx
                slope, intercept = slope + weight_slope, intercept + weight_intercept
                if weight_slope > 0:
                    first_u = max(first_u, -weight_intercept / weight_slope - 1e-6)
                elif weight_slope < 0:
                    last_u = min(last_u, -weight_intercept / weight_slope + 1e-6)
                elif weight_intercept < 0:
                    last_u = -1.0
            if first_u > last_u:
                continue
            for column in range(int(np.ceil(first_u)), int(last_u) + 1):
                value = intercept + slope * column
                if value > inverse_depth[row, column]:
                    inverse_depth[row, column] = value
                    surface_ids[row, column] = mesh_id * 256 + regions[index]


Vector = tuple[float, float, float]


@inline_kernel
def _get_vertex(vertices: np.ndarray, index: int) -> Vector:
    return vertices[index, 0], vertices[index, 1], vertices[index, 2]


@inline_kernel
def _compute_cross_product(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
