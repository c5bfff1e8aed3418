"""Clocks that jump, run backwards, or stamp evenly taken samples unevenly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from seadaq.analysis.screening.flaw import Action, Flaw
from seadaq.analysis.screening.trace import FEWEST_SAMPLES, Trace, is_near, typical
from seadaq.arrays import Floats, Indices

# In sample steps: an error in time that does no harm, and the shortest that is a jump.
JITTER, _SHORTEST_JUMP = 0.02, 3.5
_MOST_JUMPS, _FEW_STEPS_BACK = 200, 5
_JUDGED_SAMPLES = 50_000


@dataclass
class Clock:
    time: Floats
    given: Floats
    rows: Indices | None = None  # the file's row of each time, unless they are all in order
    restarts: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The samples that follow a break of unknown length."""
    flaws: list[Flaw] = field(default_factory=list)

    @cached_property
    def stalls(self) -> Indices:
        """The samples after a step that is clearly longer than usual."""
        steps = np.diff(self.time)
        usual = typical(steps)
        return np.flatnonzero(steps > 1.4 * usual) + 1 if usual > 0 else np.empty(0, np.intp)

    @property
    def is_uneven(self) -> bool:
        """Whether so many steps are uneven that a jump in a signal says little."""
        steps = np.diff(self.time[:_JUDGED_SAMPLES])
        return bool(
            np.sum(np.abs(steps - typical(steps)) > 0.03 * typical(steps)) > 0.05 * len(steps)
        )

    def note(self, action: Action, samples: Indices, text: str) -> None:
        rows = samples if self.rows is None else np.sort(self.rows[samples])
        self.flaws.append(Flaw("clock", "time", action, rows, text, self.given))


def put_in_order(time: Floats, signals: Mapping[str, Floats]) -> Clock:
    """Leaves out rows without a time, and sorts rows that were saved out of order."""
    clock = Clock(time, time)
    if (time[1:] >= time[:-1]).all():
        return clock
    if not (known := np.isfinite(time)).all():
        clock.note("left out", np.flatnonzero(~known), "the time is missing in {rows}: left out")
        clock.rows = np.flatnonzero(known)
    rows = np.flatnonzero(known)
    order = rows[np.argsort(time[rows], kind="stable")]
    if len(moved := np.flatnonzero(np.diff(time[rows]) < 0) + 1):
        # Sorting would mix two runs that follow each other, which makes the signals rougher.
        travels = [[_travel(each[at]) for at in (order, rows)] for each in signals.values()]
        # Late stamps go back often too, and then sorting does not make the signals smoother.
        gain = 0.9 if _FEW_STEPS_BACK < len(moved) < 0.9 * len(rows) else 1.001
        is_smoother = all(after <= gain * before for after, before in travels)
        if is_smoother and _is_regular(time[rows], time[order]):
            clock.note("repaired", moved, "time goes back at {rows}: the rows were sorted by time")
            clock.rows = order
    if clock.rows is not None:
        clock.time = time[clock.rows]
    return clock


def _travel(values: Floats) -> float:
    return float(np.abs(np.diff(values[np.isfinite(values)])).sum())


def _is_regular(given: Floats, ordered: Floats) -> bool:
    """A wrong stamp, or a clock that was set back, would leave a hole or interleave two runs."""
    before, after = np.diff(given), np.diff(ordered)
    if len(given) < FEWEST_SAMPLES:
        return True
    usual = np.median(np.abs(before)) if np.mean(before < 0) < 0.2 else np.median(after)
    short = [np.count_nonzero(np.abs(steps) < 0.6 * usual) for steps in (before, after)]
    return bool(after.max() < np.ptp(given) / 4 and short[1] <= short[0] + 0.2 * np.sum(before < 0))


def mend_clock(clock: Clock, traces: Sequence[Trace]) -> None:
    """`traces` are the signals that have a value at every time."""
    steps = np.diff(clock.time)
    if len(steps) < 3:
        return
    low, high = steps.min(), steps.max()
    if low > 0 and high - low < JITTER * low:
        return
    is_coarse = np.count_nonzero(steps == 0) > len(steps) / 4
    if not (steps > 0).any():
        return
    step = typical(steps[steps > 0])
    has_gaps = _remove_jumps(clock, steps, step, traces)
    if low < 0:
        clock.time = np.maximum.accumulate(clock.time)
    if is_coarse and len(traces):
        _spread_repeated_times(clock)
    elif not has_gaps and _is_sampled_evenly(clock.time, traces):
        _make_even(clock, "the timestamps are rounded or late, but the signals look evenly sampled")


