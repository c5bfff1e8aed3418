"""The long-running daemon, through the command line and the client."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from seadaq.bench.signals import Flag
from seadaq.errors import DaemonError, InputError
from seadaq.files.recording.load import load_recording
from seadaq.stream.client import Client
from tests.support.daemons import FORGIVING, HOLDING, LONG_STEP, wait_for


def test_each_command_on_the_command_line(benches, cli, sockets):
    running = benches.simulated(name="knee", **HOLDING)
    running.control = f"ipc://{sockets}/knee.sock"
    benches.launch(running, "--control", running.control)

    def seadaq(*arguments):
        return cli(*arguments, "--json")

    status = seadaq("status").json
    assert (status["state"], status["fault"], status["zeroed"]) == ("disarmed", None, False)
    assert "seadaq zero" in seadaq("arm").err
    assert seadaq("zero").status == 0
    assert "seadaq arm" in seadaq("do", "press").err
    assert seadaq("arm").json["state"] == "armed"
    assert not running.simulator.true_torque().any()
    assert "seadaq stop" in seadaq("zero").err
    assert seadaq("set", "controllers.soft.elements.pull.stiffness=0.5").status == 0
    done = seadaq("do", "press", "--name", "knee").json
    assert (done["state"], done["controller"]) == ("armed", None)
    recording = load_recording(done["recording"])
    assert recording.bench.controllers["soft"].elements["pull"].stiffness == 0.5
    assert recording["torque_request"][-1] == pytest.approx(0.5 * 0.2, rel=1e-3)
    assert seadaq("stop").json["state"] == "disarmed"
    assert not running.simulator.state()["enabled"]
    assert running.process.poll() is None
    assert "knee: disarmed" in cli("status").out
    assert seadaq("do", "nothing").status == 2
    assert "--name (knee)" in seadaq("status", "--name", "hip").err


def test_observe_records_a_hung_weight_while_disarmed(benches):
    running = benches.with_recorder(device={"rate": 250}, sim={"motor_friction": 0.05})
    running.client.zero()
    running.simulator.inject("outside_torque", value=0.24)
    recording = load_recording(running.client.do("weights", kind="observe", duration=30))
    assert len(recording) == 30 * 250
    assert not (recording["flags"] & Flag.ARMED).any()
    assert recording["deflection"][-5 * 250 :].mean() == pytest.approx(-0.24 / 4.8, rel=0.02)
    running.simulator.inject("mend")
    running.client.arm()
    with pytest.raises(DaemonError, match="seadaq stop"):
        running.client.do("weights", kind="observe", duration=1)


def test_the_client_disarms_when_a_script_fails(benches):
    running = benches.in_process(**HOLDING)

    def script():
        with Client(control=running.control) as bench:
            bench.zero()
            bench.arm("held")
            assert running.simulator.state()["torque"] > 0.01
            raise KeyError("a bug")

    with pytest.raises(KeyError):
        script()
    state = running.simulator.state()
    assert (state["torque"], state["enabled"]) == (0, False)


@pytest.mark.parametrize(
    ("change", "torque"),
    [
        ({"controllers.held.elements.push.stiffness": 2.0}, 0.04),
        ({"efficiency.coefficients": [0.5], "efficiency.range": 0.12}, 0.04),
        ({"limits.motor_torque": 0.01}, 0.01),
        ({"controllers.held.elements.push": None}, 0),
    ],
)
def test_a_live_change_arrives_without_a_jump(benches, change, torque):
    running = benches.in_process(**HOLDING).hold()
    running.client.set(change)
    running.pass_ticks(200)
    true = running.simulator.true_torque()
    assert true[-50:].mean() == pytest.approx(torque, abs=5e-5)
    # A raised cosine over 0.4 s moves 0.02 Nm by 8e-5 a tick, and a count in the damper by 1e-4.
    assert np.abs(np.diff(true)).max() < 4e-4


def test_a_mistyped_efficiency_is_refused_while_armed(benches):
    running = benches.in_process(**HOLDING).hold()
    with pytest.raises(DaemonError, match="multiply every command by 12"):
        running.client.set({"efficiency.coefficients": [0.08]})
    running.client.stop()
    running.client.set({"efficiency.coefficients": [0.08]})


def test_a_refused_change_changes_nothing(benches):
    running = benches.in_process(**HOLDING).hold()
    stiffer = {"controllers.held.elements.push.stiffness": 2.0}
    for other, message in [
        ({"limits.motor_torque": 0.5}, "only be tightened"),
        ({"limits.travel": "unlimited"}, "only be tightened"),
        ({"limits.motor_speed": None}, "only be tightened"),
        ({"device.rate": 500}, "cannot change"),
        ({"actuator.gear_ratio": 20}, "cannot change"),
        ({"efficiency.coefficients": [float("nan")]}, "finite"),
        ({"controllers.held.elements.push.stifness": 1}, "did you mean stiffness"),
    ]:
        with pytest.raises(InputError, match=message):
            running.client.set(stiffer | other)
    running.pass_ticks(50)
    assert running.simulator.true_torque()[-50:].mean() == pytest.approx(0.02, abs=5e-5)


def test_a_lapsed_lease_ramps_down(benches):
    running = benches.in_process(**HOLDING).arm()
    running.client.set_point(0.3, "output_torque", lease=0.5)
    running.until(lambda status: status["state"] == "disarmed")
    true = running.simulator.true_torque()
    assert np.count_nonzero(true == true.max()) == pytest.approx(500, abs=3)
    assert true.max() == pytest.approx(0.03)
    assert np.count_nonzero(true) == pytest.approx(500 + 300, abs=4)


def test_stop_and_status_do_not_wait_behind_an_experiment(benches):
    running = benches.in_process(experiments={"long": LONG_STEP}, **HOLDING).arm()
    experiment = running.start("long")
    running.until(lambda status: status["signals"]["torque_applied"] > 0)
    with pytest.raises(DaemonError, match="busy"):
        running.client.do("press")
    running.client.stop(now=True)
    assert "long ended early: it was told to stop" in str(experiment.exception())
    assert set(np.round(running.simulator.true_torque(), 6)) == {0, 0.02}


def test_a_second_daemon_is_refused_and_the_first_carries_on(benches, cli, sockets):
    running = benches.in_process(**HOLDING).arm("held")
    other_control, other_stream = f"--control=ipc://{sockets}/c", f"--stream=ipc://{sockets}/s"
    for options, message in [
        ((), "already runs"),
        ((other_control,), "it is in use"),
        ((other_control, other_stream), "port is in use"),
    ]:
        second = cli("run", running.bench_path, *options)
        assert (second.status, message in second.err) == (1, True), second.err
    running.pass_ticks(100)
    assert running.client.status()["state"] == "armed"


def test_interrupting_do_stops_the_motor(benches):
    running = benches.in_process(experiments={"long": LONG_STEP}, **HOLDING).arm()
    process = benches.spawn("do", "long", "--control", running.control)
    wait_for(lambda: running.simulator.state()["torque"])
    process.terminate()
    assert process.wait() == 1
    assert not running.simulator.state()["enabled"]


def test_stop_loads_nothing_heavy_and_still_has_its_help(benches, cli):
    running = benches.in_process().arm()
    command = [sys.executable, "-X", "importtime", "-m", "seadaq", "stop", "--json"]
    done = subprocess.run([*command, "--control", running.control], capture_output=True, text=True)
    assert json.loads(done.stdout)["state"] == "disarmed"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "zmq" in imported
    assert not imported & {"typer", "pydantic", "numpy", "rich"}
    assert "--now" in cli("stop", "--help").out
    assert cli("stop", "--later").status == cli("stop", "please").status == 2


def test_an_interrupt_stops_the_motor_without_a_with_block(benches):
    running = benches.in_process(experiments={"long": LONG_STEP}, **HOLDING).arm()
    script = f"import seadaq; seadaq.Client(control={running.control!r}).do('long')"
    process = benches.own(subprocess.Popen([sys.executable, "-c", script]))
    running.until(lambda status: status["progress"])
    process.send_signal(signal.SIGINT)
    process.wait()
    assert not running.simulator.state()["enabled"]


def test_arm_works_as_soon_as_stop_has_ended_an_experiment(benches):
    running = benches.with_recorder(experiments={"long": LONG_STEP}, **HOLDING).arm()
    running.start("long")
    running.client.stop()
    running.client.arm()
    assert running.client.status()["state"] == "armed"


def test_an_experiment_that_cannot_start_does_not_leave_its_controller_engaged(benches):
    running = benches.in_process(device={"rate": 250}).arm()
    running.simulator.inject("fixture", fixture="moved", amplitude=0.1, frequency=1)
    with pytest.raises(DaemonError, match="does not come to rest"):
        running.client.do("press")
    status = running.client.status()
    assert (status["state"], status["controller"]) == ("armed", None)


def test_an_experiment_is_refused_at_once_if_it_could_not_go_back(benches):
    running = benches.in_process(sim={"fixture": "locked"}).arm()
    running.client.set({"controllers.hard.elements.pull": {"kind": "spring", "stiffness": 5}})
    with pytest.warns(UserWarning, match="unstable"):
        running.client.arm("hard", force=True)
    with pytest.raises(DaemonError, match="--force"):
        running.client.do("press")
    assert running.client.status()["controller"] == "hard"
    assert not running.simulator.true_torque().any()


def test_the_daemon_disarms_if_the_controller_before_has_become_unstable(benches):
    pause = LONG_STEP | {"amplitude": 0, "duration": 3}
    running = benches.in_process(
        lockstep=False, device=FORGIVING, experiments={"pause": pause}, controllers={"idle": {}}
    ).arm("idle")
    with pytest.warns(UserWarning, match="the daemon disarms"):  # noqa: PT031
        done = running.start("pause")
        running.client.set({"controllers.idle.elements.pull": {"kind": "spring", "stiffness": 50}})
        done.result()
    running.until(lambda status: status["state"] == "disarmed")


def test_a_client_that_was_suspended_does_not_call_the_daemon_frozen(benches):
    running = benches.in_process(experiments={"long": LONG_STEP}, **HOLDING).arm()
    process = benches.spawn(
        *("do", "long", "--control", running.control),
        constants={"seadaq.stream.control.ANSWER_TIME": 1.5},
        stderr=subprocess.PIPE,
    )
    running.until(lambda status: status["progress"])
    process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    running.client.stop()
    assert b"told to stop" in process.communicate()[1]
