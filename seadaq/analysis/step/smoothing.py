"""A step response without its noise, as a share of its change."""

import numpy as np

from seadaq.analysis.numerics import block_means
from seadaq.arrays import Floats

_FITTED_POINTS = 1000


def filtered(share: Floats, start: int, noise: float, wanted: float) -> tuple[Floats, float]:
    """The response and its noise, smoothed towards `wanted` only so far that the rise is kept."""
    rise = int(np.argmax(share[start:] >= 0.9) - np.argmax(share[start:] >= 0.1))
    half = min(rise // 3, int((noise / wanted) ** 2 * 2), 5000)
    if half < 2:
        return share, noise
    # A Savitzky-Golay filter, which keeps a peak's height. scipy.signal is too slow to import.
    kernel = np.linalg.pinv(np.vander(np.arange(-half, half + 1), 3))[-1]
    smooth = np.convolve(np.pad(share, half, mode="reflect"), kernel, mode="valid")
    return smooth, noise * float(np.linalg.norm(kernel))


def second_order(time: Floats, share: Floats, scatter: float) -> tuple[Floats, Floats] | None:
    """Times and values of a response with two poles and a delay, if it fits within `scatter`."""
    from scipy.optimize import least_squares  # slow to import

    half_time = float(time[np.argmax((share >= 0.5) & (time > 0))])

    def response(point: Floats, at: Floats) -> Floats:
        level, gain, delay, lag, inertia = point
        s = np.maximum(at / half_time - delay, 0)
        root = np.sqrt(complex(lag**2 - 4 * inertia**2)) + 1e-6
        slow, fast = 2 / (lag + root), (lag + root) / (2 * inertia**2)
        left = (fast * np.exp(-slow * s) - slow * np.exp(-fast * s)) / (fast - slow)
        return np.asarray(level + gain * (1 - left.real))

    # Means of neighbours, except across a gap.
    width = max(
        1, min(len(time) // _FITTED_POINTS, int(np.sum((time > 0) & (time < half_time))) // 5)
    )
    times, shares = block_means(time, width), block_means(share, width)
    spans = np.ptp(time[: len(times) * width].reshape(-1, width), axis=1)
    times, shares = (each[spans <= 2 * np.median(spans)] for each in (times, shares))

    def misfit(point: Floats) -> Floats:
        return np.asarray(response(point, times) - shares)

    bounds = ([-1, 0.5, -0.5, 0.01, 1e-3], [1, 2, 1, 10, 10])
    fit = min(
        (
            least_squares(misfit, start, bounds=bounds, max_nfev=40)
            for start in ([0, 1, 0.05, 1.3, 0.2], [0, 1, 0.05, 0.5, 0.8])
        ),
        key=lambda fit: fit.cost,
    )
    errors = response(fit.x, time) - share
    rising = (time > 0) & (time < 4 * half_time)
    if max(np.sqrt(np.mean(each**2)) for each in (errors, errors[rising])) > 1.5 * scatter + 0.002:
        return None
    dense = np.union1d(np.linspace(0, time[-1], 5000), np.linspace(0, 5 * half_time, 2000))
    dense = dense[dense <= time[-1]]
    return dense, (response(fit.x, dense) - fit.x[0]) / fit.x[1]
