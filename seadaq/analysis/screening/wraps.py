"""Wraps: an angle or a counter that leaves its range at one end and enters at the other."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seadaq.analysis.screening.spikes import LONGEST_SPIKE
from seadaq.analysis.screening.trace import Trace, is_near
from seadaq.arrays import Floats, Indices

_FLICKER = 16  # rows between wraps that belong to one passage
_TURNS = (math.tau, 360.0)
_OTHER_PERIODS = (2 * math.tau, 4 * math.tau, *(2.0**bits for bits in range(33)))


class Jumps(NamedTuple):
    """The samples at which other signals, or the time, jump."""

    across_range: Indices
    any_size: Indices


def find_period(trace: Trace, others: Jumps, *, is_command: bool) -> tuple[float, float] | None:
    """The period at which the values wrap, if they do, and its standard deviation.

    A signal also crosses its whole range if it follows a step or a sawtooth, but then the `others`
    jump with it. There, and in a command, only a whole turn counts as a wrap.
    """
    rows = trace.crossings
    if not 0 < len(rows) < len(trace) / 3:
        return None
    before, step, after = (trace.step_into(rows + offset) for offset in (-1, 0, 1))
    is_away = np.cumsum(np.sign(step)) != 0
    if not (is_away & (np.diff(rows, append=len(trace)) > LONGEST_SPIKE)).any():
        return None  # these are spikes
    # Noise makes a slow signal wrap to and fro.
    before[np.isin(rows - 1, rows)] = after[np.isin(rows + 1, rows)] = 0
    sizes, doubts = np.abs(step - (before + after) / 2), np.abs(before - after)
    alone = (doubts < 0.1 * sizes) & (np.abs(before) < 0.45 * sizes)
    rows, sizes, doubts = rows[alone], sizes[alone], doubts[alone]
    # In a fast motion, a cubic gives the step better than the mean of its neighbours.
    outer = trace.step_into(rows - 2) + trace.step_into(rows + 2)
    bend = ((before + after)[alone] - outer) / 6 * np.sign(step[alone])
    is_clear = (np.abs(bend) > 2 * trace.noise) & (np.abs(bend) < 0.05 * sizes)
    sizes -= bend * is_clear
    is_crossed, is_stepped = (is_near(rows, each, 3, 3) for each in others)
    for turn in _TURNS:
        # In a staircase the angle takes a step as it wraps.
        in_step = is_stepped & ~is_crossed
        in_step &= in_step.any() and _lies_within(trace, turn)
        allowed = np.where(in_step, 0.1 * turn, 0.002 * turn + doubts + 6 * trace.noise)
        whole = (np.abs(sizes - turn) < allowed) & ~(is_crossed & (doubts > 0.002 * turn))
        # The difference of two wrapped angles has a wider range, but no other large jump.
        fits = turn > 0.9 * trace.span or whole.sum() >= 0.7 * len(trace.crossings)
        if whole.sum() > 3 and not in_step.any():
            error = abs(np.median(sizes[whole]) - turn)
            fits &= error < 0.002 * turn + 3 * np.std(sizes[whole]) / whole.sum() ** 0.5
        if whole.any() and fits:
            # An encoder that was zeroed at rest moves on one side only.
            is_angle = not is_command and _lies_within(trace, turn)
            if (max if is_angle else min)(_reach(trace, rows[whole])) > _least_motion(trace):
                return turn, 0.0
    across = (sizes > 0.97 * trace.span) & ~is_crossed & ~is_stepped
    if is_command or across.sum() <= np.sum(is_crossed | is_stepped):
        return None
    # The edge of a spike or of a dropout may be as large, but has no motion on its far side.
    judged = np.flatnonzero(across)[:: across.sum() // 30 + 1]
    moving = [k for k in judged if _moves_on_both_sides(trace, rows[[k]], 0.02 * sizes[k])]
    period = float(np.quantile(sizes[moving or across], 0.5, method="lower"))
    doubt = float(np.median(doubts[across])) + 4 * trace.noise + 2 * trace.count
    across &= np.abs(sizes - period) <= doubts + 2 * doubt + 1e-9 * period
    if not (across.any() and _moves_on_both_sides(trace, rows[across], 0.02 * period)):
        return None
    # Where noise causes the wrap, it also shortens the jump.
    is_quick = across & (np.abs(trace.step_into(rows - 1)) > 4 * trace.noise)
    is_quick &= ~is_near(rows, trace.crossings, _FLICKER, -1) & ~is_near(
        rows, trace.crossings, -1, _FLICKER
    )
    if is_quick.sum() > 3:
        across, doubt = is_quick, min(doubt, 4 * np.std(sizes[is_quick]) / is_quick.sum() ** 0.5)
    period, std = float(np.median(sizes[across])), doubt / 2.5
    # A round number is the period only if it would seldom be so close by chance.
    digit = 10 ** math.floor(math.log10(period))
    rounded = [
        round(period / step) * step for step in (digit / 10, digit / 100) if step > 3 * doubt
    ]
    exact = (each for each in (*_OTHER_PERIODS, *rounded) if abs(each - period) <= doubt)
    return next(((each, 0.0) for each in exact), (period, std))


def unwrap(values: Floats, period: float) -> tuple[Floats, Indices]:
    """The continuous values, and the samples at which they wrapped."""
    turns = np.rint(np.diff(values, prepend=values[0]) / period)
    return values - period * np.cumsum(turns), np.flatnonzero(turns)


def _lies_within(trace: Trace, turn: float) -> bool:
    """Whether the values are those of an angle from 0 to a turn, or within half a turn of 0."""
    low, high = np.quantile(trace.values, [0.005, 0.995]) / turn
    return bool((low >= 0 and high <= 1) or (low >= -0.5 and high <= 0.5))


def _moves_on_both_sides(trace: Trace, rows: Indices, least: float) -> bool:
    """A signal that switches between two levels, or drops to one, does not wrap."""
    return min(_reach(trace, rows)) > max(least, _least_motion(trace))


def _least_motion(trace: Trace) -> float:
    return max(10 * trace.noise, 1e-6 * trace.span)


def _reach(trace: Trace, rows: Indices) -> list[float]:
    """How far the signal moves from the wraps at `rows`: from the lower end, and from the upper."""
    crossings, reach = trace.crossings, [0.0, 0.0]
    apart = np.flatnonzero(np.diff(crossings) > _FLICKER)
    starts, stops = np.append(0, crossings[apart]), np.append(crossings[apart + 1], len(trace))
    for row in np.append(rows[:: len(rows) // 20 + 1], rows[-1]):
        passage = np.searchsorted(starts, row) - 1
        values, row = trace.values[starts[passage] : stops[passage]], row - starts[passage]
        turns = np.cumsum(
            np.rint(np.diff(values, prepend=values[0]) / (values[row] - values[row - 1]))
        )
        for at, other in ((row, row - 1), (row - 1, row)):
            is_high, side = bool(values[at] > values[other]), values[turns == turns[at]]
            if len(side) > LONGEST_SPIKE:
                side = side[:: len(side) // 1000 + 1]
                inward = values[at] - side if is_high else side - values[at]
                reach[is_high] = max(reach[is_high], np.quantile(inward, 0.9, method="higher"))
    return reach


def unmeasured_wraps(trace: Trace, cause: Trace) -> Indices:
    """The steps of a staircase in which the signal goes far, and the other way than in the rest."""
    rows = cause.jumps[np.diff(cause.jumps, prepend=-8) >= 8]
    if len(rows) < 4 or not len(trace.crossings):
        return rows[:0]
    edges = [0, *rows, len(trace)]
    steps, causes = (
        np.diff([np.median(each.values[(a + b) // 2 : b]) for a, b in pairwise(edges)])
        for each in (trace, cause)
    )
    is_small = np.abs(causes) < 0.4 * cause.span
    ways = np.sign(steps * causes) * is_small * is_near(rows, trace.jumps, 3, 3)
    for way in (1, -1):
        usual, other = ways == way, (ways == -way) & is_near(rows, trace.crossings, 3, 3)
        if usual.sum() > max(2, other.sum() / 2) and other.any():
            return np.asarray(rows[other])
    return rows[:0]
