"""The periodic estimator: the ratio of the spectra of the mean period."""

import math
from dataclasses import replace
from itertools import chain

import numpy as np

from seadaq.analysis.frf.counts import hidden_motion
from seadaq.analysis.frf.distortion import Distortion, separate_distortion
from seadaq.analysis.frf.even_grid import EvenGrid
from seadaq.analysis.frf.gaps import fill_gaps
from seadaq.analysis.frf.gating import gate, removed_share
from seadaq.analysis.frf.periods import cut_periods, roles, steady_periods, with_whole_samples
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.frf.roughness import with_roughness
from seadaq.analysis.frf.statistics import raised_variance, smooth, student_factor
from seadaq.arrays import Complexes, Floats, Indices
from seadaq.errors import AnalysisError

# A line is weak below this share of the strongest. It is kept only if it is CLEAR times its noise.
WEAK, CLEAR = 0.03, 4
# The harmonics of a smooth periodic motion fall no faster than this power of the frequency.
STEEPEST_FALL = 4
# With few periods, the noise is averaged over neighbouring lines to have this many terms.
NOISE_TERMS = 12


def periodic(grid: EvenGrid, period: float) -> Frf:
    grid = with_whole_samples(grid, period)
    filled = fill_gaps(grid)
    length = round(period * grid.rate)
    numbers, warnings = steady_periods(filled.grid, length, filled.is_broken)

    def spectra_of(signal: Floats) -> Complexes:
        spectra = np.fft.rfft(cut_periods(signal, length, numbers))
        return spectra[:, : (length + 1) // 2] * (2 / length)

    signals = roles(filled.grid)
    excitation, inputs, outputs = map(spectra_of, signals)
    lines = _excited_lines(excitation, period)
    mean_input, mean_output = inputs[:, lines].mean(axis=0), outputs[:, lines].mean(axis=0)
    size, response = np.abs(mean_input), mean_output / mean_input
    noise = _variance_of_mean(outputs[:, lines] - response * inputs[:, lines])
    removed = 0.0
    if len(lines) > 1 and np.ptp(np.diff(lines)) == 0:
        # A repeated chirp is a sweep, and so is a multisine with Schroeder's phases.
        # What remains of the first transient starts anew with each period.
        gated, left = gate(response * size, [size.astype(np.complex128), size / mean_input])
        removed = removed_share(response * size - gated, gated)
        response, noise = gated / size, noise + left
    variance = with_roughness(lines / period, response, size, noise)
    for errors in chain(filled.errors(), hidden_motion(signals[0], signals[2])):
        in_input, in_output = (spectra_of(error)[:, lines].mean(axis=0) for error in errors)
        variance = variance + np.abs(in_output - response * in_input) ** 2
    std = np.sqrt(variance) / size

    strength = np.abs(excitation[:, lines].mean(axis=0))
    kept = (strength >= WEAK * strength.max()) | (np.abs(response) > CLEAR * std)
    distortion = _distortion(inputs, outputs, lines, response, lines[kept], period)
    if distortion is not None:
        worst = max(distortion.even_ratio or 0, distortion.odd_ratio or 0)
        if worst > max(0.01, 2 * distortion.noise_ratio):
            warnings.append(
                f"nonlinear distortion is {worst:.1%} of the response and noise is only "
                f"{distortion.noise_ratio:.2%}, so the response depends on the amplitude"
            )
    explained = np.abs(response * size) ** 2
    unexplained = np.mean(np.abs(outputs[:, lines] - response * mean_input) ** 2, axis=0)
    coherence = explained / (explained + unexplained + 1e-300)
    frf = Frf(lines / period, response, std, coherence, "periodic", tuple(warnings), distortion)
    return replace(frf, harmonics_removed=removed).select(kept)


def _variance_of_mean(periods: Complexes) -> Floats:
    """The variance of each line's mean over the periods, widened as Student's t requires."""
    terms = len(periods) - 1
    own = np.var(periods, axis=0, ddof=1) / len(periods)
    width = 2 * math.ceil(0.75 * NOISE_TERMS / terms) - 1
    if terms >= NOISE_TERMS or len(own) < 2 * width:
        return np.asarray(own * student_factor(terms))
    pooled = smooth(own, width) * student_factor(terms * 2 / 3 * (width + 1))
    return raised_variance(pooled, own, 1, terms)


def _distortion(
    inputs: Complexes,
    outputs: Complexes,
    lines: Indices,
    response: Complexes,
    kept: Indices,
    period: float,
) -> Distortion | None:
    # Up to the third harmonic, so that a single sine shows its distortion too.
    harmonics = np.arange(kept[0], min(max(kept[-1], 3 * kept[0]) + 1, outputs.shape[1]))
    excited = np.isin(harmonics, lines)
    linear = np.interp(harmonics, lines, response, 0, 0)
    unexplained = outputs[:, harmonics] - linear * inputs[:, harmonics]
    noise = np.sqrt(np.var(unexplained, axis=0, ddof=1) / len(outputs))
    amplitude = np.abs(np.where(excited, outputs[:, harmonics], unexplained).mean(axis=0))
    return separate_distortion(harmonics, 1 / period, excited, amplitude, noise)


def _excited_lines(spectra: Complexes, period: float) -> Indices:
    power, variance = np.abs(spectra.mean(axis=0)) ** 2, np.var(spectra, axis=0, ddof=1)
    power[0] = variance[0] = 0
    if power.sum() < 2 * variance.sum():
        raise AnalysisError(
            f"the input does not repeat every {period:g} s: check --period, or leave it out"
        )
    is_excited = power >= WEAK**2 * power.max()

    # A weak line counts if it is a harmonic of stronger ones, as those of a square wave are.
    fall = np.arange(len(power), dtype=np.float64) ** (2 * STEEPEST_FALL)
    above = np.maximum.accumulate(power[::-1])[::-1]
    envelope = np.maximum(np.maximum.accumulate(power * fall) / np.maximum(fall, 1), above)
    noise = smooth(variance, 2 * NOISE_TERMS + 1) / len(spectra)
    is_clear = power > (2 * CLEAR) ** 2 * noise + 1e-16 * power.max()
    is_excited |= is_clear & (power >= WEAK**2 * envelope)

    # Rounding and distortion in a measured input repeat too, but they lie a clear step lower.
    falling = np.append(np.sort(power)[::-1], 0) + 1e-30 * power.max()
    rank = np.arange(1, np.count_nonzero(falling > 1e-6 * power.max()) + 1)
    # The first harmonics of a waveform fall in steps too. Only a command, which repeats
    # exactly, can be trusted to have faint ones by design.
    is_command = variance.sum() < 1e-10 * power.sum()
    natural = ((2 * rank + 1) / (2 * rank - 1)) ** (6 if is_command else 2.5)
    steps = falling[rank - 1] / falling[rank] / natural
    if steps.max() > 9:
        is_one_sine = steps[0] > 9
        is_excited = power >= falling[0 if is_one_sine else np.argmax(steps)]
    return np.flatnonzero(is_excited)
