"""Where each cycle of a recording begins: by the waveform, or else by the motion."""

import math

import numpy as np

from seadaq.analysis.motion.signals import is_moving
from seadaq.analysis.run import Run
from seadaq.arrays import Floats, Rows
from seadaq.bench.signals import Flag
from seadaq.errors import AnalysisError, InputError
from seadaq.loop.excitation import LEAD_TIME

_FEWEST_TICKS = 8
_LONGEST_SEARCH = 2**18  # rows from which the usual period is found
_SIMILAR = 0.5  # the autocorrelation of a signal that repeats
_SHORTEST_SHARE, _LONGEST_SHARE = 0.7, 1.5  # of the usual period


def find_cycles(run: Run, rows: Rows, period: float | None) -> tuple[str, Floats, Floats]:
    """What defines the cycles, and the times at which each starts and ends."""
    rate, is_playing = run.bench.device.rate, (rows["flags"] & Flag.PLAYING) != 0
    rows = rows[is_playing] if is_playing.any() else rows
    if period is not None and not _FEWEST_TICKS / rate <= period < math.inf:
        raise InputError(f"the period must be at least {_FEWEST_TICKS / rate:g} s, not {period:g}")
    own, fade = _waveform_period(run)
    if length := period or own:
        first, last = rows["time"][0], rows["time"][-1] + 1.5 / rate
        starts = first + length * np.arange(math.floor((last - first) / length))
        starts = starts[(starts >= first + fade) & (starts + length <= last - fade)]
        return "the given period" if period else "the waveform", starts, starts + length
    signal = "load_angle" if is_moving(rows, run.bench) else "torque_request"
    values = rows[signal].astype(np.float64)
    usual = _usual_period(values[:_LONGEST_SEARCH]) / rate
    times = [-math.inf]
    for time in _rising_crossings(rows["time"], values):
        times += [time] if time - times[-1] > _SHORTEST_SHARE * usual else []
    starts, ends = np.array(times[1:-1]), np.array(times[2:])
    is_whole = ends - starts < _LONGEST_SHARE * usual  # and not a pause
    return signal, starts[is_whole], ends[is_whole]


def _waveform_period(run: Run) -> tuple[float | None, float]:
    """Also the time over which it fades in and out."""
    experiment, rate = run.experiment, run.bench.device.rate
    if experiment is None or not experiment.size or experiment.source != "motor":
        return None, 0.0
    if (period := experiment.period_at(rate)) and experiment.repeat == 1:
        is_resolved = period * rate >= _FEWEST_TICKS
        return period if is_resolved else None, experiment.wave(period).fade
    start = next((each for each in run.events if each["kind"] == "experiment_start"), {})
    if experiment.repeat == 1 or "duration" not in start:
        return None, 0.0
    # A table's length is not among the keys. The planned duration holds for a stopped run too.
    played = start["duration"] - LEAD_TIME - experiment.wave(1.0).ring_down
    return experiment.wave(period or played / experiment.repeat).cycle, 0.0


def _usual_period(values: Floats) -> int:
    """In rows: the first peak of the autocorrelation that is nearly as high as the highest."""
    count = len(values)
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * count)) ** 2
    similarity = np.fft.irfft(power)[: count // 2] / (count - np.arange(count // 2))
    past_centre = np.flatnonzero(similarity < 0)
    later = similarity[past_centre[0] :] if past_centre.size else np.zeros(1)
    if not later.max() > _SIMILAR * similarity[:1].sum() > 0:
        raise AnalysisError(
            "neither the waveform nor the motion repeats",
            "record at least three cycles, or give --period",
        )
    first = int(np.argmax(later > 0.9 * later.max())) + past_centre[0]
    return int(first + similarity[first : first + first // 4 + 1].argmax())


def _rising_crossings(time: Floats, values: Floats) -> Floats:
    """Where it rises through 60% of its range, after it has been below 40%."""
    low, high = np.quantile(values, [0.01, 0.99])
    lower, upper = low + 0.4 * (high - low), low + 0.6 * (high - low)
    outside = np.flatnonzero((values < lower) | (values > upper))
    after = outside[1:][np.diff((values[outside] > upper).astype(int)) > 0]
    share = (values[after] - upper) / (values[after] - values[after - 1])
    return np.asarray(time[after] - share * (time[after] - time[after - 1]))
