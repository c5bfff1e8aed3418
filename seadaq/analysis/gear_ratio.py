"""The gear ratio that a sweep with a free load shows.

With a wrong ratio, a share of the load's angle appears in the deflection. That share is fitted in
the load's equation of motion, with backlash, and again in the motor's. Gravity or a cable that
pulls on the load looks the same in the first, but not in the second.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import oaconvolve

from seadaq.analysis.even_grid import Floats
from seadaq.analysis.static_runs import Rows, driven
from seadaq.bench.experiments import Chirp, Experiment, Multisine
from seadaq.bench.schema import Bench

_FEWEST_ROWS = 500
# The load must swing this much further than the spring deflects, or the share does not show.
_LEAST_SWING = 1.0
# The share of each equation that its fit may leave unexplained.
_WORST_ERROR = 0.35
# The smoothing window lasts this many cycles of the sweep's highest frequency.
_WINDOW_CYCLES = 3


def gear_ratio_of_run(rows: Rows, bench: Bench, experiment: Experiment | None) -> float | None:
    """None if the data cannot tell. Of the two estimates, the nearer one to the bench's ratio."""
    if not isinstance(experiment, Chirp | Multisine) or experiment.fixture != "free":
        return None
    rows, rate, highest_hz = driven(rows), bench.device.rate, experiment.band[1]
    window = np.hanning(2 * max(4, round(_WINDOW_CYCLES * rate / highest_hz / 2)) + 1) ** 2
    if len(rows) < max(_FEWEST_ROWS, 10 * len(window)):
        return None
    time, deflection = rows["time"], rows["deflection"]
    load = bench.actuator.gearing[0] * rows["load_angle"]
    torque = rows["torque_applied"].astype(np.float64)
    swings = np.ptp(load) > _LEAST_SWING * np.ptp(deflection) > 0 and np.ptp(torque) > 0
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
    (stiffness, pull, *_), errors = _regress([*terms, *common, *losses(motor)], smooth(torque))
    if stiffness <= 0 or max(np.std(fit.fun), np.std(errors)) > _WORST_ERROR:
        return None
    shares = fit.x[0], fit.x[0] - pull / stiffness
    share = min(shares, key=abs) if shares[0] * shares[1] > 0 else 0.0
    return float(bench.actuator.ratio * (1 + share))


def _regress(terms: list[Floats], target: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and the errors as a share of the target's standard deviation."""
    design = np.column_stack(terms)
    scale = np.abs(design).max(axis=0) + 1e-300
    values = np.linalg.lstsq(design / scale, target)[0] / scale
    return values, (target - design @ values) / np.std(target)
