"""One pass over the parts of a recording, in constant memory, which counts the missing rows."""

import itertools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from seadaq.arrays import Rows
from seadaq.bench.layout import join_rows, parse_layout
from seadaq.bench.signals import signal_units
from seadaq.errors import InputError, WarningText
from seadaq.files.mcap.reader import McapReader, RowChunk
from seadaq.files.recording.writer import part_path

_MAX_GAPS_LISTED = 5
_GROUP_ROWS = 100_000


class RecordingScan:
    """Yields events and chunks of rows in order. The totals are complete after the last."""

    def __init__(
        self, path: Path, *, one_part: bool = False, calibration: Path | None = None
    ) -> None:
        """With `calibration`, the rows and the setup are as they would have been under that."""
        self.path = path
        self.paths: list[Path] = []
        self.start: dict[str, Any] = {}
        self.setup: dict[str, Any] = {}
        self.experiment: dict[str, Any] = {}
        """The `experiment_start` event, if this is the recording of an experiment."""
        self.events: list[dict[str, Any]] = []
        self.rows = 0
        self.next_row = 0
        self.duration = 0.0
        self.complete = False
        self.intact = True
        """Whether every file has its index and passes its checksums."""
        self.warnings: list[str] = []
        self._one_part = one_part
        self._lost_on_line = 0
        self._gaps: list[tuple[float | None, int]] = []
        self._last_time: float | None = None
        items = self._read()  # reading its first item sets `start`, `setup` and `experiment`
        self._items: Iterator[RowChunk | dict[str, Any]] = itertools.chain(
            list(itertools.islice(items, 1)), items
        )
        if calibration is not None:
            from seadaq.files.recording.recalibration import recalibrated  # slow to import

            self._items = recalibrated(self._items, self.setup, calibration)
        self.layout = parse_layout(self.start["dtype"])
        self.units = signal_units() | dict(self.start.get("units", {}))

    @property
    def lost(self) -> int:
        return self._lost_on_line + sum(rows for _, rows in self._gaps)

    @property
    def outcome(self) -> str | None:
        if self.experiment:
            ends = (event for event in self.events if event["kind"] == "experiment_end")
            return next((end.get("outcome") for end in ends), None)
        if not self.complete:
            return None
        return "fault" if any(event["kind"] == "fault" for event in self.events) else "done"

    def __iter__(self) -> Iterator[RowChunk | dict[str, Any]]:
        return self._items

    def groups(self) -> Iterator[Rows]:
        """Only the rows, in arrays that are long enough for efficient work on columns."""
        pending: list[Rows] = []
        yielded = 0
        for item in self:
            if isinstance(item, RowChunk):
                pending.append(item.rows)
            if self.rows - yielded >= _GROUP_ROWS:
                yield join_rows(pending)
                pending, yielded = [], self.rows
        if pending:
            yield join_rows(pending)

    def _read(self) -> Iterator[RowChunk | dict[str, Any]]:
        end = yield from self._read_part(self.path)
        follow = self.start.get("part") == 1 and not self._one_part
        for path in self._later_parts() if follow and end.get("continues", True) else ():
            try:
                end = yield from self._read_part(path)
            except InputError as error:
                self.warnings.append(str(error))
        self.complete = bool(end) and not (follow and end.get("continues"))
        if end.get("continues") and follow:
            self.warnings.append(
                f"{self.path} continues in a part after {self.paths[-1].name} that is missing: "
                "keep the parts together in one folder"
            )
        elif self.start.get("part") != 1 or end.get("continues"):
            self.warnings.append(f"{self.path} is only part {self.start['part']} of a recording")
        for event in self.events:
            if event["kind"] == "recovered":
                self.complete &= bool(event["complete"])
                self.warnings.append(f"{self.path} was {event['message']}")
        self._warn_of_losses()

    def _later_parts(self) -> Iterator[Path]:
        numbers = {path.stem.rpartition(".part")[2] for path in self.path.parent.iterdir()}
        for part in sorted({int(number) for number in numbers if number.isdecimal()}):
            if part > 1 and (path := part_path(self.path, part)).exists():
                yield path

    def _read_part(self, path: Path) -> Generator[RowChunk | dict[str, Any], None, dict[str, Any]]:
        """Yields the part's content, and returns its `recording_end` event or {}."""
        reader = McapReader(path)
        end: dict[str, Any] = {}
        header_events: list[str] = []
        for item in reader:
            if isinstance(item, RowChunk):
                header_events = []
                self._count(item)
                yield item
            elif item["kind"] == "recording_start":
                self._begin_part(item, path)
                header_events = ["setup"]
                if item.get("experiment"):
                    header_events.append("experiment_start")
            elif item["kind"] == "recording_end":
                end = item
                self._skip_to(item["row"])
            elif item["kind"] in header_events[:1]:
                header_events.pop(0)
                if len(self.paths) == 1:
                    setattr(self, "setup" if item["kind"] == "setup" else "experiment", item)
                    self.events.append(item)
            else:
                self.events.append(item)
                yield item
        self.intact &= reader.indexed and not reader.damaged
        if reader.damaged:
            self.warnings.append(f"{path} is damaged: only chunks that pass their CRC were read")
        if not reader.indexed:
            loss = "only its index is missing" if end else f"it ends {_after(self._last_time)}"
            cause = f"{path} is cut short, or still being written, and {loss}"
            remedy = "`seadaq recover` makes a copy that other programs open"
            self.warnings.append(WarningText(cause, remedy))
        return end

    def _begin_part(self, start: dict[str, Any], path: Path) -> None:
        if not self.start:
            self.start, self.next_row = start, start["row"]
        elif (start.get("id"), start["dtype"]) != (self.start.get("id"), self.start["dtype"]):
            raise InputError(f"{path} belongs to another recording, and was left out")
        self.paths.append(path)

    def _count(self, block: RowChunk) -> None:
        self._skip_to(block.first)
        times = block.rows["time"]
        previous = times[0] if self._last_time is None else self._last_time
        # The device's time starts again when it reboots.
        self.duration += float(max(times[0] - previous, 0) + max(times[-1] - times[0], 0))
        self._last_time = float(times[-1])
        if "lost" in (block.rows.dtype.names or ()):
            self._lost_on_line += int(block.rows["lost"][0 if self.rows else 1 :].sum())
        self.rows += len(times)
        self.next_row += len(times)

    def _skip_to(self, row: int) -> None:
        if row > self.next_row:
            self._gaps.append((self._last_time, row - self.next_row))
            self.next_row = row

    def _warn_of_losses(self) -> None:
        if self._gaps:
            listed = [f"{rows:,} {_after(time)}" for time, rows in self._gaps[:_MAX_GAPS_LISTED]]
            if more := self._gaps[_MAX_GAPS_LISTED:]:
                listed.append(f"{sum(rows for _, rows in more):,} in {len(more)} more gaps")
            self.warnings.append(f"rows are missing from {self.path}: {', '.join(listed)}")
        if self._lost_on_line:
            self.warnings.append(
                f"{self._lost_on_line:,} samples of {self.path} were lost on the serial line"
            )


def _after(time: float | None) -> str:
    return "before the first sample" if time is None else f"after time {time:.3f} s"