def _remove_jumps(clock: Clock, steps: Floats, step: float, traces: Sequence[Trace]) -> bool:
    """Where the signals go on smoothly, no time was lost. Returns whether true gaps remain."""
    back = np.flatnonzero(steps < 0) + 1
    # A short step back follows a stamp that was late.
    lateness = -10 * typical(steps[back - 1]) if len(back) > _FEW_STEPS_BACK else 0
    back = back[-steps[back - 1] > max(_SHORTEST_JUMP * step, lateness)]
    forward = np.flatnonzero(steps > _SHORTEST_JUMP * step) + 1
    # A clock that catches up afterwards was only late, and one that often stalls is uneven.
    ahead = clock.time.take(forward + 50, mode="clip") - clock.time[forward]
    forward = forward[ahead > np.minimum(50, len(steps) - forward) * step - steps[forward - 1] / 2]
    judged = forward if len(forward) <= _MOST_JUMPS else forward[:0]
    false = [row for row in judged if _lost_nothing(traces, row, steps[row - 1] / step)]
    # Among many true gaps, the signals meet by chance after some.
    false = false if 2 * len(false) >= len(judged) else []
    # One wrong stamp is a jump each way.
    paired = forward[is_near(forward, back, 1, 1)]
    jumps = np.unique(np.concatenate([back, paired, np.array(false, dtype=np.intp)]))
    has_gaps = not np.isin(forward, jumps).all()
    if not len(jumps):
        return has_gaps
    size = steps[jumps - 1][np.argmax(np.abs(steps[jumps - 1]))] - step
    usual = steps[(steps >= 0) & (steps <= _SHORTEST_JUMP * step)].mean()
    steps[jumps - 1] = usual
    clock.time = clock.time[0] + np.append(0, np.cumsum(steps))
    rough = np.unique(np.concatenate([back[:0], *(trace.rough[0] for trace in traces)]))
    clock.restarts = back[is_near(back, rough, 2, 1)]
    if len(mended := np.setdiff1d(jumps, clock.restarts)):
        text = f"the clock jumps by {size:.4g} s at {{rows}}, but the signals go on"
        clock.note("repaired", mended, f"{text}: the jump was taken out")
    if len(clock.restarts):
        text = "time goes back at {rows}, and the signals jump: it was taken for a new run"
        clock.note("left out", clock.restarts, text)
    return has_gaps


def _lost_nothing(traces: Sequence[Trace], row: int, samples: float) -> bool:
    """Whether all signals are smooth at `row`, and one moves so fast that a gap would show."""
    is_telling = False
    for trace in traces:
        around = trace.values[max(0, row - 64) : row + 64]
        if not 8 <= row <= len(trace) - 8 or is_near(np.array([row]), trace.rough[0], 2, 1)[0]:
            return False
        bends = np.abs(np.diff(trace.values[row - 8 : row + 8], 4))
        reach = min(round(samples), len(around) // 2)
        moved = np.abs(around[reach:] - around[:-reach]).mean()
        is_telling |= moved > 4 * max(bends.max(), 2 * trace.count, 1e-4 * trace.span)
    return is_telling


def _spread_repeated_times(clock: Clock) -> None:
    """A coarse clock, or a serial port that delivers in batches, gives many rows one time."""
    time, samples = clock.time, np.arange(len(clock.time))
    first = np.flatnonzero(np.diff(time, prepend=-np.inf) > 0)
    if len(first) < 4:
        return
    line = np.polyval(np.polyfit(first[1:], time[first[1:]] - time[0], 1), samples) + time[0]
    cause = "many rows share their time"
    # Lost rows make the error wander, whereas that of late stamps changes at random.
    errors = (time - line)[first[1:]]
    is_steady = np.std(errors) < 2 * np.std(np.diff(errors)) + (line[1] - line[0])
    if is_steady and np.abs(time - line).max() < 4 * np.quantile(np.diff(time[first]), 0.9):
        _make_even(clock, cause, line)
        return
    spread = np.interp(samples, first, time[first])
    spread[first[-1] :] += line[first[-1] :] - line[first[-1]]
    clock.note("repaired", samples, f"{cause}: they were spread evenly up to the next time")
    clock.time = spread


def _is_sampled_evenly(time: Floats, traces: Sequence[Trace]) -> bool:
    """Samples that are truly uneven, or lost, leave a kink in signals that are taken as even."""
    steps = np.diff(time)
    usual = (time[-1] - time[0]) / len(steps)
    line = np.linspace(time[0], time[-1], len(time))
    off = np.ptp(time - line)
    if not traces or len(steps) < FEWEST_SAMPLES or not JITTER * usual < off < 2 * np.ptp(steps):
        return False
    some = slice(max(0, len(steps) - _JUDGED_SAMPLES) // 2, (len(steps) + _JUDGED_SAMPLES) // 2)
    stretch, shares = steps[some] / usual - 1, []
    for trace in traces:
        # How much of each step's excess length shows in the signal's rise over that step.
        rise = np.diff(trace.values)[some]
        pace = np.convolve(rise, np.ones(3) / 3, "same")
        bends, predicted = np.diff(rise, 2), np.diff(pace * stretch, 2)
        power = predicted @ predicted
        share = bends @ predicted / (power or 1)
        doubt = np.linalg.norm((bends - share * predicted) * predicted) / (power or 1)
        # A single jump in a command says nothing.
        if power > 10 * np.max(predicted**2) and doubt < 0.1:
            shares.append(share + 3 * doubt)
    return bool(shares) and max(shares) < 0.4


def _make_even(clock: Clock, cause: str, line: Floats | None = None) -> None:
    samples = np.arange(len(clock.time))
    if line is None:
        step, start = np.polyfit(samples, clock.time - clock.time[0], 1)
        line = clock.time[0] + start + step * samples
    rate = samples[-1] / (line[-1] - line[0])
    clock.note("repaired", samples, f"{cause}, so a constant rate of {rate:.6g} Hz was assumed")
    clock.time = line
