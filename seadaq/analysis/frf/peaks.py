"""Finds a resonance or an antiresonance, by the magnitude and the phase together."""

import math

import numpy as np

from seadaq.arrays import Complexes, Floats

_DB = math.log(10) / 20
# A sharp peak stands out within an octave. A damped one is lower, but turns the phase further.
SHARP_HEIGHT, SHARP_TURN = 3 * _DB, math.radians(10)
DAMPED_HEIGHT, DAMPED_TURN = 1 * _DB, math.radians(80)
# A deep notch whose zeros are unstable turns the phase the other way.
DEEP, DEEP_TURN = 10 * _DB, math.radians(110)
# In units of `std`. It is over 95%, because the highest of many lines is picked.
MARGIN = 2
# After a step, harmonics make lobes of up to this share of the highest response.
HIGHEST_LOBE = 0.25


def most_prominent(
    frequency: Floats, response: Complexes, std: Floats, sign: int, highest: float
) -> float | None:
    """The most prominent peak (`sign` 1) or notch (-1) that is certain, up to `highest` Hz."""
    magnitude = np.abs(response)
    clear = magnitude > 2 * MARGIN * std
    is_precise = magnitude > 5 * MARGIN * std
    if np.count_nonzero(clear) < 5:
        return None
    # A notch is a peak of the inverse response. These are the bounds of that one's level.
    low, high = (
        sign * np.log(np.maximum(magnitude + side * sign * MARGIN * std, 1e-300))
        for side in (-1, 1)
    )
    level = sign * np.log(np.maximum(magnitude, 1e-300))
    lag, lag_error = _lag(response[clear], sign), MARGIN * std[clear] / magnitude[clear]
    clear_before = np.append(0, np.cumsum(clear))

    def turns(start: int, peak: int, stop: int) -> tuple[float, float]:
        """How far the lag certainly grows across the peak, and how far it certainly shrinks."""
        left = slice(clear_before[start], clear_before[peak + 1])
        right = slice(clear_before[peak], clear_before[stop])
        grows, shrinks = (
            np.max(way * lag[right] - lag_error[right], initial=-np.inf)
            - np.min(way * lag[left] + lag_error[left], initial=np.inf)
            for way in (1, -1)
        )
        return float(grows), float(shrinks)

    def reach(peak: int, ratio: float) -> tuple[int, int]:
        """The lines within `ratio` of the peak's frequency, up to any that is more certain."""
        start, stop = np.searchsorted(frequency, [frequency[peak] / ratio, frequency[peak] * ratio])
        start, stop = min(start, peak - 1), min(stop + 1, len(frequency))
        higher = start + np.flatnonzero(low[start:stop] > low[peak])
        return higher[higher < peak].max(initial=start), higher[higher > peak].min(initial=stop)

    def height(start: int, peak: int, stop: int) -> float:
        return float(low[peak] - max(high[start:peak].min(), high[peak:stop].min()))

    best, found = -math.inf, None
    for peak in map(int, np.flatnonzero((low[1:-1] > low[:-2]) & (low[1:-1] >= low[2:])) + 1):
        far = reach(peak, 8)
        whole_height = height(far[0], peak, far[1])
        if whole_height < DAMPED_HEIGHT or frequency[peak] > highest:
            continue
        start, stop = reach(peak, 2)
        near_height = height(start, peak, stop)
        # The phase counts only between the feet of the peak, where no neighbour turns it.
        foot = low[peak] - min(whole_height, DEEP)
        feet = start + np.flatnonzero((high[start:stop] <= foot) & is_precise[start:stop])
        turn, _ = turns(start, peak, stop)
        start, stop = feet[feet < peak].max(initial=start), feet[feet > peak].min(initial=stop - 1)
        own_turn, reverse_turn = turns(start, peak, stop + 1)
        is_certain = (
            (near_height > SHARP_HEIGHT and own_turn > SHARP_TURN)
            or (turn > DAMPED_TURN and own_turn > SHARP_TURN)
            or (sign < 0 and near_height > DEEP and reverse_turn > DEEP_TURN)
        )
        if is_certain and near_height > best:
            # `low` leans towards the lines with a small `std`, so the level itself decides.
            top = start + np.flatnonzero(low[start : stop + 1] >= 2 * low[peak] - level[peak])
            best, found = near_height, float(frequency[top[np.argmax(level[top])]])
    return found


def is_made_of_steps(excitation: Floats) -> bool:
    """Whether the signal holds still, apart from a few steps or pulses."""
    lag = max(1, len(excitation) // 200)
    earlier = np.arange(0, len(excitation) - lag, max(1, lag // 20))
    moves = np.abs(excitation[earlier + lag] - excitation[earlier])
    return bool(np.quantile(moves, 0.8) < 0.1 * moves.max())


def start_of_lobes(frequency: Floats, response: Complexes, std: Floats) -> float:
    """Where the response to steps has rolled off so far that harmonics could shape it.

    A step excites all frequencies at once, so nothing separates the harmonics that friction adds
    to its ringing. They look like further modes, with notches between them.
    """
    magnitude = np.abs(response)
    is_drifting = magnitude[0] > 1.6 * np.interp(2 * frequency[0], frequency, magnitude)
    certain = magnitude - MARGIN * std
    if certain.max() <= 0 or (is_drifting and np.argmax(magnitude) == 0):
        return math.inf
    last = np.flatnonzero(certain >= HIGHEST_LOBE * certain.max())[-1]
    return float(frequency[last])


def _lag(response: Complexes, sign: int) -> Floats:
    """Unwrapped so that it grows across a peak that is sharper than the spacing of the lines."""
    steps = np.mod(-sign * np.diff(np.angle(response)) + 0.75 * np.pi, 2 * np.pi) - 0.75 * np.pi
    return np.append(0, np.cumsum(steps))
