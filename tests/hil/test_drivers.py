"""What holds for every driver, judged by its emulator's own record."""

import math
import os

import numpy as np
import pytest

from seadaq.sim.actuator import SimulatedActuator
from tests.support.benches import CUBIC
from tests.support.daemons import wait_for
from tests.support.drivers import (
    DRIVERS,
    HELD_TORQUE,
    RATE,
    WATCHDOG,
    Rows,
    daemon_on,
    driver_bench,
    emulate,
    hold_torque,
    is_held,
    side_by_side,
    swing_error,
    wait_until_limp,
)

every_driver = side_by_side(DRIVERS)

HIDDEN = {"motor_inertia": 1.6e-5, "load_inertia": 2.6e-3, "motor_damping": 4e-4}
NOMINAL = {"motor_inertia": 2e-5, "load_inertia": 2e-3}
# A busy machine can hold up a pty for over 0.1 s, in which the motor makes most of a turn. With
# encoders that wrap at each turn, the count of turns is then unknown, and the run cannot go on.
MANY_TURNS = {"wraps_at": 64 * 16384}
RESONANCE = math.sqrt(4.8 * (1 / (10**2 * 1.6e-5) + 1 / 2.6e-3)) / math.tau
HALF_SENT = {
    "seadaq": b"\x07\x04\x12",
    "moteus": b"can send 8001 01000A0D22CDCCCC3D",
    "odrive": b"c 0 0.1",
}


@every_driver
def test_a_chirp_and_a_staircase_recover_the_hidden_truth(benches, driver):
    changes = driver_bench(
        driver,
        device={"delay_ticks": 2, "watchdog": 1.0},
        actuator=NOMINAL,
        encoders={"motor": MANY_TURNS, "load": MANY_TURNS},
        sim={**HIDDEN, "load_damping": 0.04, "efficiency": CUBIC},
    )
    changes["experiments"] = {
        "press": None,
        "sweep": {"band": [3, 25], "duration": 2.5, "amplitude": 0.03},
        "plateaus": {"levels": 2, "hold": 0.4, "ramp": 0.25},
    }
    result = benches.characterise("plateaus", "sweep", lockstep=driver == "seadaq", **changes)

    resonance_error = result["identification"]["resonance_hz"] / RESONANCE - 1
    commands = np.linspace(-0.1, 0.1, 41)
    found, true = (
        np.polynomial.polynomial.polyval(commands, [0, *coefficients])
        for coefficients in (result["efficiency"]["coefficients"], CUBIC)
    )
    efficiency_error = np.abs(found - true).max() / true.max()
    print(f"{driver}: resonance {resonance_error:+.3%}, efficiency {efficiency_error:.3%}")
    assert abs(resonance_error) < 0.01
    assert efficiency_error < 0.02
    if driver != "seadaq":
        rows = result["recordings"]["sweep"].rows
        past_deadline = rows["time"] - rows["tick"] / RATE
        assert np.ptp(past_deadline) > 1e-5, "a row has the time of its reading, not of its tick"
        assert 0 < np.median(past_deadline) < 1 / RATE, "deadlines are absolute, so nothing drifts"


@every_driver
def test_killing_the_daemon_ends_the_torque_and_the_next_starts_from_zero(benches, driver):
    running = hold_torque(benches.launch(emulate(benches, driver), "--recorder", "none"))
    running.process.kill()
    running.process.wait()
    running.process = None
    killed = running.simulator.state()["tick"]
    wait_until_limp(running)
    commanded = is_held(running.simulator.true_torque())
    # Twice, for the last command's way to an emulator that was kept waiting.
    assert commanded[killed:].sum() <= 2 * WATCHDOG * RATE

    # The driver still remembers the last torque, and has half of a larger one.
    port = os.open(running.simulator.port, os.O_WRONLY | os.O_NOCTTY)
    os.write(port, HALF_SENT[driver])
    os.close(port)
    restarted = running.simulator.state()["tick"]
    with daemon_on(benches, running):
        running.pass_ticks(5)
        running.client.reset()
        running.arm()
        state = running.simulator.state()
    assert state["enabled"]
    assert not any(state.get("enabled_with", ()))
    assert np.abs(running.simulator.true_torque()[restarted:]).max() < 1e-4


@every_driver
def test_unplugged_the_watchdog_ends_the_torque_and_nothing_rearms(benches, driver):
    with daemon_on(benches, emulate(benches, driver)) as running:
        hold_torque(running).simulator.inject("unplug")
        assert running.fault()["cause"] == "unplugged"
        wait_until_limp(running)
        running.simulator.inject("mend")
        status = running.until(lambda status: status["connected"])
        running.pass_ticks(10)
        assert (status["state"], status["zeroed"]) == ("fault", False)
        assert not running.simulator.state()["enabled"]


@every_driver
def test_a_bad_or_late_reply_is_never_a_sample_and_wraps_leave_no_mark(benches, driver):
    amplitude, frequency = 0.03, 2
    running = emulate(benches, driver, sim={"wire": "uart"}, device={"watchdog": 2.0})
    inject = running.simulator.inject
    # The load swings across its encoder's wrap, and the motor across its own.
    starts = SimulatedActuator(running.simulator.bench).counts()
    for place, start, to in zip(("motor", "load"), starts, (100, 16380), strict=True):
        inject("encoder_jump", place=place, counts=to - start)
    moved = inject("fixture", fixture="moved", amplitude=amplitude, frequency=frequency)
    wait_for(lambda: running.simulator.state()["time"] > moved["time"] + 0.5 / frequency)

    with daemon_on(benches, running), Rows(running) as stream:
        troubles = {"corrupt": {"share": 0.02}, "duplicate": {}, "split": {}, "drop": {}}
        # Later than a polled link waits, so that each reply would pass for the next request's.
        troubles["delay"] = {"by": 8}
        for kind, details in troubles.items():
            inject(kind, direction="to_host", ticks=20, **details)
            running.pass_ticks(28)
        rows = stream.over(1.5)
        status = running.client.status()

    error, found = swing_error(rows, "load_angle", frequency)
    assert found == pytest.approx(amplitude, rel=0.05)
    # What the load moves in two ticks; a stale reply would be five or more out.
    assert error.max() < 2 / RATE * amplitude * math.tau * frequency
    assert np.ptp(rows["deflection"]) < 0.02
    assert status["bad_frames"] > 0
    assert rows["lost"].sum() >= 15
    assert np.array_equal(np.diff(rows["tick"]), rows["lost"][1:] + 1)
    assert (np.diff(rows["time"]) > 0).all()
    assert status["fault"] is None


@every_driver
def test_a_stale_set_point_and_a_reboot_each_end_the_torque(benches, driver):
    with daemon_on(benches, emulate(benches, driver, device={"torque_sign": -1})) as running:
        running.arm().client.set_point(HELD_TORQUE, "motor_torque", lease=0.05)
        running.until(lambda status: status["state"] == "disarmed")
        assert not running.simulator.state()["enabled"]

        hold_torque(running).simulator.inject("reboot")
        assert running.fault()["cause"] == "reboot"
        assert not running.until(lambda status: status["connected"])["zeroed"]
        wait_until_limp(running)
