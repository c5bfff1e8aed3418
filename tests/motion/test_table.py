"""The `table` element, from lists and from files."""

import numpy as np
import pytest

from seadaq import InputError, load_bench, load_recording
from seadaq.analysis.design.check import check_controller
from seadaq.commissioning.tuned_bench import bench_text
from seadaq.files.bench import read_bench_file
from tests.motion.knee import KNEE, knee
from tests.support.benches import merged, write_bench
from tests.support.closed_loop import Joint, controller, damper

ANGLES, TORQUES = [-0.3, -0.1, 0.0, 0.25], [12.0, 2.0, 0.0, -20.0]
IN_DEGREES = [(np.degrees(angle), torque) for angle, torque in zip(ANGLES, TORQUES, strict=True)]


def table(**keys):
    return {"controllers": {"c": controller({"kind": "table", **keys}, damper(3))}}


def with_file(tmp_path, text, **keys):
    (tmp_path / "curve.csv").write_text(text)
    return write_bench(tmp_path / "bench.toml", **merged(KNEE, table(file="curve.csv", **keys)))


@pytest.mark.parametrize("order", [1, -1])
def test_tables_add_up_from_the_zero_and_stay_constant_past_their_ends(order):
    first = {"kind": "table", "angles": ANGLES[::order], "torques": TORQUES[::order]}
    many = np.linspace(-1, 1, 2000)
    second = {"kind": "table", "angles": many.tolist(), "torques": np.sin(5 * many).tolist()}
    joint = Joint(knee(controllers={"c": controller(first, second)}), "locked")
    joint.plant.set_fixture("moved", 0.5, 0.5)
    rows = joint.run(4)[500:]
    expected = np.interp(rows["load_angle"], ANGLES, TORQUES) + np.sin(5 * rows["load_angle"])
    assert rows["torque_request"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("step", "is_stable"), [(-1, True), (-20, False), (20, True)])
def test_the_steepest_part_that_pulls_back_must_be_stable(step, is_stable):
    keys = {"angles": [-1.0, 0.4, 0.41, 1.0], "torques": [0.0, 0.0, step, step]}
    assert check_controller(knee(**table(**keys)), "c").stable == is_stable


@pytest.mark.parametrize(
    ("header", "row", "keys"),
    [
        ("angle [deg],torque [Nm]", "{0},{1}", {}),
        ("Knee moment (Nm);knee_angle_deg", "{1};{0}", {}),
        ("time,angle_deg,torque", "7,{0},{1}", {}),
        ("a,b", "{0},{1}", {"angle_column": "a:deg", "torque_column": "b"}),
    ],
)
def test_a_file_gives_the_same_points(tmp_path, header, row, keys):
    text = "\n".join([header, *(row.format(*each) for each in IN_DEGREES)])
    element = load_bench(with_file(tmp_path, text, **keys)).controllers["c"].elements["e0"]
    assert (element.angles, element.torques) == (pytest.approx(ANGLES), TORQUES)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("angle,torque\n-20,5\n20,-5", 'no unit, and reaches 20.*"angle:deg"'),
        ("a,b\n0,1\n1,2", "name one of them with `angle_column`"),
        ("angle,torque\n0,0\n0.5,1\n0.2,2", "turns back at point 3"),
        ("angle,torque\n0,0\n0.1,\n0.2,2", "data row 2"),
        ("angle,torque [Nm/kg]\n0,0\n0.5,1", "not a known unit"),
        ("angle,torque\n" + "0,0\n" * 2049, "from 2 to 2048 rows"),
    ],
    ids=["degrees", "names", "loop", "gap", "per kg", "size"],
)
def test_a_file_that_is_unclear_names_the_cause(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        load_bench(with_file(tmp_path, text))


def test_a_copy_of_the_bench_file_in_another_folder_finds_the_file(tmp_path):
    file = read_bench_file(with_file(tmp_path, "angle,torque\n0,0\n0.5,-1"))
    assert 'file = "../curve.csv"' in bench_text(file, tmp_path / "out", None, {})


def test_a_live_change_reads_a_file_and_the_recording_holds_its_points(benches, tmp_path):
    (tmp_path / "new.csv").write_text("angle,torque\n-1,12\n1,-8\n")
    running = benches.with_recorder(**merged(KNEE, table(angles=[-1, 1], torques=[5, -5])))
    running.arm("c").client.set({"controllers.c.elements.e0.file": "new.csv"})
    path = running.client.do("x", kind="hold", controller="c", fixture="locked", duration=0.5)
    recording = load_recording(path)
    assert recording["torque_request"].mean() == pytest.approx(2, abs=0.05)
    assert recording.bench.controllers["c"].elements["e0"].torques == [12, -8]
