"""Decode encoded images with OpenCV, after validating the size in their header."""

import contextlib
import re
import struct

import cv2
import numpy as np

from kinect_rf import depth
from kinect_rf.errors import FrameError
from kinect_rf.messages import tiff

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNM_HEADER = re.compile(rb"P[1-6](?:\s|#.*\n)+(\d{1,9})(?:\s|#.*\n)+(\d{1,9})")
_CORRUPT_IMAGE = "the image is truncated, corrupt or in an unknown format: use 16-bit PNG"


def decode_image_file(data: np.ndarray) -> np.ndarray:
    """Return the pixels of the image file in the uint8 array `data`; of a TIFF, the first page."""
    with contextlib.suppress(cv2.error, struct.error):
        _validate_header(data)
        if (image := cv2.imdecode(data, cv2.IMREAD_UNCHANGED)) is not None:
            return image
    raise FrameError(_CORRUPT_IMAGE)


def _validate_header(data: np.ndarray) -> None:
    prefix = data[:1024].tobytes()
    if prefix.startswith(_PNG_SIGNATURE):
        width, height = struct.unpack_from(">II", prefix, 16)
        depth.validate_size(height, width)
        if b"IEND" not in data.tobytes():  # libpng would print its own error to stderr
            raise FrameError(_CORRUPT_IMAGE)
    elif prefix.startswith(tiff.SIGNATURES):
        depth.validate_size(*next(tiff.iterate_pages(data)).shape)
    elif prefix.startswith(_JPEG_SIGNATURE):
        depth.validate_size(*_read_jpeg_shape(data))
    elif header := _PNM_HEADER.match(prefix):
        depth.validate_size(int(header[2]), int(header[1]))


def _read_jpeg_shape(data: np.ndarray) -> tuple[int, int]:
    offset = 2
    while True:
        _, marker, length, _, height, width = struct.unpack_from(">BBHBHH", data.data, offset)
        if marker in _JPEG_FRAME_MARKERS:
            return height, width
        offset += 1 if marker == 0xFF else 2 + length  # 0xFF is a fill byte
