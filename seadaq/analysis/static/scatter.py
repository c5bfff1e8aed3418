"""Measures of scatter that the static analyses share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seadaq.errors import InputError


def white_noise(values: NDArray[np.float64], *, robust: bool = False) -> float:
    """The standard deviation of the noise on a smooth signal; `robust` ignores its steps."""
    if len(values) < 3:
        return 0.0
    bends = np.diff(values, 2) / np.sqrt(6)
    return float(1.4826 * np.median(np.abs(bends)) if robust else np.sqrt(np.mean(bends**2)))


def r_squared(measured: NDArray[np.float64], residual: NDArray[np.float64]) -> float:
    spread = np.sum((measured - measured.mean(axis=0)) ** 2)
    return float(1 - np.sum(residual**2) / spread)


def whole_rows(**signals: ArrayLike) -> tuple[list[NDArray[np.float64]], list[str]]:
    """The signals without the rows in which any is missing, and a warning if there are such."""
    arrays = {name: np.asarray(values, dtype=np.float64) for name, values in signals.items()}
    if len({values.shape for values in arrays.values()}) > 1 or any(
        values.ndim != 1 for values in arrays.values()
    ):
        shapes = ", ".join(f"{name} has shape {values.shape}" for name, values in arrays.items())
        raise InputError(f"the signals should be vectors of one length: {shapes}")
    whole = np.all([np.isfinite(values) for values in arrays.values()], axis=0)
    missing = [] if whole.all() else [f"left out {np.sum(~whole)} row(s) with a missing value"]
    return [values[whole] for values in arrays.values()], missing
