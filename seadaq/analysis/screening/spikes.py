"""Spikes: a few samples far from a curve that is smooth on both sides of them."""

from functools import cache

import numpy as np

from seadaq.analysis.screening.trace import FEWEST_SAMPLES, Trace, is_near
from seadaq.arrays import Floats, Indices

LONGEST_SPIKE = 6
_SIDE = 4  # the samples on each side that the curve is fitted to
_HEIGHT = 8  # standard deviations


def find_spikes(
    trace: Trace, stalls: Indices, least_height: float = 0, longest: int = LONGEST_SPIKE
) -> tuple[Indices, Floats]:
    """The samples, and the curve's value at each. `stalls` follow a long step of the time."""
    rows, repairs = [np.empty(0, np.intp)], [np.empty(0)]
    if len(trace) < FEWEST_SAMPLES:
        return rows[0], repairs[0]
    least_height = max(least_height, trace.least_change)
    near, noise = trace.near_rough(1, 1)
    for length in range(1, longest + 1) if len(near) else ():
        inside = (near >= _SIDE) & (near + length + _SIDE <= len(trace))
        starts = near[inside]
        offsets, to_curve, to_residual = _cubic_across(length)
        around = trace.values[starts[:, None] + offsets]
        curve = around[:, :1] + (around - around[:, :1]) @ to_curve  # exact on a flat part
        errors = trace.values[starts[:, None] + np.arange(length)] - curve
        scatter = np.maximum(np.linalg.norm(around @ to_residual, axis=1) / 2, noise[inside])
        # A sample that was read late is off by up to one step of the motion.
        pace = np.median(np.abs(np.diff(around)), axis=1)
        limit = np.maximum(np.maximum(_HEIGHT * scatter * length**0.5, 1.5 * pace), least_height)
        # A real pulse builds up, but a faulty reading is at its full height at once.
        limit = np.maximum(limit, 0.1 * np.abs(errors).max(axis=1))
        # Between two stalls, a moving signal may be anywhere in its range.
        limit[is_near(starts, stalls, 0, 0) & is_near(starts, stalls, -1, length + _SIDE)] += (
            trace.span
        )
        limit[is_near(starts, stalls, _SIDE, length + _SIDE)] *= 3
        found = np.abs(errors[:, [0, -1]]).min(axis=1) > limit
        found[found] = trace.stand_out(starts[found], np.abs(errors[found]).max(axis=1))
        is_off = found[:, None] & (np.abs(errors) > limit[:, None] / 3)
        rows.append((starts[:, None] + np.arange(length))[is_off])
        repairs.append(curve[is_off])
    every, first = np.unique(np.concatenate(rows), return_index=True)
    return every, np.concatenate(repairs)[first]


def wild_ends(trace: Trace) -> Indices:
    """The first and last few samples, if they are far from the rest, as when a line is cut off."""
    found = [np.empty(0, np.intp)]
    order = np.arange(4 * _SIDE)
    for rows in (order, len(trace) - 1 - order) if len(trace) >= FEWEST_SAMPLES else ():
        steps = np.abs(np.diff(trace.values[rows]))
        limit = max(10 * steps[_SIDE:].max(), 10 * trace.noise, trace.least_change)
        wild = np.flatnonzero(steps[:_SIDE] > limit)
        if len(wild) and steps[wild[-1]] > 10 * steps[wild[-1] + 1]:
            found.append(rows[: wild[-1] + 1])
    return np.sort(np.concatenate(found))


@cache
def _cubic_across(length: int) -> tuple[Indices, Floats, Floats]:
    """The neighbours' offsets, and the maps from their values to the curve and to its residual."""
    offsets = np.concatenate([np.arange(-_SIDE, 0), np.arange(length, length + _SIDE)])
    terms = np.vander(offsets.astype(np.float64), 4)
    fit = np.linalg.pinv(terms)
    inside = np.vander(np.arange(length, dtype=np.float64), 4)
    return offsets, (inside @ fit).T, np.eye(len(offsets)) - terms @ fit
