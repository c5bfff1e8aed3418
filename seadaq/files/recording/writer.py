"""Writing a recording: its name, its chunks of 0.1 s, and its parts."""

import contextlib
import glob
import itertools
import os
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Rows
from seadaq.bench.layout import Layout, describe_layout, join_rows
from seadaq.files.mcap.records import RECORDING_FORMAT
from seadaq.files.mcap.writer import McapWriter

FLUSH_INTERVAL = 0.1
SYNC_INTERVAL = 1.0
MAX_CHUNK_ROWS = 10_000
PART_BYTES = 256 * 2**20


def part_path(path: Path, part: int) -> Path:
    return path if part == 1 else path.with_name(f"{path.stem}.part{part}{path.suffix}")


def unused_path(folder: Path, name: str) -> Path:
    """NAME.mcap, or else the first of NAME-2.mcap, NAME-3.mcap ... that no file or part has."""
    stems = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    without_parts = (stem for stem in stems if not any(folder.glob(f"{glob.escape(stem)}.part*")))
    paths = (folder / f"{stem}.mcap" for stem in without_parts)
    return next(itertools.filterfalse(os.path.lexists, paths))


def _create_unbuffered(path: Path) -> BinaryIO:
    """Without a buffer, written data is not lost if the process is killed."""
    with contextlib.ExitStack() as on_error:
        file = on_error.enter_context(path.open("xb", buffering=0))
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut can lose the file's name, although its data is saved
        finally:
            os.close(folder)
        on_error.pop_all()
    return file


class RecordingWriter:
    """Writes rows and events in the order in which they are added.

    `row` is the index, in its run, of the first row, and `started` is its Unix time.
    `create` opens the file of each part.
    """

    def __init__(
        self,
        path: Path,
        *,
        layout: Layout,
        units: Mapping[str, str],
        row: int,
        setup: Mapping[str, Any],
        experiment: Mapping[str, Any] | None = None,
        started: float | None = None,
        part_bytes: float = PART_BYTES,
        create: Callable[[Path], BinaryIO] = _create_unbuffered,
    ) -> None:
        self.path, self._create = path, create
        self.next_row = row  # the index after that of the last row that is in the file
        self._layout, self._units, self._part_bytes = layout, dict(units), part_bytes
        started = started or (experiment or setup).get("host_time") or time.time()
        self._description = {
            "kind": "recording_start",
            "format": RECORDING_FORMAT,
            "id": uuid.uuid4().hex,
            "host_time": started,
            "dtype": describe_layout(layout),
            "units": self._units,
            "experiment": experiment["experiment"] if experiment else None,
        }
        self._setup, self._experiment = setup, experiment
        self._pending: list[Rows] = []
        self._part = self._events = 0
        self._log_time = round(1e9 * started)
        self._device_time = np.inf
        self._flushed = self._synced = time.monotonic()
        # A slow disk's fsync must not delay the next flush.
        self._syncer = ThreadPoolExecutor(max_workers=1)
        self._syncing: Future[None] | None = None
        self._open_part()

    def add_rows(self, rows: Rows, first: int) -> None:
        if not len(rows):
            return
        if first != self.next_row + sum(map(len, self._pending)):
            self.flush()
            self.next_row = first
        self._pending.append(rows)
        if not 0 <= rows["time"][-1] - self._pending[0]["time"][0] < FLUSH_INTERVAL:
            self.flush()

    def add_event(self, event: Mapping[str, Any]) -> None:
        self.flush()
        if event["kind"] == "setup":
            self._setup = event
        self._write_events(event)

    def flush_if_due(self) -> None:
        now = time.monotonic()
        if now - self._flushed >= FLUSH_INTERVAL:
            self.flush()
        if now - self._synced >= SYNC_INTERVAL and (not self._syncing or self._syncing.done()):
            self._await_sync()
            self._syncing, self._synced = self._syncer.submit(self._mcap.sync), now

    def flush(self) -> None:
        self._flushed = time.monotonic()
        if not self._pending:
            return
        rows, self._pending = join_rows(self._pending), []
        times = self._log_times(rows)
        by_time = int((times[-1] - times[0]) / (1e9 * FLUSH_INTERVAL))
        chunks = min(max(by_time, -(-len(rows) // MAX_CHUNK_ROWS)), len(rows))
        for start, end in itertools.pairwise(np.linspace(0, len(rows), chunks + 1, dtype=int)):
            if self._mcap.size >= self._part_bytes:
                self._finish_part(continues=True)
                self._open_part()
            self._mcap.write_rows(rows[start:end], self.next_row, times[start:end])
            self.next_row += int(end - start)
            self._log_time = int(times[end - 1])

    def finish(self, row: int | None = None) -> None:
        """`row` is the index after that of the last row that belonged in the recording."""
        try:
            self.flush()
            self.next_row = max(self.next_row, row or 0)
            self._finish_part(continues=False)
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Close the file without writing its index, after an error."""
        self._syncer.shutdown()
        self._file.close()

    def _log_times(self, rows: Rows) -> NDArray[np.int64]:
        """Unix time in ns that follows the device's clock, and stays monotonic if it restarts."""
        device = np.nan_to_num(rows["time"], posinf=0, neginf=0).clip(0, 1e9)
        nanoseconds = np.rint(device * 1e9).astype(np.int64)
        previous = min(self._device_time, device[0])
        self._device_time = device[-1]
        steps = np.diff(nanoseconds, prepend=round(previous * 1e9)).clip(0)
        return self._log_time + np.cumsum(steps, dtype=np.int64)

    def _open_part(self) -> None:
        self._part += 1
        self._file = self._create(part_path(self.path, self._part))
        try:
            self._mcap = McapWriter(self._file, self._layout, self._units)
            start = self._description | {"part": self._part, "row": self.next_row}
            self._write_events(start, self._setup, *filter(None, [self._experiment]))
            for name in ("bench", "calibration"):
                if text := self._setup.get(f"{name}_text"):
                    self._mcap.attach(
                        f"{name}.toml", "application/toml", text.encode(), self._log_time
                    )
        except OSError:
            self.abandon()
            raise

    def _finish_part(self, *, continues: bool) -> None:
        self._write_events({"kind": "recording_end", "row": self.next_row, "continues": continues})
        self._await_sync()
        self._mcap.finish()

    def _write_events(self, *events: Mapping[str, Any]) -> None:
        self._mcap.write_events(events, self._events, self._log_time)
        self._events += len(events)

    def _await_sync(self) -> None:
        if self._syncing:
            self._syncing.result()
