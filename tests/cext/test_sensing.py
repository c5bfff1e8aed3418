"""Each stage of the sensing chain, on counts that are written out here."""

import math

import numpy as np
import pytest

from seadaq._cext.core import Stepper, spring_torques
from seadaq.analysis.design.check import check_bench, check_controller
from seadaq.analysis.design.forecast import InitialState
from seadaq.analysis.design.pendulum import keeps_swinging
from seadaq.analysis.design.precheck import check_stability, hold
from seadaq.analysis.design.precheck_change import ArmedState, check_change
from seadaq.analysis.design.tune import tune_bench
from seadaq.errors import InputError
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.model.spring import output_law
from tests.support.benches import make_bench
from tests.support.closed_loop import BASELINE, Joint, bench_with, spring

STEP = math.tau / 16384
FINE = {"counts_per_turn": 2**24, "wraps_at": 2**24}


def zeroed_at(counts, **changes):
    stepper = Stepper(tick_settings(make_bench(**changes)))
    stepper.tick.submit(LoopRequest.zero())
    stepper.run([counts] * 520)
    return stepper, [event[0] for event in stepper.tick.take_events()]


def test_rows_keep_the_raw_counts_across_wraps():
    stepper, _ = zeroed_at([16000, 100])
    counts = np.column_stack([16000 + 50 * np.arange(1000), 100 - 5 * np.arange(1000)])
    rows = stepper.run(counts % 16384)
    assert np.column_stack([rows["first_count"], rows["second_count"]]).tolist() == counts.tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_an_encoders_error_is_taken_out_of_its_angle_and_speed(sign):
    true = 2.0 + np.linspace(0, 9, 3000)
    reading = true.copy()
    for _ in range(10):
        reading = true + 0.01 * np.sin(reading) - 0.004 * np.cos(2 * reading)
    counts = np.round(sign * reading / math.tau * 2**24) % 2**24
    sensing = {"load_encoder_error": {"harmonics": [0.01, 0, 0, -0.004]}}
    stepper, _ = zeroed_at(
        [0, counts[0]], encoders={"load": FINE | {"sign": sign}}, sensing=sensing
    )
    rows = stepper.run(np.column_stack([0 * counts, counts]))
    assert rows["load_angle"] == pytest.approx(true - 2, abs=2e-5)
    assert rows["load_velocity"][20:] == pytest.approx(3.001, rel=0.002)


def test_an_error_is_not_extrapolated_past_where_it_was_measured():
    error = {"harmonics": [0.05, 0, -0.025, 0], "range": [-0.2, 0.2]}
    stepper, _ = zeroed_at([0, 0], sensing={"load_encoder_error": error})
    counts = np.arange(0, 8000, 10)
    rows = stepper.run(np.column_stack([0 * counts, counts]))
    assert rows["load_angle"] == pytest.approx(counts * STEP, abs=2.1e-4)


@pytest.mark.parametrize("skew", [0.002, -0.0015])
def test_a_late_encoder_shows_no_deflection_on_a_rigid_motion(skew):
    def counts(time):
        return np.round(0.5 * (1 - np.cos(3 * np.maximum(time, 0))) / math.tau * 2**24)

    time, encoders = np.arange(2000) / 1000, {"motor": FINE, "load": FINE}
    read = np.column_stack([10 * counts(time + min(skew, 0)), counts(time - max(skew, 0))]) % 2**24
    worst = [
        np.abs(zeroed_at([0, 0], encoders=encoders, sensing=each)[0].run(read)["deflection"]).max()
        for each in ({}, {"encoder_skew": skew})
    ]
    assert worst[0] == pytest.approx(1.5 * abs(skew), rel=0.01)
    assert worst[1] < 0.025 * worst[0]


PLAY = {"actuator": {"backlash": 0.02}, "sensing": {"relaxed_counts": [5000, 7000]}}


def test_the_centre_of_the_backlash_is_remembered_at_any_pose_and_turn_of_the_motor():
    load, from_centre = 3000, 200  # in counts, of the load and of the motor
    motor = (5000 + 10 * load + from_centre) % 16384
    stepper, events = zeroed_at([motor, 7000 + load], **PLAY)
    assert "zero" in events
    assert stepper.tick.zero_shift == pytest.approx(load * STEP)
    moved = np.arange(0, -700, -5)
    rows = stepper.run(np.column_stack([(motor + moved) % 16384, 0 * moved + 7000 + load]))
    gap = (from_centre + moved) * STEP / 10
    assert rows["deflection"] == pytest.approx(gap)
    assert rows["spring_torque"] == pytest.approx(4.8 * (gap - np.clip(gap, -0.01, 0.01)), abs=1e-7)


def test_a_zero_far_from_that_centre_needs_force_and_then_shows_no_torque():
    stepper, events = zeroed_at([5000 + 2000, 7000], **PLAY)
    assert events == ["refused"]
    stepper.tick.submit(LoopRequest.zero(force=True))
    assert stepper.run([[7000, 7000]] * 520)["deflection"][-1] == 0
    assert stepper.tick.zeroed
    assert stepper.tick.is_off_centre


