"""The thread that publishes the loop's rows and events, in their original order."""

import contextlib
import math
import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import Any

from seadaq.bench.signals import ROW
from seadaq.daemon import realtime
from seadaq.daemon.experiment_run import ExperimentRun
from seadaq.daemon.faults import EXPLANATIONS
from seadaq.daemon.rejections import LAPSES
from seadaq.daemon.saved_state import Fault
from seadaq.daemon.state import State
from seadaq.errors import DaemonError
from seadaq.loop.requests import LoopRequest
from seadaq.stream.publisher import Publisher

BATCH_TIME = 1 / 36
"""One frame of the live plot. Waking costs this thread far more than the rows do."""
STATUS_INTERVAL = 0.2
LATE_SHARE_TO_WARN = 0.01
LOCKSTEP_LEAD = 5.0
"""Seconds of the device's time that an experiment in lockstep may be ahead of its recorder."""
_SHORTEST_SLEEP, _SLEEP_GROWTH = 0.001, 1.2


class PublisherThread:
    def __init__(self, state: State, stream: Publisher) -> None:
        self._state, self._stream = state, stream
        self._loop, self._tick = state.loop, state.loop.tick
        self._posts: deque[dict[str, Any]] = deque()
        self._events: deque[tuple[Any, ...]] = deque()
        self._pending: dict[int, Future[str | None]] = {}
        self._pending_lock = threading.Lock()
        self._sleep_lock = threading.Lock()  # releasing it wakes the thread
        self._sleep_time = BATCH_TIME
        self._flag_counts = deque([0, 0, 0], maxlen=3)
        self._should_exit = False
        self._latched_fault: Fault | None = None
        self.notices: deque[dict[str, Any]] = deque(maxlen=1000)
        """A copy of the events, for the terminal view."""

    def submit(self, request: LoopRequest, stops_seen: int) -> Future[str | None]:
        """The result is None when the request is done, and otherwise why it was rejected."""
        with self._pending_lock:
            try:
                number = self._tick.submit(request, stops_seen)
            except BufferError as error:
                raise DaemonError("the loop accepts no requests: wait for the device") from error
            result = self._pending[number] = Future[str | None]()
        self.poll_faster()
        return result

    def post(self, kind: str, message: str = "", **fields: Any) -> None:
        """Publish an event from any thread. A `setup` gets its fields when it is sent."""
        self._posts.append({"kind": kind, "message": message, **fields})
        self._wake()

    def poll_faster(self) -> None:
        """Most requests are done long before the next batch. The polling then slows down again."""
        self._sleep_time = _SHORTEST_SLEEP
        self._wake()

    def end(self) -> None:
        self._should_exit = True
        self._wake()

    def run(self) -> None:
        realtime.allow_preemption()
        status_due, self._latched_fault = 0.0, self._state.connection.saved_state.fault
        while True:
            is_last = self._should_exit
            self._publish_new()
            self._save_state()
            self._stream.serve(0)
            self._check_recorders()
            if is_last or time.monotonic() >= status_due:
                status_due = time.monotonic() + STATUS_INTERVAL
                self._stream.send_status(self._state.status())
            if is_last:
                return
            self._sleep_time = min(self._sleep_time * _SLEEP_GROWTH, BATCH_TIME)
            self._sleep_lock.acquire(timeout=self._sleep_time)

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # already woken
            self._sleep_lock.release()

    def _publish_new(self) -> None:
        # Read the rows first, so that every event before the last row is already in its ring.
        rows = self._loop.take_rows()
        self._events += self._tick.take_events()
        # Search the rows only if a counter has changed. It changes just before its row is queued.
        self._flag_counts.append(self._loop.late + self._loop.lost + self._loop.beyond_range)
        has_flags = self._flag_counts[0] != self._flag_counts[-1]
        while self._posts:
            post = self._posts.popleft()
            self._publish(self._state.setup() if post["kind"] == "setup" else post)
        while self._events:
            before = max(self._events[0][2] - self._stream.rows_sent, 0) * ROW.itemsize
            if before > len(rows):
                break
            self._send_rows(rows[:before], has_flags)
            rows = rows[before:]
            self._handle_event(*self._events.popleft())
        self._send_rows(rows, has_flags)

    def _save_state(self) -> None:
        state, saved_state = self._state, self._state.connection.saved_state
        saved_state.save_heat(state.bench, self._tick.heat, state.torque_applied)
        if self._latched_fault:  # the device may have reconnected
            saved_state.save_fault(self._latched_fault)
        for warning in saved_state.warnings[saved_state.warnings_shown :]:
            saved_state.warnings_shown += 1
            self._warn(warning)

    def _save_fault(self, fault: Fault | None) -> None:
        """Call this before any client can see the new state."""
        # A watchdog fault while disarmed comes from an earlier process, and the device keeps it.
        if fault is None or fault[0] != "watchdog" or self._state.state == "armed":
            self._latched_fault = fault
        self._state.connection.saved_state.save_fault(self._latched_fault)

    def _send_rows(self, rows: bytes, has_flags: bool) -> None:
        if not rows:
            return
        self._stream.send_rows(rows)
        self._state.last_row = rows[-ROW.itemsize :]
        if (run := self._state.experiment_run) and run.is_running:
            if has_flags:
                run.count_flags(rows)
            if run.rows is not None:
                run.rows += rows

    def _publish(self, event: dict[str, Any], at: float | None = None) -> None:
        event |= {"time": at or self._state.signals.get("time", 0.0), "host_time": time.time()}
        self._stream.send_event(event)
        self.notices.append(event)
        if (run := self._state.experiment_run) and run.is_running and run.rows is not None:
            run.events.append(event | {"row": self._stream.rows_sent})

    def _warn(self, message: str, at: float | None = None) -> None:
        self._publish({"kind": "warning", "message": message}, at)

    def _handle_event(
        self, kind: str, number: int, _: int, at: float, cause: str, value: float, limit: float
    ) -> None:
        state, run = self._state, self._state.experiment_run
        if kind in ("done", "refused"):
            with self._pending_lock:
                self._pending.pop(number).set_result(cause)
        elif kind in ("armed", "disarmed", "fault"):
            self._save_fault((cause, value, limit) if kind == "fault" else None)
            state.fault = state.explain((cause, value, limit)) if kind == "fault" else None
            state.state, state.lapse = kind, state.lapse if kind == "disarmed" else None
            if state.fault:
                self._publish({"kind": "fault", **state.fault}, at)
            self._publish({"kind": "state", "state": kind, "message": kind}, at)
        elif kind == "zero":
            state.update_zero()
            self._publish({"kind": "zero", "zero": state.zero, "message": "zero taken"}, at)
            self._publish(state.setup(), at)
        elif kind == "zero_lost":
            state.zero = None
            self._warn("the zero is no longer valid: take a new one", at)
            self._publish(state.setup(), at)
        elif kind == "lease_lapsed":
            state.lapse = LAPSES["law_failed" if cause == "law" and value == -math.inf else cause]
            if run and not run.ended:
                run.reason = run.reason or state.lapse
            self._warn(f"{state.lapse}, so the daemon ramps down", at)
        elif run and kind == "wave_start":
            self._start_experiment(run, at)
        elif run and kind == "wave_end":
            self._end_experiment(run, at, cause)

    def _start_experiment(self, run: ExperimentRun, at: float) -> None:
        run.started_at, run.counters = at, self._counters()
        run.recorders = run.recorders or list(self._stream.recorders.values())
        self._state.units = self._state.bench.units(run.experiment.excite)
        self._stream.set_units(self._state.units)
        event = {"kind": "experiment_start", "message": f"{run.name} started"}
        event |= {"experiment": run.name}
        details = {"take": run.number, "definition": run.experiment.model_dump()}
        details |= {"law": run.law.name} if run.law else {}
        self._publish(event | details | {"units": self._state.units, "duration": run.duration}, at)

    def _end_experiment(self, run: ExperimentRun, at: float, reject_reason: str | None) -> None:
        run.outcome = reject_reason or ("stopped" if run.reason else "done")
        if reject_reason == "fault" and self._state.fault:
            run.reason = "{message}. Remedy: {remedy}".format_map(self._state.fault)
        elif reject_reason:
            run.reason = run.reason or "it was told to stop"
        before, after = run.counters, self._counters()
        pairs = zip(before["latency_counts"], after["latency_counts"], strict=True)
        timing = after | {"late": run.late, "lost": run.lost}
        timing |= {"bad_frames": after["bad_frames"] - before["bad_frames"]}
        timing |= {"latency_counts": [now - then for then, now in pairs]}
        message = f"{run.name} ended early" if run.reason else f"{run.name} is done"
        event = {"kind": "experiment_end", "message": message, "experiment": run.name}
        details = {"take": run.number, "outcome": run.outcome, "reason": run.reason}
        self._publish(event | details | {"timing": timing}, at)
        if run.late > LATE_SHARE_TO_WARN * run.duration * self._state.bench.device.rate:
            remedy = EXPLANATIONS["lateness"].remedy
            self.post("warning", f"{run.late} commands of {run.name} were late: {remedy}")
        run.ended = True
        self.poll_faster()  # for the recorder's confirmation

    def _counters(self) -> dict[str, Any]:
        edges, counts = self._loop.latency
        bad_frames = self._state.connection.bad_frames
        return {"bad_frames": bad_frames, "latency_edges": edges, "latency_counts": counts}

    def _check_recorders(self) -> None:
        state, run, stream = self._state, self._state.experiment_run, self._stream
        rate = state.bench.device.rate
        for name, recorder in list(stream.recorders.items()):
            if not recorder.is_active:
                del stream.recorders[name]
            if recorder.failure:
                self.post("warning", f"a recorder failed: {recorder.failure}")
        state.recorders = len(stream.recorders)
        row_limit = None
        if run and run.ended:
            run.update_recording()
        elif run:
            run.recorders = run.recorders or list(stream.recorders.values())
            problem = run.recorder_problem(stream.rows_sent, rate)
            if problem and state.records and not run.reason:
                run.reason = problem
                self._tick.stop()
            if run.active_recorders:
                written = min(recorder.rows for recorder in run.active_recorders)
                row_limit = written + round(LOCKSTEP_LEAD * rate)
        self._loop.allow_rows(row_limit)
