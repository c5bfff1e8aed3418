"""A demand that is known to be wrong is refused, and the simulated motor gets no torque from it."""

import re

import numpy as np
import pytest

from seadaq.bench.signals import Flag
from seadaq.errors import DaemonError, DeviceError, InputError
from seadaq.files.recording.load import load_recording
from tests.support.closed_loop import controller, damper, spring
from tests.support.daemons import HOLDING

KNEE = {"joint": "knee", "sim": {"fixture": "locked"}}
PID = {"kp": 1.0, "ki": 8.0, "kd": 0.05, "observer_hz": 0.0}
TORQUE_STEP = {"kind": "step", "fixture": "locked", "controller": "zero", "excite": "output_torque"}


def holding_knee(benches, torque, **changes):
    held = controller({"kind": "torque", "torque": torque}, damper(1.0))
    running = benches.in_process(**KNEE, torque_loop=PID, controllers={"held": held}, **changes)
    with pytest.warns(UserWarning, match="with the load free.*load_angle reaches"):
        running.arm("held")
    running.client.do("pause", **TORQUE_STEP | {"controller": "held"}, amplitude=0, duration=1)
    return running


def output_torque(running):
    running.pass_ticks(50)
    return running.simulator.state()["output_torque"]


def test_a_scale_of_20_for_a_fifth_is_refused_before_anything_moves(benches, cli):
    running = benches.simulated(joint="knee")
    arguments = ["run", running.bench_path, "--do=sweep", "--yes", "--out", running.out]
    refused = cli(*arguments, "--scale=20")
    assert refused.status == 1
    assert "deflection reaches" in refused.err
    assert "--force" in refused.err
    assert not running.simulator.true_torque().any()
    assert not running.out.exists()


def test_a_rest_in_degrees_is_refused_by_check_arm_set_and_set_point(benches, cli):
    springs = {
        "far": controller(spring(7.0, rest=10), damper(1.0)),
        "near": controller(spring(7.0), damper(1.0)),
    }
    running = benches.in_process(**KNEE, controllers=springs | {"swing": None})
    checked = cli("check", running.bench_path, "--json")
    assert checked.status == 1
    [refusal] = checked.json["refused"]
    assert "pull to 10 rad" in refusal
    running.client.zero()
    with pytest.raises(DaemonError, match=r"pull to 10 rad and limits.travel ends at 1.05"):
        running.client.arm("far")
    assert not running.simulator.true_torque().any()
    running.client.arm("near")
    with pytest.raises(DaemonError, match="pull to -10 rad"):
        running.client.set({"controllers.near.elements.e0.rest": -10})
    with pytest.raises(DaemonError, match="pull to 10 rad"):
        running.client.set_point(10, "rest_angle")
    with pytest.raises(DaemonError, match="pull to 10 rad"):
        running.client.do(
            "x",
            **TORQUE_STEP | {"controller": "near", "excite": "rest_angle"},
            amplitude=10,
            duration=1,
        )
    with pytest.raises(DaemonError, match="torque_command reaches 20 Nm"):
        running.client.set_point(20, "motor_torque")
    assert abs(output_torque(running)) < 0.5


def test_the_heat_of_twenty_strides_is_predicted(benches, cli, tmp_path):
    """A stride is a half sine of 100 Nm over 0.6 s, and then 0.5 s of swing."""
    time = np.linspace(0, 1.1, 101)
    stride = np.column_stack([time, 100 * np.sin(np.pi * np.minimum(time / 0.6, 1))])
    np.savetxt(tmp_path / "stride.csv", stride, delimiter=",", header="time,torque", comments="")
    walk = TORQUE_STEP | {"kind": "file", "file": "stride.csv", "repeat": 20}
    limits = {"continuous_motor_torque": 0.8}
    running = benches.in_process(**KNEE, experiments={"walk": walk}, limits=limits).arm()
    mean_square = (100 / 49) ** 2 / 2 * 0.6 / 1.1
    checked = cli("check", running.bench_path, "--json")
    assert checked.status == 1
    heat = checked.json["experiments"]["walk"]["heat"]
    assert heat == pytest.approx(22 * (mean_square - 0.8**2) / (3 * 0.8**2 * 2), rel=0.15)
    with pytest.raises(DaemonError, match="I²t reaches"):
        running.client.do("walk")
    assert not running.simulator.true_torque().any()
    running.client.do("walk", repeat=2)


