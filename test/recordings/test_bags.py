"""Storage formats of bags, and the selection of their topics."""

import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionMode, StoragePlugin
from rosbags.typesys import Stores, get_typestore

from kinect_rf import Camera
from kinect_rf.camera import KINECT
from kinect_rf.errors import RecordingError
from kinect_rf.messages import encode
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from support import bags, get_shared_path, wire

FRAMES = bags.create_noise_frames()
CAMERA = FRAMES[0].frame.camera
(_, IMAGE), (_, INFO) = bags.create_messages(FRAMES[0], truth=[])


def read_frames(path, **options):
    return list(open_recording(path, ReaderOptions(**options)))


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_each_storage_and_compression(tmp_path, storage, compression):
    messages = bags.create_stream(FRAMES)
    path = bags.write_messages(tmp_path / "bag", messages, storage, compression, version=9)
    path = path.rename(tmp_path / "séance #1? 50%")
    original_hashes = bags.hash_directory(path)
    assert bags.has_same_frames(read_frames(path), FRAMES)
    (storage_file,) = (file for file in path.iterdir() if file.name != "metadata.yaml")
    assert bags.has_same_frames(read_frames(storage_file), FRAMES)
    assert bags.hash_directory(path) == original_hashes
    upper_case_file = storage_file.rename(path / storage_file.name.upper())
    assert bags.has_same_frames(read_frames(upper_case_file), FRAMES)
    assert bags.has_same_frames(read_frames(path), FRAMES)


def test_split_bag_is_read_in_order_and_a_missing_file_is_reported(tmp_path, caplog):
    (path := tmp_path / "split").mkdir()
    names = [f"split_{number}.mcap" for number in (2, 9, 10)]
    for index, name in enumerate(names):
        messages = bags.create_stream(FRAMES[2 * index : 2 * index + 2])
        split = bags.write_messages(tmp_path / name[:-5], messages, start_ns=10**12 * (index + 1))
        shutil.copy(split / name, path)
    assert bags.has_same_frames(read_frames(path), FRAMES)
    metadata = yaml.safe_dump({"rosbag2_bagfile_information": {"relative_file_paths": names}})
    (path / "metadata.yaml").write_text(metadata, "utf-8-sig", newline="\r\n")
    assert bags.has_same_frames(read_frames(path), FRAMES)
    (path / names[1]).unlink()
    assert bags.has_same_frames(read_frames(path), FRAMES[:2] + FRAMES[4:])
    assert "split_9.mcap is missing" in caplog.text


