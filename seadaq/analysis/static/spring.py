"""Stiffness, nonlinearity, hysteresis and backlash from torque against deflection."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from seadaq.analysis.static.scatter import r_squared, white_noise, whole_rows
from seadaq.errors import AnalysisError, InputError

Array = NDArray[np.float64]

GRAVITY = 9.80665
_MOST_POINTS = 100_000
_SEARCH_POINTS = 1500
_FEWEST_FOR_SHAPE = 8
_BLOCKS = 12
# A term changes the stiffness only if it leaves less than this share of the scatter.
_RESOLVED = 0.7


@dataclass(frozen=True)
class SpringFit:
    """What the data cannot show is NaN."""

    stiffness: float
    stiffness_std: float
    stiffness_interval: tuple[float, float]
    """95%."""
    nonlinearity: float
    """The farthest that a cubic strays from the line, as a share of the largest torque."""
    hysteresis: float
    """The torque between the loading and unloading branches, at mid-range."""
    backlash: float
    """The whole play, as a deflection."""
    r_squared: float
    deflection: Array
    torque: Array
    direction: Array
    """1 while the torque rises and -1 while it falls."""
    fitted: Array
    warnings: tuple[str, ...]
    slipped: bool = False
    """Whether the deflection ended far from where it began, at the same torque."""
    wound_stiffness: float = math.nan
    """The slope outside the play, even where that fits too little better to be `stiffness`."""


def lever_torque(mass: ArrayLike, arm: float, angle: ArrayLike = 0.0) -> Array:
    """Of weights in kg, `arm` metres out on a lever that is `angle` from the horizontal."""
    if not 0 < arm < math.inf:
        raise InputError(f"the lever's arm should be above 0 m, and it is {arm:g}")
    return np.asarray(GRAVITY * arm * np.asarray(mass) * np.cos(angle), dtype=np.float64)


def fit_spring(deflection: ArrayLike, torque: ArrayLike) -> SpringFit:
    """A least-squares line with an intercept, outside any backlash. Rows go in the order taken."""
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
    low, high = _find_play(x, y, sides)
    wound = _wound(x, low, high)
    # Against a line too, since a cubic can pass for much of a small play.
    play_resolved = any(
        _scatter(curve(wound, sides), y) < _RESOLVED * _scatter(curve(x, sides), y)
        for curve in (_shape, _line)
    )
    hidden_play = high > low and not play_resolved
    along = wound if play_resolved else x
    shape = _shape(along, sides)
    branches_resolved = _scatter(shape, y) < _RESOLVED * _scatter(_shape(along, []), y)
    if not_closed := _closure_warnings(along, y):
        along, branches_resolved, low, high = x, False, math.nan, math.nan
    # An offset on each side keeps an error in the play's edges out of the slope.
    edges = [x < low, x > high] if play_resolved and not not_closed else []
    line = [along - along.mean(), np.ones(len(y)), *edges]
    design = np.column_stack([*line, *(_branches(along, sides) if branches_resolved else [])])
    values = _least_squares(design, y)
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
        warnings.append("backlash was not measured: it takes torque of both signs, in 8 points")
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
        wound_stiffness=float(_least_squares(_line(wound, []), y)[1] if hidden_play else values[0]),
    )


def _least_squares(design: Array, y: Array) -> Array:
    scale = np.abs(design).max(axis=0)
    scale[scale == 0] = 1
    return np.asarray(np.linalg.lstsq(design / scale, y)[0] / scale)


def _scatter(design: Array, y: Array) -> float:
    residual = y - design @ _least_squares(design, y)
    # The floor keeps rounding in exact data from passing for a finding.
    return float(np.sqrt(np.mean(residual**2)) + 1e-7 * np.ptp(y))


def _refuse_unrelated(x: Array, y: Array) -> float:
    """The R² of a plain line."""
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


def _directions(y: Array) -> Array:
    """The direction turns once the torque has come back from its extreme by more than noise."""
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


def _has_both_branches(y: Array, direction: Array) -> bool:
    up, down = y[direction > 0], y[direction < 0]
    if min(len(up), len(down)) < 2:
        return False
    return bool(min(up.max(), down.max()) - max(up.min(), down.min()) > 0.3 * np.ptp(y))


def _line(along: Array, sides: list[Array]) -> Array:
    return np.column_stack([np.ones(len(along)), along - along.mean(), *sides])


def _shape(along: Array, sides: list[Array]) -> Array:
    """A cubic, and last the branches' half distance at mid-range. Few points get fewer terms."""
    if len(along) < 3 * _FEWEST_FOR_SHAPE:
        return _line(along, sides)
    return np.column_stack([np.vander(_place(along), 4), *_branches(along, sides)])


