"""What must stay out of a calibration."""

import functools
import json
import shutil

import numpy as np
import pytest

from seadaq.bench.calibration import load_calibration
from seadaq.bench.signals import Flag
from seadaq.campaign.experiments import Outcome
from seadaq.campaign.results import analyse_recordings, write_results
from seadaq.campaign.self_tuning import tune_from
from seadaq.cli.commands.bench.run import _report
from seadaq.errors import AnalysisError, InputError
from seadaq.files.bench import load_bench
from tests.support.benches import bench_table, make_bench, write_bench
from tests.support.closed_loop import Joint
from tests.support.recordings import write_with
from tests.support.simulated_runs import play

GAIN, STIFFNESS = 0.85, 4.8
QUICK = {
    "actuator": {"stiffness_source": "nominal"},
    "sim": {"stiffness": STIFFNESS, "efficiency": GAIN, "motor_friction": 2e-4},
    "experiments": {
        "plateaus": {"hold": 0.8, "ramp": 0.25, "levels": 4},
        "sweep": {"duration": 3, "band": [4, 60]},
        "press": {"duration": 1},
        "stretch": {"kind": "staircase", "controller": "soft", "excite": "rest_angle"}
        | {"amplitude": 0.2, "levels": 2, "hold": 0.5},
    },
}
NO_LOAD_CELL = {"load_cell": lambda rows: np.nan}


def quick(**changes):
    return QUICK | {name: QUICK.get(name, {}) | table for name, table in changes.items()}


@functools.cache
def played(name, sim):
    return play(make_bench(**quick(sim=dict(sim))), name)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """Drawing takes longer than all else here, and other tests cover it."""
    monkeypatch.setattr("seadaq.views.datasheet.page.render_datasheet", lambda *_: "")


@pytest.fixture
def run(tmp_path):
    """Records a joint that differs by `sim`, under a bench file that differs by `config`."""

    def record(*names, folder="run", sim=(), config=(), signals=(), **options):
        changes, paths = quick(**dict(config)), []
        for name in names:
            rows = played(name, tuple(dict(sim).items())).copy()
            for signal, change in dict(signals).items():
                rows[signal] = change(rows)
            path, table = tmp_path / folder / f"{name}.mcap", bench_table(**changes)
            paths.append(
                write_with(path, rows, make_bench(**changes), name, table=table, **options)
            )
        return paths

    return record


def warned(results, words):
    return any(words in warning for warning in results.warnings)


def test_a_nominal_stiffness_gives_no_efficiency(run, cli):
    guess = {"actuator": {"stiffness": 1.6}}
    paths = run("plateaus", "sweep", config=guess, signals=NO_LOAD_CELL)
    results = analyse_recordings(paths)
    actuator = results.calibration.actuator
    assert (results.calibration.efficiency, actuator["torque_reference"]) == (None, "commanded")
    assert actuator["stiffness"] == pytest.approx(STIFFNESS / GAIN, rel=0.003)
    assert warned(results, "nominal stiffness of 1.6")
    found = cli("identify", *paths, "--json").json["parameters"]["stiffness"]["value"]
    assert found == pytest.approx(STIFFNESS / GAIN, rel=0.003)


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_load_cell_with_the_wrong_scale_gives_neither_efficiency_nor_stiffness(run, factor):
    scaled = {"load_cell": lambda rows: factor * rows["load_cell"]}
    results = analyse_recordings(run("plateaus", "sweep", signals=scaled))
    actuator = results.calibration.actuator
    assert (results.calibration.efficiency, actuator["stiffness_source"]) == (None, "identified")
    assert actuator["stiffness"] == pytest.approx(STIFFNESS / GAIN, rel=0.003)
    assert results.as_json()["left_out"].keys() == {"efficiency", "spring"}
    assert warned(results, "load_cell.scale")
    assert "efficiency" not in results.summary()


def test_a_low_gain_enters_where_the_bench_file_expects_it(run):
    expecting = {"efficiency": {"coefficients": 0.2}}
    results = analyse_recordings(run("plateaus", sim={"efficiency": 0.15}, config=expecting))
    assert results.calibration.efficiency.coefficients[0] == pytest.approx(0.15, rel=0.01)


def test_a_load_cell_that_contradicts_a_measured_stiffness_calibrates_nothing(run):
    config = {"actuator": {"stiffness": 3.2, "stiffness_source": "measured"}}
    results = analyse_recordings(run("plateaus", "sweep", config=config))
    assert (results.calibration.actuator, results.calibration.efficiency) == ({}, None)
    assert warned(results, "gives 3.2 as measured")


