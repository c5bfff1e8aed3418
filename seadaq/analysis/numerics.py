"""Small numerical helpers that the analyses share."""

import math

import numpy as np
from numpy.typing import ArrayLike

from seadaq.arrays import Floats, Indices, Mask
from seadaq.errors import InputError


def white_noise(values: Floats, *, robust: bool = False) -> float:
    """The standard deviation of the noise on a smooth signal; `robust` ignores its steps."""
    if len(values) < 3:
        return 0.0
    bends = np.diff(values, 2) / np.sqrt(6)
    return float(1.4826 * np.median(np.abs(bends)) if robust else np.sqrt(np.mean(bends**2)))


def count_size(angle: Floats) -> float:
    """The step of a quantised signal. It is almost 0 for any other signal."""
    steps = np.diff(np.unique(angle))
    steps = steps[steps > 1e-11 * np.abs(angle).max()]
    return float(np.quantile(steps, 0.02)) if len(steps) else 0.0


def encoder_noise(angle: Floats) -> float:
    """The standard deviation of an angle's noise, and at least that of its rounding."""
    some = angle[:200_000]
    # A fourth difference has 70 times the noise's variance, and next to none of the motion.
    rough = np.sort(np.diff(some, 4) ** 2)
    noise = np.sqrt(rough[: int(0.95 * len(rough))].mean() / 70 / 0.76)
    return float(max(noise, count_size(some) / np.sqrt(12)))


def r_squared(measured: Floats, residual: Floats) -> float:
    return float(1 - np.sum(residual**2) / (np.sum((measured - measured.mean(axis=0)) ** 2) or 1))


def scaled_lstsq(design: Floats, target: Floats) -> Floats:
    """Linear least squares with the columns scaled to 1, so that their units do not matter."""
    scale = np.abs(design, order="F").max(axis=0)  # much faster along contiguous columns
    scale[scale == 0] = 1
    return np.asarray(np.linalg.lstsq(design / scale, target)[0] / scale)


def jackknife_std(estimates: Floats) -> float:
    return float(np.std(estimates) * np.sqrt(len(estimates) - 1))


def correlation_factor(residual: Floats) -> float:
    """How much larger a variance is, because neighbouring errors are alike. It is at least 1."""
    power = float(residual @ residual)
    alike = float(residual[1:] @ residual[:-1]) / power if power else 0.0
    # Independent errors are this alike by chance.
    alike = min(alike, 0.95) if alike > 2 / len(residual) ** 0.5 else 0.0
    return (1 + alike) / (1 - alike)


def outliers(design: Floats, target: Floats, least: float, fitted: Indices | None = None) -> Mask:
    """The rows far from a least-absolute-error fit to the `fitted` ones, by `least` or more."""
    some, wanted = (design, target) if fitted is None else (design[fitted], target[fitted])
    weights = np.ones(len(wanted))
    for _ in range(15):
        values = scaled_lstsq(some * weights[:, None], wanted * weights)
        errors = np.abs(wanted - some @ values)
        weights = 1 / np.sqrt(np.maximum(errors, least / 100))
    usual = np.sort(errors)[-1 - max(2 if len(errors) > 11 else 1, len(errors) // 10)]
    return np.asarray(np.abs(target - design @ values) > max(least, (4 + 30 / len(errors)) * usual))


def block_means(values: Floats, width: int) -> Floats:
    """The mean of each whole block of `width` values."""
    return np.asarray(values[: len(values) // width * width].reshape(-1, width).mean(axis=1))


def turning_points(values: Floats, threshold: float) -> tuple[Indices, Indices]:
    """The extremes between swings larger than `threshold`, and where each next swing shows."""
    extremes, shown = [], []
    direction, at, extreme = 0.0, 0, float(values[0])
    for index, value in enumerate(values.tolist()):
        if (value - extreme) * direction > 0:
            at, extreme = index, value
        elif abs(value - extreme) > threshold:
            extremes.append(at)
            shown.append(index)
            direction, at, extreme = math.copysign(1, value - extreme), index, value
    return np.array(extremes, dtype=np.intp), np.array(shown, dtype=np.intp)


def directions(values: Floats) -> Floats:
    """1 while the values rise and -1 while they fall. A reversal must be larger than the noise."""
    noise, span = white_noise(values, robust=True) if len(values) > 100 else 0.0, np.ptp(values)
    extremes, shown = turning_points(values, min(max(8 * noise, 0.01 * span), 0.2 * span))
    signs = np.append(0.0, np.sign(values[shown] - values[extremes]))
    return np.repeat(signs, np.diff(shown, prepend=0, append=len(values)))


def whole_rows(**signals: ArrayLike) -> tuple[list[Floats], list[str]]:
    """The signals without the rows that lack a value, and a warning if there were any."""
    arrays = [np.asarray(values, dtype=np.float64) for values in signals.values()]
    if arrays[0].ndim != 1 or any(values.shape != arrays[0].shape for values in arrays):
        shapes = ", ".join(f"{n} has shape {a.shape}" for n, a in zip(signals, arrays, strict=True))
        raise InputError(f"the signals should be vectors of one length: {shapes}")
    whole = np.isfinite(arrays).all(axis=0)
    missing = [] if whole.all() else [f"left out {np.sum(~whole)} row(s) with a missing value"]
    return [values[whole] for values in arrays], missing


def rms_margin(values: Floats, block: int) -> float:
    """Half of the 95% interval of their RMS, from blocks of this length. NaN for under two."""
    from scipy.special import stdtrit

    if (count := len(values) // max(block, 1)) < 2:
        return math.nan
    each = np.sqrt(block_means(values**2, block))
    return float(stdtrit(count - 1, 0.975) * each.std(ddof=1) / math.sqrt(count))
