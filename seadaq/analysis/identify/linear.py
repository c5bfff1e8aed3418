"""The linear model fitted to frequency responses: a search over a grid, then least squares."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from seadaq.analysis.frf.result import Frf
from seadaq.analysis.identify.coordinates import AXIS, HIGHEST, LOWEST, Scaling, fitted_axes
from seadaq.analysis.identify.dataset import Dataset
from seadaq.analysis.identify.result import Measured
from seadaq.arrays import Complexes, Floats
from seadaq.model.plant import Plant
from seadaq.model.transfer import solve_balances

LINES = 80
MIN_CLEAR_LINES = 6
LONGEST_DELAY = 0.1
# The typical size of log(measured / model) above which the model does not fit the data.
WORST_MISFIT = 0.35


@dataclass(frozen=True)
class InitialGuess:
    coordinates: Floats
    """With the delay in seconds."""
    resonance_hz: float
    top_hz: float
    misfit: float
    measured: Measured
    narrowed: tuple[float, float] | None = None
    """The band, if the model fits only a part of the dataset's."""
    other_gear_ratio: float | None = None
    """The ratio that the angles show, if it differs a little from the given one."""

    @property
    def fits(self) -> bool:
        return self.misfit < WORST_MISFIT


@dataclass(frozen=True)
class Curve:
    """A subset of the lines of one response that are well above the noise."""

    output: str
    speed: Floats
    response: Complexes
    weight: Floats
    frf: Frf


def clear_curve(output: str, frf: Frf) -> Curve | None:
    clear = frf.select(np.abs(frf.response) > 3 * frf.std)
    frequency = clear.frequency
    if len(frequency) < max(MIN_CLEAR_LINES, 0.1 * len(frf.frequency)):
        return None
    # Logarithmic and linear spacing together cover both ends of a wide band.
    by_ratio = np.searchsorted(frequency, np.geomspace(frequency[0], frequency[-1], LINES)[:-1])
    lines = np.union1d(by_ratio, np.linspace(0, len(frequency) - 1, LINES // 2).astype(np.intp))
    response = clear.response[lines]
    weight = 1 / np.hypot(1, 10 * clear.std[lines] / np.abs(response))
    return Curve(output, math.tau * frequency[lines], response, weight, frf)


def _ratios(curves: list[Curve], scaling: Scaling, coordinates: Any, locked: bool) -> Complexes:
    """Measured over model along the last axis, without the delay."""
    plant = Plant(alpha=scaling.alpha, beta=scaling.beta, **scaling.values(coordinates))
    alpha, beta, *bodies = plant.linearised()
    parts = []
    for curve in curves:
        s = 1j * curve.speed
        motor, spring, load = (b.inertia * s**2 + b.damping * s + b.stiffness for b in bodies)
        numerators, denominator = solve_balances(
            alpha, beta, motor=motor, spring=spring, load=None if locked else load
        )
        parts.append(curve.response * denominator / numerators["motor_torque"][curve.output])
    return np.concatenate(parts, axis=-1)


def fit_curves(
    curves: list[Curve], scaling: Scaling, dataset: Dataset, *, locked: bool, housing: bool
) -> tuple[InitialGuess, int]:
    """The best fit and its sign. The magnitudes come first, as a delay does not affect them."""
    speed = np.concatenate([curve.speed for curve in curves])
    weight = np.concatenate([curve.weight for curve in curves])
    weight /= weight.sum()
    band, housing = (speed.min() / math.tau, speed.max() / math.tau), housing and not locked
    candidates = _grid(band, locked=locked, housing=housing)
    levels = np.log(np.abs(_ratios(curves, scaling, candidates[..., None], locked)))
    candidates[AXIS["total_inertia"]] = scale = -np.median(levels, axis=1)
    coordinates = candidates[:, np.argmin(np.abs(levels + scale[:, None]) @ weight)]

    step, hold = 0.3 / speed.max(), 0.5 / dataset.grid.rate
    delays = np.arange(-4 * hold, min(LONGEST_DELAY, 60 / speed.max()), step)
    turn = _ratios(curves, scaling, coordinates, locked)
    agreement = (np.exp(1j * np.outer(delays + hold, speed)) @ (weight * turn / np.abs(turn))).real
    sign = -1 if -agreement.min() > agreement.max() + 0.05 else 1
    coordinates[AXIS["delay"]] = delays[np.argmax(sign * agreement)] / step
    axes = fitted_axes(housing=housing, free=not locked, linear_only=True)

    def errors(fitted: Floats) -> Complexes:
        coordinates[axes] = fitted
        late = np.exp(1j * speed * (coordinates[AXIS["delay"]] * step + hold))
        return np.asarray(np.log(sign * late * _ratios(curves, scaling, coordinates, locked)))

    def weighted(fitted: Floats) -> Floats:
        return np.asarray(errors(fitted) * weight / weight.max()).view(np.float64)

    found = least_squares(
        weighted,
        coordinates[axes],
        bounds=(LOWEST[axes], HIGHEST[axes]),
        loss="soft_l1",
        f_scale=0.05,
        ftol=1e-4,
        max_nfev=40,
    )
    misfit = float(np.abs(errors(found.x)) @ weight)
    coordinates[AXIS["delay"]] *= step
    resonance_hz = math.exp(coordinates[AXIS["resonance"]]) / math.tau / math.sqrt(1 + locked)
    measured = Measured({curve.output: curve.frf for curve in curves}, dataset.grid.rate, locked)
    return InitialGuess(coordinates, resonance_hz, band[1], misfit, measured), sign


def _grid(band: tuple[float, float], *, locked: bool, housing: bool) -> Floats:
    """One candidate a column. A locked load, which has no effect, gets the motor's inertia."""
    resonances = np.log(math.tau * np.geomspace(max(band[0], band[1] / 300), 1.5 * band[1], 40))
    loads = [math.log(2)] if locked else np.geomspace(0.03, 5, 5 if housing else 12)
    housings = [0.01, 0.5, 1.2, 2.2, 3.5, 5, 7] if housing else [0]
    grid = list(itertools.product(resonances, loads, housings, [0.03, 0.3]))
    axes = [AXIS["resonance"], AXIS["inertia_ratio"], AXIS["housing"], AXIS["motor_damping"]]
    candidates = np.zeros((len(AXIS), len(grid)))
    candidates[axes] = np.transpose(grid)
    if not locked:
        candidates[AXIS["spring_damping"]], candidates[AXIS["load_damping"]] = 0.1, 0.01
    return candidates


def damping_ratio(guess: InitialGuess) -> float:
    x = dict(zip(AXIS, guess.coordinates, strict=True))
    if guess.measured.locked:
        return float(x["motor_damping"] / math.sqrt(2))
    motor_share = math.exp(-x["inertia_ratio"])
    ends = x["motor_damping"] * (1 - motor_share) + x["load_damping"] * motor_share
    return float(x["spring_damping"] + ends * math.exp(-x["housing"])) / 2
