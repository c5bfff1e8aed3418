"""Reading the intact chunks of one MCAP file.

Chunks are found by their signature, not by the index or the lengths of the records before them,
so damage to one chunk does not affect the others.
"""

import contextlib
import json
import mmap
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from seadaq.arrays import Rows
from seadaq.bench.layout import Layout, parse_layout
from seadaq.errors import InputError
from seadaq.files.mcap import records as mcap
from seadaq.files.mcap.records import CHUNK, MESSAGE, PREFIX, RECORDING_FORMAT, Op

MAX_CHUNK_BYTES = 64 * 2**20
_ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
_BEFORE_SIGNATURE = CHUNK.size - len(mcap.ZSTD) - 8
_TEXT_START = MESSAGE.size + len(mcap.CDR_LITTLE_ENDIAN) + 4
_TAIL = struct.Struct("<BQQQI8s")
_DATA_END_BYTES = PREFIX.size + 4


@dataclass(frozen=True)
class RowChunk:
    """Consecutive rows, and the index of the first in their run."""

    first: int
    rows: Rows


class McapReader:
    """Iterates over a file's events and rows in order, starting with `recording_start`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.indexed = False
        """Whether the file has its footer. This and `damaged` are known after the iteration."""
        self.damaged = False
        self._layout: Layout | None = None
        self._next_row = 0
        self._last_event = -1

    def __iter__(self) -> Iterator[RowChunk | dict[str, Any]]:
        content = self._map()
        for chunk in self._chunks(content):
            try:
                yield from self._messages(chunk)
            except (ValueError, TypeError, KeyError, RecursionError, struct.error):
                self.damaged = True
        if self._layout is None:
            raise InputError(f"{self.path} {_unreadable_reason(content[:64])}")
        self._check_whole_file(content)

    def _map(self) -> mmap.mmap:
        try:
            with self.path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from error
        except ValueError as error:
            raise InputError(f"{self.path} is empty") from error

    def _chunks(self, content: mmap.mmap) -> Iterator[bytes]:
        decompress = zstandard.ZstdDecompressor().decompress
        position = _BEFORE_SIGNATURE
        while (found := content.find(mcap.ZSTD, position)) >= 0:
            position = start = found - _BEFORE_SIGNATURE + CHUNK.size
            if content[start : start + len(_ZSTD_FRAME)] != _ZSTD_FRAME:
                continue
            _, _, size, crc, _, length = CHUNK.unpack_from(content, start - CHUNK.size)
            if start + length > len(content):
                continue
            chunk = b""
            packed = content[start : start + length] if length <= MAX_CHUNK_BYTES else b""
            with contextlib.suppress(zstandard.ZstdError):
                if packed and zstandard.frame_content_size(packed) == size <= MAX_CHUNK_BYTES:
                    chunk = decompress(packed, allow_extra_data=False)
            if chunk and zlib.crc32(chunk) == crc:
                position += length
                yield chunk
            else:
                self.damaged = True

    def _messages(self, chunk: bytes) -> Iterator[RowChunk | dict[str, Any]]:
        channel, number, _, _ = MESSAGE.unpack_from(chunk, PREFIX.size)
        if chunk[0] == Op.MESSAGE and channel == mcap.EVENTS:
            yield from self._events(chunk)
        elif chunk[0] == Op.MESSAGE and channel == mcap.SAMPLES and self._layout is not None:
            # The file keeps the low 32 bits of a row's index.
            first = self._next_row + (number - self._next_row) % 2**32
            rows = np.frombuffer(chunk, self._record)["row"].view(self._layout)
            self._next_row = first + len(rows)
            yield RowChunk(first, rows)

    def _events(self, chunk: bytes) -> Iterator[dict[str, Any]]:
        position = 0
        while position < len(chunk):
            start = position + PREFIX.size
            position = start + PREFIX.unpack_from(chunk, position)[1]
            number = MESSAGE.unpack_from(chunk, start)[1]
            if number <= self._last_event:
                continue
            self._last_event = number
            event = json.loads(chunk[start + _TEXT_START : position - 1])
            if event["kind"] == "recording_start":
                self._begin(event)
            if self._layout is not None:
                yield event

    def _begin(self, start: dict[str, Any]) -> None:
        if start["format"] > RECORDING_FORMAT:
            raise InputError(
                f"{self.path} is a recording of format {start['format']}, and this seadaq reads "
                f"up to format {RECORDING_FORMAT}: update seadaq"
            )
        self._next_row = int(start["row"])
        self._layout = parse_layout(start["dtype"])
        self._record = mcap.sample_record(self._layout)

    def _check_whole_file(self, content: mmap.mmap) -> None:
        """The two CRCs at the end also cover what lies between the chunks."""
        op, _, summary, _, summary_crc, magic = _TAIL.unpack(content[-_TAIL.size :])
        self.indexed = magic == mcap.MAGIC
        if not self.indexed:
            return
        data_end, summary_end = summary - _DATA_END_BYTES, len(content) - len(magic) - 4
        if op != Op.FOOTER or not 0 < data_end < summary_end:
            self.damaged = True
            return
        with memoryview(content) as view:
            expected = mcap.record(Op.DATA_END, struct.pack("<I", zlib.crc32(view[:data_end])))
            self.damaged |= content[data_end:summary] != expected
            self.damaged |= zlib.crc32(view[summary:summary_end]) != summary_crc


def _unreadable_reason(head: bytes) -> str:
    if not mcap.MAGIC.startswith(head[: len(mcap.MAGIC)]):
        return "is not a recording, which is an MCAP file that `seadaq run` or `record` wrote"
    if b"seadaq" in head or len(head) < 64:
        return "is cut short or damaged before its first sample, so nothing can be recovered"
    return "is an MCAP file that seadaq did not write: export its signals to CSV"
