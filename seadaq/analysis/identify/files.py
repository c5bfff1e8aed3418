"""One model from the recordings or files that a user names together."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from seadaq.analysis.calibration import acceptance
from seadaq.analysis.calibration.live_changes import refuse_live_change
from seadaq.analysis.calibration.measure import (
    agreed_stiffness,
    check_sweep_gear_ratios,
    measure_staircases,
)
from seadaq.analysis.calibration.pooling import require_agreement
from seadaq.analysis.findings import Findings
from seadaq.analysis.identify.dataset import Dataset
from seadaq.analysis.identify.estimate import identify_datasets
from seadaq.analysis.identify.recordings import (
    Run,
    equations_of_run,
    identify_runs,
    is_dynamic,
    with_ratio_uncertainty,
    with_staircases,
)
from seadaq.analysis.identify.result import Identification
from seadaq.bench.calibration import Calibration
from seadaq.errors import AnalysisError, InputError

Data = TypeVar("Data")


def identify_recordings(runs: Sequence[Run], band: tuple[float, float] | None) -> Identification:
    """The torque is the delivered one if a staircase among them passes the acceptance test."""
    _require_one_gearing(runs)
    for run in runs:
        refuse_live_change(run)
    names = [run.path.name for run in runs]
    named = {
        str(run.path) if names.count(run.path.name) > 1 else run.path.name: run for run in runs
    }
    dynamic = {name: run for name, run in named.items() if is_dynamic(run.experiment)}
    staircases = {
        name: run for name, run in named.items() if run.experiment and run.experiment.hold_time
    }
    bench = [*runs, *dynamic.values()][-1].bench
    findings = Findings(config=bench, before=bench, bench=bench, calibration=Calibration())
    accepted = measure_staircases(findings, staircases)
    efficiency, pooled = accepted.efficiency, list(dynamic.values())
    identify = partial(
        identify_runs,
        bench=bench,
        efficiency=efficiency,
        band=band,
        likely_stiffness=accepted.stiffness,
    )
    equations = {name: equations_of_run(run, bench, efficiency) for name, run in dynamic.items()}
    reason, ratio_uncertainty = check_sweep_gear_ratios(dynamic, equations)
    if reason:
        raise AnalysisError(reason)
    swept = agreed_stiffness(equations)
    _require_one_model(dynamic, lambda run: identify([run]))
    found = identify(pooled)
    if efficiency is not None:
        held = list(accepted.staircases.values())
        if accepted.spring is not None and (
            reason := acceptance.check_scale(
                found,
                swept,
                accepted.spring,
                bench,
                gain_is_measured=True,
                gain_spread=accepted.gain_spread,
            )
        ):
            raise AnalysisError(reason)
        found = with_staircases(
            found,
            pooled,
            bench,
            held,
            efficiency=efficiency,
            likely_stiffness=accepted.stiffness,
            band=band,
        )
    notes = [str(note) for note in findings.notes if note.topic == "efficiency"]
    return replace(
        with_ratio_uncertainty(found, ratio_uncertainty), warnings=(*notes, *found.warnings)
    )


def identify_files(
    datasets: Mapping[str, Dataset], actuator_type: str, alpha_beta: tuple[float, float]
) -> Identification:
    _require_one_model(datasets, lambda one: identify_datasets([one], actuator_type, alpha_beta))
    return identify_datasets(list(datasets.values()), actuator_type, alpha_beta)


def _require_one_gearing(runs: Sequence[Run]) -> None:
    actuator = runs[0].bench.actuator
    for run in runs:
        if (other := run.bench.actuator).gearing != actuator.gearing:
            raise InputError(
                f"{run.path} is from a {other.type} with a gear ratio of {other.ratio:g}, and "
                f"{runs[0].path} from a {actuator.type} with {actuator.ratio:g}: identify each "
                "actuator separately"
            )


def _require_one_model(
    files: Mapping[str, Data], identify: Callable[[Data], Identification]
) -> None:
    alone = {}
    for name, data in files.items() if len(files) > 1 else ():
        with suppress(AnalysisError):
            alone[name] = identify(data)
    require_agreement(alone, acceptance.models_differ)
