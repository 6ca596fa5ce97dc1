"""Decode RVL (Wilson, 2017), the run-length and variable-length code of `compressedDepth rvl`."""

import struct

import numpy as np

from kinect_rf import depth
from kinect_rf.errors import FrameError
from kinect_rf.jit import compile_kernel


def decode_rvl(payload: np.ndarray) -> np.ndarray:
    """Return the uint16 image in `payload`, a uint8 array that starts with its width and height."""
    if len(payload) >= 8:
        width, height = struct.unpack_from("<II", payload.data)
        depth.validate_size(height, width)
        words = np.frombuffer(payload.data, "<u4", (len(payload) - 8) // 4, 8).astype(np.int64)
        image = np.zeros((height, width), np.uint16)
        if _decode_runs(words, image.ravel()):
            return image
    raise FrameError("the RVL data is truncated or corrupt: check the camera's compression")


@compile_kernel()
def _read_varint(words: np.ndarray, nibble_index: int) -> tuple[int, int]:
    """Return the integer that starts at `nibble_index`, or -1, and the index after it."""
    value = 0
    for shift in range(0, 33, 3):
        if nibble_index >= 8 * len(words):
            break
        nibble = words[nibble_index >> 3] >> (28 - 4 * (nibble_index & 7))
        value |= (nibble & 7) << shift
        nibble_index += 1
        if not nibble & 8:
            return value, nibble_index
    return -1, nibble_index


@compile_kernel()
def _decode_runs(words: np.ndarray, pixels: np.ndarray) -> bool:
    """Fill the zeroed `pixels`, and return whether `words` held a valid image."""
    nibble_index = pixel_index = value = 0
    while pixel_index < len(pixels):
        zero_count, nibble_index = _read_varint(words, nibble_index)
        value_count, nibble_index = _read_varint(words, nibble_index)
        pixel_index += zero_count
        if zero_count < 0 or value_count < 0 or pixel_index + value_count > len(pixels):
            return False
        for _ in range(value_count):
            zigzag, nibble_index = _read_varint(words, nibble_index)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            pixels[pixel_index] = value & 0xFFFF
            pixel_index += 1
    return True
