"""Identification from recordings, which contain their fixture, gearing and efficiency."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from seadaq.analysis.calibration.equations import Equations, fit_equations
from seadaq.analysis.frf.even_grid import Floats, is_constant
from seadaq.analysis.identify.dataset import Dataset, make_dataset
from seadaq.analysis.identify.estimate import identify_datasets
from seadaq.analysis.identify.result import Identification
from seadaq.analysis.static.efficiency import EfficiencyFit
from seadaq.analysis.static.recordings import driven
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag
from seadaq.bench.tables.experiments import Experiment
from seadaq.errors import AnalysisError
from seadaq.model.efficiency import delivered_torque
from seadaq.model.parameters import TORQUE_KEYS

# A staircase is slow to fit, so it is used only if the stiffness has a larger relative deviation.
UNCERTAIN_STIFFNESS = 0.003
# A fit with a staircase is rejected if its error is larger by more than this factor.
_ERROR_GROWTH = 1.5


class Run(Protocol):
    """What identification needs of a `Recording`."""

    @property
    def path(self) -> Path: ...
    @property
    def rows(self) -> NDArray[Any]: ...
    @property
    def bench(self) -> Bench: ...
    @property
    def experiment(self) -> Experiment | None: ...
    @property
    def events(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def started(self) -> float: ...


@dataclass(frozen=True)
class _Polynomial:
    coefficients: list[float]
    std: list[float]
    range: float

    def delivered(self, command: Floats) -> Floats:
        return delivered_torque(self.coefficients, command, self.range)

    def relative_std(self, command: float) -> float:
        command = min(command, self.range)
        spread = math.hypot(*(std * command**power for power, std in enumerate(self.std, 1)))
        return spread / float(delivered_torque(self.coefficients, command))


def is_dynamic(experiment: Experiment | None) -> bool:
    """Whether identification can use a recording of this experiment."""
    return experiment is None or (experiment.spectrum != "static" and experiment.fixture != "moved")


def identify_runs(
    runs: Sequence[Run],
    bench: Bench,
    *,
    efficiency: EfficiencyFit | None = None,
    band: tuple[float, float] | None = None,
    staircases: Sequence[Run] = (),
    likely_stiffness: float | None = None,
) -> Identification:
    """One model for the free and locked recordings of the actuator of `bench`.

    The torque is the delivered one, by `efficiency`, else by that of `bench`. With neither it is
    the commanded one.
    """
    if not any(run.experiment is None or run.experiment.spectrum == "broadband" for run in runs):
        raise AnalysisError(
            "no recording shows the actuator's dynamics: identification needs a chirp or a "
            'multisine, best with fixture = "free"'
        )
    warnings: list[str] = []
    polynomial = _polynomial(bench, efficiency)
    datasets, failures = [], []
    for run in runs:
        try:
            datasets.append(_dataset(run, polynomial, band, warnings))
        except AnalysisError as error:
            failures.append(f"{run.path.name}: {error}")
    if not datasets:
        raise AnalysisError(failures[0])
    warnings += [f"{failure}. It was left out" for failure in failures]
    datasets += [_dataset(run, polynomial, None, []) for run in staircases]
    found = identify_datasets(
        datasets, bench.actuator.type, bench.actuator.gearing, likely_stiffness
    )
    if polynomial is not None:
        found = _delivered(found, polynomial.relative_std(_amplitude(runs)))
    warnings += _against_measured_stiffness(found, bench)
    return replace(found, warnings=(*warnings, *found.warnings))


def with_staircases(
    found: Identification,
    runs: Sequence[Run],
    bench: Bench,
    staircases: Sequence[Run],
    *,
    efficiency: EfficiencyFit,
    likely_stiffness: float | None,
    band: tuple[float, float] | None = None,
) -> Identification:
    """`found`, or the fit together with the staircases if its stiffness is too uncertain."""
    # The efficiency's own deviation is common to all values, and no staircase in the fit lowers it.
    stiffness, polynomial = found.parameters["stiffness"], _polynomial(bench, efficiency)
    common = polynomial.relative_std(_amplitude(runs)) if polynomial else 0.0
    if stiffness.std <= math.hypot(UNCERTAIN_STIFFNESS, common) * stiffness.value:
        return found
    if likely_stiffness and stiffness.interval[0] < likely_stiffness < stiffness.interval[1]:
        return found
    try:
        joint = identify_runs(
            runs,
            bench,
            efficiency=efficiency,
            band=band,
            staircases=staircases,
            likely_stiffness=likely_stiffness,
        )
    except AnalysisError:
        return found
    return joint if joint.fit_error < _ERROR_GROWTH * found.fit_error else found


def equations_of_run(run: Run, bench: Bench, efficiency: EfficiencyFit | None) -> Equations | None:
    """With the same torque as `identify_runs` takes."""
    command, gain = run.rows["torque_applied"].astype(np.float64), 1.0
    if (polynomial := _polynomial(bench, efficiency)) and command.any():
        gain = float(polynomial.delivered(command) @ command / (command @ command))
    return fit_equations(run.rows, run.bench, run.experiment, gain)


def with_ratio_uncertainty(found: Identification, relative_std: float) -> Identification:
    """Adds the gear ratio's uncertainty. The values depend on up to the square of that ratio."""
    return _widened(found, 2 * relative_std)


