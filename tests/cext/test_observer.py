"""The outside torque, the motor's work and the energy guard."""

import numpy as np
import pytest

from seadaq.bench.validation import validate_bench
from seadaq.loop.requests import LoopRequest
from tests.support.benches import SPRUNG_HOUSING, bench_table
from tests.support.closed_loop import (
    BASELINE,
    FINE_ENCODERS,
    Joint,
    bench_with,
    damper,
    spring,
)
from tests.support.simulated_runs import Run

HOLD = spring(1.0), damper(0.02, "motor")
SPRING_ENCODER = {"load": None, "spring": {"counts_per_turn": 2**18}}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"efficiency": {"coefficients": 0.5}},
        {"efficiency": {"coefficients": 0.5, "apply": "estimate"}},
        {"efficiency": {"coefficients": 0.5}, "torque_loop": BASELINE},
        {"actuator": {"type": "tfsea", **SPRUNG_HOUSING}},
        {"actuator": {"type": "rfsea", **SPRUNG_HOUSING}, "encoders": SPRING_ENCODER},
    ],
    ids=["uncalibrated", "compensate", "estimate", "torque loop", "tfsea", "rfsea"],
)
def test_a_static_outside_torque_at_an_efficiency_of_a_half(changes):
    sim = {"efficiency": 0.5, "motor_friction": 0.0002}
    joint = Joint(bench_with(spring(1.0), damper(0.01), damper(0.01, "motor"), sim=sim, **changes))
    assert joint.push(0.15, 2.0)["external_torque"][-500:].mean() == pytest.approx(0.15, rel=0.01)


def test_a_stiffness_in_commanded_torque_still_gives_a_physical_estimate():
    truth = bench_with(sim={"efficiency": 0.5})
    actuator = {"stiffness": 9.6, "torque_reference": "commanded", "stiffness_source": "identified"}
    bench = bench_with(*HOLD, actuator=actuator, efficiency={"coefficients": 0.5})
    rows = Joint(bench, truth=truth).push(-0.15, 2.0)
    assert rows["external_torque"][-500:].mean() == pytest.approx(-0.15, rel=0.01)


@pytest.mark.parametrize("actuator", [{}, {"type": "tfsea", **SPRUNG_HOUSING}])
def test_swinging_the_load_is_not_taken_for_an_outside_torque(actuator):
    joint = Joint(bench_with(*HOLD, actuator=actuator))
    joint.plant.outside_torque = 0.05
    rows = joint.play("sine", excite="rest_angle", amplitude=0.2, frequency=4, duration=1)[200:]
    assert np.ptp(rows["spring_torque"]) > 0.25
    np.testing.assert_allclose(rows["external_torque"], 0.05, atol=0.01)


def test_the_energy_is_what_the_spring_and_the_inertias_then_hold():
    lossless = {"motor_damping": 0.0, "load_damping": 0.0}
    half = {"efficiency": {"coefficients": 0.5}, "sim": {"efficiency": 0.5}}
    joint = Joint(bench_with(actuator=lossless, encoders=FINE_ENCODERS, **half), name=None)
    energy = joint.submit(LoopRequest.set_point("motor_torque", 0.02, 1), 0.1)["energy"][-1]
    plant = joint.plant
    held = 4.8 * plant.deflection**2 + 4e-6 * plant.motor_speed**2 + 6.5e-4 * plant.load_speed**2
    assert energy == pytest.approx(held / 2, rel=0.03)


