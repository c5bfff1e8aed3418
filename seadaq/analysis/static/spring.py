"""Stiffness, nonlinearity, hysteresis and backlash from torque against deflection."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from seadaq.analysis.numerics import directions, r_squared, scaled_lstsq
from seadaq.analysis.screening.flaw import Flaw, naming_causes, repair_error
from seadaq.analysis.screening.screen import screen
from seadaq.analysis.static.spring_checks import closure_warnings, far_from_curve, find_drift
from seadaq.analysis.static.spring_play import Play, find_play
from seadaq.analysis.static.spring_terms import (
    FEWEST_FOR_SHAPE,
    RESOLVED,
    SpringTerms,
    first_coefficient,
    normalised,
    rms_error,
)
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError, InputError
from seadaq.model.plant import STANDARD_GRAVITY

_MOST_POINTS, _FEWEST_LEVELS = 100_000, 4
_CLEARLY_CURVED, _NO_CURVE = 0.15, 0.8


@dataclass(frozen=True)
class SpringFit:
    """The result of `fit_spring`, in the units of its arguments. What was not measured is NaN.

    Attributes
    ----------
    stiffness, stiffness_std, stiffness_interval : float, float, (float, float)
        The stiffness, its standard deviation and its 95% limits. From a recorded staircase it is
        the slope at zero torque, as in a calibration. From other data it is `line_slope`.
    line_slope : float
        The slope of one line through all points, outside the backlash.
    nonlinearity : float
        The largest distance between a cubic fit and the line, as a share of the largest torque.
    hysteresis, backlash, r_squared : float
        The torque between loading and unloading at mid-range, the total backlash, and R².
    deflection, torque, direction, fitted : ndarray
        The points that were used, 1 or -1 as their torque rises or falls, and the fitted torque.
    warnings : tuple of str
    slipped : bool
        Whether the deflection ended far from where it began, at the same torque.
    engaged_stiffness : float
        The slope outside the backlash, even if that is too small to be part of the fit.
    drift : float
        The change of the torque's zero over the record, which `torque` no longer has, or 0.
    flaws : tuple of Flaw
        What was repaired or left out. Each is also among the warnings.
    """

    stiffness: float
    stiffness_std: float
    stiffness_interval: tuple[float, float]
    line_slope: float
    nonlinearity: float
    hysteresis: float
    backlash: float
    r_squared: float
    deflection: Floats
    torque: Floats
    direction: Floats
    fitted: Floats
    warnings: tuple[str, ...]
    slipped: bool = False
    engaged_stiffness: float = math.nan
    drift: float = 0.0
    flaws: tuple[Flaw, ...] = ()


def lever_torque(mass: ArrayLike, arm: float, angle: ArrayLike = 0.0) -> Floats:
    """The torque in Nm of `mass` kg at `arm` m, on a lever `angle` rad from the horizontal."""
    if not 0 < arm < math.inf:
        raise InputError(f"the lever's arm should be above 0 m, and it is {arm:g}")
    return np.asarray(STANDARD_GRAVITY * arm * np.asarray(mass) * np.cos(angle), dtype=np.float64)


def fit_spring(
    deflection: ArrayLike, torque: ArrayLike, *, time: ArrayLike | None = None
) -> SpringFit:
    """The fit to two arrays. `seadaq.fit_spring` describes the arguments."""
    signals = {"deflection": deflection, "torque": torque}
    log = screen(signals, time, follows={"deflection": "torque", "torque": "deflection"})
    log = log.aligned_to(log.sparsest) if log.slow else log
    kept = np.flatnonzero(log.whole)
    kept = kept[:: len(kept) // _MOST_POINTS + 1]
    x, y, flaws = log.signals["deflection"][kept], log.signals["torque"][kept], [*log.flaws]
    rows, given = log.file_rows[kept], np.ravel(np.asarray(torque, dtype=np.float64))
    is_timed = log.time is not None and len(np.unique(log.time[kept][:: len(kept) // 50 + 1])) > 2
    times = log.time[kept] if log.time is not None and is_timed else rows.astype(np.float64)
    with naming_causes(flaws):
        _refuse_without_variation(x, y)
        if (far := far_from_curve(x, y)).any():
            text = "the torque is an outlier in {rows}: left out"
            flaws.append(Flaw("outlier", "torque", "left out", np.sort(rows[far]), text, given))
        _refuse_without_variation(x[~far], y[~far])
        fit = _fit(x[~far], y[~far], (times[~far] - times[0]) / (np.ptp(times) or 1))
    if fit.drift:
        text = (
            f"the zero of the torque or of the deflection drifts by {fit.drift:.3g} in torque over "
            f"the record, {abs(fit.drift) / np.abs(fit.torque).max():.1%} of full scale: taken out"
        )
        flaws.append(Flaw("drift", "torque", "repaired", np.arange(len(given)), text, given))
    std = math.hypot(fit.stiffness_std, repair_error(flaws) * fit.stiffness)
    margin = (fit.stiffness_interval[1] - fit.stiffness) * std / (fit.stiffness_std or 1)
    return replace(
        fit,
        stiffness_std=std,
        stiffness_interval=(fit.stiffness - margin, fit.stiffness + margin),
        flaws=tuple(flaws),
        warnings=(*map(str, flaws), *fit.warnings),
    )


def _fit(x: Floats, y: Floats, elapsed: Floats) -> SpringFit:
    line_r_squared, direction, warnings = _refuse_unrelated(x, y), directions(y), []
    terms = SpringTerms([direction] if _has_both_branches(y, direction) else [])
    may_drift = bool(terms.sides) and len(x) >= 2 * FEWEST_FOR_SHAPE
    has_levels = _count_levels(x) >= _FEWEST_LEVELS
    play = find_play(x, y, replace(terms, trends=[elapsed] * may_drift)) if has_levels else None
    has_friction = play is not None and play.direction is not None
    not_closed = closure_warnings(x if play is None or has_friction else x - play.crossed, y)
    if play is not None and play.direction is not None and not not_closed:
        kept = play.fitted
        if play.small_cycles > 0.1:
            warnings.append(
                f"{play.small_cycles:.0%} of the rows are small cycles, in which the gear sticks: "
                "the result is for the large ones"
            )
        x, y, elapsed, direction = x[kept], y[kept], elapsed[kept], play.direction[kept]
        terms, sides = SpringTerms([direction]), (play.sides[0][kept], play.sides[1][kept])
        play = Play(play.width, play.crossed[kept], sides, kept[kept])
    engaged = x if play is None else x - play.crossed
    drift, unproven_drift = find_drift(engaged, y, elapsed, direction) if may_drift else (0.0, 0.0)
    y = y - drift * elapsed
    # Compare with a line too, because a cubic can imitate most of a small backlash.
    play_resolved = play is not None and any(
        has_friction or rms_error(curve(engaged), y) < RESOLVED * rms_error(curve(x), y)
        for curve in (terms.shape, terms.line)
    )
    along, backlash = engaged if play_resolved else x, play.width if play else 0.0
    shape, unbranched = terms.shape(along), SpringTerms([])
    branches_resolved = rms_error(shape, y) < RESOLVED * rms_error(unbranched.shape(along), y)
    if not_closed:
        along, branches_resolved, backlash = x, False, math.nan
    # An offset on each side keeps an error in the play's edges out of the slope.
    edges = play.sides if play and play_resolved and not not_closed else ()
    line = [along - along.mean(), np.ones(len(y)), *edges]
    branches = terms.branches(normalised(along)) if branches_resolved else []
    design = np.column_stack([*line, *branches, *[elapsed] * bool(drift)])
    values = scaled_lstsq(design, y)
    is_hidden = play is not None and not play_resolved
    engaged_slope = scaled_lstsq(unbranched.line(engaged), y)[1] if is_hidden else values[0]
    explained = r_squared(y, y - design @ values)
    _, jackknife, freedom = first_coefficient(design, y)
    # Noise in the deflection biases the slope down, by up to the unexplained share of the variance.
    flattening = values[0] * (1 - explained) / 2
    tilt = unproven_drift and unproven_drift * scaled_lstsq(design, elapsed)[0] / 2
    std = math.hypot(jackknife, flattening, tilt, (engaged_slope - values[0]) / 2)
    margin = float(stdtrit(freedom, 0.975)) * std
    reverses = (
        min(y.max(), -y.min()) > 0.1 * np.ptp(y) and len(y) >= FEWEST_FOR_SHAPE and has_levels
    )
    explained = line_r_squared if not_closed else explained
    if explained < 0.95:
        warnings.append(
            f"a line fits poorly (R² {explained:.3f}), so one stiffness does not describe "
            "this spring: look at the curve with --plot"
        )
    nonlinearity = _nonlinearity(along, y, terms.sides)
    if nonlinearity > _NO_CURVE and not not_closed:
        raise AnalysisError(
            "the torque is no function of the deflection, as when one lags the other in a fast "
            "move: load the spring slowly, or in a staircase"
        )
    if explained >= 0.95 and nonlinearity > _CLEARLY_CURVED:
        warnings.append(
            f"the curve is {nonlinearity:.0%} of full scale from a line, so the stiffness depends "
            "on the load: look at it with --plot"
        )
    if not terms.sides:
        warnings.append("hysteresis was not measured: load and unload over the same range")
    if not reverses:
        warnings.append("backlash was not measured: it needs 8 points at 4 loads, of both signs")
    return SpringFit(
        stiffness=float(values[0]),
        stiffness_std=std,
        stiffness_interval=(float(values[0] - margin), float(values[0] + margin)),
        line_slope=float(values[0]),
        nonlinearity=nonlinearity,
        hysteresis=_hysteresis(shape, y) if terms.sides else math.nan,
        backlash=backlash if reverses else math.nan,
        r_squared=explained,
        deflection=x,
        torque=y,
        direction=direction,
        fitted=design[:, : len(line)] @ values[: len(line)],
        warnings=(*not_closed, *warnings),
        slipped=bool(not_closed),
        engaged_stiffness=float(engaged_slope),
        drift=drift,
    )


def _refuse_without_variation(x: Floats, y: Floats) -> None:
    if len(x) < 3:
        raise AnalysisError(f"the record is too short: {len(x)} point(s), and a line needs 3")
    for name, values in (("deflection", x), ("torque", y)):
        if np.ptp(values) == 0:
            raise AnalysisError(f"the {name} is constant: load the spring, and check the column")


def _refuse_unrelated(x: Floats, y: Floats) -> float:
    """Refuse data that does not lie along a rising line, and return that line's R²."""
    correlation = float(np.corrcoef(x, y)[0, 1])
    if correlation**2 < max(0.1, 9 / (len(x) + 7)):
        raise AnalysisError(
            f"the torque does not follow the deflection (R² {correlation**2:.3f}): check the "
            "columns, and load the spring further"
        )
    if correlation < 0:
        raise AnalysisError(
            "the torque has the opposite sign to the deflection, which gives a negative "
            "stiffness: flip one, as in --torque NAME:-1, or the load cell's scale"
        )
    return correlation**2


