"""The datasheet's first table against the simulator's truth, and its figures as files."""

import csv
import math

import numpy as np
import pytest
from matplotlib.image import imread

import seadaq
from tests.api.recorded import flawed_knee, record
from tests.support.benches import make_bench

pytestmark = pytest.mark.long


def test_a_flawed_knee(tmp_path, cli):
    bench = flawed_knee(limits={"continuous_motor_torque": 1.875, "overload_time": 100})
    record(tmp_path / "plateaus.mcap", "plateaus", bench=bench)
    for day, name in enumerate(("bandwidth", "large", "transparency", "unpowered"), 1):
        record(tmp_path / f"{name}.mcap", name, bench=bench, day=day)
    stated = seadaq.report(tmp_path).specifications
    for key, command in (("peak_torque", 2.5), ("continuous_torque", 1.875)):
        truth = 49 * (0.88 * command - 0.008 * command**3 - 0.035) / 1.1
        # The motor warms, and delivers up to 2% less.
        assert stated[key].value == pytest.approx(truth, rel=0.025)
    assert stated["torque_resolution"].value == pytest.approx(330 * math.tau / 16384, rel=0.02)
    assert 0.02 < stated["torque_accuracy"].value < 0.3
    for key, truth in (("stiffness", 330), ("backlash", 0.004)):
        assert stated[key].interval[0] < truth < stated[key].interval[1]
    assert "±6 Nm" in stated["bandwidth_small"].conditions
    assert "±25 Nm" in stated["bandwidth_large"].conditions
    assert stated["backdrive_controlled"].value < stated["backdrive_unpowered"].value / 2
    assert "±0.5 rad at 1 Hz" in stated["backdrive_unpowered"].conditions
    missing = [key for key, each in stated.items() if not math.isfinite(sum(each.interval))]
    assert missing == ["static_torque_error"]
    assert stated["static_torque_error"].conditions.startswith("To measure it, run a locked step")

    printed = cli("report", tmp_path, "--figures", "png", "--json").json
    with (tmp_path / "specifications.csv").open(newline="") as file:
        rows = {row["figure"]: row for row in csv.DictReader(file)}
    assert float(rows["peak_torque"]["value"]) == stated["peak_torque"].value
    assert len(printed["figures"]) == (tmp_path / "report.html").read_text().count("<img")
    for path in (tmp_path / "figures").glob("*.png"):
        picture = imread(path)[..., :3]
        assert picture.shape[1] == 3.5 * 600
        edges = np.concatenate([picture[[0, -1]].ravel(), picture[:, [0, -1]].ravel()])
        assert edges.min() == 1, f"{path.name} is cut off"
        assert len(path.with_suffix(".csv").read_text().splitlines()) > 5


def test_the_impedance_of_an_unpowered_motor_is_within_its_interval(tmp_path):
    experiments = {"swing": {"kind": "backdrive", "duration": 6}}
    bench = make_bench(experiments=experiments)
    found = seadaq.report(record(tmp_path / "swing.mcap", "swing", bench=bench)).specifications
    s = 1j * math.tau
    motor = 100 * (4e-6 * s + 2.9e-5)
    impedance = abs(1 / (1 / motor + s / 4.8))
    low, high = found["output_impedance"].interval
    assert 0.8 * impedance < low < impedance < high < 1.2 * impedance
    rms = impedance * math.tau * 0.5 / math.sqrt(2)
    assert found["backdrive_unpowered"].value == pytest.approx(rms, rel=0.05)
    assert found["peak_torque"].measurement is None


def test_one_table_has_one_torque_loop_and_states_an_offset(tmp_path):
    record(tmp_path / "old.mcap", "step")
    changes = {"torque_loop": {"kp": 2.0}, "experiments": {"bandwidth": {"offset": 20.0}}}
    record(tmp_path / "new.mcap", "bandwidth", day=1, **changes)
    found = seadaq.report(tmp_path)
    stated = found.specifications
    assert stated["static_torque_error"].measurement is None
    assert (
        "an offset of 20 Nm, under controller 'zero' (kp 2," in stated["bandwidth_small"].conditions
    )
    assert "and leaves out old." in found.write()["report"].read_text()
