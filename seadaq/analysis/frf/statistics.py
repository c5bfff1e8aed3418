"""How the variance of a line is estimated from few values, and from its neighbours."""

import math

import numpy as np
from scipy.special import gammainccinv

from seadaq.arrays import Floats

# The chance that noise alone is taken for a rise of the variance.
FALSE_ALARM = 0.003


def student_factor(terms: float) -> float:
    """Widens a variance that is the mean of few squared complex errors, to keep its 95% region."""
    return float(terms * (20 ** (1 / terms) - 1) / math.log(20))


def smooth(values: Floats, width: int) -> Floats:
    """A moving average, over a Hann window that is cut short at the two ends."""
    kernel = np.hanning(min(width, len(values)) + 2)[1:-1]
    weight = np.convolve(np.ones(len(values)), kernel, "same")
    return np.asarray(np.convolve(values, kernel, "same") / weight, dtype=np.float64)


def raised_variance(variance: Floats, power: Floats, width: int, terms: float = 1) -> Floats:
    """`variance`, or the mean of `power` over `width` lines where chance cannot explain that.

    Each value of `power` is the mean of `terms` squared complex errors.
    """
    terms *= max(1, 2 / 3 * (min(width, len(power)) + 1)) if width > 1 else 1
    level = smooth(power, width)
    is_higher = level > gammainccinv(terms, FALSE_ALARM) / terms * smooth(variance, width)
    return np.where(is_higher, np.maximum(level, variance), variance)
