"""A script's impedance in the tick, and the stable region that limits it."""

import math

import numpy as np
import pytest

from seadaq.analysis.design.check import check_controller
from seadaq.analysis.design.impedance import region_of
from seadaq.bench.signals import Flag
from seadaq.bench.tables.controllers import Controller
from seadaq.loop.requests import LoopRequest
from seadaq.model.stable_region import HIGH_MARGIN, LOW_MARGIN
from tests.motion.knee import SWING, knee, scripted, switch_at_random
from tests.support.benches import SPRUNG_HOUSING, make_bench
from tests.support.closed_loop import BASELINE, FINE_ENCODERS, controller, damper, spring

BENCHES = {
    "knee": knee,
    "disturbance observer": lambda: knee(torque_loop={"observer_hz": 4.0}),
    "hanging and hardening": lambda: knee(
        actuator={"gravity_torque": 5.0, "hardening": 0.2, "spring_range": 0.3}
    ),
    "no torque loop": lambda: make_bench(encoders=FINE_ENCODERS),
    "tfsea": lambda: make_bench(actuator={"type": "tfsea", **SPRUNG_HOUSING}),
    "integral": lambda: make_bench(torque_loop=BASELINE, encoders=FINE_ENCODERS),
}


def is_stable(bench, stiffness, damping, load_factor=1):
    """By the poles of a controller with these elements."""
    elements = Controller.model_validate(
        controller(spring(float(stiffness)), damper(float(damping)))
    )
    inertia = {"load_inertia": load_factor * bench.actuator.load_inertia}
    update = {"controllers": {"c": elements}, "actuator": bench.actuator.model_copy(update=inertia)}
    return check_controller(bench.model_copy(update=update), "c").stable


@pytest.mark.parametrize("name", BENCHES)
def test_the_region_has_only_stable_poles_and_no_more_damping_than_its_margin(name):
    bench = BENCHES[name]()
    stiffness, least, most = region_of(bench, Controller()).edges
    for index in (5, 20, 35, 47):
        for damping in least[index], most[index]:
            assert all(is_stable(bench, stiffness[index], damping, load) for load in (1, 10))
    less = 0.9 * least[-1] / LOW_MARGIN
    assert not all(is_stable(bench, stiffness[-1], less, load) for load in (1, 3, 10, 100))


def test_the_most_damping_is_near_the_true_edge_if_the_encoders_are_quiet():
    bench = make_bench(encoders=FINE_ENCODERS)
    most = region_of(bench, Controller()).most_damping[0]
    assert is_stable(bench, 0, 0.97 * HIGH_MARGIN * most)
    assert not is_stable(bench, 0, 1.03 * HIGH_MARGIN * most)


def test_without_a_model_there_is_no_region():
    assert region_of(make_bench(actuator={"load_inertia": None}), Controller()) is None


def test_a_stable_impedance_is_in_force_at_the_next_tick_and_adds_to_the_controller():
    joint = scripted(knee(), "swing")
    joint.stepper.set_impedance(60, 2, 0.1, 3, lease=1)
    rows = joint.run(0.3)
    angle, speed = rows["load_angle"], rows["load_velocity"]
    own = -39.7 * (angle - joint.stepper.tick.anchors[1]) - 0.5 * speed
    assert rows["torque_request"] == pytest.approx(
        own + 60 * (0.1 - angle) - 2 * speed + 3, abs=1e-4
    )
    assert (rows["flags"] & (Flag.SCRIPTED | Flag.SCRIPT_LIMITED) == Flag.SCRIPTED).all()
    signals = [f"impedance_{key}" for key in ("stiffness", "damping", "rest", "torque")]
    assert rows[signals][0].item() == pytest.approx((60, 2, 0.1, 3))


@pytest.mark.parametrize(
    ("asked", "changed"),
    [
        ((100, 0, 0), {"damping"}),
        ((100, -3, 0), {"damping"}),
        ((100, 500, 0), {"damping"}),
        ((1e9, 0, 0), {"stiffness", "damping"}),
        ((-50, 1, 0), {"stiffness"}),
        ((5, 1, 30), {"rest"}),
    ],
)
def test_a_request_outside_the_region_is_changed_and_flagged(asked, changed):
    joint = scripted(knee(), "zero")
    joint.stepper.set_impedance(*asked)
    row = joint.run(0.001)[0]
    found = {key: row[f"impedance_{key}"] for key in ("stiffness", "damping", "rest")}
    assert {key for key, value in zip(found, asked, strict=True) if found[key] != value} == changed
    assert row["flags"] & Flag.SCRIPT_LIMITED
    assert is_stable(knee(), found["stiffness"], found["damping"])
    assert found["rest"] <= 1.05


def test_a_live_change_of_the_loop_limits_the_impedance_anew():
    joint, slower = scripted(knee(), "zero"), knee(torque_loop={"kp": 1.0})
    joint.stepper.set_impedance(100, 0, 0, lease=5)
    before = joint.run(0.01)["impedance_damping"][-1]
    change = LoopRequest.change(slower, "zero", region_of(slower, Controller()))
    after = joint.submit(change, 0.01)["impedance_damping"][-1]
    assert after > 1.2 * before
    assert is_stable(slower, 100, after)


@pytest.mark.parametrize("fixture", ["free", "moved", "locked"])
def test_random_switches_give_no_fault(fixture):
    joint = scripted(knee(), "zero")
    joint.plant.set_fixture(fixture, **SWING)
    switch_at_random(joint, 700, rest=0.2)
    assert joint.fault is None
    assert joint.run(0.001)["flags"] & Flag.ARMED


def test_steps_of_any_size_stay_below_the_limits_of_speed_and_deflection():
    joint = scripted(knee(limits={"deflection": 0.3}), "zero")
    for torque in 1e6, -1e6, 1e6:
        joint.stepper.set_impedance(0, 0, 0, torque, lease=1)
        rows = joint.run(0.4)
        assert joint.fault is None
        assert 0.75 * 350 < np.abs(rows["motor_velocity"]).max() < 0.95 * 350
        assert abs(rows["spring_torque"][-1]) == pytest.approx(0.75 * 0.3 * 330, rel=0.03)


def test_the_guards_still_stop_a_joint_that_is_not_as_calibrated():
    joint = scripted(knee(), "zero", truth=knee(sim={"current_lag": 0.015}))
    joint.plant.set_fixture("free")
    for _ in range(300):
        joint.stepper.set_impedance(200, 0, 0.05)
        joint.run(0.01)
    assert joint.fault in {"oscillation", "limit_cycle"}


@pytest.mark.parametrize("last", [20, math.nan])
def test_a_lease_that_runs_out_ramps_down_and_is_forgotten(last):
    joint = scripted(knee(), "zero")
    joint.stepper.set_impedance(0, 0, 0, 20, lease=1)
    joint.run(0.5)
    joint.stepper.set_impedance(0, 0, 0, last, lease=0.1)
    rows = joint.run(0.6)
    ramp = np.flatnonzero(rows["flags"] & Flag.STOPPING)
    assert ramp[0] == pytest.approx(100 if last == 20 else 0, abs=1)
    assert len(ramp) == pytest.approx(300, abs=5)
    assert rows["spring_torque"][ramp[0] + 50] > 12
    assert not rows["flags"][-1] & (Flag.ARMED | Flag.SCRIPTED | Flag.FAULT)
    again = joint.submit(LoopRequest.arm(knee(), "zero"), 1)
    assert again["torque_request"][-1] == 0