def test_rows_that_the_driver_limited_give_neither_model_nor_efficiency(run):
    def limited(rows):
        return rows["flags"] | (np.arange(len(rows)) % 10 == 0) * Flag.DRIVER_LIMITED

    results = analyse_recordings(run("plateaus", "sweep", signals={"flags": limited}))
    assert results.calibration.efficiency is None
    assert "motor_damping" not in results.calibration.actuator
    assert results.calibration.actuator["stiffness"] == pytest.approx(STIFFNESS, rel=0.003)
    assert warned(results, "supply's voltage or the driver's own limits")
    assert "resonance" not in results.summary()


def test_a_torque_that_clips_calibrates_nothing(run):
    noise = np.random.default_rng(0)  # the sensor itself is within its range
    clipped = {
        "load_cell": lambda rows: noise.normal(np.clip(rows["load_cell"], -0.7, 0.7), 1e-3),
        "deflection": lambda rows: np.clip(rows["deflection"], -0.7 / STIFFNESS, 0.7 / STIFFNESS),
    }
    results = analyse_recordings(run("plateaus", signals=clipped))
    assert (results.calibration.actuator, results.calibration.efficiency) == ({}, None)


def test_a_load_cell_at_the_end_of_its_range_calibrates_only_as_far_as_it_reads(run):
    clipped = {"load_cell": lambda rows: np.clip(rows["load_cell"], -0.7, 0.7)}
    results = analyse_recordings(run("plateaus", signals=clipped))
    assert results.calibration.actuator["stiffness"] == pytest.approx(STIFFNESS, rel=0.001)
    assert results.calibration.efficiency.coefficients[0] == pytest.approx(GAIN, rel=0.003)
    assert results.calibration.efficiency.range < 0.7 / 10 / 0.8
    assert warned(results, "is clipped at -0.7 and 0.7 in rows")


def test_a_sweep_that_the_model_does_not_explain_is_left_out(run):
    def shaken(rows):
        return rows["load_angle"] + 0.02 * np.sin(2 * np.pi * 9 * rows["time"])

    results = analyse_recordings(run("sweep", signals={"load_angle": shaken}))
    assert results.calibration.actuator == {}
    assert "unexplained" in results.as_json()["left_out"]["identification"]


def test_backlash_is_not_counted_as_torque_without_a_load_cell(run):
    measured = {"actuator": {"stiffness_source": "measured"}}
    paths = run("plateaus", sim={"backlash": 0.05}, config=measured, signals=NO_LOAD_CELL)
    results = analyse_recordings(paths)
    assert results.calibration.efficiency is None
    assert warned(results, "is backlash")


def test_a_little_backlash_is_taken_out_of_the_springs_torque(run):
    measured = {"actuator": {"stiffness_source": "measured"}}
    sim = {"backlash": 0.008, "efficiency": (0.8, 0, -8)}
    results = analyse_recordings(run("plateaus", sim=sim, config=measured, signals=NO_LOAD_CELL))
    assert results.calibration.efficiency.coefficients[0] == pytest.approx(0.8, rel=0.005)


def test_a_gear_ratio_that_the_angles_contradict_calibrates_nothing(run, cli):
    paths = run("plateaus", "sweep", sim={"gear_ratio": 10.5})
    results = analyse_recordings(paths)
    assert (results.calibration.actuator, results.calibration.efficiency) == ({}, None)
    assert warned(results, "a gear ratio of 10.5, but the bench file has 10.")
    assert cli("identify", paths[1]).status == 1


def test_experiments_that_calibrate_nothing_end_with_status_1_and_no_file(run, cli, capsys):
    (path,) = run("sweep", sim={"motor_friction": 0.02})
    result = cli("report", path.parent, "--json")
    assert (result.status, result.json["calibration"]) == (1, None)
    with pytest.raises(SystemExit) as ending:
        _report(Outcome({"sweep": path}, [path]), path.parent, as_json=True)
    assert ending.value.code == 1
    assert "nothing from sweep" in json.loads(capsys.readouterr().out)["error"]
    assert not (path.parent / "calibration.toml").exists()


def test_experiments_that_are_not_meant_to_calibrate_are_no_failure(run, cli):
    (path,) = run("press")
    assert cli("report", path.parent).status == 0
    assert not (path.parent / "calibration.toml").exists()


