"""Stiffness, nonlinearity, hysteresis and backlash from torque against deflection."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from seadaq.analysis.numerics import jackknife_std, r_squared, scaled_lstsq, white_noise, whole_rows
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError, InputError
from seadaq.model.plant import STANDARD_GRAVITY

_MOST_POINTS = 100_000
_SEARCH_POINTS = 1500
_FEWEST_FOR_SHAPE = 8
_BLOCKS = 12
# A term is fitted only if it reduces the rms residual to less than this share.
_RESOLVED = 0.7


@dataclass(frozen=True)
class SpringFit:
    """The result of `fit_spring`, in the units of its arguments. What was not measured is NaN.

    Attributes
    ----------
    stiffness, stiffness_std, stiffness_interval : float, float, (float, float)
        The slope of the line, its standard deviation and its 95% limits.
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
    """

    stiffness: float
    stiffness_std: float
    stiffness_interval: tuple[float, float]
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


def lever_torque(mass: ArrayLike, arm: float, angle: ArrayLike = 0.0) -> Floats:
    """The torque in Nm of `mass` kg at `arm` m, on a lever `angle` rad from the horizontal."""
    if not 0 < arm < math.inf:
        raise InputError(f"the lever's arm should be above 0 m, and it is {arm:g}")
    return np.asarray(STANDARD_GRAVITY * arm * np.asarray(mass) * np.cos(angle), dtype=np.float64)


def fit_spring(deflection: ArrayLike, torque: ArrayLike) -> SpringFit:
    """Fit a spring's stiffness, nonlinearity, hysteresis and backlash.

    Parameters
    ----------
    deflection, torque : array_like
        In rad and Nm, or in m and N, in the order in which they were measured.

    Returns
    -------
    SpringFit

    Raises
    ------
    InputError, AnalysisError
        If the lengths differ, or if the data is too short, constant, unrelated or of opposite sign.
    """
    (x, y), warnings = whole_rows(deflection=deflection, torque=torque)
    if len(x) < 3:
        raise AnalysisError(f"the record is too short: {len(x)} point(s), and a line needs 3")
    for name, values in (("deflection", x), ("torque", y)):
        if np.ptp(values) == 0:
            raise AnalysisError(f"the {name} is constant: load the spring, and check the column")
    stride = len(x) // _MOST_POINTS + 1
    x, y = x[::stride], y[::stride]
    line_r_squared = _refuse_unrelated(x, y)
    direction = _directions(y)
    sides = [direction] if _has_both_branches(y, direction) else []
    low, high = _find_backlash(x, y, sides)
    engaged = x - np.clip(x, low, high)
    # Compare with a line too, because a cubic can imitate most of a small backlash.
    play_resolved = any(
        _rms_error(curve(engaged, sides), y) < _RESOLVED * _rms_error(curve(x, sides), y)
        for curve in (_shape, _line)
    )
    hidden_play = high > low and not play_resolved
    along = engaged if play_resolved else x
    shape = _shape(along, sides)
    branches_resolved = _rms_error(shape, y) < _RESOLVED * _rms_error(_shape(along, []), y)
    if not_closed := _closure_warnings(along, y):
        along, branches_resolved, low, high = x, False, math.nan, math.nan
    # An offset on each side keeps an error in the play's edges out of the slope.
    edges = [x < low, x > high] if play_resolved and not not_closed else []
    line = [along - along.mean(), np.ones(len(y)), *edges]
    branches = _branches(_normalised(along), sides) if branches_resolved else []
    design = np.column_stack([*line, *branches])
    values = scaled_lstsq(design, y)
    engaged_slope = scaled_lstsq(_line(engaged, []), y)[1] if hidden_play else values[0]
    std, freedom = _slope_std(design, y, values)
    margin = float(stdtrit(freedom, 0.975)) * std
    reverses = min(y.max(), -y.min()) > 0.1 * np.ptp(y) and len(y) >= _FEWEST_FOR_SHAPE
    fit_r_squared = line_r_squared if not_closed else r_squared(y, y - design @ values)
    if fit_r_squared < 0.95:
        warnings.append(
            f"a line fits poorly (R² {fit_r_squared:.3f}), so one stiffness does not describe "
            "this spring: look at the curve with --plot"
        )
    if not sides:
        warnings.append("hysteresis was not measured: load and unload over the same range")
    if not reverses:
        warnings.append("backlash was not measured: it needs 8 points, with torque of both signs")
    return SpringFit(
        stiffness=float(values[0]),
        stiffness_std=std,
        stiffness_interval=(float(values[0] - margin), float(values[0] + margin)),
        nonlinearity=_nonlinearity(along, y, sides),
        hysteresis=_hysteresis(shape, y) if sides else math.nan,
        backlash=high - low if reverses else math.nan,
        r_squared=fit_r_squared,
        deflection=x,
        torque=y,
        direction=direction,
        fitted=design[:, : len(line)] @ values[: len(line)],
        warnings=(*not_closed, *warnings),
        slipped=bool(not_closed),
        engaged_stiffness=float(engaged_slope),
    )


def _rms_error(design: Floats, y: Floats) -> float:
    residual = y - design @ scaled_lstsq(design, y)
    # The floor keeps rounding errors in exact data from looking like a real effect.
    return float(np.sqrt(np.mean(residual**2)) + 1e-7 * np.ptp(y))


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


def _directions(y: Floats) -> Floats:
    """1 while `y` rises and -1 while it falls. A reversal must be larger than the noise."""
    noise = white_noise(y, robust=True) if len(y) > 100 else 0.0
    threshold = min(max(8 * noise, 0.01 * np.ptp(y)), 0.2 * np.ptp(y))
    directions, direction, extreme = [], 0.0, y[0]
    for value in y.tolist():
        if (value - extreme) * direction > 0:
            extreme = value
        elif abs(value - extreme) > threshold:
            direction, extreme = math.copysign(1, value - extreme), value
        directions.append(direction)
    return np.array(directions)


def _has_both_branches(y: Floats, direction: Floats) -> bool:
    up, down = y[direction > 0], y[direction < 0]
    if min(len(up), len(down)) < 2:
        return False
    return bool(min(up.max(), down.max()) - max(up.min(), down.min()) > 0.3 * np.ptp(y))


def _line(along: Floats, sides: list[Floats]) -> Floats:
    return np.column_stack([np.ones(len(along)), along - along.mean(), *sides])


def _shape(along: Floats, sides: list[Floats]) -> Floats:
    """The columns of a cubic and then of the hysteresis. Few points get a line instead."""
    if len(along) < 3 * _FEWEST_FOR_SHAPE:
        return _line(along, sides)
    u = _normalised(along)
    return np.column_stack([u * u * u, u * u, u, np.ones(len(u)), *_branches(u, sides)])


def _branches(u: Floats, sides: list[Floats]) -> list[Floats]:
    """The columns of hysteresis that is constant, or narrower at the ends of `u`, -1 and 1."""
    if len(u) < 3 * _FEWEST_FOR_SHAPE:
        return sides
    return [*(side * u**2 for side in sides), *sides]


def _normalised(along: Floats) -> Floats:
    """`along`, scaled to run from -1 to 1."""
    return np.asarray(2 * (along - along.min()) / (np.ptp(along) or 1) - 1)


def _find_backlash(x: Floats, y: Floats, sides: list[Floats]) -> tuple[float, float]:
    """The range of deflection in which the torque stays near 0, by a search on a shrinking grid."""
    if len(x) < _FEWEST_FOR_SHAPE:
        return 0.0, 0.0
    some = np.linspace(0, len(x) - 1, min(len(x), _SEARCH_POINTS)).astype(int)
    x, y, sides = x[some], y[some], [side[some] for side in sides]
    slack = x[np.abs(y) < 0.15 * np.ptp(y)]
    if not len(slack):
        slack = x[np.argsort(np.abs(y))[:2]]
    start, stop = slack.min() - 0.05 * np.ptp(x), slack.max() + 0.05 * np.ptp(x)

    @cache
    def cost(edges: tuple[float, float]) -> float:
        return _rms_error(_shape(x - np.clip(x, *edges), sides), y)

    grid, step = np.linspace(start, stop, 13), (stop - start) / 12
    best = min(((low, high) for low in grid for high in grid if low < high), key=cost)
    for _ in range(14):
        step *= 0.6
        moves = [(best[0] + a * step, best[1] + b * step) for a in (0, -1, 1) for b in (0, -1, 1)]
        best = min(((a, b) for a, b in moves if start <= a <= b <= stop), key=cost)
    # Two more unknowns always fit a little better, and neighbouring samples are not independent.
    gain = (cost((0.0, 0.0)) / cost(best)) ** 2 - 1
    needed = 20 / max(1, min(len(x), 200) - 5)
    low, high = np.clip(best, x.min(), x.max())
    return (float(low), float(high)) if gain > needed else (0.0, 0.0)


def _closure_warnings(along: Floats, y: Floats) -> list[str]:
    """A spring that ends at its starting torque should end at its starting deflection."""
    count = max(1, len(y) // 200)
    torque_change = np.median(y[-count:]) - np.median(y[:count])
    moved = np.median(along[-count:]) - np.median(along[:count])
    shift = moved - torque_change * np.ptp(along) / np.ptp(y)
    if abs(torque_change) > 0.15 * np.ptp(y) or abs(shift) < 0.08 * np.ptp(along):
        return []
    return [
        f"the loop does not close: back at its first torque, the deflection is {shift:.3g} from "
        f"where it began, {abs(shift) / np.ptp(along):.0%} of its range. The spring yielded or "
        "a clamp slipped, so do not trust the stiffness: tighten the rig and use less torque"
    ]


def _slope_std(design: Floats, y: Floats, values: Floats) -> tuple[float, int]:
    """The slope's standard deviation and degrees of freedom, by a block jackknife."""
    residual = y - design @ values
    scaled = design / np.maximum(np.abs(design).max(axis=0), 1e-300)
    blocks = np.array_split(np.arange(len(y)), min(len(y), _BLOCKS))
    normal, moments = scaled.T @ scaled, scaled.T @ residual
    shifts = [
        np.linalg.lstsq(normal - scaled[b].T @ scaled[b], moments - scaled[b].T @ residual[b])[0][0]
        for b in blocks
    ]
    jackknife = jackknife_std(np.array(shifts)) / np.abs(design[:, 0]).max()
    # Noise in the deflection biases the slope down, by up to the unexplained share of the variance.
    flattening = values[0] * (1 - r_squared(y, residual)) / 2
    return math.hypot(jackknife, flattening), max(1, min(len(blocks) - 1, len(y) - len(values)))


def _hysteresis(shape: Floats, y: Floats) -> float:
    """The distance between the branches, or 0 if noise can explain it."""
    half = float(scaled_lstsq(shape, y)[-1])
    std = _rms_error(shape, y) * math.sqrt(np.linalg.pinv(shape.T @ shape)[-1, -1])
    return 2 * half if half > 3 * std else 0.0


def _nonlinearity(along: Floats, y: Floats, sides: list[Floats]) -> float:
    if len(np.unique(along)) < 5 + len(sides):
        return math.nan
    powers = np.vander(_normalised(along), 4, increasing=True)
    cubic = powers @ scaled_lstsq(np.column_stack([powers, *sides]), y)[:4]
    distance = cubic - powers[:, :2] @ scaled_lstsq(powers[:, :2], cubic)
    return float(np.abs(distance).max() / min(np.abs(y).max(), np.ptp(y)))
