"""A sensor that is wrong while it looks right, in the real tick and by the true torque."""

import math

import numpy as np
import pytest

from seadaq._cext.core import first_clock_fault
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.thresholds import timing
from tests.support.benches import make_bench
from tests.support.closed_loop import Joint, experiment
from tests.support.ticks import STILL, armed, faults, holding

KNOWN = {"actuator": {"stiffness_source": "measured"}, "efficiency": {"coefficients": [0.88]}}


def start(joint, kind, **keys):
    played = experiment(kind, **keys)
    joint.stepper.tick.submit(LoopRequest.play(Excitation(played, joint.rate), played))


def without_load_cell(joint):
    joint.actuator.load_cell = lambda: math.nan
    return joint


def after_gap(joint, ticks):
    """The fault, and the error in the motor's angle if there is none."""
    joint.stepper.lose(ticks, joint.actuator)
    true = joint.plant.motor_angle
    shown = joint.run(0.001)["motor_angle"][0]
    return joint.fault, abs(shown - true)


@pytest.mark.parametrize("known", [True, False], ids=["model", "no model"])
def test_a_gap_is_bridged_only_with_the_right_count_of_turns(known):
    """The knee swings at its locked resonance, so the last speed says little."""
    truth = make_bench(joint="knee")
    bench = (
        truth
        if known
        else make_bench(joint="knee", torque_loop=None, actuator={"motor_inertia": None})
    )
    outcomes = {}
    for ticks in (5, 15, 30, 60, 95):
        for phase in range(0, 200, 40):
            joint = Joint(bench, "locked", None, truth)
            start(joint, "sine", amplitude=0.25, frequency=5, duration=9, fade=0.01)
            joint.run(0.6 + phase / 1000)
            fault, error = after_gap(joint, ticks)
            assert (fault, joint.stepper.tick.zeroed) == ("gap", False) or error < 0.01
            outcomes.setdefault(ticks, set()).add(fault)
    assert (outcomes[5], outcomes[95]) == ({None}, {"gap"})
    assert outcomes[15] == {None} or not known


@pytest.mark.parametrize("name", ["knee", "small"])
def test_a_joint_that_holds_still_bridges_a_gap_as_long_as_its_watchdog(name):
    wrapping = {"counts_per_turn": 16384, "wraps_at": 16384}
    bench = make_bench(joint=name, encoders={"motor": wrapping, "load": wrapping}, torque_loop=None)
    joint = Joint(bench, "locked", None)
    start(joint, "step", amplitude=0.0, offset=0.04 * bench.limits.motor_torque, duration=9)
    joint.run(1.5)
    assert after_gap(joint, round(1000 * bench.device.watchdog) - 2) == (
        None,
        pytest.approx(0, abs=0.01),
    )
    assert after_gap(joint, round(1000 * bench.device.watchdog) + 2)[0] == "gap"


def test_a_load_that_may_have_turned_once_more_is_a_gap():
    bench = make_bench(
        joint="tendon",
        limits={"travel": "unlimited"},
        encoders={"motor": None, "spring": {"counts_per_turn": 16384}},
    )
    joint = Joint(bench, "free", None)
    assert after_gap(joint, 80)[0] is None
    joint.push(0.06, 0.3)
    assert after_gap(joint, 10)[0] is None
    assert after_gap(joint, 80)[0] == "gap"


@pytest.mark.parametrize(("rate", "top_speed"), [(1000, 2600), (100, None)])
def test_a_wrap_that_the_file_does_not_mention_is_recognised_at_once(rate, top_speed):
    changes = {
        "joint": "high_ratio",
        "device": {"rate": rate},
        "limits": {"motor_speed": top_speed},
    }
    changes |= {"experiments": None, "torque_loop": None}
    bench = make_bench(**changes, encoders={"motor": {"wraps_at": None}})
    joint = Joint(bench, "locked", None, truth=make_bench(**changes))
    start(joint, "step", amplitude=0.0, offset=0.015, duration=1)
    joint.run(1)
    assert (joint.fault, joint.stepper.tick.zeroed) == ("motor_encoder_jump", False)
    assert joint.plant.motor_angle < math.tau


