"""Each figure is the same from its command, the datasheet, `compare` and Python."""

import csv
import math
import tomllib

import numpy as np
import pytest
from bs4 import BeautifulSoup

import seadaq
from seadaq.analysis.calibration.rescaling import recalibrated
from seadaq.analysis.control_runs import step_response_of_run
from tests.api.recorded import flawed_knee, record
from tests.motion.knee import knee
from tests.support.benches import JOINTS
from tests.support.recordings import write_with
from tests.support.simulated_runs import Run


@pytest.fixture
def views(cli, tmp_path):
    """The JSON of `report`, its page, and the row that `compare` writes."""

    def of(*paths):
        out, table = tmp_path / "out", tmp_path / "table.csv"
        report = cli("report", *paths, "--out", out, "--json").json
        assert cli("compare", paths[0], "--to", table).status == 0
        (row,) = csv.DictReader(table.read_text().splitlines())
        return report, BeautifulSoup((out / "report.html").read_text(), "html.parser"), row

    return of


def shown(page, selector, label=None):
    """The number in a row of the page, and half a unit of its last digit."""
    rows = page.select(selector)
    row = next(row for row in rows if label in (None, row.th.text))
    number = row.td.text.split()[0].rstrip("%")
    return pytest.approx(float(number), abs=0.5001 * 10.0 ** -len(number.partition(".")[2]))


@pytest.mark.parametrize("kp", [3.5, 0.8])
def test_bandwidth(kp, cli, views, tmp_path):
    # With the low gain, friction lowers the response at the start of the sweep.
    path = record(tmp_path / "sweep.mcap", "bandwidth", torque_loop={"kp": kp})
    report, page, row = views(path)
    run = seadaq.load_recording(path)
    found = seadaq.estimate_frf(run, "excitation", "load_cell")
    printed = cli("frf", path, "--input", "Excitation", "--output", "load cell", "--json").json
    hertz = found.bandwidth_hz
    assert printed["bandwidth_hz"] == report["bandwidth"]["sweep"]["bandwidth_hz"] == hertz
    assert float(row["bandwidth_hz"]) == hertz == shown(page, '[data-figure="bandwidth_small"]')
    assert printed["bandwidth"].items() <= report["bandwidth"]["sweep"].items()
    assert (float(row["bandwidth_hz_low"]), float(row["bandwidth_hz_high"])) == tuple(
        report["specifications"]["bandwidth_small"]["interval"]
    )
    assert abs(found.at(hertz)) == pytest.approx(math.sqrt(0.5), rel=0.005)
    arrays = run["excitation"], run["load_cell"]
    alone = seadaq.estimate_frf(*arrays, rate=1000, band=(1, 40), static_gain=1)
    assert alone.bandwidth_hz == pytest.approx(hertz, rel=0.01)
    requested = seadaq.estimate_frf(path, input="torque_request", output="load_cell")
    assert found.bandwidth.bandwidth_interval[0] < requested.bandwidth_hz
    assert requested.bandwidth_hz < found.bandwidth.bandwidth_interval[1]
    plant = cli("frf", path, "--json").json
    assert plant["bandwidth_hz"] is None


def test_a_sweep_that_was_cut_short_ends_where_it_stopped(tmp_path):
    run = seadaq.load_recording(record(tmp_path / "whole.mcap", "bandwidth"))
    path = write_with(tmp_path / "cut.mcap", run.rows[:2000], run.bench, "bandwidth", "stopped")
    found = seadaq.estimate_frf(path, "excitation", "load_cell")
    assert found.frequency[-1] < 40 ** (2 / 3)
    assert found.bandwidth_hz is None
    assert found.warnings[0].startswith("cut.mcap did not finish")
    assert seadaq.report(path).specifications["bandwidth_small"].cells[1].startswith("above")


def test_step(cli, views, tmp_path):
    path = record(tmp_path / "step.mcap", "step", sim={"load_cell_drift": 0.5})
    report, page, row = views(path)
    found, printed = seadaq.measure_step(path), cli("step", path, "--json").json
    assert report["step"]["step"].items() <= printed.items()
    for key in ("rise_time", "overshoot", "static_error"):
        assert getattr(found, key) == printed[key] == float(row[key])
    assert 1000 * found.rise_time == shown(page, "#step tr", "rise time, 10-90%")
    assert found.final == shown(page, "#step tr", "final value")
    assert found.final - 20 == shown(page, '[data-figure="static_torque_error"]')
    run = seadaq.load_recording(path)
    assert seadaq.measure_step(run, "excitation", "load_cell").final == found.final
    alone = seadaq.measure_step(run["excitation"], run["load_cell"], rate=1000)
    assert alone.rise_time == pytest.approx(found.rise_time, abs=2 * alone.rise_time_std)


