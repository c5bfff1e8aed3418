"""`seadaq model`, `check` and `tune`."""

import sys
import tomllib

import numpy as np
import pytest
from scipy import signal

from seadaq.api import checking
from seadaq.bench.editing import with_table
from seadaq.files.bench import load_bench
from tests.support.benches import write_bench
from tests.support.closed_loop import spring

TOO_STIFF = {"stiff": {"elements": {"pull": spring(3.0)}}}


@pytest.mark.parametrize(
    ("kind", "resonance", "antiresonance", "sensitivity"),
    [
        ("fsea", 22.158927, 17.434550, -0.2013889),
        ("RFSEA", 16.392413, 16.364880, -0.0201389),
        ("tfsea", 13.670779, 12.533440, -0.18125),
    ],
)
def test_model_gives_the_papers_values(cli, kind, resonance, antiresonance, sensitivity):
    found = cli("model", "--type", kind, "--json").json
    assert found["resonance_hz"] == pytest.approx(resonance)
    assert found["compliance_antiresonance_hz"] == pytest.approx(antiresonance)
    dc = {"force_sensitivity": sensitivity, "compliance": 1000 / 3, "transmissibility": 1 / 3}
    assert found["dc"] == pytest.approx(dc, rel=1e-5)
    compared = cli("model", "--compare", "--json").json["designs"]
    assert {d["name"]: d["dc"] for d in compared}[kind.lower()] == found["dc"]


def test_model_of_a_bench_gives_coefficients_for_scipy(cli, tmp_path):
    path = write_bench(tmp_path / "bench.toml", actuator={"stiffness": 9.0})
    found = cli("model", path, "--locked", "--json").json["transfer_functions"][3]
    assert (found["output"], found["source"]) == ("output_torque", "motor_torque")
    response = signal.freqs(found["numerator"], found["denominator"], [50.0])[1]
    assert response == pytest.approx(10 * 9 / (9 - 4e-4 * 50**2 + 2.9e-3 * 50j))
    assert "(2.25e+05) / (s² + 7.25 s + 22500)" in cli("model", path, "--locked").out
    assert "spring_inertia is 0" in cli("model", path, "--type", "rfsea").err


