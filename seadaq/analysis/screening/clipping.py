"""Clipping: a reading that stays at the end of its sensor's range."""

import math

import numpy as np

from seadaq.analysis.screening.flaw import ranges
from seadaq.analysis.screening.trace import FEWEST_SAMPLES, NOISE_GAIN, Trace, is_noise
from seadaq.arrays import Floats, Indices

_FEWEST_CLIPPED, _MOST_BEYOND = 3, 6


def clipped_samples(trace: Trace, follows: Trace | None) -> Indices:
    """`follows` is what this signal is a rising function of, in a static test.

    A signal also rests at its extreme in a hold, or in friction, so one more sign is needed.
    """
    found = [np.empty(0, np.intp)]
    extremes = _extremes(trace) if len(trace) >= FEWEST_SAMPLES else (0, 0)
    for sign, end in zip((-1, 1), extremes, strict=True) if np.ptp(extremes) else ():
        rows = np.flatnonzero(trace.values == end)
        if len(rows) < _FEWEST_CLIPPED:
            continue
        first, last = ranges(rows).T
        is_rest = end == 0 or rows[0] == 0
        if (not is_rest and _loses_its_noise(trace, first, last, sign)) or (
            _arrives_at_speed(trace, first, last, sign)
            if follows is None
            else is_driven_further(follows, trace, first, last, sign)
        ):
            found.append(rows)
    if len(found) == 2 and abs(sum(extremes)) <= 1.5 * trace.count:  # a range is often symmetric
        rows = np.flatnonzero(np.isin(trace.values, extremes))
        return rows if len(rows) >= len(found[1]) + _FEWEST_CLIPPED else found[1]
    return np.sort(np.concatenate(found))


def _extremes(trace: Trace) -> tuple[float, float]:
    """The lowest and the highest value, or a long flat run with only a few samples beyond it."""
    ends = [float(trace.values.min()), float(trace.values.max())]
    if len(flat := trace.stretches[np.ptp(trace.stretches, axis=1) == 0, 0]):
        for side, (sign, level) in enumerate(((-1, flat.min()), (1, flat.max()))):
            beyond = trace.values[sign * trace.values > sign * level]
            if len(beyond) <= _MOST_BEYOND and (np.abs(beyond - level) > trace.least_change).all():
                ends[side] = float(level)
    return ends[0], ends[1]


def _loses_its_noise(trace: Trace, first: Indices, last: Indices, sign: int) -> bool:
    """Whether it holds still for longer than its noise at rest would let it."""
    longest, values = (last - first).max() + 1, trace.values
    inner = Trace(
        values[(values != values[first[0]]) & (values > values.min()) & (values < values.max())]
    )
    if longest < _FEWEST_CLIPPED or len(inner) < FEWEST_SAMPLES:
        return False
    # Motion adds noise of its own, through vibration and uneven sampling.
    steps = np.diff(inner.stretches)
    resting = inner.stretches[np.abs(steps.sum(axis=1)) <= 0.5 * np.abs(steps).sum(axis=1)]
    bends = np.diff(resting, 4)
    if len(resting) < max(2, 0.15 * len(steps)) or not is_noise(bends):
        return False
    variance = np.median(np.mean(bends**2, axis=1)) / NOISE_GAIN**2 - inner.count**2 / 12
    # The chance of another count, for a signal that rests in the middle of one.
    flicker = math.erfc(inner.count / math.sqrt(8 * variance)) if variance > 0 else 0.0
    if arrives_abruptly(trace, int(first[0]), sign):
        flicker = max(flicker, float(np.mean(np.diff(resting) != 0)) / 2)
    is_unlikely = (1 - flicker) ** (longest - 1) < 1e-5
    return bool(is_unlikely and longest > 2 * np.quantile(np.append(_other_runs(trace), 1), 0.95))


def stops_abruptly(rise: Floats, way: float) -> bool:
    """Whether `rise` ends at full speed. A mass that slows down takes 2.4 times as long for the
    last `way` as for the one before."""
    left = rise[-1] - rise[::-1]
    last, both = (int(np.argmax(left > k * way)) for k in (1, 2))
    return both > 0 and last <= 1.6 * (both - last) + 1


def arrives_abruptly(trace: Trace, row: int, sign: int) -> bool:
    rise = sign * trace.values[max(0, row - 5000) : row + 1]
    return stops_abruptly(rise, 8 * max(trace.count, trace.noise))


def _other_runs(trace: Trace) -> Indices:
    """The lengths of the runs of equal values that are at neither end of the range."""
    starts, stops = trace.flat_runs
    levels = trace.values[starts]
    return np.asarray((stops - starts)[~np.isin(levels, _extremes(trace))])


def _arrives_at_speed(trace: Trace, first: Indices, last: Indices, sign: int) -> bool:
    """Whether it reaches and leaves the value with a corner. A mass slows down before it rests."""
    long = last > first
    if np.sum(last - first) < _FEWEST_CLIPPED:  # two samples on either side of a peak may be equal
        return False
    rising = sign * trace.step_into(first[long, None] - np.arange(1, 3))
    falling = -sign * trace.step_into(last[long, None] + np.arange(2, 4))
    # Towards a stop the last two whole steps are at most as 2 to 1, and from rest as 1 to 2.
    corners = [
        (steps[:, 0] > np.maximum(4 * trace.count, 1e-4 * trace.span))
        & (steps[:, 0] > 0.7 * steps[:, 1])
        & (steps[:, 1] > 0)
        for steps in (rising, falling)
    ]
    return bool(np.mean(corners[0] & corners[1]) > 0.5 or _piles_up(trace, first, last, sign))


def _piles_up(trace: Trace, first: Indices, last: Indices, sign: int) -> bool:
    """Whether several peaks of a finely resolved signal are flat at the very same value."""
    if len(first) < 2 or trace.span < 200 * trace.count:
        return False
    steps = np.abs(trace.step_into(first))
    is_fast = len(first) > 2 and np.median(steps) > max(20 * trace.count, 0.005 * trace.span)
    arrivals = first[(last - first >= _FEWEST_CLIPPED) & (first > 0)][:9]
    is_fast |= sum(arrives_abruptly(trace, row, sign) for row in arrivals) > max(
        1, len(arrivals) / 2
    )
    return bool(is_fast and np.sum(_other_runs(trace) - 1) < np.sum(last - first))


def is_driven_further(
    follows: Trace, trace: Trace, first: Indices, last: Indices, sign: int, band: float = 0
) -> bool:
    """Whether its cause went on past the point at which the signal reached this value, and back."""
    inside = first > 0
    if not inside.any():
        return False
    cause: Floats = sign * follows.values
    if np.cov(follows.stretches.ravel(), trace.stretches.ravel())[0, 1] < 0:
        cause = -cause
    first, last = first[inside], last[inside]
    sums, quarter = np.append(0, np.cumsum(cause - cause[0])), (last - first) // 4
    middle = (sums[last + 1 - quarter] - sums[first + quarter]) / (last + 1 - first - 2 * quarter)
    # A cause that only lags is still at its top when the run ends.
    entry, end = cause[first + quarter // 4], cause[last - quarter // 4]
    ends = np.maximum(entry, np.where(last < len(trace) - 1, end, -np.inf))
    beyond = middle + cause[0] - ends
    further = np.quantile(beyond, 0.6, weights=last - first + 1, method="inverted_cdf")
    counts = max(band, 3 * trace.count) / (trace.span or 1)
    return bool(further > max(0.005, counts) * follows.span + 3 * follows.noise)