def slip(joint, counts, place="motor"):
    """The true torque while an encoder creeps on its shaft, until a fault."""
    torque = []
    while joint.fault is None and len(torque) < 200:
        joint.actuator.shift_encoder(place, counts)
        torque.append(joint.true_torque(0.04)[0])
    return np.array(torque)


@pytest.mark.parametrize("counts", [-20, 20])
def test_a_slipping_encoder_is_outvoted_by_the_load_cell_and_the_motor(counts):
    joint = Joint(make_bench(joint="small"), "locked", "zero")
    start(joint, "step", amplitude=0.2, duration=9, excite="output_torque", fixture="locked")
    joint.run(0.3)
    assert np.abs(slip(joint, counts) - 0.2).max() < 0.2
    assert (joint.fault, joint.stepper.tick.zeroed) == ("spring_mismatch", False)


@pytest.mark.parametrize(("place", "counts"), [("motor", -300), ("motor", 300), ("load", 6)])
def test_without_a_load_cell_the_motors_torque_shows_the_slip(place, counts):
    calibrated = {"actuator": {"stiffness_source": "measured", "motor_friction": 0.035}}
    bench = make_bench(joint="knee", **KNOWN | calibrated, uncertainty={"motor_friction": 0.001})
    joint = without_load_cell(Joint(bench, "locked", "zero"))
    joint.submit(LoopRequest.set_point("output_torque", 10, 100), 0.3)
    torque = slip(joint, counts, place)
    assert joint.fault == "spring_mismatch"
    assert np.abs(torque).max() < 0.4 * bench.full_torque


def test_a_stiffness_that_is_ten_times_too_low_cannot_drive_the_torque_up():
    loop = {"kp": 0.0, "ki": 2.0, "kd": 0.5, "observer_hz": 0.0}
    bench = make_bench(joint="knee", actuator={"stiffness": 30}, torque_loop=loop)
    joint = Joint(bench, "locked", "zero")
    joint.stepper.tick.submit(LoopRequest.set_point("output_torque", 6, 100))
    assert joint.true_torque(3).max() < 0.4 * 66
    assert joint.fault == "spring_mismatch"


def calibrated_knee(**changes):
    measured = {"stiffness": 330, "stiffness_source": "measured", "motor_friction": 0.035}
    known = KNOWN | {"actuator": measured, "uncertainty": {"motor_friction": 0.001}}
    return make_bench(joint="knee", **known | changes)


def stick(joint, index):
    read, stuck = joint.actuator.counts, joint.actuator.counts()[index]
    joint.actuator.counts = lambda: [stuck if n == index else each for n, each in enumerate(read())]


@pytest.mark.parametrize(("fixture", "request_"), [("free", 0.0), ("locked", 10.0)])
def test_a_stuck_motor_encoder_under_a_torque_loop_is_named_at_a_low_torque(fixture, request_):
    joint = Joint(calibrated_knee(), fixture, "zero")
    stick(joint, 0)
    joint.stepper.tick.submit(LoopRequest.set_point("output_torque", request_, 100))
    joint.push(0.5, 0.05)
    torque = joint.true_torque(6)
    assert joint.fault == "motor_encoder_frozen"
    assert np.abs(torque).max() < 0.2 * joint.bench.full_torque


def test_a_motor_that_accelerates_against_its_torque_is_stopped_early():
    joint = Joint(calibrated_knee(), "locked", "zero")
    joint.actuator.reverse_encoder("motor")
    torque = joint.true_torque(3)
    assert joint.fault == "spring_mismatch"
    assert np.abs(torque).max() < 0.25 * joint.bench.full_torque


def test_a_stuck_spring_encoder_is_outvoted_before_full_force():
    joint = Joint(make_bench(joint="ball_screw", **KNOWN), "locked", "zero")
    stick(joint, 1)
    joint.stepper.tick.submit(LoopRequest.set_point("output_torque", 100, 100))
    force = joint.true_torque(3)
    assert joint.fault == "spring_mismatch"
    assert np.abs(force).max() < joint.bench.full_torque


def test_a_motor_that_winds_ten_times_what_its_efficiency_says_is_a_fault():
    push = {"c": {"elements": {"push": {"kind": "torque", "torque": 10.0}}}}
    bench = calibrated_knee(
        efficiency={"coefficients": [0.088]}, torque_loop=None, controllers=push
    )
    assert Joint(bench, "locked").fault == "spring_mismatch"


