"""Which steps a folder still needs, and the bench file that is written into it."""

import tomllib

import pytest

from seadaq.bench.validation import validate_bench
from seadaq.commissioning.folder import Folder
from seadaq.commissioning.plan import make_plan
from seadaq.commissioning.steps import HOLD, MEASUREMENTS
from seadaq.commissioning.tuned_bench import bench_text
from seadaq.errors import InputError
from seadaq.files.bench import read_without_calibration
from tests.support.benches import bench_table, make_bench, write_bench
from tests.support.recordings import make_rows, write_with

FREE, LOCKED = ["traverse", "sweep"], ["locked_sweep", "plateaus"]
VERIFIED = ["bandwidth_small", "bandwidth_large", "step"]


def record(folder, *names, controllers=(HOLD,)):
    table = bench_table(controllers={name: {} for name in controllers})
    bench = validate_bench(table, "the joint")
    for name in names:
        write_with(folder / f"{name}.mcap", make_rows(10), bench, "sweep", table=table)


def remaining(path, fixture=None, **changes):
    bench = make_bench(**changes)
    plan = make_plan(bench, Folder(path, bench, is_simulated=True), fixture, weights=False)
    return [name for step in plan.remaining for name in step.recordings]


@pytest.mark.parametrize(
    ("done", "fixture", "expected"),
    [
        ([], None, FREE + LOCKED + VERIFIED),
        ([], "free", FREE),
        ([], "locked", LOCKED),
        (FREE, "locked", LOCKED + VERIFIED),
        (["traverse"], None, ["sweep", *LOCKED, *VERIFIED]),
        (LOCKED, None, FREE + VERIFIED),
        (FREE + LOCKED, None, VERIFIED),
        (FREE + LOCKED + VERIFIED, None, FREE + LOCKED + VERIFIED),
        (FREE + LOCKED + VERIFIED, "free", FREE),
    ],
)
def test_only_what_is_missing_is_done_unless_nothing_is(tmp_path, done, fixture, expected):
    record(tmp_path, *done)
    (tmp_path / "report.html").touch()
    assert remaining(tmp_path, fixture) == expected


def test_an_interrupted_analysis_needs_no_more_motion(tmp_path):
    record(tmp_path, *FREE)
    assert remaining(tmp_path, "free") == []


def test_other_limits_keep_the_steps_and_other_wiring_does_not(tmp_path):
    record(tmp_path, "traverse")
    assert remaining(tmp_path, "free", limits={"motor_torque": 0.1}) == ["sweep"]
    assert remaining(tmp_path, "free", actuator={"gear_ratio": 11}) == FREE
    assert remaining(tmp_path, "free", encoders={"load": {"sign": -1}}) == FREE


def test_outdated_recordings_are_set_aside_once_a_new_one_arrives(tmp_path):
    record(tmp_path, *FREE)
    folder = Folder(tmp_path, make_bench(actuator={"gear_ratio": 11}), is_simulated=True)
    assert len([*tmp_path.glob("*.mcap")]) == 2
    (new := tmp_path / "new").write_text("new")
    folder.keep(new, "traverse")
    assert [each.read_text() for each in folder.recordings(MEASUREMENTS)] == ["new"]
    assert {each.stem for each in tmp_path.glob("earlier-1/*")} == set(FREE)


def test_the_folder_of_another_command_is_refused(tmp_path):
    record(tmp_path, "sweep", controllers=())
    with pytest.raises(InputError, match="another --out"):
        remaining(tmp_path)


def test_a_spring_encoder_is_checked_with_the_load_locked_first(tmp_path):
    bench = make_bench(encoders={"load": None, "spring": {"counts_per_turn": 4096}})
    plan = make_plan(bench, Folder(tmp_path, bench, is_simulated=True), None, weights=False)
    assert [fixture for fixture, _ in plan.parts] == ["locked", "free", "locked"]


def test_the_copy_of_the_bench_file_keeps_comments_and_finds_its_waveforms(tmp_path):
    path = write_bench(tmp_path / "b.toml", experiments={"gait": {"kind": "file", "file": "g.csv"}})
    path.write_text(f'# mine\nCalibration = "stale.toml"\n{path.read_text()}')
    text = bench_text(read_without_calibration(path), tmp_path / "runs/b", None, {})
    bench = validate_bench(tomllib.loads(text), "the copy")
    assert (bench.calibration, bench.experiments["gait"].file) == (
        "calibration.toml",
        "../../g.csv",
    )
    assert text.startswith("# mine")
