"""What every estimator of a frequency response returns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from seadaq.analysis.frf.bandwidth import Bandwidth, torque_bandwidth
from seadaq.analysis.frf.distortion import Distortion
from seadaq.analysis.frf.peaks import most_prominent
from seadaq.analysis.screening.flaw import Flaw
from seadaq.arrays import Complexes, Floats, Mask
from seadaq.errors import AnalysisError
from seadaq.model.python_control import import_control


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
    fades_above : float
        Above this frequency in Hz a chirp fades out, so those lines do not enter the bandwidth.
    role : {"any", "tracking", "plant in a loop"}
        In a recording that excites a controller: whether the input is its request, or its command.
    static_gain : float or None
        The gain at 0 Hz, if it is known. Otherwise the lowest frequencies give it.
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
    fades_above: float = math.inf
    role: Literal["any", "tracking", "plant in a loop"] = "any"
    static_gain: float | None = None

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

    @property
    def unfaded(self) -> Self:
        """A copy with only the lines that were excited at the full amplitude."""
        return self.within((0, self.fades_above))

    def measure_bandwidth(self) -> Bandwidth:
        """The only definition of a measured bandwidth. Raises AnalysisError if there is none."""
        lines = self.unfaded
        return torque_bandwidth(lines.frequency, lines.response, lines.std, gain=self.static_gain)

    @cached_property
    def bandwidth(self) -> Bandwidth | None:
        """With its interval and peak. None unless this is a low-pass or a controller's response."""
        try:
            found = self.measure_bandwidth()
        except AnalysisError:
            return None
        is_low_pass = self.role == "any" and not found.warnings
        return found if self.role == "tracking" or is_low_pass else None

    @property
    def bandwidth_hz(self) -> float | None:
        """Where the gain is 3 dB below the static gain, or None if that is not in the band."""
        found = self.bandwidth
        return None if found is None or found.outside else found.bandwidth_hz

    def to_control(self) -> Any:
        """As python-control's `FrequencyResponseData`, in rad/s, interpolated between the lines."""
        smooth = len(self.frequency) > 3
        return import_control().frd(self.response, math.tau * self.frequency, smooth=smooth)
