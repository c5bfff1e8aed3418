"""The acceptance test on full-size joints, with realistic friction and backlash."""

import functools
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import tomlkit

from seadaq.analysis.calibration.acceptance import check_fit, check_spring
from seadaq.analysis.static.spring import fit_spring
from seadaq.bench.calibration import load_calibration
from seadaq.bench.validation import validate_bench
from seadaq.campaign.experiments import Outcome
from seadaq.campaign.results import analyse_recordings
from seadaq.cli.commands.bench.run import _report
from seadaq.errors import InputError
from seadaq.files.bench import read_bench_file
from tests.support.benches import bench_table
from tests.support.recordings import write_with
from tests.support.simulated_runs import play


@functools.cache
def played(table, name):
    return play(validate_bench(json.loads(table), "the joint"), name)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("seadaq.views.datasheet.page.render_datasheet", lambda *_: "")


@pytest.fixture
def run(tmp_path):
    """Records a joint, each time a day later, perhaps `under` the calibration of a folder."""
    days = iter(range(100))

    def record(joint, *names, folder="run", under=None, cell=1, **changes):
        table, paths = bench_table(joint, **changes), []
        named = {"calibration": f"{under}/calibration.toml"} if under else {}
        (tmp_path / "bench.toml").write_text(tomlkit.dumps(named | table))
        file = read_bench_file(tmp_path / "bench.toml")
        for name in names:
            rows, day = played(json.dumps(table), name).copy(), next(days)
            rows["load_cell"] *= cell
            setup = {"table": table, "day": day, "calibration_text": file.calibration_text}
            path = tmp_path / folder / f"{name}-{day}.mcap"
            paths.append(write_with(path, rows, file.bench, name, **setup))
        return paths

    return record


def staircase(amplitude):
    return {"plateaus": {"amplitude": amplitude, "levels": 4}}


@pytest.mark.parametrize(
    ("joint", "changes"),
    [
        ("knee", {"experiments": staircase(0.05)}),
        ("knee", {"experiments": staircase(0.07)}),
        ("ankle", {"experiments": staircase(0.03)}),
        ("tendon", {"encoders": {"motor": {"counts_per_turn": 900, "wraps_at": 900}}}),
    ],
)
def test_a_deflection_of_play_or_a_few_counts_gives_no_stiffness(run, joint, changes):
    results = analyse_recordings(run(joint, "plateaus", **changes))
    assert "stiffness" not in results.calibration.actuator
    assert "deflection is too small" in results.findings.left_out["spring"]


@pytest.mark.parametrize(
    ("cell", "config"), [(0.5, {}), (0.6, {}), (0.5, {"efficiency": {"coefficients": 0.88}})]
)
def test_a_load_cell_at_about_half_its_scale_calibrates_nothing(run, cell, config):
    results = analyse_recordings(run("ankle", "plateaus", cell=cell, **config))
    assert (results.calibration.actuator, results.calibration.efficiency) == ({}, None)
    assert "load_cell.scale" in results.findings.left_out["efficiency"]


def test_a_poor_gear_with_a_stiffness_guessed_30_percent_off_is_not_taken_for_a_wrong_scale(run):
    paths = run("ankle", "plateaus", sim={"efficiency": [0.55], "stiffness": 280})
    assert analyse_recordings(paths).calibration.efficiency.coefficients[0] == pytest.approx(
        0.55, rel=0.02
    )


@pytest.mark.parametrize(("joint", "amplitude"), [("high_ratio", 0.0045), ("ankle", 0.01)])
def test_a_motor_that_sticks_is_not_blamed_on_the_load_cell(run, joint, amplitude):
    results = analyse_recordings(run(joint, "plateaus", experiments=staircase(amplitude)))
    warnings = " ".join(results.warnings)
    assert results.failure
    assert "sticks in its friction" in warnings
    assert "load_cell.scale" not in warnings
    assert "coefficients" not in warnings


def test_an_implausible_calibration_is_refused_and_a_report_says_that_it_stands(run, cli, tmp_path):
    (path,) = run("ankle", "plateaus", cell=0.1)
    text = "[actuator]\nstiffness = 35.0\n[efficiency]\ncoefficients = [0.088]\n"
    path.with_name("calibration.toml").write_text(text)
    with pytest.raises(InputError, match=r"0\.088 times.*calibrate again.*coefficients"):
        run("ankle", under="run")
    run("ankle", under="run", efficiency={"coefficients": 0.1})
    result = cli("report", path.parent)
    assert (result.status, "calibration.toml is still in place" in result.err) == (1, True)


def finish(paths):
    """Ends a run as `run --do` does, and gives its folder's calibration."""
    _report(Outcome({path.stem: path for path in paths}, paths), paths[0].parent, as_json=True)
    return load_calibration(paths[0].with_name("calibration.toml"))[0]


@pytest.mark.long
def test_a_second_run_calibrates_from_the_whole_folder(run, tmp_path, capsys):
    first = finish(run("knee", "plateaus"))
    capsys.readouterr()
    both = finish(run("knee", "sweep"))
    assert json.loads(capsys.readouterr().out)["efficiency"] is None
    assert both.efficiency.coefficients[0] == pytest.approx(0.88, rel=0.01)
    assert both.actuator["stiffness"] == pytest.approx(330, rel=0.005)
    assert both.actuator["load_inertia"] == pytest.approx(0.15, rel=0.02)
    assert load_calibration(tmp_path / "run/calibration.old1.toml")[0] == first


