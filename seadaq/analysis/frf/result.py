"""What every estimator of a frequency response returns."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seadaq.analysis.frf.distortion import Distortion
from seadaq.analysis.frf.peaks import most_prominent
from seadaq.analysis.screening.flaw import Flaw
from seadaq.arrays import Complexes, Floats, Mask


@dataclass(frozen=True)
class Frf:
    """A frequency response, as `estimate_frf` returns it.

    Attributes
    ----------
    frequency, response, std, coherence : ndarray
        For each line: its frequency in Hz, in rising order; the complex ratio of output to input;
        the rms of its error; and the share of the output's power that the excitation explains.
        The truth is within 1.73 `std` of `response`, in the complex plane, 95 times in 100.
    method : str
        The estimator that was used.
    warnings : tuple of str
    distortion : Distortion or None
        Present if a periodic excitation leaves some lines empty.
    harmonics_removed : float
        What came at another time than a sweep's own frequency, as a share of the response.
    flaws : tuple of Flaw
        What the screening repaired or left out. Each is also among the warnings.
    modes_below : float
        Above this frequency in Hz, a peak or notch may be a harmonic, and is not named.
    """

    frequency: Floats
    response: Complexes
    std: Floats
    coherence: Floats
    method: str
    warnings: tuple[str, ...] = ()
    distortion: Distortion | None = None
    modes_below: float = math.inf
    flaws: tuple[Flaw, ...] = ()
    harmonics_removed: float = 0.0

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
        """The most prominent peak at which the phase falls, or None if none is certain."""
        return most_prominent(self.frequency, self.response, self.std, 1, self.modes_below)

    @property
    def antiresonance_hz(self) -> float | None:
        """The most prominent notch at which the phase rises, or None if none is certain."""
        return most_prominent(self.frequency, self.response, self.std, -1, self.modes_below)
