"""Copy the complete messages of an interrupted recording to a file that rosbags can open."""

import io
import shutil
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from rosbags.rosbag2 import StoragePlugin, Writer

from kinect_rf.messages import typestore

MCAP_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6  # MCAP opcodes
_RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEADER = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK_HEADER = struct.Struct("<QQQI")  # start time, end time, uncompressed size, CRC-32
_MAX_RECORD_BYTES = 2**30  # a truncated file often ends in garbage
_SCAN_BLOCK_BYTES = 2**20


def is_complete(file: Path) -> bool:
    """Return whether the recorder closed the `.db3` or `.mcap` storage `file`."""
    if file.suffix.lower() == ".db3":
        return not any(journal.stat().st_size for journal in _find_journals(file))
    if file.stat().st_size < 2 * len(MCAP_MAGIC):
        return False
    with file.open("rb") as stream:
        stream.seek(-len(MCAP_MAGIC), io.SEEK_END)
        return stream.read() == MCAP_MAGIC


def decompress_file(file: Path, output_directory: Path) -> Path:
    """Return a decompressed copy of the `.zstd` `file`, in `output_directory`."""
    output_path = output_directory / file.stem
    with file.open("rb") as source, output_path.open("wb") as destination:
        zstandard.ZstdDecompressor().copy_stream(source, destination)
    return output_path


def recover_messages(file: Path, output_directory: Path) -> Path:
    """Return a storage file in `output_directory` with every complete message of `file`."""
    if file.suffix.lower() == ".db3":
        for path in (file, *_find_journals(file)):
            shutil.copyfile(path, output_directory / path.name)
        with closing(sqlite3.connect(output_directory / file.name)) as database:
            database.execute("PRAGMA journal_mode=DELETE")  # checkpoints the journal
        return output_directory / file.name
    types, connections = typestore.get_message_types(), {}
    with Writer(
        output_directory / "recovered", version=8, storage_plugin=StoragePlugin.MCAP
    ) as writer:
        for topic, message_type, arrival_ns, data in _read_mcap_messages(file):
            if message_type in types.types:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message_type, typestore=types)
                writer.write(connections[topic], arrival_ns, data)
    return output_directory / "recovered/recovered.mcap"


def _find_journals(file: Path) -> list[Path]:
    candidates = (file.with_name(file.name + suffix) for suffix in ("-wal", "-journal"))
    return [path for path in candidates if path.exists()]


def _read_mcap_messages(file: Path) -> Iterator[tuple[str, str, int, bytes]]:
    """Yield topic, type, time of arrival and data. Unlike MCAP libraries, read a truncated chunk."""
    schemas, channels = {}, {}
    with file.open("rb") as stream, suppress(struct.error, KeyError, UnicodeDecodeError):
        for opcode, record in _read_file_records(stream):
            if opcode == _SCHEMA:
                schemas[record[:2]] = _read_string(record, 2)
            elif opcode == _CHANNEL:
                channels[record[:2]] = _read_string(record, 4), schemas.get(record[2:4], "")
            elif opcode == _MESSAGE:
                arrival_ns = _MESSAGE_HEADER.unpack_from(record)[2]
                yield *channels[record[:2]], arrival_ns, record[_MESSAGE_HEADER.size :]


def _read_file_records(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield the opcode and content of each complete record, inside chunks too."""
    file_size = stream.seek(0, io.SEEK_END)
    written_size = _find_zero_tail(stream, file_size)
    stream.seek(0)
    if stream.read(len(MCAP_MAGIC)) != MCAP_MAGIC:
        return
    for opcode, record, is_whole in _read_records(stream, written_size, file_size):
        if opcode == _CHUNK:
            content, expected_crc = _decompress_chunk(record), _CHUNK_HEADER.unpack_from(record)[3]
            if is_whole and expected_crc and zlib.crc32(content) != expected_crc:
                return
            inner_records = _read_records(io.BytesIO(content), len(content), len(content))
            yield from ((code, data) for code, data, is_whole in inner_records if is_whole)
        elif is_whole:
            yield opcode, record


def _read_records(
    stream: BinaryIO, written_size: int, file_size: int
) -> Iterator[tuple[int, bytes, bool]]:
    """Yield the opcode and content of each record, and whether all of it was written.

    The bytes from `written_size` on are zero. A file system leaves such a tail after a power loss,
    so it counts as data only if a record ends exactly at `file_size`.
    """
    while len(header := stream.read(_RECORD_HEADER.size)) == _RECORD_HEADER.size:
        opcode, length = _RECORD_HEADER.unpack(header)
        if not opcode:
            return
        start = stream.tell()
        end = file_size if start + length == file_size else max(written_size, start)
        record = stream.read(min(length, end - start, _MAX_RECORD_BYTES))
        yield opcode, record, len(record) == length
        if len(record) < length:
            return


def _find_zero_tail(stream: BinaryIO, file_size: int) -> int:
    """Return the offset after the last non-zero byte."""
    for end in range(file_size, 0, -_SCAN_BLOCK_BYTES):
        start = stream.seek(max(end - _SCAN_BLOCK_BYTES, 0))
        if block := stream.read(end - start).rstrip(b"\0"):
            return start + len(block)
    return 0


def _decompress_chunk(chunk: bytes) -> bytes:
    """Return as much of the records of a possibly truncated `chunk` as can be decoded."""
    compression = _read_string(chunk, _CHUNK_HEADER.size)
    data = chunk[_CHUNK_HEADER.size + 4 + len(compression) + 8 :]  # after two length prefixes
    with suppress(zstandard.ZstdError, RuntimeError):
        if compression == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return lz4.frame.LZ4FrameDecompressor().decompress(data) if compression == "lz4" else data
    return b""


def _read_string(record: bytes, offset: int) -> str:
    (length,) = struct.unpack_from("<I", record, offset)
    return record[offset + 4 : offset + 4 + length].decode()
