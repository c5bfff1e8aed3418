import numpy as np
import pytest

from tests.support.benches import CUBIC, SPRUNG_HOUSING, make_bench
from tests.support.recordings import write_recording
from tests.support.simulated_runs import play, record

STAIRCASE = ("--command", "motor_torque_command", "--measured", "adc_measured_torque:-1")
SPRING = ("--deflection", "displacement:deg", "--torque", "torque_out")
QUICK = {"plateaus": {"hold": 0.6}, "press": {"duration": 0.6}}


def write_csv(path, **columns):
    values = np.column_stack(np.broadcast_arrays(*columns.values()))
    np.savetxt(path, values, delimiter=",", header=",".join(columns), comments="")
    return path


@pytest.fixture
def staircase(cli, public_data):
    path = public_data / "motor-staircase" / "trial8.csv"
    return lambda *more: cli("efficiency", path, *STAIRCASE, "--time", "loop_time", "--json", *more)


@pytest.mark.parametrize("expected", [[1.03893], [1.05068, 1.187e-3, -1.394e-4]])
@pytest.mark.parametrize(
    ("driver", "said"),
    [((), "looks clipped"), (("--driver-torque", "motor_measured_torque"), "clips at 13.4")],
)
def test_a_real_staircase_gives_the_reference_fit_of_its_unclipped_holds(
    staircase, expected, driver, said
):
    result = staircase("--degree", len(expected), "--no-tare", *driver).json
    # The reference keeps a few spikes, so compare the curves and not their terms.
    curves = [
        np.polyval([*each[::-1], 0], range(-10, 11)) for each in (result["coefficients"], expected)
    ]
    assert np.abs(np.subtract(*curves)).max() < 1e-3 * 10
    assert (result["holds"], result["clipped"]) == (9, [10, 11])
    assert "6 names and the rows have 7 fields" in result["warnings"][0]
    assert any(said in each and "holds 10 (15), 11 (-15)" in each for each in result["warnings"])


def test_real_springs_give_their_stiffness_and_the_slipping_one_a_warning(cli, public_data):
    sound, slipping = (
        cli("spring", path, *SPRING, "--json").json
        for path in sorted((public_data / "sea-spring").glob("kt-*"))
    )
    assert sound["stiffness"] == pytest.approx(2524.518, rel=1e-4)
    assert sound["r_squared"] == pytest.approx(0.994, abs=1e-3)
    assert sound["warnings"] == ["the torque is an outlier in rows 9735-9736: left out"]
    assert "slipped" in " ".join(slipping["warnings"])


def test_one_step_a_file_over_many_files(cli, tmp_path):
    time = np.arange(300) / 100
    files = [
        write_csv(tmp_path / f"{u}.csv", u=u, y=(0.7 * u - 0.1 * u**3) * -np.expm1(-time / 0.05))
        for u in (-1, -0.6, -0.3, 0.2, 0.5, 0.9)
    ]
    result = cli("efficiency", *files, "--command", "u", "--measured", "y", "--rate", 100, "--json")
    assert result.json["coefficients"] == pytest.approx([0.7, 0, -0.1], abs=1e-6)


@pytest.mark.parametrize("form", ["columns", "numbers", "file"])
def test_weights_as_columns_numbers_or_a_file(cli, tmp_path, form):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 12))
    path = write_csv(tmp_path / "tip.csv", a=a, b=b, p=2, q=-3, force=2 * 0.8 * a - 3 * 0.6 * b)
    file = write_csv(tmp_path / "weights.csv", p=2 + 0 * a, q=-3)
    weights = {"columns": "p,q", "numbers": "2,-3", "file": file}[form]
    options = ("--command", "a", "--command", "b", "--measured", "force", "--weights", weights)
    result = cli("efficiency", path, *options, "--plot", tmp_path / "two.svg")
    assert "motor 1: delivered = 0.8 u\n" in result.out
    assert "motor 2: delivered = 0.6 u\n" in result.out


