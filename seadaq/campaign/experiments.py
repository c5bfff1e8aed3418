"""`seadaq run --do`: a zero, then each experiment in its fixture, from disarmed to disarmed."""

import sys
import termios
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seadaq.analysis.design.forecast import Start
from seadaq.analysis.design.precheck import check_experiment, check_waveform, enforce
from seadaq.bench.changes import experiment_for
from seadaq.bench.loading import BenchFile
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.campaign.rig import Options, Rig
from seadaq.campaign.self_tuning import tune_from
from seadaq.daemon.faults import explain
from seadaq.daemon.operations import Call
from seadaq.daemon.waveforms import table_and_warnings
from seadaq.errors import DaemonError, DeviceError, InputError, SeadaqError

_FIXTURE_REQUESTS = {
    "free": "Let the load turn freely, and stand clear.",
    "locked": "Lock the load, and stand clear.",
    "moved": "Free the load, and be ready to move it back and forth once the experiment starts.",
}


@dataclass(frozen=True)
class Plan:
    names: Sequence[str]
    scale: float = 1.0
    yes: bool = False
    force: bool = False


@dataclass
class Outcome:
    recordings: dict[str, Path] = field(default_factory=dict)
    finished: list[Path] = field(default_factory=list)
    """The recordings of the experiments that ran to their end."""
    warnings: list[str] = field(default_factory=list)
    failure: SeadaqError | None = None
    torque_loop: dict[str, float] | None = None
    """The gains, if the run tuned them."""


def chosen_experiments(bench: Bench, names: Sequence[str]) -> list[str]:
    if "all" in names and not bench.experiments:
        raise InputError("the bench file has no [experiments]: `seadaq init` writes examples")
    return [each for name in names for each in (bench.experiments if name == "all" else [name])]


def run_experiments(file: BenchFile, options: Options, plan: Plan) -> Outcome:
    """Raises if nothing has moved yet; afterwards a failure is part of the outcome."""
    for name in plan.names:
        experiment = experiment_for(file.bench, name, {}, plan.scale)
        table, _ = table_and_warnings(experiment, file)
        is_untuned = experiment.controller is not None and file.bench.awaits_tuning
        check = check_waveform if is_untuned else check_experiment
        enforce(check(file.bench, name, experiment, table, Start()), force=plan.force)
    outcome = Outcome()
    with Rig(file, options, scripted=True) as rig:
        if (options.out / "report.html").exists():
            rig.daemon.feed.post(
                "warning",
                f"{options.out} holds an earlier run, so a new calibration will come from the "
                "recordings of both. The earlier report and calibration get numbered names",
            )
        try:
            _Run(rig, plan, outcome).all()
        except SeadaqError as error:
            outcome.failure = error
        except KeyboardInterrupt:
            outcome.failure = DaemonError("interrupted")
        rig.check_health()
    outcome.warnings = rig.view.warnings
    return outcome


class _Run:
    def __init__(self, rig: Rig, plan: Plan, outcome: Outcome) -> None:
        self._rig, self._plan, self._outcome = rig, plan, outcome
        self._state, self._operations = rig.daemon.state, rig.daemon.operations
        self._call = Call(stops_seen=0, force=plan.force)
        self._last: Experiment | None = None

    def all(self) -> None:
        pilot = self._state.pilot
        if (fault := pilot.memory.fault) and not self._rig.options.reset:
            raise _standing(explain(*fault, self._state.bench, pilot.explain_code))
        for name in self._plan.names:
            experiment = self._state.bench.experiments[name]
            if experiment.controller is not None and self._state.bench.awaits_tuning:
                self._tune()
            self._prepare(name, experiment)
            if experiment.source != "none":
                self._operations.settle(self._call)
                self._let_cool()
                self._operations.arm(self._call, experiment.controller, experiment.fixture)
            take = self._operations.do(self._call, name, {}, self._plan.scale)
            if take.recording:
                path = self._outcome.recordings[name] = Path(take.recording)
                self._outcome.finished += [] if take.reason else [path]
            if take.reason:
                raise take.failure()
            # Our own stop is the only one that may not cancel what follows.
            self._rig.daemon.wind_down()
            self._call.stops_seen += 1
            if self._state.loop.tick.stops != self._call.stops_seen:
                raise DaemonError(f"the run was told to stop after {name}")

    def _let_cool(self) -> None:
        """The run was checked as if each of its experiments started cold."""
        tick, limits = self._state.loop.tick, self._state.bench.limits
        if self._outcome.recordings and tick.heat > 0:
            message = f"waiting {tick.heat / limits.cooling:.2g} s for the motor to cool"
            self._rig.daemon.feed.post("device", message)
            while tick.heat > 0:
                self._operations.settle(self._call)

    def _tune(self) -> None:
        tuning, tables = tune_from(self._outcome.finished, self._state.bench)
        # These values have just been measured, so they may be far from the earlier ones.
        self._operations.set(Call(self._call.stops_seen, force=True), tables)
        self._outcome.torque_loop = tables["torque_loop"]
        for warning in tuning.warnings:
            self._rig.daemon.feed.post("warning", warning)

    def _take_zero(self) -> None:
        try:
            self._operations.zero(self._call)
        except DeviceError:
            if (fault := self._state.fault) is None:
                raise
            # Nothing of ours has been armed yet, so this watchdog is a dead host's.
            if not (self._rig.options.reset or fault["cause"] == "watchdog"):
                raise _standing(fault) from None
            try:
                self._rig.daemon.clear_fault(self._call)
            except DeviceError:
                raise _standing(self._state.fault or fault, "cannot be cleared") from None
            self._operations.zero(self._call)

    def _prepare(self, name: str, experiment: Experiment) -> None:
        before, self._last = self._last, experiment
        if self._rig.simulator is None:
            self._confirm(name, experiment, before)
        else:
            if before is not None:
                self._operations.settle(self._call)
            self._rig.simulator.inject("fixture", fixture=experiment.fixture)
        # Only here was the operator asked for a zero. A later fault ends the run.
        if before is None:
            self._take_zero()

    def _confirm(self, name: str, experiment: Experiment, before: Experiment | None) -> None:
        is_first, fixture = before is None, experiment.fixture
        if before is None:
            if self._plan.yes:
                return
        elif fixture == before.fixture and not _may_be_touched(before, experiment):
            return
        request = _FIXTURE_REQUESTS[fixture]
        if experiment.source == "none":
            request = f"It stays off while you move or weight the load, which must be {fixture}."
        zeroing = " The actuator must be still and unloaded, for the zero." * is_first
        if sys.stdin.isatty():
            # A `y` that was typed before the question is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        if not self._rig.view.confirm(
            f"Next is {name}. The motor is off. {request}{zeroing} Go on?"
        ):
            remedy = "pass --yes" if is_first else f"start another run at {name}"
            raise DaemonError(
                f"the fixture '{fixture}' for {name} was not confirmed, so it did not run: "
                f"answer y, or with no terminal {remedy}"
            )


def _standing(fault: dict[str, Any], how: str = "stands") -> DeviceError:
    return DeviceError(
        f"the fault {fault['cause']} {how}, so nothing has moved: {fault['message']}. "
        f"Remedy: {fault['remedy']}; then run again with --reset"
    )


def _may_be_touched(before: Experiment, following: Experiment) -> bool:
    """Whether hands or weights may still be on the load when the motor starts."""
    return before.source != "motor" and following.source != "none"