@pytest.mark.parametrize(
    ("fixture", "elements", "loop"),
    [
        ("locked", [spring(2.4, "motor")], None),
        ("locked", [spring(20.0, "motor")], None),
        ("free", [spring(2.5)], None),
        ("free", [spring(7.0)], None),
        ("free", [], {"kp": 1.0}),
        ("locked", [], {"kp": 10.0}),
        ("locked", [], BASELINE | {"ki": 700.0}),
        ("locked", [], BASELINE | {"kd": 0.1}),
        ("locked", [damper(0.5, "motor")], None),
        ("locked", [{"kind": "torque", "torque": 0.9}], {"kp": 1.0}),
    ],
)
def test_the_guard_trips_on_a_growing_oscillation_before_any_limit(fixture, elements, loop):
    joint = Joint(bench_with(*elements, torque_loop=loop), fixture)
    rows = joint.submit(LoopRequest.set_point("motor_torque", 0.005, 100), 0.02)
    joint.stepper.tick.submit(LoopRequest.set_point("motor_torque", 0.0, 100))
    for _ in range(20):
        rows = np.append(rows, joint.run(0.5) if joint.fault is None else rows[:0])
    assert joint.fault == "oscillation"
    assert np.abs(rows["deflection"]).max() < 0.4


@pytest.mark.parametrize("fixture", ["free", "locked"])
@pytest.mark.parametrize(
    ("elements", "loop", "excite", "amplitude"),
    [
        ([], None, "motor_torque", 0.008),
        ([spring(0.2, "motor")], None, "output_torque", 0.07),
        ([spring(1.0), damper(0.005, "motor")], None, "rest_angle", 0.1),
        ([spring(1.0), damper(0.01)], BASELINE, "rest_angle", 0.25),
        ([spring(1.0), damper(0.05)], BASELINE, "output_torque", 0.6),
    ],
)
def test_the_guard_lets_a_sweep_pass_through_resonance(elements, loop, excite, amplitude, fixture):
    joint = Joint(bench_with(*elements, torque_loop=loop), fixture)
    rows = joint.play("chirp", excite=excite, amplitude=amplitude, band=(3, 120), duration=5)
    assert joint.fault is None
    assert np.abs(rows["deflection"]).max() > 0.04


@pytest.mark.parametrize(("damping", "frequency"), [(0.05, 3.0), (0.015, 0.5)])
def test_the_guard_lets_a_person_shake_the_load_ever_harder(damping, frequency):
    joint = Joint(bench_with(spring(1.5), damper(damping), torque_loop=BASELINE))
    times = np.arange(0, 8 / frequency, 0.01)
    for torque in 0.8 * times / times[-1] * np.sin(2 * np.pi * frequency * times):
        joint.push(torque, 0.01)
    assert joint.fault is None


def test_the_guard_lets_a_moving_load_hit_a_stop():
    bench = bench_with(
        torque_loop={"kp": 1.0, "kd": 0.048, "derivative_hz": 350.0, "observer_hz": 15.0}
        | {"friction": 0.007, "friction_speed": 5.0},
        actuator={"output": "linear", "gear_ratio": 2000, "stiffness": 3e5}
        | {"motor_inertia": 2e-5, "motor_damping": 1e-4, "load_inertia": 15.0},
        encoders={"load": {"counts_per_turn": None, "counts_per_metre": 1e6}},
        limits={"motor_torque": 0.8, "deflection": 0.003, "travel": [-0.1, 0.1]},
        sim={"motor_friction": 0.01, "encoder_noise": 0.3},
    )
    for seconds in np.arange(1, 1.5, 0.05):
        joint = Joint(bench)
        joint.plant.set_fixture("moved", 0.01, 1.0)
        joint.run(seconds)
        joint.plant.set_fixture("locked")
        joint.run(0.3)
        assert joint.fault is None


def test_the_guard_lets_a_step_ring_whenever_it_starts():
    """At rest, the guard starts anew every 400 ticks."""
    step = {"kind": "step", "fixture": "locked", "controller": "zero", "excite": "output_torque"}
    table = bench_table("ankle") | {"efficiency": {"coefficients": [0.88]}}
    table["experiments"]["step"] = step | {"amplitude": 20, "duration": 0.3}
    bench = validate_bench(table, "the ankle")
    for ticks in range(1, 402, 3):
        run = Run(bench, "zero", "locked")
        run.stepper.run_against(run.actuator, ticks)
        assert run.play("step", settles=False)["spring_torque"].max() > 30