def test_known_weights_on_a_lever(cli, tmp_path):
    angle = np.radians([0, 5, 10, 15, 20])
    grams = 1000 * 30 * angle / (9.80665 * 0.25 * np.cos(angle))
    path = write_csv(tmp_path / "lever.csv", angle=np.degrees(angle), mass=grams)
    options = ("--mass", "mass:g", "--lever", 0.25, "--lever-angle", "angle:deg")
    result = cli("spring", path, "--deflection", "angle:deg", *options, "--json").json
    assert result["stiffness"] == pytest.approx(30)
    assert result["hysteresis"] is None


@pytest.mark.parametrize(("name", "spec"), [("travel", "travel:mm"), ("travel [mm]", "travel")])
def test_a_deflection_in_millimetres_gives_newtons_a_metre(cli, tmp_path, name, spec):
    path = write_csv(tmp_path / "coil.csv", **{name: [0, 1, 2, 3], "force": [0, 20, 40, 60]})
    assert "20000.0 ± 0.1 N/m" in cli("spring", path, "--deflection", spec, "--torque", "force").out


@pytest.mark.parametrize("name", ["efficiency", "spring", "step"])
def test_missing_options_list_the_columns(cli, tmp_path, name):
    result = cli(name, write_csv(tmp_path / "data.csv", one=[1, 2], two=[3, 4]))
    assert result.status == 2
    assert "It has: one, two" in result.err


@pytest.mark.parametrize("kind", ["fsea", "rfsea", "tfsea"])
def test_a_recording_needs_no_options(cli, tmp_path, kind):
    actuator = {"type": kind} | (SPRUNG_HOUSING if kind != "fsea" else {})
    sim = {"efficiency": CUBIC, "motor_friction": 0.002, "stiffness": 4.0}
    (path,) = record(
        tmp_path, make_bench(actuator=actuator, sim=sim, experiments=QUICK), "plateaus"
    )
    result = cli("efficiency", path, "--json").json
    command = np.linspace(-0.1, 0.1)
    error = (
        np.polyval([*result["coefficients"][::-1], 0], command) - (0.85 - 8 * command**2) * command
    )
    assert np.abs(error).max() < 0.003 * 0.077
    assert result["friction"] == pytest.approx(0.002, rel=0.15)
    assert result["warnings"] == []
    assert cli("spring", path, "--json").json["stiffness"] == pytest.approx(4.0, rel=0.003)


def test_the_simulators_backlash_and_step_are_measured_and_drawn(cli, tmp_path):
    bench = make_bench(sim={"backlash": 0.01, "motor_friction": 0.001}, experiments=QUICK)
    plateaus, press = record(tmp_path, bench, "plateaus", "press")
    spring = cli("spring", plateaus, "--json", "--plot", tmp_path / "spring.png").json
    assert (spring["stiffness"], spring["backlash"]) == pytest.approx((4.8, 0.01), rel=0.02)
    step = cli("step", press, "--json", "--plot", tmp_path / "step.png").json
    assert step["final"] == pytest.approx(1.0 * 0.2, abs=10 * 0.001)
    assert {path.read_bytes()[1:4] for path in tmp_path.glob("*.png")} == {b"PNG"}


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [("measured", 0, ""), ("nominal", 1, "nominal stiffness"), ("identified", 1, "circular")],
)
def test_without_a_load_cell_only_an_independent_stiffness_will_do(
    cli, tmp_path, source, status, said
):
    changes = {"actuator": {"stiffness_source": source}, "sim": {"efficiency": 0.7}}
    bench = make_bench(**changes, experiments=QUICK)
    rows = play(bench, "plateaus")
    rows["load_cell"] = np.nan
    path = write_recording(tmp_path / "plateaus.mcap", rows, bench, "plateaus")
    result = cli("efficiency", path, "--json")
    assert (result.status, said in result.err) == (status, True)
    assert status or result.json["coefficients"][0] == pytest.approx(0.7, rel=0.005)
    named = cli("efficiency", path, "--command", "torque_applied", "--measured", "spring_torque")
    assert named.status == status
    assert "no load cell" in cli("spring", path).err
