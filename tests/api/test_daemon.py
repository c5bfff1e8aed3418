"""`start_daemon`, notes, and the pytest fixture as a user's own test suite sees it."""

import os
import subprocess
import sys

import pytest

import seadaq
from tests.support.daemons import FORGIVING, has_ended, wait_for

USERS_TESTS = """
import seadaq

def test_free(seadaq_daemon):
    joint = seadaq_daemon.client
    joint.zero()
    joint.arm()
    path = joint.do("probe", kind="sine", amplitude=0.005, frequency=4, duration=0.5)
    assert seadaq.load_recording(path)["motor_angle"].std() > 0.01
    print("ran at", seadaq_daemon.bench.device.rate)

def test_locked(seadaq_daemon):
    joint = seadaq_daemon.client
    joint.zero()
    joint.arm()
    run = seadaq.load_recording(joint.do("press", duration=0.5))
    assert abs(run["load_angle"]).max() < 0.001
"""


def users_pytest(folder, *options):
    (folder / "test_joint.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-s", "-rs", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_script_records_with_notes_and_the_daemon_ends_with_the_block(benches, cli, tmp_path):
    bench = benches.write(experiments={"press": {"duration": 0.2}})
    with seadaq.start_daemon(bench, sim=True, lockstep=True, out=tmp_path / "runs") as daemon:
        daemon.client.zero()
        daemon.client.arm()
        first = daemon.client.do("press", note="=first")
        second = cli("do", "press", "--note", "<b>", "--control", daemon.control).out.strip()
        assert daemon.simulated
    assert [seadaq.load_recording(path).note for path in (first, second)] == ["=first", "<b>"]
    assert has_ended(daemon.pid)


@pytest.mark.long
def test_a_run_takes_a_note(benches, cli, tmp_path):
    bench = benches.write(experiments={"press": {"duration": 0.5}})
    cli("run", bench, "--sim", "--lockstep", "--do=press", "--note=oiled", "--out", tmp_path)
    assert seadaq.load_recording(tmp_path / "press.mcap").note == "oiled"


@pytest.mark.long
def test_a_daemon_that_cannot_start_gives_its_cause(benches, tmp_path):
    with pytest.raises(seadaq.DeviceError, match="absent"):
        seadaq.start_daemon(benches.write(), port=tmp_path / "absent", out=tmp_path)
    with pytest.raises(seadaq.InputError, match="needs sim=True"):
        seadaq.start_daemon()


@pytest.mark.long
def test_the_daemon_stops_the_motor_and_ends_when_its_script_is_killed(benches, tmp_path):
    running = benches.simulated()
    script = (
        "import os, sys, seadaq\n"
        "daemon = seadaq.start_daemon(sys.argv[1], out=sys.argv[2])\n"
        "daemon.client.zero(); daemon.client.arm(); print(daemon.pid, flush=True)\n"
        "os.kill(os.getpid(), 9)"
    )
    command = [sys.executable, "-c", script, running.bench_path, tmp_path]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": os.environ["XDG_RUNTIME_DIR"]}
    )
    wait_for(lambda: has_ended(int(done.stdout)))
    assert not running.simulator.state()["enabled"]


@pytest.mark.long
def test_one_suite_serves_the_simulator_and_a_bench(benches, tmp_path):
    simulated = users_pytest(tmp_path, "-o", f"seadaq_bench={benches.write()}")
    assert ("2 passed" in simulated.stdout, "ran at 1000" in simulated.stdout) == (True, True)
    # To the fixture, a simulator on a pty is any other device: it sets no fixture there.
    running = benches.simulated(lockstep=False, device=FORGIVING)
    on_bench = users_pytest(tmp_path, "--hardware", running.bench_path.name)
    assert ("1 passed, 1 skipped" in on_bench.stdout, "ran at 250" in on_bench.stdout) == (
        True,
        True,
    )
    assert "add --hardware-load locked" in on_bench.stdout
    assert running.simulator.true_torque().max() == pytest.approx(0.005, rel=0.05)
    assert not running.simulator.state()["enabled"]
    assert "in parallel" in users_pytest(tmp_path, "--hardware", "any.toml", "-n2").stderr
