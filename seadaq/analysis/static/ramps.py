"""Slow ramps of the command, cut into short parts that serve as holds."""

from dataclasses import replace

import numpy as np

from seadaq.analysis.numerics import block_means, turning_points, white_noise
from seadaq.analysis.static.holds import Holds, Samples, averaged

_PARTS_IN_RANGE, _MOST_PARTS, _FEWEST_PARTS = 40, 400, 10
_SEARCHED_POINTS = 4000
_MOST_PASSES = 500
_STICKING = 0.08  # of the range. After each turn, friction holds the motor for a while
_FEWEST_ROWS = 20  # in a pass from one turn of the command to the next


def find_ramps(samples: Samples, shortest: float) -> Holds | None:
    """None unless one command moves smoothly, and takes `shortest` from one turn to the next."""
    command = samples.command[:, 0]
    if samples.command.shape[1] > 1 or len(command) < _FEWEST_ROWS or not np.ptp(command):
        return None
    width = len(command) // _SEARCHED_POINTS + 1
    path, span = block_means(command, width), float(np.ptp(command))
    noise = white_noise(path, robust=True)
    turns, shown = turning_points(path, min(max(8 * noise, 0.02 * span), 0.3 * span))
    if not 0 < len(turns) <= _MOST_PASSES:
        return None
    edges = np.append(turns * width, len(command))
    lengths = np.diff(samples.time[np.minimum(edges, len(command) - 1)])
    if np.median(np.diff(edges)) < _FEWEST_ROWS or np.median(lengths) < shortest:
        return None
    count = np.clip(_MOST_PARTS // len(turns), _FEWEST_PARTS, _PARTS_IN_RANGE)
    signs = np.sign(path[shown] - path[turns])
    starts, stops, ways = [], [], []
    for start, stop, sign in zip(turns, [*turns[1:], len(path)], signs, strict=True):
        travel = np.maximum.accumulate(sign * (path[start:stop] - path[start])) / span
        edges = start + np.flatnonzero(np.diff(np.floor(travel * count), prepend=-1, append=np.inf))
        if not start and (resting := int(np.argmax(travel > 4 * noise / span))) > 3:
            # The rest before the first ramp shows the sensor's offset.
            starts, stops, ways = [0], [resting], [np.sign(path[0]) * (abs(path[0]) > 0.01 * span)]
        is_kept = (travel[edges[:-1] - start] >= _STICKING) & (
            np.diff(edges) > np.median(np.diff(edges)) / 2
        )
        starts += edges[:-1][is_kept].tolist()
        stops += edges[1:][is_kept].tolist()
        ways += [sign] * int(is_kept.sum())
    if len(starts) < _FEWEST_PARTS:
        return None
    first, last = width * np.array([starts, stops])
    # The command is averaged over the same rows as the reading.
    known = np.isfinite(samples.measured[:, 0])
    parts = [command[a:b][known[a:b] | ~known[a:b].any()] for a, b in zip(first, last, strict=True)]
    levels = np.array([[part.mean()] for part in parts])
    holds = averaged(samples, first, last, levels, np.array(ways)[:, None])
    return replace(holds, on_ramp=np.ones(len(holds), dtype=bool))
