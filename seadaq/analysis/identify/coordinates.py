"""The coordinates in which the model is fitted.

Encoders determine the total inertia and the resonance far better than any one physical value. In
these coordinates those directions are straight lines, so a fit needs only a few steps.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from seadaq.arrays import Floats
from seadaq.model.parameters import PARAMETERS, Scales
from seadaq.model.plant import Plant

# The first four are logarithms, which together give the stiffness and the three inertias.
_BOUNDS = {
    "total_inertia": (-math.inf, math.inf),  # of motor and load together, at the motor
    "inertia_ratio": (1e-4, 10),  # that total over the motor's own
    "resonance": (-math.inf, math.inf),  # with the load free, in rad/s
    "housing": (0, 15),  # the factor by which the spring's inertia raises the modal inertia
} | {key: spec.bounds for key, spec in PARAMETERS.items() if spec.value}
AXIS = {name: index for index, name in enumerate(_BOUNDS)}  # the position of each coordinate
LOWEST, HIGHEST = np.transpose(list(_BOUNDS.values()))


@dataclass(frozen=True)
class Scaling:
    """Converts coordinates to physical values."""

    alpha: float
    beta: float
    torque: float = 1.0
    speed: float = 1.0  # in rad/s, near the resonance
    angle: float = 1.0  # about how far `torque` turns the motor against the spring
    spring_range: float = 1.0

    def scales(self, coordinates: Any) -> Scales:
        return self._masses_and_spring(coordinates)[1]

    def values(self, coordinates: Any) -> dict[str, Any]:
        """Every fitted parameter. Each coordinate may be an array."""
        values, scales = self._masses_and_spring(coordinates)
        return values | {
            key: spec.value(coordinates[AXIS[key]], scales)
            for key, spec in PARAMETERS.items()
            if spec.value
        }

    def plant(self, coordinates: Floats) -> Plant:
        values: dict[str, Any] = {
            key: float(value) for key, value in self.values(coordinates).items()
        }
        values["spring_range"] = self.spring_range
        return Plant(alpha=self.alpha, beta=self.beta, **values)

    def with_stiffness(self, coordinates: Floats, stiffness: float) -> Floats:
        """Nearly the same motion with another stiffness, which a sprung housing makes possible."""
        moved, ratio, housing = coordinates.copy(), AXIS["inertia_ratio"], AXIS["housing"]
        moved[ratio] += np.log(stiffness / self.values(coordinates)["stiffness"])
        moved = np.clip(moved, LOWEST, HIGHEST)
        moved[housing] += np.log(stiffness / self.values(moved)["stiffness"])
        return moved if moved[ratio] > 0.01 and moved[housing] > 0 else coordinates

    def _masses_and_spring(self, coordinates: Any) -> tuple[dict[str, Any], Scales]:
        total = np.exp(coordinates[AXIS["total_inertia"]])
        resonance = np.exp(coordinates[AXIS["resonance"]])
        motor = total * np.exp(-coordinates[AXIS["inertia_ratio"]])
        load = (total - motor) * (self.alpha / self.beta) ** 2
        reduced = motor * (1 - motor / total) / self.beta**2
        modal = reduced * np.exp(coordinates[AXIS["housing"]])
        stiffness = modal * resonance**2
        inertias = {"motor_inertia": motor, "load_inertia": load}
        return inertias | {"stiffness": stiffness, "spring_inertia": modal - reduced}, Scales(
            torque=self.torque,
            output_torque=self.torque * self.alpha / self.beta,
            speed=self.speed,
            resonance=resonance,
            output_stiffness=self.alpha**2 * stiffness,
            modal_inertia=modal,
            **inertias,
        )


def fitted_axes(
    *, housing: bool, free: bool, optional: bool = False, linear_only: bool = False
) -> list[int]:
    """With a locked load, the spring's inertia and damping cannot be told from the motor's."""
    fitted = {"inertia_ratio": free, "housing": housing and free} | {
        key: (free or not spec.needs_free_load)
        and (optional or not spec.effect)
        and (spec.linear or not linear_only)
        for key, spec in PARAMETERS.items()
    }
    return [index for name, index in AXIS.items() if fitted.get(name, True)]
