"""What the commands say and draw about a file's flaws, and about those of our own recordings."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal

from seadaq.campaign.results import analyse_recordings
from tests.support.benches import make_bench
from tests.support.recordings import write_recording
from tests.support.simulated_runs import play

TIME = np.arange(3000) / 200
STAIRS = np.repeat(np.interp(np.arange(15), [0, 4, 11, 14], [0, 4, -3, 0]), 200)
CHIRP = signal.chirp(TIME, 0.5, 15, 15, phi=-90)
COMMANDS = {
    "efficiency": (STAIRS, ("--command", "u", "--measured", "y")),
    "spring": (STAIRS, ("--deflection", "u", "--torque", "y")),
    "step": (1.0 * (TIME > 3), ("--output", "y")),
    "frf": (CHIRP, ("--input", "u", "--output", "y")),
}


def write_log(path, command, header="t,u,y"):
    response = np.random.default_rng(0).normal(signal.lfilter([0.3], [1, -0.6], command), 0.002)
    response[1333] += 7
    np.savetxt(path, np.c_[TIME, command, response], delimiter=",", header=header, comments="")
    return path


@pytest.mark.parametrize("name", COMMANDS)
def test_the_rows_are_named_in_the_result_and_in_the_picture(cli, tmp_path, monkeypatch, name):
    monkeypatch.setitem(pytest.importorskip("matplotlib").rcParams, "svg.fonttype", "none")
    command, options = COMMANDS[name]
    path, picture = write_log(tmp_path / "log.csv", command), tmp_path / "result.svg"
    result = cli(name, path, *options, "--time", "t", "--json", "--plot", picture).json
    assert [(flaw["kind"], flaw["rows"]) for flaw in result["flaws"]] == [("spike", [[1334, 1334]])]
    assert "has a spike in row 1334" in result["warnings"][0]
    assert ": row 1334" in picture.read_text()


def test_a_free_decay_is_printed_and_drawn(cli, tmp_path):
    path = tmp_path / "decay.csv"
    swing = np.exp(-0.5 * TIME) * np.cos(20 * TIME)
    np.savetxt(path, np.c_[TIME, swing], delimiter=",", header="t,y", comments="")
    options = "--output", "y", "--time", "t"
    result = cli("step", path, *options, "--json", "--plot", tmp_path / "decay.png").json
    expected = 20 / 2 / np.pi, 0.5 / np.hypot(0.5, 20)
    assert (result["ringing_hz"], result["damping_ratio"]) == pytest.approx(expected, rel=1e-4)
    assert result["rise_time"] is None
    assert "(20 rad/s)" in cli("step", path, *options).out


@pytest.mark.parametrize(
    ("header", "factor"),
    [("angle_deg,torque_mNm", 1000), ("angle (degs),torque (in-oz)", 141.612), ("angle (°),T", 1)],
)
def test_a_spring_in_other_units(cli, tmp_path, header, factor):
    degrees, path = np.arange(-8, 9, 2), tmp_path / "spring.csv"
    values = np.c_[degrees, factor * 7.5 * np.radians(degrees)]
    np.savetxt(path, values, delimiter=",", header=header, comments="", encoding="utf-8")
    result = cli("spring", path, "--deflection", 1, "--torque", 2, "--json").json
    assert result["stiffness"] == pytest.approx(7.5, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        ("spring", "--deflection", "u", "--torque", "y"),
        ("identify", "--command", "y", "--motor", "u", "--time", "t"),
    ],
)
def test_an_angle_in_an_unknown_unit_needs_its_scale(cli, tmp_path, options):
    result = cli(options[0], write_log(tmp_path / "log.csv", STAIRS, "t,u (ticks),y"), *options[1:])
    assert (result.status, "'ticks'" in result.err, "scale" in result.err) == (2, True, True)


def test_a_result_is_printed_under_an_ascii_locale(tmp_path):
    path = write_log(tmp_path / "log.csv", STAIRS)
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "seadaq", "spring", path, *COMMANDS["spring"][1]]
    assert " +/- " in subprocess.check_output(command, env=plain, text=True)


@pytest.fixture(scope="module")
def recorded():
    quick = {"plateaus": {"hold": 0.6}, "sweep": {"duration": 3, "band": [4, 60]}}
    bench = make_bench(
        actuator={"stiffness_source": "nominal"}, sim={"stiffness": 4.0}, experiments=quick
    )
    return bench, {name: play(bench, name) for name in quick}


def test_identify_takes_the_deflection_in_place_of_the_load(cli, tmp_path, recorded):
    bench, runs = recorded
    path = write_recording(tmp_path / "sweep.mcap", runs["sweep"], bench, "sweep")
    result = cli("identify", path, "--deflection", "deflection", "--json").json
    assert result["parameters"]["stiffness"]["value"] == pytest.approx(4.0, rel=0.005)
    assert cli("identify", path, "--deflection", "deflection", "--load", "load_angle").status == 2


def test_glitches_in_our_own_recordings_do_not_reach_the_calibration(cli, tmp_path, recorded):
    bench, runs = recorded
    runs = {name: rows.copy() for name, rows in runs.items()}
    runs["plateaus"]["load_cell"][[2000, 5000]] += 20
    runs["sweep"]["load_angle"][1500] += 0.3
    runs["sweep"]["deflection"][1500] -= 0.3
    paths = [write_recording(tmp_path / f"{n}.mcap", rows, bench, n) for n, rows in runs.items()]
    results = analyse_recordings(paths)
    assert results.calibration.actuator["stiffness"] == pytest.approx(4.0, rel=0.002)
    assert results.warnings == [
        "plateaus: the load cell has a spike in rows 2001 and 5001: interpolated",
        "sweep: the load angle has a spike in row 1501: interpolated",
    ]
    assert len(cli("identify", *paths, "--json").json["flaws"]) == 2