@pytest.mark.parametrize("stiffness", [330, 331])
def test_a_step_after_another_load_has_its_true_error(stiffness, tmp_path):
    spring = {"hysteresis": 3.0, "spring_range": 0.3}
    steps = {"step": {"amplitude": 60, "duration": 0.6}}
    steps["small"] = JOINTS["knee"]["experiments"]["step"] | {"amplitude": 5}
    bench = knee(actuator=spring, experiments=steps, torque_loop={"ki": 20})
    run = Run(bench, "zero", "locked")
    run.play("step", settles=False)
    rows = run.play("small")
    recording = seadaq.load_recording(write_with(tmp_path / "s.mcap", rows, bench, "small"))
    later = bench.model_copy(
        update={"actuator": bench.actuator.model_copy(update={"stiffness": stiffness})}
    )
    again = recalibrated(recording, later)
    found = step_response_of_run(again.rows, again.bench, recording.experiment).metrics
    truth = rows["load_cell"][found.settled].mean()  # this load cell does not drift
    assert found.final == pytest.approx(truth, abs=found.final_margin)
    assert found.final_margin < 0.3


def test_a_sweep_above_the_bandwidth_says_so_and_not_that_the_sign_is_wrong(tmp_path):
    high = {"bandwidth": {"band": [30, 60], "amplitude": 3}}
    found = seadaq.report(record(tmp_path / "s.mcap", "bandwidth", experiments=high))
    assert found.specifications["bandwidth_small"].cells[1].startswith("below 30")


def test_cycles(cli, views, tmp_path):
    path = record(tmp_path / "walk.mcap", "walk")
    report, page, row = views(path)
    error, printed = seadaq.measure_cycles(path).rms_error, cli("cycles", path, "--json").json
    assert report["cycles"]["walk"].items() <= printed.items()
    assert error == printed["rms_error"] == float(row["rms_error"])
    assert error == shown(page, "#cycles tr", "error")


@pytest.mark.long
def test_spring_and_efficiency_of_a_flawed_joint(cli, views, tmp_path):
    path = record(tmp_path / "plateaus.mcap", "plateaus", bench=flawed_knee())
    report, page, row = views(path)
    spring, printed = seadaq.fit_spring(path), cli("spring", path, "--json").json
    assert report["spring"].items() <= printed.items()
    for key in ("stiffness", "backlash"):
        value = getattr(spring, key)
        assert value == printed[key] == shown(page, f'[data-figure="{key}"]')
        assert float(row[key]) == pytest.approx(value, rel=1e-6)
    assert spring.stiffness == shown(page, "#spring tr", "stiffness")
    assert spring.stiffness == shown(page, "#parameters tbody tr, #parameters table > tr")
    assert seadaq.fit_spring(path, "deflection", "load_cell").stiffness == spring.stiffness
    # One line through a hardening spring is steeper than the simulator's slope at zero torque.
    assert spring.stiffness == pytest.approx(330, rel=0.02)
    run = seadaq.load_recording(path)
    line = seadaq.fit_spring(run["deflection"], run["load_cell"], time=run["time"])
    assert line.stiffness == line.line_slope == spring.line_slope > 345

    fit, printed = seadaq.fit_efficiency(path), cli("efficiency", path, "--json").json
    assert report["efficiency"].items() <= printed.items()
    assert fit.coefficients.tolist() == printed["coefficients"]
    assert fit.coefficients[0] == float(row["efficiency"])
    unexplained = np.mean(fit.residual[fit.used] ** 2) / np.var(fit.holds.measured[fit.used])
    assert 1 - fit.r_squared == pytest.approx(unexplained, rel=1e-6)
    assert fit.coefficients[0] == shown(page, '[data-figure="efficiency"]')


@pytest.mark.long
def test_the_model_of_a_flawed_joint(cli, views, tmp_path):
    bench = flawed_knee()
    paths = [record(tmp_path / f"{n}.mcap", n, bench=bench) for n in ("sweep", "plateaus")]
    report, page, _ = views(*paths)
    found, printed = seadaq.identify(paths), cli("identify", *paths, "--json").json
    for key, parameter in found.parameters.items():
        assert printed["parameters"][key]["value"] == parameter.value
        in_report = report["identification"]["parameters"][key]["value"]
        assert in_report == pytest.approx(parameter.value, rel=1e-4)
    calibration = tomllib.loads((tmp_path / "out/calibration.toml").read_text())
    low, high = report["specifications"]["efficiency"]["interval"]
    assert [low, high] == report["efficiency"]["intervals"][0]
    assert 1.96 * calibration["uncertainty"]["efficiency"][0] == pytest.approx(
        (high - low) / 2, rel=0.005
    )
    label = "resonance, load free"
    assert found.frequencies["resonance_hz"].value == shown(page, "#parameters tr", label)
    inertia = found.parameters["load_inertia"].value
    assert inertia == shown(page, "#parameters tr", "load inertia")
    peak = seadaq.estimate_frf(paths[0]).resonance_hz
    assert seadaq.compare(paths[0])["peak_hz"] == [pytest.approx(peak, rel=1e-6)]
    poles = np.abs(found.to_control().poles()) / math.tau
    assert poles.max() == pytest.approx(printed["resonance_hz"], rel=0.002)
