"""What can be wrong with the holds of a staircase: clipping, drift and an offset."""

import numpy as np

from seadaq.analysis.static.holds import Holds
from seadaq.arrays import Floats, Mask

_MOST_LEVELS = 200


def name_holds(holds: Holds, which: Mask) -> str:
    """As in `holds 10 (15) and 11 (-15)`: each one's number, from 1, and its command."""
    named = [
        f"{k + 1} ({', '.join(f'{value:.4g}' for value in holds.command[k])})"
        for k in np.flatnonzero(which)[:12]
    ]
    more = f" and {which.sum() - len(named)} more" if which.sum() > len(named) else ""
    return f"hold{'s' * (len(named) > 1)} {', '.join(named)}{more}"


def clipped_holds(holds: Holds) -> tuple[Mask, list[str]]:
    """The holds that the driver's own reading shows to be clipped, and warnings."""
    clipped, warnings = np.zeros(len(holds), dtype=bool), []
    for motor, (command, driver) in enumerate(zip(holds.command.T, holds.driver.T, strict=True)):
        if np.isfinite(driver).all():
            if (flat := _flat_top(command, driver, (1,), 0.02)).any():
                clipped |= flat
                warnings.append(
                    f"the driver clips at {np.abs(driver[flat]).mean():.3g} on "
                    f"{name_holds(holds, flat)}, so the fit leaves them out and has a smaller range"
                )
        elif holds.measured.shape == holds.command.shape:
            measured = holds.measured[:, motor]
            if (flat := flat_torque(command, measured)).any():
                warnings.append(
                    f"the torque looks clipped at {np.abs(measured[flat]).mean():.3g} on "
                    f"{name_holds(holds, flat)}, below the curve of the others. To leave clipped "
                    "holds out of the fit, give the driver's own reading as --driver-torque"
                )
    return clipped, warnings


def flat_torque(command: Floats, measured: Floats) -> Mask:
    """The holds whose torque looks clipped. A cubic term allows for the transmission's curve."""
    return _flat_top(command, measured, (0, 1, 3), 0.05)


def _flat_top(command: Floats, reading: Floats, powers: tuple[int, ...], share: float) -> Mask:
    """The largest holds, if they are flat and over `share` below the curve through the others."""
    size = np.abs(command)
    terms = (command[:, None] / size.max()) ** np.array(powers)
    levels = np.unique(np.round(size / size.max(), 6)) * size.max() * (1 + 1e-5)
    levels = levels[levels > 0][len(powers) - 1 : -1]
    for level in levels[:: len(levels) // _MOST_LEVELS + 1]:
        inner = size <= level
        gains = np.linalg.pinv(terms[inner])
        curve = terms @ (gains @ reading[inner])
        # The polynomial gets less certain the further it reaches past the inner holds.
        reach = np.sqrt(1 + np.einsum("ij,jk,ik->i", terms, gains @ gains.T, terms))
        noise = 3 * reach * np.abs(reading - curve)[inner].max()
        short = ~inner & (np.abs(curve) - np.abs(reading) > np.fmax(share * np.abs(curve), noise))
        sides = [short & (sign * command > 0) for sign in (1, -1)]
        if short.any() and all(
            np.ptp(reading[side]) < 0.03 * np.abs(reading[side]).max()
            and short[command / command[side][0] >= size[side].min() / size[side][0]].all()
            for side in sides
            if side.any()
        ):
            return np.asarray(short)
    return np.zeros(len(command), dtype=bool)


def unsettled_holds(holds: Holds, used: Mask) -> tuple[Mask, list[str]]:
    share = np.abs(holds.drift) / np.abs(holds.measured).max(axis=0)
    moving = used & (share > 0.005).any(axis=1)
    if not moving.any():
        return moving, []
    return moving, [
        f"{name_holds(holds, moving)} had not settled: the reading still moves by up to "
        f"{share[moving].max():.1%} of full scale during the half that is averaged. Hold for longer"
    ]


def offset_warnings(holds: Holds, residual: Floats) -> list[str]:
    """Warn if the fit's `residual` is not zero where the command is zero."""
    idle = ~holds.command.any(axis=1)
    if not idle.any():
        return []
    offsets = residual[idle].mean(axis=0)
    return [
        f"the sensor reads {offset:.3g} at a command of 0, which is {abs(offset) / scale:.1%} of "
        "full scale: --tare takes that offset out"
        for offset, scale in zip(offsets, np.abs(holds.measured).max(axis=0), strict=True)
        if abs(offset) > 0.005 * scale
    ]
