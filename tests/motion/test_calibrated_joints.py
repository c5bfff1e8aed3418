"""A knee and an ankle with every flaw, after `calibrate`, judged by the simulator's true torque."""

import fcntl
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomlkit

from seadaq import load_bench, load_recording
from seadaq.bench.loading import DEMO_KNEE
from seadaq.files.waveform import read_waveform
from tests.motion.knee import (
    SINE,
    SWING,
    command_noise,
    random_impedance,
    scripted,
    switch_at_random,
    tracked,
    with_truth,
)
from tests.support.benches import EVERY_FLAW, bench_table
from tests.support.closed_loop import experiment, rms
from tests.support.daemons import SEADAQ, Running
from tests.support.tools import unavailable

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

EXAMPLES = Path(__file__).parents[2] / "examples"
GAIT = Path(__file__).parents[3] / "shared/benches/gait.csv"
_WITH_SPRINGS = {"sim": EVERY_FLAW, "torque_loop": None, "experiments": None}
_WITH_SPRINGS["controllers"] = {"zero": None}
TABLES = {
    "demo": tomllib.loads(DEMO_KNEE.read_text()),
    "with springs": bench_table("knee", **_WITH_SPRINGS),
    "ankle": tomllib.loads((EXAMPLES / "ankle.toml").read_text()),
}
KNEES = pytest.mark.parametrize("name", ["demo", "with springs"])


@pytest.fixture
def folder(name, tmp_path_factory, sockets):
    """Calibrated once, by whichever worker comes first."""
    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"calibrated {name}"
    with out.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (out / "bench.toml").exists():
            out.with_suffix(".toml").write_text(tomlkit.dumps(TABLES[name]))
            options = ["--sim", "--lockstep", f"--out={out}", f"--stream=ipc://{sockets}/s"]
            subprocess.run([*SEADAQ, "calibrate", out.with_suffix(".toml"), *options], check=True)
    return out


@pytest.fixture
def joint(folder):
    truth = load_bench(folder.with_suffix(".toml"))
    return scripted(load_bench(folder / "bench.toml"), "torque", truth)


@pytest.fixture
def daemon(folder, benches, sockets, tmp_path):
    stream, control = f"ipc://{sockets}/stream", f"ipc://{sockets}/bench.sock"
    running = Running(None, folder / "bench.toml", tmp_path / "out", stream, control)
    return benches.launch(running, "--sim", "--lockstep", f"--stream={stream}")


@KNEES
def test_30_nm_are_tracked_while_the_knee_swings(joint):
    joint.plant.set_fixture("moved", **SWING)
    joint.run(1)
    rows, error = tracked(joint, experiment(**SINE | {"duration": 12}))
    print(f"error {rms(error):.3f} Nm, noise {command_noise(rows, joint.bench):.3f}")
    assert rms(error) < 0.6
    assert command_noise(rows, joint.bench) < 0.05


@pytest.mark.parametrize("name", ["ankle"])
@pytest.mark.parametrize("swing", [0.0, 0.25])
def test_the_ankle_follows_a_gait(joint, swing):
    if not GAIT.exists():
        unavailable(f"{GAIT} is absent")
    gait = experiment("file", file="", excite="output_torque", fixture="moved", repeat=8)
    table = read_waveform(GAIT, gait, joint.rate, "Nm")[0]
    joint.plant.set_fixture("moved", swing, 1 / 1.1)
    error = tracked(joint, gait, table)[1]
    print(f"error {rms(error) / table.max():.4f} of the peak")
    assert rms(error) < 0.025 * table.max()


@KNEES
@pytest.mark.parametrize("fixture", ["locked", "moved"])
def test_90_percent_of_a_new_impedance_is_there_within_60_ms(joint, fixture):
    joint.plant.set_fixture(fixture, **SWING)
    slowest = 0
    for step in (10, -20, 30, -10, 40, -30, 20, -40):
        joint.stepper.set_impedance(10, 1, 0, lease=1)
        before = joint.run(0.73)[-1]
        joint.stepper.set_impedance(100, 3, before["load_angle"] + step / 100, lease=1)
        rows, torque = with_truth(joint, 100)
        assert rows["impedance_stiffness"][0] == 100
        jump = rows["torque_request"][:5].mean() - before["torque_request"]
        left = (rows["torque_request"] - torque) / jump
        assert (left < 0.1).any()
        slowest = max(slowest, np.argmax(left < 0.1))
    print(f"slowest {slowest} ms")
    assert slowest <= 60


@KNEES
@pytest.mark.parametrize("fixture", ["free", "moved"])
def test_10_000_random_switches_give_no_fault_and_no_growing_swing(joint, fixture):
    joint.plant.set_fixture(fixture, **SWING)
    largest = switch_at_random(joint, 10_000, rest=0.2)
    assert joint.fault is None
    assert largest[-2000:].mean() < 1.1 * largest[:2000].mean()
    random = np.random.default_rng(1)
    for _ in range(100 * (fixture == "free")):
        joint.stepper.set_impedance(*random_impedance(random, 0.2), lease=5)
        first, *_, last = map(np.ptp, np.array_split(joint.run(4)["load_angle"], 4))
        assert last < max(first / 2, 0.1)  # friction and an integral hunt within this
    assert joint.fault is None


@pytest.mark.parametrize("name", ["with springs"])
def test_a_spring_in_python_is_the_built_in_one_and_sees_every_tick(daemon):
    client, seen = daemon.arm("torque").client, set()

    def stance(row):
        seen.add(row["tick"])
        return -99.4 * row["load_angle"] - 3.18 * row["load_velocity"]

    keys = {"kind": "hold", "duration": 6, "motion": {"amplitude": 0.3, "frequency": 0.9}}
    ours = load_recording(client.do("law", law=stance, **keys))
    theirs = load_recording(client.do("built_in", controller="stance", **keys))
    assert seen >= set(ours["tick"])
    slopes = []
    for recording in ours, theirs:
        rows = recording.rows[1000:]
        motion = np.column_stack([rows["load_angle"], rows["load_velocity"], np.ones(len(rows))])
        stiffness, damping, _ = np.linalg.lstsq(motion, rows["load_cell"])[0]
        slopes.append(stiffness + 2j * np.pi * 0.9 * damping)
    print(f"difference {abs(slopes[0] / slopes[1] - 1):.4f}")
    assert slopes[0] == pytest.approx(slopes[1], rel=0.03)


def run_example(script, cli):
    done = subprocess.run([sys.executable, EXAMPLES / script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    path = done.stdout.strip()
    return load_recording(path), json.loads(cli("cycles", path, "--json").out)


@pytest.mark.parametrize("name", ["demo"])
def test_the_knee_example_passes_its_four_states_in_every_stride(daemon, cli):
    recording, cycles = run_example("knee_state_machine.py", cli)
    stiffness = recording["impedance_stiffness"][1400 : 1400 * 14]
    assert np.count_nonzero(np.diff(stiffness)) == 4 * 13
    assert cycles["mean"]["duration"] == pytest.approx(1.4, rel=1e-3)


@pytest.mark.parametrize("name", ["ankle"])
def test_the_ankle_example_follows_its_stride(daemon, cli):
    cycles = run_example("ankle_gait.py", cli)[1]
    assert cycles["count"] == 14
    assert cycles["rms_error"] < 0.025 * cycles["peak_request"]
