"""The local estimator: a rational fit to the gated spectra of a whole record."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from seadaq.analysis.frf.counts import hidden_motion
from seadaq.analysis.frf.gaps import FilledGaps
from seadaq.analysis.frf.gating import gate, removed_share
from seadaq.analysis.frf.lines import Lines, Projection
from seadaq.analysis.frf.periods import roles
from seadaq.analysis.frf.rational import NOISE_LINES, Estimate, fit_lines
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.frf.statistics import smooth
from seadaq.arrays import Complexes, Floats


@dataclass(frozen=True)
class _Fit:
    """The response of one signal to the excitation."""

    estimate: Estimate
    noise: Floats  # the variance on each line
    residual: Complexes
    removed: Complexes  # by gating


def local_rational(filled: FilledGaps, projection: Projection) -> Frf:
    excitation, inputs, outputs = roles(filled.grid)
    edges = np.array([projection.of_impulse(sample) for sample in (0, *filled.transients)])
    size = projection.excitation

    def fit(signal: Floats) -> _Fit:
        measured = projection.of_signal(signal)
        gated, left = gate(measured, [size.astype(np.complex128), *edges])
        lines = Lines(projection.frequency, size.astype(np.complex128), gated, edges)
        estimate, noise = fit_lines(lines, left)
        return _Fit(estimate, noise, gated - estimate.output, measured - gated)

    outer = fit(outputs)
    response, variance = outer.estimate.response, outer.estimate.variance
    explained = np.abs(response) ** 2 * smooth(size**2 / projection.bins_per_line, 9)
    coherence = explained / (explained + outer.noise + smooth(np.abs(outer.removed) ** 2, 9))
    removed = removed_share(outer.removed, response * size)
    loop_gain = np.ones(len(size))
    if "reference" in filled.grid.signals:
        inner = fit(inputs)
        response, variance = _through_loop(outer, inner)
        loop_gain = np.abs(inner.estimate.response)

    errors = (
        projection.of_signal(in_output) - response * projection.of_signal(in_input)
        for in_input, in_output in chain(filled.errors(), hidden_motion(excitation, outputs))
    )
    averaged = outer.noise / (outer.estimate.variance * smooth(size**2, 9))
    variance = variance + _variance_from(errors, size, averaged) / loop_gain**2
    std = np.sqrt(variance)
    return Frf(projection.frequency, response, std, coherence, "local", harmonics_removed=removed)


def _through_loop(outer: _Fit, inner: _Fit) -> tuple[Complexes, Floats]:
    """The response from input to output and its variance, from their responses to the reference.

    Feedback adds noise to the input, but not to the reference. So both signals are fitted to the
    reference, and the two responses are divided.
    """
    response = outer.estimate.response / inner.estimate.response
    ours, theirs = outer.residual, inner.residual
    products = (ours * (response * theirs).conj(), ours * ours.conj(), theirs * theirs.conj())
    cross, first, second = (smooth(product.real, NOISE_LINES) for product in products)
    correlation = np.clip(cross / (np.abs(response) * np.sqrt(first * second) + 1e-300), -1, 1)
    # The two fits share the noise of the one with the wider window.
    shared = np.minimum(*(fit.estimate.variance / fit.noise for fit in (outer, inner)))
    covariance = correlation * np.abs(response) * np.sqrt(outer.noise * inner.noise) * shared
    variance = outer.estimate.variance + np.abs(response) ** 2 * inner.estimate.variance
    return response, np.maximum(variance - 2 * covariance, 0) / np.abs(inner.estimate.response) ** 2


def _variance_from(errors: Iterable[Complexes], size: Floats, averaged: Floats) -> Floats:
    """What errors in the output do to a response that is a mean over `averaged` lines."""
    line = np.arange(len(size))
    reach = np.clip(np.nan_to_num(averaged) / 2, 0, len(size)).astype(np.intp)
    starts, stops = np.maximum(line - reach, 0), np.minimum(line + reach + 1, len(size))

    def summed(values: Complexes | Floats) -> Floats:
        # From the top down, since the lowest lines can be larger by many orders of magnitude.
        total = np.append(np.cumsum(values[::-1])[::-1], 0)
        return np.asarray(np.abs(total[starts] - total[stops]))

    variance = np.zeros(len(size))
    for error in errors:
        variance += (summed(error * size) / summed(size**2)) ** 2
    return variance
