"""How far a healthy joint may differ from its bench file. The guards allow for this much."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seadaq.bench.schema import Bench

# At the output, in rad or m.
_BACKLASH = {"rotary": math.radians(1), "linear": 2e-4}
_ECCENTRICITY = {"rotary": math.radians(0.8), "linear": 0.0}
_UNMEASURED_FRICTION, _FRICTION_ERROR = 0.25, 0.05


@dataclass(frozen=True)
class Tolerances:
    play: float
    """Backlash, as a deflection."""
    eccentricity: float
    """An encoder's error for each radian that it has turned, in rad."""
    friction: float
    """At the motor, in Nm, with breakaway and cogging."""


def tolerances_of(bench: "Bench") -> Tolerances:
    actuator, limits = bench.physical_actuator, bench.limits
    alpha, beta = actuator.gearing
    # A cautious torque limit does not make the friction any smaller.
    strongest = max(limits.motor_torque, beta * actuator.stiffness * limits.deflection)
    share = _FRICTION_ERROR if "motor_friction" in bench.uncertainty else _UNMEASURED_FRICTION
    return Tolerances(
        play=min(alpha * _BACKLASH[actuator.output], limits.deflection / 4),
        eccentricity=_ECCENTRICITY[actuator.output],
        friction=2 * actuator.motor_friction + share * strongest,
    )
