"""The levels before and after a step, with their uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.numerics import correlation_factor, count_size, white_noise
from seadaq.arrays import Floats, Mask
from seadaq.errors import AnalysisError

BLOCKS = 8


@dataclass(frozen=True)
class Levels:
    response: Floats
    """Without its drift."""
    drift: float  # for each second
    initial: float
    final: float
    final_std: float
    change_std: float
    noise: float
    in_tail: Mask


def find_levels(t: Floats, y: Floats, start: int, size: float) -> Levels:
    """`t` counts from the step, which begins at `start`. The command changes by `size`."""
    drift, drift_std = _drift(t, y, start)
    y, in_tail = y - drift * t, t >= 0.75 * t[-1]
    baseline, tail = y[start // 2 : max(start, 1)], y[in_tail]
    initial, final, noise = float(baseline.mean()), float(tail.mean()), white_noise(tail)
    _refuse_unrelated(initial, final, noise, size)
    # A reading that stays on one count is still rounded.
    final_std = _std_of_mean(tail) if np.ptp(tail) else count_size(y) / math.sqrt(12)
    change_std = math.hypot(final_std, _std_of_mean(baseline), drift_std * t[-1])
    return Levels(y, drift, initial, final, final_std, change_std, noise, in_tail)


def _refuse_unrelated(initial: float, final: float, noise: float, size: float) -> None:
    if abs(final - initial) <= 3 * noise + 1e-12 * abs(final):
        raise AnalysisError(
            f"the response does not follow the step: it changes by {final - initial:.3g}, with "
            f"noise of {noise:.2g}. Check the columns, or take a larger step"
        )
    if (final - initial) * size < 0:
        raise AnalysisError(
            "the response has the opposite sign to the step: flip one, as in --output NAME:-1"
        )


def _drift(t: Floats, y: Floats, start: int) -> tuple[float, float]:
    """The slope before the step and in its last half, or 0 unless they agree. Also its error."""
    parts = [np.arange(start), np.flatnonzero(t >= 0.5 * t[-1])]
    if min(map(len, parts)) < 2 * BLOCKS:
        return 0.0, 0.0
    fits = [np.polyfit(t[part], y[part], 1) for part in parts]
    stds = [
        math.sqrt(12) * _std_of_mean(y[part] - np.polyval(fit, t[part])) / np.ptp(t[part]) + 1e-300
        for part, fit in zip(parts, fits, strict=True)
    ]
    slopes = np.array(fits)[:, 0]
    slope = float(np.average(slopes, weights=np.square(stds[::-1]) + 1e-300))
    agree = abs(slopes[0] - slopes[1]) < 3 * math.hypot(*stds) + 0.2 * abs(slope)
    matters = abs(slope) * t[-1] > 0.002 * abs(fits[1][1] - fits[0][1])
    # The length of a gap may be the clock's error.
    std = math.hypot(min(stds), slope * np.diff(t).max() / np.ptp(t))
    if (
        agree
        and matters
        and abs(slope) > 5 * min(stds)
        and (np.abs(slopes) > 2 * np.array(stds)).all()
    ):
        return slope, std
    return 0.0, agree * math.sqrt(max(0, slope**2 - min(stds) ** 2))


def _std_of_mean(values: Floats) -> float:
    """From the means of blocks, since neighbouring samples are not independent."""
    means = np.array([part.mean() for part in np.array_split(values, min(len(values), BLOCKS))])
    alike = min(BLOCKS / 2, correlation_factor(means - means.mean()))
    return float(np.std(means) * math.sqrt(alike / max(1, len(means) - 1)))
