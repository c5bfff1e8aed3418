"""Which holds to leave out: those that are clipped, derated, unsettled or far from the rest."""

from dataclasses import dataclass

import numpy as np

from seadaq.analysis.numerics import outliers
from seadaq.analysis.screening.flaw import Action, Flaw, Kind, rows_between
from seadaq.analysis.static.holds import Holds
from seadaq.analysis.static.limiting import flat_top, short_of_command
from seadaq.analysis.static.polynomial_fit import Terms, solve
from seadaq.arrays import Mask

# Shares of full scale.
_NOTICEABLE_DRIFT, _UNSETTLED, _LEAST_OUTLIER = 0.005, 0.05, 0.01
_FEWEST_FOR_OUTLIERS = 6


@dataclass(frozen=True)
class CheckedHolds:
    usable: Mask
    clipped: Mask
    unsettled: Mask
    flat_top: bool
    flaws: tuple[Flaw, ...]
    warnings: tuple[str, ...]


def sort_out(holds: Holds) -> CheckedHolds:
    flaws: list[Flaw] = []
    clipped, is_flat = holds.is_clipped.copy(), False

    def leave_out(which: Mask, kind: Kind, text: str) -> None:
        flaws.extend(hold_flaws(holds, which, kind, "left out", text))

    for command, driver in zip(holds.command.T, holds.driver.T, strict=True):
        if (short := short_of_command(command, driver)).any():
            clipped |= short
            levels = np.abs(driver[short])
            usual = float(np.median(levels))
            is_limit = np.mean(np.abs(levels - usual) < 0.05 * usual) > 0.5
            how = f"clips at {usual:.3g}" if is_limit else "gives less than its command"
            leave_out(short, "clipping", f"the driver {how} on {{holds}}: left out")
    scale = np.abs(holds.measured).max(axis=0)
    wander = (holds.wander / scale).max(axis=1)
    restless = ~clipped & (wander > max(_UNSETTLED, 5 * float(np.median(wander))))
    text = f"the reading moves by up to {wander.max():.0%} of full scale during {{holds}}: left out"
    leave_out(restless, "outlier", text)
    usable = ~clipped & ~restless
    is_one_to_one = holds.measured.shape == holds.command.shape
    for command, measured in zip(holds.command.T, holds.measured.T, strict=False):
        if is_one_to_one and not np.ptp(holds.weights, axis=0).any():
            flat = np.zeros(len(holds), dtype=bool)
            flat[usable] = flat_top(command[usable], measured[usable])
            if flat.any():
                level = np.median(np.abs(measured[flat]))
                text = f"the torque looks clipped at {level:.3g} on {{holds}}, below the curve"
                leave_out(flat, "clipping", f"{text} of the others: left out")
                clipped, usable, is_flat = clipped | flat, usable & ~flat, True
    far = _far_from_the_rest(holds, usable)
    leave_out(far, "outlier", "the reading is an outlier on {holds}: left out")
    usable &= ~far
    share = (np.abs(holds.drift) / scale).max(axis=1)
    moving, warnings = usable & (share > _NOTICEABLE_DRIFT), []
    if moving.any():
        warnings.append(
            f"{_name_holds(holds, moving)} had not settled: the reading still moves by up to "
            f"{share[moving].max():.1%} of full scale during the half that is averaged. Hold for "
            "longer"
        )
    return CheckedHolds(usable, clipped, moving | restless, is_flat, (*flaws,), (*warnings,))


def hold_flaws(holds: Holds, which: Mask, kind: Kind, action: Action, text: str) -> list[Flaw]:
    """A flaw for each file that has some of these holds. They replace {holds} in `text`."""
    flaws, files = [], np.cumsum(holds.first) - 1
    for file, reading in enumerate(holds.readings):
        if (own := which & (files == file)).any():
            rows = np.unique(rows_between(holds.rows[own, 0], holds.rows[own, 1] + 1))
            is_hold = not holds.on_ramp[own].any() and len(rows) > own.sum()
            where = f"{_name_holds(holds, own)}, {{rows}}" if is_hold else "{rows}"
            named = text.replace("{holds}", where)
            flaws.append(Flaw(kind, "measured torque", action, rows, named, reading))
    return flaws


def _name_holds(holds: Holds, which: Mask) -> str:
    """As in `holds 10 (15), 11 (-15)`: each one's number, from 1, and its command."""
    named = [
        f"{k + 1} ({', '.join(f'{value:.4g}' for value in holds.command[k])})"
        for k in np.flatnonzero(which)[:12]
    ]
    more = f" and {which.sum() - len(named)} more" if which.sum() > len(named) else ""
    return f"hold{'s' * (len(named) > 1)} {', '.join(named)}{more}"


def _far_from_the_rest(holds: Holds, usable: Mask) -> Mask:
    far, count, motors = np.zeros(len(holds), dtype=bool), usable.sum(), holds.command.shape[1]
    command = holds.command / np.abs(holds.command).max(axis=0)
    if count < _FEWEST_FOR_OUTLIERS * motors:
        return far
    least = _LEAST_OUTLIER * np.quantile(np.abs(holds.measured[usable]), 0.9, axis=0)
    time = holds.elapsed[:, None]
    terms = [command, command**3, holds.direction, command**2, command * time]
    for sensor, reading in enumerate(holds.measured.T):
        seen = holds.weights * (np.eye(motors)[sensor] if len(least) > 1 else 1)
        columns = [np.ones(len(holds)), *(seen * term for term in terms), time]
        design = np.column_stack(columns)[usable, : max(1 + motors, count // 3)]
        if least[sensor]:
            far[usable] |= outliers(design, reading[usable], least[sensor])
    if (is_idle := usable & ~holds.command.any(axis=1)).sum() == 1:
        far &= ~is_idle  # it has no friction, and alone shows the sensor's offset
    far &= ~holds.first | (np.abs(command) > 0.01).any(axis=1)
    # A step too small to overcome friction repeats the hold before.
    turns = (holds.direction != np.roll(holds.direction, 1, axis=0)).any(axis=1) & ~holds.first
    far &= ~(
        turns & (np.abs(holds.measured - np.roll(holds.measured, 1, axis=0)) < least).all(axis=1)
    )
    # That fit lacks sticking and the highest powers, so the full one has to agree.
    for powers, with_friction in (((1, 2, 3), True), ((1, 2, 3), False), ((1,), False)):
        full = Terms(powers, False, np.full(motors, with_friction), offset=True)
        if far.any() and (fit := solve(holds, usable & ~far, full)) and fit.freedom > 2:
            limit = np.maximum(least, 4 * fit.prediction_error)
            return np.asarray(far & (np.abs(fit.residual) > limit).any(axis=1))
    return far
