"""How near an experiment will come to each limit, and whether it is clearly past one."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.design.check import is_nominally_unstable
from seadaq.analysis.design.forecast import Start, model_of, more_damped, peaks_of
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.model.plant import Plant
from seadaq.model.sampled import Matrix

SUGGESTED_SHARE = 0.8
"""A suggested amplitude uses this much of each limit."""
# How far a prediction may be too high: a share of the limit, by what the prediction rests on.
_EXACT, _REQUESTED, _MEASURED, _GUESSED = 1e-6, 0.1, 0.25, 0.5
# What a model that was not measured may lack: a share of the peak command, and a damping ratio.
_UNKNOWN_FRICTION, _UNKNOWN_DAMPING = 0.25, 0.05


@dataclass(frozen=True)
class Prediction:
    """A peak is NaN where there is no model to give it."""

    deflection: float
    motor_speed: float
    travel: tuple[float, float]
    motor_torque: float
    """What is asked for, which the gate would hold to its limit."""
    heat: float
    """As a share of what the I²t guard allows."""
    share: float
    """Of the limit that it comes nearest to."""
    fits: bool
    refused: bool
    """Whether it is past a limit by more than the model's uncertainty."""
    suggested_amplitude: float | None
    """One that fits, if the experiment's own does not and some other would."""
    message: str


@dataclass(frozen=True)
class Use:
    """How much of one limit a demand takes."""

    share: float
    margin: float
    text: str

    @property
    def is_past(self) -> bool:
        return self.share > 1 + _EXACT

    @property
    def is_clearly_past(self) -> bool:
        return self.share > 1 + self.margin


def predict_experiment(
    bench: Bench,
    subject: str,
    experiment: Experiment,
    table: Matrix | None = None,
    start: Start | None = None,
) -> Prediction | None:
    """`subject` names it in the message. A multisine or file brings its `table` of one period.

    The result is None where there is nothing to go by: a loop that is unstable or has no model, or
    a load that is moved.
    """
    if experiment.source != "motor" or experiment.fixture == "moved":
        return None
    if is_nominally_unstable(bench, experiment.controller, experiment.fixture) is not False:
        return None
    start, plant = start or Start(), model_of(bench)
    figures, uses = _uses(bench, plant, experiment, table, start)
    passed = [use.text for use in uses if use.is_past]
    refused = any(use.is_clearly_past for use in uses)
    if refused and "motor_damping" not in bench.uncertainty:
        friction = _UNKNOWN_FRICTION * min(figures["motor_torque"], bench.limits.motor_torque)
        friction *= experiment.controller is None  # a loop would only push harder
        lenient = more_damped(plant, friction, _UNKNOWN_DAMPING)
        refused = any(u.is_clearly_past for u in _uses(bench, lenient, experiment, table, start)[1])
    message, suggested = f"{subject} stays within the limits", None
    if passed:
        suggested = _fitting_amplitude(bench, plant, experiment, table, start)
        remedy = _remedy(bench, experiment, suggested, start)
        message = f"{subject} is predicted to pass a limit: {'; '.join(passed)}. {remedy}"
    lowest, highest = figures.pop("lowest"), figures.pop("highest")
    return Prediction(
        **figures,
        travel=(lowest, highest),
        share=max(use.share for use in uses),
        fits=not passed,
        refused=refused,
        suggested_amplitude=suggested,
        message=message,
    )


def direct_uses(
    bench: Bench, controller: str | None, excite: str, values: tuple[float, float], anchor: float
) -> list[Use]:
    """What needs no model: the torque or the position that an excitation within `values` names."""
    limits, units, peak = bench.limits, bench.units(), max(map(abs, values))
    uses = []
    if excite == "output_torque" and controller is not None:
        uses.append(_request_use(bench, peak))
    elif excite != "rest_angle":
        command = peak / (bench.actuator.ratio if excite == "output_torque" else 1)
        text = f"torque_command reaches {command:.3g} Nm and its limit is {limits.motor_torque:g}"
        uses.append(Use(command / limits.motor_torque, _EXACT, text))
    springs = bench.controllers[controller].springs if controller else []
    weights = [each.slopes(each.rest)[0] or 1e-300 for each in springs]
    if springs and limits.travel:
        rest = anchor + float(np.average([each.rest for each in springs], weights=weights))
        shifts = values if excite == "rest_angle" else (0.0, 0.0)
        for shift, end, side in zip(shifts, limits.travel, (-1, 1), strict=True):
            text = (
                f"its springs pull to {rest + shift:.3g} {units['load_angle']} and limits.travel "
                f"ends at {end:g}"
            )
            uses.append(Use(_share_of_way(anchor, rest + shift, end, side), _REQUESTED, text))
    return uses


