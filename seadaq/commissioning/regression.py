"""Quick fits of one equation of motion, which are good enough to size the next experiment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from seadaq.analysis.effects.window import Window
from seadaq.arrays import Floats, Rows

# Neighbouring positions of the window overlap, so only one in this many is independent.
_OVERLAP = 3


@dataclass(frozen=True)
class Regression:
    values: Floats
    relative_std: float
    """Of the first value."""
    error: float
    """The share of the target that is left unexplained."""


class Signals:
    """A recording on an even grid, seen through a smoothing window of `seconds`."""

    def __init__(self, rows: Rows, rate: float, seconds: float) -> None:
        self._rows, self.window = rows, Window.lasting(seconds, 1 / rate)
        self._grid = np.arange(rows["time"][0], rows["time"][-1], 1 / rate)

    def raw(self, name: str, delay: float = 0.0) -> Floats:
        return np.asarray(np.interp(self._grid - delay, self._rows["time"], self._rows[name]))

    def smooth(self, signal: Floats) -> Floats:
        return np.asarray(self.window.smooth(signal, 0)[0])

    def motion(self, angle: Floats) -> Floats:
        """Its position, speed and acceleration."""
        return self.window.smooth(angle, 0, 1, 2)

    def direction(self, angle: Floats, count: float) -> Floats:
        """The sign of the speed at every sample, or 0 where the motion is within the noise."""
        half = max(1, self.window.stride // 2)
        padded = np.pad(angle, half, "edge")
        change = padded[2 * half :] - padded[: -2 * half]
        return np.asarray(np.sign(change) * (np.abs(change) > 2.5 * count))


def regress(target: Floats, positive: Sequence[Floats], free: Sequence[Floats] = ()) -> Regression:
    """`values` are the factors on the `positive` terms, which cannot be below 0."""
    terms = np.column_stack([*positive, target])
    if len(terms) < _OVERLAP * (len(positive) + len(free) + 2):
        return Regression(np.zeros(len(positive)), math.inf, 1.0)
    others = np.column_stack([*free, np.ones(len(terms))])
    others /= np.abs(others).max(axis=0) + 1e-300
    terms = terms - others @ np.linalg.lstsq(others, terms)[0]
    sizes = np.linalg.norm(terms, axis=0) + 1e-300
    terms /= sizes
    values, left = nnls(terms[:, :-1], terms[:, -1])
    spread = np.linalg.pinv(terms[:, :-1].T @ terms[:, :-1])[0, 0] * left**2 * _OVERLAP / len(terms)
    return Regression(
        values * sizes[-1] / sizes[:-1],
        math.sqrt(spread) / values[0] if values[0] > 0 else math.inf,
        float(left * sizes[-1] / (np.linalg.norm(target - target.mean()) + 1e-300)),
    )
