"""Whether a torque loop keeps a hanging arm swinging, which no linear figure shows.

While friction holds the motor, an integral winds up to the breakaway torque. The friction
compensation then adds to that, so together they can push harder than the friction holds back.
"""

from dataclasses import replace

import numpy as np

from seadaq.analysis.design.forecast import InitialState, model_of, trace_of
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller
from seadaq.bench.tables.experiments import Step

_RELEASED_AT, _NOTICEABLE = 0.4, 0.05  # in rad, from where the arm hangs
_DURATION = 20.0
_WARM_FRICTION = 0.85  # as a share of the calibrated one


def keeps_swinging(bench: Bench, load_feedforward: float | None = None) -> bool:
    """Releases the arm under the torque loop alone. A swing that is still dying does not count."""
    actuator = bench.actuator
    if not (bench.torque_loop and actuator.has_model and actuator.gravity_torque):
        return False
    controllers = {"bare": Controller(load_feedforward=load_feedforward)}
    bare, plant = bench.model_copy(update={"controllers": controllers}), model_of(bench)
    plant = replace(plant, motor_friction=_WARM_FRICTION * plant.motor_friction)
    idle = Step(kind="step", controller="bare", amplitude=0.0, duration=_DURATION / 2)
    angle = trace_of(bare, plant, idle, InitialState(actuator.hangs_at + _RELEASED_AT))[:, 2]
    earlier, last = (np.ptp(part) / 2 for part in np.array_split(angle, 4)[2:])
    return not last < max(_NOTICEABLE, 0.85 * earlier)