def test_nothing_is_remembered_of_an_encoder_that_is_not_absolute():
    stepper, events = zeroed_at([5200, 7000], encoders={"motor": {"absolute": False}}, **PLAY)
    assert "zero" in events
    assert stepper.run([[5200, 7000]])["deflection"] == 0


def test_the_branches_of_a_large_cycle_are_the_hysteresis_apart():
    plant = make_bench(actuator={"hysteresis": 0.05, "spring_range": 0.2}).actuator.plant()
    down = np.linspace(0.2, -0.2, 401)
    torques = spring_torques(output_law(plant), np.concatenate([[0.2], down, down[::-1]]))[1:]
    assert torques[[200, 601]] == pytest.approx([-0.025, 0.025])


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        ({"hardening": 0.1}, "need a spring_range"),
        ({"hardening": -0.4, "spring_range": 0.2}, "slope falls below"),
        ({"hysteresis_shares": [0] * 5}, "above 0"),
        ({"backlash": -0.1}, "backlash"),
    ],
)
def test_a_spring_that_cannot_be_is_refused(actuator, message):
    with pytest.raises(InputError, match=message):
        make_bench(actuator=actuator)


def test_a_live_change_that_would_jump_or_multiply_the_torque_is_refused():
    def refusals(**changes):
        before, after = (bench_with(torque_loop=BASELINE, **each) for each in ({}, changes))
        armed = ArmedState(hold("c"), InitialState(), "locked", 0.0)
        return " ".join(each.text for each in check_change(before, after, armed) if each.refuses)

    assert refusals(actuator={"backlash": 0.001}) == ""
    assert "spring would multiply" in refusals(actuator={"backlash": 0.1})
    assert "stop first" in refusals(sensing={"encoder_skew": 0.0001})


def test_a_gravity_element_with_no_weight_to_hold_is_refused():
    assert "nothing would hold" in check_stability(bench_with({"kind": "gravity"}), "c")[0].text


def grows(bench, fixture, push):
    joint = Joint(bench, fixture)
    joint.push(push, 0.05)
    swings = [np.ptp(joint.push(0, 3)["load_angle"]) for _ in range(3)]
    return joint.fault is not None or swings[2] > swings[1]


def test_check_sees_that_an_integral_swings_a_hanging_arm():
    loop, light = {"ki": 5.0, "kd": 0.01}, {"motor_damping": 3e-6}
    assert check_controller(bench_with(actuator=light, torque_loop=loop), "c").stable
    arm = bench_with(actuator=light | {"gravity_torque": 0.1}, torque_loop=loop)
    assert "is unstable with the load free" in check_controller(arm, "c").message
    assert grows(arm, "free", 0.01)


@pytest.mark.parametrize("skew", [0.0, 0.003])
def test_check_sees_that_a_late_encoder_takes_a_springs_margin(skew):
    late = {"encoder_skew": skew}
    bench = bench_with(spring(1.0), sensing=late, sim=late)
    assert check_controller(bench, "c").stable == (not skew) != grows(bench, "free", 0.05)


def test_check_covers_the_stiffest_part_of_the_spring():
    loop = {"kp": 2.0, "kd": 0.008}
    assert check_controller(bench_with(torque_loop=loop), "c").stable
    hard = bench_with(torque_loop=loop, actuator={"hardening": 0.8, "spring_range": 0.13})
    assert "where the spring is stiffest" in check_controller(hard, "c").message
    joint = Joint(hard, "locked")
    joint.submit(LoopRequest.set_point("output_torque", 1.0, 100), 4)
    assert joint.fault == "oscillation"


@pytest.mark.long
def test_tune_leaves_no_loop_that_keeps_a_hanging_arm_swinging():
    arm = {"stiffness": 350, "motor_inertia": 3.4e-5, "motor_damping": 1e-4, "load_inertia": 0.02}
    arm |= {"load_damping": 0.02, "motor_friction": 0.015, "gravity_torque": 1.5, "backlash": 0.003}
    hunting = {"kp": 0.31, "ki": 4.0, "kd": 0.0186, "friction": 0.0105, "friction_speed": 11.4}
    sim = {"motor_inertia": 3.4e-5, "efficiency": [1.0]}
    bench = make_bench(joint="ankle", actuator=arm, sim=sim, torque_loop=hunting)
    tuned = bench.model_copy(update={"torque_loop": tune_bench(bench).torque_loop})

    def lasting_swing(each):
        joint = Joint(each, name="zero")
        joint.push(0.4, 1)
        joint.push(0, 10)
        return np.ptp(joint.run(4)["load_angle"])

    assert any("swinging" in each for each in check_bench(bench).warnings)
    assert not keeps_swinging(tuned)
    assert lasting_swing(tuned) < 0.1 < lasting_swing(bench)
