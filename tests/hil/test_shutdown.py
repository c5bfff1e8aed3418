"""However the daemon ends or stalls, the simulator's own record shows the torque going to zero."""

import fcntl
import os
import signal
import termios
import threading

import numpy as np
import pytest

from seadaq.daemon.publisher_thread import PublisherThread
from seadaq.errors import DaemonError, DeviceError
from tests.support.daemons import FORGIVING, HOLDING, LONG_STEP, children_of, has_ended, wait_for

WATCHDOG_TICKS = 50
STOP_TICKS = 300


def last_torque_tick(running):
    return np.flatnonzero(running.simulator.true_torque())[-1]


def freeze(running):
    """SIGSTOP the daemon, and return the first tick that it has not seen."""
    running.process.send_signal(signal.SIGSTOP)
    os.waitpid(running.process.pid, os.WUNTRACED)
    running.simulator.state()  # by its reply, the simulator has read the daemon's last answer
    return wait_for(lambda: (state := running.simulator.state())["awaits_answer"] and state)["tick"]


def start_pushing(running):
    running.arm()
    experiment = running.start("steady")
    wait_for(lambda: running.simulator.state()["torque"])
    return experiment


def assert_ramped_down(running):
    true = running.simulator.true_torque()
    ramp = true[np.flatnonzero(true == true.max())[-1] :]
    assert (np.diff(ramp) <= 0).all()
    assert STOP_TICKS - 10 < np.count_nonzero(ramp) <= STOP_TICKS
    assert not running.simulator.state()["enabled"]


def test_a_frozen_daemon_trips_the_watchdog_and_does_not_rearm(benches):
    running = benches.as_process("--recorder=none", **HOLDING).arm("held")
    frozen_at = freeze(running)
    running.simulator.inject("unanswered", ticks=80)
    wait_for(lambda: running.simulator.state()["tick"] >= frozen_at + 80)
    running.process.send_signal(signal.SIGCONT)
    assert running.fault()["cause"] == "watchdog"
    with pytest.raises(DeviceError, match=r"watchdog of 0\.05 s"):
        running.client.arm("held")
    running.pass_ticks(200)
    assert frozen_at <= last_torque_tick(running) < frozen_at + WATCHDOG_TICKS + 2
    assert running.client.status()["lost"] == 0


def test_a_killed_daemon_trips_the_watchdog_and_the_next_starts_disarmed(benches):
    running = benches.as_process(**HOLDING).arm("held")
    recorder = children_of(running.process)["seadaq.recorder"]
    killed_at = freeze(running)
    running.process.kill()
    wait_for(lambda: not running.simulator.state()["enabled"])
    wait_for(lambda: has_ended(recorder), "the orphaned recorder to end")
    benches.launch(running, "--recorder=none")
    assert running.fault()["cause"] == "watchdog"
    running.client.reset()
    running.pass_ticks(200)
    assert running.client.status()["state"] == "disarmed"
    assert last_torque_tick(running) < killed_at + WATCHDOG_TICKS + 2


def test_a_killed_daemon_on_the_wall_clock(benches):
    options = {
        "device": FORGIVING,
        "experiments": {"steady": LONG_STEP},
        "sim": {"fixture": "locked"},
    }
    running = benches.as_process("--recorder=none", lockstep=False, **options)
    experiment = start_pushing(running)
    running.process.kill()
    running.process.wait()
    dead_by = running.simulator.state()["tick"]
    wait_for(lambda: not running.simulator.state()["enabled"])
    assert last_torque_tick(running) < dead_by + 250 + 2
    assert "no daemon answers" in str(experiment.exception())


def test_an_unplugged_motor_turns_off_and_the_daemon_reconnects_disarmed(benches):
    running = benches.in_process(**HOLDING).arm("held")
    unplugged_at = running.simulator.inject("unplug")["tick"]
    assert running.fault()["cause"] == "unplugged"
    wait_for(lambda: not running.simulator.state()["enabled"])
    with pytest.raises(DeviceError, match="not connected"):
        running.client.reset()
    with pytest.warns(UserWarning, match="only its watchdog"):
        running.client.stop()
    running.simulator.inject("mend")
    status = running.until(lambda status: status["connected"])
    assert (status["state"], status["zeroed"]) == ("fault", False)
    running.client.reset()
    with pytest.raises(DaemonError, match="no zero"):
        running.client.arm()
    assert last_torque_tick(running) < unplugged_at + WATCHDOG_TICKS + 2
    assert running.arm("held").simulator.state()["torque"] > 0.01


