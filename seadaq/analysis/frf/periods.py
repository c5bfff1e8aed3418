"""Finds the period of an excitation, and cuts a record into its steady periods."""

import math

import numpy as np

from seadaq.analysis.frf.even_grid import EvenGrid, interpolate
from seadaq.arrays import Floats, Indices, Mask
from seadaq.errors import AnalysisError, InputError

PERIOD_SEARCH_SAMPLES = 2**18


def roles(grid: EvenGrid) -> tuple[Floats, Floats, Floats]:
    """The excitation, the input and the output. In open loop the input is the excitation."""
    signals = grid.signals
    return signals.get("reference", signals["input"]), signals["input"], signals["output"]


def steady_periods(grid: EvenGrid, length: int, is_broken: Mask) -> tuple[Indices, list[str]]:
    """The numbers of the periods of `length` samples that are whole and settled.

    `is_broken` marks the gaps that could not be filled well. A period with a gap is used only if
    there are too few better ones.
    """
    count = grid.size // length
    if count < 2:
        raise AnalysisError(
            f"the record is too short: it has {count} whole periods of {length / grid.rate:g} s, "
            "and averaging needs 2. Record for longer, check --period, or use --method local"
        )
    whole, mended, every = np.ones((3, count), dtype=bool)
    for (start, stop), broken in zip(grid.gaps, is_broken, strict=True):
        touched = slice(start // length, (stop - 1) // length + 1)
        whole[touched] = False
        mended[touched] &= not broken
    enough = max(2, count / 4)
    usable = next((each for each in (whole, mended) if each[1:].sum() >= enough), every)
    warnings = []
    if np.count_nonzero(usable[1:]) >= 2:
        usable[0] = False
    else:
        warnings.append("there are only two periods, so the first was kept despite any transient")

    # A faded or disturbed period differs from the typical one.
    excitation, _, output = roles(grid)
    excitations = excitation[: count * length].reshape(count, length)[usable]
    typical = np.median(excitations, axis=0)
    departure = np.var(excitations - typical, axis=1)
    alike = departure <= 10 * np.median(departure) + 1e-6 * np.var(typical)
    if np.count_nonzero(alike) >= 2:
        usable[usable] = alike
    numbers = np.flatnonzero(usable)
    outputs = cut_periods(output, length, numbers)
    departure = np.var(outputs - outputs[len(numbers) // 2 :].mean(axis=0), axis=1)
    settled = departure <= 10 * np.mean(departure[len(numbers) // 2 :])
    if len(numbers) >= 4:
        numbers = numbers[min(int(np.argmax(settled)), len(numbers) // 2) :]
    return numbers, warnings


def cut_periods(signal: Floats, length: int, numbers: Indices) -> Floats:
    """Periods by samples, without the drift of a free load, which their means show."""
    periods = signal[: len(signal) // length * length].reshape(-1, length)[numbers]
    slope = np.polyfit(numbers, periods.mean(axis=1), 1)[0]
    return np.asarray(periods - slope * (numbers[:, None] + np.arange(length) / length))


def find_period(signal: Floats) -> int | None:
    """The number of samples after which the signal repeats, if it does at least three times."""
    signal = signal[:PERIOD_SEARCH_SAMPLES] - signal[:PERIOD_SEARCH_SAMPLES].mean()
    size = len(signal)
    lags = np.arange(size // 3 + 1)
    padded = 2 ** math.ceil(math.log2(size + len(lags)))
    correlation = np.fft.irfft(np.abs(np.fft.rfft(signal, padded)) ** 2)[lags]
    energy = np.append(0, np.cumsum(signal**2))
    overlap = energy[size - lags] + energy[-1] - energy[lags]
    mismatch = 1 - 2 * correlation / np.maximum(overlap, 1e-300)
    mismatch[: np.argmax(mismatch > 0.5) or len(lags)] = 1
    if mismatch.min() > 0.01:
        return None
    first = int(np.argmax(mismatch <= 2 * max(mismatch.min(), 0) + 1e-9))
    return first + int(np.argmin(mismatch[first : first + first // 2]))


def with_whole_samples(grid: EvenGrid, period: float) -> EvenGrid:
    samples = period * grid.rate
    if not 3 <= samples < math.inf:
        raise InputError(
            f"a period of {period:g} s is {samples:g} samples at {grid.rate:g} Hz, and at least "
            "3 are needed: give --period in seconds"
        )
    if abs(samples - round(samples)) * grid.size / samples < 0.01 or samples > grid.size:
        return grid
    stretch = round(samples) / samples
    signals = interpolate(np.arange(grid.size, dtype=np.float64) * stretch, grid.signals)
    gaps = tuple((int(start * stretch), math.ceil(stop * stretch)) for start, stop in grid.gaps)
    return EvenGrid(grid.rate * stretch, signals, gaps)
