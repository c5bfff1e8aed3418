"""`seadaq frf` and `seadaq identify`, on recordings and on other labs' files."""

import re

import numpy as np
import pytest
import scipy.io

from tests.support.benches import CUBIC, make_bench
from tests.support.friction_plant import WITH_FRICTION, friction_case
from tests.support.sampled_plant import PAPER, deflection_response, log_chirp
from tests.support.simulated_runs import record

SWEEP = {"kind": "chirp", "amplitude": 0.01, "band": [1, 100], "duration": 6}
EXPERIMENTS = {
    "plateaus": {"hold": 1.0},
    "sweep": SWEEP,
    "held": SWEEP | {"fixture": "locked"},
    "closed": SWEEP | {"controller": "soft"},
    "tones": SWEEP | {"kind": "multisine", "amplitude": 0.03, "period": 1, "duration": 8},
}
SCALED = ("stiffness", "motor_inertia", "load_inertia")
MULTISINE = ("--command", "iq_adx", "--motor", "theta_mx", "--time", "time:us")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Of a motor that delivers 0.85 of a small command, on a bench that does not know it."""
    bench = make_bench(experiments=EXPERIMENTS, sim={"efficiency": CUBIC})
    return {path.stem: path for path in record(tmp_path_factory.mktemp("runs"), bench)}


@pytest.fixture(scope="module")
def lab_file(tmp_path_factory):
    """With semicolons, decimal commas, milliseconds and degrees."""
    command, *angles = friction_case(command=log_chirp(duration=6, band=(1, 100)))
    rows = np.column_stack([np.arange(6000), 1000 * command, *np.degrees(angles)])
    lines = [";".join(f"{value:.8g}" for value in row).replace(".", ",") for row in rows]
    path = tmp_path_factory.mktemp("lab") / "log.txt"
    path.write_text("\r\n".join(["t [ms];torque [mNm];motor [deg];load [deg]", *lines]))
    return path


def response(result, frequency=None):
    assert result.status == 0, result.err
    frf = result.json
    assert len({len(frf[key]) for key in ("frequency", "real", "imag", "std", "coherence")}) == 1
    values = np.array(frf["real"]) + 1j * np.array(frf["imag"])
    return values if frequency is None else np.interp(frequency, frf["frequency"], values)


def decibels(values):
    return 20 * np.log10(np.abs(values))


def degrees_off(values, expected):
    return np.abs(np.degrees(np.angle(values / np.exp(1j * np.radians(expected))))).max()


def values_of(result, keys=SCALED):
    assert result.status == 0, result.err
    return np.array([result.json["parameters"][key]["value"] for key in keys])


def truth_of(keys=SCALED):
    return np.array([WITH_FRICTION[key] for key in keys])


@pytest.mark.parametrize(
    ("name", "method"), [("sweep", "local"), ("closed", "local"), ("tones", "periodic")]
)
def test_a_recordings_frf_needs_no_options(cli, runs, name, method):
    result = cli("frf", runs[name], "--json")
    frequency = np.array(result.json["frequency"])
    error = np.abs(response(result) / deflection_response(PAPER, 1000, frequency) / 0.85 - 1)
    assert np.median(error[frequency < 40]) < 0.01
    assert result.json["method"] == method
    assert (result.json["distortion"] is not None) == (method == "periodic")


def test_a_staircase_beside_the_sweeps_makes_the_values_physical(cli, runs):
    commanded = cli("identify", runs["sweep"], "--json")
    assert commanded.json["torque_reference"] == "commanded"
    assert values_of(commanded) == pytest.approx(truth_of() / 0.85, rel=0.003)
    share = re.search(r"seems to give (\S+) of the commanded torque", commanded.json["warnings"][0])
    assert share[1] in ("0.849", "0.85")  # the last digit depends on the CPU

    delivered = cli("identify", runs["plateaus"], runs["held"], runs["sweep"], "--json")
    assert delivered.json["torque_reference"] == "delivered"
    assert values_of(delivered) == pytest.approx(truth_of(), rel=0.003)


def test_a_calibration_and_a_closed_loop_are_taken_from_the_recording(cli, tmp_path):
    known = {"coefficients": CUBIC, "range": 0.1}
    bench = make_bench(experiments=EXPERIMENTS, sim={"efficiency": CUBIC}, efficiency=known)
    result = cli("identify", *record(tmp_path, bench, "closed"), "--json")
    assert result.json["torque_reference"] == "delivered"
    assert values_of(result) == pytest.approx(truth_of(), rel=0.003)


def test_recordings_without_a_sweep_are_refused(cli, runs):
    result = cli("identify", runs["plateaus"], runs["press"])
    assert result.status == 1
    assert "needs a chirp or a multisine" in result.err


def test_a_labs_file_gives_values_text_and_plots(cli, lab_file, tmp_path):
    columns = ("--command", "torque", "--motor", "motor", "--load", "load", "--time", "t")
    result = cli("identify", lab_file, *columns, "--gear-ratio", 10, "--plot", tmp_path / "fit.png")
    table = {line.split()[0]: line.split()[1] for line in result.out.splitlines()}
    assert [float(table[key]) for key in SCALED] == pytest.approx(truth_of(), rel=0.003)

    columns = ("--input", "torque", "--output", "load", "--time", "t")
    result = cli("frf", lab_file, *columns, "--plot", tmp_path / "frf.png")
    assert "resonance: 22.1" in result.out
    for name in ("fit.png", "frf.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("frf", "--time", "t"), "--input and --output. It has: t [ms], torque [mNm]"),
        (("frf", "--input", "torque", "--output", "load"), "--time COLUMN or --rate HZ"),
        (("identify", "--command", "torque", "--time", "t"), "with --motor"),
        (("identify", "--command", "2", "--motor", "3", "--load", "3"), "an encoder each"),
    ],
)
def test_missing_options_are_named(cli, lab_file, arguments, message):
    result = cli(*arguments, lab_file)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.fixture
def multisine(public_data):
    return public_data / "two-mass-multisine" / "MultisineTypeA.mat"


@pytest.fixture
def sea_chirp(public_data):
    return next((public_data / "sea-chirp").glob("bw_sea*"))


@pytest.mark.parametrize("period", [(), ("--period", 1)])
@pytest.mark.parametrize(
    ("output", "level", "phase"),
    [
        ("theta_mx", [-44.18, -59.75, -61.08, -71.26], [-175.7, -177.4, 176.6, 174.3]),
        ("theta_my:-1", [-42.91, -52.95, -68.81, -87.89], [-176.9, 178.4, -1.9, -6.4]),
    ],
)
def test_a_real_multisine_gives_its_table(cli, multisine, period, output, level, phase):
    columns = ("--input", "iq_adx", "--output", output, "--time", "time:us")
    found = response(cli("frf", multisine, *columns, *period, "--json"), [20, 40, 100, 150])
    print(f"{np.abs(decibels(found) - level).max():.3f} dB")
    assert decibels(found) == pytest.approx(level, abs=0.1)
    assert degrees_off(found, phase) < 1


def test_a_real_two_mass_bench_is_identified(cli, multisine):
    result = cli("identify", multisine, *MULTISINE, "--load", "theta_my:-1", "--json")
    motor, load = values_of(result, ("motor_inertia", "load_inertia"))
    found = [result.json["motor_antiresonance_hz"], result.json["resonance_hz"], load / motor]
    print(found)
    assert found == pytest.approx([53.7, 76.2, 1.01], rel=0.02)


def test_a_real_load_encoders_opposite_sign_is_named(cli, multisine):
    result = cli("identify", multisine, *MULTISINE, "--load", "theta_my")
    assert result.status == 1
    assert "wrong sign: the load turns against the motor" in result.err


def test_a_real_closed_loop_gives_its_table_and_its_authors_estimate(cli, public_data):
    path = public_data / "two-mass-closed-loop" / "closed_loop.mat"
    columns = ("--input", "Data.signals.u", "--output", "Data.signals.y", "--rate", 2000)
    result = cli("frf", path, *columns, "--reference", "Data.signals.d", "--json")
    found = decibels(response(result, [5, 10, 20, 100]))
    print(found)
    assert found[1:] == pytest.approx([0.23, -15.39, -37.86], abs=1)
    # The direct estimate has -0.12 dB here.
    assert found[0] == pytest.approx(11.8, abs=2)
    assert result.json["resonance_hz"] == pytest.approx(54.5, abs=0.5)
    assert result.json["antiresonance_hz"] == pytest.approx(41.5, abs=0.5)

    theirs = scipy.io.loadmat(path, simplify_cells=True)["Data"]["calculatedData"]
    inside = (theirs["f"] >= 10) & (theirs["f"] <= 150)
    ratio = response(result, theirs["f"][inside]) / theirs["H"][inside]
    assert np.median(np.abs(ratio - 1)) < 0.05


@pytest.mark.long
def test_a_real_closed_loop_is_identified_near_its_resonance(cli, public_data, tmp_path):
    path = public_data / "two-mass-closed-loop" / "closed_loop.mat"
    signals = scipy.io.loadmat(path, simplify_cells=True)["Data"]["signals"]
    middle = {name: signals[name][100_000:140_000] for name in "uyd"}
    scipy.io.savemat(tmp_path / "part.mat", middle)
    columns = ("--command", "u", "--motor", "y", "--reference", "d", "--rate", 2000)
    result = cli("identify", tmp_path / "part.mat", *columns, "--json").json
    found = [result["motor_antiresonance_hz"], result["resonance_hz"]]
    assert found == pytest.approx([41.5, 54.5], rel=0.02)
    # Below 10 Hz this bench is no free two-mass system.
    assert "the band was narrowed" in result["warnings"][0]


def test_a_real_chirp_with_uneven_timestamps_gives_its_table(cli, sea_chirp):
    columns = ("--input", "torque_in", "--output", "torque_ati", "--time", "time")
    result = cli("frf", sea_chirp, *columns, "--json")
    found = response(result, [2, 5, 10, 20])
    print(decibels(found))
    assert decibels(found) == pytest.approx([-0.05, -3.09, -6.70, -12.21], abs=1.5)
    assert degrees_off(found, [-28.9, -60.4, -87.4, -123.1]) < 10
    assert result.json["resonance_hz"] is None
    assert "uneven" in result.json["warnings"][0]
    assert "the longest of 0.216 s" in result.json["warnings"][1]


def test_a_real_chirp_without_a_resonance_is_declined(cli, sea_chirp):
    columns = ("--command", "torque_in", "--motor", "torque_sea", "--time", "time")
    result = cli("identify", sea_chirp, *columns)
    assert result.status == 1
    assert "no resonance" in result.err
