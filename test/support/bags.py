"""Bags as recorders write them."""

import hashlib

import numpy as np
from rosbags.rosbag2 import CompressionFormat, StoragePlugin, Writer

from kinect_rf import Camera, Part, Person
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.messages import encode, typestore
from kinect_rf.recordings.bag_writer import write_bag


def create_noise_frames(count=6):
    """Return 160x120 LabelledFrames of random depth and labels, each with one head."""
    rng, frames = np.random.default_rng(0), []
    for index in range(count):
        depth_mm = rng.integers(500, 4000, (120, 160), np.uint16)
        frame = Frame(depth_mm, Camera(144, 144, 79.5, 59.5), (index + 1) * 10**8)
        regions = rng.integers(0, 6, depth_mm.shape, np.uint8)
        person = Person(Part((index, 10, 40, 50), (0.1, -0.2, 2.0), 1.0), id=1)
        frames.append(LabelledFrame(frame, regions, np.sign(regions), [person], [1.0]))
    return frames


def create_stream(frames, **options):
    """Return the `create_messages` pairs of each of `frames`, in order."""
    return [pair for labelled in frames for pair in create_messages(labelled, **options)]


def create_messages(labelled, namespace="/cam", truth=("labels", "detections"), prefix="/truth"):
    """Return the (topic, message) pairs of one LabelledFrame."""
    frame = labelled.frame
    header = encode.create_header(frame.stamp_ns, "optical")
    messages = {
        "labels": encode.create_image(header, labelled.labels),
        "detections": encode.create_detections(header, labelled.people),
    }
    return [
        (f"{namespace}/depth/image_raw", encode.create_image(header, frame.depth_mm)),
        (
            f"{namespace}/depth/camera_info",
            encode.create_camera_info(header, frame.camera, frame.depth_mm.shape),
        ),
        *((f"{namespace}{prefix}/{name}", messages[name]) for name in truth),
    ]


def write_messages(
    path, pairs, storage=StoragePlugin.MCAP, compression=None, version=8, start_ns=10**12
):
    writer, connections = Writer(path, version=version, storage_plugin=storage), {}
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for index, (topic, message) in enumerate(pairs):
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=typestore.get_message_types()
                )
            writer.write(
                connections[topic], start_ns + index * 10**6, typestore.serialize_message(message)
            )
    return path


def write_ground_truth_bag(path, frames):
    with write_bag(path) as bag:
        for labelled in frames:
            bag.write_ground_truth(labelled.frame, labelled.labels, labelled.people)
    return path


def hash_directory(directory):
    return {file.name: hashlib.sha256(file.read_bytes()).digest() for file in directory.iterdir()}


def has_same_frames(frames, labelled_frames):
    return len(frames) == len(labelled_frames) and all(
        np.array_equal(actual.depth_mm, expected.frame.depth_mm)
        and actual.camera == expected.frame.camera
        and actual.stamp_ns == expected.frame.stamp_ns
        for actual, expected in zip(frames, labelled_frames, strict=True)
    )
