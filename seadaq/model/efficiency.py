"""The efficiency polynomial P(u) = c1 u + c2 u² + ..., from commanded to delivered torque."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from seadaq.arrays import Floats


def delivered_torque(
    coefficients: Sequence[float], command: ArrayLike, range: float | None = None
) -> Floats:
    """P(command). Beyond `range`, the gain is constant at P(range) / range."""
    commands = np.asarray(command, dtype=np.float64)
    beyond = np.maximum(np.abs(commands) / (range or np.inf), 1)
    return np.asarray(Polynomial([0.0, *coefficients])(commands / beyond) * beyond)


def rising_range(coefficients: Sequence[float]) -> float:
    """The largest command, of either sign, up to which the polynomial keeps rising."""
    if coefficients[0] <= 0:
        return 0.0
    turning_points = Polynomial([0.0, *coefficients]).trim().deriv().roots()
    real = turning_points[np.abs(turning_points.imag) <= 1e-9 * np.abs(turning_points)]
    return float(np.min(np.abs(real), initial=np.inf))
