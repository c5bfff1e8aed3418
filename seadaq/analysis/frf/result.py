"""What every estimator of a frequency response returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seadaq.analysis.frf.distortion import Distortion
from seadaq.arrays import Complexes, Floats, Mask


@dataclass(frozen=True)
class Frf:
    """A frequency response, as `estimate_frf` returns it.

    Attributes
    ----------
    frequency, response, std, coherence : ndarray
        For each line: its frequency in Hz, in rising order; the complex ratio of output to input;
        the rms of its error; and the share of the output's power that the excitation explains.
    method : str
        The estimator that was used.
    warnings : tuple of str
    distortion : Distortion or None
        Present if a periodic excitation leaves some lines empty.
    """

    frequency: Floats
    response: Complexes
    std: Floats
    coherence: Floats
    method: str
    warnings: tuple[str, ...] = ()
    distortion: Distortion | None = None

    def at(self, frequency: float | Floats) -> Complexes:
        """The response at `frequency` (Hz), interpolated linearly. It is NaN outside the band."""
        return np.asarray(np.interp(frequency, self.frequency, self.response, np.nan, np.nan))

    def select(self, lines: Mask) -> Self:
        """A copy with only the lines for which `lines` is true."""
        names = ("frequency", "response", "std", "coherence")
        return replace(self, **{name: getattr(self, name)[lines] for name in names})

    def within(self, band: tuple[float, float]) -> Self:
        """A copy with only the lines in `band` (Hz)."""
        low, high = band[0] * (1 - 1e-9), band[1] * (1 + 1e-9)
        return self.select((self.frequency >= low) & (self.frequency <= high))

    @property
    def resonance_hz(self) -> float | None:
        """The most prominent peak of the magnitude, or None if none exceeds the uncertainty."""
        return self._most_prominent(1)

    @property
    def antiresonance_hz(self) -> float | None:
        """The most prominent notch of the magnitude, or None if none exceeds the uncertainty."""
        return self._most_prominent(-1)

    def _most_prominent(self, sign: int) -> float | None:
        magnitude = np.abs(self.response)
        clear = magnitude > 4 * self.std
        if np.count_nonzero(clear) < 5:
            return None
        frequency, level = self.frequency[clear], sign * np.log(magnitude[clear])
        margin = 2 * self.std[clear] / magnitude[clear]
        floor = level + margin
        # Compare within an octave only, so that the slope of an inertia does not count. SciPy's
        # peak_prominences has one window length for all peaks, which cannot express that.
        starts, stops = np.searchsorted(frequency, [frequency / 2, frequency * 2])
        peaks = np.flatnonzero((level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])) + 1
        best, found = np.log(2) / 2, None
        for peak in peaks:
            left, right = floor[min(starts[peak], peak - 1) : peak], floor[peak : stops[peak] + 1]
            prominence = level[peak] - margin[peak] - max(left.min(), right.min())
            if prominence > best:
                best, found = prominence, float(frequency[peak])
        return found
