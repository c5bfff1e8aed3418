"""The frequency response or the efficiency of an experiment that may still be running."""

from dataclasses import dataclass, replace

import numpy as np

from seadaq.analysis.frf.recordings import frf_of_run
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.static.efficiency import EfficiencyFit, fit_holds
from seadaq.analysis.static.holds import Holds
from seadaq.analysis.static.recordings import efficiency_of_run, holds_of_run
from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag
from seadaq.bench.tables.experiments import Experiment
from seadaq.errors import AnalysisError, SeadaqError

# The spectrum of a chirp that is cut off fades around the frequency that it has reached.
_SAFELY_SWEPT = 0.9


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
            band = None if whole else _swept_band(rows, experiment)
            return replace(estimate, frf=frf_of_run(rows, bench, experiment, band=band))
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


def _swept_band(rows: Rows, experiment: Experiment) -> tuple[float, float] | None:
    played = rows["time"][np.flatnonzero(rows["flags"] & Flag.PLAYING)]
    elapsed = float(played[-1] - played[0]) if len(played) else 0.0
    low = experiment.frequency_at(0)
    if low is None or elapsed > 0.999 * experiment.wave(0).cycle:
        return None
    reached = experiment.frequency_at(elapsed) or 0.0
    if _SAFELY_SWEPT * reached <= low:
        raise AnalysisError("the chirp had hardly begun: let it run for longer")
    return low, _SAFELY_SWEPT * reached
