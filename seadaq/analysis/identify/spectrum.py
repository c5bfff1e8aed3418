"""The spectrum of one segment's angles, in the weighted frequency bands of the fit."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.fft

from seadaq.analysis.identify.coordinates import Scaling
from seadaq.analysis.identify.dataset import Segment
from seadaq.analysis.numerics import count_size
from seadaq.arrays import Floats, Indices

MIN_LINES = 24
BAND_GROWTH = 0.06


@dataclass
class SegmentSpectrum:
    segment: Segment
    locked: bool
    rows: slice
    lines: slice
    frequency: Floats
    bands: Indices  # the first of `lines` in each band
    angles: Floats  # the motor's, and the deflection if there is a free load with an encoder
    rounding: Floats  # the covariance of the encoders' quantisation error in those angles
    whitening: Floats = field(init=False)

    def transform(self, angles: Floats) -> Floats:
        # A drifting error ends at another value than it starts with. That leaks in a DFT, not here.
        return np.asarray(scipy.fft.dct(angles[:, self.rows], norm="ortho"))

    def residual(self, predicted: Floats) -> Floats:
        return self.transform(self.angles - predicted[: len(self.angles)])

    def whiten(self, errors: Floats) -> Floats:
        return np.asarray(np.einsum("abl,...bl->...al", self.whitening, errors))

    def scatter(self, errors: Floats) -> Floats:
        """The covariance of the channels in each band."""
        sums = np.add.reduceat(errors[:, None] * errors, self.bands, axis=2)
        return np.asarray(np.moveaxis(sums / self.widths, 2, 0))

    @property
    def widths(self) -> Indices:
        return np.diff(self.bands, append=len(self.frequency))

    @cached_property
    def angle_lines(self) -> Floats:
        return self.transform(self.angles)[:, self.lines]

    def update_weights(self, errors: Floats) -> float:
        """Returns the logarithm of the errors' size, summed over the lines."""
        scatter = self.scatter(errors)
        if not np.isfinite(scatter).all():
            self.whitening = np.zeros((len(errors), *errors.shape))
            return math.inf
        # Even with exact data, the numerical integration limits the accuracy.
        floor = 1e-10 * self.scatter(self.angle_lines) + 1e-6 * scatter
        # A motor that stands still has no scatter, but its angle is only known to a count.
        lacking = 1 - np.einsum("baa->ba", scatter) / (np.diag(self.rounding) + 1e-300)
        scatter = scatter + np.maximum(lacking.max(axis=1), 0)[:, None, None] * self.rounding
        scatter += np.eye(len(errors)) * (floor + 1e-40)
        factors = np.linalg.inv(np.linalg.cholesky(scatter))
        self.whitening = np.repeat(np.moveaxis(factors, 0, 2), self.widths, axis=2)
        return float(np.linalg.slogdet(scatter)[1] @ self.widths / 2)


def make_spectrum(
    segment: Segment, scaling: Scaling, band: tuple[float, float], delay: float, *, locked: bool
) -> SegmentSpectrum | None:
    """None if the segment is too short for the band."""
    step = segment.time[-1] / (len(segment.time) - 1)
    # The first rows respond to commands from before the segment.
    first = 1 + math.ceil(1.5 * max(delay, 0) / step)
    if (available := len(segment.time) - first - 1) < MIN_LINES:
        return None
    size = next(n for n in range(available, 0, -1) if scipy.fft.next_fast_len(n) == n)
    spacing = 0.5 / (size * step)
    low, high = max(1, math.ceil(band[0] / spacing)), min(size, math.floor(band[1] / spacing) + 1)
    if high - low < MIN_LINES:
        return None
    starts = [low]
    while (edge := starts[-1] + max(MIN_LINES, int(BAND_GROWTH * starts[-1]))) < high:
        starts.append(edge)
    if high - starts[-1] < MIN_LINES:
        starts.pop()
    encoders = [segment.motor] if locked or segment.load is None else [segment.motor, segment.load]
    channels = np.array([[1, 0], [scaling.beta, -scaling.alpha]])[: len(encoders), : len(encoders)]
    counts = channels * [count_size(angle) for angle in encoders]
    return SegmentSpectrum(
        segment,
        locked,
        slice(first, first + size),
        slice(low, high),
        np.arange(low, high) * spacing,
        np.array(starts) - low,
        channels @ [angle - angle[0] for angle in encoders],
        counts @ counts.T / 12,
    )
