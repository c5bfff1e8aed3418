"""One client is in command, and its death is a stop."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading

import msgpack
import numpy as np
import pytest
import zmq

from seadaq.daemon.operations import Operations
from seadaq.errors import DaemonError
from seadaq.stream.client import Client
from tests.support.daemons import HOLDING, LONG_STEP, has_ended, wait_for

STOP_TICKS = 300
# The child holds a copy of every socket, and ends when the test closes its input.
FORK = "os.fork() or os._exit(len(sys.stdin.read()))"
PLAIN = """
import msgpack, zmq
socket = zmq.Context().socket(zmq.REQ)
socket.connect(control)
socket.send(msgpack.packb({!r}))
assert "error" not in msgpack.unpackb(socket.recv())
"""


@pytest.fixture
def running(benches):
    running = benches.in_process(experiments={"long": LONG_STEP}, **HOLDING)
    running.client.zero()
    return running


@pytest.fixture
def script(benches, running):
    """Starts a process that runs these lines, with `bench` as its client."""

    def start(*lines):
        top = f"import os, sys, time, seadaq\ncontrol = {running.control!r}"
        text = "\n".join([top, "bench = seadaq.Client(control=control)", *lines])
        return benches.own(subprocess.Popen([sys.executable, "-c", text], stdin=-1, stdout=-1))

    return start


@pytest.fixture
def other(running):
    with contextlib.closing(Client(control=running.control)) as client:
        yield client


def arm_and_leave(running, controller=None):
    with contextlib.closing(Client(control=running.control)) as client:
        client.arm(controller)


def wait_for_torque(running):
    wait_for(lambda: running.simulator.state()["torque"] > 0.019, "the torque")


def assert_ramps_down(running):
    running.until(lambda status: status["state"] == "disarmed" and not status["in_command"])
    true = np.trim_zeros(running.simulator.true_torque(), "b")
    assert not running.simulator.state()["enabled"]
    assert true[-STOP_TICKS // 2] == pytest.approx(true[-STOP_TICKS] / 2, rel=0.1)


def assert_stays_armed(running):
    # An idle daemon in lockstep keeps to the wall clock, so it checks its clients many times.
    running.pass_ticks(2 * STOP_TICKS)
    assert running.client.status()["state"] == "armed"
    assert running.simulator.state()["torque"] == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_torque_ramps_down_when_the_script_that_armed_dies(running, script, number):
    process = script("bench.arm('held')", FORK, "print(flush=True)", "time.sleep(1000)")
    process.stdout.readline()
    assert f"process {process.pid} " in running.client.status()["in_command"]
    process.send_signal(number)
    assert_ramps_down(running)
    assert any(
        "which was in command" in each["message"] for each in running.daemon.publisher.notices
    )


def test_the_ramp_after_a_kill_ends_within_a_second(running, script):
    process = script("bench.arm('held')", "print(flush=True)", "time.sleep(1000)")
    process.stdout.readline()
    process.kill()
    process.wait()
    killed_at = running.simulator.state()["tick"]
    assert_ramps_down(running)
    # A busy machine slows the ticks too.
    assert np.flatnonzero(running.simulator.true_torque())[-1] < killed_at + 1000


def test_a_script_that_ends_without_closing_is_a_stop(running, script):
    assert script("bench.arm('held')").wait() == 0
    assert_ramps_down(running)


@pytest.mark.parametrize("sender", ["seadaq do", "another language"])
def test_an_experiment_ends_with_its_sender(benches, running, script, sender):
    running.client.arm()
    if sender == "seadaq do":
        process = benches.spawn("do", "long", "--control", running.control)
    else:
        process = script(PLAIN.format({"command": "do", "name": "long"}))
    wait_for_torque(running)
    process.kill()
    assert_ramps_down(running)


def test_the_script_that_armed_still_counts_during_another_clients_experiment(running, script):
    process = script("bench.arm()", "print(flush=True)", "time.sleep(1000)")
    process.stdout.readline()
    experiment = running.start("long")
    wait_for_torque(running)
    process.kill()
    assert f"process {process.pid} " in str(experiment.exception())
    assert_ramps_down(running)


def test_a_lease_does_not_outlast_its_holder(running, script):
    arm_and_leave(running)
    process = script("bench.set_point(0.02, 'motor_torque', lease=5)", FORK, "time.sleep(1000)")
    wait_for_torque(running)
    process.kill()
    assert_ramps_down(running)
    assert not any("lease" in each["message"] for each in running.daemon.publisher.notices)


def test_a_request_whose_sender_dies_meanwhile_never_arms(running, script, monkeypatch):
    begun, go_on, ended = threading.Event(), threading.Event(), threading.Event()
    arm = Operations.arm

    def slow_arm(*arguments):
        begun.set()
        go_on.wait()
        try:
            arm(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(Operations, "arm", slow_arm)
    process = script("bench.arm('held')")
    wait_for(begun.is_set)
    process.kill()
    running.until(lambda status: not status["in_command"])
    go_on.set()
    wait_for(ended.is_set)
    assert not running.simulator.true_torque().any()


def test_an_experiment_ends_with_its_connection(running):
    arm_and_leave(running)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(running.control)
        socket.send(msgpack.packb({"command": "do", "name": "long"}))
        wait_for_torque(running)
    assert_ramps_down(running)


def test_a_client_that_gives_up_the_command_leaves_the_daemon_armed(benches, running, script):
    for start in (
        lambda: benches.spawn("arm", "held", "--control", running.control),
        lambda: script(PLAIN.format({"command": "arm", "controller": "held"})),
        lambda: script("bench.arm('held')", "bench.close()", "bench.close()"),
    ):
        running.client.stop(now=True)
        assert start().wait() == 0
        assert_stays_armed(running)
        assert running.client.status()["in_command"] is None


def test_a_script_that_holds_the_gil_or_loses_a_child_is_alive(running, script):
    process = script(
        "bench.arm('held')",
        "child = os.fork() or bench.close() or os._exit(0)",
        "print(child, flush=True)",
        "import ctypes; ctypes.PyDLL(None).sleep(1000)",
    )
    child = int(process.stdout.readline())
    wait_for(lambda: has_ended(child))
    assert_stays_armed(running)
    assert f"process {process.pid} " in running.client.status()["in_command"]


def test_a_client_that_is_garbage_collected_causes_no_stop(running):
    Client(control=running.control).arm("held")
    gc.collect()
    assert_stays_armed(running)


def test_only_the_client_in_command_arms(running, other, cli):
    running.client.arm("held")
    with pytest.raises(DaemonError, match=rf"process {os.getpid()} \(.*\) is in command"):
        other.arm()
    assert cli("arm", "--control", running.control).status == 1
    assert_stays_armed(running)
    other.set({"limits.motor_torque": 0.1})
    other.do("x", kind="step", fixture="locked", amplitude=0.01, duration=0.1)
    running.client.arm()
    other.stop()
    other.arm("held")
    wait_for_torque(running)


def test_the_lease_has_one_holder(running, other):
    running.client.arm()
    other.set_point(0.02, "motor_torque", lease=5)
    for request in (
        lambda: running.client.set_point(-0.02, "motor_torque", lease=5),
        lambda: running.client.do("long"),
        running.client.arm,
    ):
        with pytest.raises(DaemonError, match=r"is in command.*lease"):
            request()
        other.set_point(0.02, "motor_torque", lease=5)
    wait_for_torque(running)
    assert running.simulator.true_torque().min() == 0
    other.close()
    running.client.set_point(-0.02, "motor_torque", lease=5)
    wait_for(lambda: running.simulator.state()["torque"] < -0.019)


def test_a_program_may_renew_its_lease_on_new_connections(running):
    arm_and_leave(running)
    for value in (0.01, 0.015, 0.02):
        with zmq.Context() as context, context.socket(zmq.REQ) as socket:
            socket.connect(running.control)
            request = {"command": "set_point", "excite": "motor_torque", "lease": 5}
            socket.send(msgpack.packb(request | {"value": value}))
            assert "error" not in msgpack.unpackb(socket.recv())
    assert_stays_armed(running)
