"""The holds in which the torque was limited, by the driver's reading or by the curve's shape."""

import numpy as np

from seadaq.arrays import Floats, Mask

_MOST_LEVELS = 200
_DRIVER_SHORTFALL, _FLAT_SHORTFALL, _FLAT = 0.03, 0.05, 0.03


def short_of_command(command: Floats, driver: Floats) -> Mask:
    """Where the driver reads less than the line through the smaller commands."""
    known, size = np.isfinite(driver), np.abs(command)
    short, levels = np.zeros(len(command), dtype=bool), _levels(size[known])
    if len(levels) < 3:
        return short
    terms = np.column_stack([np.ones(len(command)), command / levels[-1]])
    good = known & (size <= levels[max(1, len(levels) // 4)])
    # A driver may also give up at a small command, so the first line must resist that.
    moving = good & (size > 0)
    errors = np.abs(driver - command * np.median(driver[moving] / command[moving]))
    good &= (
        errors <= 5 * np.median(errors[moving]) + _DRIVER_SHORTFALL * np.abs(driver[known]).max()
    )
    for level in [*levels[max(2, len(levels) // 4 + 1) :: len(levels) // 30 + 1], levels[-1]]:
        expected, noise = _extrapolated(terms, driver, good)
        least = _DRIVER_SHORTFALL * np.fmax(np.abs(expected), np.abs(expected).max() / 3)
        short = known & (np.sign(expected) * (expected - driver) > np.fmax(least, noise))
        good = known & ~short & (size <= level)
    for side in (short & (expected > 0), short & (expected < 0)):
        # Just past a limit the shortfall is still small.
        if side.any():
            same, limit = expected * expected[side][0] > 0, np.abs(driver[side]).max()
            if not (same & (np.abs(driver) > limit + noise[good].min())).any():
                short |= known & same & (np.abs(expected) > limit)
    return short


def flat_top(command: Floats, reading: Floats) -> Mask:
    """The largest holds, if they are flat and clearly below a cubic through the others."""
    size, found = np.abs(command), np.zeros(len(command), dtype=bool)
    levels = _levels(size)
    terms = (command[:, None] / (size.max(initial=0) or 1)) ** np.array([0, 1, 3])
    for level in levels[2 : -1 : len(levels) // _MOST_LEVELS + 1]:
        inner = size <= level
        if level < 0.1 * levels[-1] or (len(levels) > 20 and inner.sum() < 8):
            continue
        curve, noise = _extrapolated(terms, reading, inner)
        # A cubic that curves upwards, as after a dead zone, would overshoot.
        outer = inner & (size >= level / 3)
        line = curve.copy()
        for side in (command > 0, command < 0):
            if len(np.unique(command[outer & side])) > 1:
                line[side] = _extrapolated(terms[:, :2], reading, outer & side)[0][side]
        middle = curve[np.argmin(size)]
        curve = np.where(inner | (np.abs(curve - middle) < np.abs(line - middle)), curve, line)
        rise, zero = curve - curve[np.argmin(size)], curve[np.argmin(size)]
        lack = np.sign(rise) * (curve - reading)
        short = ~inner & (lack > np.fmax(_FLAT_SHORTFALL * np.abs(rise), noise))
        for sign in (1, -1) if short.any() else ():
            if not (side := short & (sign * command > 0)).any():
                continue
            beyond = sign * command >= size[side].min()
            top = float(np.median(reading[beyond]))
            band = max(_FLAT / 2 * abs(top - zero), noise[inner].min() / 2)
            is_flat = np.mean(np.abs(reading[beyond] - top) <= band) >= 0.8
            towards = np.sign(top - zero)
            is_highest = np.mean(towards * (reading[sign * command > 0] - top) > 2 * band) < 0.03
            if is_flat and is_highest and short[beyond].mean() >= 0.8:
                at_top = (sign * command > 0) & (towards * (top - reading) <= band)
                found |= beyond | (sign * command >= size[at_top].min())
        if found.any() and all(found[short]):
            break
    # A driver has one limit for both signs, and the range of the result is the same each way.
    return found | (size >= size[found].min()) if found.any() else found


def _levels(sizes: Floats) -> Floats:
    """The distinct sizes above 0, each a little higher so that its own holds lie below it."""
    largest = sizes.max(initial=0) or 1
    levels = np.unique(np.round(sizes / largest, 3))
    return np.asarray((levels[levels > 0] + 6e-4) * largest)


def _extrapolated(terms: Floats, reading: Floats, inner: Mask) -> tuple[Floats, Floats]:
    """The fit to the `inner` holds at every hold, and how far a hold may be from it by chance."""
    gains = np.linalg.pinv(terms[inner])
    curve = terms @ (gains @ reading[inner])
    # The fit gets less certain the further it reaches past the inner holds.
    reach = np.sqrt(1 + np.einsum("ij,jk,ik->i", terms, gains @ gains.T, terms))
    errors = np.sort(np.abs(reading - curve)[inner])
    return curve, 3 * reach * errors[-1 - len(errors) // 15]
