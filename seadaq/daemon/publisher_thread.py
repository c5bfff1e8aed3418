"""The publisher's thread: it turns the loop's rows and events into the stream, in their order."""

import contextlib
import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import Any

from seadaq.bench.signals import ROW
from seadaq.daemon import realtime
from seadaq.daemon.experiment_run import Take
from seadaq.daemon.faults import EXPLANATIONS, explain
from seadaq.daemon.memory import Fault
from seadaq.daemon.state import State
from seadaq.errors import DaemonError
from seadaq.loop.requests import LoopRequest
from seadaq.stream.publisher import Publisher

BATCH_TIME = 1 / 36
"""A frame of the live plot. Waking costs this thread far more than the rows do."""
STATUS_INTERVAL = 0.2
LATE_SHARE_TO_WARN = 0.01
LOCKSTEP_LEAD = 5.0
"""Seconds of the device's time that an experiment in lockstep may be ahead of its recorder."""
_HURRIED_TIME, _HURRIED_TURNS = 0.001, 10


class Feed:
    def __init__(self, state: State, publisher: Publisher) -> None:
        self._state, self._publisher = state, publisher
        self._loop, self._tick = state.loop, state.loop.tick
        self._posts: deque[dict[str, Any]] = deque()
        self._events: deque[tuple[Any, ...]] = deque()
        self._orders: dict[int, Future[str | None]] = {}
        self._orders_lock = threading.Lock()
        self._asleep = threading.Lock()  # releasing it wakes the thread
        self._hurried = 0
        self._mishaps = deque([0, 0, 0], maxlen=3)
        self._is_ending = False
        self._standing_fault: Fault | None = None
        self.notices: deque[dict[str, Any]] = deque(maxlen=1000)
        """The events again, for whoever shows them to the user."""

    def submit(self, order: LoopRequest, stops_seen: int) -> Future[str | None]:
        """The result is None when the order is done, and otherwise the loop's refusal."""
        with self._orders_lock:
            try:
                number = self._tick.submit(order, stops_seen)
            except BufferError as error:
                raise DaemonError("the loop is not taking orders: wait for the device") from error
            result = self._orders[number] = Future[str | None]()
        self.hurry()
        return result

    def post(self, kind: str, message: str = "", **fields: Any) -> None:
        """Publish an event from any thread. A `setup` is filled in when its turn comes."""
        self._posts.append({"kind": kind, "message": message, **fields})
        self._wake()

    def hurry(self) -> None:
        """Most orders take a tick, and whoever waits should not wait for a whole batch."""
        self._hurried = _HURRIED_TURNS
        self._wake()

    def end(self) -> None:
        self._is_ending = True
        self._wake()

    def run(self) -> None:
        realtime.give_way()
        status_due, self._standing_fault = 0.0, self._state.pilot.memory.fault
        while True:
            is_last = self._is_ending
            self._pass_on()
            self._remember()
            self._publisher.serve(0)
            self._watch_recorders()
            if is_last or time.monotonic() >= status_due:
                status_due = time.monotonic() + STATUS_INTERVAL
                self._publisher.send_status(self._state.status())
            if is_last:
                return
            self._hurried = max(self._hurried - 1, 0)
            self._asleep.acquire(timeout=_HURRIED_TIME if self._hurried else BATCH_TIME)

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # already woken
            self._asleep.release()

    def _pass_on(self) -> None:
        # Rows first: every event before the last of them is then sure to be there.
        rows = self._loop.take_rows()
        self._events += self._tick.take_events()
        # Rows are searched only when a counter has moved, which it does just before its row comes.
        self._mishaps.append(self._loop.late + self._loop.lost + self._loop.beyond_range)
        has_mishaps = self._mishaps[0] != self._mishaps[-1]
        while self._posts:
            post = self._posts.popleft()
            self._publish(self._state.setup() if post["kind"] == "setup" else post)
        while self._events:
            before = max(self._events[0][2] - self._publisher.rows_sent, 0) * ROW.itemsize
            if before > len(rows):
                break
            self._send_rows(rows[:before], has_mishaps)
            rows = rows[before:]
            self._translate(*self._events.popleft())
        self._send_rows(rows, has_mishaps)

    def _remember(self) -> None:
        state, memory = self._state, self._state.pilot.memory
        torque = state.signals.get("torque_applied", 0.0) if state.state == "armed" else 0.0
        memory.keep_heat(state.bench, self._tick.heat, torque)
        if self._standing_fault:  # the device may have been connected anew
            memory.keep_fault(self._standing_fault)
        while memory.warnings:
            self._publish({"kind": "warning", "message": memory.warnings.pop(0)})

    def _remember_fault(self, fault: Fault | None) -> None:
        """Before any client can see the new state."""
        # A watchdog that ran out while we were disarmed is a dead host's. The device keeps that.
        if fault is None or fault[0] != "watchdog" or self._state.state == "armed":
            self._standing_fault = fault
        self._state.pilot.memory.keep_fault(self._standing_fault)

    def _send_rows(self, rows: bytes, has_mishaps: bool) -> None:
        if not rows:
            return
        self._publisher.send_rows(rows)
        self._state.last_row = rows[-ROW.itemsize :]
        if has_mishaps and (take := self._state.take) and take.is_running:
            take.count(rows)

    def _publish(self, event: dict[str, Any], at: float | None = None) -> None:
        event |= {"time": at or self._state.signals.get("time", 0.0), "host_time": time.time()}
        self._publisher.send_event(event)
        self.notices.append(event)

    def _translate(
        self, kind: str, number: int, _: int, at: float, cause: str, value: float, limit: float
    ) -> None:
        state, take = self._state, self._state.take
        if kind in ("done", "refused"):
            with self._orders_lock:
                self._orders.pop(number).set_result(cause)
        elif kind in ("armed", "disarmed", "fault"):
            self._remember_fault((cause, value, limit) if kind == "fault" else None)
            state.fault = None
            if kind == "fault":
                state.fault = explain(cause, value, limit, state.bench, state.pilot.explain_code)
            state.state = kind
            if state.fault:
                self._publish({"kind": "fault", **state.fault}, at)
            self._publish({"kind": "state", "state": kind, "message": kind}, at)
        elif kind == "zero":
            state.note_zero()
            self._publish({"kind": "zero", "zero": state.zero, "message": "zero taken"}, at)
            self._publish(state.setup(), at)
        elif kind == "zero_lost":
            state.zero = None
            self._publish({"kind": "warning", "message": "the zero is void: take a new one"}, at)
            self._publish(state.setup(), at)
        elif kind == "lease_lapsed":
            message = "no set-point came within its lease, so the daemon ramps down"
            self._publish({"kind": "warning", "message": message}, at)
        elif take and kind == "wave_start":
            self._start_take(take, at)
        elif take and kind == "wave_end":
            self._end_take(take, at, cause)

    def _start_take(self, take: Take, at: float) -> None:
        take.started_at, take.counters = at, self._counters()
        take.recorders = take.recorders or list(self._publisher.recorders.values())
        self._publisher.units = self._state.units = self._state.bench.units(take.experiment.excite)
        event = {"kind": "experiment_start", "message": f"{take.name} started"}
        event |= {"experiment": take.name}
        details = {"take": take.number, "definition": take.experiment.model_dump()}
        self._publish(event | details | {"units": self._state.units, "duration": take.duration}, at)

    def _end_take(self, take: Take, at: float, refusal: str | None) -> None:
        take.outcome = refusal or ("stopped" if take.reason else "done")
        if refusal == "fault" and self._state.fault:
            take.reason = "{message}. Remedy: {remedy}".format_map(self._state.fault)
        elif refusal:
            take.reason = take.reason or "it was told to stop"
        before, after = take.counters, self._counters()
        pairs = zip(before["latency_counts"], after["latency_counts"], strict=True)
        timing = after | {"late": take.late, "lost": take.lost}
        timing |= {"bad_frames": after["bad_frames"] - before["bad_frames"]}
        timing |= {"latency_counts": [now - then for then, now in pairs]}
        message = f"{take.name} ended early" if take.reason else f"{take.name} is done"
        event = {"kind": "experiment_end", "message": message, "experiment": take.name}
        details = {"take": take.number, "outcome": take.outcome, "reason": take.reason}
        self._publish(event | details | {"timing": timing}, at)
        if take.late > LATE_SHARE_TO_WARN * take.duration * self._state.bench.device.rate:
            remedy = EXPLANATIONS["lateness"].remedy
            self.post("warning", f"{take.late} commands of {take.name} were late: {remedy}")
        take.ended = True

    def _counters(self) -> dict[str, Any]:
        edges, counts = self._loop.latency
        bad_frames = self._state.pilot.bad_frames
        return {"bad_frames": bad_frames, "latency_edges": edges, "latency_counts": counts}

    def _watch_recorders(self) -> None:
        state, take, publisher = self._state, self._state.take, self._publisher
        rate = state.bench.device.rate
        for name, recorder in list(publisher.recorders.items()):
            if recorder.failure or recorder.left:
                publisher.forget(name)
            if recorder.failure:
                self.post("warning", f"a recorder failed: {recorder.failure}")
        state.recorders = len(publisher.recorders)
        allowance = None
        if take and take.ended:
            take.look_for_recording()
        elif take:
            if not take.recorders:
                take.recorders = list(publisher.recorders.values())
            if not take.reason and (trouble := take.recorder_trouble(publisher.rows_sent, rate)):
                take.reason = trouble
                self._tick.stop()
            if take.remaining:
                allowance = min(each.rows for each in take.remaining) + round(LOCKSTEP_LEAD * rate)
        self._loop.allow_rows(allowance)
