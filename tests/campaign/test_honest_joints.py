"""No false refusals: realistic joints whose bench file is 30% off get their calibration."""

import copy
import tomllib

import numpy as np
import pytest
import tomlkit
from scipy.signal import lsim

from seadaq.analysis.calibration.equations import fit_equations
from seadaq.bench.loading import BUILT_IN_BENCH
from seadaq.bench.validation import validate_bench
from seadaq.campaign.results import analyse_recordings
from seadaq.files.bench import load_bench
from tests.support.benches import bench_table, example_table, make_bench
from tests.support.recordings import make_rows, write_with
from tests.support.simulated_runs import play

FULL_SIZE = ("knee", "ankle", "high_ratio", "ball_screw", "tendon")
JOINTS = {
    **{name: bench_table(name) for name in FULL_SIZE},
    "built-in": tomllib.loads(BUILT_IN_BENCH.read_text()),
} | {kind: example_table("seadaq", kind) for kind in ("fsea", "rfsea", "tfsea", "general")}
QUICK_JOINTS = ("knee", "ball_screw", "tendon")
GUESSED = ("stiffness", "motor_inertia", "load_inertia")


def described(joint, factor, **sim):
    """The joint's bench file, with its guesses at `factor` times the truth."""
    table = copy.deepcopy(joint)
    for key in GUESSED:
        table["actuator"][key] = factor * table["sim"].setdefault(key, table["actuator"][key])
    table["sim"] |= sim
    return table


def calibrated(table, folder):
    bench = validate_bench(table, "the joint")
    names = [name for name in ("sweep", "plateaus") if name in bench.experiments]
    return analyse_recordings(
        write_with(folder / f"{name}.mcap", play(bench, name), bench, name, table=table)
        for name in names
    )


@pytest.mark.parametrize(
    ("name", "factor", "seed"),
    [
        pytest.param(name, *case, marks=[] if name in QUICK_JOINTS and first else pytest.mark.long)
        for name in JOINTS
        for first, case in ((True, (1.3, 0)), (False, (0.7, 2)))
    ],
)
def test_a_valid_run_gets_its_calibration(tmp_path, name, factor, seed):
    table = described(JOINTS[name], factor, seed=seed)
    results, truth = calibrated(table, tmp_path), table["sim"]
    found, efficiency = results.calibration.actuator, results.calibration.efficiency
    assert results.findings.left_out == {}
    assert found["stiffness"] == pytest.approx(truth["stiffness"], rel=0.01)
    true, fitted = (
        np.polynomial.polynomial.polyval(efficiency.range, [0, *coefficients])
        for coefficients in (truth["efficiency"], efficiency.coefficients)
    )
    assert fitted == pytest.approx(true, rel=0.03)
    for key in ("motor_inertia", "load_inertia") if "sweep" in table["experiments"] else ():
        assert found[key] == pytest.approx(truth[key], rel=0.01)


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.long) for n in (0, 2, 3))])
def test_a_cautious_staircase_calibrates_a_step_to_20_nm(tmp_path, seed):
    table = bench_table("ankle")
    table["sim"]["seed"] = seed
    table["experiments"]["plateaus"] = JOINTS["fsea"]["experiments"]["plateaus"]
    (tmp_path / "calibration.toml").write_text(calibrated(table, tmp_path).calibration.to_toml())

    step = {"kind": "step", "fixture": "locked", "controller": "zero", "excite": "output_torque"}
    table["experiments"]["step"] = step | {"amplitude": 20, "duration": 2}
    table["sim"]["load_cell_noise"] = 0.0  # so that it reads the true torque
    (tmp_path / "bench.toml").write_text(tomlkit.dumps({"calibration": "calibration.toml"} | table))
    true_torque = play(load_bench(tmp_path / "bench.toml"), "step")["load_cell"][-500:]
    print(f"{true_torque.min():.2f} to {true_torque.max():.2f} Nm")
    assert true_torque == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize("joint", ["knee", "ankle", "high_ratio"])
@pytest.mark.parametrize("factor", [1, 1.03])
def test_backlash_neither_hides_nor_fakes_a_wrong_gear_ratio(joint, factor):
    ratio = factor * JOINTS[joint]["actuator"]["gear_ratio"]
    bench = validate_bench(described(JOINTS[joint], 1, gear_ratio=ratio), "the joint")
    shown = fit_equations(play(bench, "sweep"), bench, bench.experiments["sweep"]).ratio.value
    assert shown == pytest.approx(ratio, rel=0.01)


def test_gravity_on_the_load_is_not_taken_for_a_wrong_gear_ratio():
    motor, load, spring, weight, time = 4e-6 * 10**2, 6.5e-4, 4.8, 0.24, np.arange(6000) / 1000
    torque = 0.01 * np.sin(2 * np.pi * (time + 3 * time**2))
    dynamics = [
        [0, 1, 0, 0],
        [-spring / motor, -7, spring / motor, 0],
        [0, 0, 0, 1],
        [spring / load, 0, -(spring + weight) / load, -0.2],
    ]
    system = dynamics, [[0], [10 / motor], [0], [0]], np.eye(4)[::2], [[0], [0]]
    gear, arm = lsim(system, torque, time)[1].T
    signals = {"motor_angle": 10 * gear, "load_angle": arm, "deflection": gear - arm}
    bench, rows = make_bench(), make_rows(len(time), torque_applied=torque, **signals)
    shown = fit_equations(rows, bench, bench.experiments["sweep"]).ratio.value
    assert shown == pytest.approx(10, rel=0.003)
