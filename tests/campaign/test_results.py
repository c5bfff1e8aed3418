import tomllib

import numpy as np
import pytest

from seadaq.analysis.calibration import measure
from seadaq.campaign.results import analyse_recordings, write_results
from seadaq.files.bench import load_bench, read_bench_file
from tests.support.benches import CUBIC, make_bench, write_bench
from tests.support.recordings import write_recording, write_with
from tests.support.simulated_runs import play, record

TRUTH = {"stiffness": 4.8, "motor_inertia": 4e-6, "load_inertia": 6.5e-4, "motor_damping": 2.9e-5}
GUESSED = {
    "actuator": {key: 1.2 * value for key, value in TRUTH.items()}
    | {"stiffness_source": "nominal"},
    "sim": TRUTH | {"efficiency": CUBIC, "motor_friction": 2e-4},
    "experiments": {
        "plateaus": {"hold": 0.8, "ramp": 0.25},
        "sweep": {"duration": 5, "band": [2, 80]},
        "press": {"duration": 1},
    },
}


@pytest.fixture(scope="module")
def played():
    bench = make_bench(**GUESSED)
    return {name: play(bench, name) for name in bench.experiments}


@pytest.fixture
def recorded(played, tmp_path):
    """Writes the named recordings, with a signal replaced or with another bench."""

    def write(*names, bench=None, **signals):
        for name in names:
            rows = played[name].copy()
            for signal, change in signals.items():
                rows[signal] = change(rows[signal])
            yield write_recording(
                tmp_path / f"{name}.mcap", rows, bench or make_bench(**GUESSED), name
            )

    return lambda *names, **changes: list(write(*names, **changes))


def test_the_calibration_finds_the_truth_and_makes_a_virtual_spring_physical(
    cli, recorded, tmp_path
):
    recorded("plateaus", "sweep", "press")
    result = cli("report", tmp_path)
    assert (result.status, result.err) == (0, "")
    assert "the simulator" in result.out
    lines = dict(line.split(maxsplit=1) for line in result.out.splitlines())
    assert float(lines["resonance"].split()[0]) == pytest.approx(22.158927, rel=1e-3)
    assert float(lines["efficiency"].split()[0]) == pytest.approx(0.85, rel=0.003)

    file = write_bench(tmp_path / "bench.toml", **GUESSED, calibration="calibration.toml")
    assert read_bench_file(file).calibration_is_simulated
    bench = load_bench(file)
    found = bench.actuator.model_dump()
    assert {key: found[key] for key in TRUTH} == pytest.approx(TRUTH, rel=0.003)
    assert (found["stiffness_source"], found["torque_reference"]) == ("measured", "delivered")
    assert bench.efficiency.range == 0.1
    assert play(bench, "press")["load_cell"][-300:].mean() == pytest.approx(1.0 * 0.2, rel=0.015)


def test_without_a_staircase_the_values_contain_the_efficiency(recorded):
    calibration = analyse_recordings(recorded("sweep")).calibration
    assert calibration.efficiency is None
    assert calibration.actuator["torque_reference"] == "commanded"
    assert calibration.actuator["stiffness_source"] == "identified"
    assert calibration.actuator["stiffness"] == pytest.approx(4.8 / 0.85, rel=0.003)


@pytest.mark.parametrize("names", [["sweep"], ["plateaus", "sweep"]])
def test_a_stiffness_that_the_bench_file_calls_measured_stands(recorded, names):
    config = {"actuator": {"stiffness": 5.2, "stiffness_source": "measured"}}
    results = analyse_recordings(recorded(*names, bench=make_bench(**GUESSED | config)))
    actuator = results.calibration.actuator
    assert (actuator["stiffness"], actuator["stiffness_source"]) == (5.2, "measured")
    assert actuator["load_inertia"] == pytest.approx(6.5e-4 * 5.2 / 4.8, rel=0.003)
    assert "measured as 5.2" in " ".join(results.warnings)


def test_a_new_calibration_keeps_what_only_the_earlier_one_measured(recorded, played, tmp_path):
    write_results(analyse_recordings(recorded("plateaus")), tmp_path)
    file = read_bench_file(
        write_bench(tmp_path / "b.toml", **GUESSED, calibration="calibration.toml")
    )
    text = file.calibration_text
    sweep = write_with(
        tmp_path / "s.mcap", played["sweep"], file.bench, "sweep", calibration_text=text
    )
    calibration = analyse_recordings([sweep]).calibration
    assert calibration.efficiency.coefficients == tomllib.loads(text)["efficiency"]["coefficients"]
    assert calibration.actuator["stiffness"] == tomllib.loads(text)["actuator"]["stiffness"]
    assert calibration.actuator["motor_inertia"] == pytest.approx(4e-6, rel=0.003)
    assert calibration.recordings == ["plateaus.mcap", "s.mcap"]


