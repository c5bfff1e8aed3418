"""The frequency response or the efficiency of an experiment that may still be running."""

from dataclasses import dataclass, replace

from seadaq.analysis.frf.recordings import frf_of_run
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.static.efficiency import EfficiencyFit, fit_holds
from seadaq.analysis.static.holds import Holds
from seadaq.analysis.static.recordings import efficiency_of_run, holds_of_run
from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.errors import SeadaqError


@dataclass(frozen=True, eq=False)
class OnlineExperiment:
    """One execution of an experiment."""

    name: str
    bench: Bench
    experiment: Experiment

    @property
    def gives_frf(self) -> bool:
        return self.experiment.states_band

    @property
    def gives_efficiency(self) -> bool:
        return self.experiment.hold_time is not None


@dataclass(frozen=True, eq=False)
class Estimate:
    run: OnlineExperiment
    final: bool = False
    frf: Frf | None = None
    holds: Holds | None = None
    efficiency: EfficiencyFit | None = None
    refusal: str | None = None  # why there is no `frf` or `efficiency`


def estimate_online(run: OnlineExperiment, rows: Rows, *, final: bool, whole: bool) -> Estimate:
    """Estimate from the rows so far, or from all of them if the experiment is `whole`."""
    estimate = Estimate(run, final)
    bench, experiment = run.bench, run.experiment
    try:
        if run.gives_frf:
            return replace(estimate, frf=frf_of_run(rows, bench, experiment))
        assert experiment.hold_time
        if whole:
            fit = efficiency_of_run(rows, bench, experiment)
            return replace(estimate, holds=fit.holds, efficiency=fit)
        # The hold that is under way has not settled.
        holds, _ = holds_of_run(rows, bench, experiment, 0.9 * experiment.hold_time)
        estimate = replace(estimate, holds=holds)
        return replace(estimate, efficiency=fit_holds(holds, tare=True))
    except SeadaqError as error:
        return replace(estimate, refusal=str(error))
