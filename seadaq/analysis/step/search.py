"""Where a step lies in a record: by its command, or by the response alone."""

from typing import NamedTuple

import numpy as np

from seadaq.analysis.numerics import block_means, white_noise
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError

_SEARCHED_POINTS = 2000


class Step(NamedTuple):
    """The first sample of the level before it, its own first sample, and the one after its last."""

    before: int
    start: int
    end: int
    size: float  # of the command
    rise: int = 0  # the samples that the command takes to get 90% of the way


def step_in_command(u: Floats, y: Floats) -> Step:
    """The first of the largest steps, up to the command's next change."""
    jumps, span = np.abs(np.diff(u)), np.ptp(u)
    if span == 0:
        # Loggers often start with the step itself, which shows as a response that starts at rest.
        first, last = y[np.isfinite(y)][[0, -1]]
        if u[0] == 0 or abs(first) > 0.05 * abs(last):
            raise AnalysisError(
                "the command is constant: record from before the step, or leave out --input"
            )
        return Step(0, 0, len(u), float(u[0]))
    tolerance = max(1e-6 * span, 8 * white_noise(u, robust=True))
    start = int(np.argmax(jumps >= 0.99 * jumps.max())) + 1
    changes = np.flatnonzero(jumps > tolerance) + 1
    before = int(np.max(changes[changes < start], initial=0))
    end = int(np.min(changes[changes > start], initial=len(u)))
    is_jump = jumps.max() > max(tolerance, 0.02 * span) and np.mean(jumps > tolerance) <= 0.2
    if is_jump and (end - start > 2 or end == len(u)) and (start - before > 1 or before == 0):
        return Step(before, start, end, float(u[start:end].mean() - u[before:start].mean()))
    # A measured or slew-limited command takes a while to rise.
    if (step := step_in_response(u)) is None or step.start < 3:
        raise AnalysisError("the command has no step: it must move to a new level, then hold")
    size = u[(step.start + step.end) // 2 : step.end].mean() - u[: step.start].mean()
    rise = np.argmax((u[step.start :] - u[: step.start].mean()) / size > 0.9)
    return step._replace(size=float(size), rise=int(rise))


def step_in_response(y: Floats) -> Step | None:
    """The first move to a new level, up to the next move. None if it never comes to one."""
    width = len(y) // _SEARCHED_POINTS + 1
    z = block_means(y, width)
    noise = white_noise(z, robust=True)
    away = np.abs(z - z[0]) > max(0.1 * np.ptp(z), 8 * noise)
    if not away.any():
        return None
    left = int(np.argmax(away))
    onset = _onset(z, left)
    level = float(np.median(z[: onset + 1]))
    for rise in np.unique(np.geomspace(left - onset, 0.7 * (len(z) - onset), 60).astype(int)):
        after = z[onset + rise : onset + 3 * rise + 8]
        change = float(np.median(after)) - level
        if abs(change) > 0.08 * np.ptp(z) and np.ptp(after) < 0.2 * abs(change) + 5 * noise:
            break
    else:
        return None
    rest = z[onset + rise :]
    moved = np.abs(rest - level - change) > 0.3 * abs(change) + 5 * noise
    end = len(z)
    if moved.any():
        again = int(np.argmax(moved))
        end = onset + rise + again // 2 + _onset(rest[again // 2 :], again - again // 2)
    # The samples show the start more exactly than their means.
    start = _onset(y, min(len(y) - 1, (left + 1) * width)) if width > 1 else onset
    return Step(0, start, len(y) if end == len(z) else end * width, np.nan)


def _onset(values: Floats, left: int) -> int:
    """The last sample at the first level, before the move that has gone far at `left`."""
    quiet = values[: max(1, left // 2)]
    level, size = np.median(quiet), values[left] - np.median(quiet)
    progress = (values[:left] - level) * np.sign(size)
    scatter = 1.25 * np.mean(np.abs(np.diff(quiet))) if len(quiet) > 8 else 0.0
    resting = np.flatnonzero(progress <= max(0.5 * scatter, 0.05 * abs(size)))
    # Without a rest before it, the first half of the move would pass for one.
    is_rest = len(resting) and np.ptp(quiet) < 0.3 * abs(size) + 6 * scatter
    return int(resting[-1]) if is_rest else 0
