"""The equations of motion of a free sweep, fitted instant by instant, as a check on the model.

A load that rattles in its backlash soon leaves any simulation behind, but still obeys these.

With a wrong ratio, a share of the load's angle appears in the deflection. That share is fitted in
the load's equation of motion, with backlash, and again in the motor's. Gravity or a cable that
pulls on the load looks the same in the first, but not in the second.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import oaconvolve

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.result import Parameter
from seadaq.analysis.static.recordings import Rows, driven
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment

_FEWEST_ROWS = 500
# The share of each equation that its fit may leave unexplained.
_WORST_ERROR = 0.35
# The smoothing window lasts this many cycles of the sweep's highest frequency.
_WINDOW_CYCLES = 3
# Stretches of the record that the jackknife leaves out in turn.
_BLOCKS = 10


@dataclass(frozen=True)
class Equations:
    ratio: Parameter
    """Of the two estimates, the nearer one to the bench's ratio, with the wider deviation."""
    ratio_doubt: float
    """How far the bench's ratio may be off, as a relative standard deviation."""
    values: dict[str, Parameter]
    """The stiffness and both inertias. Empty for a sprung housing, which hides them."""
    play: float
    """The backlash over the deflection's standard deviation."""
    error: float
    """The share that is left unexplained, of the worse equation."""


def fit_equations(
    rows: Rows, bench: Bench, experiment: Experiment | None, gain: float = 1.0
) -> Equations | None:
    """None if the data cannot tell. The motor delivers `gain` times its command."""
    if experiment is None or experiment.fixture != "free":
        return None
    if not (band := experiment.band_at(bench.device.rate)):
        return None
    rows, rate, highest_hz = driven(rows), bench.device.rate, band[1]
    window = np.hanning(2 * max(4, round(_WINDOW_CYCLES * rate / highest_hz / 2)) + 1) ** 2
    if len(rows) < max(_FEWEST_ROWS, 10 * len(window)):
        return None
    time, deflection = rows["time"], rows["deflection"]
    load = bench.actuator.gearing[0] * rows["load_angle"]
    torque = gain * rows["torque_applied"].astype(np.float64)
    swings = min(np.ptp(load), np.ptp(deflection), np.ptp(torque)) > 0
    if not (swings and (np.diff(time) > 0).all()):
        return None

    def smooth(signal: Floats, derivative: int = 0) -> Floats:
        for _ in range(derivative):
            signal = np.gradient(signal, time)
        return np.asarray(oaconvolve(signal, window, "valid")[:: len(window) // 6])

    def losses(angle: Floats) -> list[Floats]:
        """Damping and Coulomb friction."""
        return [smooth(angle, 1), smooth(np.sign(np.gradient(angle)))]

    size = float(np.std(deflection))
    constant = np.ones(len(smooth(load)))
    housing = [smooth(deflection, 2)] * (bench.actuator.type != "fsea")
    common = [constant, smooth(deflection, 1), *housing]
    acceleration, load_losses = smooth(load, 2), losses(load)

    def spring(point: Floats) -> Floats:
        share, centre, half_play = point
        twist = (deflection - share * load) / size - centre
        return smooth(twist - np.clip(twist, -half_play, half_play))

    def load_errors(point: Floats) -> Floats:
        return _regress([spring(point), *common, *load_losses], acceleration)[1]

    bounds = ([-0.9, -5, 0], [9, 5, 5])
    fit = min(
        (least_squares(load_errors, [0, 0, play], bounds=bounds, max_nfev=25) for play in (0.1, 1)),
        key=lambda fit: fit.cost,
    )
    motor = rows["motor_angle"]
    terms = [spring(fit.x), smooth(load) / size, smooth(motor, 2), smooth(torque, 1)]
    terms, target = [*terms, *common, *losses(motor)], smooth(torque)
    (stiffness, pull, inertia, *_), errors = _regress(terms, target)
    error = float(max(np.std(fit.fun), np.std(errors)))
    if stiffness <= 0 or error > _WORST_ERROR:
        return None
    blocks = np.arange(len(target)) * _BLOCKS // len(target)
    parts = [blocks != block for block in range(_BLOCKS)]
    refits = np.array([_regress([t[part] for t in terms], target[part])[0] for part in parts])
    slopes = np.asarray(fit.jac)
    shifts = np.array([-np.linalg.lstsq(slopes[part], fit.fun[part])[0][0] for part in parts])
    shares = fit.x[0], fit.x[0] - pull / stiffness
    stds = _jackknife(shifts), _jackknife(shifts - refits[:, 1] / refits[:, 0])
    share = min(shares, key=abs) if shares[0] * shares[1] > 0 else 0.0

    (alpha, beta), ratio, values = bench.actuator.gearing, bench.actuator.ratio, {}
    if not housing:
        push = _regress([terms[0], *common, *load_losses], acceleration)[0][0]
        found = {
            "stiffness": stiffness / size / beta,
            "motor_inertia": inertia,
            "load_inertia": alpha**2 * stiffness / beta / push,
        }
        # Friction that the equation misses biases them by up to the share that it leaves over.
        spread = math.hypot(_jackknife(refits[:, 0]) / stiffness, error / 2)
        values = {key: Parameter(float(v), float(spread * abs(v))) for key, v in found.items()}
    return Equations(
        ratio=Parameter(float(ratio * (1 + share)), ratio * max(stds)),
        ratio_doubt=min(map(math.hypot, shares, stds)),
        values=values,
        play=float(2 * fit.x[2]),
        error=error,
    )


def _jackknife(estimates: Floats) -> float:
    return float(np.std(estimates) * math.sqrt(len(estimates) - 1))


def _regress(terms: list[Floats], target: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and the errors as a share of the target's standard deviation."""
    design = np.column_stack(terms)
    scale = np.abs(design).max(axis=0) + 1e-300
    values = np.linalg.lstsq(design / scale, target)[0] / scale
    return values, (target - design @ values) / np.std(target)
