"""The `[controllers]` and `[torque_loop]` tables.

Each element's torque is computed in cext/control/virtual_model.pxd. Its class here gives its
slopes, which is all that the stability check needs to know of it.
"""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from seadaq.bench.tables.actuator import Actuator
from seadaq.bench.tables.section import BY_KIND, Name, NonNegative, Number, Positive, Section
from seadaq.errors import InputError
from seadaq.model.control_law import Side

MAX_ELEMENTS = 32
MAX_SPRING_DEGREE = 7
MAX_TABLE_POINTS = 2048  # in all tables of a controller

_Share = Annotated[NonNegative, Field(le=1)]
_Points = Annotated[list[Number], Field(max_length=MAX_TABLE_POINTS)]


class BaseElement(Section):
    at: Side = "load"
    """Whose position and speed it acts on. Values are referred to the output either way."""

    def slopes(self, position: float) -> tuple[float, float]:
        """Its stiffness and damping for a small, slow motion about `position`."""
        return 0.0, 0.0

    def stiff_positions(self, full_torque: float) -> tuple[float, ...]:
        """Where it is stiffest, if that depends on the position."""
        return ()

    def terms(self, half_tick: float) -> tuple[float, ...]:
        """Precomputed values that the tick needs besides the keys."""
        return ()


class Spring(BaseElement):
    kind: Literal["spring"]
    stiffness: NonNegative
    rest: Number = 0.0

    def slopes(self, position: float) -> tuple[float, float]:
        return self.stiffness, 0.0


class SaturatingSpring(BaseElement):
    kind: Literal["saturating_spring"]
    stiffness: NonNegative
    max_torque: Positive
    rest: Number = 0.0

    def slopes(self, position: float) -> tuple[float, float]:
        used = math.tanh(self.stiffness * (position - self.rest) / self.max_torque)
        return self.stiffness * (1 - used**2), 0.0

    def stiff_positions(self, full_torque: float) -> tuple[float, ...]:
        return (self.rest,)

    def terms(self, half_tick: float) -> tuple[float, ...]:
        return (self.stiffness / self.max_torque,)


class PolynomialSpring(BaseElement):
    """Pulls back with k1 x + k2 x² + k3 x³ + ... at a distance x on either side of its rest."""

    kind: Literal["polynomial_spring"]
    coefficients: Annotated[list[NonNegative], Field(min_length=1, max_length=MAX_SPRING_DEGREE)]
    rest: Number = 0.0

    def slopes(self, position: float) -> tuple[float, float]:
        distance = abs(position - self.rest)
        return sum(n * k * distance ** (n - 1) for n, k in self._powers()), 0.0

    def stiff_positions(self, full_torque: float) -> tuple[float, ...]:
        """Where its torque reaches `full_torque`. Further out, the torque is saturated."""
        if not self._powers():
            return ()
        reach = min((full_torque / k) ** (1 / n) for n, k in self._powers())
        for _ in range(8):  # Newton's method, which converges since the curve is convex
            excess = sum(k * reach**n for n, k in self._powers()) - full_torque
            reach -= excess / self.slopes(self.rest + reach)[0]
        return self.rest - reach, self.rest + reach

    def terms(self, half_tick: float) -> tuple[float, ...]:
        return tuple(reversed(self.coefficients))

    def _powers(self) -> list[tuple[int, float]]:
        return [(power, k) for power, k in enumerate(self.coefficients, start=1) if k]


class BaseWall(BaseElement):
    """Pushes back, and never pulls, below `lower` and above `upper`."""

    stiffness: NonNegative
    damping: NonNegative = 0.0
    lower: Number | None = None
    upper: Number | None = None

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("needs lower, upper or both")
        if self.gap[0] > self.gap[1]:
            raise ValueError(f"lower, {self.lower:g}, is above upper, {self.upper:g}")
        return self

    @property
    def gap(self) -> tuple[float, float]:
        return (
            -math.inf if self.lower is None else self.lower,
            math.inf if self.upper is None else self.upper,
        )

    def slopes(self, position: float) -> tuple[float, float]:
        free = self.gap[0] < position < self.gap[1]
        return (0.0, 0.0) if free else (self.stiffness, self.damping)

    def stiff_positions(self, full_torque: float) -> tuple[float, ...]:
        return tuple(side for side in self.gap if math.isfinite(side))

    def terms(self, half_tick: float) -> tuple[float, ...]:
        return self.gap


class Wall(BaseWall):
    """Counts from the position at arming, as a spring's rest does."""

    kind: Literal["wall"]


class TravelLimit(BaseWall):
    """Counts from the zero, as `limits.travel` does."""

    kind: Literal["travel_limit"]


class Damper(BaseElement):
    kind: Literal["damper"]
    damping: NonNegative

    def slopes(self, position: float) -> tuple[float, float]:
        return 0.0, self.damping


class SaturatingDamper(BaseElement):
    kind: Literal["saturating_damper"]
    damping: NonNegative
    max_torque: Positive

    def slopes(self, position: float) -> tuple[float, float]:
        return 0.0, self.damping

    def terms(self, half_tick: float) -> tuple[float, ...]:
        return (self.damping / self.max_torque,)


class Mass(BaseElement):
    """A virtual body that hangs on the joint by its own spring and damper."""

    kind: Literal["mass"]
    inertia: Positive
    stiffness: Positive
    damping: NonNegative = 0.0

    def slopes(self, position: float) -> tuple[float, float]:
        return self.stiffness, self.damping

    def terms(self, half_tick: float) -> tuple[float, ...]:
        implicit = (self.damping + self.stiffness * half_tick) * half_tick / self.inertia
        return 1 / (1 + implicit), 1 / self.inertia


