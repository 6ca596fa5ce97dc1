"""Upsample the labels of a grid of queries along the depth's surfaces, and fit boxes to them."""

import numpy as np

from kinect_rf.forest.queries import U, V, Z
from kinect_rf.jit import compile_kernel, inline_kernel
from kinect_rf.stages.view import Intrinsics

SAME_SURFACE_MM = 70
VECTOR_PX = 32
# A cell has its own query's depth and label, and a neighbour's for any second surface in it.
OWN_Z, OWN_LABEL, SECOND_Z, SECOND_LABEL = range(4)


@compile_kernel()
def rasterize_labels(
    image: np.ndarray,
    depth_mm: np.ndarray,
    queries: np.ndarray,
    labels: np.ndarray,
    step_px: int,
    upsampling: int,
) -> None:
    """Give each query's label to its own surface in its cell and, where unlabelled, the adjacent cells.

    The queries and their step are in the pixels of an image `upsampling` times smaller.
    """
    height, width = image.shape
    left, top, right, bottom = width, height, -1, -1
    for index in range(len(queries)):
        if labels[index]:
            u, v = queries[index, U] * upsampling, queries[index, V] * upsampling
            left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    if right < 0:
        return
    step_px *= upsampling
    rows, columns = (bottom - top) // step_px + 3, (right - left) // step_px + 3
    left, top = left - step_px - step_px // 2, top - step_px - step_px // 2
    cells = _build_cells(queries, labels, upsampling, left, top, rows, columns, step_px)
    cell_rows = np.empty((4, columns * step_px + 16), np.uint16)
    for row in range(rows):
        begin, end = columns, 0
        for column in range(columns):
            if cells[row, column, OWN_LABEL] or cells[row, column, SECOND_LABEL]:
                begin, end = min(begin, column), column + 1
        first, last = max(left + begin * step_px, 0), min(left + end * step_px, width)
        if first >= last:
            continue
        # Whole vectors are faster than a scalar tail, and the padding has no labels.
        last = min(last + (first - last) % VECTOR_PX, left + columns * step_px, width)
        for layer in range(4):
            for column in range(begin, (last - left - 1) // step_px + 1):
                for start in range(column * step_px, (column + 1) * step_px, 16):
                    cell, value = cell_rows[layer, start:], cells[row, column, layer]
                    for lane in range(16):  # one vector store; the next cell overwrites the excess
                        cell[lane] = value
        for v in range(max(top + row * step_px, 0), min(top + (row + 1) * step_px, height)):
            _rasterize_row(image[v, first:last], depth_mm[v, first:last], cell_rows, first - left)


@inline_kernel
def _build_cells(
    queries: np.ndarray,
    labels: np.ndarray,
    upsampling: int,
    left: int,
    top: int,
    rows: int,
    columns: int,
    step_px: int,
) -> np.ndarray:
    cells = np.zeros((rows, columns, 4), np.uint16)
    cells_per_px = 1 / step_px
    for index in range(len(queries)):
        v, u = (
            queries[index, V] * upsampling - top + 0.5,
            queries[index, U] * upsampling - left + 0.5,
        )
        row, column = int(v * cells_per_px), int(u * cells_per_px)
        if v > 0 and u > 0 and row < rows and column < columns:
            cells[row, column, OWN_Z], cells[row, column, OWN_LABEL] = (
                queries[index, Z],
                labels[index],
            )
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            z, label = cells[row, column, OWN_Z], cells[row, column, OWN_LABEL]
            if label:
                for other_row in range(row - 1, row + 2):
                    for other in range(column - 1, column + 2):
                        if abs(np.int32(cells[other_row, other, OWN_Z]) - z) > SAME_SURFACE_MM:
                            cells[other_row, other, SECOND_Z] = z
                            cells[other_row, other, SECOND_LABEL] = label
    return cells


@inline_kernel
def _rasterize_row(
    image: np.ndarray, depth_mm: np.ndarray, cell_rows: np.ndarray, offset: int
) -> None:
    """Written without branches, in 16 bits, so that LLVM vectorises it."""
    own_z, own_label = cell_rows[OWN_Z, offset:], cell_rows[OWN_LABEL, offset:]
    second_z, second_label = cell_rows[SECOND_Z, offset:], cell_rows[SECOND_LABEL, offset:]
    for u in range(len(image)):
        shifted, previous = depth_mm[u] + SAME_SURFACE_MM, image[u]
        own = np.uint8(own_label[u]) * (np.uint16(shifted - own_z[u]) <= 2 * SAME_SURFACE_MM)
        other = np.uint8(second_label[u]) * (
            np.uint16(shifted - second_z[u]) <= 2 * SAME_SURFACE_MM
        )
        image[u] = own if own else previous if previous else other


@compile_kernel()
def measure_box(
    depth_mm: np.ndarray,
    queries: np.ndarray,
    labels: np.ndarray,
    step_px: int,
    intrinsics: Intrinsics,
    label: int,
    centre_mm: np.ndarray,
) -> tuple[int, int, int, int, float]:
    """Return `fit_box` of the rasterized labels, without clearing a whole image for them."""
    image, (height, width) = np.empty(depth_mm.shape, np.uint8), depth_mm.shape
    left, top, right, bottom, margin = width, height, 0, 0, 2 * step_px + 1
    for index in range(len(queries)):
        left, right = min(left, queries[index, U] - margin), max(right, queries[index, U] + margin)
        top, bottom = min(top, queries[index, V] - margin), max(bottom, queries[index, V] + margin)
    for v in range(max(top, 0), min(bottom, height)):
        for u in range(max(left, 0), min(right, width)):
            image[np.uint64(v), np.uint64(u)] = 0
    rasterize_labels(image, depth_mm, queries, labels, step_px, np.int64(1))  # type: ignore[arg-type]
    return fit_box(image, queries, labels, step_px, intrinsics, label, centre_mm)


@compile_kernel()
def fit_box(
    image: np.ndarray,
    queries: np.ndarray,
    labels: np.ndarray,
    step_px: int,
    intrinsics: Intrinsics,
    label: int,
    centre_mm: np.ndarray,
) -> tuple[int, int, int, int, float]:
    """Return the box of the pixels that the queries gave `label`, and their least distance to the centre."""
    fx, fy, cx, cy = intrinsics
    height, width = image.shape
    left, top, right, bottom, min_squared_mm = width, height, 0, 0, np.inf
    for index in range(len(queries)):
        u, v, z = queries[index, U], queries[index, V], queries[index, Z]
        if labels[index] == label and image[v, u] == label:
            x, y = (u - cx) * z / fx, (v - cy) * z / fy
            min_squared_mm = min(
                min_squared_mm,
                (x - centre_mm[0]) ** 2 + (y - centre_mm[1]) ** 2 + (z - centre_mm[2]) ** 2,
            )
            left, top, right, bottom = (
                min(left, u),
                min(top, v),
                max(right, u + 1),
                max(bottom, v + 1),
            )
    for _ in range(step_px if right else 0):  # grow each side while it meets the label
        left -= left > 0 and _contains_label(image, left - 1, top, left, bottom, label)
        top -= top > 0 and _contains_label(image, left, top - 1, right, top, label)
        right += right < width and _contains_label(image, right, top, right + 1, bottom, label)
        bottom += bottom < height and _contains_label(image, left, bottom, right, bottom + 1, label)
    return left, top, right, bottom, np.sqrt(min_squared_mm)


@compile_kernel()
def _contains_label(
    image: np.ndarray, left: int, top: int, right: int, bottom: int, label: int
) -> bool:
    for v in range(top, bottom):
        for u in range(left, right):
            if image[v, u] == label:
                return True
    return False
