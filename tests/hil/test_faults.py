"""Each fault cuts the torque, latches, and gives its cause, value, limit and remedy."""

import os
import re
import signal
import subprocess

import numpy as np
import pytest

from seadaq.bench.signals import Flag
from seadaq.errors import DaemonError, DeviceError
from seadaq.files.recording.load import load_recording
from tests.support import wire
from tests.support.daemons import FORGIVING, HOLDING, LONG_STEP, wait_for

FREE = {"sim": {"fixture": "free"}}
SWING = {"kind": "sine", "amplitude": 0.08, "frequency": 3, "duration": 5}

# cause: (changes to the bench, what is done to it, its limit, whether the zero survives)
CASES = {
    "deflection": (
        {"limits": {"deflection": 0.06}},
        {"kind": "fixture", "fixture": "moved", "amplitude": 1, "frequency": 3},
        0.06,
        True,
    ),
    "speed": (
        {**FREE, "limits": {"motor_speed": 50}},
        {"kind": "outside_torque", "value": 0.3},
        50,
        True,
    ),
    "travel": (
        {**FREE, "limits": {"travel": [-0.5, 9]}},
        {"kind": "outside_torque", "value": -0.9},
        -0.5,
        True,
    ),
    "temperature": (
        {"limits": {"temperature": 80}},
        {"kind": "temperature", "value": 81},
        80,
        True,
    ),
    "overload": (
        {"limits": {"continuous_motor_torque": 0.03, "overload_time": 0.1}},
        {"kind": "measured_torque", "value": 0.06},
        0.1,
        True,
    ),
    "lateness": ({}, {"kind": "delay", "direction": "to_device", "by": 3}, 50, True),
    "watchdog": ({}, {"kind": "drop", "direction": "to_device"}, 0.05, True),
    "emergency_stop": ({}, {"kind": "emergency_stop"}, None, True),
    "driver": ({}, {"kind": "driver_fault"}, None, True),
    "sensor": ({}, {"kind": "sensor_fault"}, None, True),
    "reboot": ({}, {"kind": "reboot"}, None, False),
    "load_encoder_jump": (
        {},
        {"kind": "encoder_jump", "place": "load", "counts": 3000},
        ...,
        False,
    ),
    "spring_encoder_jump": (
        {"encoders": {"load": None, "spring": {"counts_per_turn": 16384}}},
        {"kind": "encoder_jump", "place": "spring", "counts": 3000},
        ...,
        False,
    ),
    "motor_encoder_jump": (
        {},
        {"kind": "encoder_jump", "place": "motor", "counts": -5000},
        ...,
        False,
    ),
}


@pytest.mark.parametrize("cause", CASES)
def test_a_fault_latches_until_it_is_reset(benches, cause):
    changes, injection, limit, keeps_zero = CASES[cause]
    running = benches.in_process(**HOLDING | changes).arm("held")
    running.simulator.inject(**injection)
    fault = running.fault()
    assert fault["cause"] == cause
    assert fault["remedy"]
    if limit is not None:
        assert limit is ... or fault["limit"] == limit
        assert abs(fault["value"]) >= abs(fault["limit"])
        assert f"{fault['limit']:.4g} {fault['unit']}" in fault["message"]
    running.simulator.inject("mend")
    running.simulator.inject("fixture", fixture="locked")
    running.until(lambda status: status["connected"] and not status["motor_on"])
    off_at = running.simulator.state()["tick"]
    running.pass_ticks(100)
    with pytest.raises(DeviceError, match="fault"):
        running.client.arm()
    assert not running.simulator.true_torque()[off_at:].any()
    running.client.reset()
    status = running.client.status()
    assert (status["state"], status["fault"], status["zeroed"]) == ("disarmed", None, keeps_zero)


def test_a_pressed_emergency_stop_cannot_be_reset(benches):
    running = benches.in_process(**HOLDING).arm("held")
    pressed_at = running.simulator.inject("emergency_stop")["tick"]
    running.fault()
    with pytest.raises(DeviceError, match="emergency stop"):
        running.client.reset()
    assert np.flatnonzero(running.simulator.true_torque())[-1] == pressed_at - 1