def _branches(along: Array, sides: list[Array]) -> list[Array]:
    """They may run parallel, as under friction, or close towards the ends."""
    if len(along) < 3 * _FEWEST_FOR_SHAPE:
        return sides
    return [*(side * _place(along) ** 2 for side in sides), *sides]


def _place(along: Array) -> Array:
    """From -1 to 1."""
    return np.asarray(2 * (along - along.min()) / (np.ptp(along) or 1) - 1)


def _wound(x: Array, low: float, high: float) -> Array:
    """The deflection without the play between `low` and `high`."""
    return x - np.clip(x, low, high)


def _find_play(x: Array, y: Array, sides: list[Array]) -> tuple[float, float]:
    """The stretch of deflection over which the torque stays near 0, by a shrinking grid."""
    if len(x) < _FEWEST_FOR_SHAPE:
        return 0.0, 0.0
    some = np.linspace(0, len(x) - 1, min(len(x), _SEARCH_POINTS)).astype(int)
    x, y, sides = x[some], y[some], [side[some] for side in sides]
    slack = x[np.abs(y) < 0.15 * np.ptp(y)]
    if not len(slack):
        slack = x[np.argsort(np.abs(y))[:2]]
    start, stop = slack.min() - 0.05 * np.ptp(x), slack.max() + 0.05 * np.ptp(x)

    def cost(edges: tuple[float, float]) -> float:
        return _scatter(_shape(_wound(x, *edges), sides), y)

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


def _closure_warnings(along: Array, y: Array) -> list[str]:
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


def _slope_std(design: Array, y: Array, values: Array) -> tuple[float, int]:
    """A jackknife over stretches of the record, whose errors are far from independent."""
    residual = y - design @ values
    scaled = design / np.maximum(np.abs(design).max(axis=0), 1e-300)
    blocks = np.array_split(np.arange(len(y)), min(len(y), _BLOCKS))
    normal, moments = scaled.T @ scaled, scaled.T @ residual
    shifts = [
        np.linalg.lstsq(normal - scaled[b].T @ scaled[b], moments - scaled[b].T @ residual[b])[0][0]
        for b in blocks
    ]
    jackknife = np.std(shifts) * math.sqrt(len(blocks) - 1) / np.abs(design[:, 0]).max()
    # Noise in the deflection flattens the line, by up to the share that the line leaves over.
    flattening = values[0] * (1 - r_squared(y, residual)) / 2
    return math.hypot(jackknife, flattening), max(1, min(len(blocks) - 1, len(y) - len(values)))


def _hysteresis(shape: Array, y: Array) -> float:
    """0 where the branches are no further apart than noise would put them."""
    half = float(_least_squares(shape, y)[-1])
    std = _scatter(shape, y) * math.sqrt(np.linalg.pinv(shape.T @ shape)[-1, -1])
    return 2 * half if half > 3 * std else 0.0


def _nonlinearity(along: Array, y: Array, sides: list[Array]) -> float:
    if len(np.unique(along)) < 5 + len(sides):
        return math.nan
    powers = np.vander(_place(along), 4, increasing=True)
    cubic = powers @ _least_squares(np.column_stack([powers, *sides]), y)[:4]
    stray = cubic - powers[:, :2] @ _least_squares(powers[:, :2], cubic)
    return float(np.abs(stray).max() / min(np.abs(y).max(), np.ptp(y)))
