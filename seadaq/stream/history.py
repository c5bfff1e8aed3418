"""The stream's recent messages, kept so that subscribers can refill their gaps."""

import itertools
from collections import deque
from typing import Any, NamedTuple

import msgpack

from seadaq.bench.signals import ROW
from seadaq.stream.messages import EVENTS, SAMPLES

MAX_MESSAGES = 20_000
MAX_MESSAGE_ROWS = 2048
MAX_REPLY_BYTES = 2**20


class Position(NamedTuple):
    """A point in the stream, with what a subscriber that starts there needs to know."""

    sequence: int = 0
    row: int = 0
    setup: dict[str, Any] | None = None
    experiment: dict[str, Any] | None = None
    """The `experiment_start` event, while that experiment runs."""

    def after_rows(self, count: int) -> "Position":
        return Position(self.sequence + 1, self.row + count, self.setup, self.experiment)

    def after_event(self, event: dict[str, Any]) -> "Position":
        kind = event["kind"]
        setup = event if kind == "setup" else self.setup
        changes = {"experiment_start": event, "experiment_end": None}
        return Position(self.sequence + 1, self.row, setup, changes.get(kind, self.experiment))


class History:
    """The rows are in one ring buffer, since batches of every size would fragment the heap."""

    def __init__(self, rows: int) -> None:
        self.end = Position()  # where the next message goes
        self._rows = rows
        self._ring = memoryview(bytearray((rows + MAX_MESSAGE_ROWS) * ROW.itemsize))
        self._packer = msgpack.Packer()
        # An event's payload, or a batch's head and its size in bytes.
        self._messages: deque[tuple[Position, bytes, int]] = deque(maxlen=MAX_MESSAGES)

    def add_event(self, event: dict[str, Any], payload: bytes) -> None:
        self._append(payload, 0, self.end.after_event(event))

    def add_rows(self, head: bytes, batch: bytes) -> bytes:
        """The batch's payload. `head` is its packed map, without the last three keys."""
        at = self.end
        first, second = self._slices(at, len(batch))
        first[:], second[:] = batch[: len(first)], batch[len(first) :]
        self._append(head, len(batch), at.after_rows(len(batch) // ROW.itemsize))
        return self._payload(head, at, batch)

    def since(self, first: int, last: int) -> tuple[Position, list[bytes]]:
        """The frames that are still kept of the messages `first` to `last`, and where they start.

        A long range is truncated, and the subscriber asks again for the rest.
        """
        skipped = max(first - self.end.sequence + len(self._messages), 0)
        if skipped >= len(self._messages):
            return self.end, []
        frames: list[bytes] = []
        size = 0
        for at, packed, batch_size in itertools.islice(self._messages, skipped, None):
            if at.sequence > last or size > MAX_REPLY_BYTES:
                break
            if batch_size:
                frames += SAMPLES, self._payload(packed, at, b"".join(self._slices(at, batch_size)))
            else:
                frames += EVENTS, packed
            size += len(frames[-1])
        return self._messages[skipped][0], frames

    def _append(self, packed: bytes, batch_size: int, end: Position) -> None:
        messages = self._messages
        messages.append((self.end, packed, batch_size))
        self.end = end
        while len(messages) > 1 and end.row - messages[1][0].row >= self._rows:
            messages.popleft()

    def _slices(self, at: Position, size: int) -> tuple[memoryview, memoryview]:
        """The part up to the ring's end, and the part that wraps around to its start."""
        start = at.row * ROW.itemsize % len(self._ring)
        first = self._ring[start : start + size]
        return first, self._ring[: size - len(first)]

    def _payload(self, head: bytes, at: Position, batch: bytes) -> bytes:
        rest: bytes = self._packer.pack({"sequence": at.sequence, "first": at.row, "rows": batch})
        # A short map's header is one byte, so two maps join without theirs.
        return head + rest[1:]