def test_nothing_is_tuned_by_experiments_that_calibrated_nothing(run):
    with pytest.raises(AnalysisError, match="was not tuned"):
        tune_from(run("sweep", sim={"motor_friction": 0.02}), make_bench(**QUICK))


@pytest.mark.long
def test_tuning_applies_only_what_was_accepted(run):
    bench = make_bench(**QUICK)
    tenfold = {"load_cell": lambda rows: 10 * rows["load_cell"]}
    staircase, sweep = run("plateaus", "sweep", signals=tenfold)
    _, tables = tune_from([staircase, sweep], bench)
    assert "efficiency" not in tables
    assert tables["actuator"]["stiffness"] == pytest.approx(STIFFNESS / GAIN, rel=0.003)


BOTH, NEW = ("plateaus", "sweep"), {"stiffness": 7.2, "efficiency": 0.7}


@pytest.mark.parametrize(
    ("older", "newer", "stiffness"),
    [
        (BOTH, BOTH, 7.2),
        pytest.param(BOTH, ["sweep"], 7.2 / 0.7, marks=pytest.mark.long),
        (["plateaus"], ["sweep"], 7.2 / 0.7),
        pytest.param(["sweep"], ["plateaus"], 7.2, marks=pytest.mark.long),
    ],
)
def test_the_older_of_two_actuators_is_left_out(run, cli, tmp_path, older, newer, stiffness):
    run(*older, folder="a")
    run(*newer, folder="b", sim=NEW, day=1)
    result = cli("report", tmp_path / "a", tmp_path / "b")
    calibration, _ = load_calibration(tmp_path / "b/calibration.toml")
    assert calibration.actuator["stiffness"] == pytest.approx(stiffness, rel=0.005)
    gain = calibration.efficiency and calibration.efficiency.coefficients[0]
    assert gain == (pytest.approx(0.7, rel=0.005) if "plateaus" in newer else None)
    assert "disagrees with" in result.err
    assert not (tmp_path / "a/calibration.toml").exists()


def test_a_staircase_and_a_sweep_that_disagree_in_one_folder_calibrate_nothing(run):
    results = analyse_recordings([*run("plateaus"), *run("sweep", sim=NEW, day=1)])
    assert (results.calibration.actuator, results.calibration.efficiency) == ({}, None)


@pytest.mark.parametrize("seed", [1, 2, 8])
def test_a_sweep_in_which_the_motor_sticks_gives_the_true_friction(run, seed):
    # These seeds first lead the fit to a local minimum, 25% below or 5% above the truth.
    results = analyse_recordings(run("sweep", sim={"seed": seed}))
    friction = results.findings.identification.parameters["motor_friction"]
    assert friction.value == pytest.approx(QUICK["sim"]["motor_friction"] / GAIN, rel=0.01)
    assert results.warnings == []


@pytest.mark.long
def test_two_runs_of_one_actuator_are_pooled(run):
    paths = [*run(*BOTH, folder="a"), *run(*BOTH, folder="b", sim={"seed": 1}, day=1)]
    results = analyse_recordings(paths)
    assert (len(results.recordings), results.warnings) == (4, [])
    assert results.calibration.actuator["load_inertia"] == pytest.approx(6.5e-4, rel=0.003)


def test_a_run_that_tuned_itself_to_a_new_spring_keeps_its_staircase(tmp_path):
    table, paths = bench_table(**QUICK), []
    for day, (name, calibrated) in enumerate({"plateaus": 3.0, "press": STIFFNESS}.items()):
        bench = make_bench(**quick(actuator={"stiffness": calibrated} | MEASURED))
        text = '[actuator]\nstiffness = 3.0\nstiffness_source = "measured"'
        options = {"table": table, "day": day, "calibration_text": text}
        paths.append(
            write_with(tmp_path / f"{name}.mcap", played(name, ()), bench, name, **options)
        )
    stiffness = analyse_recordings(paths).calibration.actuator["stiffness"]
    assert stiffness == pytest.approx(STIFFNESS, rel=0.003)


def test_a_run_with_another_load_cell_scale_is_left_out(run):
    older = run("plateaus", folder="a", config={"load_cell": {"scale": 1.02e-6}})
    newer = run("plateaus", folder="b", config={"load_cell": {"scale": 1e-6}}, day=1)
    assert [each.path for each in analyse_recordings(older + newer).recordings.values()] == newer


