"""Which files the stream's messages go to: an experiment's, a fault's, or the continuous one."""

import contextlib
import re
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from seadaq.bench.layout import Layout
from seadaq.bench.signals import ROW, signal_units
from seadaq.files.recording.writer import PART_BYTES, RecordingWriter, unused_path
from seadaq.stream.messages import Event, Message, Samples

BEFORE_FAULT = 10.0
AFTER_FAULT = 0.5
"""Seconds for which a fault's recording continues, to show what the actuator did next."""
_MAX_RECENT = 20_000


@dataclass(frozen=True)
class Saved:
    """A finished recording, with its experiment's name and `take` number if it has them."""

    path: Path
    experiment: str | None = None
    take: int | None = None


class OpenFiles:
    def __init__(self, out: Path, *, continuous: bool = False) -> None:
        self.out = out
        self.saved: list[Saved] = []  # finished recordings, which the caller removes from this list
        self._is_continuous = continuous
        self._writers: dict[str, RecordingWriter] = {}
        self._layout: Layout = ROW
        self._units = signal_units()
        self._setup: Event | None = None
        self._start = Event()
        self._recent: deque[tuple[Samples | Event, Event]] = deque(maxlen=_MAX_RECENT)
        self._fault_is_saved = False
        self._fault_deadlines = (0.0, 0.0)
        self._device_time = 0.0

    @property
    def unwritten(self) -> int | None:
        """The index of the first row that a file still waits for; None if none is open."""
        return min((writer.next_row for writer in self._writers.values()), default=None)

    def handle(self, message: Message) -> None:
        if isinstance(message, Samples):
            self._handle_samples(message)
        elif isinstance(message, Event) and message["kind"] != "connected":
            self._handle_event(message)

    def flush_if_due(self) -> None:
        for writer in self._writers.values():
            writer.flush_if_due()
        if "fault" in self._writers and time.monotonic() > self._fault_deadlines[1]:
            self._finish("fault")

    def finish(self) -> None:
        for purpose in list(self._writers):
            self._finish(purpose)

    def abandon(self) -> None:
        while self._writers:
            self._writers.popitem()[1].abandon()

    def _handle_samples(self, samples: Samples) -> None:
        self._layout, self._units = samples.rows.dtype, samples.units
        if not len(samples.rows) or self._setup is None:
            return
        if self._is_continuous and "continuous" not in self._writers:
            self._open("continuous", "continuous", samples, self._setup)
        for writer in self._writers.values():
            writer.add_rows(samples.rows, samples.first)
        self._device_time = float(samples.rows["time"][-1])
        self._keep_recent(samples, self._setup)
        if "fault" in self._writers and self._device_time >= self._fault_deadlines[0]:
            self._finish("fault")

    def _handle_event(self, event: Event) -> None:
        kind = event["kind"]
        if kind == "experiment_start":
            self._finish("experiment")
        for writer in self._writers.values():
            writer.add_event(event)
        if kind == "setup":
            self._setup = event
        if self._setup is not None:
            self._keep_recent(event, self._setup)
        if kind == "experiment_start" and self._setup is not None:
            self._start = event
            name = re.sub(r"[^\w-]", "_", str(event.get("experiment")))[:64] or "experiment"
            self._open("experiment", name, event, self._setup)
        elif kind == "experiment_end":
            self._fault_is_saved = event.get("outcome") == "fault" and bool(self._writers)
            self._finish("experiment", event["row"])
        elif kind == "state" and event.get("state") != "fault":
            self._fault_is_saved = False
        elif kind == "fault" and not (self._writers or self._fault_is_saved):
            self._save_fault()
        elif kind == "disconnected":
            self.finish()
            self._setup, self._fault_is_saved = None, False
            self._recent.clear()

    def _keep_recent(self, message: Samples | Event, setup: Event) -> None:
        recent = self._recent
        recent.append((message, setup))
        while recent and not self._is_recent(recent[0][0]):
            recent.popleft()

    def _is_recent(self, oldest: Samples | Event) -> bool:
        if isinstance(oldest, Event):
            return False
        return bool(0 <= self._device_time - oldest.rows["time"][-1] <= BEFORE_FAULT)

    def _save_fault(self) -> None:
        if not self._recent or not isinstance(oldest := self._recent[0][0], Samples):
            return
        writer = self._open("fault", "fault", oldest, self._recent[0][1])
        for message, _ in self._recent:
            if isinstance(message, Samples):
                writer.add_rows(message.rows, message.first)
            else:
                writer.add_event(message)
        # After an unplug no more rows come, so the wall clock ends the recording too.
        self._fault_deadlines = self._device_time + AFTER_FAULT, time.monotonic() + 2 * AFTER_FAULT

    def _open(
        self, purpose: str, name: str, first: Samples | Event, setup: Event
    ) -> RecordingWriter:
        """`first` is the experiment's start, or else the first rows."""
        if isinstance(first, Event):
            start, row, started = first, first["row"], None
        else:
            start, row, started = None, first.first, float(first.rows["host_time"][0])
        self.out.mkdir(parents=True, exist_ok=True)
        while purpose not in self._writers:
            with contextlib.suppress(FileExistsError):  # another recorder took the name first
                self._writers[purpose] = RecordingWriter(
                    unused_path(self.out, name),
                    layout=self._layout,
                    units=start.get("units", self._units) if start else self._units,
                    row=row,
                    setup=setup,
                    experiment=start,
                    started=started,
                    part_bytes=PART_BYTES,
                )
        return self._writers[purpose]

    def _finish(self, purpose: str, row: int | None = None) -> None:
        if writer := self._writers.pop(purpose, None):
            writer.finish(row)
            start = self._start if purpose == "experiment" else Event()
            self.saved.append(Saved(writer.path, start.get("experiment"), start.get("take")))
