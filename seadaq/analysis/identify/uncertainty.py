"""How far a fit can be trusted: its covariance, its residual, and a check on unseen data."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.coordinates import Axis
from seadaq.analysis.identify.fit import Fit, inverse
from seadaq.analysis.identify.spectrum import Piece

GROUPS = 16
FOLDS = 4
# A model's error is smooth in frequency, so it is worth only about this many independent lines.
MODEL_ERROR_LINES = 30
# A band holds model error where its variance is above this multiple of the noise's.
CLEAR_EXCESS = 3.0


@dataclass(frozen=True)
class Doubt:
    covariance: Floats
    """Of the shape."""
    residual_ratio: float
    fit_error: float
    validation_error: float


def assess(fit: Fit) -> Doubt:
    fit.size()
    fit.linearise()
    normal, gradient = fit.normal_equations()
    noises = [_noise(fit, number) for number in range(len(fit.pieces))]
    shape = slice(len(Axis))
    white = inverse(normal + 1e-2 * np.eye(len(normal)))[shape, shape]
    excess = sum(map(_excess_lines, fit.pieces, fit.errors, noises))
    covariance = white * (1 + excess / MODEL_ERROR_LINES)

    # Leaving out one range of frequencies at a time shows where the ranges disagree.
    groups = _groups(fit.pieces)
    parts = [fit.normal_equations([group == k for group in groups]) for k in range(GROUPS)]
    refits = np.array([fit.stepped(normal - n, gradient - g)[shape] for n, g in parts])
    covariance = covariance + np.cov(refits.T, ddof=0) * (GROUPS - 1)
    fixed = np.setdiff1d(np.arange(len(Axis)), fit.axes)
    covariance[fixed] = covariance[:, fixed] = 0

    # Without its lowest frequencies, a piece's starting state is free to wander.
    anchor = np.diag(np.diag(normal) * (np.arange(len(normal)) >= len(Axis)))
    unseen = [np.empty_like(error) for error in fit.errors]
    for fold in range(FOLDS):
        matrix, pull = fit.normal_equations([group % FOLDS != fold for group in groups])
        point = fit.stepped(matrix + anchor, pull)
        for number, group in enumerate(groups):
            left_out = group % FOLDS == fold
            unseen[number][:, left_out] = fit.error(point, number)[:, left_out]
    # The last channel is the spring's: the deflection, or a motor that has nothing else to show.
    spring = [_spring_weight(fit, piece) for piece in fit.pieces]
    signal = _power([piece.spectra for piece in fit.pieces], spring)
    noise = sum(level[-1] * np.sum(w**2) for level, w in zip(noises, spring, strict=True))
    return Doubt(
        covariance,
        residual_ratio=math.sqrt(_power(fit.errors, spring) / noise),
        fit_error=math.sqrt(_power(fit.errors, spring) / signal),
        validation_error=math.sqrt(_power(unseen, spring) / signal),
    )


def is_down_to_noise(fit: Fit) -> bool:
    """Whether no model could fit much better."""
    noises = [_noise(fit, number) for number in range(len(fit.pieces))]
    loud = lines = 0
    for piece, errors, noise in zip(fit.pieces, fit.errors, noises, strict=True):
        variance = np.einsum("baa->ba", piece.scatter(errors))
        floor = noise + 1e-8 * np.einsum("baa->ba", piece.scatter(piece.spectra))
        loud += piece.widths @ ~(variance < CLEAR_EXCESS * floor).all(axis=1)
        lines += len(piece.frequency)
    return bool(loud < 0.1 * lines)


def _noise(fit: Fit, number: int) -> Floats:
    """Each channel's variance from the encoders alone: the residual's floor, or their counts."""
    piece = fit.pieces[number]
    residual = piece.residual(fit.predict(fit.point, number))
    # The median of a squared normal variable is 0.455 of its mean.
    floor = np.median(residual[:, residual.shape[1] // 2 :] ** 2, axis=1) / 0.455
    return np.asarray(np.maximum(floor, np.diag(piece.rounding)) + 1e-40)


def _excess_lines(piece: Piece, errors: Floats, noise: Floats) -> float:
    """How many lines' worth of the weighted residual is more than noise."""
    variance = np.einsum("baa->ba", piece.scatter(errors))
    share = np.maximum(1 - CLEAR_EXCESS * noise / np.maximum(variance, 1e-300), 0)
    return float(piece.widths @ share.sum(axis=1))


def _groups(pieces: list[Piece]) -> list[NDArray[np.intp]]:
    """Ranges of frequency: of equal ratio, but for the lowest, which have few lines."""
    top = max(piece.frequency[-1] for piece in pieces)
    bottom = min(piece.frequency[0] for piece in pieces)
    edges = np.geomspace(bottom + top / 50, top * 1.02, GROUPS + 1)[1:-1] - top / 50
    return [np.searchsorted(edges, piece.frequency) for piece in pieces]


def _spring_weight(fit: Fit, piece: Piece) -> Floats:
    """What turns the last channel into a deflection, without a free motor's drift."""
    frame = fit.frame
    if len(piece.angles) == 2 or piece.locked:
        return np.full(len(piece.frequency), frame.beta if piece.locked else 1.0)
    return np.asarray(frame.beta / (1 + (frame.speed / (math.tau * piece.frequency)) ** 2))


def _power(spectra: list[Floats], weights: list[Floats]) -> float:
    pairs = zip(spectra, weights, strict=True)
    return float(sum(np.sum((spectrum[-1] * weight) ** 2) for spectrum, weight in pairs))
