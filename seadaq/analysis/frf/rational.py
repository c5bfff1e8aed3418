"""Fits rational functions to windows of neighbouring lines.

Over a window, the spectra of a whole record obey D Y = N U + T, with short polynomials in
frequency. N / D is the response, and T / D is the leakage of the record's two ends, so no taper is
needed. Each line uses the widest window whose residual is only noise.
"""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import expit

from seadaq.analysis.frf.lines import Lines
from seadaq.analysis.frf.statistics import smooth, student_factor
from seadaq.arrays import Complexes, Floats, Indices

DEGREE = 2
# A wide window may hold more than a resonance, so it also tries this degree.
WIDE_DEGREE, WIDE = 3, 200
REAL_DEGREES = (3, 4, 5)
# The cost of a parameter, in units of the noise variance. Akaike's criterion uses 2, but surplus
# poles fit more noise than that, especially in a narrow window.
WIDE_PENALTY, NARROW_PENALTY = 3.5, 7
# Two window widths are blended if their costs differ by less than about this.
BLEND = 3
# A wider window is taken when its bias is too small to see, which is not when it is zero. This
# share of its squared distance from the narrower one makes the 95% region hold in simulations.
BIAS_SHARE = 0.4
NOISE_LINES = 61
PASSES = 4
RIDGE = 1e-14


@dataclass
class Estimate:
    """Each field has one value for each line."""

    response: Complexes
    variance: Floats  # of `response`
    bias: Floats  # the squared bias of `response`, judged by the estimate that it replaced
    misfit: Floats  # the squared residual, over the noise that the fit assumed
    leverage: Floats
    output: Complexes  # the output without its noise

    def blend(self, other: "Estimate", share: Floats) -> None:
        lines = np.flatnonzero(share > 1e-3)
        share, apart = share[lines], np.abs(other.response[lines] - self.response[lines])
        other.bias[lines] = BIAS_SHARE * apart**2
        for field in fields(self):
            ours, theirs = getattr(self, field.name), getattr(other, field.name)
            ours[lines] += share * (theirs[lines] - ours[lines])
        # The disagreement between the two estimates adds to the variance.
        self.variance[lines] += share * (1 - share) * apart**2


@dataclass(frozen=True)
class _Windows:
    members: Indices  # windows by lines
    powers: Floats | Complexes  # windows by powers of the frequency by lines
    real: bool = False

    @classmethod
    def sliding(cls, lines: Lines, width: int, degree: int) -> Self:
        spare = len(lines.frequency) - width
        starts = np.rint(np.linspace(0, spare, math.ceil(3 * spare / width) + 1)).astype(np.intp)
        members = starts[:, None] + np.arange(width)
        frequency = lines.frequency[members]
        low, high = frequency[:, :1], frequency[:, -1:]
        offset = (2 * frequency - low - high) / (high - low)
        return cls(members, offset[:, None] ** np.arange(degree + 1)[:, None])

    @classmethod
    def from_zero(cls, lines: Lines, width: int, degree: int) -> Self:
        """Around 0 Hz a physical system has real coefficients, so half as many unknowns."""
        s = 1j * lines.frequency[None, :width] / lines.frequency[width - 1]
        return cls(np.arange(width)[None], s[:, None] ** np.arange(degree + 1)[:, None], real=True)


def fit_lines(lines: Lines, disturbance: Floats) -> tuple[Estimate, Floats]:
    """The estimate at each line's best width, and the variance of the noise on the output.

    `disturbance` is the variance of further noise, which the residual does not show.
    """
    count = len(lines.frequency)
    parameters = (2 + len(lines.edges)) * (DEGREE + 1) - 1
    width = min(count, 2 * parameters + 4)
    narrowest = _Windows.sliding(lines, width, DEGREE)
    floor = 1e-18 * smooth(np.abs(lines.output) ** 2, NOISE_LINES) + disturbance + 1e-200
    first, _ = _fit_windows(lines, np.ones(count), narrowest)
    noise = smooth(first.misfit, NOISE_LINES) / smooth(1 - first.leverage, NOISE_LINES) + floor

    best, _ = _fit_windows(lines, noise, narrowest)
    while width < count:
        width = min(count, 2 * width)
        candidates = [_Windows.sliding(lines, width, DEGREE)]
        if width >= min(WIDE, count):
            candidates.append(_Windows.sliding(lines, width, WIDE_DEGREE))
            candidates += [_Windows.from_zero(lines, width, degree) for degree in REAL_DEGREES]
        for windows in candidates:
            best.blend(*_fit_windows(lines, noise, windows, best))
    # The residuals of a short record say little about its noise.
    terms = (1 - parameters / (2 * parameters + 4)) * min(count, NOISE_LINES) / 2
    best.variance = student_factor(terms) * best.variance + best.bias
    return best, noise


