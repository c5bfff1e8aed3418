"""Distortion on the excited lines of a periodic response.

It repeats in every period, so the scatter between periods does not show it. But a linear
response is smooth in frequency, even through a resonance, and distortion is not.
"""

import numpy as np

from seadaq.analysis.frf.statistics import raised_variance, smooth
from seadaq.arrays import Complexes, Floats, Indices

NEIGHBOURS, DEGREE = 12, 2
FEWEST_LINES = 9
PASSES = 3
WIDE, NARROW = 41, (9, 1)
BATCH = 4096


def with_roughness(frequency: Floats, response: Complexes, size: Floats, noise: Floats) -> Floats:
    """The variance of the output on each line: that of its `noise`, or more where it is rough.

    `size` is the amplitude of the input.
    """
    if len(response) < FEWEST_LINES:
        return noise
    batches = np.array_split(np.arange(len(response)), len(response) // BATCH + 1)
    power = np.concatenate([_misprediction(frequency, response, size, part) for part in batches])
    # A mean of logarithms keeps the distortion at a resonance from spreading to weak lines.
    typical = np.exp(smooth(np.log(power + 1e-300), WIDE) + np.euler_gamma)
    noise = raised_variance(noise, typical, 1, terms=0.4 * min(WIDE, len(power)))
    for width in NARROW:
        noise = raised_variance(noise, power, width)
    return noise


def _misprediction(frequency: Floats, response: Complexes, size: Floats, lines: Indices) -> Floats:
    """The squared error of the output on each line, as a rational fit to its neighbours shows."""
    count = min(NEIGHBOURS, len(response) - 1)
    members = np.clip(lines - count // 2, 0, len(response) - count - 1)[:, None] + np.arange(count)
    members += members >= lines[:, None]
    offset = frequency[members] - frequency[lines, None]
    powers = (offset / np.abs(offset).max(axis=1, keepdims=True))[..., None] ** np.arange(
        DEGREE + 1
    )
    scale = np.abs(response[members]).mean(axis=1) + 1e-300
    measured = response[members] / scale[:, None]
    relative_size = size[members] / size[lines, None]

    # The denominator is 1 at the line itself, so the first coefficient is the prediction.
    design = np.concatenate([powers, -measured[..., None] * powers[..., 1:]], axis=2)
    weight, misses = relative_size, []
    for _ in range(PASSES):
        inverse = np.linalg.pinv(design * weight[..., None]) * weight[:, None]
        solution = inverse @ measured[..., None]
        denominator = np.abs(1 + powers[..., 1:] @ solution[:, DEGREE + 1 :])[..., 0] + 1e-12
        weight = relative_size / denominator
        # The neighbours' own errors are in the prediction too.
        spread = 1 + np.sum(np.abs(inverse[:, 0] / weight) ** 2, axis=1)
        misses.append(np.abs(solution[:, 0, 0] * scale - response[lines]) ** 2 / spread)
    return np.asarray(misses[-1] * size[lines] ** 2)
