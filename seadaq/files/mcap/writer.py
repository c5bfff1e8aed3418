"""Writing one MCAP file of samples and events, a whole chunk at a time."""

import json
import os
import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import zstandard
from numpy.typing import NDArray

from seadaq.bench.layout import ROS_TYPES, Layout, Rows, describe_layout
from seadaq.files.mcap import records as mcap
from seadaq.files.mcap.records import EVENTS, SAMPLES, Op, by_channel, record, sized
from seadaq.version import __version__


class McapWriter:
    """It buffers nothing itself, and closes `file` when it ends."""

    def __init__(self, file: BinaryIO, layout: Layout, units: Mapping[str, str]) -> None:
        self._file = file
        self.size = 0
        self._record = mcap.sample_record(layout)
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._crc = 0
        self._counts = {SAMPLES: 0, EVENTS: 0}
        self._spans: list[tuple[int, int]] = []
        fields = "".join(
            f"{ROS_TYPES[kind]} {name}{_unit_comment(units.get(name))}\n"
            for name, kind in describe_layout(layout)
        )
        self._summary = {
            Op.SCHEMA: [
                _schema(SAMPLES, "seadaq/msg/Sample", fields),
                _schema(EVENTS, "std_msgs/msg/String", "string data\n"),
            ],
            Op.CHANNEL: [_channel(SAMPLES, "/samples"), _channel(EVENTS, "/events")],
            Op.CHUNK_INDEX: [],
            Op.ATTACHMENT_INDEX: [],
        }
        header = record(Op.HEADER, sized("ros2"), sized(f"seadaq {__version__}"))
        self._preamble = b"".join(
            [mcap.MAGIC, header, *self._summary[Op.SCHEMA], *self._summary[Op.CHANNEL]]
        )

    def write_events(self, events: Sequence[Mapping[str, Any]], first: int, time: int) -> None:
        """One chunk of events, numbered from `first`, and its spare. `time` is in ns."""
        messages = []
        for number, event in enumerate(events, first):
            text = sized(json.dumps(event, default=str) + "\0")
            head = mcap.MESSAGE.pack(EVENTS, number, time, time)
            messages.append(record(Op.MESSAGE, head, mcap.CDR_LITTLE_ENDIAN, text))
        offsets = np.cumsum([0, *map(len, messages[:-1])])
        self._write_chunk(EVENTS, b"".join(messages), np.full(len(messages), time), offsets)

    def write_rows(self, rows: Rows, first: int, times: NDArray[np.int64]) -> None:
        """One chunk of rows, numbered from `first`. `times` are in ns and never fall."""
        messages = np.empty(len(rows), self._record)
        places = np.arange(len(rows))
        messages["op"] = Op.MESSAGE
        messages["length"] = self._record.itemsize - mcap.PREFIX.size
        messages["channel"] = SAMPLES
        messages["sequence"] = (first + places) % 2**32
        messages["log_time"] = messages["publish_time"] = times
        messages["encapsulation"] = mcap.CDR_LITTLE_ENDIAN
        messages["row"] = rows.view(self._record["row"])
        self._write_chunk(SAMPLES, messages.tobytes(), times, places * self._record.itemsize)

    def attach(self, name: str, media_type: str, content: bytes, time: int) -> None:
        times, size = struct.pack("<QQ", time, time), struct.pack("<Q", len(content))
        names = sized(name) + sized(media_type)
        body = times + names + size + content
        attachment = record(Op.ATTACHMENT, body, struct.pack("<I", zlib.crc32(body)))
        place = struct.pack("<QQ", self._start(), len(attachment))
        self._write(attachment)
        self._summary[Op.ATTACHMENT_INDEX].append(
            record(Op.ATTACHMENT_INDEX, place, times, size, names)
        )

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Write the index that lets other programs seek in the file, and close it."""
        self._start()
        self._write(record(Op.DATA_END, struct.pack("<I", self._crc)))
        summary_start, self._crc = self.size, 0
        offsets = []
        for op, records in {**self._summary, Op.STATISTICS: [self._statistics()]}.items():
            if group := b"".join(records):
                place = struct.pack("<BQQ", op, self.size, len(group))
                offsets.append(record(Op.SUMMARY_OFFSET, place))
                self._write(group)
        footer = mcap.FOOTER.pack(summary_start, self.size)
        self._write(b"".join(offsets) + mcap.PREFIX.pack(Op.FOOTER, len(footer) + 4) + footer)
        self._write(struct.pack("<I", self._crc) + mcap.MAGIC)
        self.sync()
        self.close()

    def close(self) -> None:
        self._file.close()

    def _write_chunk(
        self, channel: int, messages: bytes, times: NDArray[np.int64], offsets: NDArray[np.int64]
    ) -> None:
        packed = self._compressor.compress(messages)
        span = int(times[0]), int(times[-1])
        head = mcap.CHUNK.pack(*span, len(messages), zlib.crc32(messages), mcap.ZSTD, len(packed))
        chunk = record(Op.CHUNK, head, packed)
        entries = np.column_stack([times, offsets]).astype("<u8").tobytes()
        index = record(Op.MESSAGE_INDEX, struct.pack("<H", channel), sized(entries))
        spare = record(Op.SPARE_CHUNK, head, packed) if channel == EVENTS else b""
        start = self._start()
        self._write(chunk + index + spare)
        self._counts[channel] += len(times)
        self._spans.append(span)
        self._summary[Op.CHUNK_INDEX].append(
            record(
                Op.CHUNK_INDEX,
                struct.pack("<QQQQ", *span, start, len(chunk)),
                by_channel({channel: start + len(chunk)}),
                struct.pack("<Q8sQQ", len(index), mcap.ZSTD, len(packed), len(messages)),
            )
        )

    def _statistics(self) -> bytes:
        first = min((span[0] for span in self._spans), default=0)
        last = max((span[1] for span in self._spans), default=0)
        attachments = len(self._summary[Op.ATTACHMENT_INDEX])
        totals = (sum(self._counts.values()), 2, 2, attachments, 0, len(self._spans), first, last)
        return record(Op.STATISTICS, struct.pack("<QHIIIIQQ", *totals), by_channel(self._counts))

    def _start(self) -> int:
        """Where the next record goes."""
        if not self.size:
            self._write(self._preamble)
        return self.size

    def _write(self, content: bytes) -> None:
        rest = memoryview(content)
        while rest:
            rest = rest[self._file.write(rest) :]
        self.size += len(content)
        self._crc = zlib.crc32(content, self._crc)


def _unit_comment(unit: str | None) -> str:
    return f"  # {' '.join(unit.split())}" if unit else ""


def _schema(number: int, name: str, fields: str) -> bytes:
    return record(
        Op.SCHEMA, struct.pack("<H", number), sized(name), sized("ros2msg"), sized(fields)
    )


def _channel(number: int, topic: str) -> bytes:
    ids = struct.pack("<HH", number, number)
    return record(Op.CHANNEL, ids, sized(topic), sized("cdr"), sized(b""))
