"""Updates the estimates of an experiment while its rows arrive, for `record` and `plot`."""

import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pydantic import ValidationError

from seadaq.analysis.online import Estimate, OnlineExperiment, estimate_online
from seadaq.arrays import Rows
from seadaq.bench.layout import join_rows, with_every_signal
from seadaq.bench.schema import Bench
from seadaq.bench.validation import adapter

MAX_LIVE_ROWS = 2_000_000
UPDATE_INTERVAL = 0.5
# After an estimate the worker is idle for this multiple of the time that the estimate took.
_IDLE_FACTOR = 5


class LiveEstimator:
    """Estimates in a thread. Pass it the stream's events and rows, and call `collect` often."""

    def __init__(self) -> None:
        self.bench: Bench | None = None
        """None until a `setup` event gives one that this version knows."""
        self.run: OnlineExperiment | None = None
        """The running experiment, if it gives an estimate."""
        self._parts: list[Rows] = []
        self._rows = self._rows_estimated = 0
        self._due = 0.0
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._pending: deque[Future[Estimate]] = deque()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def add_event(self, event: Mapping[str, Any]) -> None:
        kind = event["kind"]
        if kind in ("experiment_start", "experiment_end", "disconnected"):
            self.end_run(whole=event.get("outcome") == "done")
        try:
            if kind == "setup":
                self.bench = None
                self.bench = Bench.model_validate(event.get("bench"))
            elif kind == "experiment_start" and self.bench:
                experiment = adapter("experiment").validate_python(event.get("definition"))
                run = OnlineExperiment(str(event.get("experiment")), self.bench, experiment)
                self.run = run if run.gives_frf or run.gives_efficiency else None
        except ValidationError:
            # A newer daemon's samples can still be recorded and shown.
            return

    def add_rows(self, rows: Rows) -> None:
        if self.run and len(rows):
            self._rows += len(rows)
            if self._rows <= MAX_LIVE_ROWS:
                self._parts.append(rows)
            else:
                self._parts = []

    def end_run(self, *, whole: bool = False) -> None:
        if self.run:
            self._submit(self.run, final=True, whole=whole)
        self.run, self._parts, self._rows, self._rows_estimated = None, [], 0, 0

    def collect(self, *, wait: bool = False) -> list[Estimate]:
        """The estimates that were finished since the last call, oldest first."""
        finished = []
        while self._pending and (wait or self._pending[0].done()):
            finished.append(self._pending.popleft().result())
        is_due = not self._pending and time.monotonic() >= self._due
        if self.run and is_due and self._rows > self._rows_estimated:
            self._submit(self.run, final=False, whole=False)
        return finished

    def _submit(self, run: OnlineExperiment, *, final: bool, whole: bool) -> None:
        parts, count = list(self._parts), self._rows
        self._rows_estimated = count

        def work() -> Estimate:
            began = time.monotonic()
            if parts:
                rows = with_every_signal(join_rows(parts))
                estimate = estimate_online(run, rows, final=final, whole=whole)
            else:
                too_long = (
                    f"live estimates end at {MAX_LIVE_ROWS:,} rows: analyse the recording with "
                    f"`seadaq {'frf' if run.gives_frf else 'efficiency'}`"
                )
                estimate = Estimate(run, final, refusal=too_long if count else "it has no rows")
            now = time.monotonic()
            self._due = now + max(UPDATE_INTERVAL, _IDLE_FACTOR * (now - began))
            return estimate

        self._pending.append(self._worker.submit(work))
