"""Validate depth images, and convert them to uint16 millimetres with 0 for no reading."""

import numpy as np

from kinect_rf.errors import FrameError, SettingError

MAX_SIDE_PX = 4096
NO_READING = 65535  # some cameras use this instead of 0
WORKING_RANGE_M = (0.3, 6.0)
_RANGE_SAMPLES_PER_SIDE = 32


def validate_size(height: int, width: int) -> None:
    """Raise FrameError unless both sides are between 2 and `MAX_SIDE_PX` pixels."""
    if not (1 < height <= MAX_SIDE_PX and 1 < width <= MAX_SIDE_PX):
        raise FrameError(
            f"the image must have 2 to {MAX_SIDE_PX} pixels a side; got {width}x{height}"
        )


def validate_image(image: np.ndarray) -> None:
    """Raise FrameError unless `image` is (height, width) metric depth of an accepted size."""
    if image.ndim != 2:
        raise FrameError(
            f"the image has shape {image.shape}, as a colour image does: give one channel of depth"
        )
    if image.dtype.itemsize == 1 or image.dtype.kind not in "uif":
        raise FrameError(
            f"the image is {image.dtype} (8-bit depth has no scale): give 16-bit or float depth, "
            "or use a model from `train --recipe mask`"
        )
    validate_size(*image.shape)


def to_single_channel(image: np.ndarray) -> np.ndarray:
    """Collapse three equal colour channels to one. Any other image is returned unchanged."""
    return image[..., 0] if image.ndim == 3 and (image[..., :3] == image[..., :1]).all() else image


def to_grey(image: np.ndarray) -> np.ndarray:
    """Return `image` as the contiguous (height, width) uint8 array that a mask model takes."""
    image = to_single_channel(image)
    if image.ndim != 2 or image.dtype != np.uint8:
        raise FrameError(
            f"a mask model needs 8-bit grey images; got {image.dtype} {image.shape}. For metric "
            "depth, use the default model"
        )
    validate_size(*image.shape)
    return np.ascontiguousarray(image)


def parse_depth_scale(scale: float) -> float:
    """Return metres per unit. `scale` is that or its inverse: 0.001 and 1000 are millimetres."""
    if 1e-5 <= scale <= 0.01 or scale == 1:
        return scale
    if 100 <= scale <= 1e5:
        return 1 / scale
    raise SettingError(
        "depth_scale must be metres per unit (0.00001 to 0.01; 1 for float images) or units per "
        f"metre (100 to 100000); got {scale:g}"
    )


def _get_metres_per_unit(dtype: np.dtype, scale: float | None) -> float:
    if scale is None:
        return 1 if dtype.kind == "f" else 0.001
    if scale == 1 and dtype.kind != "f":
        raise FrameError(
            f"depth_scale 1 is ambiguous for a {dtype} image: give metres per unit (0.001 for "
            "millimetres) or units per metre (1000)"
        )
    return parse_depth_scale(scale)


def to_millimetres(image: np.ndarray, scale: float | None = None) -> np.ndarray:
    """Return uint16 depth. With no `scale`, integers are millimetres and floats metres (REP 118)."""
    validate_image(image)
    factor = 1000 * _get_metres_per_unit(image.dtype, scale)
    if image.dtype.kind == "u" and image.dtype.itemsize == 2:
        if image.max() == NO_READING:
            image = image * (image != NO_READING)
        if factor == 1:
            return np.ascontiguousarray(image, np.uint16)
    with np.errstate(invalid="ignore", over="ignore"):
        depth_mm = image.astype(np.float32, order="C") * np.float32(factor) + np.float32(0.5)
        depth_mm[~((depth_mm > 0) & (depth_mm < NO_READING))] = 0
    return depth_mm.astype(np.uint16)


def sample_readings_m(image: np.ndarray, scale: float | None = None) -> np.ndarray:
    """Return a sparse sample of the valid readings of an unconverted `image`, in metres."""
    row_step, column_step = (max(side // _RANGE_SAMPLES_PER_SIDE, 1) for side in image.shape)
    samples = image[::row_step, ::column_step].astype(float)
    is_valid = np.isfinite(samples) & (samples > 0) & (samples != NO_READING)
    return samples[is_valid] * _get_metres_per_unit(image.dtype, scale)


def diagnose_depth_range(readings_m: np.ndarray, scale: float | None = None) -> str | None:
    """Return a message if most of `readings_m` lie outside `WORKING_RANGE_M`, or else None.

    Call it when nobody is found. `scale` is the `depth_scale` that the readings were taken with.
    """
    min_m, max_m = WORKING_RANGE_M
    outside_count = np.count_nonzero((readings_m < min_m) | (readings_m > max_m))
    if 2 * outside_count <= len(readings_m):
        return None
    return (
        f"nobody was found, and {outside_count / len(readings_m):.0%} of the readings lie outside "
        f"the working range of {min_m:g} to {max_m:g} m: the median depth is "
        f"{np.median(readings_m):.4g} m with depth_scale {f'{scale:g}' if scale else 'unset'}. "
        "If that is not the true distance, set depth_scale (--depth-scale) to the units per "
        "metre, such as 1000 or 5000"
    )
