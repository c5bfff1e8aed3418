"""Files of format 1, from a run on the simulator, which every later version must open."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from seadaq.files.bench import load_bench
from seadaq.files.recording.load import load_recording

FOLDER = Path(__file__).parent / "format1"
BENCH, CALIBRATION, RECORDING = (
    FOLDER / name for name in ("bench.toml", "calibration.toml", "press.mcap")
)


def test_the_files_are_as_they_were_made():
    content = b"".join(path.read_bytes() for path in (BENCH, CALIBRATION, RECORDING))
    assert hashlib.sha256(content).hexdigest().startswith("89a1f5cae52d14b5")


def test_the_bench_file_opens_with_its_calibration():
    bench = load_bench(BENCH)
    assert (bench.name, bench.device.rate, bench.encoders.load.sign) == ("knee", 500, -1)
    assert (bench.actuator.stiffness, bench.actuator.stiffness_source) == (4.799732, "measured")
    assert bench.efficiency.coefficients == [0.8498499, 0.0, -8.002219]
    assert bench.uncertainty["stiffness"] == 0.000127
    assert list(bench.experiments) == ["plateaus", "sweep", "press"]


def test_the_recording_gives_what_the_ros_decoder_reads():
    recording = load_recording(RECORDING)
    with RECORDING.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        rows = [item.decoded_message for item in reader.iter_decoded_messages(["/samples"])]
    assert len(rows) == len(recording) == 350
    for name in rows[0].__slots__:
        np.testing.assert_array_equal(recording[name], [getattr(row, name) for row in rows], name)
    assert (recording.outcome, recording.lost, recording.warnings) == ("done", 0, ())
    assert (recording.experiment.kind, recording.units["excitation"]) == ("step", "rad")
    assert recording.bench.actuator == load_bench(BENCH).actuator
    assert recording.setup["calibration_text"] == CALIBRATION.read_text()
    # A virtual spring of 0.5 Nm/rad, stretched by 0.2 rad.
    assert recording["load_cell"][-100:].mean() == pytest.approx(0.1, rel=0.03)


def test_the_recording_has_no_counts_and_is_still_redone_under_a_calibration(tmp_path):
    recording, stiffer = load_recording(RECORDING), tmp_path / "stiffer.toml"
    assert np.isnan(recording["first_count"]).all()
    stiffer.write_text(CALIBRATION.read_text().replace("stiffness = 4.799732", "stiffness = 5.0"))
    redone = load_recording(RECORDING, calibration=stiffer)
    for name in ("motor_angle", "load_angle", "deflection"):
        assert redone[name] == pytest.approx(recording[name], abs=1e-12)
    assert redone["spring_torque"] == pytest.approx(5.0 * recording["deflection"], rel=1e-6)


def test_the_commands_open_them(cli, tmp_path):
    assert cli("info", RECORDING, "--json").json["rows"] == 350
    assert cli("export", RECORDING, "--to", tmp_path / "press.csv").status == 0
    assert cli("step", RECORDING, "--json").json["final"] == pytest.approx(0.1, rel=0.03)
    assert cli("check", BENCH, "--json").json["stable"]