def test_experiments_that_measure_nothing_spare_the_folders_calibration(recorded, tmp_path):
    (tmp_path / "calibration.toml").write_text("# mine")
    write_results(analyse_recordings(recorded("press")), tmp_path)
    assert (tmp_path / "calibration.toml").read_text() == "# mine"


def test_a_reversed_load_cell_costs_only_what_rests_on_it(recorded):
    results = analyse_recordings(recorded("plateaus", "sweep", load_cell=np.negative))
    assert [warning.split(":")[0] for warning in results.warnings] == [
        "no efficiency from plateaus",
        "no spring from plateaus",
    ]
    assert all("opposite sign" in warning for warning in results.warnings)
    assert results.calibration.efficiency is None
    assert "22.1" in results.summary()


def test_a_crash_in_one_analysis_costs_only_its_section(recorded, monkeypatch, tmp_path):
    monkeypatch.setattr(measure.SweepFitter, "identify", lambda *_, **__: 1 / 0)
    results = analyse_recordings(recorded("plateaus", "sweep"))
    assert "ZeroDivisionError" in results.warnings[0]
    assert "peak of sweep  22" in results.summary()
    assert results.calibration.efficiency.coefficients[0] == pytest.approx(0.85, rel=0.003)


def test_faulted_foreign_and_unreadable_files_are_named_and_calibrate_nothing(played, tmp_path):
    (tmp_path / "junk.mcap").write_text("no recording")
    other = make_bench(**GUESSED | {"actuator": {"gear_ratio": 50}})
    paths = [
        tmp_path / "junk.mcap",
        write_with(tmp_path / "other.mcap", played["plateaus"], other, "plateaus"),
        write_with(
            tmp_path / "hit.mcap", played["plateaus"], make_bench(), "plateaus", "fault", day=1
        ),
    ]
    results = analyse_recordings(paths)
    junk, foreign, faulted = results.warnings
    assert "junk.mcap" in junk
    assert foreign.startswith("other: its actuator")
    assert faulted.startswith("hit: it ended in a fault")
    assert not results.measured
    assert "Other recordings" in write_results(results, tmp_path)["report"].read_text()


def test_a_calibration_is_refused_by_another_actuator(cli, recorded, tmp_path):
    write_results(analyse_recordings(recorded("plateaus")), tmp_path)
    changes = {"actuator": {"gear_ratio": 50}, "calibration": "calibration.toml"}
    result = cli("check", write_bench(tmp_path / "bench.toml", **changes))
    assert (result.status, "gear_ratio = 10" in result.err) == (2, True)


def test_a_folder_without_recordings_is_refused(cli, tmp_path):
    result = cli("report", tmp_path)
    assert (result.status, "holds no recording" in result.err) == (2, True)


def test_a_linear_actuator_is_in_newtons_and_metres(tmp_path):
    bench = make_bench(
        actuator={"output": "linear", "gear_ratio": 1000, "stiffness": 48e3, "load_inertia": 6.5},
        encoders={"load": {"counts_per_turn": None, "counts_per_metre": 1e6, "wraps_at": 2**32}},
        limits={"deflection": 0.004, "travel": [-1, 1]},
        experiments=GUESSED["experiments"] | {"press": None},
        sim={"efficiency": 0.7, "motor_friction": 2e-4, "load_cell_noise": 0.2, "load_damping": 1},
    )
    results = analyse_recordings(record(tmp_path, bench))
    assert results.calibration.actuator["load_inertia"] == pytest.approx(6.5, rel=0.003)
    assert results.as_json()["spring"]["stiffness"] == pytest.approx(48e3, rel=0.003)
    page = write_results(results, tmp_path)["report"].read_text()
    assert all(f">{unit}<" in page for unit in ("N/m", "kg", "N·s/m", "kg·m²"))


def test_a_second_run_into_a_folder_keeps_the_first_ones_files(recorded, tmp_path):
    first = write_results(analyse_recordings(recorded("plateaus")), tmp_path)
    before = {kind: path.read_bytes() for kind, path in first.items()}
    second = analyse_recordings(recorded("sweep"))
    write_results(second, tmp_path)
    assert (tmp_path / "calibration.old1.toml").read_bytes() == before["calibration"]
    assert (tmp_path / "report.old1.html").read_bytes() == before["report"]
    assert any("kept as" in text and "calibration.old1.toml" in text for text in second.warnings)
    write_results(analyse_recordings([tmp_path / "sweep.mcap"]), tmp_path)
    assert not list(tmp_path.glob("*.old2.*"))
