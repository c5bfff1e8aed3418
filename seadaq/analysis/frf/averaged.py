"""The estimators that average spectra: over Hann windows (Welch), and over whole periods."""

import math
from dataclasses import replace

import numpy as np

from seadaq.analysis.frf.distortion import separate_distortion
from seadaq.analysis.frf.even_grid import EvenGrid, interpolate
from seadaq.analysis.frf.result import Frf
from seadaq.arrays import Complexes, Floats, Indices
from seadaq.errors import AnalysisError, InputError

LONGEST_WINDOW = 2**14
# If no clear step separates them from the rest, excited lines reach this share of the strongest.
WEAKEST_LINE = 0.03
PERIOD_SEARCH_SAMPLES = 2**18


def welch(grid: EvenGrid) -> Frf:
    """H1 over half-overlapping windows of about an eighth of the record, none over a long gap."""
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
    unexplained = power[2] - 2 * (response.conj() * cross[1, 2]).real
    unexplained += np.abs(response) ** 2 * power[1]
    # Half-overlapping Hann windows average as well as 0.95 times as many independent ones.
    variance = unexplained * power[0] / np.abs(cross[0, 1]) ** 2 / (0.95 * len(starts) - 1)
    return Frf(
        frequency=np.arange(1.0, length // 2 + 1) * (grid.rate / length),
        response=response,
        std=np.sqrt(np.maximum(variance, 0)),
        coherence=np.minimum(np.abs(cross[0, 2]) ** 2 / (power[0] * power[2]), 1),
        method="welch",
    )


def roles(grid: EvenGrid) -> tuple[Floats, Floats, Floats]:
    """The excitation, the input and the output. In open loop the input is the excitation."""
    signals = grid.signals
    return signals.get("reference", signals["input"]), signals["input"], signals["output"]


def periodic(grid: EvenGrid, period: float) -> Frf:
    """The ratio of the spectra of the mean period, on the lines that are excited."""
    (excitation, inputs, outputs), warnings = steady_periods(grid, period)
    count, length = outputs.shape
    spectra = [np.fft.rfft(periods) * (2 / length) for periods in (excitation, inputs, outputs)]
    mean_input, mean_output = spectra[1].mean(axis=0), spectra[2].mean(axis=0)
    lines = _excited_lines(spectra[0][:, : (length + 1) // 2], period)
    response = mean_output[lines] / mean_input[lines]

    # Up to the third harmonic, so that a single sine shows its distortion too.
    harmonics = np.arange(lines[0], min(max(lines[-1], 3 * lines[0]), (length - 1) // 2) + 1)
    excited = np.isin(harmonics, lines)
    linear = np.interp(harmonics, lines, response, 0, 0)
    unexplained = spectra[2][:, harmonics] - linear * spectra[1][:, harmonics]
    noise = np.sqrt(np.var(unexplained, axis=0, ddof=1) / count)
    amplitude = np.abs(np.where(excited, mean_output[harmonics], unexplained.mean(axis=0)))
    distortion = separate_distortion(harmonics, 1 / period, excited, amplitude, noise)
    if distortion is not None:
        worst = max(distortion.even_ratio or 0, distortion.odd_ratio or 0)
        if worst > max(0.01, 2 * distortion.noise_ratio):
            warnings.append(
                f"nonlinear distortion is {worst:.1%} of the response and noise is only "
                f"{distortion.noise_ratio:.2%}: `std` covers only the noise, and the response "
                "depends on the amplitude"
            )
    power = np.abs(mean_output[lines]) ** 2
    return Frf(
        frequency=lines / period,
        response=response,
        std=noise[excited] / np.abs(mean_input[lines]),
        coherence=power / np.mean(np.abs(spectra[2][:, lines]) ** 2, axis=0),
        method="periodic",
        warnings=tuple(warnings),
        distortion=distortion,
    )


def steady_periods(grid: EvenGrid, period: float) -> tuple[list[Floats], list[str]]:
    """Each of `roles` as an array of periods by samples: whole, settled and detrended."""
    grid = _with_whole_samples_a_period(grid, period)
    length = round(period * grid.rate)
    count = grid.size // length
    usable = np.ones(count, dtype=bool)
    for start, stop in grid.gaps:
        usable[start // length : (stop - 1) // length + 1] = False
    if np.count_nonzero(usable) < 2:
        raise AnalysisError(
            f"the record is too short: it has {np.count_nonzero(usable)} whole periods of "
            f"{period:g} s without a gap, and averaging needs 2. Record for longer, check "
            "--period, or use --method local"
        )
    signals = [signal[: count * length].reshape(count, length) for signal in roles(grid)]
    warnings = []
    if np.count_nonzero(usable) > 2:
        usable[0] = False
    else:
        warnings.append("there are only two periods, so the first was kept despite any transient")

    # A faded or disturbed period differs from the typical one.
    excitation = signals[0][usable]
    typical = np.median(excitation, axis=0)
    departure = np.var(excitation - typical, axis=1)
    alike = departure <= 10 * np.median(departure) + 1e-6 * np.var(typical)
    if np.count_nonzero(alike) >= 2:
        usable[usable] = alike
    numbers = np.flatnonzero(usable)
    outputs = _without_drift(signals[2][numbers], numbers)
    departure = np.var(outputs - outputs[len(numbers) // 2 :].mean(axis=0), axis=1)
    settled = departure <= 10 * np.mean(departure[len(numbers) // 2 :])
    if len(numbers) >= 4:
        numbers = numbers[min(int(np.argmax(settled)), len(numbers) // 2) :]
    return [_without_drift(signal[numbers], numbers) for signal in signals], warnings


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


def _with_whole_samples_a_period(grid: EvenGrid, period: float) -> EvenGrid:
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


def _without_drift(periods: Floats, numbers: Indices) -> Floats:
    """Remove the drift of a free load, which the means of whole periods show."""
    length = periods.shape[1]
    slope = np.polyfit(numbers, periods.mean(axis=1), 1)[0]
    return np.asarray(periods - slope * (numbers[:, None] + np.arange(length) / length))


def _excited_lines(spectra: Complexes, period: float) -> Indices:
    power, variance = np.abs(spectra.mean(axis=0)) ** 2, np.var(spectra, axis=0, ddof=1)
    power[0] = variance[0] = 0
    if power.sum() < 2 * variance.sum():
        raise AnalysisError(
            f"the input does not repeat every {period:g} s: check --period, or leave it out"
        )
    # Distortion in a measured input repeats too, but it is clearly weaker than the excited lines.
    falling = np.append(np.sort(power)[::-1], 0) + 1e-30 * power.max()
    candidates = np.count_nonzero(falling > 1e-6 * power.max())
    steps = falling[:candidates] / falling[1 : candidates + 1]
    weakest = falling[np.argmax(steps)] / 2 if steps.max() > 9 else WEAKEST_LINE**2 * power.max()
    return np.flatnonzero(power >= weakest)
