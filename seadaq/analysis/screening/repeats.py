"""Repeated values: a sensor that is slower than the log, has frozen, or has dropped out."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seadaq.analysis.screening.flaw import rows_between
from seadaq.analysis.screening.spikes import LONGEST_SPIKE
from seadaq.analysis.screening.trace import Trace, is_near, typical
from seadaq.arrays import Floats, Indices, Mask

_FEWEST_READINGS = 20
_SHORTEST_HOLD = 8  # in rows. If all signals repeat for less, the log is faster than its sensors
_SHORTEST_DROPOUT = 3
_LONGEST_IRREGULAR = 30  # rows between readings


def fresh_samples(trace: Trace, others: Sequence[Floats]) -> Indices | None:
    """The samples with a new reading, if the sensor is read more often than it is refreshed."""
    same = np.diff(trace.stretches) == 0
    # Noise of about a count repeats at random: twice in a row, and twice not.
    is_random = (same[:, 1:] & same[:, :-1]).any(axis=1) & ~(same[:, 1:] | same[:, :-1]).all(axis=1)
    # Most steps of a coarse reading are its smallest one.
    sizes = np.sort(np.abs(np.diff(trace.stretches))[~same])
    is_fine = len(sizes) > 100 and typical(sizes) > 3.5 * sizes[len(sizes) // 10]
    if same.mean() < 0.15 or (is_random.mean() > 0.25 and not is_fine):
        return None
    changes = np.flatnonzero(trace.values[1:] != trace.values[:-1]) + 1
    if len(changes) < _FEWEST_READINGS:
        return None
    # Slow motion repeats values too, but then changes by a single count.
    is_large = np.abs(trace.values[changes] - trace.values[changes - 1]) > 1.5 * trace.count
    lengths, is_moving = np.diff(changes), is_large[1:] & is_large[:-1]
    if np.count_nonzero(is_moving) < max(_FEWEST_READINGS / 2, 0.1 * len(changes)):
        return None
    lengths, usual = lengths[is_moving], typical(lengths[is_moving])
    regular = np.abs(lengths - usual) <= max(1, 0.35 * usual)
    period = float(lengths[regular].mean()) if regular.any() else 0.0
    is_regular = period >= 1.2 and regular.mean() >= 0.8 and (period >= 1.9 or _alternates(lengths))
    # So fine a reading does not repeat by chance.
    if not is_regular and not (
        is_fine and np.mean(lengths > 1) > 0.3 and usual < _LONGEST_IRREGULAR
    ):
        return None
    if usual >= _SHORTEST_HOLD and others and all(_steps_at(changes, each) for each in others):
        return None
    if not is_regular:
        return np.append(0, changes)
    if period > 2.5 and np.mean(lengths == usual) > 0.85:
        changes = _in_rhythm(changes, int(usual))
    # A value that lasts for several periods was read again, and had not changed.
    edges = np.concatenate([[0], changes, [len(trace)]])
    readings = np.maximum(1, np.rint(np.diff(edges) / period - 0.2)).astype(np.intp)
    numbers = np.append(0, np.cumsum(readings))
    fresh = np.unique(np.interp(np.arange(numbers[-1]), numbers, edges).astype(np.intp))
    # The first value may be older than the record.
    return fresh[1:] if changes[0] < period - 1 else fresh


def _in_rhythm(changes: Indices, period: int) -> Indices:
    """Without the changes between two readings, which a spike makes."""
    phases = changes % period
    around = sliding_window_view(np.pad(phases, 4, "reflect"), 9)
    return np.asarray(changes[np.sum(around == phases[:, None], axis=1) >= 4])


def _alternates(lengths: Indices) -> bool:
    """Whether runs of one and of two samples are evenly mixed, as from two steady clocks."""
    sums = np.convolve(lengths, np.ones(10), "valid")
    return bool(np.ptp(np.quantile(sums, [0.1, 0.9])) <= 2)


def _steps_at(changes: Indices, other: Floats) -> bool:
    """Whether `other` moves just after each change and then rests, as in a staircase."""
    ends, middles = changes - 1, (changes[:-1] + changes[1:]) // 2
    early, late = other[middles] - other[ends[:-1]], other[ends[1:]] - other[middles]
    known = np.isfinite(early + late)
    return bool(
        known.any() and np.median(np.abs(early[known])) > 3 * np.median(np.abs(late[known]))
    )


def dropouts(trace: Trace, shared_jumps: Indices) -> Indices:
    """Runs of one value that end in a jump which no other signal has, at `shared_jumps`."""
    starts, stops = trace.flat_runs
    long = stops - starts >= _SHORTEST_DROPOUT
    starts, stops = starts[long], stops[long]
    reach = np.maximum(3, (stops - starts) // 4)
    enters, leaves = (
        np.isin(rows, trace.jumps) & ~is_near(rows, shared_jumps, reach, 3)
        for rows in (starts, stops)
    )
    # A spike ends a run too, but the run then goes on.
    leaves &= trace.values.take(stops + LONGEST_SPIKE, mode="clip") != trace.values[starts]
    lives_before, lives_after = _is_live(trace, starts - 8), _is_live(trace, stops + 1)
    returns = enters & leaves & (trace.step_into(starts) * trace.step_into(stops) < 0)
    is_lost = returns & (lives_before | lives_after | (trace.values[starts] == 0))
    is_lost |= enters & lives_before & (leaves | (stops == len(trace)))
    is_lost |= leaves & lives_after & (starts == 0) & (len(shared_jumps) == 0)
    # The first sample of a frozen run is a true reading.
    is_frozen = ~enters & ~is_lost & leaves & lives_before & (starts > 0)
    harm = np.maximum(np.abs(trace.step_into(starts)), np.abs(trace.step_into(stops)))
    found = (is_lost | is_frozen) & (harm > 0.01 * trace.span)
    return rows_between((starts + is_frozen)[found], stops[found])


def _is_live(trace: Trace, starts: Indices) -> Mask:
    """Whether most of the eight samples from each start differ from the one before."""
    steps = trace.step_into(starts[:, None] + np.arange(8))
    return np.asarray(np.count_nonzero(steps, axis=1) >= 6)