def _amplitude(runs: Sequence[Run]) -> float:
    return min(float(np.abs(run.rows["torque_applied"]).max(initial=0)) or 1 for run in runs)


def _polynomial(bench: Bench, fit: EfficiencyFit | None) -> _Polynomial | None:
    if fit is not None:
        return _Polynomial(list(fit.coefficients), list(np.nan_to_num(fit.std)), float(fit.range))
    if (config := bench.efficiency) is None:
        return None
    std = np.atleast_1d(bench.uncertainty.get("efficiency", 0.0))
    return _Polynomial(config.coefficients, list(std), config.range or math.inf)


def _dataset(
    run: Run, polynomial: _Polynomial | None, band: tuple[float, float] | None, warnings: list[str]
) -> Dataset:
    rows, experiment = driven(run.rows), run.experiment
    torque = rows["torque_applied"].astype(np.float64)
    if polynomial is not None:
        if (peak := np.abs(torque).max(initial=0)) > 1.001 * polynomial.range:
            warnings.append(
                f"{run.path.name}: the command reaches {peak:.3g} Nm and the efficiency was "
                f"measured to {polynomial.range:.3g} Nm, so the gain there was extrapolated"
            )
        torque = polynomial.delivered(torque)
    if (rows["flags"] & Flag.DRIVER_LIMITED).any():
        warnings.append(f"{run.path.name}: the driver limited its output, which biases the fit")
    closed_loop = (rows["flags"] & Flag.CLOSED_LOOP).any() and not is_constant(rows["excitation"])
    return make_dataset(
        torque,
        rows["motor_angle"],
        rows["load_angle"],
        time=rows["time"],
        reference=rows["excitation"] if closed_loop else None,
        locked=None if experiment is None else experiment.fixture == "locked",
        band=band or (experiment.band_at(run.bench.device.rate) if experiment else None),
        name=run.path.name,
    )


def _delivered(found: Identification, relative_std: float) -> Identification:
    """The efficiency sets the common scale, so its uncertainty adds to that of each value."""
    return replace(_widened(found, relative_std), torque_reference="delivered")


def _widened(found: Identification, relative_std: float) -> Identification:
    parameters = {
        key: replace(parameter, std=math.hypot(parameter.std, relative_std * parameter.value))
        if key in TORQUE_KEYS
        else parameter
        for key, parameter in found.parameters.items()
    }
    return replace(found, parameters=parameters)


def _against_measured_stiffness(found: Identification, bench: Bench) -> list[str]:
    measured, stiffness = bench.actuator.stiffness, found.parameters["stiffness"]
    agrees = abs(stiffness.value - measured) < max(0.03 * measured, 3 * stiffness.std)
    if bench.actuator.stiffness_source != "measured" or agrees:
        return []
    return [
        f"the stiffness comes out as {stiffness.value:.4g} and was measured as {measured:.4g}: the "
        f"motor seems to give {measured / stiffness.value:.3g} of the {found.torque_reference} "
        "torque. Run a locked staircase, which measures the efficiency"
    ]
