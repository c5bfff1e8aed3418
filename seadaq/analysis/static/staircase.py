"""From the columns of a staircase, of ramps or of a table to their screened holds."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from seadaq.analysis.screening.flaw import Flaw, naming_causes, rows_between
from seadaq.analysis.screening.screen import screen
from seadaq.analysis.static.holds import Holds, Samples, find_holds, points_as_holds
from seadaq.analysis.static.ramps import find_ramps
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError, InputError

MAX_MOTORS = 32
_SHORTEST_RAMP = 1.0  # in s. In a faster one, inertia and lag would pass for efficiency
_FEWEST_LEVELS = 5  # holds at fewer say less than the ramps between them
_MOST_POINTS = 400


def holds_of(
    command: ArrayLike,
    measured: ArrayLike,
    time: ArrayLike | None = None,
    min_hold: float | None = None,
    weights: ArrayLike | None = None,
    driver_torque: ArrayLike | None = None,
    *,
    may_ramp: bool = True,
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
    if time is None and min_hold is not None:
        raise InputError("--min-hold needs --time or --rate")
    if min_hold is not None and not 0 <= min_hold < np.inf:
        raise InputError(f"--min-hold should be 0 s or more, and it is {min_hold:g}")
    times = None if time is None else _columns("time", time, rows)[:, 0]
    samples, flaws = _screened(times, commands, readings, row_weights, driver)
    with naming_causes(flaws):
        holds = _holds_in(
            samples, min_hold, is_timed=times is not None, may_ramp=may_ramp and by_row
        )
    if not by_row and (len(factors) != len(holds) or not np.isfinite(factors).all()):
        raise InputError(f"the weights need a whole row for each of {len(holds)} holds")
    holds = holds if by_row else replace(holds, weights=factors)
    return replace(holds.with_readings(), readings=(readings[:, 0],), flaws=flaws)


def _screened(
    time: Floats | None, commands: Floats, readings: Floats, weights: Floats, driver: Floats
) -> tuple[Samples, tuple[Flaw, ...]]:
    """A clipped reading stays, marked, so that its hold can be named and drawn."""

    def named(name: str, columns: Floats) -> dict[str, Floats]:
        several = columns.shape[1] > 1
        return {name + f" {k}" * several: each for k, each in enumerate(columns.T, 1)}

    asked, measured = named("command", commands), named("measured torque", readings)
    reported = named("driver's torque", driver) if np.isfinite(driver).any(axis=0).all() else {}
    follows = dict(zip(measured, asked, strict=True)) if len(asked) == len(measured) else {}
    log = screen(asked | measured | reported, time, commands=asked | reported, follows=follows)
    log = log.aligned_to(next(iter(measured)))
    rows, is_clipped = log.file_rows, log.rows_with("clipping")
    commands, shown, driver = (
        np.column_stack([log.signals[name] for name in names]) if names else driver[rows]
        for names in (asked, measured, reported)
    )
    shown[is_clipped] = readings[rows[is_clipped]]
    times = rows.astype(np.float64) if log.time is None else log.time
    samples = Samples(times, commands, shown, weights[rows], driver, rows, is_clipped)
    return samples.where(np.isfinite(commands.sum(axis=1))), log.flaws


def _holds_in(samples: Samples, min_hold: float | None, *, is_timed: bool, may_ramp: bool) -> Holds:
    if not len(samples.time):
        raise AnalysisError("the record is too short: it has no whole row of numbers")
    if not is_timed and not (may_ramp and _is_sampled(samples.command)):
        return points_as_holds(samples)
    ramps = partial(find_ramps, samples, _SHORTEST_RAMP * is_timed)
    may_ramp = may_ramp and min_hold is None
    try:
        holds = find_holds(samples, min_hold)
    except AnalysisError:
        if may_ramp and (found := ramps()) is not None:
            return found
        if is_timed:
            raise
        return points_as_holds(samples)
    # Half of each hold is averaged.
    held = 2 * np.isin(samples.rows, rows_between(holds.rows[:, 0], holds.rows[:, 1] + 1)).mean()
    levels = len(np.unique(np.round(holds.command / (np.ptp(samples.command) or 1), 2), axis=0))
    if may_ramp and held < (0.9 if levels < _FEWEST_LEVELS else 0.2):
        return ramps() or holds
    return holds


def _is_sampled(commands: Floats) -> bool:
    """Whether rows without a time are too many, and too alike, to be settled points."""
    if len(commands) < _MOST_POINTS:
        return False
    return bool((np.abs(np.diff(commands, axis=0)).mean(axis=0) < 0.02 * np.ptp(commands, 0)).all())


def _columns(name: str, values: ArrayLike, rows: int | None = None) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim not in (1, 2) or rows not in (None, len(array)):
        wanted = "a row for each sample" if rows is None else f"{rows} rows, as the command has"
        raise InputError(f"{name} has shape {array.shape} and should have {wanted}")
    return array if array.ndim == 2 else array[:, None]
