"""Seeded property tests of the image decoders."""

import struct
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinect_rf.errors import FrameError
from kinect_rf.messages import decode, encode, rvl, typestore
from kinect_rf.messages.image_file import decode_image_file
from support import wire
from support.tiff import encode_tiff

HEADER = encode.create_header(5, "optical")
ENCODERS = wire.RAW | wire.COMPRESSED | wire.ZSTD


def create_random_depth(rng):
    depth_mm = rng.integers(300, 9000, rng.integers(2, 40, 2)).astype(np.uint16)
    return depth_mm * (rng.random(depth_mm.shape) < rng.choice([0, 0.5, 0.9, 1]))


def encode_depth(encoding, depth_mm):
    return ENCODERS[encoding](encode.create_image(HEADER, depth_mm), depth_mm)


@pytest.mark.parametrize("encoding", ENCODERS)
def test_every_encoding_round_trips(encoding):
    rng = np.random.default_rng(0)
    for _ in range(25):
        depth_mm = create_random_depth(rng)
        message = encode_depth(encoding, depth_mm)
        data = bytes(typestore.serialize_message(message))
        actual = decode.read_depth_mm(typestore.deserialize_message(data, message.__msgtype__))
        is_quantized = encoding in ("float png", "float rvl")
        tolerance_mm = (depth_mm / 1000) ** 2 / 10 + 0.5 if is_quantized else 0
        assert actual.dtype == np.uint16
        assert (np.abs(actual.astype(int) - depth_mm) <= tolerance_mm).all()


def test_rvl_decodes_the_largest_deltas():
    pixels = np.array([[1, 65535, 1, 0], [0, 32768, 32767, 65535]], np.uint16)
    assert np.array_equal(rvl.decode_rvl(np.frombuffer(wire.encode_rvl(pixels), np.uint8)), pixels)


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1", "png", "rvl", "float rvl", *wire.ZSTD])
def test_corrupt_message_decodes_or_raises_frame_error(encoding):
    rng, rejected_count = np.random.default_rng(1), 0
    for trial in range(150):
        original = encode_depth(encoding, create_random_depth(rng))
        data = bytearray(typestore.serialize_message(original))
        data[rng.integers(min(len(data), 120))] = rng.integers(256)
        try:
            message = typestore.deserialize_message(bytes(data), original.__msgtype__)
            if trial % 2:
                message = replace(message, data=message.data[: rng.integers(len(message.data) + 1)])
            assert decode.read_depth_mm(message).dtype == np.uint16
        except FrameError:
            rejected_count += 1
    assert rejected_count > 50


def test_zstd_output_is_bounded_by_the_declared_size():
    image = encode.create_image(HEADER, np.zeros((4, 4), np.uint16))
    message = wire.create_zstd_image(replace(image, data=np.zeros(2**26, np.uint8)))
    tracemalloc.start()
    with pytest.raises(FrameError, match="does not fit 4x4"):
        decode.read_pixels(message)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2**22


@pytest.mark.parametrize("suffix", ["", "/compressed", "/compressedDepth", "/zstd"])
def test_camera_info_topic_ignores_the_transport(suffix):
    assert decode.get_camera_info_topic(f"/a/depth/image_raw{suffix}") == "/a/depth/camera_info"


def create_oversized_files():
    """Return small files whose headers declare 16000x16000 pixels."""
    pixels, size_tags = np.zeros((8, 8), np.uint16), {0: {256: 16000, 257: 16000}}
    jpeg = cv2.imencode(".jpg", np.zeros((17, 19), np.uint8))[1].tobytes()
    return {
        "tiff": encode_tiff([pixels], extra_tags=size_tags),
        "big-endian bigtiff": encode_tiff([pixels], ">", True, size_tags),
        "tiff tile": encode_tiff([pixels], extra_tags={0: {322: 16000, 323: 16000}}),
        "png": wire.encode_png(pixels).replace(
            struct.pack(">II", 8, 8), struct.pack(">II", 16000, 16000)
        ),
        "pgm": b"P5\n# a comment\n16000 16000\n65535\n",
        "jpeg": jpeg.replace(struct.pack(">HH", 17, 19), struct.pack(">HH", 16000, 16000)),
    }


@pytest.mark.parametrize("file_format", create_oversized_files())
def test_oversized_image_is_rejected_from_its_header(file_format):
    # The pixel data is missing, so only a header check can report the size.
    with pytest.raises(FrameError, match="4096 pixels a side; got 16000x16000"):
        decode_image_file(np.frombuffer(create_oversized_files()[file_format], np.uint8))
