"""A stretch of a record as the fit sees it: its angles by frequency, in weighted bands."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.coordinates import Frame
from seadaq.analysis.identify.dataset import Stretch

FEWEST_LINES = 24
BAND_GROWTH = 0.06


@dataclass
class Piece:
    stretch: Stretch
    locked: bool
    rows: slice
    lines: slice
    frequency: Floats
    bands: NDArray[np.intp]
    """The first of `lines` in each band."""
    angles: Floats
    """The motor's, and the deflection if there is a free load with an encoder."""
    rounding: Floats
    """The covariance of what the encoders' counts round off those angles."""
    whitening: Floats = field(init=False)

    def transform(self, angles: Floats) -> Floats:
        # Unlike Fourier's, this transform does not leak the step between a drifting error's ends.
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
    def widths(self) -> NDArray[np.intp]:
        return np.diff(self.bands, append=len(self.frequency))

    @cached_property
    def spectra(self) -> Floats:
        return self.transform(self.angles)[:, self.lines]

    def reweigh(self, errors: Floats) -> float:
        """Returns the logarithm of the errors' size, summed over the lines."""
        scatter = self.scatter(errors)
        if not np.isfinite(scatter).all():
            self.whitening = np.zeros((len(errors), *errors.shape))
            return math.inf
        # Even exact data is trusted no further than the integration is.
        floor = 1e-10 * self.scatter(self.spectra) + 1e-6 * scatter
        # A motor that stands still has no scatter, but is known no better than to a count.
        lacking = 1 - np.einsum("baa->ba", scatter) / (np.diag(self.rounding) + 1e-300)
        scatter = scatter + np.maximum(lacking.max(axis=1), 0)[:, None, None] * self.rounding
        scatter += np.eye(len(errors)) * (floor + 1e-40)
        factors = np.linalg.inv(np.linalg.cholesky(scatter))
        self.whitening = np.repeat(np.moveaxis(factors, 0, 2), self.widths, axis=2)
        return float(np.linalg.slogdet(scatter)[1] @ self.widths / 2)


def make_piece(
    stretch: Stretch, frame: Frame, band: tuple[float, float], delay: float, *, locked: bool
) -> Piece | None:
    """None if the stretch is too short to say anything about the band."""
    step = stretch.time[-1] / (len(stretch.time) - 1)
    # The first rows answer commands from before the stretch.
    first = 1 + math.ceil(1.5 * max(delay, 0) / step)
    if (available := len(stretch.time) - first - 1) < FEWEST_LINES:
        return None
    size = next(n for n in range(available, 0, -1) if scipy.fft.next_fast_len(n) == n)
    spacing = 0.5 / (size * step)
    low, high = max(1, math.ceil(band[0] / spacing)), min(size, math.floor(band[1] / spacing) + 1)
    if high - low < FEWEST_LINES:
        return None
    starts = [low]
    while (edge := starts[-1] + max(FEWEST_LINES, int(BAND_GROWTH * starts[-1]))) < high:
        starts.append(edge)
    if high - starts[-1] < FEWEST_LINES:
        starts.pop()
    encoders = [stretch.motor] if locked or stretch.load is None else [stretch.motor, stretch.load]
    channels = np.array([[1, 0], [frame.beta, -frame.alpha]])[: len(encoders), : len(encoders)]
    counts = channels * [_count(angle) for angle in encoders]
    return Piece(
        stretch,
        locked,
        slice(first, first + size),
        slice(low, high),
        np.arange(low, high) * spacing,
        np.array(starts) - low,
        channels @ [angle - angle[0] for angle in encoders],
        counts @ counts.T / 12,
    )


def _count(angle: Floats) -> float:
    """The step of a quantised signal; next to nothing for another."""
    steps = np.diff(np.unique(angle))
    steps = steps[steps > 1e-11 * np.abs(angle).max()]
    return float(np.quantile(steps, 0.02)) if len(steps) else 0.0
