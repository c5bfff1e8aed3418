"""The commands that a daemon obeys. Each blocks until the loop has done it, or raises."""

import contextlib
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from dataclasses import dataclass, field
from typing import Any

from seadaq.analysis.design import precheck
from seadaq.analysis.design.forecast import Start
from seadaq.analysis.design.precheck import Objection
from seadaq.analysis.design.precheck_change import Situation, check_change
from seadaq.bench.changes import changed, experiment_for
from seadaq.bench.tables.experiments import Excite, Experiment, Fixture
from seadaq.daemon.edits import EditWatcher
from seadaq.daemon.experiment_run import MAX_RECORDER_LAG, Take
from seadaq.daemon.publisher_thread import Feed
from seadaq.daemon.state import State
from seadaq.daemon.threads import Threads
from seadaq.daemon.waveforms import table_and_warnings
from seadaq.errors import DaemonError, DeviceError, InputError, SeadaqError
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.model.sampled import Matrix

RECORDER_PATIENCE = 15.0
MAX_LEASE = 5.0
_HELD_SHARE = 0.02
"""Of the full torque. Only a load that is held can keep more than this in the spring."""
_POLL = 0.02
_HANDOVER_PATIENCE = 2.0
_REFUSALS = {
    "stopped": "a stop came first",
    "busy": "the daemon is busy with another command: wait for it, or run `seadaq stop`",
    "armed": "the motor is armed: run `seadaq stop` first",
    "disarmed": "the motor is not armed: run `seadaq arm` first",
    "no_zero": "there is no zero: with the actuator still and unloaded, run `seadaq zero`",
    "leased": "a client is streaming set-points: wait for it, or run `seadaq stop`",
    "moving": "the actuator does not come to rest: hold it still, check the encoders' noise, and "
    "if a controller keeps it moving, lower the gains",
    "loaded": "the spring is loaded, and a zero now would hide that torque from the controller and "
    "the limits: take the load off, and turn the joint until friction lets the spring go. If it is "
    "unloaded, and an encoder has slipped, add --force",
    "outside_travel": "the load is outside limits.travel, and a zero here would move those limits "
    "towards the hard stop: move the load back, or add --force",
}

Staging = Callable[[Experiment], contextlib.AbstractContextManager[object]]
"""Entered around each experiment's waveform, by whoever can set its fixture."""


@dataclass
class Call:
    """One caller's work, which any stop after its arrival cancels."""

    stops_seen: int
    force: bool = False
    warnings: list[str] = field(default_factory=list)