@pytest.mark.parametrize(("command", "name"), [("efficiency", "plateaus"), ("identify", "sweep")])
def test_a_command_does_not_pool_files_that_disagree(run, cli, command, name):
    result = cli(command, *run(name, folder="a"), *run(name, folder="b", sim=NEW, day=1))
    assert (result.status, "disagrees with" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("command", "name", "key"),
    [
        ("report", "plateaus", "efficiency"),
        ("efficiency", "plateaus", "std"),
        ("identify", "sweep", "parameters"),
    ],
)
def test_each_row_counts_once(run, cli, tmp_path, command, name, key):
    (path,) = run(name)
    alone = cli(command, path, "--json").json[key]
    damaged, recovered = path.with_name("damaged.mcap"), path.with_name("recovered.mcap")
    damaged.write_bytes(path.read_bytes()[:-40])
    assert cli("recover", damaged, "--to", recovered).status == 0
    other_path = tmp_path / "run/../run" / path.name
    assert cli(command, path, damaged, recovered, other_path, "--json").json[key] == alone


def test_a_copy_of_a_table_counts_once(cli, tmp_path):
    (tmp_path / "a.csv").write_text("u,y\n1,0.81\n2,1.58\n3,2.42\n4,3.19\n5,4.02\n")
    shutil.copy(tmp_path / "a.csv", tmp_path / "b.csv")
    columns = ("--command", "u", "--measured", "y", "--json")
    assert cli("efficiency", *tmp_path.glob("*.csv"), *columns).json["holds"] == 5


@pytest.mark.parametrize(
    ("name", "key", "command"),
    [
        ("stretch", "controllers.soft.elements.pull.stiffness", None),
        ("press", "torque_loop", "step"),
        ("plateaus", "actuator.stiffness", "efficiency"),
        ("sweep", "limits.motor_torque", "identify"),
    ],
)
def test_a_set_during_an_experiment_gives_no_result(run, cli, name, key, command):
    paths = run(name, sets={key: 2.0})
    results = analyse_recordings(paths)
    assert (results.summary(), results.measured) == ("", False)
    assert warned(results, f"{key} was set during the experiment")
    assert command is None or cli(command, *paths).status == 1


def test_a_set_that_does_not_touch_the_experiment_costs_nothing(run):
    sets = {"controllers.other.elements.k.stiffness": 2.0, "limits.deflection": 0.3}
    rendering = analyse_recordings(run("stretch", sets=sets)).findings.renderings["stretch"]
    assert rendering.rendered == pytest.approx(GAIN * 1.0, rel=0.02)


def test_a_report_on_part_of_a_folder_leaves_its_calibration_alone(run, cli, tmp_path):
    _, sweep = run(*BOTH)
    cli("report", sweep.parent)
    result = cli("report", sweep)
    assert (result.status, "left as it is" in result.err) == (0, True)
    bench = load_bench(
        write_bench(tmp_path / "b.toml", **QUICK, calibration="run/calibration.toml")
    )
    joint = Joint(bench, "locked", "soft")
    rows = joint.play("step", fixture="locked", excite="rest_angle", amplitude=0.2, duration=1)
    held = rows[(rows["flags"] & Flag.PLAYING) > 0][-300:]
    assert held["load_cell"].mean() == pytest.approx(1.0 * 0.2, rel=0.02)


MEASURED = {"stiffness_source": "measured"}
WIRED = {"load_cell": {"scale": 1e-6}, "device": {"torque_constant": 0.03}}


@pytest.fixture(scope="module")
def analysed():
    """Results by their inputs, since many tests edit the bench file of the same calibration."""
    return {}


