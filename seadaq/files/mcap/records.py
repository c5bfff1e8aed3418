"""The bytes of the MCAP records that a recording uses (https://mcap.dev/spec)."""

import enum
import struct
from collections.abc import Mapping

import numpy as np

from seadaq.bench.layout import Layout

RECORDING_FORMAT = 1

MAGIC = b"\x89MCAP0\r\n"
SAMPLES, EVENTS = 1, 2
"""The ids of the two channels, and of their schemas."""
CDR_LITTLE_ENDIAN = b"\x00\x01\x00\x00"

PREFIX = struct.Struct("<BQ")
"""Opcode and length, before every record."""
MESSAGE = struct.Struct("<HIQQ")
"""Channel, sequence, log time and publish time."""
CHUNK = struct.Struct("<QQQI8sQ")
"""First and last time, size and CRC when uncompressed, compression, and compressed size."""
ZSTD = b"\x04\x00\x00\x00zstd"


class Op(enum.IntEnum):
    HEADER = 1
    FOOTER = 2
    SCHEMA = 3
    CHANNEL = 4
    MESSAGE = 5
    CHUNK = 6
    MESSAGE_INDEX = 7
    CHUNK_INDEX = 8
    ATTACHMENT = 9
    ATTACHMENT_INDEX = 10
    STATISTICS = 11
    SUMMARY_OFFSET = 14
    DATA_END = 15
    BACKUP_CHUNK = 0x80
    """A private record, which other readers skip: the second copy of a chunk of events."""


def record(op: Op, *fields: bytes) -> bytes:
    body = b"".join(fields)
    return PREFIX.pack(op, len(body)) + body


def prefixed(content: str | bytes) -> bytes:
    """A string or byte array as MCAP stores it: after its length."""
    raw = content.encode() if isinstance(content, str) else content
    return struct.pack("<I", len(raw)) + raw


def channel_map(values: Mapping[int, int]) -> bytes:
    return prefixed(b"".join(struct.pack("<HQ", *pair) for pair in values.items()))


def sample_record(layout: Layout) -> Layout:
    """A whole message record of one row, so that NumPy can pack and unpack a chunk at once."""
    prefix = [("op", "u1"), ("length", "<u8")]
    head = [("channel", "<u2"), ("sequence", "<u4"), ("log_time", "<u8"), ("publish_time", "<u8")]
    # NumPy copies raw bytes in one step, but a structured type field by field.
    return np.dtype([*prefix, *head, ("encapsulation", "S4"), ("row", f"V{layout.itemsize}")])
