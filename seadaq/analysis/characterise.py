"""Which analyses each kind of experiment gets."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from seadaq.analysis.calibration.calibrate import calibrate
from seadaq.analysis.calibration.live_changes import refuse_live_change
from seadaq.analysis.calibration.measure import measure
from seadaq.analysis.control_runs import (
    rendering_of_run,
    step_response_of_run,
    tracking_of_run,
    transparency_of_run,
)
from seadaq.analysis.findings import Findings, Note, PlantResponse
from seadaq.analysis.frf.estimate import frf_of_run
from seadaq.analysis.identify.recordings import Run
from seadaq.bench.calibration import Calibration
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.errors import AnalysisError

Found = TypeVar("Found")


def characterise(
    runs: Mapping[str, Run], written: Bench, bench: Bench, earlier: Calibration
) -> Findings:
    """`runs` go by name, from the oldest. What they do not measure stays as in `earlier`.

    Raises Disagreement if they cannot all be of one actuator.
    """
    findings = Findings(written=written, before=bench, bench=bench, calibration=earlier)
    played: dict[str, tuple[Run, Experiment]] = {}
    for name, run in runs.items():
        try:
            refuse_live_change(run)
        except AnalysisError as error:
            findings.notes.append(Note("recordings", name, str(error)))
        else:
            played |= {name: (run, run.experiment)} if run.experiment else {}
    staircases = {name: run for name, (run, each) in played.items() if _shows_efficiency(each)}
    sweeps = {name: run for name, (run, each) in played.items() if _shows_plant(each)}
    accepted = measure(findings, staircases, sweeps)
    findings.attempt("calibration", "these recordings", partial(calibrate, findings, accepted))
    for name, (run, experiment) in played.items():
        _analyse_alone(findings, name, run, experiment)
    return findings


def calibrates(experiment: Experiment | None) -> bool:
    """Whether the experiment is meant to add to a calibration."""
    return experiment is not None and (_shows_efficiency(experiment) or _shows_plant(experiment))


def _shows_efficiency(experiment: Experiment) -> bool:
    is_open_loop = experiment.controller is None
    return experiment.hold_time is not None and experiment.fixture == "locked" and is_open_loop


def _shows_plant(experiment: Experiment) -> bool:
    drives_motor = experiment.controller is None or experiment.excite == "motor_torque"
    return experiment.states_band and experiment.fixture != "moved" and drives_motor


def _analyse_alone(findings: Findings, name: str, run: Run, experiment: Experiment) -> None:
    # Where there is no load cell, the torque comes from the best stiffness that is known.
    bench = run.bench.model_copy(update={"actuator": findings.bench.physical_actuator})
    rows, is_backdriven = run.rows, experiment.source == "load"
    controller = run.bench.controllers.get(experiment.controller or "")
    sprung = controller is not None and any(
        "spring" in e.kind for e in controller.elements.values()
    )
    pressed = experiment.excite == "rest_angle" and experiment.fixture == "locked"
    attempt = findings.attempt
    if _shows_plant(experiment):
        _keep(findings.responses, name, attempt("response", name, partial(_plant_response, run)))
    elif experiment.states_band and experiment.excite != "motor_torque":
        tracking = partial(tracking_of_run, rows, bench, experiment)
        _keep(findings.trackings, name, attempt("bandwidth", name, tracking))
    if experiment.is_step:
        step = partial(step_response_of_run, rows, bench, experiment)
        _keep(findings.steps, name, attempt("step", name, step))
    if sprung and (is_backdriven or (pressed and (experiment.is_step or experiment.hold_time))):
        rendering = partial(rendering_of_run, rows, bench, experiment)
        _keep(findings.renderings, name, attempt("rendering", name, rendering))
    elif is_backdriven:
        transparency = partial(transparency_of_run, rows, bench)
        _keep(findings.transparencies, name, attempt("transparency", name, transparency))


def _keep(results: dict[str, Found], name: str, found: Found | None) -> None:
    if found is not None:
        results[name] = found


def _plant_response(run: Run) -> PlantResponse:
    """The speed is the angle's derivative, since the recorded one is filtered and lags."""
    band = run.experiment.unfaded_band(run.bench.device.rate) if run.experiment else None
    deflection, angle = (
        frf_of_run(run.rows, run.bench, run.experiment, output=output, band=band)
        for output in ("deflection", "motor_angle")
    )
    speed = 2 * np.pi * angle.frequency
    return PlantResponse(
        deflection, replace(angle, response=1j * speed * angle.response, std=speed * angle.std)
    )
