"""Each element's torque, from the real tick, while its encoders are moved by script."""

import numpy as np
import pytest
import virtualmodelcontrol as vmc
from scipy import signal
from virtualmodelcontrol.models import JointSpace

from seadaq._cext.core import Stepper
from seadaq.errors import InputError
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from tests.support.closed_loop import FINE, FINE_ENCODERS, Joint, bench_with, damper, spring

COUNT = 2 * np.pi / FINE["counts_per_turn"]
TIME = np.arange(2000) / 1000
SWAY = 0.3 * np.sin(2 * np.pi * TIME) * np.sin(np.pi * TIME / 2)
ROOMY = {"motor_torque": 10.0, "deflection": 10.0}


def moved(element, load, motor=None, armed_at=0.0):
    """The rows while the load, and the motor referred to the output, move from `armed_at`."""
    bench = bench_with(element, encoders=FINE_ENCODERS, limits=ROOMY)
    stepper = Stepper(tick_settings(bench))

    def follow(load, motor):
        return stepper.run(np.round(np.column_stack([10 * motor, load]) / COUNT))

    stepper.tick.submit(LoopRequest.zero())
    way = armed_at * np.clip(np.arange(-600, 700) / 500, 0, 1)
    follow(way, way)
    stepper.tick.submit(LoopRequest.arm(bench, "c"))
    follow(*np.full((2, 450), armed_at))
    rows = follow(armed_at + load, armed_at + (load if motor is None else motor))
    assert "fault" not in [event[0] for event in stepper.tick.take_events()]
    return rows


@pytest.mark.parametrize("at", ["load", "motor"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (spring(1.3, rest=0.1), lambda x: [vmc.LinearSpring(x - 0.1, 1.3)]),
        (
            {"kind": "saturating_spring", "stiffness": 2.0, "max_torque": 0.2, "rest": -0.05},
            lambda x: [vmc.TanhSpring(x + 0.05, 2.0, 0.2)],
        ),
        (
            {"kind": "polynomial_spring", "coefficients": [0.5, 2.0, 9.0]},
            lambda x: [
                vmc.LinearSpring(x, 0.5),
                vmc.PolynomialSpring(x, 2.0, 1, 1.0),
                vmc.PolynomialSpring(x, 9.0, 2, 1.0),
            ],
        ),
        (
            {"kind": "wall", "stiffness": 3.0, "lower": -0.1, "upper": 0.05},
            lambda x: [vmc.LimitSpring(x, 3.0, -0.1, 0.05)],
        ),
        ({"kind": "wall", "stiffness": 3.0, "lower": 0.0}, lambda x: [vmc.ContactSpring(x, 3.0)]),
        (damper(0.04), lambda x: [vmc.LinearDamper(x, 0.04)]),
        (
            {"kind": "saturating_damper", "damping": 0.1, "max_torque": 0.05},
            lambda x: [vmc.TanhDamper(x, 0.1, 0.05)],
        ),
    ],
    ids=["spring", "saturating", "polynomial", "walls", "one wall", "damper", "saturating damper"],
)
def test_torques_agree_with_virtualmodelcontrol(ours, theirs, at):
    rows = moved(ours | {"at": at}, SWAY, motor=-0.7 * SWAY)[::25]
    robot, mechanism = vmc.Mechanism("joint", model=JointSpace(1)), vmc.Mechanism("virtual")
    for index, component in enumerate(theirs(robot.joint(0))):
        mechanism.add(f"part{index}", component)
    peer = vmc.VMCController(vmc.compile(vmc.VirtualMechanismSystem(robot, mechanism)))
    ratio = 10 if at == "motor" else 1
    expected = [
        peer.step(0.0, vmc.Signals(0.0, motor_position=[x], motor_velocity=[v]))["motor_torque"][0]
        for x, v in zip(rows[f"{at}_angle"] / ratio, rows[f"{at}_velocity"] / ratio, strict=True)
    ]
    assert np.ptp(expected) > 0.05
    np.testing.assert_allclose(rows["torque_request"], expected, atol=2e-7)
    np.testing.assert_allclose(rows["torque_command"], np.divide(expected, 10), atol=2e-8)


def test_a_virtual_mass_follows_its_equation_of_motion():
    inertia, stiffness, damping = 0.004, 1.5, 0.02
    mass = {"kind": "mass", "inertia": inertia, "stiffness": stiffness, "damping": damping}
    pull = ([-inertia * damping, -inertia * stiffness, 0], [inertia, damping, stiffness])
    expected = signal.lsim(pull, np.gradient(SWAY, TIME), TIME)[1]
    error = moved(mass, SWAY)["torque_request"] - expected
    assert np.abs(error).max() < 0.005 * np.abs(expected).max()


def test_a_virtual_mass_that_rings_faster_than_the_rate_stays_bounded():
    rows = moved({"kind": "mass", "inertia": 1e-6, "stiffness": 1e3}, SWAY)
    assert np.abs(rows["torque_request"]).max() < 1e-3


def test_a_damped_wall_never_pulls():
    rows = moved({"kind": "wall", "stiffness": 1.0, "damping": 0.5, "upper": 0.05}, SWAY)
    inside = rows["load_angle"] > 0.05
    assert rows["torque_request"].max() == 0
    assert (rows["torque_request"][inside] == 0).any()
    assert not rows["torque_request"][~inside].any()


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        (spring(2.0), -2 * SWAY),
        ({"kind": "wall", "stiffness": 2.0, "upper": 0.1}, -2 * np.maximum(SWAY - 0.1, 0)),
        (
            {"kind": "travel_limit", "stiffness": 2.0, "upper": 0.6},
            -2 * np.maximum(SWAY + 0.5 - 0.6, 0),
        ),
        ({"kind": "gravity", "torque": 0.3, "hangs_at": -0.2}, 0.3 * np.sin(SWAY + 0.5 + 0.2)),
        ({"kind": "torque", "torque": -0.07}, -0.07),
    ],
    ids=["spring", "wall", "travel limit", "gravity", "source"],
)
def test_what_counts_from_arming_and_what_from_the_zero(element, expected):
    rows = moved(element, SWAY, armed_at=0.5)
    np.testing.assert_allclose(rows["torque_request"], expected, atol=1e-6)


def test_gravity_compensation_holds_a_weight_where_it_is():
    def fall(*elements):
        joint = Joint(bench_with(damper(0.01, "motor"), *elements), "locked")
        joint.plant.set_fixture("free")
        for _ in range(200):
            joint.push(-0.02 * np.sin(joint.plant.load_angle + 1.0), 0.005)
        return abs(joint.plant.load_angle)

    assert fall() > 0.5
    assert fall({"kind": "gravity", "torque": 0.02, "hangs_at": -1.0}) < 0.02


@pytest.mark.parametrize(
    ("element", "changes", "problem"),
    [
        ({"kind": "wall", "stiffness": 1.0}, {}, "needs lower, upper or both"),
        ({"kind": "wall", "stiffness": 1.0, "lower": 1, "upper": 0}, {}, "is above upper"),
        ({"kind": "polynomial_spring", "coefficients": [1.0] * 8}, {}, "coefficients"),
        ({"kind": "mass", "inertia": 0.0, "stiffness": 1.0}, {}, "e0.inertia"),
        ({"kind": "gravity", "torque": 1.0}, {"actuator": {"output": "linear"}}, "constant force"),
    ],
)
def test_impossible_elements_are_refused(element, changes, problem):
    with pytest.raises(InputError, match=problem):
        bench_with(element, **changes)
