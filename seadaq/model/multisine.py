"""The design of a multisine with a low crest factor."""

import math
from typing import Literal

import numpy as np

from seadaq.arrays import Floats, Indices
from seadaq.errors import InputError

MAX_PERIOD_SAMPLES = 2_000_000
# One odd line of this many is left empty, to detect odd distortion.
DETECTION_GROUP = 4
# Samples times iterations that lowering the crest factor may cost: about a second.
CLIPPING_BUDGET = 20_000_000


def design_multisine(
    band: tuple[float, float],
    period: float,
    rate: float,
    *,
    lines: Literal["odd", "all"] = "odd",
    seed: int = 0,
) -> Floats:
    """One period, of `round(period * rate)` samples, with equal lines and a peak of 1."""
    size = round(period * rate)
    if not 4 <= size <= MAX_PERIOD_SAMPLES:
        raise InputError(
            f"a period of {period:g} s at {rate:g} Hz has {size} samples, and a multisine needs "
            f"4 to {MAX_PERIOD_SAMPLES}: change the period"
        )
    random = np.random.default_rng(seed)
    harmonics = _harmonics(band, size, rate, lines, random)
    # Schroeder's phases are a good start, but they make a sweep, whose distortion is not spread
    # over the lines as that of random phases is.
    phasors = np.exp(2j * np.pi * random.random(len(harmonics)))
    spectrum = np.zeros(size // 2 + 1, dtype=np.complex128)
    best, best_peak = np.zeros(size), math.inf
    for level in np.linspace(0.7, 0.95, min(1000, CLIPPING_BUDGET // size)):
        spectrum[harmonics] = phasors
        waveform = np.fft.irfft(spectrum, size)
        peak = float(np.abs(waveform).max())
        if peak < best_peak:
            best, best_peak = waveform, peak
        excess = waveform - np.clip(waveform, -level * peak, level * peak)
        # Taking away more than the excess converges several times faster.
        phasors = np.exp(1j * np.angle(phasors - 3 * np.fft.rfft(excess)[harmonics]))
    return best / best_peak


def _harmonics(
    band: tuple[float, float], size: int, rate: float, lines: str, random: "np.random.Generator"
) -> Indices:
    spacing = rate / size
    first = max(1, math.ceil(band[0] / spacing - 1e-9))
    last = min((size - 1) // 2, math.floor(band[1] / spacing + 1e-9))
    harmonics = np.arange(first, last + 1)
    if lines == "odd":
        harmonics = harmonics[harmonics % 2 == 1]
        # The two ends stay, so that the band is covered.
        groups = np.arange(1, len(harmonics) - DETECTION_GROUP, DETECTION_GROUP)
        harmonics = np.delete(harmonics, groups + random.integers(0, DETECTION_GROUP, len(groups)))
    if len(harmonics) == 0:
        raise InputError(
            f"a period of {size / rate:g} s has no {'odd ' * (lines == 'odd')}line between "
            f"{band[0]:g} and {band[1]:g} Hz and below {rate / 2:g} Hz: lengthen the period or "
            "widen the band"
        )
    return harmonics
