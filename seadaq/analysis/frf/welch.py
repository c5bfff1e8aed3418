"""Welch's estimator, which is there for comparison with other tools."""

import math
from dataclasses import replace

import numpy as np

from seadaq.analysis.frf.even_grid import EvenGrid
from seadaq.analysis.frf.periods import roles
from seadaq.analysis.frf.result import Frf
from seadaq.errors import AnalysisError

LONGEST_WINDOW = 2**14


def welch(grid: EvenGrid, local: Frf) -> Frf:
    """H1 over half-overlapping windows of about an eighth of the record, none over a long gap.

    Most of its error is leakage, which the scatter between windows does not show. So `std` is
    measured against the `local` estimate, which has none.
    """
    # Leaving out every window over a brief gap would leave out whole bands of a chirp.
    grid = replace(grid, gaps=tuple(gap for gap in grid.gaps if gap[1] - gap[0] > grid.size / 100))
    longest = max(stop - start for start, stop in grid.segments)
    length = min(LONGEST_WINDOW, 2 ** int(math.log2(max(16, min(grid.size / 6, longest / 2)))))
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)
    starts = [
        first
        for start, stop in grid.segments
        for first in range(start, stop - length + 1, length // 2)
    ]
    if len(starts) < 3:
        raise AnalysisError(
            f"the record is too short between its gaps: {longest} samples at most, and Welch's "
            "method needs 32. Record again, or use --method local"
        )
    # On an hour's record, scipy.signal.csd takes 1.6 times as long and 3 times the memory.
    cross = np.zeros((3, 3, length // 2), dtype=np.complex128)
    for batch in np.array_split(starts, len(starts) // 32 + 1):
        pieces = np.array([signal[batch[:, None] + np.arange(length)] for signal in roles(grid)])
        spectra = np.fft.rfft((pieces - pieces.mean(axis=2, keepdims=True)) * window)[..., 1:]
        cross += np.einsum("awf,bwf->abf", spectra.conj(), spectra)
    power = np.einsum("aaf->af", cross).real
    response = cross[0, 2] / cross[0, 1]
    frequency = np.arange(1.0, length // 2 + 1) * (grid.rate / length)
    bias = np.abs(response - local.at(frequency))
    return Frf(
        frequency=frequency,
        response=response,
        std=np.hypot(bias, np.interp(frequency, local.frequency, local.std)),
        coherence=np.minimum(np.abs(cross[0, 2]) ** 2 / (power[0] * power[2]), 1),
        method="welch",
    )
