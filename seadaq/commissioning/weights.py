"""Guides the user through hanging known masses, and records a slow traverse with each."""

import math
import re
from collections.abc import Callable
from typing import Protocol

from seadaq.commissioning.joint import Joint
from seadaq.commissioning.limits import lasting_torque, rounded, usable_travel
from seadaq.commissioning.steps import WEIGHTS
from seadaq.commissioning.traverse import Traverses
from seadaq.errors import DaemonError
from seadaq.files.importers.units import quantity_of, unit_factor
from seadaq.model.plant import STANDARD_GRAVITY
from seadaq.sim.simulator import Simulator

_TORQUE_SHARE = 0.25  # of the working command
# Shares of the travel: for the sag under the weight, and of the traverse without one.
_SAG_SHARE, _MOTION_SHARE = 0.3, 0.6
_LIGHTEST_SHARE = 0.2  # of the heaviest weight
_SHORTEST = 5.5  # seconds. In a faster traverse, the weight's inertia would matter
_LONGEST_ARM = 3.0  # m
_ATTEMPTS = 10
_NUMBER_AND_UNIT = re.compile(r"(\d+[.,]?\d*|[.,]\d+)\s*([A-Za-z]*)")


class Hanger(Protocol):
    """Whoever hangs the weights. Lengths are in m, and masses in kg."""

    def arm(self) -> float: ...
    def hang(self, suggested: float, heaviest: float, arm: float | None) -> float: ...
    def take_off(self) -> None: ...


class Operator:
    def __init__(self, read_answer: Callable[[str], str | None]) -> None:
        self._read_answer = read_answer

    def arm(self) -> float:
        question = (
            "The weights need an arm on a horizontal axis, or a cable on a drum. The arm may hang "
            "or be level. How far from the axis will they hang, in m?"
        )
        return self._ask(question, "length", "m", (1e-3, _LONGEST_ARM))

    def hang(self, suggested: float, heaviest: float, arm: float | None) -> float:
        question = (
            f"The motor is ON and holds the joint, which will sag. It lets go if you stop it. "
            f"Gently hang about {suggested:.2g} kg in all, and at most {heaviest:.2g} kg. Then "
            "stand clear: the joint moves once you answer. What is the whole mass, in kg?"
        )
        return self._ask(question, "mass", "kg", (_LIGHTEST_SHARE * heaviest, 1.05 * heaviest))

    def take_off(self) -> None:
        self._read_answer("Take the weights off, stand clear, and press Enter.")

    def _ask(self, question: str, quantity: str, unit: str, allowed: tuple[float, float]) -> float:
        for _ in range(_ATTEMPTS):
            if (answer := self._read_answer(question)) is None:
                break
            if allowed[0] <= (value := _parsed(answer, quantity)) <= allowed[1]:
                return value
            question = f"Give a {quantity} from {allowed[0]:.2g} to {allowed[1]:.2g} {unit}:"
        raise DaemonError(f"no {quantity} was given", "--weights needs answers, at a terminal")


class SimulatedOperator:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def arm(self) -> float:
        return 0.25

    def hang(self, suggested: float, heaviest: float, arm: float | None) -> float:
        self._simulator.inject("weight", mass=suggested, arm=arm)
        return suggested

    def take_off(self) -> None:
        self._simulator.inject("weight", mass=0)


def weigh(joint: Joint, traverses: Traverses, hanger: Hanger) -> None:
    """The hold must be engaged. It carries the weights, since a free joint would drop them."""
    bench, (low, high) = joint.bench, usable_travel(joint.bench)
    room = min(traverses.position - low, high - traverses.position)
    command = min(_TORQUE_SHARE * bench.working_command, lasting_torque(bench) / 2)
    sagging = _SAG_SHARE * room * traverses.hold.stiffness
    arm = hanger.arm() if bench.actuator.output == "rotary" else None
    heaviest = rounded(
        min(command * bench.actuator.ratio, sagging) / STANDARD_GRAVITY / (arm or 1), 2
    )
    traverse = traverses.experiment(_MOTION_SHARE * traverses.distances)
    slow = {"duration": max(traverse.duration, _SHORTEST), "repeat": 2, "arm": arm}
    trials = {}
    for name, share in zip(WEIGHTS.recordings, (0, 0.45, 0.9), strict=True):
        mass = hanger.hang(rounded(share * heaviest, 2), heaviest, arm) if share else 0.0
        joint.probe(traverse.model_copy(update=slow | {"mass": mass}), name)
        trials[name] = joint.last
    hanger.take_off()
    for name, recording in trials.items():
        joint.keep(recording, name)


def _parsed(answer: str, quantity: str) -> float:
    """In SI units, or NaN."""
    if not (match := _NUMBER_AND_UNIT.fullmatch(answer)):
        return math.nan
    number, unit = float(match[1].replace(",", ".")), match[2]
    if not unit:
        return number
    return number * (unit_factor(unit) or 1) if quantity_of(unit) == quantity else math.nan
