"""Runs one experiment after another on a daemon in this process, each from disarmed to disarmed."""

import sys
import termios
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from seadaq.bench.schema import Bench
from seadaq.bench.signals import ROW
from seadaq.bench.tables.experiments import Experiment
from seadaq.bench.validation import validate_bench
from seadaq.daemon.daemon import Daemon
from seadaq.daemon.experiment_run import ExperimentRun
from seadaq.daemon.operations import Call
from seadaq.errors import DaemonError, DeviceError
from seadaq.files.recording.load import Recording, load_recording
from seadaq.sim.simulator import Simulator

_FIXTURE_INSTRUCTIONS = {
    "free": "Let the load turn freely, and stand clear.",
    "locked": "Lock the load, and stand clear.",
    "moved": "Free the load, and be ready to move it back and forth once the experiment starts.",
}


class Session:
    """A sequence of experiments. After a fault, or a stop from outside, no further one starts.

    The `daemon` must be `scripted`. If it has no recorder, the recordings exist only in memory.
    `confirm` asks the operator before the zero and each change of fixture, unless a `simulator`
    sets the fixture. `yes`, `reset` and `force` are the options of `seadaq run`. Turn `precheck`
    off only while the model and the encoders' signs are unverified: the loop's guards stay active.
    """

    def __init__(
        self,
        daemon: Daemon,
        confirm: Callable[[str], bool] = lambda _: False,
        simulator: Simulator | None = None,
        *,
        yes: bool = False,
        reset: bool = False,
        force: bool = False,
        precheck: bool = True,
    ) -> None:
        self._daemon, self._state, self._operations = daemon, daemon.state, daemon.operations
        self._confirm, self._simulator, self._yes, self._reset = confirm, simulator, yes, reset
        self._call = Call(stops_seen=0, force=force, precheck=precheck)
        self._previous: Experiment | None = None
        self._stayed_armed = False
        self.next_step: tuple[str, str] | None = None
        """What a question calls the next experiment, and how to start there without a terminal."""
        self.runs: list[ExperimentRun] = []
        """Each experiment that has started, also one that ended early."""
        if (fault := self._state.connection.saved_state.fault) and not reset:
            raise _fault_error(self._state.explain(fault))

    @property
    def bench(self) -> Bench:
        """With the changes that `set` has made."""
        return self._state.bench

    @property
    def fault_cause(self) -> str | None:
        return self._state.fault["cause"] if self._state.fault else None

    def run(
        self,
        experiment: Experiment,
        name: str = "",
        *,
        stay_armed: bool = False,
        check: bool = True,
    ) -> Recording:
        """Set the fixture, zero if needed, settle, cool, arm, play and disarm.

        `experiment` need not be in the bench file. `name` names its file, and is by default its
        kind. With `stay_armed`, the next one starts at once and must have the same fixture. If the
        experiment ends early this raises, or with `check=False` returns the rows up to then.
        """
        run = self.record(experiment, name or experiment.kind, stay_armed=stay_armed, check=check)
        if run.rows is None:
            if run.recording is None:
                raise run.failure()
            return load_recording(run.recording)
        return Recording(
            path=Path(run.name),
            rows=np.frombuffer(run.rows, ROW),
            units=self._state.units,
            events=tuple(run.events),
            setup=self._state.setup(),
            started=run.events[0]["host_time"],
            experiment_name=run.name,
            outcome=run.outcome,
            lost=run.lost,
            warnings=(),
        )

    def record(
        self, experiment: Experiment, name: str, *, stay_armed: bool = False, check: bool = True
    ) -> ExperimentRun:
        """`run` without loading the recording, which may be too large for that."""
        try:
            validate_bench(dict(self.bench) | {"experiments": {name: experiment}}, "the experiment")
            if not self._stayed_armed:
                self._prepare(name, experiment)
            elif self._previous and experiment.fixture != self._previous.fixture:
                raise DaemonError(f"{name} needs another fixture, and the motor is still armed")
            elif experiment.controller != self._state.controller:
                self._operations.arm(self._call, experiment.controller, experiment.fixture)
            run = self._operations.run(
                self._call,
                name,
                experiment,
                is_from_file=name in self.bench.experiments,
                settle=not self._stayed_armed,
                keep_rows=not self._state.records,
            )
        except BaseException as error:
            self._disarm(now=isinstance(error, KeyboardInterrupt))
            raise
        self.runs.append(run)
        self._stayed_armed = stay_armed
        if run.reason or not stay_armed:
            self._disarm()
        if run.reason and check:
            raise run.failure()
        if not run.reason and self._state.loop.tick.stops != self._call.stops_seen:
            raise DaemonError(f"the run was told to stop after {name}")
        return run

    def set(self, values: Mapping[str, Any], *, force: bool = False) -> None:
        """Change dotted keys of the bench, as `seadaq set` does."""
        self._operations.set(replace(self._call, force=force), values)

    def turn_precheck_on(self) -> None:
        self._call.precheck = True

    def disarm(self) -> None:
        """End a series of experiments that has stayed armed."""
        if self._stayed_armed:
            self._disarm()

    def _disarm(self, *, now: bool = False) -> None:
        """Every stop cancels the following operations, unless it is counted here as our own."""
        self._stayed_armed = False
        self._call.stops_seen += 1
        self._daemon.disarm(now=now)

    def _prepare(self, name: str, experiment: Experiment) -> None:
        if self._simulator is None:
            self._ask_for_fixture(name, experiment)
        else:
            if self._previous is not None:
                self._operations.settle(self._call)
            self._simulator.inject("fixture", fixture=experiment.fixture)
        # The operator is asked to unload the actuator only once, so there is only one zero.
        if self._previous is None:
            self._take_zero()
        self._previous = experiment
        if experiment.source != "none":
            if experiment.fixture != "moved":
                self._operations.settle(self._call)
            self._let_cool()
            self._operations.arm(self._call, experiment.controller, experiment.fixture)

    def _ask_for_fixture(self, name: str, experiment: Experiment) -> None:
        previous, fixture = self._previous, experiment.fixture
        if previous is None:
            if self._yes:
                return
        else:
            may_be_touched = previous.source != "motor" and experiment.source != "none"
            if fixture == previous.fixture and not may_be_touched:
                return
        text = _FIXTURE_INSTRUCTIONS[fixture]
        if experiment.source == "none":
            text = f"It stays off while you move or weight the load, which must be {fixture}."
        text += " The actuator must be still and unloaded, for the zero." * (previous is None)
        if sys.stdin.isatty():
            # Discard a `y` that was typed before the question.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        name, restart = self.next_step or (name, f"start another run at {name}")
        if not self._confirm(f"Next is {name}. The motor is off. {text} Go on?"):
            remedy = "pass --yes" if previous is None else restart
            raise DaemonError(
                f"the fixture '{fixture}' for {name} was not confirmed, so it did not run: "
                f"answer y, or with no terminal {remedy}"
            )

    def _take_zero(self) -> None:
        try:
            self._operations.zero(self._call)
        except DeviceError:
            if (fault := self._state.fault) is None:
                raise
            # This process has not armed yet, so a watchdog fault comes from an earlier one.
            if not (self._reset or fault["cause"] == "watchdog"):
                raise _fault_error(fault) from None
            try:
                self._daemon.clear_fault(self._call)
            except DeviceError:
                raise _fault_error(self._state.fault or fault, "cannot be cleared") from None
            self._operations.zero(self._call)

    def _let_cool(self) -> None:
        """Between experiments, so that each starts cold, as the first precheck assumes."""
        tick = self._state.loop.tick
        if self.runs and tick.heat > 0:
            seconds = tick.heat / self.bench.limits.cooling
            self._daemon.publisher.post("device", f"waiting {seconds:.2g} s for the motor to cool")
            while tick.heat > 0:
                self._operations.wait(self._call)


def _fault_error(fault: dict[str, Any], state: str = "is still latched") -> DeviceError:
    return DeviceError(
        f"the fault {fault['cause']} {state}, so nothing has moved: {fault['message']}. "
        f"Remedy: {fault['remedy']}; then run again with --reset"
    )