def test_model_sweeps_the_ratio_and_its_split(cli, tmp_path):
    plot = tmp_path / "sweep.png"
    swept = cli("model", "--sweep-ratio", 10, 1e5, "--plot", plot, "--json").json["designs"]
    assert [each["gear_ratio"] for each in swept] == pytest.approx([10, 100, 1e3, 1e4, 1e5])
    assert swept[-1]["resonance_hz"] == pytest.approx(np.sqrt(4.8 / 6.5e-4) / (2 * np.pi))
    assert plot.read_bytes().startswith(b"\x89PNG")
    # Gear behind the spring acts as a spring that is stiffer by its square.
    for each in cli("model", "--sweep-split", "--points", 3, "--json").json["designs"]:
        assert each["gear_ratio"] == pytest.approx(10)
        assert each["resonance_hz"] == pytest.approx(22.158927 * each["alpha"])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--type", "pea"], "no actuator type"),
        (["--type", "tfsea", "--gear-ratio", "1"], "above 1"),
        (["--gear-ratio", "nan"], "finite"),
        (["--gear-ratio", "1e200"], "up to"),
        (["--sweep-ratio", "0", "5"], "above 0"),
        (["--sweep-split", "--points", "100000"], "2 to 200"),
        (["--compare", "--sweep-split"], "only one"),
    ],
)
def test_model_refuses_bad_usage(cli, arguments, problem):
    outcome = cli("model", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert problem in outcome.err


def test_formulas_need_the_extra(cli, monkeypatch):
    assert (
        r"\frac{\tau_{out}}{\tau_{m}} = \frac{K_{s} N}{D}"
        in cli("model", "--latex", "--locked").out
    )
    monkeypatch.delitem(sys.modules, "seadaq.model.symbolic")
    monkeypatch.setitem(sys.modules, "sympy", None)
    outcome = cli("model", "--symbolic")
    assert outcome.status == 2
    assert "[symbolic]" in outcome.err


@pytest.fixture
def tune_once(monkeypatch):
    """For a test that runs several commands on one bench: the search for gains is slow."""
    search, found = checking.tune_bench, []

    def tune_bench(bench):
        found[:] = found or [search(bench)]
        return found[0]

    monkeypatch.setattr(checking, "tune_bench", tune_bench)


@pytest.mark.usefixtures("tune_once")
@pytest.mark.parametrize(
    ("changes", "status", "stable", "passive", "says"),
    [
        ({}, 0, True, True, "controller 'soft' is stable"),
        ({"controllers": TOO_STIFF}, 1, False, False, "stability ends at 1.566 Nm/rad"),
        ({"torque_loop": {"kp": 1.0}}, 1, False, False, "the torque loop is unstable"),
        ({"torque_loop": {"kp": 1.0, "tune": True}}, 0, True, False, "gains tuned from"),
        ({"actuator": {"load_inertia": None}}, 0, None, None, "cannot tell"),
    ],
)
def test_check_gives_its_verdict(cli, tmp_path, changes, status, stable, passive, says):
    path = write_bench(tmp_path / "bench.toml", **changes)
    outcome = cli("check", path, "--json")
    assert (outcome.status, outcome.json["stable"], outcome.json["passive"]) == (
        status,
        stable,
        passive,
    )
    assert says in cli("check", path).out


def test_check_predicts_a_waveform_from_a_file(cli, tmp_path):
    times = np.arange(0, 3, 0.001)
    sine = np.column_stack([times, np.sin(2 * np.pi * 17.43 * times)])
    np.savetxt(tmp_path / "wave.csv", sine, delimiter=",", header="time,torque", comments="")
    ring = {"kind": "file", "file": "wave.csv", "fixture": "locked", "amplitude": 0.02}
    path = write_bench(tmp_path / "bench.toml", experiments={"ring": ring})
    outcome = cli("check", path, "--json")
    found = outcome.json["experiments"]["ring"]
    assert found["deflection"] == pytest.approx(0.2 / (2.9e-3 * 109.5), rel=0.01)
    assert found["suggested_amplitude"] == 0.01
    assert "experiment 'ring' is predicted to exceed a limit" in outcome.err


def test_tune_writes_its_table_and_keeps_every_comment(cli, tmp_path):
    path = write_bench(tmp_path / "bench.toml")
    before = f"# knee, µ-rig\n{path.read_text()}\n[torque_loop]  # by hand\nkp = 9.0  # too high\n"
    path.write_text(before + "tune = true\n")
    outcome = cli("tune", path, "--write", "--json")
    written = load_bench(path).torque_loop.model_dump(exclude_none=True)
    assert written == outcome.json["torque_loop"] | {"tune": False}
    kp = outcome.json["torque_loop"]["kp"]
    assert path.read_text().startswith(before.replace("kp = 9.0", f"kp = {kp}"))
    assert cli("check", path).status == 0


def test_tune_prints_a_table_that_can_be_pasted_and_writes_nothing(cli, tmp_path):
    path = write_bench(tmp_path / "bench.toml", controllers=None, experiments=None)
    before = path.read_bytes()
    assert tomllib.loads(cli("tune", path).out)["torque_loop"]["kd"] > 0
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "a = 1",
        "a = 1\r\n[Torque_Loop]\r\nKP = 3.0 # note\r\n[sim]\r\nseed = 1\r\n",
        "torque_loop = { kp = 3.0, tune = true }\n[sim]\n",
        "torque_loop.kp = 3.0\ntorque_loop.tune = true\n[sim]\n",
    ],
)
def test_a_table_is_replaced_however_it_was_written(text):
    def tables(text):
        return {key.lower(): value for key, value in tomllib.loads(text).items()}

    edited = with_table(text, "torque_loop", {"kp": 1.0, "kd": 2.0})
    found = tables(edited.replace("KP", "kp"))
    assert found == tables(text) | {"torque_loop": {"kp": 1.0, "kd": 2.0}}
    assert edited.count("\r\n") == (edited.count("\n") if "\r" in text else 0)
