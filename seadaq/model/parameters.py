"""The table of plant parameters, from which every list of them is derived.

A new parameter needs a row here, its slope in `Plant.linearised`, and its force in the fit
(analysis/effects/equations.py) and in the simulator (cext/plant/simulated_plant.pxi). If it is
nonlinear and can raise an experiment's peaks, add it to the precheck (cext/control/forecast.pxd).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np


class Unit(NamedTuple):
    rotary: str
    linear: str
    scales_with_torque: bool = False


STIFFNESS, INERTIA = Unit("Nm/rad", "N/m", True), Unit("kg m²", "kg", True)
DAMPING, TORQUE = Unit("Nm s/rad", "N s/m", True), Unit("Nm", "N", True)
ANGLE, TIME, FRACTION = Unit("rad", "m"), Unit("s", "s"), Unit("", "")


class Scales(NamedTuple):
    """Typical sizes in a fit, which make its coordinates dimensionless."""

    torque: float  # the RMS command
    output_torque: float  # the same through the gear
    speed: float  # in rad/s: the first estimate of the resonance, fixed during the fit
    resonance: float  # in rad/s. This and the following change with the fit
    output_stiffness: float
    motor_inertia: float
    load_inertia: float
    modal_inertia: float  # what oscillates on the spring with the load free


@dataclass(frozen=True)
class Spec:
    """The columns of the table. `help(Plant)` gives the meaning of each row."""

    body: Literal["motor", "spring", "load"]
    unit: Unit
    tables: tuple[str, ...] = ("actuator", "sim")
    """The tables of a bench file that have this key. A calibration has those of `[actuator]`."""
    required: bool = False
    """There is no model without it, and it is above 0."""
    default: float = 0.0
    allowed: tuple[float, float] = (0.0, math.inf)
    """The lowest and the highest value in a bench file."""
    corners: tuple[Literal["low", "high"], ...] = ()
    """The ends of its uncertainty that the stability check tries, the less stable one first."""
    corner_floor: float = 0.0
    """The low corner is at least this fraction of the value."""
    value: Callable[[Any, Scales], Any] | None = None
    """Converts the output-error fit's coordinate, about 1 for a large effect, to SI units.

    The stiffness and the inertias have none, since they share their coordinates. Nor do the
    effects that only the equations of motion are fitted with."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """Of that coordinate, which starts at 0."""
    linear: bool = False
    """Whether the first, linear fit to the frequency responses estimates it too."""
    needs_free_load: bool = False
    effect: str = ""
    """The effect that it belongs to. It is part of a model only if the data shows that effect."""
    negligible: Callable[[Any, Scales], float] = lambda plant, scales: 0.0
    """With a standard deviation below this, even a value near 0 counts as determined."""
    remedy: str = ""
    """The experiment that determines it."""


_STAIRCASE = "a locked staircase up to the working torque, with a load cell"
TRAVERSE = "a slow traverse over the whole travel, with the load free"


def _row(body: Any, unit: Unit, **columns: Any) -> Any:
    spec = Spec(body, unit, **columns)
    return field(default=MISSING if spec.required else spec.default, metadata={"spec": spec})


def _small_damping(plant: Any, scales: Scales) -> Any:
    total = plant.motor_damping + plant.load_damping / plant.gear_ratio**2
    return 0.02 * total + 1e-4 * plant.motor_inertia * scales.speed


@dataclass(frozen=True, kw_only=True)
class PlantParameters:
    # fmt: off
    stiffness: float = _row(
        "spring", STIFFNESS, required=True, corners=("high", "low"), corner_floor=0.2,
        remedy='a chirp with fixture = "locked", or `seadaq spring`',
    )
    motor_inertia: float = _row(
        "motor", INERTIA, required=True, corners=("low", "high"), corner_floor=0.2,
        remedy="a larger chirp that goes well past the resonance",
    )
    load_inertia: float = _row(
        "load", INERTIA, required=True, corners=("low", "high"), corner_floor=0.2,
        needs_free_load=True, remedy="a larger free chirp that starts well below the resonance",
    )
    spring_inertia: float = _row(
        "spring", INERTIA, corners=("low", "high"), corner_floor=0.2,
        negligible=lambda plant, s: 0.005 * plant.stiffness / s.speed**2,
        remedy="a free and a locked chirp together, past the resonance",
    )
    motor_damping: float = _row(
        "motor", DAMPING, corners=("low",), linear=True, negligible=_small_damping,
        value=lambda x, s: x * s.motor_inertia * s.resonance, bounds=(0, 30),
        remedy="a free and a locked chirp together, at two amplitudes",
    )
    load_damping: float = _row(
        "load", DAMPING, corners=("low",), linear=True, needs_free_load=True,
        value=lambda x, s: x * s.load_inertia * s.resonance, bounds=(0, 30),
        negligible=lambda plant, s: _small_damping(plant, s) * plant.gear_ratio**2,
        remedy="a longer free chirp from a lower frequency, together with a locked one",
    )
    spring_damping: float = _row(
        "spring", DAMPING, corners=("low",), linear=True, needs_free_load=True,
        value=lambda x, s: x * s.modal_inertia * s.resonance, bounds=(0, 30),
        negligible=lambda plant, s: _small_damping(plant, s) / plant.beta**2,
        remedy="a slow free chirp through the resonance, with finer encoders",
    )
    motor_friction: float = _row(
        "motor", TORQUE, value=lambda x, s: x * s.torque, bounds=(0, 10),
        negligible=lambda plant, s: 0.002 * s.torque,
        remedy="a smaller chirp that turns the motor both ways, or a locked staircase",
    )
    delay: float = _row(
        "motor", TIME, tables=("actuator",), value=lambda x, s: x / s.speed, linear=True,
        negligible=lambda plant, s: 0.005 / s.speed, remedy="a chirp to a higher frequency",
    )
    # The coordinate is the square of the lag, to which the loss of gain is proportional. It is
    # negative for a smooth command, which does not have the loss of a zero-order hold.
    current_lag: float = _row(
        "motor", TIME, tables=("sim",),
        value=lambda x, s: np.sqrt(np.maximum(x, 0)) / s.speed, bounds=(-1, 4),
    )
    load_friction: float = _row(
        "load", TORQUE, tables=(), needs_free_load=True, effect="load_friction",
        value=lambda x, s: x * s.output_torque, bounds=(0, 10),
    )
    gear_friction: float = _row(
        "motor", FRACTION, effect="gear_friction", allowed=(0, 0.9), remedy=_STAIRCASE,
    )
    backlash: float = _row(
        "load", ANGLE, effect="backlash", remedy=_STAIRCASE,
        value=lambda x, s: x * s.output_torque / s.output_stiffness, bounds=(0, 10),
    )
    hardening: float = _row(
        "spring", FRACTION, effect="hardening", allowed=(-1, 10), remedy=_STAIRCASE,
        value=lambda x, s: x, bounds=(-0.25, 5),
    )
    asymmetry: float = _row(
        "spring", FRACTION, effect="asymmetry", allowed=(-2, 2), remedy=_STAIRCASE,
    )
    hysteresis: float = _row("spring", TORQUE, effect="hysteresis", remedy=_STAIRCASE)
    spring_range: float = _row(
        "spring", ANGLE, effect="spring_range", default=1.0, allowed=(1e-9, math.inf),
        remedy=_STAIRCASE,
    )
    gravity_torque: float = _row("load", TORQUE, effect="gravity", remedy=TRAVERSE)
    hangs_at: float = _row(
        "load", ANGLE, effect="gravity", allowed=(-math.tau, math.tau), remedy=TRAVERSE,
    )
    # fmt: on


PARAMETERS: dict[str, Spec] = {row.name: row.metadata["spec"] for row in fields(PlantParameters)}
ACTUATOR_KEYS = tuple(key for key, spec in PARAMETERS.items() if "actuator" in spec.tables)
SIM_KEYS = tuple(key for key, spec in PARAMETERS.items() if "sim" in spec.tables)
REQUIRED_KEYS = tuple(key for key, spec in PARAMETERS.items() if spec.required)
TORQUE_KEYS = tuple(key for key in ACTUATOR_KEYS if PARAMETERS[key].unit.scales_with_torque)


def rescale_torque(values: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """Values or standard deviations by key of `[actuator]`, with every torque times `factor`."""
    return {
        key: value * factor if key in TORQUE_KEYS and isinstance(value, int | float) else value
        for key, value in values.items()
    }


def actuator_units(signal_units: Mapping[str, str]) -> dict[str, str]:
    """The unit of each parameter, on a bench whose signals have these units."""
    angle = {"load": signal_units["load_angle"], "spring": signal_units["deflection"]}
    return {
        key: spec.unit.linear if angle.get(spec.body) == "m" else spec.unit.rotary
        for key, spec in PARAMETERS.items()
    }
