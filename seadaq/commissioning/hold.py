"""The hold: a virtual spring and damper at the motor, which keep the joint in place.

It uses only the motor's angle, so it is stable with any load, free or locked.
"""

import math
from dataclasses import dataclass
from typing import Any

from seadaq.analysis.design.check import check_controller
from seadaq.bench.changes import apply_changes
from seadaq.bench.schema import Bench
from seadaq.bench.tables.actuator import GEOMETRY_KEYS
from seadaq.commissioning.limits import rounded
from seadaq.commissioning.rotor import Rotor
from seadaq.commissioning.steps import HOLD
from seadaq.errors import AnalysisError

_LARGEST_LAG = 0.35  # in rad, which the delay costs where the damper takes over from the inertia
_NOISE_SHARE = 0.01  # of the torque limit, for one count
_SLOWEST, _FAST_ENOUGH = 3.0, 25.0  # rad/s
_LOWEST_FILTER = 4  # times the speed of the hold
# The joints that it must suit: factors on the rough stiffness, and the load over the rotor.
_STIFFNESSES, _LOADS = (0.5, 1.2, 2.5), (0.1, 1.0, 10.0)
_DAMPING_RATIO = 0.02


@dataclass(frozen=True)
class Hold:
    """At the output, in commanded torque."""

    rotor: Rotor
    stiffness: float
    damping: float
    velocity_hz: float

    @property
    def time_constant(self) -> float:
        return self.damping / self.stiffness

    def settings(self, bench: Bench) -> dict[str, Any]:
        """By dotted key."""
        efficiency = bench.efficiency
        gain = efficiency.coefficients[0] if efficiency and efficiency.apply == "compensate" else 1
        spring = {"kind": "spring", "at": "motor", "stiffness": gain * self.stiffness}
        damper = {"kind": "damper", "at": "motor", "damping": gain * self.damping}
        elements = {"spring": spring, "damper": damper}
        return {
            f"controllers.{HOLD}": {"elements": elements},
            "filters.velocity_hz": self.velocity_hz,
        }


def locked_resonance(bench: Bench, rotor: Rotor) -> float:
    """In rad/s, with the bench file's rough stiffness."""
    actuator = bench.physical_actuator
    return actuator.gearing[1] * math.sqrt(actuator.stiffness / rotor.inertia)


def design_hold(bench: Bench, rotor: Rotor) -> Hold:
    rate, inertia = bench.device.rate, rotor.inertia * bench.actuator.ratio**2
    delay = bench.loop_delay + rotor.delay + 1.5 / rate
    wanted = max(1.3 * locked_resonance(bench, rotor), _FAST_ENOUGH)
    speed = min(_LARGEST_LAG / delay, wanted)
    while speed > _SLOWEST:
        # A count's step passes the speed's filter by about its corner times one tick.
        quiet = (
            _NOISE_SHARE
            * bench.limits.motor_torque
            / (rotor.inertia * speed * bench.angle_step("motor"))
        )
        corner = rounded(min(quiet / math.tau, 0.3 * rate))
        hold = Hold(rotor, rounded(inertia * speed**2 / 3), rounded(inertia * speed), corner)
        if quiet > _LOWEST_FILTER * speed and all(
            _is_stable(bench, hold, k, load) for k in _STIFFNESSES for load in _LOADS
        ):
            return hold
        speed *= 0.85
    raise AnalysisError(
        f"no controller can hold this motor at {rate} Hz with these encoders",
        "raise device.rate, or check actuator.stiffness and the encoders' counts",
    )


def _is_stable(bench: Bench, hold: Hold, stiffness_factor: float, load_factor: float) -> bool:
    rotor, actuator = hold.rotor, bench.actuator
    # With a wrong gear ratio, the bench file's spring seems far too stiff to the motor.
    felt = max(3 * rotor.stiffness / actuator.gearing[1] ** 2, 0.01 * actuator.stiffness)
    stiffness, swinging = stiffness_factor * min(actuator.stiffness, felt), rotor.inertia / 1.5
    modal_inertia = swinging / actuator.gearing[1] ** 2 * load_factor / (1 + load_factor)
    model = {
        "stiffness": stiffness,
        "motor_inertia": swinging,
        "load_inertia": load_factor * swinging * actuator.ratio**2,
        "motor_damping": rotor.damping / 2,
        "spring_damping": 2 * _DAMPING_RATIO * math.sqrt(stiffness * modal_inertia),
        "delay": rotor.delay + 0.5 / bench.device.rate,
    }
    plain = bench.model_copy(update={"efficiency": None})
    geometry = actuator.model_dump(include=set(GEOMETRY_KEYS))
    changes = {"actuator": geometry | model, "uncertainty": {}} | hold.settings(plain)
    possible = apply_changes(plain, changes)
    return bool(check_controller(possible, HOLD).stable)
