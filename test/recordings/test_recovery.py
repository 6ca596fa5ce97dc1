"""Interrupted and corrupt bags."""

import io
import resource
import shutil
import sqlite3
from contextlib import closing

import mcap.writer
import numpy as np
import pytest
from rosbags.rosbag2 import CompressionMode, StoragePlugin

from kinect_rf.errors import RecordingError
from kinect_rf.messages import typestore
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.source import ReaderOptions
from support import bags, run_cli

FRAMES = bags.create_noise_frames()
MESSAGES = bags.create_stream(FRAMES, truth=[])
OPTIONS = ReaderOptions(FRAMES[0].frame.camera)


def encode_mcap(messages=MESSAGES, **options):
    """Return `messages` as the MCAP project's own writer stores them."""
    writer = mcap.writer.Writer(stream := io.BytesIO(), chunk_size=100_000, **options)
    writer.start("ros2")
    channels = {
        topic: writer.register_channel(
            topic, "cdr", writer.register_schema(message.__msgtype__, "ros2msg", b"")
        )
        for topic, message in messages[:2]
    }
    for stamp_ns, (topic, message) in enumerate(messages, 1):
        data = bytes(typestore.serialize_message(message))
        writer.add_message(channels[topic], stamp_ns, data, stamp_ns)
    writer.finish()
    return stream.getvalue()


def test_killed_sqlite_recording_is_read_with_its_journal(tmp_path, caplog):
    live_file = bags.write_messages(tmp_path / "live", MESSAGES, StoragePlugin.SQLITE3) / "live.db3"
    (killed := tmp_path / "killed").mkdir()
    with closing(sqlite3.connect(live_file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 4").fetchall()
        database.executescript("DELETE FROM messages WHERE id > 4; PRAGMA journal_mode=WAL;")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        for suffix in ("", "-wal", "-shm"):
            shutil.copy(f"{live_file}{suffix}", killed)
    original_hashes = bags.hash_directory(killed)
    assert bags.has_same_frames(list(open_recording(killed, ReaderOptions())), FRAMES)
    assert "metadata.yaml" in caplog.text
    assert bags.hash_directory(killed) == original_hashes


@pytest.mark.parametrize("zero_tail_bytes", [0, 200_000])
@pytest.mark.parametrize("layout", ["unchunked", "NONE", "LZ4", "ZSTD"])
def test_truncated_mcap_gives_only_complete_messages(tmp_path, layout, zero_tail_bytes, caplog):
    if layout == "unchunked":
        data = encode_mcap(use_chunking=False)
    else:
        data = encode_mcap(compression=mcap.writer.CompressionType[layout], enable_crcs=False)
    images = [bytes(typestore.serialize_message(message)) for _, message in MESSAGES[::2]]
    frame_counts = []
    for size in [*sorted(np.random.default_rng(0).integers(1, len(data) - 8, 10)), len(data) - 9]:
        (tmp_path / "truncated.mcap").write_bytes(data[:size] + bytes(zero_tail_bytes))
        try:
            frames = list(open_recording(tmp_path / "truncated.mcap", OPTIONS))
        except RecordingError as error:
            frames = []
            assert "no depth images" in str(error)
        assert bags.has_same_frames(frames, FRAMES[: len(frames)])
        if layout in ("unchunked", "NONE"):
            assert len(frames) == sum(image in data[:size] for image in images)
        frame_counts.append(len(frames))
    assert frame_counts == sorted(frame_counts)
    assert frame_counts[-1] == len(FRAMES)
    assert "truncated.mcap is truncated" in caplog.text


def test_mcap_with_one_corrupt_byte_gives_every_frame_or_a_recording_error(tmp_path):
    original = encode_mcap(
        MESSAGES[:4], compression=mcap.writer.CompressionType.NONE, enable_crcs=False
    )
    first_image_offset = original.index(bytes(typestore.serialize_message(MESSAGES[0][1])))
    offsets = [*range(first_image_offset - 31, first_image_offset), *range(-700, 0, 3)]
    rejected_count = 0
    for offset in offsets:
        data = bytearray(original)
        data[offset] ^= 0xC1
        (tmp_path / "corrupt.mcap").write_bytes(data)
        try:
            recording = open_recording(tmp_path / "corrupt.mcap", ReaderOptions())
            assert len(recording) > 0
            assert bags.has_same_frames(list(recording), FRAMES[:2])
            assert next(recording.sample_frames(1))
        except RecordingError as error:
            assert "corrupt.mcap" in str(error)
            rejected_count += 1
    assert rejected_count > 30


@pytest.mark.parametrize("name", ["noise.db3", "noise.mcap", "noise.bag", "noise.db3.zstd"])
def test_random_bytes_raise_recording_error(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(RecordingError, match="noise"):
        open_recording(tmp_path / name, ReaderOptions())


@pytest.mark.parametrize("needs_copy_because", ["truncated", "compressed"])
@pytest.mark.usefixtures("detector")  # its kernels cannot be cached under the file size limit
def test_lack_of_temporary_space_names_tmpdir(tmp_path, needs_copy_because):
    if needs_copy_because == "truncated":
        (path := tmp_path / "bag.mcap").write_bytes(encode_mcap()[:-9])
    else:
        path = bags.write_messages(tmp_path / "bag", MESSAGES, compression=CompressionMode.FILE)
    process = run_cli(
        "detect",
        path,
        expect_failure=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
    )
    assert "(File too large): set TMPDIR" in process.stderr
    assert "damaged" not in process.stderr
