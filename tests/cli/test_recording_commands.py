import csv
import json
import os
import sys

import numpy as np
import pyarrow.parquet
import pytest
import scipy.io
from mcap.reader import make_reader

from seadaq.bench.signals import ROW, Flag
from seadaq.files.importers.table import load_table
from seadaq.files.recording import scan as recording_scan
from seadaq.files.recording.load import load_recording
from tests.support.recordings import make_rows, write_recording

ROWS = make_rows(1500, temperature=np.nan, flags=Flag.LATE * (np.arange(1500) % 500 == 7))


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_scan, "_GROUP_ROWS", 400)
    return write_recording(tmp_path / "sweep.mcap", ROWS)


def damage(path):
    """Flip a bit in one chunk, and cut the last quarter of the file off."""
    content = bytearray(path.read_bytes())
    with path.open("rb") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[5]
    content[chunk.chunk_start_offset + 200] ^= 1
    path.write_bytes(content[: 3 * len(content) // 4])


def test_info_says_what_a_recording_holds(cli, path):
    info = cli("info", path, "--json").json
    assert (info["rows"], info["lost"], info["late"], info["warnings"]) == (1500, 0, 3, [])
    assert (info["experiment"], info["outcome"], info["intact"]) == ("sweep", "done", True)
    assert (info["started"], info["rate"]) == ("2023-11-14T22:13:20+00:00", 1000)
    assert info["duration"] == pytest.approx(1.499)
    extremes = {"min": ROWS["deflection"].min(), "max": ROWS["deflection"].max()}
    assert info["signals"]["deflection"] == {"unit": "rad"} | extremes
    assert "temperature" not in info["signals"]
    text = cli("info", path).out
    assert "1,500 in 1.499 s at 1,000 Hz" in text
    assert "sweep (chirp, free)" in text


def test_info_says_what_is_missing(cli, path):
    damage(path)
    outcome = cli("info", path, "--json")
    assert (outcome.status, outcome.json["intact"], outcome.json["outcome"]) == (0, False, None)
    assert 0 < outcome.json["lost"] <= 110
    for words in ("is damaged", "cut short", "rows are missing", "seadaq recover"):
        assert words in outcome.err


def read_csv(path):
    with path.open(newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))


READERS = {
    "csv": read_csv,
    "mat": lambda path: scipy.io.loadmat(path, squeeze_me=True),
    "parquet": lambda path: pyarrow.parquet.read_table(path).to_pydict(),
}


@pytest.mark.parametrize("suffix", READERS)
def test_an_export_has_exactly_the_recorded_numbers(cli, path, suffix):
    out = path.parent / "new folder" / f"sweep.{suffix}"
    assert cli("export", path, "--to", out, "--json").json["rows"] == 1500
    columns = READERS[suffix](out)
    for name in ROW.names:
        np.testing.assert_array_equal(columns[name], ROWS[name].astype(float), name)
    np.testing.assert_array_equal(load_table(out).column("deflection"), ROWS["deflection"])
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("suffix", READERS)
def test_a_recording_without_rows_exports_its_names(cli, tmp_path, suffix):
    empty, out = write_recording(tmp_path / "a.mcap", make_rows(0)), tmp_path / f"a.{suffix}"
    assert cli("export", empty, "--to", out).status == cli("info", empty).status == 0
    assert len(READERS[suffix](out)["deflection"]) == 0


def test_mat_and_parquet_carry_the_units_and_the_bench(cli, path):
    for suffix in (".mat", ".parquet"):
        cli("export", path, "--to", path.with_suffix(suffix))
    mat = scipy.io.loadmat(path.with_suffix(".mat"), simplify_cells=True)
    schema = pyarrow.parquet.read_schema(path.with_suffix(".parquet"))
    assert mat["units"]["motor_velocity"] == "rad/s"
    assert schema.field("motor_velocity").metadata == {b"unit": b"rad/s"}
    for setup in (mat["setup"], schema.metadata[b"setup"]):
        assert json.loads(setup)["bench"]["actuator"]["stiffness"] == 4.8


def test_a_refused_export_changes_nothing(cli, path, monkeypatch):
    folder = path.parent
    os.link(path, folder / "renamed.csv")
    (folder / "kept.csv").write_text("mine")
    (folder / "folder.csv").mkdir()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    before = sorted(folder.iterdir())
    for source, out, words in [
        (path, "sweep.xlsx", "should end in .csv, .mat or .parquet"),
        (path, "renamed.csv", "is a recording"),
        (path, "folder.csv", "Is a directory"),
        (path, "sweep.parquet", 'pip install ".[parquet]"'),
        (folder / "absent.mcap", "kept.csv", "No such file"),
        (folder / "kept.csv", "kept.csv", "is not a recording"),
    ]:
        outcome = cli("export", source, "--to", folder / out)
        assert (outcome.status, words in outcome.err) == (2, True), outcome.err
    assert sorted(folder.iterdir()) == before
    assert (folder / "kept.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["sweep", None])
def test_a_recovered_file_is_standard_and_still_says_what_it_lost(cli, tmp_path, name):
    path = write_recording(tmp_path / "sweep.mcap", ROWS, name=name)
    damage(path)
    content, damaged = path.read_bytes(), load_recording(path)
    copy = tmp_path / "sweep-recovered.mcap"
    assert cli("recover", path, "--json").json["file"] == str(copy)
    assert path.read_bytes() == content
    with copy.open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages("/samples")
        assert sum(1 for _ in messages) == len(damaged) > 800
    recovered = load_recording(copy)
    assert recovered.rows.tobytes() == ROWS[damaged["tick"]].tobytes()
    assert (recovered.lost, recovered.outcome) == (damaged.lost, None)
    assert (recovered.bench, recovered.experiment) == (damaged.bench, damaged.experiment)
    assert "recovered from sweep.mcap, which was cut short" in recovered.warnings[0]


def test_recover_leaves_an_intact_file_alone_and_overwrites_nothing(cli, path):
    assert "nothing to recover" in cli("recover", path).out
    refused = cli("recover", path, "--to", path)
    assert (refused.status, "overwrites nothing" in refused.err) == (2, True)
    assert list(path.parent.iterdir()) == [path]
