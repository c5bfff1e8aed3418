"""Clipping with noise on it, as when an amplifier saturates before the converter."""

from collections.abc import Iterator

import numpy as np

from seadaq.analysis.screening.clipping import is_driven_further, stops_abruptly
from seadaq.analysis.screening.flaw import rows_between
from seadaq.analysis.screening.trace import Trace
from seadaq.arrays import Floats, Indices

_BAND = 3.5  # standard deviations
_SHORTEST, _MOST_JUDGED = 5, 9


def plateau_samples(trace: Trace, other: Trace, *, is_static: bool) -> tuple[Indices, list[float]]:
    """The samples and their levels. `other` is the cause in a static test, and else the command."""
    found, levels = [np.empty(0, np.intp)], []
    for sign, level, first, last in _flat_tops(trace, may_rest=is_static):
        if is_static:
            is_clipped = is_driven_further(other, trace, first, last, sign, 3 * _BAND * trace.noise)
        else:
            longest = np.argsort(first - last)[:_MOST_JUDGED]
            cut = [_is_cut_off(trace, other, first[k], last[k], sign) for k in longest]
            is_clipped = bool(np.mean(cut) > 0.5)
        if is_clipped:
            found.append(rows_between(first, last + 1))
            levels.append(level)
    return np.unique(np.concatenate(found)), levels


def _flat_tops(trace: Trace, *, may_rest: bool) -> Iterator[tuple[int, float, Indices, Indices]]:
    """The sign, the level, and the first and last sample of each stay at an extreme."""
    band = _BAND * trace.noise
    for sign in (-1, 1) if 1e-6 * trace.span < 12 * band < trace.span else ():
        sample = sign * trace.stretches.ravel()
        level = float(np.median(sample[sample > sample.max() - 2 * band]))
        # A level that the record starts or ends at, and mostly keeps, has no two corners.
        at_end = (sign * trace.values[[0, -1]] > level - 2 * band).any()
        is_rest = at_end and np.mean(sample > level - band) > 0.2
        if (is_rest and not may_rest) or not _is_flat(sample, level, band, 0.4):
            continue
        values = sign * trace.values
        top = values[values > level - 9 * band]
        level = float(np.median(top[top > top.max() - 2 * band]))
        if not _is_flat(top, level, band, 0.55):
            continue
        rows = np.flatnonzero(values > level - band)
        breaks = np.flatnonzero(np.diff(rows) > 3)
        first, last = rows[np.append(0, breaks + 1)], rows[np.append(breaks, -1)]
        if (last - first).max() >= _SHORTEST:
            yield sign, sign * level, first, last


def _is_flat(values: Floats, level: float, band: float, least: float) -> bool:
    """At a round peak, a band nine times as deep holds about three times as many samples."""
    near, wide = (np.count_nonzero(values > level - depth * band) for depth in (1, 9))
    return bool(near > least * wide)


def _is_cut_off(trace: Trace, command: Trace, first: int, last: int, sign: int) -> bool:
    """Whether the stay begins and ends with a corner, and is not the answer to a held command."""
    length = last - first
    if first < 2 or last > len(trace) - 3 or length < 2:
        return False
    held = command.values[first + length // 4 : first + length // 2 + 1]
    around_end = command.values[first + length // 2 : last + length // 4 + 3]
    noise = 8 * command.noise
    is_held = np.ptp(held) < 0.05 * command.span + noise
    if is_held and np.ptp(around_end) > max(1.5 * np.ptp(held), 0.01 * command.span + noise):
        return False
    scale = max(8 * trace.count, 12 * trace.noise)
    sides = trace.values[max(0, first - 5000) : first], trace.values[last + 1 : last + 5000][::-1]
    return all(stops_abruptly(sign * side, scale) for side in sides)
