"""For each effect, the data that shows it, and what it costs in torque."""

import math

import numpy as np

from seadaq.analysis.effects.equations import Equations, Values
from seadaq.analysis.effects.fit import Fit
from seadaq.analysis.effects.result import Evidence
from seadaq.arrays import Floats

_MOST_POINTS = 1500
_OF_THE_SPRING = "deflection", ("cell", "load", "motor")
# The signal that an effect depends on, and the equations that show it, the best one first.
_SHOWN_BY = dict.fromkeys(("backlash", "hardening", "asymmetry", "hysteresis"), _OF_THE_SPRING) | {
    "gravity": ("load_angle", ("load",)),
    "load_friction": ("load_velocity", ("load",)),
    "gear_friction": ("spring_torque", ("motor",)),
    "load_encoder_error": ("load_angle", ("motor", "load")),
    "motor_encoder_error": ("motor_angle", ("cell", "load", "motor")),
    "encoder_skew": ("load_velocity", ("load", "motor")),
}


def evidence_of(fit: Fit, effect: str) -> Evidence:
    against, preferred = _SHOWN_BY[effect]
    name = next(name for name in preferred if any(name in each for each in fit.scatters))
    without, parts = np.where(fit.mask({effect}), 0, fit.point), []
    for number, equations in enumerate(fit.equations):
        if name in fit.scatters[number]:
            values = fit.values(number)
            unexplained = equations.residuals(fit.values(number, without))[name]
            modelled = unexplained - equations.residuals(values)[name]
            points = np.array([_position(against, equations, values, fit), unexplained, modelled])
            parts.append(points[:, fit.scatters[number][name].share > 0])
    points = np.hstack(parts)
    cost = np.ptp(points[2]) / 2 if "encoder_error" in effect else np.abs(points[2]).max()
    position, unexplained, modelled = points[:, :: points.shape[1] // _MOST_POINTS + 1]
    return Evidence(against, position, unexplained, modelled, float(cost))


def _position(against: str, equations: Equations, values: Values, fit: Fit) -> Floats:
    motion = equations.motion(values)
    return np.asarray(
        {
            "deflection": motion.deflection[0] - equations.relaxed_deflection(values),
            "load_angle": motion.load[0],
            "load_velocity": motion.load[1],
            "motor_angle": motion.motor[0] % math.tau,
            "spring_torque": fit.rig.alpha * equations.spring(values).torque[0],
        }[against]
    )
