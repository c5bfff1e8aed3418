"""The timesteps that a model needs."""

import math
from typing import NamedTuple

from seadaq.bench.schema import Bench
from seadaq.model.plant import Plant
from seadaq.model.spring import slider_stiffnesses, slope_range

# Radians of the fastest mode in one step.
_STEP_ANGLE, _LARGEST_STEP_ANGLE = 0.025, 0.15


class Timing(NamedTuple):
    timestep: float  # a whole number of them makes a tick
    largest_timestep: float
    fastest_mode: float  # in rad/s


def choose_timing(bench: Bench, plant: Plant, *, rigid: bool) -> Timing:
    fastest = _rigid_mode(plant) if rigid else _elastic_mode(plant)
    tick = 1 / bench.device.rate
    steps_in_a_tick = 2 ** math.ceil(math.log2(max(fastest * tick / _STEP_ANGLE, 2)))
    # MuJoCo cannot delay a control by less than one step.
    largest = _LARGEST_STEP_ANGLE / max(fastest, _LARGEST_STEP_ANGLE / bench.loop_delay)
    return Timing(tick / steps_in_a_tick, _round_down(largest), fastest)


def _elastic_mode(plant: Plant) -> float:
    """An upper estimate, with the spring at its stiffest."""
    steepest = plant.stiffness * slope_range(plant.asymmetry, plant.hardening)[1]
    steepest += slider_stiffnesses(plant).sum()
    mobility = plant.beta**2 / plant.motor_inertia + plant.alpha**2 / plant.load_inertia
    inertia = 1 / mobility + plant.spring_inertia
    return max(
        math.sqrt(steepest / inertia + plant.gravity_torque / plant.load_inertia),
        plant.spring_damping / inertia,
        plant.motor_damping / plant.motor_inertia,
        plant.load_damping / plant.load_inertia,
    )


def _rigid_mode(plant: Plant) -> float:
    inertia = plant.gear_ratio**2 * plant.motor_inertia + plant.load_inertia
    damping = plant.gear_ratio**2 * plant.motor_damping + plant.load_damping
    return max(math.sqrt(plant.gravity_torque / inertia), damping / inertia)


def _round_down(value: float) -> float:
    """To two significant digits."""
    digits = 1 - math.floor(math.log10(value))
    return round(math.floor(value * 10.0**digits + 1e-9) / 10.0**digits, digits)
