"""Nonlinear distortion, from the lines that a multisine leaves empty."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seadaq.analysis.frf.even_grid import Floats


@dataclass(frozen=True)
class Distortion:
    """The output's spectrum under a periodic excitation, as amplitudes in the output's unit."""

    frequency: Floats
    amplitude: Floats
    """On the empty lines, without the linear response to whatever input is there."""
    noise: Floats
    """The standard deviation of `amplitude`, from the differences between periods."""
    kind: NDArray[np.str_]
    """Of each line: "excited", or for an empty one "even" or "odd"."""
    noise_ratio: float
    """The noise that is left after averaging, over the response, both as rms on a line."""
    even_ratio: float | None
    """The same for distortion beyond the noise; None if no line of that kind is empty."""
    odd_ratio: float | None


def separate_distortion(
    harmonics: NDArray[np.intp],
    spacing: float,
    excited: NDArray[np.bool_],
    amplitude: Floats,
    noise: Floats,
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

    return Distortion(
        frequency=harmonics.astype(np.float64) * spacing,
        amplitude=amplitude,
        noise=noise,
        kind=kind,
        noise_ratio=math.sqrt(np.mean(noise**2) / response),
        even_ratio=ratio("even"),
        odd_ratio=ratio("odd"),
    )
