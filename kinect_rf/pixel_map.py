"""Precomputed nearest-neighbour maps between the pixels of two images."""

import functools
from collections.abc import Callable

import numpy as np

from kinect_rf.geometry import Box
from kinect_rf.jit import compile_kernel

type CoordinateMap = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

EMPTY_BOX = (0, 0, 0, 0)
_NO_PIXEL = 0xFFFFFFFF
_TILE_SHIFT = 3
_BLOCK_ROWS = 32  # bounds the size of the float temporaries while a map is built


class PixelMap:
    """For each pixel of a target image, the nearest pixel of a source image, if there is one.

    Shapes are (height, width). `get_source_xy` maps arrays of target (x, y) to source (x, y), with
    NaN where that is undefined.
    """

    def __init__(
        self,
        source_shape: tuple[int, ...],
        target_shape: tuple[int, ...],
        get_source_xy: CoordinateMap,
    ) -> None:
        self.source_shape, self.target_shape = source_shape, target_shape
        self._indices = np.empty(target_shape, np.uint32)
        (source_height, source_width), (height, width) = source_shape, target_shape
        for start in range(0, height, _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, height))
            x, y = np.rint(get_source_xy(*np.meshgrid(np.arange(width), rows)))
            is_inside = (x >= 0) & (x < source_width) & (y >= 0) & (y < source_height)
            self._indices[rows] = np.where(is_inside, y * source_width + x, _NO_PIXEL)

    def remap_image(
        self, source: np.ndarray, fill_value: int = 0, source_box: Box | None = None
    ) -> np.ndarray:
        """Return the target image, with `fill_value` where it has no source pixel.

        `source_box` saves time: it asserts that `source` is `fill_value` everywhere else.
        """
        if source.shape != self.source_shape:
            raise ValueError(f"source must have shape {self.source_shape}; got {source.shape}")
        pixels = source.ravel().view()
        pixels.flags.writeable = False  # so that numba compiles one signature a dtype
        if source_box is None:
            target = np.empty(self.target_shape, source.dtype)
            region = (0, 0, target.shape[1], target.shape[0])
        else:
            target = np.full(self.target_shape, fill_value, source.dtype)
            region = _unite_tile_bounds(self._tile_bounds, *self._clip_box(source_box))
        _gather_pixels(pixels, self._indices, target, source.dtype.type(fill_value), *region)
        return target

    def remap_box(self, source_box: Box) -> Box:
        """Return the bounding box of the target pixels whose source is in `source_box`."""
        box = self._clip_box(source_box)
        region = _unite_tile_bounds(self._tile_bounds, *box)
        return _shrink_region(self._indices, self.source_shape[1], box, *region)

    def _clip_box(self, box: Box) -> Box:
        (x0, y0, x1, y1), (height, width) = map(int, box), self.source_shape
        return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)

    @functools.cached_property
    def _tile_bounds(self) -> np.ndarray:
        return _compute_tile_bounds(self._indices, *self.source_shape)


@compile_kernel()
def _gather_pixels(
    pixels: np.ndarray,
    indices: np.ndarray,
    target: np.ndarray,
    fill_value: int,
    x0: int,
    y0: int,
    x1: int,
    y1: int,
) -> None:
    for y in range(y0, y1):
        row_indices, row = indices[y, x0:x1], target[y, x0:x1]
        for x in range(len(row)):
            index = row_indices[x]
            row[x] = fill_value if index == _NO_PIXEL else pixels[index]


@compile_kernel()
def _compute_tile_bounds(indices: np.ndarray, source_height: int, source_width: int) -> np.ndarray:
    """Return, for each square tile of the source, the box of the target pixels that read it."""
    shape = (source_height >> _TILE_SHIFT) + 1, (source_width >> _TILE_SHIFT) + 1, 4
    bounds = np.zeros(shape, np.int32)
    bounds[:, :, :2] = max(indices.shape)
    for y in range(indices.shape[0]):
        for x in range(indices.shape[1]):
            if indices[y, x] != _NO_PIXEL:
                row, column = divmod(np.int64(indices[y, x]), source_width)
                box = bounds[row >> _TILE_SHIFT, column >> _TILE_SHIFT]
                box[0], box[1] = min(box[0], x), min(box[1], y)
                box[2], box[3] = max(box[2], x + 1), max(box[3], y + 1)
    return bounds


@compile_kernel()
def _unite_tile_bounds(bounds: np.ndarray, x0: int, y0: int, x1: int, y1: int) -> Box:
    """Return a target box that contains every pixel whose source is in (x0, y0, x1, y1)."""
    left, top, right, bottom = 2**31, 2**31, 0, 0
    if x0 < x1 and y0 < y1:
        for row in range(y0 >> _TILE_SHIFT, ((y1 - 1) >> _TILE_SHIFT) + 1):
            for column in range(x0 >> _TILE_SHIFT, ((x1 - 1) >> _TILE_SHIFT) + 1):
                box = bounds[row, column]
                left, top = min(left, box[0]), min(top, box[1])
                right, bottom = max(right, box[2]), max(bottom, box[3])
    return (left, top, right, bottom) if left < right else EMPTY_BOX


@compile_kernel()
def _reads_box(line_indices: np.ndarray, source_width: int, source_box: Box) -> bool:
    x0, y0, x1, y1 = source_box
    for index in line_indices:
        if y0 * source_width <= index < y1 * source_width and x0 <= index % source_width < x1:
            return True
    return False


@compile_kernel()
def _shrink_region(
    indices: np.ndarray, source_width: int, source_box: Box, x0: int, y0: int, x1: int, y1: int
) -> Box:
    """Move each side of the target region inwards until it touches a pixel from `source_box`."""
    while y0 < y1 and not _reads_box(indices[y0, x0:x1], source_width, source_box):
        y0 += 1
    if y0 == y1:
        return EMPTY_BOX
    while not _reads_box(indices[y1 - 1, x0:x1], source_width, source_box):
        y1 -= 1
    while not _reads_box(indices[y0:y1, x0], source_width, source_box):
        x0 += 1
    while not _reads_box(indices[y0:y1, x1 - 1], source_width, source_box):
        x1 -= 1
    return x0, y0, x1, y1
