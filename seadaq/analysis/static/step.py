"""Rise time, overshoot and settling time of a step response."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from seadaq.analysis.numerics import white_noise, whole_rows
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError, InputError

_BAND = 0.02
_FEWEST_SAMPLES = 10
_BLOCKS = 8


@dataclass(frozen=True)
class StepMetrics:
    """Times are in seconds from the step."""

    rise_time: float
    """From 10% to 90% of the change."""
    delay: float
    """To 50% of the change."""
    overshoot: float
    """As a share of the change."""
    settling_time: float
    """After which the response stays within `settling_band`; NaN if it never does."""
    settling_band: float
    initial: float
    final: float
    final_std: float
    gain: float
    """The response's change over the command's."""
    settled: slice
    """The samples that `final` is the mean of."""
    time: Floats
    response: Floats
    warnings: tuple[str, ...]

    @property
    def final_margin(self) -> float:
        """Half of the 95% interval."""
        return float(stdtrit(_BLOCKS - 1, 0.975)) * self.final_std


def step_metrics(time: ArrayLike, command: ArrayLike, response: ArrayLike) -> StepMetrics:
    """The response to the command's first largest step, up to the command's next change."""
    (t, u, y), warnings = whole_rows(time=time, command=command, response=response)
    if len(t) <= _FEWEST_SAMPLES:
        raise AnalysisError(f"the record is too short for a step response: {len(t)} samples")
    if (np.diff(t) < 0).any():
        raise InputError("time goes backwards: keep one run a file, in order, or give --rate")
    before, start, end, size = _find_step(u, y)
    if end - start < _FEWEST_SAMPLES:
        raise AnalysisError(
            f"the record is too short: the step is held for {end - start} sample(s), and "
            f"{_FEWEST_SAMPLES} are needed. Hold it until the response settles"
        )
    if start == 0:
        warnings.append("the command never changes, so it was taken to step from 0 at the start")
    initial = float(y[(before + start) // 2 : max(start, 1)].mean())
    t, y, after = t[before:end] - t[start], y[before:end], slice(start - before, None)
    tail = y[t >= 0.75 * t[-1]]
    final, noise = float(tail.mean()), white_noise(tail)
    if abs(final - initial) <= 3 * noise + 1e-12 * abs(final):
        raise AnalysisError(
            f"the response does not follow the step: it changes by {final - initial:.3g}, with "
            f"noise of {noise:.2g}. Check the columns, or take a larger step"
        )
    if (final - initial) * size < 0:
        raise AnalysisError(
            "the response has the opposite sign to the step: flip one, as in --output NAME:-1"
        )
    share, noise = _smoothed((y - initial) / (final - initial), after, noise / abs(final - initial))
    band = max(_BAND, 4.5 * noise)
    if band > 5 * _BAND:
        warnings.append(f"noise widens the band for the settling time from 2% to {band:.1%}")
    low, middle, high = (_crossing(t[after], share, level) for level in (0.1, 0.5, 0.9))
    if high - low < 2 * np.median(np.diff(t)):
        warnings.append("the rise takes under two samples, so its time is only an upper limit")
    settling = _settling_time(t[after], share, band)
    if math.isnan(settling):
        warnings.append(
            f"the response has not settled within {band:.0%} in {t[-1]:.3g} s, so the final value "
            "and all that refers to it are uncertain: hold the step for longer, and if it keeps "
            "swinging, take a larger step or lower the gains"
        )
    means = [block.mean() for block in np.array_split(tail, min(len(tail), _BLOCKS))]
    peak = float(share.max() - 1)
    return StepMetrics(
        rise_time=high - low,
        delay=middle,
        overshoot=peak if peak > 4.5 * noise + 1e-9 else 0.0,
        settling_time=settling,
        settling_band=band,
        initial=initial,
        final=final,
        final_std=float(np.std(means) / math.sqrt(max(1, len(means) - 1))),
        gain=(final - initial) / size,
        settled=slice(end - len(tail), end),
        time=t,
        response=y,
        warnings=tuple(warnings),
    )


def _find_step(u: Floats, y: Floats) -> tuple[int, int, int, float]:
    """The start of the level before the step, the step's start and end, and its size."""
    jumps, span = np.abs(np.diff(u)), np.ptp(u)
    if span == 0:
        # Loggers often start with the step itself, which shows as a response that starts at rest.
        if u[0] == 0 or abs(y[0]) > 0.05 * abs(y[-1]):
            raise AnalysisError("the command is constant: record from before the step")
        return 0, 0, len(u), float(u[0])
    tolerance = max(1e-6 * span, 8 * white_noise(u, robust=True))
    if jumps.max() <= max(tolerance, 0.02 * span) or np.mean(jumps > tolerance) > 0.2:
        raise AnalysisError("the command has no step: it must jump between two samples, then hold")
    start = int(np.argmax(jumps >= 0.99 * jumps.max())) + 1
    changes = np.flatnonzero(jumps > tolerance) + 1
    before = int(np.max(changes[changes < start], initial=0))
    end = int(np.min(changes[changes > start], initial=len(u)))
    return before, start, end, float(u[start:end].mean() - u[before:start].mean())


def _smoothed(share: Floats, after: slice, noise: float) -> tuple[Floats, float]:
    """The response after the step and its noise, smoothed only so far that the rise is kept."""
    rise = int(np.argmax(share[after] >= 0.9) - np.argmax(share[after] >= 0.1))
    half = min(rise // 3, int((4.5 * noise / _BAND) ** 2 * 2))
    if half < 2:
        return share[after], noise
    # A Savitzky-Golay filter, which keeps a peak's height. scipy.signal is too slow to import.
    kernel = np.linalg.pinv(np.vander(np.arange(-half, half + 1), 3))[-1]
    smooth = np.convolve(np.pad(share, half, mode="reflect"), kernel, mode="valid")
    return smooth[after], noise * float(np.linalg.norm(kernel))


def _crossing(t: Floats, share: Floats, level: float) -> float:
    index = int(np.argmax(share >= level))
    around = slice(max(index - 1, 0), index + 1)
    return float(np.interp(level, share[around], t[around]))


def _settling_time(t: Floats, share: Floats, band: float) -> float:
    error = np.abs(share - 1)
    outside = np.flatnonzero(error > band)
    if not len(outside):
        return 0.0
    last = outside[-1]
    # The final value is the mean of the last quarter, so a slow creep also ends inside the band.
    if t[last] > 0.65 * t[-1]:
        return math.nan
    return float(np.interp(band, error[[last + 1, last]], t[[last + 1, last]]))
