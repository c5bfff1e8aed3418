"""`seadaq calibrate` as it is typed: its files, its parts, and going on after an interruption."""

import io
import json
import signal
import subprocess
import tomllib

import pytest
import tomlkit

from seadaq import load_bench, load_recording
from seadaq.bench.loading import DEMO_KNEE
from seadaq.loop.requests import LoopRequest
from tests.support.benches import merged
from tests.support.daemons import wait_for
from tests.support.simulated_runs import Run

pytestmark = pytest.mark.timeout(600)

KNEE = tomllib.loads(DEMO_KNEE.read_text())
KEYS = ("stiffness", "motor_inertia", "load_inertia")


def true_step(bench, torque):
    """Where the simulator's own torque settles, after a new start."""
    run = Run(bench, "torque", "locked")
    run.stepper.tick.submit(LoopRequest.set_point("output_torque", torque, 10))
    run.stepper.run_against(run.actuator, 1000)
    return run.actuator.plant.output_torque


@pytest.fixture
def simulated(sockets, tmp_path):
    return ["--sim", "--lockstep", f"--stream=ipc://{sockets}/stream", "--out", tmp_path / "out"]


def test_the_demo_gives_a_datasheet_and_a_loop_that_lands(cli, simulated, tmp_path):
    outcome, out = cli("calibrate", *simulated, "--json"), tmp_path / "out"
    assert outcome.status == 0, outcome.err
    found = outcome.json
    assert (found["verified"], found["relative"], found["left"]) == (True, False, [])
    assert [each["agrees"] for each in found["verification"]] == [True] * 5
    assert "step 2 of 5" in outcome.err
    assert "Predicted" in (out / "report.html").read_text()
    bench = load_bench(out / "bench.toml")
    for key in KEYS:
        assert getattr(bench.actuator, key) == pytest.approx(KNEE["sim"][key], rel=0.01)
    for torque in (20, -20):
        assert true_step(bench, torque) == pytest.approx(torque, rel=0.02)
    assert bench.experiments["step"] == load_recording(out / "step.mcap").experiment


@pytest.mark.long
def test_parts_add_up_and_say_when_they_are_relative(cli, simulated, tmp_path):
    path, out = tmp_path / "knee.toml", tmp_path / "out"
    path.write_text(text := tomlkit.dumps(merged(KNEE, {"sim": {"load_cell": False}})))
    locked = cli("calibrate", path, *simulated, "--fixture=locked")
    assert (locked.status, "--fixture free" in locked.out) == (0, True), locked.err
    free = cli("calibrate", path, *simulated, "--fixture=free")
    assert all(text in free.out for text in ("relative", "not yet verified"))
    relative = load_bench(out / "bench.toml").actuator
    assert relative.torque_reference == "commanded"
    assert relative.load_inertia == pytest.approx(0.15 / 0.88, rel=0.04)

    kept = (out / "sweep.mcap").read_bytes()
    weighed = cli("calibrate", path, *simulated, "--weights", "--json").json
    assert (weighed["verified"], weighed["relative"]) == (True, False)
    assert (out / "sweep.mcap").read_bytes() == kept
    bench = load_bench(out / "bench.toml")
    for key in KEYS:
        assert getattr(bench.actuator, key) == pytest.approx(KNEE["sim"][key], rel=0.03)
    assert true_step(bench, 20) == pytest.approx(20, rel=0.02)
    assert path.read_text() == text

    assert cli("report", out, "--out", tmp_path / "again").status == 0
    again = tomllib.loads((tmp_path / "again/calibration.toml").read_text())["actuator"]
    assert again["stiffness"] == pytest.approx(bench.actuator.stiffness, rel=1e-3)


@pytest.mark.long
def test_it_goes_on_after_ctrl_c_and_after_a_fault(cli, benches, monkeypatch):
    running = benches.simulated(joint="ankle", sim={"load_damping": 0.1})
    simulator, out = running.simulator, running.out
    arguments = "calibrate", running.bench_path, "--yes", "--out", out, "--json"

    def interrupted_at(trial, interrupt, *options):
        process = benches.spawn(*arguments, *options, stdout=subprocess.PIPE)
        wait_for((out / "trials" / trial).exists)
        interrupt(process)
        error = json.loads(process.communicate()[0])["error"]
        assert (process.returncode, simulator.state()["enabled"]) == (1, False)
        return error

    assert "again" in interrupted_at("sweep.mcap", lambda each: each.send_signal(signal.SIGINT))
    traverse = (out / "traverse.mcap").read_bytes()
    for trial in out.glob("trials/*"):
        trial.unlink()
    assert "fault" in interrupted_at("sweep.mcap", lambda _: simulator.inject("emergency_stop"))
    simulator.inject("mend")
    assert "--reset" in cli(*arguments).json["error"]

    class Operator(io.StringIO):
        def readline(self):
            simulator.inject("fixture", fixture="locked")
            return "y\n"

    monkeypatch.setattr("sys.stdin", Operator())
    outcome = cli(*arguments, "--reset")
    assert outcome.status == 0, outcome.err
    assert outcome.err.count("Go on?") == 1
    assert (out / "traverse.mcap").read_bytes() == traverse
    assert outcome.json["calibration"]["actuator"]["stiffness"] == pytest.approx(350, rel=0.01)
