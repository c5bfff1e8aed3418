"""How far a residual can be trusted at each position of the window."""

from typing import NamedTuple

import numpy as np

from seadaq.arrays import Floats

_SPAN = 48  # positions over which the scatter is taken: about seven cycles of the resonance
_OVERLAPPING = 3.0  # positions that share their noise
_LASTING = (16, 96)


class Scatter(NamedTuple):
    noise: float  # the variance from the encoders
    misfit: Floats  # the variance from everything else
    share: Floats  # of a whole, independent value that each position is worth, as an amplitude
    stiffness: float  # at which this was found

    @property
    def weights(self) -> Floats:
        return np.asarray(self.share / np.sqrt(self.misfit + self.noise))


def scatter_of(
    residual: Floats, usable: Floats, noise: float, least: Floats, stiffness: float
) -> Scatter:
    """A hit on a hard stop, or an error that lasts, counts for little. `usable` is from 0 to 1."""
    if not usable.any():
        return Scatter(noise, least, usable, stiffness)
    span = np.hanning(min(_SPAN, len(residual)) + 2)[1:-1]
    local = np.convolve((usable * residual) ** 2, span, "same")
    local /= np.convolve(usable**2, span, "same") + 1e-12
    misfit = np.maximum((local + np.median(local[usable > 0])) / 2 - noise, 0) + least
    # Neighbours that err alike are worth one value together.
    errors, alike = usable * residual / np.sqrt(misfit + noise), _OVERLAPPING
    for length in _LASTING:
        if len(errors) >= 4 * length:
            sums = np.add.reduceat(errors, np.arange(0, len(errors), length))
            alike = max(alike, np.sum(sums**2) / (np.sum(errors**2) + 1e-300))
    return Scatter(noise, misfit, usable / np.sqrt(alike), stiffness)
