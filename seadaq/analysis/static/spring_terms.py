"""The columns of the least-squares fits to a spring's curve."""

from dataclasses import dataclass, field

import numpy as np

from seadaq.analysis.numerics import jackknife_std, scaled_lstsq
from seadaq.arrays import Floats, Indices

FEWEST_FOR_SHAPE = 8
# A term is fitted only if it reduces the rms residual to less than this share.
RESOLVED = 0.7
_BLOCKS = 12


@dataclass(frozen=True)
class SpringTerms:
    """What the torque depends on, besides the deflection."""

    sides: list[Floats]
    """The direction of each point, if both branches were measured."""
    trends: list[Floats] = field(default_factory=list)
    """The elapsed share of the record, if a drift may be fitted."""

    def at(self, points: Indices) -> "SpringTerms":
        return SpringTerms([each[points] for each in self.sides], [e[points] for e in self.trends])

    def line(self, along: Floats) -> Floats:
        ones = np.ones(len(along))
        return np.column_stack([ones, along - along.mean(), *self.trends, *self.sides])

    def shape(self, along: Floats) -> Floats:
        """A cubic, with the hysteresis last. Few points get a line instead."""
        if len(along) < 3 * FEWEST_FOR_SHAPE:
            return self.line(along)
        u = normalised(along)
        powers = [u * u * u, u * u, u, np.ones(len(u))]
        return np.column_stack([*powers, *self.trends, *self.branches(u)])

    def branches(self, u: Floats) -> list[Floats]:
        """Hysteresis that is constant, or narrower at the ends of `u`, -1 and 1."""
        if len(u) < 3 * FEWEST_FOR_SHAPE:
            return self.sides
        return [*(side * u**2 for side in self.sides), *self.sides]


def normalised(along: Floats) -> Floats:
    """`along`, scaled to run from -1 to 1."""
    return np.asarray(2 * (along - along.min()) / (np.ptp(along) or 1) - 1)


def rms_error(design: Floats, y: Floats) -> float:
    residual = y - design @ scaled_lstsq(design, y)
    # The floor keeps rounding errors in exact data from looking like a real effect.
    return float(np.sqrt(np.mean(residual**2)) + 1e-7 * np.ptp(y))


def first_coefficient(design: Floats, y: Floats) -> tuple[float, float, int]:
    """Its value, and its standard deviation and degrees of freedom by a block jackknife."""
    scales = np.maximum(np.abs(design, order="F").max(axis=0), 1e-300)
    scaled = design / scales
    values = np.linalg.lstsq(scaled, y)[0]
    residual = y - scaled @ values
    # Each block says as much about the coefficient, however long the record rests.
    weight = np.cumsum(0.8 * scaled[:, 0] ** 2 / (np.sum(scaled[:, 0] ** 2) or 1) + 0.2 / len(y))
    edges = np.unique([0, *np.searchsorted(weight, np.arange(1, _BLOCKS) / _BLOCKS), len(y)])
    edges = edges if len(y) > _BLOCKS else np.arange(len(y) + 1)
    normal, moments = scaled.T @ scaled, scaled.T @ residual
    shifts = [
        np.linalg.lstsq(normal - scaled[b].T @ scaled[b], moments - scaled[b].T @ residual[b])[0][0]
        for b in map(slice, edges, edges[1:])
    ]
    freedom = max(1, min(len(shifts) - 1, len(y) - len(values)))
    return float(values[0] / scales[0]), jackknife_std(np.array(shifts)) / scales[0], freedom
