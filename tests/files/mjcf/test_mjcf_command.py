"""`seadaq model --to`: its output, its warnings and its errors."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import mujoco
import pytest
import tomlkit

from seadaq import load_bench
from seadaq.files.mjcf import export_mjcf
from tests.files.mjcf.known_joints import EFFECTS, KNEE, knee
from tests.support.benches import write_bench

EFFICIENCY = {"coefficients": [0.88, 0, -0.008], "range": 2.8}


@pytest.fixture
def calibrated(tmp_path):
    """The path of a bench file with a calibration."""

    def write(name="calibration.toml", efficiency=EFFICIENCY, simulated=False, **actuator):
        table = {"simulated": simulated, "actuator": KNEE | EFFECTS | actuator}
        table["uncertainty"] = {key: 0.01 * value for key, value in KNEE.items()}
        table |= {"efficiency": efficiency} if efficiency else {}
        (tmp_path / name).write_text(tomlkit.dumps(table))
        return write_bench(tmp_path / "bench.toml", joint="knee", calibration=name)

    return write


def test_it_names_the_file_the_timesteps_and_what_is_approximated(cli, calibrated, tmp_path):
    result = cli("model", calibrated(back_emf_share=0.16), "--to", tmp_path / "new/knee.xml")
    assert (result.status, result.err) == (0, "")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "new/knee.xml"))
    own, largest = map(float, re.search(r"is ([\d.]+) ms.* is ([\d.]+) ms", result.out).groups())
    assert model.opt.timestep == pytest.approx(own / 1000)
    assert model.numeric("largest_timestep").data[0] == pytest.approx(largest / 1000)
    assert "back_emf_share: 16.0%" in result.out
    assert "SIMULATED" not in (tmp_path / "new/knee.xml").read_text()


def test_the_variants_say_in_json_what_they_lack(cli, calibrated, tmp_path):
    options = ("--to", tmp_path / "sea.xml", "--actuator-only", "--rigid", "--json")
    result = cli("model", calibrated(), *options).json
    assert (result["path"], result["kept"], result["warnings"]) == (str(options[1]), None, [])
    lacks = " ".join(result["left_out"])
    for size in ("load_inertia 0.15 kg m²", "stiffness 330 Nm/rad", "gear_friction: 10.0%"):
        assert size in lacks
    assert f"up to {0.88 / (0.88 - 0.008 * 2.8**2) - 1:.1%} off" in lacks
    model = mujoco.MjModel.from_xml_path(result["path"])
    assert (model.nv, model.dof_damping[0]) == (1, pytest.approx(49**2 * 3e-4))


def test_the_actuator_alone_says_which_link_its_timesteps_are_for(calibrated, tmp_path):
    export = export_mjcf(calibrated(), tmp_path / "sea.xml", actuator_only=True)
    assert "at least 0.15 kg m²" in export.warnings[0]
    assert export.warnings[0] in export.path.read_text()


def test_a_calibration_in_place_of_the_bench_file_is_named(cli, tmp_path):
    (path := tmp_path / "calibration.toml").write_text('recordings = ["sweep.mcap"]')
    result = cli("model", path, "--to", tmp_path / "knee.xml")
    assert (result.status, "is a calibration" in result.err) == (2, True)


def test_an_earlier_file_is_kept(cli, calibrated, tmp_path):
    (tmp_path / "knee.xml").write_text("mine")
    assert "kept as" in cli("model", calibrated(), "--to", tmp_path / "knee.xml").out
    assert (tmp_path / "knee.old1.xml").read_text() == "mine"


def test_a_simulated_calibration_is_marked(calibrated, tmp_path):
    path = calibrated(simulated=True)
    export = export_mjcf(path, tmp_path / "knee.xml")
    assert "SIMULATED" in mujoco.MjSpec.from_file(str(export.path)).text("origin").data
    assert "simulator" in export.warnings[0]
    assert "whether its calibration" in export_mjcf(load_bench(path), export.path).warnings[0]


def test_nominal_values_get_a_warning(cli, tmp_path):
    result = cli("model", write_bench(tmp_path / "b.toml"), "--to", tmp_path / "b.xml")
    assert result.status == 0
    assert re.search(r"nominal values.*\(motor_inertia, load_inertia\)", result.err)


def test_a_calibration_in_commanded_torque_is_relative(calibrated, tmp_path):
    path = calibrated(efficiency=None, torque_reference="commanded")
    (warning,) = export_mjcf(path, tmp_path / "knee.xml").warnings
    assert "relative" in warning


def test_a_calibration_with_no_efficiency_gets_a_warning(calibrated, tmp_path):
    (warning,) = export_mjcf(calibrated(efficiency=None), tmp_path / "knee.xml").warnings
    assert "whole command" in warning


def test_the_efficiency_applies_once_to_values_in_commanded_torque(exported):
    model = exported(knee([0.8], torque_reference="commanded"))
    assert model.actuator_gear[0, 0] == pytest.approx(0.8)
    assert model.dof_armature[1] == pytest.approx(0.8 * 1.3e-4)


@pytest.mark.parametrize("name", ["a=<script>$x \"y\" 'z' &.toml", "--> a---b --", "ü\x01.toml"])
def test_a_users_text_stays_text(calibrated, tmp_path, name):
    path = export_mjcf(calibrated(name), tmp_path / "knee.xml").path
    origin = ElementTree.parse(path).find("custom/text").get("data")
    assert name.replace("\x01", "?") in origin
    assert mujoco.MjSpec.from_file(str(path)).text("origin").data == origin


@pytest.mark.parametrize(
    "option",
    [
        *("--type rfsea", "--gear-ratio 3", "--locked", "--compare", "--sweep-ratio 1 2"),
        *("--sweep-split", "--points 5", "--symbolic", "--latex", "--position-controlled"),
        "--plot a.png",
    ],
)
def test_an_option_for_designs_is_refused(cli, tmp_path, option):
    result = cli("model", "bench.toml", "--to", tmp_path / "a.xml", *option.split())
    assert (result.status, f"leave out {option.split()[0]}" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to a.xml", "needs a bench file"),
        ("bench.toml --rigid", "add --to"),
        ("bench.toml --actuator-only", "add --to"),
        ("bench.toml --to bench.toml", "ends in .xml"),
        ("bench.toml --to a.xml", "there is no model"),
    ],
)
def test_wrong_usage_writes_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_bench(tmp_path / "bench.toml", actuator={"motor_inertia": None})
    result = cli("model", *arguments.split())
    assert (result.status, message in result.err) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["bench.toml"]


@pytest.mark.long
def test_the_export_does_not_import_mujoco(calibrated, tmp_path):
    code = (
        "import sys; sys.modules['mujoco'] = None; from seadaq.cli.main import main; "
        "sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["model", calibrated(), "--to", tmp_path / "a.xml"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert (tmp_path / "a.xml").exists()
