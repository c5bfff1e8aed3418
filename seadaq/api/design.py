"""`check` and `tune`, which the commands of those names call."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seadaq.analysis.design import to_control
from seadaq.analysis.design.check import (
    BARE_LOOP,
    FIXTURES,
    BenchCheck,
    Loop,
    check_bench,
    every_loop,
    nominal_loop,
)
from seadaq.analysis.design.forecast import InitialState
from seadaq.analysis.design.loop_model import named_controller
from seadaq.analysis.design.precheck import check_arming, problems_of
from seadaq.analysis.design.predict import Prediction, predict_experiment
from seadaq.analysis.design.tune import Tuning, tune_bench
from seadaq.api.result import Result, ResultTable
from seadaq.atomic_write import kept_note, write_file
from seadaq.bench.editing import with_table
from seadaq.bench.loading import BenchFile
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller
from seadaq.daemon.waveforms import table_and_warnings
from seadaq.errors import InputError
from seadaq.files.bench import read_bench_file
from seadaq.views.text import check as text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BenchOrPath = Bench | str | os.PathLike[str]


class _Loops:
    bench: Bench

    def to_control(
        self,
        controller: str | None = None,
        fixture: str = "locked",
        *,
        closed: bool = False,
        discrete: bool = False,
    ) -> Any:
        """The nominal loop, with its sampling and delay, as python-control's `StateSpace`.

        Parameters
        ----------
        controller : str, optional
            A name in `[controllers]`. The default is the torque loop alone.
        fixture : {"locked", "free"}
        closed : bool
            The closed loop from the requested torque to the spring's, for `control.bandwidth`.
            Otherwise it is the open loop at the motor's torque, for `control.margin`.
        discrete : bool
            The exact discrete system. Otherwise it is its bilinear transform, which has the same
            margins and bandwidth.
        """
        loop = nominal_loop(self.bench, *self._chosen(controller, fixture))
        if closed:
            return to_control.closed_loop(loop, discrete=discrete)
        return to_control.open_loops(loop, discrete=discrete)[0]

    def cases_to_control(
        self, controller: str | None = None, fixture: str = "locked", *, discrete: bool = False
    ) -> list[Any]:
        """The open loop in each of the cases that the worst margins are taken over."""
        loops: list[Loop] = every_loop(self.bench, *self._chosen(controller, fixture))
        return [each for loop in loops for each in to_control.open_loops(loop, discrete=discrete)]

    def _chosen(self, controller: str | None, fixture: str) -> tuple[Controller, str]:
        if fixture not in FIXTURES:
            raise InputError(f"the fixture is {' or '.join(FIXTURES)}, not '{fixture}'")
        if controller not in (None, BARE_LOOP):
            return named_controller(self.bench, controller), fixture
        if self.bench.torque_loop is None:
            raise InputError("the bench has no torque loop", "name one of its controllers")
        return Controller(), fixture


@dataclass(frozen=True, repr=False, kw_only=True)
class CheckResult(Result, _Loops, BenchCheck):
    """`stable`, `passive`, `bandwidths`, and for each of `controllers` its margins.

    `experiments` has each one's predicted peaks, and `refused` what the daemon would refuse.
    """

    bench: Bench
    experiments: dict[str, Prediction | None]
    refused: tuple[str, ...]
    remarks: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        found = asdict(
            BenchCheck(**{each.name: getattr(self, each.name) for each in fields(BenchCheck)})
        )
        predicted = {name: each and asdict(each) for name, each in self.experiments.items()}
        return found | {"experiments": predicted, "refused": self.refused}

    def __str__(self) -> str:
        units, parts = self.bench.units(), list(self.remarks)
        parts += [text.describe_controller(each, units) for each in self.controllers.values()]
        if self.bandwidths:
            parts.append(": ".join(text.bandwidth_row(self.bandwidths, units["spring_torque"])))
        if known := {name: each for name, each in self.experiments.items() if each is not None}:
            parts.append(text.describe_experiments(known, units))
        new = [each for each in self.refused if each not in "".join(parts)]
        return "\n\n".join([*parts, *(f"refused without --force: {each}" for each in new)])

    def _table(self) -> ResultTable:
        rows = [
            (name, *row)
            for name, each in self.controllers.items()
            for row in text.margin_rows(each)
        ]
        return ResultTable(rows, ("controller", *text.MARGIN_HEADER))

    def _summary(self) -> str:
        state = {True: "stable", False: "unstable", None: "stability unknown"}[self.stable]
        return f"{state}, {len(self.controllers)} controller(s), {len(self.refused)} refused"

    def _draw(self) -> "Figure":
        from seadaq.views.plots.motion import plot_design

        checks = self.controllers.items()
        curves = {name: each.impedance.curve for name, each in checks if each.impedance}
        regions = {name: each.stable_region for name, each in checks if each.stable_region}
        if not curves:
            raise InputError("--plot needs a model, and a controller that is stable")
        return plot_design(curves, regions, self.bench.units())


@dataclass(frozen=True, repr=False, kw_only=True)
class TuningResult(Result, _Loops, Tuning):
    """The `gains`, the `bench` with them, and what the model predicts for it."""

    bench: Bench
    written: Path | None = None
    kept: Path | None = None
    """The new name of the bench file as it was."""

    @property
    def gains(self) -> dict[str, float]:
        """The keys of `[torque_loop]`."""
        return self.torque_loop.gains()

    def as_json(self) -> dict[str, Any]:
        figures = {each.name: getattr(self, each.name) for each in fields(Tuning)}
        bandwidths = [asdict(each) for each in self.bandwidths]
        figures |= {"torque_loop": self.gains, "kept": self.kept, "bandwidths": bandwidths}
        return figures | bandwidths[0]

    def __str__(self) -> str:
        rows = text.tuning_rows(self, self.bench.units()["spring_torque"])
        lines = [with_table("", "torque_loop", self.gains).strip(), ""]
        lines += [f"# {label}: {value}" for label, value in rows]
        if self.written is None:
            return "\n".join([*lines, "# --write puts this into the bench file"])
        return "\n".join(
            [*lines, f"# written to {self.written}{kept_note(self.written, self.kept)}"]
        )

    def _table(self) -> ResultTable:
        rows = text.tuning_rows(self, self.bench.units()["spring_torque"])
        return ResultTable([*rows, *((key, f"{gain:g}") for key, gain in self.gains.items())])

    def _summary(self) -> str:
        return " ".join(self._table().rows[0])

    def _draw(self) -> "Figure":
        from seadaq.views.plots.model import plot_closed_loop

        return plot_closed_loop(*nominal_loop(self.bench, Controller(), "locked"))


def check(bench: BenchOrPath) -> CheckResult:
    """Predict each controller's stability and margins, and each experiment's peaks.

    Parameters
    ----------
    bench : Bench or path

    Returns
    -------
    CheckResult
        Its `plot()` draws the output impedances, and its `to_control()` gives the loops.

    Raises
    ------
    InputError
        If the bench file is invalid.
    """
    file = _file_of(bench)
    checked, remarks = file.bench, [f"{file.path} is valid"] * bool(file.text)
    if checked.awaits_tuning and checked.actuator.has_model:
        checked = checked.model_copy(update={"torque_loop": tune_bench(checked).torque_loop})
        remarks.append("torque_loop.tune is on, so this is with gains tuned from the present model")
    found, predictions = check_bench(checked), {}
    warnings = list(found.warnings)
    for name, experiment in checked.experiments.items():
        table, about_table = table_and_warnings(experiment, file)
        predictions[name] = predict_experiment(checked, f"experiment '{name}'", experiment, table)
        warnings += about_table
    problems = [each for one in predictions.values() if one for each in problems_of(one)]
    for name in checked.controllers if checked.actuator.has_model else ():
        problems += check_arming(checked, name, InitialState())
    return CheckResult._of(
        found,
        [*warnings, *(each.text for each in problems)],
        bench=checked,
        experiments=predictions,
        refused=tuple(each.text for each in problems if each.refuses),
        remarks=tuple(remarks),
    )


def tune(
    bench: BenchOrPath,
    *,
    bandwidth: float | None = None,
    peak_sensitivity: float = 2.0,
    overshoot: float = 0.1,
    amplitudes: Sequence[float] = (),
    write: bool = False,
) -> TuningResult:
    """Design the torque loop from the model, with the bench's controllers in the loop.

    Parameters
    ----------
    bench : Bench or path
        Best with its calibration.
    bandwidth : float, optional
        Of the linear loop, in Hz. The default is the highest within the margins.
    peak_sensitivity, overshoot : float
        The largest that are allowed. The overshoot is a share of the step.
    amplitudes : sequence of float
        Torques at the output, at which to predict the bandwidth with friction and saturation.
    write : bool
        Put the gains into the bench file. Its earlier version is kept.

    Returns
    -------
    TuningResult

    Raises
    ------
    InputError, AnalysisError
        If the bench has no model, or if no gains meet the goals.
    """
    file = _file_of(bench)
    if write and not file.text:
        raise InputError("write=True needs the path of a bench file")
    tuning = tune_bench(
        file.bench,
        bandwidth_hz=bandwidth,
        peak_sensitivity=peak_sensitivity,
        overshoot=overshoot,
        amplitudes=amplitudes,
    )
    tuned = file.bench.model_copy(update={"torque_loop": tuning.torque_loop})
    if not write:
        return TuningResult._of(tuning, bench=tuned)
    kept = write_file(file.path, with_table(file.text, "torque_loop", tuning.torque_loop.gains()))
    return TuningResult._of(tuning, bench=tuned, written=file.path, kept=kept)


def _file_of(bench: BenchOrPath) -> BenchFile:
    """The waveform files of a bench without a file are found from the working directory."""
    return (
        BenchFile(bench, Path("bench"), "") if isinstance(bench, Bench) else read_bench_file(bench)
    )
