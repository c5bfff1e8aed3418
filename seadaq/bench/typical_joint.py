"""`[sim] typical = true`: the values and flaws of an ordinary joint of the bench's size."""

import math
from typing import Any

from seadaq.bench.tables.actuator import Actuator
from seadaq.bench.tables.hardware import Limits
from seadaq.bench.tables.simulation import SimSettings

_LOCKED_RESONANCE = math.tau * 8


def with_typical_values(sim: SimSettings, actuator: Actuator, limits: Limits) -> SimSettings:
    """`sim` with a value for each key that neither it nor `actuator` gives."""
    given = sim.model_fields_set | actuator.model_fields_set
    if actuator.stiffness_source == "nominal" and "stiffness" not in sim.model_fields_set:
        given -= {"stiffness"}
    typical = _typical_values(actuator, limits)
    return sim.model_copy(update={key: typical[key] for key in typical.keys() - given})


def _typical_values(actuator: Actuator, limits: Limits) -> dict[str, Any]:
    (alpha, beta), stiffness = actuator.gearing, actuator.stiffness
    command = min(limits.motor_torque, beta * stiffness * limits.deflection)
    deflection, peak = command / (beta * stiffness), command * actuator.ratio
    swinging = stiffness / _LOCKED_RESONANCE**2  # the inertia on the spring
    load, twist = 0.6 * swinging * alpha**2, deflection / alpha
    values = {
        "stiffness": 1.1 * stiffness,
        "motor_inertia": swinging * beta**2,
        "load_inertia": load,
        "motor_damping": 0.08 * swinging * beta**2 * _LOCKED_RESONANCE,
        "load_damping": 0.01 * load * _LOCKED_RESONANCE,
        "spring_damping": 0.04 * swinging * _LOCKED_RESONANCE,
        "efficiency": [0.88, 0.0, -0.04 / limits.motor_torque**2],
        "motor_friction": 0.02 * command,
        "gear_friction": 0.06,
        "breakaway": 0.3,
        "cogging": 0.005 * command,
        "current_lag": 5e-4,
        "backlash": min(0.004, 0.02 * twist),
        "spring_range": deflection,
        "hardening": 0.1,
        "hysteresis": 0.02 * stiffness * deflection,
        "encoder_noise": 0.5,
        "load_cell_noise": 0.001 * peak,
    }
    if actuator.type in ("rfsea", "tfsea"):
        values["spring_inertia"] = 0.2 * min(swinging, load / alpha**2)
    if actuator.output == "rotary":
        error = min(0.005, 0.03 * twist)
        values |= {"gravity_torque": 0.04 * peak, "load_encoder_error": [error, 0.4 * error]}
    return values
