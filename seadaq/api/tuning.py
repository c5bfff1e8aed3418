"""`tune`, which `seadaq tune` calls."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seadaq.analysis.design.check import nominal_loop
from seadaq.analysis.design.tune import Tuning, tune_bench
from seadaq.api.loops import BenchOrPath, Loops, file_of
from seadaq.api.result import Result, ResultTable
from seadaq.atomic_write import kept_note, write_file
from seadaq.bench.editing import with_table
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller
from seadaq.errors import InputError
from seadaq.views.text import check as text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, kw_only=True)
class TuningResult(Result, Loops, Tuning):
    """The `gains`, the `bench` with them, and what the model predicts for it."""

    bench: Bench
    written: Path | None = None
    kept: Path | None = None
    """The new name of the bench file as it was."""

    @property
    def gains(self) -> dict[str, float]:
        """The keys of `[torque_loop]`."""
        return self.torque_loop.gains()

    def _figures(self) -> dict[str, Any]:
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
    file = file_of(bench)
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
