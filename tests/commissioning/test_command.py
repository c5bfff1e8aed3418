"""`seadaq calibrate` as it is typed: its files, its parts, and going on after an interruption."""

import io
import json
import signal
import subprocess
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
import tomlkit

from seadaq import Simulator, load_bench, load_recording
from seadaq.bench.loading import DEMO_KNEE
from seadaq.bench.template import bench_template
from seadaq.bench.validation import validate_bench
from seadaq.daemon.daemon import Daemon
from seadaq.files.bench import read_bench_file
from seadaq.loop.requests import LoopRequest
from seadaq.session import Session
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
    # The same joint after the staircase, which must have left no set in the spring.
    assert found["step"]["step"]["static_error"] == pytest.approx(0, abs=0.02)
    assert bench.experiments["step"] == load_recording(out / "step.mcap").experiment
    assert [bench.experiments[name].controller for name in ("unpowered", "backdrive")] == [
        None,
        "torque",
    ]


@pytest.mark.long
def test_parts_add_up_and_say_when_they_are_relative(cli, simulated, tmp_path):
    path, out = tmp_path / "knee.toml", tmp_path / "out"
    path.write_text(text := tomlkit.dumps(merged(KNEE, {"sim": {"load_cell": False}})))
    locked = cli("calibrate", path, *simulated, "--fixture=locked")
    assert (locked.status, "with the load free" in locked.out) == (0, True), locked.err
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
            """The load is turned by half of its travel before it is clamped."""
            tick = simulator.inject("fixture", fixture="moved", amplitude=0.3, frequency=2)["tick"]
            simulator.inject("fixture", fixture="locked", at=tick + 375)
            return "y\n"

    monkeypatch.setattr("sys.stdin", Operator())
    outcome = cli(*arguments, "--reset")
    assert outcome.status == 0, outcome.err
    assert outcome.err.count("Go on?") == 1
    assert (out / "traverse.mcap").read_bytes() == traverse
    assert abs(simulator.state()["load_angle"]) > 0.25
    assert np.ptp(load_recording(out / "locked_sweep.mcap")["deflection"]) > 0.1
    assert outcome.json["calibration"]["actuator"]["stiffness"] == pytest.approx(350, rel=0.01)


@pytest.mark.long
@pytest.mark.parametrize("has_load_cell", [True, False])
def test_a_new_user_lands_20_nm_on_a_knee_that_stays_powered(
    cli, benches, has_load_cell, monkeypatch
):
    """The file is that of `init`, and the spring keeps whatever set the calibration leaves."""
    hidden = {
        "stiffness": 290,
        "motor_inertia": 2.1e-4,
        "load_inertia": 0.21,
        "gravity_torque": 6.5,
    }
    hidden |= {"efficiency": [0.83, 0, -0.004], "motor_friction": 0.06, "backlash": 0.007}
    hidden |= {"hysteresis": 3.5, "asymmetry": 0.04, "load_cell": has_load_cell}
    known = {"actuator": {"gear_ratio": 36}, "limits": {"motor_torque": 4.0}}
    truth = merged(KNEE, known | {"sim": hidden})
    with Simulator(validate_bench(truth, "the knee")) as simulator:
        own = {key: truth[key] for key in ("actuator", "limits")}
        own["device"] = {"port": str(simulator.port)}
        own["endpoints"] = tomllib.loads((path := benches.write()).read_text())["endpoints"]
        path.write_text(tomlkit.dumps(merged(tomllib.loads(bench_template("seadaq", "fsea")), own)))
        out = path.with_suffix("")

        def answers():
            if not has_load_cell:
                yield "400 mm\n"
                for mass in (3.0, 6.0, 0.0):
                    simulator.inject("weight", mass=mass, arm=0.4)
                    yield f"{mass}\n"
            simulator.inject("fixture", fixture="locked")
            yield "y\n"

        monkeypatch.setattr("sys.stdin", SimpleNamespace(readline=answers().__next__, isatty=bool))
        outcome = cli(
            "calibrate", path, "--yes", "--out", out, *["--weights"] * (not has_load_cell)
        )
        assert outcome.status == 0, outcome.err
        assert ("spring's own torque" in outcome.out) != has_load_cell
        with Daemon(read_bench_file(out / "bench.toml"), records=False, scripted=True) as daemon:
            session = Session(daemon, yes=True)
            for torque in (20.0, -20.0):
                # The element keeps its torque after the experiment, where time then stops.
                session.set(
                    {"controllers.torque.elements.push": {"kind": "torque", "torque": torque}}
                )
                hold = session.bench.experiments["step"].model_copy(update={"amplitude": 0.0})
                session.run(hold, stay_armed=True)
                landed = simulator.state()["output_torque"]
                session.disarm()
                print(f"{torque:g} Nm lands at {landed:.2f}")
                assert landed == pytest.approx(torque, rel=0.02)


def test_the_results_never_replace_the_users_own_file(cli, tmp_path):
    (path := tmp_path / "bench.toml").write_text(DEMO_KNEE.read_text())
    outcome = cli("calibrate", path, "--sim", "--out", tmp_path)
    assert (outcome.status, [*tmp_path.iterdir()]) == (2, [path])
