"""Nonlinear distortion, from the lines that a multisine leaves empty."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Distortion:
    """The output's spectrum under a periodic excitation, split into noise and distortion.

    Attributes
    ----------
    frequency, amplitude, noise, kind : ndarray
        For each line: its frequency in Hz; the output's amplitude, on an empty line without the
        linear response; its standard deviation; and "excited", or "even" or "odd" if it is empty.
    noise_ratio, even_ratio, odd_ratio : float or None
        The rms of the noise after averaging, and of the distortion on even and on odd lines,
        divided by that of the response. None if no line of that kind is empty.
    """

    frequency: Floats
    amplitude: Floats
    noise: Floats
    kind: NDArray[np.str_]
    noise_ratio: float
    even_ratio: float | None
    odd_ratio: float | None


def separate_distortion(
    harmonics: Indices, spacing: float, excited: Mask, amplitude: Floats, noise: Floats
) -> Distortion | None:
    """Noise differs between periods; distortion repeats, on lines that the input left empty."""
    if excited.all() or not np.isfinite(noise).all():
        return None
    kind = np.where(excited, "excited", np.where(harmonics % 2 == 0, "even", "odd"))
    response = float(np.mean(amplitude[excited] ** 2))

    def ratio(of: str) -> float | None:
        lines = kind == of
        if not lines.any():
            return None
        return math.sqrt(max(0.0, np.mean(amplitude[lines] ** 2 - noise[lines] ** 2)) / response)

    frequency = harmonics.astype(np.float64) * spacing
    noise_ratio = math.sqrt(np.mean(noise**2) / response)
    return Distortion(frequency, amplitude, noise, kind, noise_ratio, ratio("even"), ratio("odd"))
