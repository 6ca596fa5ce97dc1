"""Index the pages of a TIFF or BigTIFF, so that OpenCV can decode any one in constant time."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinect_rf import depth
from kinect_rf.errors import FrameError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SUBFILE_TYPE, _WIDTH, _HEIGHT, _TILE_WIDTH, _TILE_HEIGHT = 254, 256, 257, 322, 323
_INTEGER_FORMATS = {1: "B", 3: "H", 4: "I", 6: "b", 8: "h", 9: "i", 16: "Q", 17: "q"}
_REDUCED_RESOLUTION_FLAG = 1


class Page(NamedTuple):
    shape: tuple[int, int]
    is_thumbnail: bool
    offset: int
    """Of its image file directory (IFD), in bytes."""
    link_offset: int
    """Of that IFD's pointer to the next one."""


def iterate_pages(data: np.ndarray) -> Iterator[Page]:
    """Yield each page of the TIFF in the uint8 array `data`; raise FrameError if it is corrupt."""
    byte_order, pointer = _get_pointer_format(data)
    count = struct.Struct(byte_order + ("Q" if pointer.size == 8 else "H"))
    entry = struct.Struct(f"{byte_order}HH{pointer.size}x{pointer.size}s")  # tag, type, value
    link_offset, remaining_bytes = pointer.size, len(data)
    try:
        while offset := pointer.unpack_from(data.data, link_offset)[0]:
            entries_offset = offset + count.size
            link_offset = entries_offset + entry.size * count.unpack_from(data.data, offset)[0]
            remaining_bytes -= link_offset - offset
            if remaining_bytes < 0:
                raise FrameError("the TIFF is corrupt: its pages overlap or form a cycle")
            entries = list(entry.iter_unpack(data.data[entries_offset:link_offset]))
            tags = {
                tag: struct.unpack_from(byte_order + _INTEGER_FORMATS[field_type], value)[0]
                for tag, field_type, value in reversed(entries)  # libtiff uses the first duplicate
                if field_type in _INTEGER_FORMATS
            }
            depth.validate_size(tags.get(_TILE_HEIGHT, 2), tags.get(_TILE_WIDTH, 2))
            is_thumbnail = bool(tags.get(_SUBFILE_TYPE, 0) & _REDUCED_RESOLUTION_FLAG)
            yield Page((tags[_HEIGHT], tags[_WIDTH]), is_thumbnail, offset, link_offset)
    except (struct.error, KeyError, OverflowError):
        raise FrameError("the TIFF is truncated or corrupt") from None
    if link_offset == pointer.size:
        raise FrameError("the TIFF has no pages")


def select_page(data: np.ndarray, page: Page) -> None:
    """Relink the writable TIFF in `data`, in place, so that `page` is its only page."""
    _, pointer = _get_pointer_format(data)
    pointer.pack_into(data.data, pointer.size, page.offset)
    pointer.pack_into(data.data, page.link_offset, 0)


def _get_pointer_format(data: np.ndarray) -> tuple[str, struct.Struct]:
    signature = data[:4].tobytes()
    byte_order = "<" if signature.startswith(b"II") else ">"
    return byte_order, struct.Struct(byte_order + ("Q" if b"+" in signature else "I"))
