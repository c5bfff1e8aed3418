"""The polynomial from commanded to delivered torque, fitted to settled holds."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from seadaq.analysis.numerics import r_squared
from seadaq.analysis.static.hold_checks import clipped_holds, offset_warnings, unsettled_holds
from seadaq.analysis.static.holds import Holds, find_holds, points_as_holds
from seadaq.analysis.static.polynomial_fit import Solution, Terms, solve
from seadaq.arrays import Floats, Mask
from seadaq.bench.tables.actuator import MAX_DEGREE
from seadaq.errors import AnalysisError, InputError
from seadaq.model.efficiency import rising_range

MAX_MOTORS = 32
_HIGHEST_CHOSEN_DEGREE = 5
# The leave-one-out error is noisy, so a longer polynomial must be better by this factor.
_CLEARLY_BETTER = 1.5
_LEAST_GEAR_FRICTION = 0.005


@dataclass(frozen=True)
class EfficiencyFit:
    """The result of `fit_efficiency`, in the units of its arguments.

    Attributes
    ----------
    coefficients, std, intervals : ndarray
        c1, c2, ... in delivered = c1 u + c2 u² + ..., their standard deviations and their 95%
        limits. With several motors there is a row for each, unless they share one polynomial.
    coverage, r_squared : float
        The half width of a 95% interval in standard deviations, and R² over the fitted holds.
    friction, friction_std, offset, range : float or ndarray
        The friction (NaN if no command was reached from both sides), its standard deviation, the
        sensor's offset and the largest fitted command. Arrays if there are several motors.
    holds : Holds
    used, clipped, unsettled, residual : ndarray
        For each hold: whether it was fitted, was clipped or had not settled, and its residual.
    warnings : tuple of str
    gear_friction : float
        Further friction as a share of the measured torque, or 0 if the holds show none.
    """

    coefficients: Floats
    std: Floats
    intervals: Floats
    coverage: float
    friction: float | Floats
    friction_std: float | Floats
    offset: float | Floats
    range: float | Floats
    r_squared: float
    holds: Holds
    used: Mask
    clipped: Mask
    unsettled: Mask
    residual: Floats
    warnings: tuple[str, ...]
    gear_friction: float = 0.0

    @property
    def degree(self) -> int:
        return int(self.coefficients.shape[-1])


def fit_efficiency(
    command: ArrayLike,
    measured: ArrayLike,
    *,
    time: ArrayLike | None = None,
    degree: int | None = None,
    min_hold: float | None = None,
    weights: ArrayLike | None = None,
    shared: bool = False,
    tare: bool = False,
    driver_torque: ArrayLike | None = None,
) -> EfficiencyFit:
    """Fit the polynomial from commanded to delivered torque, through the origin.

    Parameters
    ----------
    command, measured : array_like
        The torques in Nm at one shaft, with a column for each motor. With `weights`, `measured`
        may be a single column.
    time : array_like, optional
        The time of each row in s, for a staircase. Without it, each row is a settled point.
    degree : int, optional
        From 1 to 9. By default cross-validation chooses it.
    min_hold : float, optional
        The shortest hold to use, in s. The default is a quarter of the typical hold.
    weights : array_like, optional
        The factor from each motor's torque to `measured`: one row, or one for each row or hold.
    shared, tare : bool
        Whether all motors have one polynomial, and whether to fit the sensor's offset.
    driver_torque : array_like, optional
        The driver's own reading, in Nm. Holds that it shows to be clipped are left out.

    Returns
    -------
    EfficiencyFit

    Raises
    ------
    InputError, AnalysisError
        If an argument is invalid, or if the data is too short, constant or of the wrong sign.
    """
    holds = holds_of(command, measured, time, min_hold, weights, driver_torque)
    return fit_holds(holds, degree=degree, shared=shared, tare=tare)


def holds_of(
    command: ArrayLike,
    measured: ArrayLike,
    time: ArrayLike | None = None,
    min_hold: float | None = None,
    weights: ArrayLike | None = None,
    driver_torque: ArrayLike | None = None,
) -> Holds:
    """The settled holds in the arguments of `fit_efficiency`."""
    commands = _columns("command", command)
    rows, motors = commands.shape
    readings = _columns("measured", measured, rows)
    if motors > MAX_MOTORS:
        raise InputError(
            f"{motors} commands are over the limit of {MAX_MOTORS}: give a column each"
        )
    if readings.shape[1] != motors and (readings.shape[1] != 1 or weights is None):
        raise InputError(
            f"there are {motors} command(s) and {readings.shape[1]} measured torque(s): give one "
            "for each motor, or one in all together with --weights"
        )
    driver = np.full_like(commands, np.nan)
    if driver_torque is not None:
        driver = _columns("driver torque", driver_torque, rows)
    factors = np.ones(motors) if weights is None else np.asarray(weights, dtype=np.float64)
    factors = factors.reshape(-1, 1) if motors == 1 else np.atleast_2d(factors)
    if factors.shape[1:] != (motors,) or driver.shape != commands.shape:
        raise InputError(f"weights and driver torques need one column for each of {motors} motors")
    by_row = len(factors) in (1, rows)
    row_weights = np.broadcast_to(factors if by_row else 1.0, commands.shape)
    if time is None:
        if min_hold is not None:
            raise InputError("--min-hold needs --time or --rate")
        holds = points_as_holds(commands, readings, row_weights, driver)
    elif min_hold is not None and not 0 <= min_hold < np.inf:
        raise InputError(f"--min-hold should be 0 s or more, and it is {min_hold:g}")
    else:
        times = _columns("time", time, rows)[:, 0]
        holds = find_holds(times, commands, readings, row_weights, driver, min_hold)
    if not by_row and (len(factors) != len(holds) or not np.isfinite(factors).all()):
        raise InputError(f"the weights need a whole row for each of {len(holds)} holds")
    return holds if by_row else replace(holds, weights=factors)


def _columns(name: str, values: ArrayLike, rows: int | None = None) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim not in (1, 2) or rows not in (None, len(array)):
        wanted = "a row for each sample" if rows is None else f"{rows} rows, as the command has"
        raise InputError(f"{name} has shape {array.shape} and should have {wanted}")
    return array if array.ndim == 2 else array[:, None]


def fit_holds(
    holds: Holds, *, degree: int | None = None, shared: bool = False, tare: bool = False
) -> EfficiencyFit:
    if degree is not None and not 1 <= degree <= MAX_DEGREE:
        raise InputError(f"the degree should be from 1 to {MAX_DEGREE}, and it is {degree}")
    _refuse_without_variation(holds)
    clipped, warnings = clipped_holds(holds)
    unsettled, moving = unsettled_holds(holds, ~clipped)
    both_ways = _reached_both_ways(holds, ~clipped)
    # A motor at rest holds any torque within its friction, so an idle first hold is not used.
    used = ~clipped & ~(both_ways.all() & ~holds.direction.any(axis=1))
    line = Terms((1,), shared, both_ways, tare)
    _refuse_wrong_gain(solve(holds, used, line), used)
    reach = np.abs(holds.command[used]).max(axis=0)
    line = _with_gear_friction(holds, used, line, reach)
    fit: Solution | None
    if degree is None:
        fit = _cross_validated(holds, used, line, reach)
    elif (fit := solve(holds, used, replace(line, powers=tuple(range(1, degree + 1))))) is None:
        raise AnalysisError(
            f"{used.sum()} holds at {len(np.unique(holds.command[used], axis=0))} levels are too "
            f"few for degree {degree}: lower the degree or add levels"
        )
    warnings += moving + _fit_warnings(fit, reach)
    if not tare:
        warnings += offset_warnings(holds, fit.residual)
    deviations = np.sqrt(np.diag(fit.covariance))
    rows = 0 if shared or len(reach) == 1 else slice(None)
    coefficients, std = fit.polynomials[rows], fit.by_power(deviations)[rows]
    coverage = float(stdtrit(fit.freedom, 0.975))
    margin = coverage * std
    return EfficiencyFit(
        coefficients=coefficients,
        std=std,
        intervals=np.stack([coefficients - margin, coefficients + margin], axis=-1),
        coverage=coverage,
        friction=_each(fit.friction(fit.values)),
        friction_std=_each(fit.friction(deviations)),
        offset=_each(fit.values[-holds.measured.shape[1] :]),
        range=_each(reach),
        r_squared=r_squared(holds.measured[used], fit.residual[used]),
        holds=holds,
        used=used,
        clipped=clipped,
        unsettled=unsettled,
        residual=fit.residual,
        warnings=tuple(warnings),
        gear_friction=fit.gear_friction,
    )


def _each(values: Floats) -> float | Floats:
    return float(values[0]) if len(values) == 1 else values


def _refuse_without_variation(holds: Holds) -> None:
    if not len(holds):
        raise AnalysisError("the record is too short: it has no whole row of numbers")
    if len(np.unique(holds.command, axis=0)) < 2 or not holds.command.any(axis=0).all():
        raise AnalysisError(
            "the command is constant, or is held at only one level: at least two levels are "
            "needed, and a staircase up and down is best"
        )
    if not np.ptp(holds.measured, axis=0).all():
        raise AnalysisError("the measured torque is constant: check the sensor and the column")


def _reached_both_ways(holds: Holds, used: Mask) -> Mask:
    """Whether rising and falling holds overlap, which is needed to fit the friction."""
    command, direction = holds.command[used], holds.direction[used]
    sides = [direction > 0, direction < 0]
    lowest = np.max([np.min(command, 0, where=side, initial=np.inf) for side in sides], axis=0)
    highest = np.min([np.max(command, 0, where=side, initial=-np.inf) for side in sides], axis=0)
    return np.asarray(lowest <= highest)


def _refuse_wrong_gain(line: Solution | None, used: Mask) -> None:
    if line is None:
        raise AnalysisError(
            f"the record is too short or varies too little: {used.sum()} hold(s) cannot determine "
            "each motor's gain. Add levels, and vary the motors' commands independently"
        )
    gains, deviations = line.polynomials[:, 0], line.by_power(np.diag(line.covariance)) ** 0.5
    for motor, (gain, std) in enumerate(zip(gains, deviations[:, 0], strict=True), 1):
        whose = f" of motor {motor}" * (len(gains) > 1)
        if abs(gain) <= 3 * std:
            raise AnalysisError(
                f"the measured torque does not follow the command{whose} (gain {gain:.3g} ± "
                f"{std:.2g}): raise the amplitude if the motor sticks in its friction; else check "
                "the columns, that the output is locked, and try --tare"
            )
        if gain < 0:
            raise AnalysisError(
                f"the measured torque has the opposite sign to the command{whose} (gain "
                f"{gain:.4g}): flip one, as in --measured NAME:-1, or the load cell's scale"
            )


def _with_gear_friction(holds: Holds, used: Mask, line: Terms, reach: Floats) -> Terms:
    """Adds friction that grows with the load, if that clearly predicts left-out holds better."""
    if holds.command.shape[1] > 1 or not line.friction.all():
        return line
    richer = replace(line, gear_friction=True)
    if (first := solve(holds, used, richer)) is None or first.freedom < 4:
        return line
    without, found = (_cross_validated(holds, used, terms, reach) for terms in (line, richer))
    is_better = _CLEARLY_BETTER * found.prediction_error < without.prediction_error
    return richer if is_better and _LEAST_GEAR_FRICTION < found.gear_friction < 1 else line


def _cross_validated(holds: Holds, used: Mask, line: Terms, reach: Floats) -> Solution:
    """The shortest polynomial that predicts left-out holds about as well as any."""
    highest = _HIGHEST_CHOSEN_DEGREE
    choices = [tuple(range(1, degree + 1)) for degree in range(1, highest + 1)]
    command = holds.command[used]
    if (np.minimum(command.max(axis=0), -command.min(axis=0)) > 0.5 * reach).all():
        choices = [tuple(range(1, degree + 1, 2)) for degree in range(3, highest + 1, 2)] + choices
    solved = (solve(holds, used, replace(line, powers=p)) for p in sorted(choices, key=len))
    fits = [fit for fit in solved if fit is not None]
    fits = fits[:1] + [fit for fit in fits[1:] if fit.freedom > 1 and _rises(fit, reach).all()]
    exact = 1e-9 * np.abs(holds.measured).max()
    enough = _CLEARLY_BETTER * min(fit.prediction_error for fit in fits) + exact
    return next(fit for fit in fits if fit.prediction_error <= enough)


def _rises(fit: Solution, reach: Floats) -> Mask:
    return np.array([rising_range(list(row)) for row in fit.polynomials]) > reach


def _fit_warnings(fit: Solution, reach: Floats) -> list[str]:
    warnings = []
    if not fit.terms.friction.all():
        warnings.append(
            "no command was reached from both above and below, so friction was not fitted and "
            "is part of the coefficients: ramp up and down through the same levels"
        )
    if (fit.friction(fit.values + 3 * np.sqrt(np.diag(fit.covariance))) < -1e-9 * reach).any():
        warnings.append(
            "the friction came out negative, as when the output overshoots and sticks: "
            "ramp more slowly between holds"
        )
    if not _rises(fit, reach).all():
        warnings.append(
            "the polynomial does not rise over the whole range, so it cannot be inverted to "
            "compensate: fit a lower degree"
        )
    if (gain := fit.polynomials[:, 0].max()) > 1.02:
        warnings.append(
            f"the gain of {gain:.4g} exceeds 1, which is impossible for an efficiency: it includes "
            "a gear ratio, or an error in the torque constant or the sensor's scale"
        )
    if fit.freedom < 3:
        warnings.append("there are hardly more holds than unknowns: add levels to check the fit")
    return warnings
