import io
import os
import select
import signal
import subprocess
import threading
import tty

import pytest

from seadaq._cext.plant import Decoder, DeviceCore
from tests.support import wire
from tests.support.daemons import FORGIVING, wait_for

QUICK = {"rate": 250}
WALL_CLOCK = FORGIVING | QUICK


def by_check(outcome):
    """The last finding of each check."""
    return {finding["check"]: finding for finding in outcome.json["findings"]}


def test_without_a_bench_file_only_the_pc_is_examined(cli):
    outcome = cli("doctor", "--json")
    assert outcome.status == 0
    assert list(by_check(outcome)) == ["real_time", "device"]
    assert isinstance(outcome.json["ports"], list)


def test_a_correct_simulated_bench_passes(cli, benches):
    outcome = cli("doctor", benches.write(device=QUICK), "--sim", "--lockstep", "--json")
    passed = {check for check, finding in by_check(outcome).items() if finding["status"] == "ok"}
    assert outcome.status == 0
    assert passed >= {"device", "rate", "watchdog", "motor_encoder", "load_encoder", "gear_ratio"}
    assert outcome.json["gear_ratio"] == pytest.approx(10, rel=0.01)


def test_a_reversed_encoder_and_a_wrong_ratio_are_found_together(cli, benches, monkeypatch):
    running = benches.simulated(device=QUICK, sim={"gear_ratio": 8})
    running.simulator.inject("reversed_encoder", place="load")
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    outcome = cli("doctor", running.bench_path)
    assert (outcome.status, "Stand clear" in outcome.err) == (1, True)
    assert "fix: set encoders.load.sign = -1" in outcome.out
    assert "near 8" in outcome.out or "near 7.9" in outcome.out
    assert not running.simulator.state()["enabled"]


@pytest.mark.parametrize("answer", ["", "\n", "n\n"])
def test_no_torque_flows_without_confirmation(cli, benches, monkeypatch, answer):
    running = benches.simulated(device=QUICK)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    findings = by_check(cli("doctor", running.bench_path, "--json"))
    assert (findings["watchdog"]["status"], findings["nudge"]["status"]) == ("ok", "skipped")
    assert not running.simulator.true_torque().any()


def test_a_pressed_emergency_stop_is_named_and_nothing_moves(cli, benches):
    running = benches.simulated(device=QUICK)
    running.simulator.inject("emergency_stop")
    outcome = cli("doctor", running.bench_path, "--yes", "--json")
    assert (outcome.status, by_check(outcome)["nudge"]["status"]) == (1, "skipped")
    assert "emergency stop" in by_check(outcome)["enable"]["message"]
    assert not running.simulator.true_torque().any()


def test_a_slow_link_is_measured_and_told_the_delay_that_it_needs(cli, benches):
    running = benches.simulated(
        lockstep=False, device=WALL_CLOCK | {"delay_ticks": 1, "watchdog": 0.2}
    )
    running.simulator.inject("delay", direction="to_host", by=3)
    outcome = cli("doctor", running.bench_path, "--yes", "--json")
    assert outcome.json["round_trip"] > 2 / 250
    assert outcome.json["max_rate"] < 125
    assert outcome.status == 1
    assert "device.rate" in by_check(outcome)["device"]["fix"]
    assert not running.simulator.true_torque().any()


@pytest.fixture
def board_without_a_watchdog():
    """The port of a board that feeds its own watchdog, as a careless firmware might."""
    master, slave = os.openpty()
    tty.setraw(slave)
    os.set_blocking(master, False)
    core = DeviceCore(boot_id=1, features=["motor"], max_rate=1000, max_command=1.0)
    ending = threading.Event()

    def serve():
        decoder, tick = Decoder(), 0
        while not ending.wait(0.005):
            core.tick((0, 0))
            tick = max([tick, *(each for _, each in decoder.skim(bytes(core.sent)))])
            core.receive(b"\0" + wire.encode("COMMAND", tick=tick, delay=1, value=0.0))
            if select.select([master], [], [], 0)[0]:
                core.receive(os.read(master, 4096))
            os.write(master, core.sent)
            core.sent.clear()

    thread = threading.Thread(target=serve)
    thread.start()
    yield os.ttyname(slave)
    ending.set()
    thread.join()
    os.close(master)
    os.close(slave)


def test_a_watchdog_that_never_expires_is_a_problem(cli, benches, board_without_a_watchdog):
    bench = benches.write(device=WALL_CLOCK | {"watchdog": 0.15})
    findings = by_check(cli("doctor", bench, "--port", board_without_a_watchdog, "--yes", "--json"))
    assert (findings["watchdog"]["status"], findings["nudge"]["status"]) == ("problem", "skipped")
    assert "still on" in findings["watchdog"]["message"]


def test_a_signal_during_the_nudge_cuts_the_torque(benches):
    running = benches.simulated(sim={"motor_friction": 0.1})
    doctor = benches.spawn("doctor", running.bench_path, "--yes", stderr=subprocess.PIPE)
    wait_for(lambda: running.simulator.state()["torque"])
    doctor.send_signal(signal.SIGTERM)
    assert b"Traceback" not in doctor.communicate()[1]
    assert doctor.returncode == 130
    wait_for(lambda: not running.simulator.state()["enabled"])


def test_a_missing_port_is_a_problem_with_its_fix(cli, benches, tmp_path):
    outcome = cli("doctor", benches.write(device={"port": str(tmp_path / "absent")}), "--json")
    assert outcome.status == 1
    assert "plug the device in" in by_check(outcome)["port"]["fix"]
