"""What every estimator of a frequency response returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from seadaq.analysis.frf.distortion import Distortion
from seadaq.analysis.frf.even_grid import Floats

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Frf:
    frequency: Floats
    """In Hz, rising."""
    response: Complexes
    std: Floats
    """The root mean square of the complex error of `response`."""
    coherence: Floats
    """The share of the output's power that the excitation explains."""
    method: str
    warnings: tuple[str, ...] = ()
    distortion: Distortion | None = None
    """Present when a periodic excitation leaves lines empty."""

    def at(self, frequency: float | Floats) -> Complexes:
        """The response between the lines, by linear interpolation; NaN outside them."""
        return np.asarray(np.interp(frequency, self.frequency, self.response, np.nan, np.nan))

    def select(self, lines: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            frequency=self.frequency[lines],
            response=self.response[lines],
            std=self.std[lines],
            coherence=self.coherence[lines],
        )

    def within(self, band: tuple[float, float]) -> Self:
        low, high = band[0] * (1 - 1e-9), band[1] * (1 + 1e-9)
        return self.select((self.frequency >= low) & (self.frequency <= high))

    @property
    def resonance_hz(self) -> float | None:
        """The most prominent peak of the magnitude, if one stands clear of the uncertainty."""
        return self._most_prominent(1)

    @property
    def antiresonance_hz(self) -> float | None:
        """The same for a notch."""
        return self._most_prominent(-1)

    def _most_prominent(self, sign: int) -> float | None:
        magnitude = np.abs(self.response)
        clear = magnitude > 4 * self.std
        if np.count_nonzero(clear) < 5:
            return None
        frequency, level = self.frequency[clear], sign * np.log(magnitude[clear])
        margin = 2 * self.std[clear] / magnitude[clear]
        floor = level + margin
        # Looking only an octave to each side keeps the slope of an inertia out of it.
        starts, stops = np.searchsorted(frequency, [frequency / 2, frequency * 2])
        peaks = np.flatnonzero((level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])) + 1
        best, found = np.log(2) / 2, None
        for peak in peaks:
            left, right = floor[min(starts[peak], peak - 1) : peak], floor[peak : stops[peak] + 1]
            prominence = level[peak] - margin[peak] - max(left.min(), right.min())
            if prominence > best:
                best, found = prominence, float(frequency[peak])
        return found