def test_stop_ramps_down(benches):
    running = benches.in_process(experiments={"steady": LONG_STEP}, **HOLDING)
    start_pushing(running)
    running.client.stop()
    assert_ramped_down(running)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ramps_down_and_keeps_the_recording(benches, cli, number):
    running = benches.as_process(experiments={"steady": LONG_STEP}, **HOLDING)
    start_pushing(running)
    running.process.send_signal(number)
    assert running.process.wait() == 0
    assert_ramped_down(running)
    info = cli("info", running.out / "steady.mcap", "--json").json
    assert (info["outcome"], info["lost"]) == ("stopped", 0)
    assert "Traceback" not in running.log.read_text()


def test_a_second_ctrl_c_cuts_at_once(benches):
    slow = {"limits": {"stop_time": 10}, "experiments": {"steady": LONG_STEP}}
    running = benches.as_process("--recorder=none", **slow, **HOLDING)
    start_pushing(running)
    # With the simulator frozen, no time passes between the two.
    os.kill(running.simulator.pid, signal.SIGSTOP)
    for said in ("ramping down", "cutting the torque"):
        running.process.send_signal(signal.SIGINT)
        wait_for(lambda said=said: said in running.log.read_text())
    os.kill(running.simulator.pid, signal.SIGCONT)
    assert running.process.wait() == 0
    true = running.simulator.true_torque()
    assert true[last_torque_tick(running)] > 0.0199


def test_a_closed_terminal_ramps_down(benches):
    running = benches.simulated(experiments={"steady": LONG_STEP}, **HOLDING)
    ours, theirs = os.openpty()
    benches.launch(
        running,
        "--recorder=none",
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    start_pushing(running)
    shown = b""
    while b"torque_applied    +0.0200 Nm" not in shown:
        shown += os.read(ours, 4096)
    assert b"bench: armed" in shown
    os.close(ours)
    running.process.wait()
    assert_ramped_down(running)


def test_an_exception_in_a_thread_cuts_the_torque(benches, monkeypatch):
    running = benches.in_process(**HOLDING).arm("held")
    monkeypatch.setattr(PublisherThread, "_publish_new", lambda _: 1 / 0)
    wait_for(lambda: not running.simulator.state()["enabled"])
    assert isinstance(running.daemon.threads.crash, ZeroDivisionError)
    assert not running.daemon.is_alive


@pytest.mark.parametrize(
    ("hung", "cause"),
    [
        ("seadaq.daemon.clients.control_server.ControlServer._confirm_stops", "heartbeat"),
        ("seadaq.daemon.publisher_thread.PublisherThread._publish_new", "ring_full"),
    ],
)
def test_a_hung_thread_cuts_the_torque(benches, monkeypatch, hung, cause):
    running = benches.in_process(lockstep=False, device=FORGIVING, sim={"fixture": "locked"}).arm()
    running.client.set_point(0.02, "motor_torque", lease=5)
    release = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(hung, lambda _: release.wait())
        wait_for(lambda: not running.simulator.state()["enabled"])
        wait_for(lambda: cause == "heartbeat" or running.daemon.state.loop.lost)
    release.set()
    assert running.fault()["cause"] == cause
    assert running.simulator.true_torque().max() == pytest.approx(0.02)


def test_a_killed_run_leaves_no_child_behind(benches, tmp_path):
    path = benches.write(experiments={"steady": LONG_STEP})
    process = benches.spawn("run", path, "--sim", "--lockstep", "--do=steady", "--out", tmp_path)
    wait_for((tmp_path / "steady.mcap").exists)
    children = children_of(process)
    assert set(children) == {"seadaq.sim", "seadaq.recorder"}
    process.kill()
    assert wait_for(lambda: all(map(has_ended, children.values())))