@pytest.mark.parametrize(
    ("fixture", "injection", "cause"),
    [
        ("locked", {"kind": "stuck_encoder", "place": "motor"}, "motor_encoder_frozen"),
        ("free", {"kind": "stuck_encoder", "place": "load"}, "load_encoder_frozen"),
        ("free", {"kind": "reversed_encoder", "place": "load"}, "deflection"),
    ],
)
def test_a_stuck_or_reversed_encoder_ends_an_experiment(benches, fixture, injection, cause):
    swing = SWING | {"fixture": fixture}
    running = benches.in_process(experiments={"swing": swing}, sim={"fixture": fixture}).arm()
    running.simulator.inject(**injection)
    with pytest.raises(DeviceError, match="a fault ended swing"):
        running.client.do("swing")
    assert running.fault()["cause"] == cause


def test_a_fault_is_on_record_with_the_row_that_shows_it(benches):
    too_hard = {"kind": "step", "fixture": "locked", "amplitude": 0.12, "duration": 5}
    running = benches.with_recorder(experiments={"hard": too_hard}, **HOLDING).arm()
    with pytest.raises(DeviceError, match=r"limits.deflection is 0.4 rad.*hard\.mcap"):
        running.client.do("hard")
    recording = load_recording(running.out / "hard.mcap")
    [fault] = [event for event in recording.events if event["kind"] == "fault"]
    assert (recording.outcome, fault["cause"]) == ("fault", "deflection")
    assert recording["deflection"][-2] <= 0.4 < recording["deflection"][-1] == fault["value"]
    assert recording["torque_command"][-1] == 0


def test_saturation_and_spikes_are_flags_and_not_faults(benches):
    limits = {"motor_torque": 0.01, "temperature": 80, "continuous_motor_torque": 0.01}
    running = benches.with_recorder(limits=limits, **HOLDING).arm()
    start = running.simulator.state()["tick"]
    for tick in range(start, start + 30_000, 500):
        running.simulator.inject("temperature", value=300, at=tick, ticks=1)
        running.simulator.inject("measured_torque", value=50, at=tick + 100, ticks=1)
    with pytest.warns(UserWarning, match=r"its limit is 0\.01"):
        recording = load_recording(
            running.client.do("hard", force=True, **LONG_STEP | {"duration": 2})
        )
    flags = recording["flags"]
    assert np.count_nonzero(flags & Flag.SATURATED) == 2000
    spikes = (recording["temperature"] > 80) | (recording["torque_measured"] > 1)
    assert spikes.sum() >= 8
    assert np.array_equal(flags & Flag.OUTLIER != 0, spikes)
    assert recording["torque_applied"].max() <= 0.01


def test_silence_with_the_port_still_there_is_a_fault(benches):
    running = benches.in_process(lockstep=False, device=FORGIVING, **HOLDING).arm()
    running.client.set_point(0.02, "motor_torque", lease=5)
    wait_for(lambda: running.simulator.state()["torque"])
    stalled_at = running.simulator.inject("stall")["tick"]
    fault = running.fault()
    assert (fault["cause"], fault["limit"]) == ("silence", 2)
    wait_for(lambda: not running.simulator.state()["enabled"])
    running.simulator.inject("mend")
    running.until(lambda status: status["connected"])
    assert np.flatnonzero(running.simulator.true_torque())[-1] < stalled_at + 250 + 2


def test_stop_does_not_claim_what_the_device_has_not_confirmed(benches, monkeypatch):
    monkeypatch.setattr("seadaq.daemon.clients.control_server.STOP_TIMEOUT", 0)
    running = benches.in_process(**HOLDING).arm("held")
    os.kill(running.simulator.pid, signal.SIGSTOP)
    try:
        with pytest.raises(DeviceError, match="not confirmed"):
            running.client.stop(now=True)
    finally:
        os.kill(running.simulator.pid, signal.SIGCONT)
    running.client.stop()
    assert not running.simulator.state()["enabled"]


def test_a_second_reader_is_a_fault(benches):
    """It waits in a read, as a serial monitor does, so the daemon soon finds its bytes gone."""
    long_watchdog = FORGIVING | {"watchdog": 2.0}
    encoders = {place: {"wraps_at": 2**32} for place in ("motor", "load")}
    running = benches.in_process(
        lockstep=False, device=long_watchdog, encoders=encoders, **HOLDING
    ).arm()
    second_reader = os.open(running.simulator.port, os.O_RDONLY | os.O_NOCTTY)
    monitor = benches.own(subprocess.Popen(["cat"], stdin=second_reader, stdout=subprocess.DEVNULL))
    os.close(second_reader)
    assert running.fault()["cause"] == "second_reader"
    monitor.kill()
    wait_for(lambda: not running.simulator.state()["enabled"])