class Gravity(BaseElement):
    """Holds up a weight on an arm. Its slope and that of the real weight cancel."""

    kind: Literal["gravity"]
    torque: NonNegative | None = None  # the weight's torque, with the arm horizontal
    hangs_at: Number | None = None  # the angle, from the zero, at which the arm points down

    @property
    def takes_actuators_angle(self) -> bool:
        return self.torque is None and self.hangs_at is None

    def weight(self, actuator: Actuator) -> tuple[float, float]:
        """`torque` and `hangs_at`. With no `torque`, the defaults are those of the actuator."""
        torque = actuator.gravity_torque if self.torque is None else self.torque
        return torque, actuator.hangs_at if self.takes_actuators_angle else self.hangs_at or 0.0

    def terms(self, half_tick: float) -> tuple[float, ...]:
        """The actuator's angle counts from the calibration's zero."""
        return (float(self.takes_actuators_angle),)


class TorqueSource(BaseElement):
    kind: Literal["torque"]
    torque: Number


class TorqueTable(BaseElement):
    """Torque against the angle from the zero. `files.bench` reads a `file` into the lists."""

    kind: Literal["table"]
    angles: _Points = Field(default=[])
    torques: _Points = Field(default=[])
    file: str | None = None
    angle_column: str | None = None
    torque_column: str | None = None

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if self.file is not None:
            return self
        if len(self.angles) != len(self.torques) or len(self.angles) < 2:
            raise ValueError("needs a file, or as many angles as torques and at least two of each")
        steps = [after - before for before, after in pairwise(self.angles)]
        if turn := next((n for n, step in enumerate(steps, 2) if step * steps[0] <= 0), None):
            raise ValueError(
                f"the angle repeats or turns back at point {turn}, so it has more than one "
                "torque: give one branch of the curve, or play the torque against time"
            )
        return self

    @property
    def points(self) -> tuple[list[float], list[float]]:
        """Angles and torques, in the order of rising angles."""
        if self.file is not None:
            raise InputError(f"the table {self.file} has not been read: use seadaq.load_bench")
        order = 1 if self.angles[0] < self.angles[-1] else -1
        return self.angles[::order], self.torques[::order]

    def slopes(self, position: float) -> tuple[float, float]:
        """A torque that rises with the angle pushes the load to another part of the table."""
        segment = int(np.searchsorted(self.points[0], position, "right")) - 1
        is_inside = 0 <= segment < len(self.angles) - 1
        return max(self._stiffnesses()[segment], 0.0) if is_inside else 0.0, 0.0

    def stiff_positions(self, full_torque: float) -> tuple[float, ...]:
        return (self.points[0][int(np.argmax(self._stiffnesses()))],)

    def _stiffnesses(self) -> list[float]:
        return list((-np.diff(self.points[1]) / np.diff(self.points[0])).tolist())


AnySpring = Spring | SaturatingSpring | PolynomialSpring
Element = (
    AnySpring | Wall | TravelLimit | Damper | SaturatingDamper | Mass | Gravity | TorqueSource
    | TorqueTable
)  # fmt: skip


class Controller(Section):
    elements: dict[Name, Annotated[Element, BY_KIND]] = Field(default={}, max_length=MAX_ELEMENTS)
    load_feedforward: _Share | None = None
    """A factor on the loop's feedforward from the load's motion, at all times."""

    @model_validator(mode="after")
    def _check_table_sizes(self) -> Self:
        count = sum(len(each.angles) for each in self.elements.values() if each.kind == "table")
        if count > MAX_TABLE_POINTS:
            raise ValueError(f"its tables have {count} points, and the limit is {MAX_TABLE_POINTS}")
        return self

    @property
    def tracking_in_motion(self) -> Self:
        """As it acts then. Beside a spring or a damper, the feedforward would cost stability."""
        is_bare = all(each.kind in ("torque", "gravity") for each in self.elements.values())
        if self.load_feedforward is not None or not is_bare:
            return self
        return self.model_copy(update={"load_feedforward": 1.0})

    @property
    def springs(self) -> list[AnySpring]:
        """The elements that have a rest."""
        return [each for each in self.elements.values() if isinstance(each, AnySpring)]


class TorqueLoop(Section):
    """Feedback on the spring's torque, under every controller."""

    tune: bool = False
    """If true, `run --do` tunes the gains from its measurements before it engages a controller."""
    feedforward: NonNegative = 1.0
    kp: NonNegative = 0.0
    ki: NonNegative = 0.0
    kd: NonNegative = 0.0
    leak: NonNegative = 0.1
    derivative_hz: Positive | None = None
    proportional_weight: NonNegative = 1.0
    derivative_weight: NonNegative = 1.0
    observer_hz: NonNegative = 0.0
    friction: NonNegative = 0.0
    """The Coulomb friction to cancel, at the motor."""
    gear_friction: Annotated[NonNegative, Field(le=0.9)] = 0.0
    """Further friction to cancel, as a share of the requested torque."""
    friction_speed: Positive = 1.0
    """The motor's speed, in rad/s, from which all of `friction` is cancelled."""
    friction_error: Positive | None = None
    """The error in the torque from which it is cancelled at rest too."""
    state_hz: Positive = 30.0
    """The poles of the state observer, which estimates the load's speed and acceleration."""
    inertia_feedforward: _Share = 0.0
    """The share of the rotor's inertia that is fed forward from the load's motion."""
    damping_feedforward: _Share = 0.0
    friction_feedforward: _Share = 0.0
    """The share of the actuator's friction that is cancelled in all, during a preview."""
    preview_hz: NonNegative = 0.0
    """The poles of the observer that gives a known waveform's derivatives. 0 turns it off."""

    def gains(self) -> dict[str, float]:
        """The keys that a tuned table holds."""
        return self.model_dump(exclude={"tune"}, exclude_none=True)
