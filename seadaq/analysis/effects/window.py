"""A smoothing window, whose own derivatives give those of a noisy signal."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.arrays import Floats

STRIDES = 8  # in the window's length
# The weights of cos(2πkt/T) in cos⁶(πt/T).
_HARMONICS = np.array([10, 15, 6, 1]) / 10


@dataclass(frozen=True)
class Window:
    step: float  # seconds between two samples
    stride: int  # samples between two smoothed values

    @classmethod
    def lasting(cls, seconds: float, step: float) -> "Window":
        return cls(step, max(2, round(seconds / step / STRIDES)))

    @property
    def samples(self) -> int:
        return STRIDES * self.stride

    def taps(self, derivative: int = 0) -> Floats:
        time = (np.arange(self.samples) - (self.samples - 1) / 2) * self.step
        speeds = np.arange(len(_HARMONICS))[:, None] * math.tau / (self.samples * self.step)
        waves = speeds**derivative * np.cos(speeds * time - derivative * math.pi / 2)
        return np.asarray(_HARMONICS @ waves / self.samples)

    def smooth(self, signal: Floats, *derivatives: int) -> Floats:
        """A row for each derivative, with a value for each position of the window."""
        strides = len(signal) // self.stride
        taps = np.reshape([self.taps(order) for order in derivatives], (-1, self.stride))
        sums = taps @ signal[: strides * self.stride].reshape(strides, self.stride).T
        parts, count = sums.reshape(len(derivatives), STRIDES, strides), strides - STRIDES + 1
        return np.asarray(sum(parts[:, part, part : part + count] for part in range(STRIDES)))


def advanced(signal: Floats, samples: float) -> Floats:
    """`signal` so many samples later, by cubic interpolation. Its ends are held."""
    if samples == 0:
        return signal
    whole = math.floor(samples)
    x, margin = samples - whole, abs(whole) + 2
    weights = np.array([
        -x * (x - 1) * (x - 2) / 6, (x + 1) * (x - 1) * (x - 2) / 2,
        -(x + 1) * x * (x - 2) / 2, (x + 1) * x * (x - 1) / 6,
    ])  # fmt: skip
    padded = np.concatenate([np.full(margin, signal[0]), signal, np.full(margin, signal[-1])])
    first = margin + whole - 1
    return np.correlate(padded[first : first + len(signal) + 3], weights)
