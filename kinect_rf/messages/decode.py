"""Decode depth images and CameraInfo, from live messages and from bags."""

import struct
import zlib
from typing import Any

import numpy as np
import zstandard

from kinect_rf import depth
from kinect_rf.camera import Camera
from kinect_rf.camera_info import CameraInfo
from kinect_rf.errors import FrameError
from kinect_rf.messages.image_file import decode_image_file

TRANSPORTS = ("compressedDepth", "compressed", "zstd")
"""The image_transport plugins, by topic suffix, whose CompressedImage can be decoded."""

_DTYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "mono8": "u1", "8UC1": "u1"}
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")  # format, inverse-depth gain and offset
_ZSTD_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, encoding length
_MAX_ROW_PADDING_BYTES = 4096


def get_stamp_ns(message: Any) -> int:
    """Return `message.header.stamp` in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def read_depth_mm(message: Any, scale: float | None = None) -> np.ndarray:
    """Return an Image or a CompressedImage as uint16 millimetres. `scale` is `depth_scale`."""
    return depth.to_millimetres(read_pixels(message), scale)


def read_pixels(message: Any) -> np.ndarray:
    """Return the pixels of an Image or a CompressedImage, in their own dtype and unit."""
    if not hasattr(message, "format"):
        dtype = _get_dtype(message.encoding, message.is_bigendian)
        return _view_rows(message.data, message.height, message.width, message.step, dtype)
    if "compressedDepth" in message.format:
        return _decode_compressed_depth(message)
    if "zstd" in message.format:
        return _decode_zstd(message.data.tobytes())
    return decode_image_file(message.data)


def read_camera(info: Any, shape: tuple[int, ...], image_topic: str = "") -> Camera:
    """Return the validated camera that the message `info` gives for images of `shape`.

    `image_topic` says whether they are rectified; see `CameraInfo.create_camera`.
    """
    k, p, d = (info.k, info.p, info.d) if hasattr(info, "k") else (info.K, info.P, info.D)  # ROS 1
    return CameraInfo(
        width=info.width,
        height=info.height,
        k=k,
        p=p,
        d=d,
        distortion_model=info.distortion_model,
        binning=(info.binning_x, info.binning_y),
        roi=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
    ).create_camera(shape, image_topic)


def get_base_topic(image_topic: str) -> str:
    """Return `image_topic` without its image_transport suffix."""
    base_topic, _, suffix = image_topic.rpartition("/")
    return base_topic if suffix in TRANSPORTS else image_topic


def get_camera_info_topic(depth_topic: str) -> str:
    """Return the sibling CameraInfo topic of `depth_topic`, by image_transport's convention."""
    namespace, slash, _ = get_base_topic(depth_topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def _get_dtype(encoding: str, is_bigendian: int) -> np.dtype:
    if encoding not in _DTYPES:
        raise FrameError(
            f"the image's encoding is {encoding[:40]!r}, which is not depth: "
            "choose the camera's depth topic (16UC1, mono16 or 32FC1)"
        )
    return np.dtype((">" if is_bigendian else "<") + _DTYPES[encoding])


def _view_rows(data: Any, height: int, width: int, step: int, dtype: np.dtype) -> np.ndarray:
    depth.validate_size(height, width)
    if step < width * dtype.itemsize or len(data) != height * step:
        raise FrameError(
            f"the image has {len(data)} bytes, which does not fit {width}x{height} "
            f"{dtype.name} with a step of {step}: fix the publisher"
        )
    return np.ndarray((height, width), dtype, data, strides=(step, dtype.itemsize))


def _decode_compressed_depth(message: Any) -> np.ndarray:
    payload = message.data[_COMPRESSED_DEPTH_HEADER.size :]
    if message.format.rstrip().endswith("rvl"):
        from kinect_rf.messages import rvl  # imports numba

        image = rvl.decode_rvl(payload)
    else:
        image = decode_image_file(payload)
    if not message.format.startswith("32FC1"):
        return image
    _, gain, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(message.data.data)
    with np.errstate(all="ignore"):
        return np.where(image == 0, 0, gain / (image.astype(np.float32) - offset))


def _decode_zstd(data: bytes) -> np.ndarray:
    """Decode zstd_image_transport, whose older releases write gzip under the same name."""
    try:
        height, width, is_bigendian, step, encoding_length = _ZSTD_HEADER.unpack_from(data)
        payload_offset = _ZSTD_HEADER.size + encoding_length
        encoding = data[_ZSTD_HEADER.size : payload_offset].decode(errors="replace")
        dtype, payload = _get_dtype(encoding, is_bigendian), data[payload_offset:]
        depth.validate_size(height, width)
        max_bytes = height * min(step, width * dtype.itemsize + _MAX_ROW_PADDING_BYTES) + 1
        if payload.startswith(zstandard.FRAME_HEADER):
            rows = zstandard.ZstdDecompressor().stream_reader(payload).read(max_bytes)
        else:
            rows = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(payload, max_bytes)
    except (struct.error, zlib.error, zstandard.ZstdError) as error:
        raise FrameError(f"the zstd image is truncated or corrupt ({error})") from None
    return _view_rows(rows, height, width, step, dtype)