def _count_levels(x: Floats) -> int:
    """A quick move between two loads does not count as further ones."""
    counts = np.histogram(x, 24)[0]
    return int(np.count_nonzero(counts > min(0.002 * len(x), 20)))


def _has_both_branches(y: Floats, direction: Floats) -> bool:
    up, down = y[direction > 0], y[direction < 0]
    if min(len(up), len(down)) < 2:
        return False
    return bool(min(up.max(), down.max()) - max(up.min(), down.min()) > 0.3 * np.ptp(y))


def _hysteresis(shape: Floats, y: Floats) -> float:
    """The distance between the branches, or 0 if noise can explain it."""
    half = float(scaled_lstsq(shape, y)[-1])
    std = rms_error(shape, y) * math.sqrt(np.linalg.pinv(shape.T @ shape)[-1, -1])
    return 2 * half if half > 3 * std else 0.0


def _nonlinearity(along: Floats, y: Floats, sides: list[Floats]) -> float:
    if len(np.unique(along)) < 5 + len(sides):
        return math.nan
    powers = np.vander(normalised(along), 4, increasing=True)
    cubic = powers @ scaled_lstsq(np.column_stack([powers, *sides]), y)[:4]
    distance = cubic - powers[:, :2] @ scaled_lstsq(powers[:, :2], cubic)
    return float(np.abs(distance).max() / min(np.abs(y).max(), np.ptp(y)))
