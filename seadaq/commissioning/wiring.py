"""What a slow motion at low torque shows of the fixture, the second encoder and the gear ratio."""

from dataclasses import dataclass

import numpy as np

from seadaq.analysis.numerics import scaled_lstsq
from seadaq.analysis.static.recordings import driven
from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.signals import ENCODER_SIGNALS
from seadaq.bench.tables.experiments import Fixture
from seadaq.commissioning.regression import Signals
from seadaq.commissioning.rotor import Rotor
from seadaq.doctor.wiring import FINEST_TOLERANCE, ratio_finding, reversed_encoders
from seadaq.errors import DeviceError

_WINDOW = 0.15  # seconds
_HELD_MOTION = 0.35  # of the motor's motion: a clamp flexes, and has play
_WOUND_MOTION = 0.25  # of the motor's motion, in the spring
_HELD_STIFFNESS = 0.05  # of the rough stiffness
# The true stiffness in commanded torque, over the rough one.
_SOFTEST, _STIFFEST = 0.45, 4.0
_CLAMP_FLEX = 0.08  # of the motion
_FEWEST_COUNTS = 16


@dataclass(frozen=True)
class SlowMotion:
    """The slopes are against the motor's angle, with both referred to the output."""

    follower: float
    """The slope of the second encoder, or 0 if that has not moved."""
    doubt: float
    """Of that slope, relative."""
    load: float
    """The slope of the load's angle."""
    stiffness: float
    """Of what the motor pushes against, as a share of the bench file's spring."""
    motion: float
    friction: float
    """In Nm at the motor, like `peak`."""
    peak: float
    is_conclusive: bool
    """Whether the motor has crossed the backlash."""


def slow_motion(rows: Rows, bench: Bench, rotor: Rotor) -> SlowMotion | None:
    """None if the motor has hardly moved."""
    rows, actuator = driven(rows), bench.physical_actuator
    is_short = len(rows) < 2 * _WINDOW * bench.device.rate + 32
    if is_short or np.ptp(rows["motor_angle"]) < _FEWEST_COUNTS * bench.angle_step("motor"):
        return None
    signals, alpha = Signals(rows, bench.device.rate, _WINDOW), actuator.gearing[0]
    angle, speed, acceleration = signals.motion(signals.raw("motor_angle"))
    motor, used = angle / actuator.ratio, np.abs(speed) > 0.15 * np.abs(speed).max()
    terms, motion = np.column_stack([motor, np.sign(speed), np.ones(len(motor))]), np.ptp(motor)

    def line(name: str, less: Floats | float = 0.0) -> tuple[Floats, float]:
        """The factors on `terms`, and the scatter."""
        signal = (signals.smooth(signals.raw(name)) - less)[used]
        factors = scaled_lstsq(terms[used], signal)
        return factors, float(np.std(signal - terms[used] @ factors))

    (pushed, friction, _), _ = line("torque_applied", rotor.inertia * acceleration)
    stiffness = float(pushed * actuator.ratio / (alpha**2 * actuator.stiffness))
    place, encoder = [*bench.encoders.fitted.items()][1]
    (slope, lost, _), scatter = line(ENCODER_SIGNALS[place])
    has_followed = np.ptp(rows[ENCODER_SIGNALS[place]]) >= _FEWEST_COUNTS * encoder.step
    follower = float(slope / (alpha if place == "spring" else 1)) * has_followed
    # Breakaway and cogging can look like a spring, but not like one that is stronger than this.
    is_wound = pushed * motion / 2 > 0.6 * max(friction, rotor.friction)
    return SlowMotion(
        follower=follower,
        doubt=float((4 * scatter + abs(lost)) / (abs(slope) * motion + 1e-300)),
        load=float(line("load_angle")[0][0]),
        stiffness=stiffness,
        motion=float(motion),
        friction=max(float(friction), 0.0),
        peak=float(np.abs(rows["torque_command"]).max()),
        is_conclusive=bool(is_wound or motion > 2 * bench.tolerances.play / alpha),
    )


def check_wiring(found: SlowMotion, bench: Bench, fixture: Fixture) -> str:
    """Returns what is confirmed, or raises DeviceError with the cause and the remedy."""
    if bench.encoders.load:
        is_still = abs(found.load) < _HELD_MOTION
    else:
        # In between, a wrong gear ratio or a heavy arm is likelier than the wrong fixture.
        least = 1 - _HELD_MOTION if fixture == "free" else _WOUND_MOTION
        is_still = abs(found.follower) > least or found.stiffness > _SOFTEST
    is_held = is_still and found.stiffness > _HELD_STIFFNESS
    if fixture == "free" and is_held:
        raise DeviceError(
            "the load is locked, and should be free: the motor only wound the spring, with up to "
            f"{found.peak:.3g} Nm",
            "remove the clamp, and check that no hard stop or brake holds the load",
        )
    if fixture == "locked" and not is_held:
        unit, unseen = bench.units()["load_angle"], bench.encoders.load is None
        raise DeviceError(
            f"the load is free, and should be locked: it gave way by {found.motion:.2g} {unit} "
            f"under {found.peak:.3g} Nm",
            "clamp it so that it cannot move either way"
            + ". If it is clamped, actuator.gear_ratio is far too small" * unseen,
        )
    place = [*bench.encoders.fitted][1]
    if (place == "load") != (fixture == "free"):
        return f"the load is {fixture}"
    return (
        f"the load is {fixture}, the signs are right{_check_follower(found, bench, place, fixture)}"
    )


def _check_follower(found: SlowMotion, bench: Bench, place: str, fixture: Fixture) -> str:
    """The encoder that should follow the motor under this fixture."""
    if not found.follower:
        raise DeviceError(
            f"the {place} encoder did not move with the motor",
            "check its cable, its source and the coupling. If they are right, actuator.gear_ratio "
            "is far too small",
        )
    if found.follower < 0:
        raise reversed_encoders(bench, [place])
    if not bench.encoders.motor:
        return ""
    if place == "load":
        # The load's weight and inertia deflect the spring, whose stiffness is only a guess.
        felt = found.stiffness / max(found.follower, 1) ** 2  # at the true ratio
        lost = np.clip(felt / np.array([_SOFTEST, _STIFFEST]), -0.4, 0.6)
    else:
        lost = np.array([0, _CLAMP_FLEX])
    kept = 1 - lost.mean()
    tolerance = FINEST_TOLERANCE + min(found.doubt, 0.5) + np.ptp(lost) / 2 / kept
    expected = 1 / bench.actuator.ratio if place == "load" else bench.actuator.gearing[1]
    finding = ratio_finding(bench, place, fixture, found.follower / kept * expected, tolerance)
    if finding.status == "problem":
        raise DeviceError(f"the gear ratio is wrong: {finding.message}", finding.fix)
    return f", and {finding.message}"