def test_a_run_lets_the_motor_cool_between_two_experiments_that_each_fit(benches):
    hot = {"kind": "step", "fixture": "locked", "amplitude": 0.04, "duration": 0.7}
    limits = {"continuous_motor_torque": 0.02, "overload_time": 1.0}
    result = benches.characterise("a", "b", experiments={"a": hot, "b": hot}, limits=limits)
    assert [each.outcome for each in result["recordings"].values()] == ["done", "done"]


def test_feedback_with_no_model_needs_force(benches):
    unknown = {"motor_inertia": None, "load_inertia": None}
    running = benches.in_process(
        actuator=unknown,
        controllers={
            "stiff": controller(spring(19.2)),
            "push": controller({"kind": "torque", "torque": 0.1}),
        },
        sim={"motor_inertia": 4e-6, "load_inertia": 6.5e-4, "fixture": "locked"},
    )
    running.client.zero()
    with pytest.raises(DaemonError, match=r"cannot tell.*--force"):
        running.client.arm("stiff")
    running.client.arm()
    with pytest.raises(DaemonError, match="torque_command reaches"):
        running.client.do("plateaus", scale=20)
    assert not running.simulator.true_torque().any()
    running.client.arm("push")
    assert running.simulator.state()["torque"] == pytest.approx(0.01)
    with pytest.warns(UserWarning, match="cannot tell"):
        running.client.arm("stiff", force=True)


def test_no_change_multiplies_a_gain_or_the_torque_that_is_held(benches):
    running = holding_knee(benches, 4.0)
    held = output_torque(running)
    for values, message in [
        ({"actuator.stiffness": 30}, "torque by 10"),
        ({"actuator.stiffness": 3000}, "gain by 10"),
        ({"efficiency.coefficients": [0.088]}, "every command by 11.4"),
        ({"efficiency.coefficients": [88]}, "divide every command by 88"),
        ({"torque_loop.kd": 0.5}, "torque_loop.kd by 10"),
        ({"controllers.held.elements.e0.torque": 40}, "from 4 to 40 Nm"),
        ({"controllers.held.elements.e1.damping": 10}, "damping of 'e1' by 10"),
        ({"torque_loop.ki": 0, "torque_loop.feedforward": 3}, "torque error can reach"),
        ({"torque_loop.friction": 1.7}, "not at the output"),
        ({"limits.deflection": 0.005}, "deflection reaches"),
    ]:
        with pytest.raises(DaemonError, match=message):
            running.client.set(values)
    assert output_torque(running) == pytest.approx(held, abs=0.3)
    running.client.set(
        {"controllers.held.elements.e0.torque": 8, "torque_loop.derivative_weight": 0}
    )
    running.pass_ticks(500)
    assert output_torque(running) == pytest.approx(held + 4 * 330 / 300, abs=0.5)


def test_a_measured_value_is_not_multiplied_even_while_disarmed(benches):
    measured = {"efficiency": {"coefficients": [0.85]}, "uncertainty": {"efficiency": [0.01]}}
    running = benches.in_process(**HOLDING, **measured)
    for values in ({"actuator.stiffness": 0.48}, {"efficiency.coefficients": [0.085]}):
        with pytest.raises(DaemonError, match="by 10"):
            running.client.set(values)
    assert running.arm("held").simulator.state()["torque"] == pytest.approx(0.02 / 0.85, rel=0.05)


def test_a_rest_of_one_meant_as_a_degree_is_refused_though_nothing_is_held(benches):
    running = benches.in_process(**KNEE).arm("stance")
    with pytest.raises(DaemonError, match="the torque that is held") as refusal:
        running.client.set({"controllers.stance.elements.k.rest": 1.0})
    # The spring adds 99.4 Nm to whatever the encoder's last count makes it hold just then.
    held, wanted = map(float, re.search(r"from (\S+) to (\S+) Nm", str(refusal.value)).groups())
    assert abs(held) < 0.5
    assert wanted - held == pytest.approx(99.4, abs=0.05)
    assert abs(output_torque(running)) < 1
    for damping in (1.5, 3.18):
        running.client.set({"controllers.stance.elements.b.damping": damping})


def test_an_unlikely_efficiency_that_was_not_measured_drives_no_controller(benches):
    running = benches.in_process(**HOLDING, efficiency={"coefficients": [0.088]})
    running.client.zero()
    with pytest.raises(DaemonError, match=r"not measured.*by 11\.4"):
        running.client.arm("held")
    assert not running.simulator.true_torque().any()


