"""Putting one run's messages in order, and reporting those that are lost."""

from typing import Any

import numpy as np

from seadaq.bench.layout import parse_layout
from seadaq.stream.history import Position
from seadaq.stream.messages import SAMPLES, Event, Message, Samples

MAX_WAITING = 2000
_ENVELOPE = ("format", "name", "run", "sequence")


def decode(topic: bytes, fields: dict[str, Any]) -> Samples | Event:
    """ValueError, TypeError or KeyError for a map that is neither."""
    if topic == SAMPLES:
        rows = np.frombuffer(fields["rows"], parse_layout(fields["dtype"]))
        return Samples(int(fields["first"]), rows, dict(fields["units"]))
    if not isinstance(fields["kind"], str) or not isinstance(fields["row"], int):
        raise TypeError("not an event")
    return _event(fields)


class Ordering:
    def __init__(self) -> None:
        self.position: Position | None = None
        """After the last message that was released; None until the start is known."""
        self.latest = -1
        """The highest sequence number that is known to have been sent."""
        self._waiting: dict[int, Samples | Event] = {}

    @property
    def missing(self) -> tuple[int, int] | None:
        """The first and last sequence number of the next gap."""
        if self.position is None or self.position.sequence > self.latest:
            return None
        return self.position.sequence, min(self._waiting, default=self.latest + 1) - 1

    def add(self, sequence: int, message: Samples | Event, *, replayed: bool = False) -> None:
        self.latest = max(self.latest, sequence)
        is_new = self.position is None or sequence >= self.position.sequence
        if is_new and (replayed or len(self._waiting) < MAX_WAITING):
            self._waiting[sequence] = message

    def release(self) -> list[Message]:
        released: list[Message] = []
        while self.position and self.position.sequence in self._waiting:
            message = self._waiting.pop(self.position.sequence)
            if isinstance(message, Samples):
                self.position = self.position.after_rows(len(message.rows))
            else:
                self.position = self.position.after_event(message)
            released.append(message)
        return released

    def skip_gap(self) -> list[Message]:
        """Continue without the replay socket, from the first message that did arrive."""
        if not self._waiting:
            return []
        sequence = min(self._waiting)
        message = self._waiting[sequence]
        row = message.first if isinstance(message, Samples) else message["row"]
        known = self.position or Position()
        return self._jump(known._replace(sequence=sequence, row=row)) + self.release()

    def skip_to(self, target: Position) -> list[Message]:
        """Continue from `target`, before which the publisher has nothing left."""
        released = self.release()
        while self.position and min(self._waiting, default=target.sequence) < target.sequence:
            released += self.skip_gap()
        if self.position is None or self.position.sequence < target.sequence:
            released += self._jump(target)
        return released

    def _jump(self, target: Position) -> list[Message]:
        """Move to `target`, and return the events that replace the skipped messages."""
        here, self.position = self.position, target
        self._waiting = {n: item for n, item in self._waiting.items() if n >= target.sequence}
        events: list[Message] = []
        running = here.experiment if here else None
        if here:
            lost = target.row - here.row
            message = f"{lost:,} rows and any events among them were lost from the stream"
            events.append(Event(kind="gap", row=here.row, rows=lost, message=message))
        changed = _experiment_id(running) != _experiment_id(target.experiment)
        if here and running and changed:
            reason = "its end was lost from the stream"
            names = {"experiment": running.get("experiment"), "take": running.get("take")}
            end = {"outcome": None, "reason": reason, "message": reason}
            events.append(Event(names | end, kind="experiment_end", row=here.row))
        known_setup = here and here.setup and _event(here.setup)
        if target.setup and _event(target.setup) != known_setup:
            events.append(_event(target.setup))
        if target.experiment and changed:
            events.append(_event(target.experiment))
        return events


def _experiment_id(start: dict[str, Any] | None) -> object:
    return start and (start.get("take"), start["row"])


def _event(fields: dict[str, Any]) -> Event:
    return Event({key: value for key, value in fields.items() if key not in _ENVELOPE})
