"""The linear model fitted to frequency responses: a search over a grid, then least squares."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.frf.result import Complexes, Frf
from seadaq.analysis.identify.coordinates import HIGHEST, LOWEST, Axis, Frame, fitted_axes
from seadaq.analysis.identify.dataset import Trial
from seadaq.analysis.identify.result import Measured
from seadaq.model.transfer import solve_balances

LINES = 80
FEWEST_CLEAR_LINES = 6
LONGEST_DELAY = 0.1
# The typical size of log(measured / model) past which the model is not of this plant.
WORST_MISFIT = 0.35


@dataclass(frozen=True)
class Start:
    shape: Floats
    """With the delay in seconds."""
    resonance_hz: float
    top_hz: float
    misfit: float
    measured: Measured
    narrowed: tuple[float, float] | None = None
    """The band, if the model fits only a part of the trial's."""
    other_gear_ratio: float | None = None
    """What the angles show, if that is a little off the given one."""

    @property
    def fits(self) -> bool:
        return self.misfit < WORST_MISFIT


@dataclass(frozen=True)
class Curve:
    """The clear lines of one response, thinned."""

    output: str
    speed: Floats
    response: Complexes
    weight: Floats
    frf: Frf


def clear_curve(output: str, frf: Frf) -> Curve | None:
    clear = frf.select(np.abs(frf.response) > 3 * frf.std)
    frequency = clear.frequency
    if len(frequency) < max(FEWEST_CLEAR_LINES, 0.1 * len(frf.frequency)):
        return None
    # Half the lines go by ratio and half by count, so neither end of a wide band is left out.
    by_ratio = np.searchsorted(frequency, np.geomspace(frequency[0], frequency[-1], LINES)[:-1])
    lines = np.union1d(by_ratio, np.linspace(0, len(frequency) - 1, LINES // 2).astype(np.intp))
    response = clear.response[lines]
    weight = 1 / np.hypot(1, 10 * clear.std[lines] / np.abs(response))
    return Curve(output, math.tau * frequency[lines], response, weight, frf)


def _ratios(curves: list[Curve], frame: Frame, shape: Any, locked: bool) -> Complexes:
    """Measured over model along the last axis, without the delay."""
    values = frame.values(shape)
    parts = []
    for curve in curves:
        s = 1j * curve.speed
        motor, spring, load = (
            values[f"{body}_inertia"] * s**2 + values[f"{body}_damping"] * s
            for body in ("motor", "spring", "load")
        )
        numerators, denominator = solve_balances(
            frame.alpha,
            frame.beta,
            motor=motor,
            spring=spring + values["stiffness"],
            load=None if locked else load,
        )
        parts.append(curve.response * denominator / numerators["motor_torque"][curve.output])
    return np.concatenate(parts, axis=-1)


def fit_curves(
    curves: list[Curve],
    frame: Frame,
    trial: Trial,
    *,
    locked: bool,
    housing: bool,
) -> tuple[Start, int]:
    """The best shape, and the sign that it needs. Magnitudes come first: they know no delay."""
    speed = np.concatenate([curve.speed for curve in curves])
    weight = np.concatenate([curve.weight for curve in curves])
    weight /= weight.sum()
    band, housing = (speed.min() / math.tau, speed.max() / math.tau), housing and not locked
    shapes = _grid(band, locked=locked, housing=housing)
    levels = np.log(np.abs(_ratios(curves, frame, shapes[..., None], locked)))
    shapes[Axis.INERTIA] = -np.median(levels, axis=1)
    shape = shapes[:, np.argmin(np.abs(levels + shapes[Axis.INERTIA, :, None]) @ weight)]

    step, hold = 0.3 / speed.max(), 0.5 / trial.grid.rate
    delays = np.arange(-4 * hold, min(LONGEST_DELAY, 60 / speed.max()), step)
    turn = _ratios(curves, frame, shape, locked)
    agreement = (np.exp(1j * np.outer(delays + hold, speed)) @ (weight * turn / np.abs(turn))).real
    sign = -1 if -agreement.min() > agreement.max() + 0.05 else 1
    shape[Axis.DELAY] = delays[np.argmax(sign * agreement)] / step
    axes = [axis for axis in fitted_axes(housing=housing, free=not locked) if axis < Axis.FRICTION]
    axes.append(Axis.DELAY)

    def errors(coordinates: Floats) -> Complexes:
        shape[axes] = coordinates
        late = np.exp(1j * speed * (shape[Axis.DELAY] * step + hold))
        return np.asarray(np.log(sign * late * _ratios(curves, frame, shape, locked)))

    def weighted(coordinates: Floats) -> Floats:
        return np.asarray(errors(coordinates) * weight / weight.max()).view(np.float64)

    found = least_squares(
        weighted,
        shape[axes],
        bounds=(LOWEST[axes], HIGHEST[axes]),
        loss="soft_l1",
        f_scale=0.05,
        ftol=1e-4,
        max_nfev=40,
    )
    misfit = float(np.abs(errors(found.x)) @ weight)
    shape[Axis.DELAY] *= step
    resonance_hz = math.exp(shape[Axis.RESONANCE]) / math.tau / math.sqrt(1 + locked)
    measured = Measured({curve.output: curve.frf for curve in curves}, trial.grid.rate, locked)
    return Start(shape, resonance_hz, band[1], misfit, measured), sign


def _grid(band: tuple[float, float], *, locked: bool, housing: bool) -> Floats:
    """Coordinates by candidates. A locked load counts as equal to the motor, which it hides."""
    resonances = np.log(math.tau * np.geomspace(max(band[0], band[1] / 300), 1.5 * band[1], 40))
    loads = [math.log(2)] if locked else np.geomspace(0.03, 5, 5 if housing else 12)
    housings = [0.01, 0.5, 1.2, 2.2, 3.5, 5, 7] if housing else [0]
    shapes = np.zeros((len(Axis), len(resonances) * len(loads) * len(housings) * 2))
    axes = [Axis.RESONANCE, Axis.LOAD, Axis.HOUSING, Axis.MOTOR_DAMPING]
    shapes[axes] = np.transpose(list(itertools.product(resonances, loads, housings, [0.03, 0.3])))
    if not locked:
        shapes[Axis.SPRING_DAMPING], shapes[Axis.LOAD_DAMPING] = 0.1, 0.01
    return shapes


def damping_ratio(start: Start) -> float:
    shape = start.shape
    if start.measured.locked:
        return float(shape[Axis.MOTOR_DAMPING] / math.sqrt(2))
    motor_share = math.exp(-shape[Axis.LOAD])
    ends = shape[Axis.MOTOR_DAMPING] * (1 - motor_share) + shape[Axis.LOAD_DAMPING] * motor_share
    return float(shape[Axis.SPRING_DAMPING] + ends * math.exp(-shape[Axis.HOUSING])) / 2