def _uses(
    bench: Bench, plant: Plant, experiment: Experiment, table: Matrix | None, start: Start
) -> tuple[dict[str, float], list[Use]]:
    limits, units, actuator = bench.limits, bench.units(), bench.actuator
    peaks = peaks_of(bench, plant, experiment, table, start)
    locked, is_open = experiment.fixture == "locked", experiment.controller is None
    moves = 1.0 if actuator.has_model else math.nan
    figures: dict[str, float] = {
        "deflection": peaks["deflection"] * (1.0 if locked else moves),
        "motor_speed": peaks["motor_speed"] * moves,
        "lowest": peaks["travel"][0] * moves,
        "highest": peaks["travel"][1] * moves,
        "motor_torque": peaks["command"],
        "heat": peaks["heat"] / limits.heat,
    }
    values = excitation_range(experiment, table)
    uses = direct_uses(bench, experiment.controller, experiment.excite, values, start.anchor)
    named = max(map(abs, values)) if experiment.excite == "output_torque" else 0.0
    if peaks["lasting_request"] > named:
        uses.append(_request_use(bench, peaks["lasting_request"]))
    margin = _MEASURED if "motor_inertia" in bench.uncertainty else _GUESSED
    is_static = locked and actuator.stiffness_source != "nominal"
    for signal, key, limit, room in (
        ("deflection", "deflection", limits.deflection, _MEASURED if is_static else margin),
        ("motor_velocity", "motor_speed", limits.motor_speed or math.inf, margin),
    ):
        text = f"{signal} reaches {figures[key]:.3g} {units[signal]} and its limit is {limit:g}"
        uses.append(Use(figures[key] / limit, room, text))
    for key, end, side in zip(("lowest", "highest"), limits.travel or (), (-1, 1), strict=False):
        reached = figures[key]
        text = f"load_angle reaches {reached:.3g} {units['load_angle']} and its limit is {end:g}"
        uses.append(Use(_share_of_way(start.load_angle, reached, end, side), margin, text))
    text = f"the motor's I²t reaches {figures['heat']:.0%} of what the overload guard allows"
    uses.append(Use(figures["heat"], _EXACT if is_open else _REQUESTED, text))
    return figures, [use for use in uses if not math.isnan(use.share)]


def _request_use(bench: Bench, request: float) -> Use:
    full, unit = bench.full_torque, bench.units()["torque_request"]
    text = f"torque_request reaches {request:.3g} {unit} and limits.motor_torque gives {full:.3g}"
    return Use(request / full, _REQUESTED, text)


def _share_of_way(origin: float, reached: float, end: float, side: int) -> float:
    """Of the way from `origin` to the `end` of the travel on one `side`."""
    return side * (reached - origin) / max(side * (end - origin), 1e-6)


def excitation_range(experiment: Experiment, table: Matrix | None) -> tuple[float, float]:
    if experiment.source != "motor":
        return experiment.offset, experiment.offset
    unit_ends = (0.0, 1.0) if experiment.is_step else (-1.0, 1.0)
    if table is not None:
        unit_ends = (min(float(table.min()), 0.0), max(float(table.max()), 0.0))
    ends = [experiment.offset + experiment.size * end for end in unit_ends]
    return min(ends), max(ends)


def _fitting_amplitude(
    bench: Bench, plant: Plant, experiment: Experiment, table: Matrix | None, start: Start
) -> float | None:
    amplitude = experiment.size

    def fits(scale: float) -> bool:
        scaled = experiment.model_copy(update={"amplitude": scale * amplitude})
        uses = _uses(bench, plant, scaled, table, start)[1]
        return max(use.share for use in uses) <= SUGGESTED_SHARE

    low, high = 1e-5, 1.0
    if amplitude == 0 or not fits(low):
        return None
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if fits(middle) else (low, middle)
    return float(f"{low * amplitude:.2g}")


def _remedy(bench: Bench, experiment: Experiment, suggested: float | None, start: Start) -> str:
    is_warm = start.heat > (1 - SUGGESTED_SHARE) * bench.limits.heat
    cooling = f"The motor needs {start.heat / bench.limits.cooling:.2g} s to cool. " * is_warm
    if suggested is not None:
        unit = bench.units(experiment.excite)["excitation"]
        unit = "" if experiment.amplitude_is_factor else f" {unit}"
        return f"{cooling}An amplitude of {suggested:g}{unit} would fit"
    if experiment.size:
        return (
            f"{cooling}Even with no amplitude it comes too near: lower its offset or its "
            "controller's torque"
        )
    return f"{cooling}Check the controller's values, which are in SI units"
