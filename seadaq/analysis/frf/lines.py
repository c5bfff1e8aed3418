"""The spectra of a whole record, reduced to the lines that the local estimator fits."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from seadaq.arrays import Complexes, Floats, Indices

MAX_LINES = 4096


@dataclass(frozen=True)
class Lines:
    """Every spectrum is relative to the phase of the excitation."""

    frequency: Floats
    excitation: Complexes
    output: Complexes
    edges: Complexes
    """The spectrum of an impulse at the record's ends, and at each gap that starts a transient."""


class Projection:
    """Reduces a spectrum to the lines in and around a band.

    Where a long record has more bins than are needed, neighbours are projected onto the
    excitation. That keeps all of their signal and one bin's worth of their noise.
    """

    def __init__(
        self, excitation: Complexes, size: int, rate: float, band: tuple[float, float], least: int
    ) -> None:
        """`excitation` is the spectrum of `size` samples. A line holds `least` bins or more."""
        spacing = rate / size
        first = max(1, int(0.7 * band[0] / spacing) - 32 * least)
        stop = min((size + 1) // 2, int(1.1 * band[1] / spacing) + 32 * least)
        self.size = size
        self._bins = np.arange(first, stop)
        self._starts = _group_starts(first, stop, least) - first
        self._weights = excitation[first:stop].conj()
        power = self._weights.real**2 + self._weights.imag**2 + 1e-200
        self.excitation: Floats = np.sqrt(np.add.reduceat(power, self._starts))
        centres = np.add.reduceat(power * self._bins, self._starts) / self.excitation**2
        self.frequency: Floats = centres * spacing
        self.bins_per_line: Indices = np.diff(self._starts, append=len(self._bins))

    def of_signal(self, signal: Floats) -> Complexes:
        if not signal.any():
            return np.zeros(len(self._starts), dtype=np.complex128)
        spectrum = scipy.fft.rfft(signal[: self.size])
        return self._project(spectrum[self._bins[0] : self._bins[-1] + 1])

    def of_impulse(self, sample: int) -> Complexes:
        return self._project(np.exp(-2j * np.pi * sample / self.size * self._bins) if sample else 1)

    def _project(self, bins: Complexes | float) -> Complexes:
        return np.asarray(np.add.reduceat(self._weights * bins, self._starts) / self.excitation)


def _group_starts(first: int, stop: int, least: int) -> Indices:
    """Evenly spaced at low frequencies and in a constant ratio above, MAX_LINES at most."""
    steps = math.ceil((stop - first) / least)
    if steps <= MAX_LINES:
        return np.arange(first, stop, least)
    offset = first / least
    points = MAX_LINES
    while True:
        starts = np.unique(np.rint(np.geomspace(offset, offset + steps - 1, points) - offset))
        if len(starts) > 0.9 * MAX_LINES:
            return first + least * starts.astype(np.intp)
        points += MAX_LINES // 8