@pytest.mark.parametrize(
    ("folder", "under"),
    [("run", None), pytest.param("run", "run", marks=pytest.mark.long), ("other", "run")],
)
def test_a_tiny_staircase_does_not_replace_a_wide_one(run, folder, under):
    finish(run("ankle", "plateaus"))
    new = finish(run("ankle", "plateaus", folder=folder, under=under, experiments=staircase(0.05)))
    assert new.efficiency.range == 1
    assert sum(new.efficiency.coefficients) == pytest.approx(0.88 - 0.04, rel=0.005)
    assert new.actuator["stiffness"] == pytest.approx(350, rel=0.002)


@pytest.mark.long
def test_a_tiny_staircase_that_disagrees_replaces_a_wide_one(run):
    finish(run("ankle", "plateaus"))
    worn = {"experiments": staircase(0.1), "sim": {"efficiency": [0.7]}}
    new = finish(run("ankle", "plateaus", under="run", **worn))
    assert new.efficiency.coefficients[0] == pytest.approx(0.7, rel=0.03)


def test_a_load_that_rattles_in_its_backlash_gets_its_model(run, monkeypatch):
    # Rattling is chaotic: the fit's error falls on either side of the limit of 35% by chance.
    monkeypatch.setattr(
        "seadaq.analysis.calibration.acceptance.check_fit",
        lambda found, equations: check_fit(replace(found, fit_error=0.54), equations),
    )
    heavy = {"load_inertia": 0.05}
    results = analyse_recordings(run("ankle", "sweep", actuator=heavy, sim=heavy))
    for key, truth in {"stiffness": 350, "motor_inertia": 3e-5, "load_inertia": 0.05}.items():
        assert results.calibration.actuator[key] == pytest.approx(truth / 0.88, rel=0.04)


@pytest.mark.long
def test_a_driver_that_limits_without_a_flag_does_not_mislead_the_fit(tmp_path):
    table = bench_table("ankle", sim={"load_inertia": 0.05})
    rows, bench = played(json.dumps(table), "sweep").copy(), validate_bench(table, "the joint")
    speed = abs(rows["motor_velocity"])
    rows["torque_applied"] *= 1 + 2 * (speed > 0.5 * speed.max())
    found = analyse_recordings([write_with(tmp_path / "s.mcap", rows, bench, "sweep")]).calibration
    for key, truth in {"stiffness": 350, "motor_inertia": 3e-5, "load_inertia": 0.05}.items():
        assert found.actuator[key] == pytest.approx(truth / 0.88, rel=0.02)


SWAPPED = {"sim": {"stiffness": 396}}


@pytest.mark.long
def test_a_sweep_under_the_calibration_of_another_spring_is_left_out(run):
    finish(run("knee", "plateaus", "sweep"))
    swapped = analyse_recordings(run("knee", "sweep", folder="b", under="run", **SWAPPED))
    assert swapped.failure
    assert "has changed" in swapped.findings.left_out["parameters"]


@pytest.mark.long
def test_a_sweep_under_its_own_calibration_keeps_the_inertias(run):
    finish(run("ankle", "plateaus", "sweep"))
    again = finish(run("ankle", "sweep", folder="b", under="run", sim={"seed": 2}))
    assert again.actuator["motor_inertia"] == pytest.approx(3e-5, rel=0.02)


@pytest.mark.long
@pytest.mark.parametrize("folder", ["run", "b"])
def test_a_full_run_calibrates_a_new_spring_with_no_stale_warning(run, capsys, folder):
    finish(run("knee", "plateaus", "sweep"))
    new = finish(run("knee", "plateaus", "sweep", folder=folder, under="run", **SWAPPED))
    assert new.actuator["stiffness"] == pytest.approx(396, rel=0.005)
    assert new.actuator["load_inertia"] == pytest.approx(0.15, rel=0.02)
    assert "was measured as" not in "".join(capsys.readouterr())


@pytest.mark.long
@pytest.mark.parametrize("stiffness", [420, 500])
def test_a_sweep_is_not_merged_with_another_springs_staircase(run, stiffness):
    old = run("ankle", "sweep")
    new = run("ankle", "plateaus", folder="b", sim={"stiffness": stiffness})
    assert analyse_recordings(old + new).calibration.recordings == [new[0].name]


@pytest.mark.long
def test_a_gear_ratio_that_is_further_off_than_an_encoder_errs_calibrates_nothing(run):
    paths = run("ankle", "sweep", actuator={"gear_ratio": 48}, sim={"gear_ratio": 50})
    results = analyse_recordings(paths)
    assert results.failure
    (shown,) = re.findall(r"gear ratio of ([\d.]+),", results.warnings[-1])
    assert float(shown) == pytest.approx(50, rel=0.002)


@pytest.mark.long
def test_a_gear_ratio_under_1_percent_off_is_named_beside_the_encoder(run):
    paths = run("ankle", "sweep", actuator={"gear_ratio": 49.6}, sim={"gear_ratio": 50})
    (shown,) = re.findall(
        r"gear ratio of ([\d.]+) would", " ".join(analyse_recordings(paths).warnings)
    )
    assert float(shown) == pytest.approx(50, rel=0.002)


@pytest.mark.long
def test_a_calibration_with_no_sweep_of_its_own_still_detects_a_swapped_spring(run):
    finish(run("knee", "plateaus"))
    assert analyse_recordings(run("knee", "sweep", folder="b", under="run", **SWAPPED)).failure


def test_play_between_a_few_resting_points_gives_no_stiffness():
    rng = np.random.default_rng(0)
    deflection = np.repeat([0.0018, 0.0035, 0.0022, -0.0048], [4500, 10_500, 1500, 7500])
    torque = 330 * (deflection - np.clip(deflection, -0.002, 0.002))
    noisy = (rng.normal(deflection, 2e-4), rng.normal(torque, 0.1))
    fit = fit_spring(*noisy)
    assert fit.stiffness < 0.7 * 330
    assert "deflection is too small" in check_spring(fit)
