"""A streaming ZIP writer that deflates with ISA-L on several threads.

The standard library's `zipfile` can use only zlib.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from isal import isal_zlib

from gyropt.core import map_in_threads

_COMPRESSION_LEVEL = 2  # level 3 is half as fast, for a file 5 % smaller
_CHUNK_BYTES = 1_000_000
_DEFLATE_METHOD = 8
_DOS_DATE = 0x21  # 1 January 1980, so that equal content gives equal files
_DEFLATE_VERSION, _ZIP64_VERSION = 20, 45  # the "version needed to extract"
_ZIP64_PLACEHOLDER = 0xFFFFFFFF  # the actual value is in a ZIP64 record


def write_zip(members: Mapping[str, Iterable[bytes]], stream: BinaryIO, zip64: bool) -> None:
    """Write an archive to a new, seekable stream.

    `members` maps each file name to the chunks of its content. A member of over 4 GB needs
    `zip64`, and must come last.
    """
    version, directory = _ZIP64_VERSION if zip64 else _DEFLATE_VERSION, b""
    for name, chunks in members.items():
        start = stream.tell()
        stream.write(b"PK\3\4" + b"".join(_pack_header(name, version, 0, 0, 0)))
        fields, name_and_extra = _pack_header(name, version, *_write_deflated(chunks, stream))
        end = stream.tell()
        stream.seek(start)
        stream.write(b"PK\3\4" + fields + name_and_extra)
        stream.seek(end)
        location = struct.pack("<3H2I", 0, 0, 0, 0, start)  # no comment, disk or attributes
        directory += b"PK\1\2" + struct.pack("<H", version) + fields + location + name_and_extra

    count, start, size = len(members), stream.tell(), len(directory)
    if zip64:
        zip64_record = 44, version, version, 0, 0, count, count, size, start
        directory += b"PK\6\6" + struct.pack("<Q2H2I4Q", *zip64_record)
        directory += b"PK\6\7" + struct.pack("<IQI", 0, start + size, 1)
    end_record = 0, 0, count, count, size, min(start, _ZIP64_PLACEHOLDER), 0
    stream.write(directory + b"PK\5\6" + struct.pack("<4H2IH", *end_record))


def _pack_header(
    name: str, version: int, crc: int, size: int, compressed_size: int
) -> tuple[bytes, bytes]:
    """Return the fixed and the variable fields common to a local and a central header."""
    extra = b""
    if version == _ZIP64_VERSION:
        extra = struct.pack("<2H2Q", 1, 16, size, compressed_size)
        size = compressed_size = _ZIP64_PLACEHOLDER
    fields = version, 0, _DEFLATE_METHOD, 0, _DOS_DATE, crc, compressed_size, size
    return struct.pack("<5H3I2H", *fields, len(name), len(extra)), name.encode("ascii") + extra


def _write_deflated(chunks: Iterable[bytes], stream: BinaryIO) -> tuple[int, int, int]:
    """Write one deflate stream, and return its CRC-32, its size and its compressed size."""
    crc = size = compressed_size = 0
    # A full flush ends on a byte boundary, so the compressed buffers can be concatenated.
    for buffer, compressed in map_in_threads(
        lambda buffer: (buffer, _deflate_buffer(buffer, isal_zlib.Z_FULL_FLUSH)),
        _buffer_chunks(chunks),
    ):
        crc, size = isal_zlib.crc32(buffer, crc), size + len(buffer)
        compressed_size += stream.write(compressed)
    compressed_size += stream.write(_deflate_buffer(bytearray(), isal_zlib.Z_FINISH))
    return crc, size, compressed_size


def _buffer_chunks(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    """Yield the same bytes in buffers of at least `_CHUNK_BYTES`, except the last."""
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        if len(buffer) >= _CHUNK_BYTES:
            yield buffer
            buffer = bytearray()
    if buffer:
        yield buffer


def _deflate_buffer(buffer: bytearray, flush_mode: int) -> bytes:
    compressor = isal_zlib.compressobj(_COMPRESSION_LEVEL, wbits=-isal_zlib.MAX_WBITS)
    return compressor.compress(buffer) + compressor.flush(flush_mode)