def _fit_windows(
    lines: Lines, noise: Floats, windows: _Windows, best: Estimate | None = None
) -> tuple[Estimate, Floats]:
    """Each line's estimate from the nearest window, and its weight in a blend with `best`."""
    members, powers = windows.members, windows.powers
    width, degree = members.shape[1], powers.shape[1] - 1
    inputs, outputs = lines.excitation[members], lines.output[members]
    transients = np.concatenate([edge[members][:, None] * powers for edge in lines.edges], axis=1)

    known = np.concatenate([inputs[:, None] * powers, transients], axis=1)

    def columns(outputs: Complexes, weight: Complexes | Floats) -> Complexes:
        stacked: Complexes = np.concatenate([known, -outputs[:, None] * powers[:, 1:]], axis=1)
        stacked *= weight[:, None]
        return stacked

    def polynomial(coefficients: Complexes, basis: Floats | Complexes) -> Complexes:
        return np.asarray((coefficients[:, None] @ basis)[:, 0])

    def products(conjugated: Complexes, right: Complexes) -> Complexes:
        summed = conjugated @ right.transpose(0, 2, 1)
        return np.asarray(2 * summed.real if windows.real else summed)

    def model(solution: Complexes) -> tuple[Complexes, Complexes, Complexes]:
        """The denominator, the response and the noise-free output."""
        denominator = 1 + polynomial(solution[:, -degree:], powers[:, 1:])
        response = polynomial(solution[:, : degree + 1], powers) / denominator
        leakage = polynomial(solution[:, degree + 1 : -degree], transients) / denominator
        return denominator, response, response * inputs + leakage

    # Instrumental variables, from the previous pass's noise-free output, remove the bias of least
    # squares. Weighting by its denominator turns the equation error into the output error.
    whiten = 1 / np.sqrt(noise[members])
    weight: Complexes | Floats = whiten
    clean_output = outputs if best is None else best.output[members]
    solutions, totals = [], []
    for _ in range(PASSES):
        instruments = columns(clean_output, weight).conj()
        inverse = _inverse(products(instruments, columns(outputs, weight)))
        solutions.append((inverse @ products(instruments, (outputs * weight)[:, None]))[..., 0])
        denominator, _, clean_output = model(solutions[-1])
        weight = whiten / denominator
        totals.append(np.sum(np.abs((outputs - clean_output) * whiten) ** 2, axis=1))
    # With surplus poles the passes may not converge, so take the best one.
    solution = np.array(solutions)[np.argmin(totals, axis=0), np.arange(len(members))]
    denominator, response, clean_output = model(solution)
    misfit = np.abs((outputs - clean_output) * whiten) ** 2
    instruments = columns(clean_output, whiten / denominator)
    covariance = _inverse(products(instruments.conj(), instruments))

    line = np.arange(members[-1, -1] + 1)
    window = np.searchsorted((members[:-1, 0] + members[1:, -1]) / 2, line)
    place = line - members[window, 0]
    own_powers, own_instruments = powers[window, :, place], instruments[window, :, place]
    gradient = np.zeros((len(line), solution.shape[1]), dtype=np.complex128)
    gradient[:, : degree + 1] = own_powers
    gradient[:, -degree:] = -response[window, place, None] * own_powers[:, 1:]
    gradient /= denominator[window, place, None]
    own_covariance = covariance[window]

    def spread(vectors: Complexes) -> Floats:
        product = vectors[:, None] @ own_covariance @ vectors.conj()[..., None]
        return np.asarray(np.abs(product[:, 0, 0]))

    total, parameters = misfit.sum(axis=1), solution.shape[1] / (1 + windows.real)
    estimate = Estimate(
        response=response[window, place],
        variance=spread(gradient) * np.maximum(total / (width - parameters), 1)[window],
        bias=np.zeros(len(line)),
        misfit=misfit[window, place],
        leverage=np.minimum(spread(own_instruments), 0.9),
        output=clean_output[window, place],
    )
    if best is None:
        return estimate, np.ones(len(line))
    penalty = WIDE_PENALTY if width >= WIDE else NARROW_PENALTY
    best_cost = (best.misfit + penalty * best.leverage)[members].sum(axis=1)
    share = expit((best_cost - total - penalty * parameters) / BLEND)[window]
    share = np.maximum(share, _agreement(estimate, best, width // 2))
    if len(line) < len(lines.frequency):
        # A window from 0 Hz is least accurate at its upper end, which other windows cover well.
        share *= np.minimum(1, 3 * (1 - line / width))
    return estimate, share


def _agreement(estimate: Estimate, best: Estimate, width: int) -> Floats:
    """Near 1 where `estimate` is much more precise than `best`, and within its uncertainty.

    A brief disturbance spoils a wide window's residual, but not its response.
    """
    lines = slice(len(estimate.response))
    variance = best.variance[lines] + 1e-300
    apart = smooth(np.abs(estimate.response - best.response[lines]) ** 2 / variance, width)
    left = smooth(np.minimum(estimate.variance / variance, 4), width)
    return np.asarray(expit(5 * (2 - 4 * left - apart)))


def _inverse(normal: Complexes) -> Complexes:
    scale = 1 / np.sqrt(np.abs(np.einsum("wii->wi", normal)) + 1e-300)
    scales = scale[:, :, None] * scale[:, None]
    return np.asarray(np.linalg.inv(normal * scales + RIDGE * np.eye(scale.shape[1])) * scales)
