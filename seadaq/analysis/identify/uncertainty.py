"""The uncertainty of a fit: its covariance, its residual, and its cross-validation error."""

import math
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.identify.coordinates import AXIS
from seadaq.analysis.identify.fit import Fit, inverse
from seadaq.analysis.identify.spectrum import SegmentSpectrum
from seadaq.arrays import Floats, Indices

GROUPS = 16
FOLDS = 4
# A model's error is smooth in frequency, so it is worth only about this many independent lines.
MODEL_ERROR_LINES = 30
# A band holds model error where its variance is above this multiple of the noise's.
CLEAR_EXCESS = 3.0


@dataclass(frozen=True)
class Uncertainty:
    covariance: Floats  # of the coordinates
    residual_ratio: float
    fit_error: float
    validation_error: float


def estimate_uncertainty(fit: Fit) -> Uncertainty:
    fit.log_error()
    fit.update_jacobians()
    normal, gradient = fit.normal_equations()
    noises = [_noise(fit, number) for number in range(len(fit.spectra))]
    coordinates = slice(len(AXIS))
    white = inverse(normal + 1e-2 * np.eye(len(normal)))[coordinates, coordinates]
    excess = sum(map(_excess_lines, fit.spectra, fit.errors, noises))
    covariance = white * (1 + excess / MODEL_ERROR_LINES)

    # A jackknife over ranges of frequency shows how much the ranges disagree.
    groups = _groups(fit.spectra)
    parts = [fit.normal_equations([group == k for group in groups]) for k in range(GROUPS)]
    refits = np.array([fit.next_point(normal - n, gradient - g)[coordinates] for n, g in parts])
    covariance = covariance + np.cov(refits.T, ddof=0) * (GROUPS - 1)
    fixed = np.setdiff1d(np.arange(len(AXIS)), fit.axes)
    covariance[fixed] = covariance[:, fixed] = 0

    # Without its lowest frequencies, a segment's initial state is poorly determined.
    anchor = np.diag(np.diag(normal) * (np.arange(len(normal)) >= len(AXIS)))
    held_out = [np.empty_like(error) for error in fit.errors]
    for fold in range(FOLDS):
        kept = [group % FOLDS != fold for group in groups]
        partial_normal, partial_gradient = fit.normal_equations(kept)
        point = fit.next_point(partial_normal + anchor, partial_gradient)
        for number, group in enumerate(groups):
            left_out = group % FOLDS == fold
            held_out[number][:, left_out] = fit.error(point, number)[:, left_out]
    # The last channel is the deflection, or the motor angle if there is no other channel.
    spring = [_spring_weight(fit, spectrum) for spectrum in fit.spectra]
    signal = _power([spectrum.angle_lines for spectrum in fit.spectra], spring)
    noise = sum(level[-1] * np.sum(w**2) for level, w in zip(noises, spring, strict=True))
    return Uncertainty(
        covariance,
        residual_ratio=math.sqrt(_power(fit.errors, spring) / noise),
        fit_error=math.sqrt(_power(fit.errors, spring) / signal),
        validation_error=math.sqrt(_power(held_out, spring) / signal),
    )


def is_at_noise_floor(fit: Fit) -> bool:
    """Whether the residual is so near the noise that no model could fit much better."""
    noises = [_noise(fit, number) for number in range(len(fit.spectra))]
    above_noise = lines = 0
    for spectrum, errors, noise in zip(fit.spectra, fit.errors, noises, strict=True):
        variance = np.einsum("baa->ba", spectrum.scatter(errors))
        floor = noise + 1e-8 * np.einsum("baa->ba", spectrum.scatter(spectrum.angle_lines))
        above_noise += spectrum.widths @ ~(variance < CLEAR_EXCESS * floor).all(axis=1)
        lines += len(spectrum.frequency)
    return bool(above_noise < 0.1 * lines)


def _noise(fit: Fit, number: int) -> Floats:
    """Each channel's variance from the encoders alone: the residual's floor, or their counts."""
    spectrum = fit.spectra[number]
    residual = spectrum.residual(fit.predict(fit.point, number))
    # The median of a squared normal variable is 0.455 of its mean.
    floor = np.median(residual[:, residual.shape[1] // 2 :] ** 2, axis=1) / 0.455
    return np.asarray(np.maximum(floor, np.diag(spectrum.rounding)) + 1e-40)


def _excess_lines(spectrum: SegmentSpectrum, errors: Floats, noise: Floats) -> float:
    """How many lines' worth of the weighted residual is more than noise."""
    variance = np.einsum("baa->ba", spectrum.scatter(errors))
    share = np.maximum(1 - CLEAR_EXCESS * noise / np.maximum(variance, 1e-300), 0)
    return float(spectrum.widths @ share.sum(axis=1))


def _groups(spectra: list[SegmentSpectrum]) -> list[Indices]:
    """Ranges of frequency: logarithmic, except that the lowest are wider to get enough lines."""
    top = max(spectrum.frequency[-1] for spectrum in spectra)
    bottom = min(spectrum.frequency[0] for spectrum in spectra)
    edges = np.geomspace(bottom + top / 50, top * 1.02, GROUPS + 1)[1:-1] - top / 50
    return [np.searchsorted(edges, spectrum.frequency) for spectrum in spectra]


def _spring_weight(fit: Fit, spectrum: SegmentSpectrum) -> Floats:
    """The weights that turn the last channel into a deflection, without a free motor's drift."""
    scaling = fit.scaling
    if len(spectrum.angles) == 2 or spectrum.locked:
        return np.full(len(spectrum.frequency), scaling.beta if spectrum.locked else 1.0)
    return np.asarray(scaling.beta / (1 + (scaling.speed / (math.tau * spectrum.frequency)) ** 2))


def _power(lines: list[Floats], weights: list[Floats]) -> float:
    pairs = zip(lines, weights, strict=True)
    return float(sum(np.sum((each[-1] * weight) ** 2) for each, weight in pairs))
