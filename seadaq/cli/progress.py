"""What `seadaq record` prints while it records, and the results that it saves."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from seadaq.analysis.live import LiveEstimator
from seadaq.analysis.online import Estimate, OnlineExperiment
from seadaq.atomic_write import kept_note, write_file
from seadaq.cli.output import json_text
from seadaq.cli.watching import show, show_event
from seadaq.errors import AnalysisError, SeadaqError
from seadaq.recorder.open_files import Saved
from seadaq.stream.messages import Event, Message, Samples

_PLAIN_INTERVAL = 5.0


class RecordingProgress(contextlib.ExitStack):
    """When `quiet`, it prints nothing on stdout, and collects the results for --json."""

    def __init__(self, *, quiet: bool) -> None:
        super().__init__()
        self.experiments = 0
        self.recordings: dict[str, Path] = {}
        self.results: dict[str, dict[str, Any]] = {}
        self.warnings: list[str] = []
        self._quiet = quiet
        self._estimator = LiveEstimator()
        self._runs: dict[object, OnlineExperiment] = {}
        """By `take` number, until its recording is saved."""
        self._paths: dict[OnlineExperiment, Path] = {}
        self._shown_at = 0.0
        # Drawing a figure takes longer than the recorder may pause.
        self._saver = self.enter_context(ThreadPoolExecutor(max_workers=1))
        self._saving: deque[Future[None]] = deque()
        self.callback(self._estimator.close)
        self.callback(self._collect_estimates, wait=True)
        self.callback(self._estimator.end_run)

    def update(self, handled: Iterable[Message | Saved]) -> None:
        for item in handled:
            if isinstance(item, Samples):
                self._estimator.add_rows(item.rows)
            elif isinstance(item, Saved):
                self._handle_saved(item)
            elif isinstance(item, Event):
                self._handle_event(item)
        self._collect_estimates(wait=False)

    def _handle_event(self, event: Event) -> None:
        self._estimator.add_event(event)
        show_event(event)
        name = event.get("experiment")
        if event["kind"] == "experiment_start":
            show(f"{name}: recording")
            if self._estimator.run:
                self._runs[event.get("take")] = self._estimator.run
        elif event["kind"] == "experiment_end" and event.get("outcome") != "done":
            self._warn(f"{name} did not finish: {event.get('reason') or event.get('outcome')}")

    def _handle_saved(self, saved: Saved) -> None:
        self.recordings[saved.path.stem] = saved.path
        self.experiments += saved.experiment is not None
        if run := self._runs.pop(saved.take, None):
            self._paths[run] = saved.path
        self._print(f"saved {saved.path}")

    def _collect_estimates(self, *, wait: bool) -> None:
        for estimate in self._estimator.collect(wait=wait):
            if not estimate.final:
                self._show_estimate(estimate)
            elif path := self._paths.pop(estimate.run, None):
                self._saving.append(self._saver.submit(self._save, estimate, path))
        while self._saving and (wait or self._saving[0].done()):
            self._saving.popleft().result()

    def _show_estimate(self, estimate: Estimate) -> None:
        from seadaq.views.text.static import polynomial_text

        if frf := estimate.frf:
            peak = f"resonance {frf.resonance_hz:.4g} Hz" if frf.resonance_hz else "no resonance"
            text = f"{peak} up to {frf.frequency[-1]:.3g} Hz"
        elif (fit := estimate.efficiency) is not None:
            text = f"{polynomial_text(fit.coefficients)} from {len(fit.holds)} holds"
        else:
            return
        text = f"{estimate.run.name} so far: {text}"
        if sys.stderr.isatty():
            show(text, replaceable=True)
        elif time.monotonic() - self._shown_at >= _PLAIN_INTERVAL:
            self._shown_at = time.monotonic()
            show(text)

    def _save(self, estimate: Estimate, recording: Path) -> None:
        from seadaq.api.efficiency import fit_efficiency
        from seadaq.api.frf import estimate_frf
        from seadaq.views.plots.figure import save_figure

        kind = "frf" if estimate.frf else "efficiency"
        try:
            if not (estimate.frf or estimate.efficiency):
                raise AnalysisError(str(estimate.refusal))
            found = estimate_frf(recording) if estimate.frf else fit_efficiency(recording)
        except SeadaqError as error:
            self._warn(f"{recording} gives no estimate: {error}")
            return
        result = found.as_json() | {"warnings": found.warnings}
        if self._quiet:
            self.results[recording.stem] = result
        self._print(f"{recording}:\n{found}")
        for warning in found.warnings:
            self._warn(f"{recording}: {warning}")
        numbers, picture = (recording.with_suffix(f".{kind}.{end}") for end in ("json", "png"))
        try:
            kept = write_file(numbers, json_text(result) + "\n")
            self._print(f"saved {numbers}{kept_note(numbers, kept)}")
            save_figure(found.plot(), picture)
            self._print(f"saved {picture}")
        except SeadaqError as error:
            self._warn(f"the results of {recording} were not all saved: {error}")

    def _warn(self, warning: str) -> None:
        if self._quiet:
            self.warnings.append(warning)
        else:
            show(f"warning: {warning}")

    def _print(self, text: str) -> None:
        show(text, to=sys.stderr if self._quiet else sys.stdout)
