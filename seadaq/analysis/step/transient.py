"""The rise, the overshoot and the settling of a step response."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.step.levels import BLOCKS, Levels
from seadaq.analysis.step.smoothing import filtered, second_order
from seadaq.arrays import Floats

_BAND = 0.02
_PEAK_NOISE = 4.5  # standard deviations
_LARGEST_RIPPLE = 0.15
_GAP = 3.5  # sample steps
_ENDS = ((0.05, 0.15), (0.84, 0.94))  # of the rise, where its slopes are taken


@dataclass(frozen=True)
class Transient:
    rise_time: float
    rise_time_std: float
    delay: float
    overshoot: float
    settling_time: float
    settling_band: float
    warnings: tuple[str, ...]


def measure_transient(t: Floats, start: int, levels: Levels, *, is_clipped: bool) -> Transient:
    change, warnings = levels.final - levels.initial, []
    raw = (levels.response - levels.initial) / change
    share, noise = filtered(raw, start, levels.noise / abs(change), _BAND / _PEAK_NOISE)
    ripple = _ripple(share[t >= 0.5 * t[-1]])
    floor = max(_PEAK_NOISE * noise, 1.25 * ripple)
    after = slice(max(start - 1, 0), None)
    spans, band = np.diff(t[after]), max(_BAND, floor)
    step, modelled = float(np.median(spans)), None
    if ripple > _PEAK_NOISE * noise + 0.002 or spans.max() > _GAP * step:
        before = raw[:start][-levels.in_tail.sum() :]
        modelled = second_order(
            t, raw, max(raw[levels.in_tail].std(), before.std() if start else 0)
        )
    if modelled:
        (times, curve), band, floor = modelled, _BAND, 0.25 * floor
    else:
        # The response cannot leave its level before the step.
        times, curve = np.maximum(t[after], 0), share[after]
        if band > 5 * _BAND or ripple > max(_BAND, _PEAK_NOISE * noise):
            warnings.append(f"noise or ripple widens the settling band from 2% to {band:.1%}")

    def crossing(level: float) -> float:
        index = int(np.argmax(curve >= level))
        around = slice(max(index - 1, 0), index + 1)
        is_gap = not modelled and np.ptp(t[after][around]) > _GAP * step
        if is_gap and np.ptp(curve[around]) > 0.15:
            return math.nan
        return float(np.interp(level, curve[around], times[around]))

    rise = crossing(0.9) - crossing(0.1)
    if math.isnan(rise):
        warnings.append("the rise time was not measured, since rows are missing in the rise")
    elif rise < 2 * step:
        warnings.append("the rise takes under two samples, so its time is only an upper limit")
    if math.isnan(settling := _settling_time(times, curve, band)):
        warnings.append(
            f"the response has not settled within {band:.0%} in {t[-1]:.3g} s, so the final value "
            "and all that refers to it are uncertain: hold the step for longer, and if it keeps "
            "swinging, take a larger step or lower the gains"
        )
    peak = float(curve.max() - 1)
    overshoot = peak if peak > floor + 1e-9 else 0.0
    if not modelled and (is_clipped or _is_peak_missing(times, curve)):
        overshoot = math.nan
        warnings.append("the overshoot was not measured, since rows are missing at the peak")
    level_std = max(noise, ripple / 2, levels.final_std / abs(change))
    at_ends = [level_std * (crossing(high) - crossing(low)) / (high - low) for low, high in _ENDS]
    rise_std = math.hypot(*np.nan_to_num(at_ends, nan=rise / 10), 0.1 * step)
    # If rows are lost at the step itself, its moment is unknown.
    delay = crossing(0.5) if t[start] > 0 or spans[0] <= _GAP * step else math.nan
    return Transient(rise, rise_std, delay, overshoot, settling, band, tuple(warnings))


def _ripple(share: Floats) -> float:
    """The height of a small swing that goes on through the last half of the step, or 0."""
    errors = share - share.mean()
    first, second = np.array_split(errors, 2)
    height = float(np.abs(errors).max())
    if len(share) < 2 * BLOCKS or height > _LARGEST_RIPPLE or first.std() > 1.7 * second.std():
        return 0.0
    sides = np.sign(errors[np.abs(errors) > 0.3 * height])
    return height if np.count_nonzero(np.diff(sides)) >= 3 else 0.0


def _is_peak_missing(t: Floats, share: Floats) -> bool:
    """Whether a gap that could hide a peak lies between the rise and the highest sample."""
    risen, top = int(np.argmax(share >= 0.9)), int(np.argmax(share))
    limit = max(_GAP * np.median(np.diff(t)), 0.25 * t[risen])
    last = min(top, int(np.searchsorted(t, 3 * t[risen]))) + 2
    return bool(np.diff(t[max(risen - 1, 0) : last]).max(initial=0) > limit)


def _settling_time(t: Floats, share: Floats, band: float) -> float:
    error = np.abs(share - 1)
    outside = np.flatnonzero(error > band)
    if not len(outside):
        return 0.0
    last = outside[-1]
    if last == len(t) - 1:
        return math.nan
    # The final value is the mean of the last quarter, so a slow creep also ends inside the band.
    if t[last] > 0.65 * t[-1]:
        return math.nan
    return float(np.interp(band, error[[last + 1, last]], t[[last + 1, last]]))
