"""The efficiency from a staircase's ramps, where the motor slides and its friction is known.

In a hold the motor rests anywhere within its friction. With a nonlinear spring that place changes
from level to level, and looks like a curve of the efficiency.
"""

import numpy as np

from seadaq.analysis.effects.fit import Fit
from seadaq.arrays import Floats

_BINS = 24  # of the torque, for each direction
_LEAST_SHARE = 0.02  # of the median bin's weight


def sliding_torques(fit: Fit) -> Floats:
    """Two rows, at the motor: the torque that the records assumed, and the one that was needed."""
    parts = [np.empty((4, 0))]
    for number, equations in enumerate(fit.equations):
        if {"motor", "cell"} <= fit.scatters[number].keys():
            values, ratio = fit.values(number), fit.rig.alpha / fit.rig.beta
            assumed = equations.driving_torque("motor", values) / ratio
            values |= dict.fromkeys(("gain_error", "curved_gain", "warming"), 0.0)
            needed = assumed - equations.residuals(values)["motor"] / ratio
            weights = fit.scatters[number]["motor"].weights ** 2
            parts.append(np.array([assumed, needed, equations.direction, weights]))
    points = np.hstack(parts)
    assumed, needed, direction, weights = points[:, points[3] > 0]
    if not len(weights):
        return np.empty((2, 0))
    edges = np.linspace(assumed.min(), assumed.max(), _BINS + 1)[1:-1]
    bins = 2 * np.searchsorted(edges, assumed) + (direction > 0)
    total, *sums = (np.bincount(bins, weights * each) for each in (1, assumed, needed))
    kept = total > _LEAST_SHARE * np.median(total[total > 0])
    return np.asarray(np.array(sums)[:, kept] / total[kept])
