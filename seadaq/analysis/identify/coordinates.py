"""The coordinates in which the model is fitted.

Encoders fix the total inertia and the resonance far more tightly than any one physical value. In
these coordinates those tight directions are straight, so a fit needs only a few steps.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from seadaq.analysis.frf.even_grid import Floats
from seadaq.model.plant import Plant


class Axis(IntEnum):
    INERTIA = 0
    """The logarithm of motor and load together, at the motor."""
    LOAD = 1
    """The logarithm of that total over the motor's own."""
    RESONANCE = 2
    """The logarithm of the free resonance, in rad/s."""
    HOUSING = 3
    """The logarithm of the factor by which the spring's inertia adds to the swinging mass."""
    MOTOR_DAMPING = 4
    LOAD_DAMPING = 5
    SPRING_DAMPING = 6
    FRICTION = 7
    """As a share of `Frame.torque`."""
    DELAY = 8
    """Dead time and lag together, in radians of `Frame.speed`."""
    LAG = 9
    """The square of the lag in those radians, which is what it takes from the gain.
    It is negative for a smooth command, which loses no gain to a hold."""
    LOAD_FRICTION = 10
    """As a share of `Frame.torque` through the gear."""
    BACKLASH = 11
    """As a share of the twist that `Frame.torque` gives the spring."""
    HARDENING = 12
    """The share of the spring's torque that is cubic, at a deflection of `Frame.twist`."""


LOWEST = np.array([-np.inf, 1e-4, -np.inf, 0, 0, 0, 0, 0, -np.inf, -1, 0, 0, -0.3])
HIGHEST = np.array([np.inf, 10, np.inf, 15, 30, 30, 30, 10, np.inf, 4, 10, 10, 0.9])
# What real actuators have and `[actuator]` has not. They are fitted only if the data asks for it.
EXTRAS = [Axis.LOAD_FRICTION, Axis.BACKLASH, Axis.HARDENING]


@dataclass(frozen=True)
class Frame:
    """What turns coordinates into physical values."""

    alpha: float
    beta: float
    torque: float = 1.0
    speed: float = 1.0
    """In rad/s, near the resonance."""
    angle: float = 1.0
    """About as far as `torque` turns the motor against the spring."""
    twist: float = 1.0
    """The deflection at which a cubic spring has the stiffness that fits its motion best."""

    def values(self, shape: Any) -> dict[str, Any]:
        """By key of `[actuator]`. Each coordinate may be an array."""
        total, speed = np.exp(shape[Axis.INERTIA]), np.exp(shape[Axis.RESONANCE])
        motor = total * np.exp(-shape[Axis.LOAD])
        load = (total - motor) * (self.alpha / self.beta) ** 2
        reduced = motor * (1 - motor / total) / self.beta**2
        swinging = reduced * np.exp(shape[Axis.HOUSING])
        return {
            "stiffness": swinging * speed**2,
            "motor_inertia": motor,
            "load_inertia": load,
            "spring_inertia": swinging - reduced,
            "motor_damping": shape[Axis.MOTOR_DAMPING] * motor * speed,
            "load_damping": shape[Axis.LOAD_DAMPING] * load * speed,
            "spring_damping": shape[Axis.SPRING_DAMPING] * swinging * speed,
            "motor_friction": shape[Axis.FRICTION] * self.torque,
        }

    def plant(self, shape: Floats) -> Plant:
        values = {key: float(value) for key, value in self.values(shape).items()}
        return Plant(alpha=self.alpha, beta=self.beta, **values)

    def with_stiffness(self, shape: Floats, stiffness: float) -> Floats:
        """Nearly the same motion of a sprung housing, which shows its stiffness only weakly."""
        moved = shape.copy()
        moved[Axis.LOAD] += np.log(stiffness / self.values(shape)["stiffness"])
        moved = np.clip(moved, LOWEST, HIGHEST)
        moved[Axis.HOUSING] += np.log(stiffness / self.values(moved)["stiffness"])
        return moved if moved[Axis.LOAD] > 0.01 and moved[Axis.HOUSING] > 0 else shape

    def delay(self, shape: Floats) -> float:
        return float(shape[Axis.DELAY] / self.speed)

    def lag(self, shape: Floats) -> float:
        return float(np.sqrt(max(shape[Axis.LAG], 0)) / self.speed)

    def extras(self, shape: Floats) -> dict[str, float]:
        """Friction and backlash are at the output."""
        torque = self.torque * self.alpha / self.beta
        return {
            "load_friction": shape[Axis.LOAD_FRICTION] * torque,
            "backlash": shape[Axis.BACKLASH] * torque / self.plant(shape).output_stiffness,
            "hardening": shape[Axis.HARDENING],
        }


def fitted_axes(*, housing: bool, free: bool) -> list[Axis]:
    """A locked load hides itself, and merges the spring's inertia and damping with the motor's."""
    hidden = set() if housing else {Axis.HOUSING}
    if not free:
        hidden = {Axis.LOAD, Axis.HOUSING, Axis.LOAD_DAMPING, Axis.SPRING_DAMPING}
    return [axis for axis in Axis if axis not in hidden and axis not in EXTRAS]
