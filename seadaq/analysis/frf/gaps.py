"""Fills gaps with their most likely samples, and says how wrong those may be.

The samples around a gap are taken as a normal process with a smooth spectrum. The spectrum and
the missing samples are estimated in turn, each from the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from seadaq.analysis.frf.even_grid import EvenGrid
from seadaq.arrays import Floats, Indices, Mask

DRAWS = 8
# The samples that fill a gap: this many times its length, and at least SHORTEST_BLOCK.
BLOCK_RATIO, SHORTEST_BLOCK = 32, 256
MAX_UNKNOWNS = 400
SMOOTHED_BINS = 9
MAX_PASSES = 20
# Where the signals jump, this much of the whitened signal's energy is next to the gap.
JUMP_ENERGY, JUMP_REACH = 40, 3
# A command has no noise, so any kink stands out. As a share of its rms, this one is no jump.
HARMLESS_KINK = 0.03
# The transients of many jumps do not cancel fully, since each cuts some ringing short.
JUMP_BIAS = 0.6
# The rms of the error in a gap that is well filled, as a share of that of the signals.
WELL_FILLED = 0.3


@dataclass(frozen=True)
class FilledGaps:
    grid: EvenGrid
    samples: Indices  # those that were missing
    draws: dict[str, Floats]  # for each signal: possible errors, as draws by `samples`
    jumps: Mask  # for each gap: whether its two sides do not fit together, as at a splice
    doubt: Floats  # for each gap: the variance of its error, over that of the signals
    transients: tuple[int, ...] = ()  # the samples at which an estimator must fit a transient

    @property
    def is_broken(self) -> Mask:
        return self.jumps | (self.doubt > WELL_FILLED**2)

    def errors(self) -> Iterator[tuple[Floats, Floats]]:
        """Errors of the input and the output. The sum of their squared effects is a variance."""
        random = np.random.default_rng(0)
        jumps = [stop for (_, stop), jump in zip(self.grid.gaps, self.jumps, strict=True) if jump]
        for draw in range(DRAWS if any(each.any() for each in self.draws.values()) else 0):
            errors = np.zeros((2, self.grid.size))
            for error, name in zip(errors, ("input", "output"), strict=True):
                error[self.samples] = self.draws[name][draw]
            # A jump starts a transient, which may be as large as the motion that follows it.
            for first in jumps:
                motion = self.grid.signals["output"][first : first + SHORTEST_BLOCK]
                fading = np.linspace(random.normal(JUMP_BIAS), 0, len(motion))
                errors[1, first : first + len(motion)] += fading * (motion - motion.mean())
            errors /= np.sqrt(DRAWS)
            yield errors[0], errors[1]

    def with_transients(self, most: int, longest_single: float) -> Self:
        """A copy in which transients replace the errors of the worst gaps.

        A gap of more than `longest_single` samples needs a straight line and two transients.
        """
        lengths = np.array([stop - start for start, stop in self.grid.gaps])
        # Noise can hide a small jump, so every short gap gets a transient if there are few.
        suspect = self.is_broken | ((lengths <= longest_single) & (len(lengths) <= most))
        if not suspect.any():
            return self
        signals = {name: signal.copy() for name, signal in self.grid.signals.items()}
        draws = {name: each.copy() for name, each in self.draws.items()}
        jumps = self.jumps.copy()
        transients: list[int] = []
        for gap in np.lexsort((-self.doubt * lengths, ~self.jumps, ~suspect))[: suspect.sum()]:
            start, stop = self.grid.gaps[gap]
            needed = [start, stop] if stop - start > longest_single else [(start + stop) // 2]
            if len(transients) + len(needed) > most:
                continue
            transients += needed
            jumps[gap] = False
            for name, signal in signals.items():
                ends = signal[[max(start - 1, 0), min(stop, len(signal) - 1)]]
                signal[start:stop] = np.linspace(ends[0], ends[1], stop - start + 2)[1:-1]
                draws[name][:, slice(*np.searchsorted(self.samples, [start, stop]))] = 0
        grid = replace(self.grid, signals=signals)
        return replace(self, grid=grid, draws=draws, jumps=jumps, transients=tuple(transients))


def fill_gaps(grid: EvenGrid) -> FilledGaps:
    grid = replace(grid, gaps=tuple(gap for gap in grid.gaps if gap[1] > gap[0]))
    if not grid.gaps:
        return FilledGaps(grid, np.arange(0), {}, np.zeros(0, dtype=bool), np.zeros(0))
    gaps = np.array(grid.gaps)
    samples = np.concatenate([np.arange(start, stop) for start, stop in grid.gaps])
    signals = {name: signal.copy() for name, signal in grid.signals.items()}
    draws = {name: np.zeros((DRAWS, len(samples))) for name in signals}
    jumps = np.zeros(len(gaps), dtype=bool)
    random = np.random.default_rng(0)
    for group, first, stop in _blocks(gaps, samples, grid.size):
        low, high = np.searchsorted(samples, [first, stop])
        own = slice(*np.searchsorted(samples, [gaps[group][0, 0], gaps[group][-1, 1]]))
        among = slice(own.start - low, own.stop - low)
        for name, signal in signals.items():
            block, missing = signal[first:stop], samples[low:high] - first
            if len(missing) > min(MAX_UNKNOWNS, 0.7 * len(block)):
                draws[name][:, own] = _like_surroundings(block, missing, random)[:, among]
                continue
            floor = 0 if name == "output" else HARMLESS_KINK
            values, errors, whitened = _most_likely(block, missing, floor, random)
            signal[samples[own]], draws[name][:, own] = values[among], errors[:, among]
            energy = np.append(0, np.cumsum(whitened**2))
            reach = np.clip(gaps[group] - first + [-JUMP_REACH, JUMP_REACH], 0, len(block))
            jumps[group] |= energy[reach[:, 1]] - energy[reach[:, 0]] > JUMP_ENERGY
    shares = [np.mean(draws[name] ** 2, axis=0) / signals[name].var() for name in signals]
    total = np.append(0, np.cumsum(np.sum(shares, axis=0)))
    doubt = np.diff(total[np.searchsorted(samples, gaps)])[:, 0] / np.diff(gaps)[:, 0]
    return FilledGaps(replace(grid, signals=signals), samples, draws, jumps, doubt)


def _blocks(gaps: Indices, samples: Indices, size: int) -> Iterator[tuple[slice, int, int]]:
    """Groups of neighbouring gaps, each with the range of samples that has it in its middle."""
    first = 0
    while first < len(gaps):
        start, stop = gaps[first]
        middle, length = (start + stop) // 2, stop - start
        half = max(SHORTEST_BLOCK, BLOCK_RATIO * length) // 2
        half = max(min(half, middle, size - middle), 2 * length + JUMP_REACH)
        while half > 3 * length:
            if np.ptp(np.searchsorted(samples, [middle - half, middle + half])) <= MAX_UNKNOWNS:
                break
            half = 3 * half // 4
        last = first + 1
        while last < len(gaps) and gaps[last, 1] < middle + half // 3:
            if np.ptp(gaps[last]) > 2 * length + SHORTEST_BLOCK // BLOCK_RATIO:
                break
            last += 1
        yield slice(first, last), max(0, middle - half), min(size, middle + half)
        first = last


def _tapered(block: Floats) -> tuple[Floats, Floats, Floats]:
    """The block without its trend and with a taper; that trend; and that taper."""
    place = (np.arange(len(block)) + 0.5) / len(block)
    taper = np.sin(np.pi * place) ** 2
    trend = np.asarray(np.polyval(np.polyfit(place, block, 1, w=taper), place), dtype=np.float64)
    return (block - trend) * taper, trend, taper


def _most_likely(
    block: Floats, missing: Indices, floor: float, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The missing samples, draws of their errors, and the block filtered to white noise of rms 1.

    That filter assumes noise of at least the share `floor` of the signal.
    """
    size = len(block)
    tapered, trend, taper = _tapered(block)
    scale = max(float(np.abs(tapered).max()), 1e-100)
    tapered /= scale
    apart = np.abs(missing[:, None] - missing)
    kernel = np.hanning(SMOOTHED_BINS + 2)[1:-1]
    for _ in range(MAX_PASSES):
        spectrum = np.fft.rfft(tapered)
        power = np.pad(np.abs(spectrum) ** 2 / size, SMOOTHED_BINS // 2, "reflect")
        power = np.convolve(power, kernel / kernel.sum(), "valid")
        power += 1e-12 * max(power.max(), 1)
        precision = cho_factor(np.fft.irfft(1 / power, size)[apart], check_finite=False)
        gradient = np.fft.irfft(spectrum / power, size)[missing]
        step = cho_solve(precision, gradient, check_finite=False)
        tapered[missing] -= step
        if step @ gradient < 0.02 * len(missing):
            break
    errors = solve_triangular(precision[0], random.normal(size=(len(missing), DRAWS))).T
    # The spectrum was fitted to these same samples, which makes them look more certain.
    errors *= scale / np.sqrt(np.mean(taper**2)) * (size / (size - len(missing))) ** 2
    errors /= np.maximum(np.sqrt(np.mean(errors**2, axis=0)) / (2 * block.std() + 1e-300), 1)
    whitened = np.fft.irfft(np.fft.rfft(tapered) / np.sqrt(power + floor**2 * tapered.var()), size)
    return trend[missing] + scale * tapered[missing] / taper[missing], errors, whitened


def _like_surroundings(block: Floats, missing: Indices, random: np.random.Generator) -> Floats:
    """Draws of the error of a straight line across a long gap: anything like the block itself."""
    tapered, _, taper = _tapered(block)
    spectrum = np.fft.rfft(tapered) / np.sqrt(np.sum(np.delete(taper, missing) ** 2) / len(block))
    phases = (np.exp(2j * np.pi * random.random(len(spectrum))) for _ in range(DRAWS))
    return np.array([np.fft.irfft(spectrum * phase, len(block))[missing] for phase in phases])
