"""What can be wrong with a spring's points: outliers, a drift and a slip."""

import math

import numpy as np

from seadaq.analysis.numerics import directions, outliers, r_squared, scaled_lstsq
from seadaq.analysis.static.spring_terms import FEWEST_FOR_SHAPE, first_coefficient, normalised
from seadaq.arrays import Floats, Mask

# Shares of the torque's range. A larger drift is taken for a slip.
_LEAST_DRIFT, _LARGEST_DRIFT = 0.001, 0.08
_LEAST_OUTLIER = (0.02, 0.15)  # in a table, and in a log, where one signal may lag in a fast move


def far_from_curve(x: Floats, y: Floats) -> Mask:
    """Judged on the points in motion, so that a long rest does not set the scale."""
    far = np.zeros(len(x), dtype=bool)
    for along, across in ((x, y), (y, x)) if len(x) >= 6 else ():
        u = (along - along.min()) / np.ptp(along)
        moving = np.flatnonzero(np.diff(np.rint(100 * u), prepend=np.nan))
        if len(moving) >= 6:
            design = np.vander(u, 4 if len(moving) > 2 * FEWEST_FOR_SHAPE else 2)
            least = _LEAST_OUTLIER[len(x) > 500] * np.ptp(across)
            found = outliers(design, across, least, moving[:: len(moving) // 1000 + 1])
            if across is x and not found.all():  # inside the play, any deflection is right
                found &= (x < x[~found].min()) | (x > x[~found].max())
            far |= found
    return far if far.mean() < 0.2 else np.zeros_like(far)


def find_drift(along: Floats, y: Floats, elapsed: Floats, direction: Floats) -> tuple[float, float]:
    """The drift if it is clear, and else the size of one that the data allows."""
    u = normalised(along)
    # Hysteresis of any shape, so that only a second visit in the same direction counts.
    powers = np.vander(u, 4 if len(u) >= 3 * FEWEST_FOR_SHAPE else 2)
    others = np.column_stack([powers, powers * direction[:, None]])
    if r_squared(elapsed, elapsed - others @ scaled_lstsq(others, elapsed)) > 0.98:
        return 0.0, 0.0
    design = np.column_stack([elapsed - elapsed.mean(), others])
    drift, std, _ = first_coefficient(design, y)
    # The first loading of a spring with hysteresis starts between the branches.
    loop = 2 * abs(scaled_lstsq(design, y)[-1])
    is_repeated = np.abs(np.diff(directions(along[:: len(along) // 200 + 1]))).sum() > 8
    if abs(drift) > 4 * std and (is_repeated or abs(drift) > 2 * loop):
        return (
            (drift, 0.0) if _LEAST_DRIFT < abs(drift) / np.ptp(y) < _LARGEST_DRIFT else (0, drift)
        )
    return 0.0, math.sqrt(max(0, drift**2 - std**2)) * (abs(drift) > 2 * loop)


def closure_warnings(along: Floats, y: Floats) -> list[str]:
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