def write_to_the_device(running, message, **fields):
    port = os.open(running.simulator.port, os.O_WRONLY | os.O_NOCTTY)
    try:
        os.write(port, wire.encode(message, **fields))
    finally:
        os.close(port)
    # A pty takes one writer at a time, so it may have refused the answer that lockstep waits for.
    running.simulator.inject("unanswered", ticks=1)


def test_a_device_that_never_enables_the_motor_is_a_fault(benches):
    running = benches.in_process(**HOLDING)
    running.client.zero()
    running.simulator.inject("drop", direction="to_device")
    with pytest.raises(DeviceError, match="did not enable"):
        running.client.arm("held")
    assert running.fault()["cause"] == "not_enabled"
    assert not running.simulator.true_torque().any()


def test_a_device_that_turns_its_motor_off_unasked_is_a_fault(benches):
    running = benches.in_process(**HOLDING).arm("held")
    write_to_the_device(running, "DISARM", tick=0)
    assert running.fault()["cause"] == "dropped_out"
    running.pass_ticks(20)
    assert not running.simulator.true_torque()[-10:].any()


def test_a_command_that_is_invalid_is_a_fault(benches):
    running = benches.in_process(device={"delay_ticks": 31, "watchdog": 1.0}, **HOLDING).arm()
    # The host's answers are now 25 ticks old, so the device accepts a newer one from any writer.
    running.simulator.inject("delay", direction="to_host", by=25)

    def is_refused():
        tick = running.simulator.state()["tick"] - 1
        write_to_the_device(running, "COMMAND", tick=tick, delay=1, value=float("nan"))
        return running.client.status()["fault"]

    assert wait_for(is_refused)["cause"] == "bad_command"
    assert not running.simulator.state()["enabled"]


def test_sixty_lost_milliseconds_in_a_swing_are_a_gap_and_no_false_torque(benches):
    running = benches.in_process(joint="knee", sim={"fixture": "locked"}).arm()
    start = running.simulator.state()["tick"]
    for tick in range(start, start + 30_000, 730):
        running.simulator.inject("drop", direction="to_host", at=tick, ticks=60)
    with pytest.raises(DeviceError, match="turns may be miscounted"):
        running.client.do(
            "swing", **SWING | {"fixture": "locked", "amplitude": 0.1, "frequency": 5}
        )
    status = running.client.status()
    assert (status["fault"]["cause"], status["zeroed"]) == ("gap", False)
    running.pass_ticks(80)
    assert running.simulator.state()["torque"] == 0


def test_a_motor_encoder_that_slips_ends_the_hold(benches):
    running = benches.in_process(joint="small").arm()
    start = running.simulator.state()["tick"]
    for tick in range(start + 2500, start + 9000, 40):
        running.simulator.inject("encoder_jump", place="motor", counts=-20, at=tick)
    with pytest.raises(DeviceError, match="spring, load cell and motor torque disagree"):
        running.client.do("hold")
    assert running.fault()["cause"] == "spring_mismatch"
    assert 10 * running.simulator.true_torque()[start + 2500 :].mean() < 0.3


def test_a_board_that_delivers_614_of_its_1000_samples_is_a_fault(benches, cli):
    running = benches.simulated(lockstep=False, device=FORGIVING)
    running.simulator.inject("clock", value=0.614)
    done = cli("run", running.bench_path, "--do=sweep", "--yes", "--out", running.out)
    assert done.status == 1
    assert re.search(r"clock is -3\d\.\d+ % off the host's", done.err)
    assert not (running.out / "calibration.toml").exists()
    assert not running.simulator.state()["enabled"]


def test_a_reboot_that_shifts_an_encoder_by_a_turn_needs_a_new_zero(benches):
    running = benches.in_process(encoders={"motor": {"wraps_at": 2**32}}, **HOLDING).arm()
    tick = running.simulator.state()["tick"] + 100
    running.simulator.inject("reboot", at=tick)
    running.simulator.inject("encoder_jump", place="motor", counts=16384, at=tick)
    assert running.fault()["cause"] in ("reboot", "motor_encoder_jump")
    running.until(lambda status: status["connected"])
    running.client.reset()
    with pytest.raises(DaemonError, match="no zero"):
        running.client.arm()
    assert abs(running.arm().client.status()["signals"]["deflection"]) < 1e-3
