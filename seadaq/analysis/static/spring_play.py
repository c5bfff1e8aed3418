"""Backlash in a curve of torque against deflection: a stretch in which the torque stays flat."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from seadaq.analysis.numerics import block_means, scaled_lstsq, turning_points, white_noise
from seadaq.analysis.static.spring_terms import FEWEST_FOR_SHAPE, SpringTerms, normalised, rms_error
from seadaq.arrays import Floats, Mask

_SEARCH_POINTS = 1500
_BINS, _FEWEST_BINS = 60, 30
# Shares of the spring's slope: inside the play of a gear with friction, and of one without.
_FLAT, _NO_SLOPE = 0.55, 0.15


@dataclass(frozen=True)
class Play:
    width: float
    crossed: Floats
    """How much of the play lies behind each point."""
    sides: tuple[Mask, Mask]
    """The points that lie before it and after it."""
    fitted: Mask
    """The points that it describes."""
    direction: Floats | None = None
    """That of the deflection at each point, if the play lies elsewhere in each direction."""
    small_cycles: float = 0.0
    """Their share of the points."""
    friction: float = 0.0
    """The torque at which the play is crossed."""


def find_play(x: Floats, y: Floats, terms: SpringTerms) -> Play | None:
    if len(x) < FEWEST_FOR_SHAPE:
        return None
    at_zero, with_friction = _play_at_zero_torque(x, y, terms), _play_with_friction(x, y)
    if at_zero is None or with_friction is None:
        return at_zero or with_friction
    if with_friction.friction > 0.02 * np.ptp(y):
        return with_friction
    some = np.flatnonzero(with_friction.fitted)
    assert with_friction.direction is not None
    terms = SpringTerms([with_friction.direction], terms.trends)
    errors = [
        rms_error(terms.at(some).shape((x - play.crossed)[some]), y[some])
        for play in (at_zero, with_friction)
    ]
    return with_friction if errors[1] < 0.9 * errors[0] else at_zero


def _play_at_zero_torque(x: Floats, y: Floats, terms: SpringTerms) -> Play | None:
    """The same range of deflection in both directions, by a search on a shrinking grid."""
    # Half of the points by time, and half where the spring moves, which may be brief.
    moving = np.flatnonzero(np.diff(np.rint(100 * normalised(x)), prepend=0))
    some = np.union1d(
        *(each[:: 2 * len(each) // _SEARCH_POINTS + 1] for each in (np.arange(len(x)), moving))
    )
    xs, ys, few = x[some], y[some], terms.at(some)
    slack = xs[np.abs(ys) < 0.15 * np.ptp(ys)]
    if not len(slack):
        slack = xs[np.argsort(np.abs(ys))[:2]]
    start, stop = slack.min() - 0.05 * np.ptp(xs), slack.max() + 0.05 * np.ptp(xs)

    @cache
    def cost(edges: tuple[float, float]) -> float:
        return rms_error(few.shape(xs - np.clip(xs, *edges)), ys)

    grid, step = np.linspace(start, stop, 13), (stop - start) / 12
    if not step > 0:
        return None
    best = min(((low, high) for low in grid for high in grid if low < high), key=cost)
    for _ in range(14):
        step *= 0.6
        moves = [(best[0] + a * step, best[1] + b * step) for a in (0, -1, 1) for b in (0, -1, 1)]
        best = min(((a, b) for a, b in moves if start <= a <= b <= stop), key=cost)
    # Two more unknowns always fit a little better, and neighbouring samples are not independent.
    gain = (cost((0.0, 0.0)) / cost(best)) ** 2 - 1
    low, high = np.clip(best, xs.min(), xs.max())
    if gain <= 20 / max(1, min(len(xs), 200) - 5):
        return None
    # A few points from a quick crossing cannot overrule a fit that halves the error.
    is_judged = gain < 3 or np.count_nonzero(np.histogram(x, 12, (low, high))[0]) > 9
    if is_judged and _is_only_softer(x, y, low, high):
        return None
    everywhere = np.ones(len(x), dtype=bool)
    return Play(float(high - low), np.clip(x, low, high) - low, (x < low, x > high), everywhere)


def _is_only_softer(x: Floats, y: Floats, low: float, high: float) -> bool:
    """Whether the torque clearly rises on the way through. Hysteresis may move the flat aside."""
    width, noise = high - low, white_noise(y, robust=True)
    least = _NO_SLOPE * np.ptp(y) / np.ptp(x)
    for middle in (low + high) / 2 + width * np.linspace(-1, 1, 9):
        inside = np.flatnonzero(np.abs(x - middle) < 0.3 * width)
        passes = np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1)
        across = [each for each in passes if len(each) > 1 and np.ptp(x[each]) > 0.15 * width]
        for sign in (1, -1):
            if ways := [each for each in across if (x[each[-1]] - x[each[0]]) * sign > 0]:
                dx, dy = (np.concatenate([v[k] - v[k].mean() for k in ways]) for v in (x, y))
                slope = dx @ dy / (dx @ dx)
                if slope - 3 * max(np.std(dy - slope * dx), noise) / np.linalg.norm(dx) <= least:
                    return False
    return bool(np.count_nonzero((x > low) & (x < high)) > 2)


def _play_with_friction(x: Floats, y: Floats) -> Play | None:
    """A gear that has friction crosses its play at a torque above zero, and at another each way."""
    # By the deflection, since cogging turns the torque to and fro. Means hide a bounce.
    block = len(x) // (30 * len(turning_points(x, 0.3 * np.ptp(x))[0])) + 1
    path = block_means(x, block)
    turns, shown = turning_points(path, 0.05 * np.ptp(path))
    signs, starts = np.sign(path[shown] - path[turns]), np.append(0, turns[1:] * block)
    heights = np.maximum.reduceat(y, starts) - np.minimum.reduceat(y, starts)
    direction, height = (
        np.repeat(each, np.diff(starts, append=len(y))) for each in (signs, heights / np.ptp(y))
    )
    crossed, flats = np.zeros(len(x)), []
    for sign in (1, -1):
        whole = (direction == sign) & (height > 0.7)
        if not whole.any() or (flat := _flat_stretch(x[whole], y[whole])) is None:
            return None
        share = np.clip((x - flat.low) / (flat.high - flat.low), 0, 1)
        crossed = np.where(direction == sign, share, crossed)
        flats.append(flat)
    rising, falling = flats
    # A spring that is only soft in the middle has both branches close together.
    is_apart = rising.torque - falling.torque > max(rising.rise, falling.rise)
    if not is_apart and max(rising.slope, falling.slope) > _NO_SLOPE:
        return None
    width = (rising.high - rising.low + falling.high - falling.low) / 2
    # The gear sticks for most of a small cycle, and after each turn.
    turned = np.repeat(path[turns], np.diff(starts, append=len(y)))
    slides = (height > 0.3) & (np.abs(x - turned) > 0.03 * np.ptp(x))
    sides = crossed == 0, crossed == 1
    small, friction = float(np.mean(height <= 0.3)), (rising.torque - falling.torque) / 2
    return Play(width, width * crossed, sides, slides, direction, small, friction)


class _Flat(NamedTuple):
    low: float
    high: float
    torque: float
    rise: float
    slope: float  # over that on both sides


def _flat_stretch(x: Floats, y: Floats) -> _Flat | None:
    """From three straight pieces, fitted to one branch."""
    edges = np.linspace(x.min(), x.max(), _BINS + 1)
    bins = np.searchsorted(edges, x).clip(1, _BINS) - 1
    counts = np.bincount(bins, minlength=_BINS)
    filled = np.flatnonzero(counts[3:-3]) + 3
    if len(filled) < _FEWEST_BINS:
        return None
    u, v = (np.bincount(bins, values, _BINS)[filled] / counts[filled] for values in (x, y))
    place = (u - edges[0]) / np.ptp(edges)
    first, second = (place[k + 3] for k in np.triu_indices(len(u) - 6, 2))
    knees = [np.maximum(place - knee[:, None], 0) for knee in (first, second)]
    designs = np.stack(np.broadcast_arrays(1.0, place, *knees), axis=-1)
    values = (np.linalg.pinv(designs) @ v)[..., None]
    errors = np.linalg.norm((designs @ values)[..., 0] - v, axis=1)
    best = int(np.argmin(errors))
    before, middle, after = np.cumsum(values[best, 1:, 0])
    cubic = np.vander(place, 4)
    is_curve = errors[best] > 0.9 * np.linalg.norm(v - cubic @ scaled_lstsq(cubic, v))
    torque = np.interp((first[best] + second[best]) / 2, place, v)
    is_flat = abs(middle) < _FLAT * min(before, after) and abs(torque) < 0.35 * np.abs(y).max()
    if is_curve or not is_flat:
        return None
    low, high = (float(edges[0] + np.ptp(edges) * knee[best]) for knee in (first, second))
    slope = max(middle, 0) * (1 / before + 1 / after) / 2
    return _Flat(low, high, float(torque), middle * (second[best] - first[best]), float(slope))
