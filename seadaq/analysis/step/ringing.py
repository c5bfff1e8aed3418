"""The frequency and the damping of an oscillation that dies away."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.numerics import correlation_factor, turning_points, white_noise
from seadaq.arrays import Floats, Indices

_MOST_POINTS = 200_000
_FEWEST_TURNS = 3
_CLOSE_FIT = 0.1  # the residual of a damped sine, over the oscillation
_OTHER_DAMPING = 1.3


@dataclass(frozen=True)
class Ringing:
    hz: float
    hz_std: float
    damping_ratio: float
    damping_std: float
    start: int
    """The sample of the first peak."""
    turns: int
    swing: float
    """From the first peak to the second."""
    damping_range: tuple[float, float] | None
    """The ratio in the first and in the second half, if they clearly differ."""


def find_ringing(time: Floats, values: Floats) -> Ringing | None:
    """The largest train of evenly spaced peaks that shrink."""
    stride = len(values) // _MOST_POINTS + 1
    time, values = time[::stride], values[::stride]
    is_new = np.diff(time, prepend=-np.inf) > 0
    samples, time, values = np.flatnonzero(is_new) * stride, time[is_new], values[is_new]
    if len(values) < 8:
        return None
    gaps = np.diff(np.unique(values))
    # In the quietest part, since a fast oscillation would count as noise.
    parts = np.array_split(values, min(8, len(values) // 8))
    noise = min(max(white_noise(part) for part in parts[-2:]), white_noise(values, robust=True))
    least = max(9 * noise, 2.5 * gaps.min(initial=np.ptp(values)), 0.02 * np.ptp(values))
    turns, shown = turning_points(values, min(least, 0.3 * np.ptp(values)))
    if len(turns) < 2:
        return None
    # The last swing has no next one to show its end.
    rest = np.sign(values[shown[-1]] - values[turns[-1]]) * values[shown[-1] :]
    reach = shown[-1] + int(np.argmax(rest[: 2 * (turns[-1] - turns[-2])]))
    turns = np.append(turns, reach) if values[reach] != values[-1] else turns
    if len(train := _longest_train(time, values, turns)) < _FEWEST_TURNS:
        return None
    times, heights = _peaks(time, values, train)
    swings = np.abs(np.diff(heights))
    speed, decay = _from_peaks(times, swings)
    if decay * np.ptp(times) < 0.05:
        return None
    halves = [
        _from_peaks(
            times[start : start + len(swings) // 2 + 2], swings[start:][: len(swings) // 2 + 1]
        )
        for start in (0, (len(swings) - 1) // 2)
    ]
    speed_std, decay_std = np.abs(np.subtract(halves[0], halves[1])) / 4
    # What the peaks of a swing that is no damped sine may be off by.
    rough = np.array([0.05 * speed, 0.4 * decay]) / len(train)
    part = slice(train[0], min(len(time), 2 * train[-1] - train[-2]))
    if fitted := _damped_sine(time[part] - time[train[0]], values[part], speed, decay):
        (speed, decay), stds = fitted
        speed_std, decay_std = np.maximum(stds, np.array([speed_std, decay_std]) * _is_many(swings))
    else:
        speed_std, decay_std = np.maximum(rough, [speed_std, decay_std])
    early, late = (rate / math.hypot(rate, each) for each, rate in halves)
    differs = _is_many(swings) and not late / _OTHER_DAMPING < early < late * _OTHER_DAMPING
    size = math.hypot(speed, decay)
    return Ringing(
        hz=speed / math.tau,
        hz_std=float(speed_std) / math.tau,
        damping_ratio=decay / size,
        damping_std=math.hypot(decay_std, decay * speed_std / size) / size,
        start=int(samples[train[0]]),
        turns=len(train),
        swing=float(swings[0]),
        damping_range=(early, late) if differs and swings[len(swings) // 2] > 30 * noise else None,
    )


def _is_many(swings: Floats) -> bool:
    return len(swings) >= 6


def _longest_train(time: Floats, values: Floats, turns: Indices) -> Indices:
    spans, swings = np.diff(time[turns]), np.abs(np.diff(values[turns]))
    step = float(np.median(np.diff(time)))
    is_steady = np.abs(np.diff(spans)) < 0.3 * np.maximum(spans[1:], spans[:-1]) + 1.5 * step
    is_steady &= swings[1:] < 1.25 * swings[:-1] + 0.03 * swings.max()
    trains = np.split(np.arange(len(spans)), np.flatnonzero(~is_steady) + 1)
    best = max(trains, key=lambda each: (len(each) > 1) * float(swings[each] @ spans[each]))
    train = turns[best[0] : best[-1] + 2]
    # A swing that builds up, or starts from rest, is not yet free.
    train = train[int(np.argmax(swings[best] >= 0.97 * swings[best].max())) :]
    return train[1:] if len(train) > _FEWEST_TURNS or train[0] == 0 else train


def _peaks(time: Floats, values: Floats, train: Indices) -> tuple[Floats, Floats]:
    """Each peak's time and height, from a parabola."""
    reach = max(1, int(np.median(np.diff(train)) / 4))
    around = (train[:, None] + np.arange(-reach, reach + 1)).clip(0, len(time) - 1)
    span = np.ptp(time[around], axis=1)
    offsets = (time[around] - time[train, None]) / span[:, None]
    designs = offsets[..., None] ** np.arange(3)
    level, slope, bend = (np.linalg.pinv(designs) @ values[around][..., None])[..., 0].T
    shift = np.divide(-slope, 2 * bend, out=np.zeros(len(train)), where=bend != 0).clip(-0.5, 0.5)
    shift[span > 2 * np.median(span)] = 0  # next to a gap
    return time[train] + shift * span, level + shift * (slope + shift * bend)


def _from_peaks(times: Floats, swings: Floats) -> tuple[float, float]:
    """The angular frequency and the rate of decay, by the logarithmic decrement."""
    weights = np.append(swings, swings[-1])
    half_period = np.polyfit(np.arange(len(times)), times, 1, w=weights)[0]
    decrement = np.polyfit(np.arange(len(swings)), np.log(swings + 1e-300), 1, w=swings)[0]
    return math.pi / half_period, -decrement / half_period


def _damped_sine(
    time: Floats, values: Floats, speed: float, decay: float
) -> tuple[tuple[float, float], Floats] | None:
    """The same two by Gauss-Newton steps, with their deviations. None unless that fits closely."""
    for _ in range(8):
        wave = np.exp((-decay + 1j * speed) * time)
        linear = np.column_stack([wave.real, wave.imag, np.ones(len(time)), time / time[-1]])
        a, b, *_ = sizes = np.linalg.lstsq(linear, values)[0]
        swing = (a - 1j * b) * wave
        slopes = np.column_stack([-time * swing.imag, -time * swing.real, linear])
        residual = values - linear @ sizes
        change = np.linalg.lstsq(slopes, residual)[0]
        speed, decay = speed + change[0], decay + change[1]
        if not (speed > 0 and 0 < decay < 2 * speed):
            return None
    if residual.var() > _CLOSE_FIT**2 * swing.real.var() + 2 * white_noise(residual) ** 2:
        return None
    variance = residual @ residual / max(1, len(time) - 6) * correlation_factor(residual)
    return (speed, decay), np.sqrt(variance * np.diag(np.linalg.pinv(slopes.T @ slopes))[:2])
