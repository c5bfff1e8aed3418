"""`measure_cycles`, which `seadaq cycles` calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seadaq.analysis.motion.cycles import Cycles, cycles_of_run
from seadaq.analysis.screening.flaw import Flaw
from seadaq.analysis.screening.recordings import screen_run
from seadaq.api.result import Result, ResultTable, with_flaws
from seadaq.api.sources import File, unfinished
from seadaq.files.recording.load import Recording, load_recording
from seadaq.views.text.motion import cycle_facts, cycles_json, describe_cycles, figure_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class CyclesResult(Result, Cycles):
    """`count`, `rms_error`, the curves `by_phase`, the figures `per_cycle`, and their `drift`."""

    units: Mapping[str, str]
    flaws: tuple[Flaw, ...] = ()

    def _figures(self) -> dict[str, Any]:
        return with_flaws(cycles_json(self), self.flaws)

    def __str__(self) -> str:
        return describe_cycles(self, self.units)

    def _table(self) -> ResultTable:
        means = [(label, f"{mean} per cycle") for label, mean, *_ in figure_rows(self, self.units)]
        return ResultTable([*cycle_facts(self, self.units), *means])

    def _summary(self) -> str:
        error = f", error {self.rms_error:.3g} {self.units['spring_torque']} RMS"
        return f"{self.count} cycles" + error * ("error" in self.by_phase)

    def _draw(self) -> "Figure":
        from seadaq.views.plots.motion import plot_cycles

        return plot_cycles(self, self.units)


def measure_cycles(recording: File, *, period: float | None = None) -> CyclesResult:
    """Measure cyclic work: the error by phase, the work and heat of each cycle, and their drift.

    Parameters
    ----------
    recording : Recording or path
    period : float, optional
        In s. The default is the waveform's, or else it is found from the motion.

    Returns
    -------
    CyclesResult

    Raises
    ------
    InputError, AnalysisError
        If the file is no recording, or has too few whole cycles.
    """
    loaded = recording if isinstance(recording, Recording) else load_recording(recording)
    run, flaws = screen_run(loaded)
    cycles = cycles_of_run(run, run.rows, loaded.bench, period)
    return CyclesResult._of(
        cycles, [*loaded.warnings, *unfinished(loaded)], flaws, units=loaded.bench.units()
    )
