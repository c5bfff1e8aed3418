"""The data that the window shows, from the stream or from a recording."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from seadaq.analysis.live import LiveEstimator
from seadaq.analysis.online import Estimate, OnlineExperiment, estimate_online
from seadaq.bench.layout import with_every_signal
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag, signal_units
from seadaq.files.recording.load import Recording
from seadaq.stream.messages import Event, Message, Samples
from seadaq.stream.subscriber import Subscriber
from seadaq.views.live.traces import Traces

KEPT_SECONDS = 60
MAX_KEPT_ROWS = 2_000_000
STREAM_TIMEOUT = 1.5
_MAX_READ_TIME = 0.015
_DEFAULT_RATE = 1000


class DataSource:
    is_live = False

    def __init__(self, name: str, signals: Sequence[str]) -> None:
        self.name = name
        self.bench: Bench | None = None
        self.units = signal_units()
        self.traces = Traces(signals, 1, _DEFAULT_RATE)
        self.status: dict[str, Any] = {}  # the keys of the daemon's status
        self.fault: str | None = None
        self.frf: Estimate | None = None
        self.efficiency: Estimate | None = None

    @property
    def state(self) -> str:
        return "recording"

    @property
    def lost(self) -> int:
        return int(self.status.get("lost") or 0)

    def update(self) -> None:
        """Process the messages that have arrived, without waiting."""

    def close(self) -> None:
        """Release sockets and threads."""

    def _store_estimate(self, estimate: Estimate) -> None:
        if estimate.run.gives_frf:
            self.frf = estimate
        else:
            self.efficiency = estimate


class RecordingSource(DataSource):
    def __init__(self, recording: Recording, signals: Sequence[str]) -> None:
        super().__init__(str(recording.path), signals)
        self.bench, self.units = recording.bench, recording.units
        rate, rows = self.bench.device.rate, recording.rows
        self.traces = Traces(signals, max(len(rows), 1), rate)
        self.traces.add(rows)
        self.status = {
            "name": recording.path.name,
            "simulated": recording.setup.get("simulated"),
            "experiment": recording.experiment_name,
            "outcome": recording.outcome or "cut short",
            "rate": rate,
            "lost": recording.lost,
            "late": np.count_nonzero(rows["flags"] & Flag.LATE),
        }
        faults = (event for event in recording.events if event["kind"] == "fault")
        self.fault = _fault_text(next(faults, None))
        if recording.experiment and len(rows):
            run = OnlineExperiment(str(recording.experiment_name), self.bench, recording.experiment)
            if run.gives_frf or run.gives_efficiency:
                whole = recording.outcome == "done"
                self._store_estimate(estimate_online(run, rows, final=True, whole=whole))


class StreamSource(DataSource):
    is_live = True

    def __init__(self, stream: str, signals: Sequence[str], span: float) -> None:
        super().__init__(stream, signals)
        self._signals, self._kept_seconds = signals, max(KEPT_SECONDS, span)
        self._subscriber = Subscriber(stream)
        self._estimator = LiveEstimator()
        self._last_message_time = 0.0
        self._lost_in_stream = 0
        self._is_new_run = False

    @property
    def state(self) -> str:
        """The daemon's state, unless its last message is too old."""
        if self._subscriber.run is None:
            return "no daemon"
        if time.monotonic() - self._last_message_time > STREAM_TIMEOUT:
            return "no signal"
        return str(self.status.get("state", "connecting"))

    @property
    def lost(self) -> int:
        return super().lost + self._lost_in_stream

    def update(self) -> None:
        deadline = time.monotonic() + _MAX_READ_TIME
        while time.monotonic() < deadline and (arrived := self._subscriber.poll(0)):
            self._last_message_time = time.monotonic()
            for message in arrived:
                self._handle_message(message)
        for estimate in self._estimator.collect():
            self._store_estimate(estimate)

    def close(self) -> None:
        self._subscriber.close()
        self._estimator.close()

    def _handle_message(self, message: Message) -> None:
        if isinstance(message, Event):
            self._handle_event(message)
        elif not isinstance(message, Samples):
            self.status = message
            self.fault = _fault_text(message.get("fault"))
        elif len(message.rows):
            if self._is_new_run:
                rate = self.status.get("rate") or _DEFAULT_RATE
                rate = self.bench.device.rate if self.bench else rate
                kept = min(round(self._kept_seconds * rate), MAX_KEPT_ROWS)
                self.traces = Traces(self._signals, kept, rate)
                self._is_new_run = False
            self.units = message.units
            self.traces.add(with_every_signal(message.rows))
            self._estimator.add_rows(message.rows)

    def _handle_event(self, event: Event) -> None:
        self._estimator.add_event(event)
        self.bench = self._estimator.bench
        if event["kind"] == "connected":
            self._is_new_run, self._lost_in_stream = True, 0
            self.status, self.fault = {}, None
        elif event["kind"] == "gap":
            self._lost_in_stream += event["rows"]
        elif event["kind"] == "experiment_start" and self._estimator.run:
            self._store_estimate(Estimate(self._estimator.run))


def _fault_text(fault: dict[str, Any] | None) -> str | None:
    return f"Fault: {fault.get('message')}. Remedy: {fault.get('remedy')}" if fault else None