class Operations:
    def __init__(
        self, state: State, feed: Feed, threads: Threads, staging: Staging, *, records: bool
    ) -> None:
        self._state, self._feed, self._threads = state, feed, threads
        self._staging, self._records = staging, records
        self._job = threading.Lock()
        self._holder = Call(stops_seen=0)
        self._settings = threading.Lock()
        self._takes = itertools.count(1)
        self._edits = EditWatcher(state.file)
        self._excite: Excite = "motor_torque"
        self._playing: tuple[Experiment, Matrix | None, Start] | None = None
        self._armed_by_force = False

    def zero(self, call: Call) -> None:
        with self._alone(call):
            self._obey(call, LoopRequest.zero(call.force))

    def settle(self, call: Call) -> None:
        with self._alone(call):
            self._obey(call, LoopRequest.settle())

    def reset(self, call: Call) -> None:
        with self._alone(call):
            if not self._state.pilot.connected:
                trouble = self._state.pilot.trouble or "the daemon is reconnecting"
                raise DeviceError(f"the device is not connected: {trouble}")
            self._obey(call, LoopRequest.reset())

    def arm(
        self, call: Call, controller: str | None = None, fixture: Fixture | None = None
    ) -> None:
        """While armed already, fade to the other controller. `fixture` is given if it is known."""
        state = self._state
        with self._alone(call), self._settings:
            self._check_ready(needs=None)
            objections = self._edits.check(state.bench, controller)
            objections += precheck.check_arming(state.bench, controller, self._start(), fixture)
            if state.state != "armed":
                objections += precheck.check_limp_spring(state.bench, state.signals)
            self._enforce(call, objections)
            self._engage(call, controller, arming=state.state != "armed")
            self._armed_by_force = call.force

    def set(self, call: Call, values: Mapping[str, Any]) -> None:
        state = self._state
        with self._settings:
            bench = changed(state.bench, values)
            if bench.limits.temperature is not None and not state.pilot.device["temperature"]:
                raise InputError("limits.temperature cannot be set: the device reports none")
            engaged = state.controller if state.state == "armed" else None
            situation = self._situation() if state.state == "armed" else None
            self._enforce(call, check_change(state.bench, bench, situation))
            self._obey(call, LoopRequest.change(bench, engaged))
            state.bench = bench
            listed = ", ".join(
                key if isinstance(value, dict) else f"{key} = {value}"
                for key, value in values.items()
            )
            self._feed.post("set", f"set {listed}", values=dict(values))
            self._feed.post("setup")

    def set_point(self, call: Call, excite: Excite, value: float, lease: float) -> None:
        if not (math.isfinite(value) and 0 < lease <= MAX_LEASE):
            raise InputError(f"a set-point needs a finite value and a lease up to {MAX_LEASE:g} s")
        engaged = self._state.bench.controllers.get(self._state.controller or "")
        if excite == "rest_angle" and not (engaged and engaged.springs):
            raise InputError("a rest angle needs a controller with a spring: arm one")
        with self._alone(call):
            state = self._state
            if state.state == "armed" and not self._armed_by_force:
                anchor = state.loop.tick.anchors[1]
                self._enforce(
                    call,
                    precheck.check_set_point(state.bench, state.controller, excite, value, anchor),
                )
            self._obey(call, LoopRequest.set_point(excite, value, lease))
            self._excite = excite

    def do(self, call: Call, name: str, keys: Mapping[str, Any], scale: float) -> Take:
        """Run an experiment; the take tells how it ended. Raises only if it never began."""
        state = self._state
        with self._alone(call):
            experiment = experiment_for(state.bench, name, keys, scale)
            table, warnings = table_and_warnings(experiment, state.file)
            excitation = Excitation(experiment, state.bench.device.rate, table)
            self._check_ready(needs="disarmed" if experiment.source == "none" else "armed")
            self._await_recorder(call)
            before = state.controller
            switches = experiment.source != "none" and experiment.controller != before
            with self._settings:
                start = self._start(keeps_anchors=not switches)
                objections = self._edits.check(
                    state.bench, experiment.controller, "" if "kind" in keys else name
                )
                objections += precheck.check_experiment(state.bench, name, experiment, table, start)
                if switches:
                    objections += precheck.check_stability(state.bench, before)  # it comes back
                self._enforce(call, objections)
                self._warn(call, warnings)
                if switches:
                    self._engage(call, experiment.controller, arming=False)
                self._excite, self._playing = experiment.excite, (experiment, table, start)
            try:
                if experiment.source == "motor":
                    self._obey(call, LoopRequest.settle())
                take = Take(name, next(self._takes), experiment, excitation.duration, self._records)
                self._play(call, take, LoopRequest.play(excitation, experiment))
                self._warn(call, take.warnings(state.bench))
            finally:
                self._playing = None
                if switches:
                    self._go_back(call, before, experiment.fixture)
            return take

    def _go_back(self, call: Call, controller: str | None, fixture: Fixture) -> None:
        """However an experiment ends, its controller does not stay engaged."""
        state = self._state
        if state.state != "armed" or self._is_cancelled(call):
            return
        try:
            with self._settings:
                objections = precheck.check_arming(state.bench, controller, self._start(), fixture)
                self._enforce(call, objections)
                self._engage(call, controller, arming=False)
        except SeadaqError as error:
            if not self._is_cancelled(call):
                state.loop.tick.stop()
            self._warn(call, [f"the daemon disarms, and does not go back: {error}"])

    def _start(self, *, keeps_anchors: bool = False) -> Start:
        tick = self._state.loop.tick
        load_angle = self._state.signals.get("load_angle", 0.0)
        return Start(load_angle, tick.heat, tick.anchors if keeps_anchors else None)

    def _situation(self) -> Situation:
        state, playing = self._state, self._playing
        signals = state.signals
        is_held = abs(signals["spring_torque"]) > _HELD_SHARE * state.bench.full_torque
        return Situation(
            precheck.hold(state.controller, self._excite, signals["excitation"]),
            self._start(keeps_anchors=True),
            fixture="locked" if is_held else None,
            disturbance=state.loop.tick.disturbance,
            playing=playing,
        )

    def _enforce(self, call: Call, objections: list[Objection]) -> None:
        self._warn(call, precheck.enforce(objections, force=call.force))

    def _is_cancelled(self, call: Call) -> bool:
        return self._state.loop.tick.stops != call.stops_seen

    def _check_ready(self, needs: str | None) -> None:
        state = self._state
        if state.state == "fault":
            raise self._refusal("fault")
        if needs not in (None, state.state):
            raise self._refusal(state.state)
        if state.zero is None:
            raise self._refusal("no_zero")

    def _await_recorder(self, call: Call) -> None:
        deadline = time.monotonic() + RECORDER_PATIENCE
        while self._records and not self._state.recorders:
            if self._is_cancelled(call):
                raise self._refusal("stopped")
            if time.monotonic() > deadline:
                raise DaemonError(
                    f"no recorder has registered within {RECORDER_PATIENCE:g} s: start "
                    "`seadaq record`, or run the daemon with --recorder none"
                )
            self._pause()

    def _play(self, call: Call, take: Take, order: LoopRequest) -> None:
        self._state.take = take
        try:
            with self._staging(take.experiment):
                self._obey(call, order)
        except (DaemonError, DeviceError):
            if take.started_at is None:
                raise
        finally:
            deadline = time.monotonic() + MAX_RECORDER_LAG
            while take.ended and not take.saved.wait(_POLL) and time.monotonic() < deadline:
                pass
            self._state.take = None
        if self._records and take.recording is None and take.reason is None:
            take.outcome, take.reason = "stopped", "its recorder did not confirm the recording"

    def _engage(self, call: Call, controller: str | None, *, arming: bool) -> None:
        """The caller holds `_settings`, so that the bench stays the one that it has checked."""
        state = self._state
        before, state.controller = state.controller, controller
        try:
            self._obey(
                call, (LoopRequest.arm if arming else LoopRequest.engage)(state.bench, controller)
            )
        except DaemonError:
            state.controller = before
            raise

    def _obey(self, call: Call, order: LoopRequest) -> None:
        result = self._feed.submit(order, call.stops_seen)
        while not wait([result], 50 * _POLL).done:
            self._pause(0)
        if refusal := result.result():
            raise self._refusal(refusal)

    def _pause(self, seconds: float = _POLL) -> None:
        if self._threads.crash:
            raise DaemonError(f"the daemon has failed: {self._threads.crash!r}")
        time.sleep(seconds)

    def _refusal(self, cause: str) -> DaemonError | DeviceError:
        if cause == "fault" and (fault := self._state.fault):
            return DeviceError(
                "fault: {message}. Remedy: {remedy}; then `seadaq reset`".format(**fault)
            )
        return DaemonError(_REFUSALS.get(cause, "a fault is latched: run `seadaq reset`"))

    def _warn(self, call: Call, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in call.warnings:
                call.warnings.append(warning)
                self._feed.post("warning", warning)

    @contextlib.contextmanager
    def _alone(self, call: Call) -> Iterator[None]:
        # `stop` returns before the experiment that it ended has its recording.
        patience = _HANDOVER_PATIENCE if self._is_cancelled(self._holder) else 0
        if not self._job.acquire(timeout=patience):
            raise self._refusal("busy")
        self._holder = call
        try:
            yield
        finally:
            self._job.release()