@pytest.mark.parametrize(("fixture", "fault"), [("locked", "load_cell_mismatch"), ("free", None)])
def test_a_load_cell_that_feels_nothing_is_a_fault_only_if_the_load_is_locked(fixture, fault):
    joint = Joint(make_bench(joint="knee", **KNOWN), "locked", None)
    unloaded = joint.actuator.load_cell()
    joint.actuator.load_cell = lambda: unloaded
    start(joint, "step", amplitude=0.0, offset=1.0, duration=1, fixture=fixture)
    joint.run(1.5)
    assert joint.fault == fault


@pytest.mark.parametrize("has_load_cell", [True, False])
@pytest.mark.parametrize(("torque", "refusal"), [(10.0, "loaded"), (1.5, None)])
def test_no_zero_is_taken_of_a_loaded_spring(has_load_cell, torque, refusal):
    joint = Joint(make_bench(joint="knee", sim={"motor_friction": 0.3}), "locked", None)
    joint = joint if has_load_cell else without_load_cell(joint)
    joint.stepper.tick.stop()
    joint.plant.set_fixture("free")
    joint.plant.outside_torque = -torque
    joint.run(8)
    joint.plant.set_fixture("locked")
    held = joint.plant.output_torque
    assert held == pytest.approx(torque, rel=0.2)
    shown = joint.submit(LoopRequest.zero(), 0.6)["spring_torque"][-1]
    assert joint.events[-1][4] == refusal
    assert shown == pytest.approx(held if refusal else 0, abs=0.5)
    assert joint.submit(LoopRequest.zero(force=True), 0.6)["spring_torque"][-1] == pytest.approx(
        0, abs=0.5
    )


@pytest.mark.parametrize("place", ["motor", "spring"])
def test_an_encoder_that_stops_dead_is_frozen(place):
    encoders = {"load": None, "spring": {"counts_per_turn": 16384}}
    stepper = armed(encoders=encoders)
    moving = np.minimum(np.arange(100), 20)[:, None] * ([40, 0] if place == "motor" else [0, 20])
    stepper.run(moving)
    assert faults(stepper) == [f"{place}_encoder_frozen"]


def test_an_encoder_that_ignores_a_swing_of_torque_is_frozen():
    stepper = armed()
    holding(stepper, 0.07, "motor_torque", ticks=110)
    assert faults(stepper) == ["motor_encoder_frozen"]


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([10, 0], "deflection"),
        ([-100, -10], "travel"),
        ([100, 10], "travel"),
        ([0, 3000], "load_encoder_jump"),
    ],
)
def test_each_limit_of_position_trips_by_itself(counts, cause):
    stepper = armed(limits={"travel": [-0.3, 0.3], "deflection": 0.03})
    stepper.run(STILL + np.arange(1, 100)[:, None] * counts)
    assert faults(stepper) == [cause]


CLOCK = timing(make_bench())["clock"]


def arrivals(rate_factor, seconds=20, seed=0):
    """The device's times, and the host's through a USB adapter that sends every 16 ms."""
    device = np.arange(1000 * seconds) / 1000
    jitter = np.random.default_rng(seed).exponential(0.002, len(device))
    return device, np.maximum.accumulate(
        np.ceil(device / rate_factor / 0.016) * 0.016 + jitter
    ) + 77


@pytest.mark.parametrize("factor", [0.614, 0.975, 1.025, 2.0])
def test_a_wrong_clock_is_found_within_three_seconds(factor):
    at, error = first_clock_fault(CLOCK, *arrivals(factor))
    assert at - 77 < 3.1
    assert error == pytest.approx(100 * (factor - 1), rel=0.1, abs=1)


@pytest.mark.parametrize("factor", [0.995, 1.005])
def test_a_resonator_and_a_host_that_stalls_are_no_wrong_clock(factor):
    device, host = arrivals(factor)
    for start, length in [(2, 0.3), (3, 1.4), (8, 0.6), (9, 0.6), (10, 0.6), (11, 0.6)]:
        stalled = (host > 77 + start) & (host < 77 + start + length)
        host[stalled] = 77 + start + length
    host[15_000:] += 0.2
    assert first_clock_fault(CLOCK, device, host) is None