def test_an_encoder_that_slipped_while_disarmed_keeps_the_motor_off(benches):
    running = benches.in_process(**KNEE)
    running.client.zero()
    for _ in range(8):
        running.simulator.inject("encoder_jump", place="load", counts=100)
        running.pass_ticks(5)
    running.until(lambda status: status["signals"]["spring_torque"] < -90)
    with pytest.raises(DaemonError, match="an encoder has slipped"):
        running.client.arm("zero")
    assert not running.simulator.true_torque().any()


def test_no_zero_is_taken_outside_the_travel(benches):
    running = benches.in_process(limits={"travel": [-0.5, 0.5]}, sim={"load_damping": 0.02})
    running.client.zero()
    running.simulator.inject("outside_torque", value=0.1, ticks=200)
    running.until(lambda status: status["signals"]["load_angle"] > 0.5)
    with pytest.raises(DaemonError, match=r"outside limits\.travel"):
        running.client.zero()
    running.client.zero(force=True)


def test_a_hold_above_the_continuous_torque_says_when_it_will_trip(benches):
    limits = {"continuous_motor_torque": 0.019}
    running = benches.in_process(**HOLDING, limits=limits)
    with pytest.warns(UserWarning, match="trips after about 56 s"):
        running.arm("held")
    with pytest.raises(DaemonError, match="I²t reaches"):
        running.client.do("press", amplitude=0.6)


def test_an_edit_of_the_running_daemons_file_is_not_ignored(benches):
    step = TORQUE_STEP | {"amplitude": 10, "duration": 0.5}
    running = benches.in_process(**KNEE, experiments={"step": step}).arm()
    text = running.bench_path.read_text()
    running.bench_path.write_text(
        "# a remark\n" + text.replace("amplitude = 10\n", "amplitude = 1\n")
    )
    with pytest.raises(
        DaemonError, match=r"has changed.*step.amplitude is now 1.0, and the daemon has 10"
    ):
        running.client.do("step")
    assert not running.simulator.true_torque().any()
    running.client.do("bandwidth", duration=0.2)
    running.client.set({"experiments.step.amplitude": 1})
    running.client.do("step")
    running.bench_path.write_text(text.replace("motor_torque = 2.8", "motor_torque = 1"))
    with pytest.raises(DaemonError, match=r"limits\.motor_torque is now 1"):
        running.client.arm("stance")
    running.bench_path.write_text("[half written")
    with pytest.raises(DaemonError, match="has changed"):
        running.client.do("step")


def test_a_run_says_how_many_rows_were_past_the_calibration(benches):
    efficiency = {"coefficients": [0.88], "range": 0.05}
    running = benches.as_process(
        joint="ankle", efficiency=efficiency, sim={"fixture": "locked"}
    ).arm()
    with pytest.warns(UserWarning, match="past efficiency.range") as warned:
        recording = load_recording(running.client.do("x", **TORQUE_STEP, amplitude=20, duration=1))
    assert recording["load_cell"][-500:].mean() == pytest.approx(20, rel=0.05)
    flagged = np.count_nonzero(recording["flags"] & Flag.BEYOND_RANGE)
    assert flagged > 990
    assert str(warned[-1].message).startswith(f"{flagged} rows")


def test_the_default_temperature_limit_can_only_be_tightened(benches):
    running = benches.in_process(**HOLDING)
    with pytest.raises(InputError, match=r"only be tightened \(it is 100"):
        running.client.set({"limits.temperature": 150})
    running.simulator.inject("temperature", value=180)
    with pytest.raises(DeviceError, match="180 °C"):
        running.arm("held")
    assert not running.simulator.true_torque().any()


def test_a_zero_of_a_loaded_spring_is_refused(benches, cli):
    running = benches.in_process(
        joint="knee", sim={"fixture": "locked", "motor_friction": 0.3}
    ).arm()
    running.client.do("wind", kind="step", fixture="locked", amplitude=0, offset=0.6, duration=0.1)
    running.client.stop()
    held = output_torque(running)
    assert held > 9
    with pytest.raises(DaemonError, match="the spring is loaded"):
        running.client.zero()
    assert running.client.status()["signals"]["load_cell"] == pytest.approx(held, abs=0.5)
    assert cli("zero", "--force", "--control", running.control).status == 0


def test_the_devices_own_clamp_follows_a_tightened_limit_at_the_next_arming(benches):
    running = benches.in_process(**HOLDING).arm()
    running.client.set({"limits.motor_torque": 0.03})
    running.client.stop()
    running.client.arm()
    assert running.simulator.state()["torque_limit"] == pytest.approx(0.03)
    running.client.set_point(0.02, "motor_torque", lease=5)
    running.pass_ticks(5)
    assert running.simulator.state()["torque"] == pytest.approx(0.02)
