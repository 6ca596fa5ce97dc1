"""Depth messages in each encoding that cameras and image_transport publish."""

import gzip
import struct
from dataclasses import replace

import cv2
import numpy as np
import zstandard

from kinect_rf.messages import typestore


def create_raw_image(image, pixels, encoding, padding=0):
    rows = np.pad(
        np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding))
    )
    return replace(
        image,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def to_float_metres(depth_mm):
    no_readings = np.resize([np.nan, np.inf, -np.inf, 0], depth_mm.shape)
    return np.where(depth_mm == 0, no_readings, depth_mm / 1000).astype(np.float32)


RAW = {
    "16UC1": lambda image, depth_mm: create_raw_image(image, depth_mm, "16UC1"),
    "mono16": lambda image, depth_mm: create_raw_image(image, depth_mm, "mono16"),
    "32FC1": lambda image, depth_mm: create_raw_image(image, to_float_metres(depth_mm), "32FC1"),
    "big-endian": lambda image, depth_mm: create_raw_image(image, depth_mm.astype(">u2"), "16UC1"),
    "big-endian float": lambda image, depth_mm: create_raw_image(
        image, to_float_metres(depth_mm).astype(">f4"), "32FC1"
    ),
    "padded": lambda image, depth_mm: create_raw_image(image, depth_mm, "16UC1", padding=7),
    "65535": lambda image, depth_mm: create_raw_image(
        image, np.where(depth_mm == 0, 65535, depth_mm).astype("u2"), "16UC1"
    ),
}


def encode_rvl(pixels):
    """The reference RVL encoder."""
    nibbles = []

    def append_varint(value):
        while value > 7:
            nibbles.append(value & 7 | 8)
            value >>= 3
        nibbles.append(value)

    values, index, previous = pixels.ravel().tolist(), 0, 0
    while index < len(values):
        for is_zero_run in (True, False):
            start = index
            while index < len(values) and (values[index] == 0) == is_zero_run:
                index += 1
            append_varint(index - start)
        for value in values[start:index]:
            append_varint(
                2 * (value - previous) if value >= previous else 2 * (previous - value) - 1
            )
            previous = value
    nibbles += [0] * (-len(nibbles) % 8)
    words = np.reshape(nibbles, (-1, 8)) @ 16 ** np.arange(7, -1, -1)
    return struct.pack("<II", *pixels.shape[::-1]) + words.astype("<u4").tobytes()


def encode_png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def create_compressed_image(image, image_format, data):
    return typestore.create_message(
        "sensor_msgs/CompressedImage", image.header, image_format, np.frombuffer(data, np.uint8)
    )


def encode_inverse_depth(depth_mm, codec):
    """As compressed_depth_image_transport quantises float depth, with its defaults."""
    gain = 100 * 101
    offset = 1 - gain / 10
    quantized = np.where(depth_mm > 0, gain / (np.maximum(depth_mm, 1) / 1000) + offset, 0)
    return struct.pack("<iff", 0, gain, offset) + codec(quantized.astype(np.uint16))


UNUSED_HEADER = bytes(range(200, 212))
COMPRESSED = {
    "png": lambda image, depth_mm: create_compressed_image(
        image, "16UC1; compressedDepth png", UNUSED_HEADER + encode_png(depth_mm)
    ),
    "old png": lambda image, depth_mm: create_compressed_image(
        image, "16UC1; compressedDepth", UNUSED_HEADER + encode_png(depth_mm)
    ),
    "rvl": lambda image, depth_mm: create_compressed_image(
        image, "16UC1; compressedDepth rvl", UNUSED_HEADER + encode_rvl(depth_mm)
    ),
    "plain png": lambda image, depth_mm: create_compressed_image(
        image, "16UC1; png compressed ", encode_png(depth_mm)
    ),
    "float png": lambda image, depth_mm: create_compressed_image(
        image, "32FC1; compressedDepth png", encode_inverse_depth(depth_mm, encode_png)
    ),
    "float rvl": lambda image, depth_mm: create_compressed_image(
        image, "32FC1; compressedDepth rvl", encode_inverse_depth(depth_mm, encode_rvl)
    ),
}


def create_zstd_image(image, compress=zstandard.compress):
    """Return the Image as zstd_image_transport publishes it."""
    encoding = image.encoding.encode()
    header = struct.pack(
        "<IIBII", image.height, image.width, image.is_bigendian, image.step, len(encoding)
    )
    return create_compressed_image(
        image, "zstd", header + encoding + compress(image.data.tobytes())
    )


ZSTD = {
    "zstd": lambda image, depth_mm: create_zstd_image(RAW["16UC1"](image, depth_mm)),
    "zstd padded": lambda image, depth_mm: create_zstd_image(RAW["padded"](image, depth_mm)),
    "gzip big-endian float": lambda image, depth_mm: create_zstd_image(
        RAW["big-endian float"](image, depth_mm), gzip.compress
    ),
}

INVALID_IMAGES = {  # a substring of the expected error -> a factory of the invalid image
    "rgb8": lambda image, depth_mm: create_raw_image(
        image, np.zeros((*depth_mm.shape, 3), "u1"), "rgb8"
    ),
    "8-bit": lambda image, depth_mm: create_raw_image(image, depth_mm.astype("u1"), "mono8"),
    "bytes": lambda image, depth_mm: replace(image, data=image.data[:-2]),
    "4096": lambda image, depth_mm: create_raw_image(image, np.zeros((2, 4097), "u2"), "16UC1"),
}
