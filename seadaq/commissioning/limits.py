"""How much of each limit a motion may use, and how much it has used."""

import math
from typing import NamedTuple

import numpy as np

from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag
from seadaq.errors import InputError

TARGET_SHARE = 0.7
"""Of the tightest limit."""
LOW_TORQUE_SHARES = (0.18, 0.27, 0.4, 0.6)
"""Of the torque limit, for the wiring's check. The later ones are for a motor that still sticks."""
# An encoder's error repeats after one turn, so more shows nothing new.
_FARTHEST = {"rotary": 1.25 * math.pi, "linear": 0.1}
_UNLIMITED = {"rotary": 1.25 * math.pi, "linear": 0.025}
_LEAST_ROOM = {"rotary": 0.05, "linear": 5e-4}
_WIDEST_SWING = {"rotary": 0.5, "linear": 0.02}
_USUAL_TOP_SPEED = 300.0


class Shares(NamedTuple):
    """For each row, as shares of the limits."""

    deflection: Floats
    speed: Floats
    swing: Floats
    torque: Floats
    is_limited_by_driver: Floats


def usable_travel(bench: Bench) -> tuple[float, float]:
    output = bench.actuator.output
    low, high = bench.limits.travel or (-_UNLIMITED[output], _UNLIMITED[output])
    if min(-low, high) < _LEAST_ROOM[output]:
        raise InputError(
            f"limits.travel leaves less than {_LEAST_ROOM[output]:g} "
            f"{bench.units()['load_angle']} on one side of the zero, and the joint must move both "
            "ways",
            "start further from that end, and count the travel from there",
        )
    return max(low, -_FARTHEST[output]), min(high, _FARTHEST[output])


def widest_swing(bench: Bench, position: float) -> float:
    """How far an oscillation about `position` may move the load to each side."""
    (low, high), output = usable_travel(bench), bench.actuator.output
    return min(
        max(min(position - low, high - position), _LEAST_ROOM[output] / 5), _WIDEST_SWING[output]
    )


def top_speed(bench: Bench) -> float:
    """Of the motor. Without a limit it is modest, and far from where turns are miscounted."""
    encoder = bench.encoders.motor
    counted = encoder.wraps_at * encoder.step * bench.device.rate / 4 if encoder else math.inf
    return bench.limits.motor_speed or min(_USUAL_TOP_SPEED, counted)


def lasting_torque(bench: Bench) -> float:
    """What the motor can take for any length of time, with a margin."""
    return 0.9 * math.sqrt(bench.limits.cooling)


def shares_of(rows: Rows, bench: Bench) -> Shares:
    limits, centre = bench.limits, float(np.mean(rows["load_angle"]))
    # At the target share, even a lasting sine of this size does not heat the motor.
    lasting = math.sqrt(2) * lasting_torque(bench) / TARGET_SHARE
    return Shares(
        deflection=np.abs(rows["deflection"]) / limits.deflection,
        speed=np.abs(np.gradient(rows["motor_angle"], rows["tick"]) * bench.device.rate)
        / top_speed(bench),
        swing=np.abs(rows["load_angle"] - centre) / widest_swing(bench, centre),
        torque=np.abs(rows["torque_command"]) / min(limits.motor_torque, lasting),
        is_limited_by_driver=((rows["flags"] & Flag.DRIVER_LIMITED) != 0).astype(np.float64),
    )


def rounded(value: float, digits: int = 3) -> float:
    """So that the experiments are easy to read, and to type again."""
    return float(f"{value:.{digits}g}")