@pytest.fixture
def edited(run, analysed, tmp_path):
    """Calibrates, edits the bench file and loads it."""

    def load(edits, names=("plateaus",), config=WIRED, signals=()):
        if (key := repr((names, config, signals))) not in analysed:
            analysed[key] = analyse_recordings(run(*names, config=config, signals=signals))
        write_results(analysed[key], tmp_path)
        changes = quick(**config)
        changes |= {name: keys and changes.get(name, {}) | keys for name, keys in edits.items()}
        return load_bench(
            write_bench(tmp_path / "b.toml", **changes, calibration="calibration.toml")
        )

    return load


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"actuator": {"stiffness": 9.6} | MEASURED}, r"4.8 \(nominal\) and is now 9.6 \(measured"),
        ({"actuator": {"stiffness": 9.6}}, "actuator.stiffness was 4.8"),
        ({"encoders": {"load": {"counts_per_turn": 8192}}}, "counts_per_turn was 16384"),
        ({"encoders": {"motor": {"sign": -1}}}, "encoders.motor.sign was 1 and is now -1"),
        ({"encoders": {"load": None, "spring": {"counts_per_turn": 16384}}}, "encoders.load"),
        ({"device": {"torque_constant": 0.04}}, "torque_constant was 0.03"),
        ({"device": {"torque_sign": -1}}, "torque_sign"),
        ({"device": {"driver": "moteus"}}, "driver"),
        ({"load_cell": {"scale": 1.1e-6}}, "load_cell.scale"),
    ],
    ids=str,
)
def test_a_calibration_is_refused_once_its_basis_has_changed(edited, edits, words):
    with pytest.raises(InputError, match=f"{words}.*calibrate again"):
        edited(edits)


def test_harmless_edits_keep_the_calibration(edited):
    guessed = WIRED | {"actuator": {"stiffness": 6.0}}
    edits = {
        "actuator": {"stiffness": 4.8, "motor_inertia": 9e-6, "load_damping": 0.1} | MEASURED,
        "device": {"port": "elsewhere", "rate": 500, "watchdog": 0.1},
        "limits": {"motor_torque": 0.5},
        "experiments": {"press": None},
        "efficiency": {"coefficients": 0.5, "apply": "estimate"},
        "load_cell": None,
    }
    bench = edited(edits, config=guessed)
    assert bench.efficiency.coefficients[0] == pytest.approx(GAIN, rel=0.003)


@pytest.mark.parametrize("edit", [{"stiffness": 4.9}, {"stiffness_source": "nominal"}], ids=str)
def test_an_efficiency_from_the_spring_depends_on_its_measured_stiffness(edited, edit):
    with pytest.raises(InputError, match=r"stiffness was 4.8 \(measured\)"):
        edited({"actuator": edit}, config={"actuator": MEASURED}, signals=NO_LOAD_CELL)


def test_a_stiffness_that_is_measured_later_scales_a_sweeps_values(edited):
    guessed = {"actuator": {"stiffness": 1.6}}
    bench = edited({"actuator": {"stiffness": 4.8} | MEASURED}, ["sweep"], guessed)
    assert bench.actuator.load_inertia == pytest.approx(6.5e-4, rel=0.003)


def test_a_sweeps_values_depend_on_the_efficiency_that_scaled_them(edited):
    with pytest.raises(InputError, match=r"efficiency.coefficients was \[0.85\]"):
        edited(
            {"efficiency": {"coefficients": 0.6}}, ["sweep"], {"efficiency": {"coefficients": 0.85}}
        )


def test_a_gear_ratio_is_checked_as_precisely_as_the_sweep_measures_it(run):
    assert analyse_recordings(run("sweep", folder="a", sim={"gear_ratio": 10.3})).failure
    # An ordinary encoder errs by as much over this travel, so both causes are named.
    either = analyse_recordings(run("sweep", folder="c", sim={"gear_ratio": 10.09}))
    assert warned(either, "A gear ratio of 10.09 would look the same")
    near = analyse_recordings(run("sweep", folder="b", sim={"gear_ratio": 10.015})).calibration
    margin = 1.96 * near.uncertainty["stiffness"]
    assert near.actuator["stiffness"] == pytest.approx(STIFFNESS / GAIN, abs=margin)


def test_a_sweep_joins_its_folders_staircase_and_then_detects_a_swapped_spring(run, tmp_path):
    for name in BOTH:
        (path,) = run(name)
        _report(Outcome({name: path}, [path]), path.parent, as_json=True)
    calibration, text = load_calibration(path.with_name("calibration.toml"))
    assert calibration.efficiency.coefficients[0] == pytest.approx(GAIN, rel=0.003)
    assert calibration.actuator["load_inertia"] == pytest.approx(6.5e-4, rel=0.003)
    file = write_bench(tmp_path / "b.toml", **QUICK, calibration="run/calibration.toml")
    rows, options = played("sweep", (("stiffness", 1.1 * STIFFNESS),)), {"calibration_text": text}
    swapped = write_with(
        tmp_path / "b.mcap", rows, load_bench(file), "sweep", table=bench_table(**QUICK), **options
    )
    assert analyse_recordings([swapped]).failure
