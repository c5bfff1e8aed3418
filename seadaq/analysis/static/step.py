"""Rise time, overshoot, settling time and ringing of a step response or a free decay."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from seadaq.analysis.numerics import correlation_factor, count_size, white_noise
from seadaq.analysis.screening.clipping import stops_abruptly
from seadaq.analysis.screening.flaw import Flaw, repair_error, with_causes
from seadaq.analysis.screening.screen import screen
from seadaq.analysis.screening.screened import Screened
from seadaq.analysis.screening.trace import Trace
from seadaq.analysis.static.ringing import Ringing, find_ringing
from seadaq.analysis.static.step_search import Step, step_in_command, step_in_response
from seadaq.analysis.static.step_smoothing import filtered, second_order
from seadaq.arrays import Floats, Indices
from seadaq.errors import AnalysisError

_BAND = 0.02
_PEAK_NOISE = 4.5  # standard deviations
_LARGEST_RIPPLE = 0.15
_FEWEST_SAMPLES = 10
_BLOCKS = 8
_ENDS = ((0.05, 0.15), (0.84, 0.94))  # of the rise, where its slopes are taken


@dataclass(frozen=True)
class StepMetrics:
    """Times are in seconds from the step. What was not measured is NaN."""

    time: Floats
    response: Floats
    rise_time: float = math.nan
    """From 10% to 90% of the change."""
    rise_time_std: float = math.nan
    delay: float = math.nan
    """To 50% of the change."""
    overshoot: float = math.nan
    """As a share of the change."""
    settling_time: float = math.nan
    """After which the response stays within `settling_band`; NaN if it never does."""
    settling_band: float = math.nan
    initial: float = math.nan
    final: float = math.nan
    final_std: float = math.nan
    gain: float = math.nan
    """The response's change over the command's."""
    gain_std: float = math.nan
    settled: Indices | None = None
    """The rows that `final` is the mean of. A free decay has none."""
    ringing: Ringing | None = None
    flaws: tuple[Flaw, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def final_margin(self) -> float:
        """Half of the 95% interval."""
        return float(stdtrit(_BLOCKS - 1, 0.975)) * self.final_std

    @property
    def gain_margin(self) -> float:
        return float(stdtrit(_BLOCKS - 1, 0.975)) * self.gain_std


def step_metrics(time: ArrayLike, command: ArrayLike | None, response: ArrayLike) -> StepMetrics:
    """The response to the command's first largest step, up to the command's next change.

    Without a command, it is the first step in the response itself, or its free decay.
    """
    signals = {"response": response} | ({} if command is None else {"command": command})
    log = screen(signals, time, commands=["command"] * (command is not None))
    try:
        if np.count_nonzero(np.isfinite(log.signals["response"])) <= _FEWEST_SAMPLES:
            raise AnalysisError(f"the record is too short for a step response: {len(log)} samples")
        found = _without_command(log) if command is None else _with_command(log)
    except AnalysisError as error:
        raise AnalysisError(f"{error}{with_causes(log.flaws)}") from None
    flaws = (*log.flaws, *found.flaws)
    left = repair_error(flaws)
    if ringing := found.ringing:
        spread = math.hypot(ringing.damping_std, 3 * left * ringing.damping_ratio)
        found = replace(found, ringing=replace(ringing, damping_std=spread))
    return replace(
        found,
        rise_time_std=math.hypot(found.rise_time_std, 3 * left * found.rise_time),
        final_std=math.hypot(found.final_std, left * (found.final - found.initial)),
        gain_std=math.hypot(found.gain_std, left * found.gain),
        flaws=flaws,
        warnings=(*map(str, flaws), *found.warnings),
    )


def _with_command(log: Screened) -> StepMetrics:
    assert log.time is not None
    known = np.flatnonzero(np.isfinite(log.signals["command"]))
    step = step_in_command(log.signals["command"][known], log.signals["response"])
    before, start, end = np.append(known, len(log))[list(step[:3])]
    found = _measure(log, Step(before, start, end, step.size))
    if step.start == 0:
        text = "the command never changes, so it was taken to step from 0 at the start"
        return replace(found, warnings=(text, *found.warnings))
    return found


def _without_command(log: Screened) -> StepMetrics:
    assert log.time is not None
    known = np.flatnonzero(np.isfinite(log.signals["response"]))
    t, y = log.time[known], log.signals["response"][known]
    step, ringing = step_in_response(y), find_ringing(t, y)
    # A load may be lifted, held and let go. Then the decay is what was meant.
    is_decay = ringing is not None and ringing.turns > 3 and ringing.swing > 0.4 * np.ptp(y)
    if step and ringing and is_decay:
        is_held = (t[step.start] - t[0]) * ringing.hz > 0.5
        step = step if is_held and ringing.start < step.end else None
    found = StepMetrics(t - t[ringing.start], y, ringing=ringing) if ringing else None
    if step:
        start, end = np.append(known, len(log))[[step.start, step.end]]
        measured = replace(_measure(log, Step(0, start, end, math.nan)), delay=math.nan)
        if step.start < 3:
            text = "the response moves from the first row, so the step was taken to start there"
            measured = replace(measured, warnings=(text, *measured.warnings))
        found = found if is_decay and math.isnan(measured.settling_time) else measured
    if found is None:
        raise AnalysisError(
            "the response has neither a step to a new level nor an oscillation that dies away: "
            "check the column, name the command with --input, or record for longer"
        )
    if found.ringing and (ends := found.ringing.damping_range):
        text = (
            f"the damping ratio goes from {ends[0]:.2g} to {ends[1]:.2g} as the swing dies away"
            f"{', as with dry friction' * bool(ends[1] > ends[0])}: no single value describes it"
        )
        return replace(found, warnings=(*found.warnings, text))
    return found


def _measure(log: Screened, step: Step) -> StepMetrics:
    assert log.time is not None
    samples = step.before + np.flatnonzero(
        np.isfinite(log.signals["response"][step.before : step.end])
    )
    t, y = log.time[samples] - log.time[step.start], log.signals["response"][samples]
    start, warnings = int(np.searchsorted(samples, step.start)), []
    if len(t) - start < _FEWEST_SAMPLES:
        raise AnalysisError(
            f"the record is too short: the step is held for {len(t) - start} sample(s), and "
            f"{_FEWEST_SAMPLES} are needed. Hold it until the response settles"
        )
    in_tail = t >= 0.75 * t[-1]
    clipped = log.time[log.rows_with("clipping")] - log.time[step.start]
    clipped = clipped[(clipped >= 0) & (clipped <= log.time[step.end - 1] - log.time[step.start])]
    if np.count_nonzero(clipped >= 0.75 * t[-1]) > 0.1 * in_tail.sum():
        raise AnalysisError("the response ends past the sensor's range: take a smaller step")
    flaws = []
    slope, drift_std = _drift(t, y, start)
    if slope:
        y = y - slope * t
        text = f"the response drifts by {slope:.3g} a second before and after the step: taken out"
        rows, values = np.sort(log.file_rows[samples]), log.signals["response"]
        flaws.append(Flaw("drift", "response", "repaired", rows, text, values))
    baseline, tail = y[start // 2 : max(start, 1)], y[in_tail]
    initial, final, noise = float(baseline.mean()), float(tail.mean()), white_noise(tail)
    _refuse_unrelated(initial, final, noise, step.size)
    arrival, sign = int(np.argmax(y == tail[0])), int(np.sign(final - initial))
    is_pinned = not np.ptp(y[arrival:]) and (sign * y).max() == sign * tail[0]
    if is_pinned and arrival > start + 3 and stops_abruptly(Trace(y), arrival, sign):
        warnings.append(
            f"the response stops abruptly at {final:.4g}. If the sensor's range or a hard stop "
            "ends there, the step is larger and slower than it looks"
        )
    raw, white = (y - initial) / (final - initial), noise / abs(final - initial)
    share, noise = filtered(raw, start, white, _BAND / _PEAK_NOISE)
    ripple = _ripple(share[t >= 0.5 * t[-1]])
    band = max(_BAND, _PEAK_NOISE * noise, 1.25 * ripple)
    floor = max(_PEAK_NOISE * noise, 1.25 * ripple)
    spans, modelled = np.diff(t[start:]), None
    if ripple > _PEAK_NOISE * noise + 0.002 or spans.max() > 3.5 * np.median(spans):
        scatter = max(raw[in_tail].std(), raw[:start][-len(tail) :].std() if start > 8 else 0)
        modelled = second_order(t, raw, scatter)
    curve: tuple[Floats, Floats] = modelled or (t[start:], share[start:])
    is_smooth = modelled is not None
    if is_smooth:
        band, floor = _BAND, 0.25 * floor
    elif band > 5 * _BAND or ripple > max(_BAND, _PEAK_NOISE * noise):
        warnings.append(f"noise or ripple widens the settling band from 2% to {band:.1%}")
    low, middle, high = (_crossing(*curve, level) for level in (0.1, 0.5, 0.9))
    if high - low < 2 * np.median(spans):
        warnings.append("the rise takes under two samples, so its time is only an upper limit")
    settling = _settling_time(*curve, band)
    if math.isnan(settling):
        warnings.append(
            f"the response has not settled within {band:.0%} in {t[-1]:.3g} s, so the final value "
            "and all that refers to it are uncertain: hold the step for longer, and if it keeps "
            "swinging, take a larger step or lower the gains"
        )
    peak = float(curve[1].max() - 1)
    overshoot = peak if peak > floor + 1e-9 else 0.0
    if not is_smooth and (len(clipped) or _is_peak_missing(*curve)):
        overshoot = math.nan
        warnings.append("the overshoot was not measured, since rows are missing at the peak")
    # A reading that stays on one count is still rounded.
    final_std = _std_of_mean(tail) if np.ptp(tail) else count_size(y) / math.sqrt(12)
    level_std = max(noise, ripple / 2, final_std / abs(final - initial))
    slopes = [0.1 / (_crossing(*curve, b) - _crossing(*curve, a) + 1e-12) for a, b in _ENDS]
    return StepMetrics(
        time=t,
        response=y,
        rise_time=high - low,
        rise_time_std=math.hypot(*(level_std / s for s in slopes), 0.1 * float(np.median(spans))),
        delay=middle,
        overshoot=overshoot,
        settling_time=settling,
        settling_band=band,
        initial=initial,
        final=final,
        final_std=final_std,
        gain=(final - initial) / step.size,
        gain_std=math.hypot(final_std, _std_of_mean(baseline), drift_std * t[-1]) / abs(step.size),
        settled=log.file_rows[samples[in_tail]],
        ringing=find_ringing(t[start:], y[start:]) if overshoot != 0 else None,
        flaws=tuple(flaws),
        warnings=tuple(warnings),
    )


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
    if min(map(len, parts)) < 2 * _BLOCKS:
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
    means = np.array([part.mean() for part in np.array_split(values, min(len(values), _BLOCKS))])
    alike = min(_BLOCKS / 2, correlation_factor(means - means.mean()))
    return float(np.std(means) * math.sqrt(alike / max(1, len(means) - 1)))


def _ripple(share: Floats) -> float:
    """The height of a small swing that goes on through the last half of the step, or 0."""
    errors = share - share.mean()
    first, second = np.array_split(errors, 2)
    height = float(np.abs(errors).max())
    if len(share) < 2 * _BLOCKS or height > _LARGEST_RIPPLE or first.std() > 1.7 * second.std():
        return 0.0
    sides = np.sign(errors[np.abs(errors) > 0.3 * height])
    return height if np.count_nonzero(np.diff(sides)) >= 3 else 0.0


def _crossing(t: Floats, share: Floats, level: float) -> float:
    """NaN if that happens while rows are missing."""
    index = int(np.argmax(share >= level))
    around = slice(max(index - 1, 0), index + 1)
    is_gap = np.ptp(t[around]) > 3.5 * np.median(np.diff(t)) and np.ptp(share[around]) > 0.3
    return math.nan if is_gap else float(np.interp(level, share[around], t[around]))


def _is_peak_missing(t: Floats, share: Floats) -> bool:
    """Whether a gap that could hide a peak lies between the rise and the highest sample."""
    risen, top = int(np.argmax(share >= 0.9)), int(np.argmax(share))
    limit = max(3.5 * np.median(np.diff(t)), 0.25 * t[risen])
    last = min(top, int(np.searchsorted(t, 3 * t[risen]))) + 2
    return bool(np.diff(t[max(risen - 1, 0) : last]).max(initial=0) > limit)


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
