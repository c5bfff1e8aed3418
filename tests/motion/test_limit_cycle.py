"""Feedback of a script's own, which no precheck has seen."""

import numpy as np
import pytest

from tests.motion.knee import SWING, knee, scripted


def fault_under(law, fixture, seconds, swing=SWING, **limits):
    joint = scripted(knee(limits=limits), "zero")
    joint.plant.set_fixture(fixture, **swing)
    row = joint.run(0.001)[0]
    for _ in range(1000 * seconds):
        joint.stepper.set_impedance(0, 0, 0, law(row))
        row = joint.run(0.001)[0]
    return joint.fault


def spring_and_damper(stiffness, damping):
    return lambda row: 2 - stiffness * row["load_angle"] - damping * row["load_velocity"]


@pytest.mark.parametrize(
    ("law", "fixture", "limits"),
    [
        (spring_and_damper(150, 0), "free", {}),
        (spring_and_damper(600, 0), "free", {"deflection": 0.15}),
        (spring_and_damper(100, 0), "free", {"motor_speed": None}),
        (spring_and_damper(0, 40), "free", {}),
        (lambda row: 8 * (20 - row["spring_torque"]), "locked", {}),
        (lambda row: -30 * np.sign(row["load_angle"] - 0.01), "free", {}),
    ],
)
def test_unstable_feedback_is_a_fault_within_3_s(law, fixture, limits):
    assert fault_under(law, fixture, 3, **limits) == "limit_cycle"


@pytest.mark.parametrize(
    ("law", "fixture"),
    [
        (spring_and_damper(150, 3), "moved"),
        (lambda row: 60 * np.sign(np.sin(4 * np.pi * row["time"])), "locked"),
        (lambda row: 60 * np.sin(4 * np.pi * row["time"]), "moved"),
        (lambda row: 1000, "moved"),
    ],
)
def test_a_law_that_only_meets_a_limit_goes_on(law, fixture):
    assert fault_under(law, fixture, 4) is None


@pytest.mark.parametrize("law", [lambda row: 0, spring_and_damper(20, 1)])
def test_a_load_that_is_shaken_faster_than_a_script_may_follow_is_no_fault(law):
    assert fault_under(law, "moved", 6, {"amplitude": 0.52, "frequency": 2}) is None