def test_humble_bag_without_definitions(tmp_path):
    path = bags.write_messages(tmp_path / "bag", bags.create_stream(FRAMES), StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(path / "bag.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
        )
    assert bags.has_same_frames(read_frames(path), FRAMES)


def test_real_ros1_bags_hold_one_frame_in_three_transports():
    directory, camera = get_shared_path("data/formats/ros1_bags"), Camera(200, 200, 212, 120)
    raw, *compressed = (
        read_frames(directory / f"{name}.bag", camera=camera)[0].depth_mm
        for name in ("raw", "compressed", "compressedDepth")
    )
    assert raw.shape == (240, 424)
    assert raw.any()
    assert all(np.array_equal(raw, depth_mm) for depth_mm in compressed)
    with pytest.raises(RecordingError, match="--camera"):
        read_frames(directory / "raw.bag")


@pytest.mark.parametrize(
    ("image_units_m", "option_units_m", "expected_mm"),
    [(None, None, 4000), (0.00025, None, 1000), (None, 0.0001, 400), (0, None, 4000)],
)
def test_realsense_viewer_bag(tmp_path, image_units_m, option_units_m, expected_mm):
    store, sensor = get_typestore(Stores.ROS1_NOETIC), "/device_0/sensor_0"
    header = store.types["std_msgs/msg/Header"](0, IMAGE.header.stamp, "")
    roi = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    info = store.types[INFO.__msgtype__](
        header, 120, 160, "Brown Conrady", INFO.d, INFO.k, INFO.r, np.zeros(12), 0, 0, roi
    )
    pixels = np.full(120 * 160, 4000, "<u2").view(np.uint8)
    image = store.types[IMAGE.__msgtype__](header, 120, 160, "mono16", 0, 320, pixels)
    trailer = b"" if image_units_m is None else struct.pack("<f", image_units_m)
    entries = [
        ("Depth_0/info/camera_info", info, b""),
        ("Depth_0/image/data", image, trailer),
        ("Infrared_1/info/camera_info", info, b""),
        ("Infrared_1/image/data", replace(image, encoding="16UC1"), trailer),
    ]
    if option_units_m:
        option = store.types["std_msgs/msg/Float32"](option_units_m)
        entries.append(("option/Depth Units/value", option, b""))
    with rosbag1.Writer(tmp_path / "viewer.BAG") as writer:
        for name, message, suffix in entries:
            message_type = message.__msgtype__
            connection = writer.add_connection(f"{sensor}/{name}", message_type, typestore=store)
            writer.write(connection, 1, bytes(store.serialize_ros1(message, message_type)) + suffix)
    (frame,) = read_frames(tmp_path / "viewer.BAG")
    assert (frame.camera, frame.depth_mm[0, 0]) == (CAMERA, expected_mm)
    assert read_frames(tmp_path / "viewer.BAG", depth_scale=2000)[0].depth_mm[0, 0] == 2000


def test_several_depth_topics_are_listed_and_one_can_be_selected(tmp_path):
    messages = bags.create_stream(FRAMES[:2], namespace="/a")
    path = bags.write_messages(
        tmp_path / "bag", messages + bags.create_stream(FRAMES[2:], namespace="/b")
    )
    with pytest.raises(RecordingError, match="/a/depth/image_raw, /b/depth/image_raw with --topic"):
        read_frames(path)
    assert bags.has_same_frames(read_frames(path, topic="b/depth/image_raw"), FRAMES[2:])


@pytest.mark.parametrize(
    ("other_topic", "encoding"),
    [
        ("/cam/ir/image_raw", "mono16"),
        ("/depth_camera/image_ir_rect", "16UC1"),
        ("/cam/left/image_raw", "mono16"),
        ("/cam/depth/confidence", "16UC1"),
        ("/kinect_rf/depth/without_people", "16UC1"),
    ],
)
def test_depth_is_selected_beside_other_16_bit_images(tmp_path, other_topic, encoding):
    other = wire.create_raw_image(IMAGE, np.ones((120, 160), np.uint16), encoding)
    messages = [(other_topic, other), *bags.create_messages(FRAMES[0])]
    assert bags.has_same_frames(
        read_frames(bags.write_messages(tmp_path / "bag", messages)), FRAMES[:1]
    )


def test_transports_of_one_stream_are_one_depth_topic(tmp_path):
    png = wire.COMPRESSED["png"](IMAGE, FRAMES[0].frame.depth_mm)
    zstd = [("/d/image_raw/zstd", wire.create_zstd_image(IMAGE)), ("/d/camera_info", INFO)]
    for name, messages in (("one", zstd), ("two", [("/d/image_raw/compressedDepth", png), *zstd])):
        path = bags.write_messages(tmp_path / name, messages)
        assert bags.has_same_frames(read_frames(path), FRAMES[:1])


def test_topic_name_selects_k_or_p(tmp_path):
    raw_camera = Camera(150, 150, 82, 61, (0.1, 0, 0, 0, 0))
    info = replace(encode.create_camera_info(IMAGE.header, raw_camera, (120, 160)), p=INFO.p)
    messages = [("/d/camera_info", info), ("/d/image_raw", IMAGE), ("/d/image_rect", IMAGE)]
    path = bags.write_messages(tmp_path / "bag", messages)
    assert read_frames(path, topic="/d/image_raw")[0].camera == raw_camera
    assert read_frames(path, topic="/d/image_rect")[0].camera == CAMERA


def test_non_sibling_camera_info_is_used_if_its_frame_and_size_match(tmp_path):
    other_camera = Camera(150, 150, 82, 61)
    colour_info = encode.create_camera_info(
        encode.create_header(1, "rgb"), other_camera, (120, 160)
    )
    large_info = encode.create_camera_info(IMAGE.header, KINECT, (480, 640))
    messages = [("/a/depth/image", IMAGE), ("/rgb/info", colour_info), ("/large/info", large_info)]
    path = bags.write_messages(tmp_path / "mismatched", messages)
    with pytest.raises(RecordingError, match="/large/info, /rgb/info with --camera-info-topic"):
        read_frames(path)
    assert read_frames(path, camera_info_topic="rgb/info")[0].camera == other_camera
    path = bags.write_messages(tmp_path / "matched", [*messages, ("/arm/camera_info", INFO)])
    assert read_frames(path)[0].camera == CAMERA


def test_camera_option_replaces_an_uncalibrated_camera_info_and_is_validated(tmp_path):
    messages = [("/d/image_raw", IMAGE), ("/d/camera_info", replace(INFO, k=np.zeros(9)))]
    path = bags.write_messages(tmp_path / "bag", messages)
    with pytest.raises(RecordingError, match="K is zero.*--camera"):
        read_frames(path)
    assert read_frames(path, camera=CAMERA)[0].camera == CAMERA
    with pytest.raises(RecordingError, match="cx=314.5, cy=235.5 does not fit a 160x120 image"):
        read_frames(path, camera=KINECT)


@pytest.mark.parametrize("max_count", [3, 50])
def test_sampled_frame_can_be_read_by_its_key(tmp_path, max_count):
    path = bags.write_messages(tmp_path / "bag", bags.create_stream(FRAMES))
    recording = open_recording(path, ReaderOptions())
    samples = list(recording.sample_frames(max_count))
    assert recording.has_timestamps
    assert len({frame.stamp_ns for _, frame in samples}) == min(max_count, len(FRAMES))
    for key, frame in samples:
        assert np.array_equal(recording.read_frame(key).depth_mm, frame.depth_mm)
