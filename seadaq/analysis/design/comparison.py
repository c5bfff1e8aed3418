"""A torque loop's measured step and bandwidth, beside what its model predicts."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.control_runs import StepResponse, Tracking
from seadaq.analysis.design.bandwidth import predict_bandwidth
from seadaq.analysis.design.forecast import InitialState, model_of, trace_of
from seadaq.analysis.static.recordings import driven, has_load_cell
from seadaq.analysis.step.metrics import step_metrics
from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment

STEP_HEIGHT, OVERSHOOT = "step height", "spring's overshoot"
_LONGEST_STEP = 10.0  # seconds that are predicted
# How far each figure may be off, and still agree. The last is in shares of the step.
_BANDWIDTH, _LANDING, _RISE_TIME, _OVERSHOOT = 0.3, 0.02, 0.5, 0.15


@dataclass(frozen=True)
class Comparison:
    figure: str
    amplitude: float
    unit: str
    predicted: float
    measured: float
    """NaN if it lies outside the measurement."""
    agrees: bool
    has_load_cell: bool = True

    @property
    def disagreement(self) -> str:
        found = f"the {self.figure} is {self.measured:.3g} {self.unit}"
        if self.figure == STEP_HEIGHT:
            cause = "friction leaves such an error if the loop has little or no integral"
            return f"{found}, for a request of {self.amplitude:g}: {cause}"
        return f"{found}, and the model predicts {self.predicted:.3g}"


def is_predictable(bench: Bench, experiment: Experiment) -> bool:
    """Whether it tests the torque loop alone, on a locked load and with a measured model."""
    controller = bench.controllers.get(experiment.controller or "")
    is_bare = bench.torque_loop is not None and controller is not None and not controller.elements
    is_locked = (experiment.fixture, experiment.excite) == ("locked", "output_torque")
    has_model = bench.actuator.has_model and "motor_inertia" in bench.uncertainty
    return is_bare and is_locked and has_model and not experiment.offset


def compare_bandwidth(bench: Bench, experiment: Experiment, found: Tracking) -> list[Comparison]:
    at_output = found.signal == "load_cell"
    predicted = predict_bandwidth(bench, experiment.size, at_output=at_output).bandwidth_hz
    measured = found.bandwidth.bandwidth_hz
    agrees = math.isclose(predicted, measured, rel_tol=_BANDWIDTH)
    return [Comparison("bandwidth", experiment.size, "Hz", predicted, measured, agrees)]


def compare_step(
    bench: Bench, experiment: Experiment, found: StepResponse, rows: Rows
) -> list[Comparison]:
    """The height is the load cell's. The rest is the spring's: a housing jolts the load cell."""
    size, rows = experiment.size, driven(rows)
    measured = step_metrics(rows["time"], rows["excitation"], rows["spring_torque"])
    duration = min(float(measured.time[-1]), _LONGEST_STEP)
    once = experiment.model_copy(update={"repeat": 1, "duration": duration})
    request, torque, _ = trace_of(bench, model_of(bench), once, InitialState()).T
    held = slice(int(np.flatnonzero(request == size)[-1]))
    time = np.arange(len(request)) / bench.device.rate
    predicted = step_metrics(time[held], request[held], torque[held])
    # A load cell drifts, so only the change of its reading counts.
    heights = [each.final - each.initial for each in (predicted, found.metrics)]
    rises = [1e3 * each.rise_time for each in (predicted, measured)]
    overshoots = [100 * each.overshoot for each in (predicted, measured)]
    lands = abs(heights[1] - size) < max(_LANDING * abs(size), 2 * bench.torque_count)
    is_as_fast = math.isclose(rises[0], rises[1], rel_tol=_RISE_TIME)
    is_damped = measured.overshoot < predicted.overshoot + _OVERSHOOT
    unit = bench.units()["spring_torque"]
    return [
        Comparison(STEP_HEIGHT, size, unit, heights[0], heights[1], lands, has_load_cell(rows)),
        Comparison("spring's rise time", size, "ms", rises[0], rises[1], is_as_fast),
        Comparison(OVERSHOOT, size, "%", overshoots[0], overshoots[1], is_damped),
    ]
