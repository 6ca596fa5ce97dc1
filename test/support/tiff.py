"""A reference TIFF writer, for the layouts that OpenCV does not write."""

import struct


def encode_tiff(pages, byte_order="<", is_bigtiff=False, extra_tags=None):
    """Return uncompressed uint16 `pages` as a TIFF. `extra_tags` is {page index: {tag: value}}."""
    pointer, count, value_type = ("Q", "Q", 16) if is_bigtiff else ("I", "H", 4)
    version = (43, 8, 0) if is_bigtiff else (42,)
    data = bytearray(b"II" if byte_order == "<" else b"MM")
    data += struct.pack(byte_order + "H" * len(version), *version)
    for index, page in enumerate(pages):
        pixels = page.astype(byte_order + "u2").tobytes()
        pixels_offset = len(data) + struct.calcsize(pointer)
        data += struct.pack(byte_order + pointer, pixels_offset + len(pixels)) + pixels
        tags = {256: page.shape[1], 257: page.shape[0], 258: 16, 259: 1, 262: 1}
        tags |= {273: pixels_offset, 279: len(pixels)} | (extra_tags or {}).get(index, {})
        data += struct.pack(byte_order + count, len(tags))
        for tag, value in sorted(tags.items()):
            data += struct.pack(f"{byte_order}HH{pointer}{pointer}", tag, value_type, 1, value)
    return bytes(data + bytes(struct.calcsize(pointer)))
