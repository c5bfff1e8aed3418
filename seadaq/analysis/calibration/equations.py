"""A check on the model: the equations of motion of a free sweep, fitted sample by sample.

A simulation cannot follow a load that rattles in its backlash, but these equations still hold.

With a wrong gear ratio, a share of the load's angle appears in the deflection. That share is fitted
in the load's equation, with backlash, and again in the motor's. Gravity or a cable that pulls on
the load looks like a wrong ratio in the first equation, but not in the second.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from seadaq.analysis.numerics import jackknife_std, scaled_lstsq
from seadaq.analysis.parameter import Parameter
from seadaq.analysis.static.recordings import driven
from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment

_FEWEST_ROWS = 500
_WORST_ERROR = 0.35  # the share of each equation that its fit may leave unexplained
_WINDOW_CYCLES = 3  # the smoothing window's length, in cycles of the sweep's highest frequency
_BLOCKS = 10  # the parts of the record that the jackknife leaves out in turn


@dataclass(frozen=True)
class Equations:
    ratio: Parameter
    """The one of the two estimates that is nearer the bench's ratio, with the larger std."""
    ratio_uncertainty: float
    """How far the bench's ratio may be off, as a relative standard deviation."""
    values: dict[str, Parameter]
    """The stiffness and both inertias. Empty for a sprung housing, where they do not show."""
    play: float
    """The backlash over the deflection's standard deviation."""
    error: float
    """The share that the worse equation leaves unexplained."""


def fit_equations(
    rows: Rows, bench: Bench, experiment: Experiment | None, gain: float = 1.0
) -> Equations | None:
    """Returns None if the data is unsuitable. The motor delivers `gain` times its command."""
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

    from scipy.signal import oaconvolve  # slow to import, and only a free sweep needs it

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
    stds = jackknife_std(shifts), jackknife_std(shifts - refits[:, 1] / refits[:, 0])
    share = min(shares, key=abs) if shares[0] * shares[1] > 0 else 0.0

    (alpha, beta), ratio, values = bench.actuator.gearing, bench.actuator.ratio, {}
    if not housing:
        push = _regress([terms[0], *common, *load_losses], acceleration)[0][0]
        found = {
            "stiffness": stiffness / size / beta,
            "motor_inertia": inertia,
            "load_inertia": alpha**2 * stiffness / beta / push,
        }
        # Friction that is not modelled biases them by up to the unexplained share.
        spread = math.hypot(jackknife_std(refits[:, 0]) / stiffness, error / 2)
        values = {key: Parameter(float(v), float(spread * abs(v))) for key, v in found.items()}
    return Equations(
        ratio=Parameter(float(ratio * (1 + share)), ratio * max(stds)),
        ratio_uncertainty=min(map(math.hypot, shares, stds)),
        values=values,
        play=float(2 * fit.x[2]),
        error=error,
    )


def _regress(terms: list[Floats], target: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and the errors as a share of the target's standard deviation."""
    design = np.column_stack(terms)
    values = scaled_lstsq(design, target)
    return values, (target - design @ values) / np.std(target)
