"""What each command does to the file that it replaces, and what a full disk leaves."""

import resource
import subprocess
import time

import pytest

from seadaq.errors import InputError
from seadaq.views.plots.figure import new_figure, save_figure
from tests.support.benches import write_bench
from tests.support.recordings import make_rows, write_recording


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "sweep.mcap", make_rows(300))


@pytest.mark.parametrize("suffix", ["csv", "mat", "parquet"])
def test_an_export_keeps_the_file_that_it_replaces_once(cli, recording, monkeypatch, suffix):
    out, kept = (recording.with_name(f"{stem}.{suffix}") for stem in ("weights", "weights.old1"))
    out.write_text("mine")
    assert f"kept as {kept}" in cli("export", recording, "--to", out).out
    monkeypatch.setattr(time, "asctime", lambda: "a day later")
    assert cli("export", recording, "--to", out, "--json").json["kept"] is None
    assert (set(contents(out.parent)), kept.read_text()) == ({recording, out, kept}, "mine")


def test_tune_keeps_the_bench_file_that_it_edits(cli, tmp_path):
    path = write_bench(tmp_path / "bench.toml", controllers=None, experiments=None)
    before, kept = path.read_bytes(), tmp_path / "bench.old1.toml"
    assert f"kept as {kept}" in cli("tune", path, "--write", "--bandwidth", 10).out
    assert kept.read_bytes() == before != path.read_bytes()


def test_sim_keeps_an_earlier_truth_file(benches, sockets, tmp_path):
    truth, kept = tmp_path / "truth.csv", tmp_path / "truth.old1.csv"
    truth.write_text("mine")
    arguments = ("--link", sockets / "port", "--lockstep", "--truth", truth)
    simulator = benches.spawn("sim", *arguments, stderr=subprocess.PIPE, text=True)
    assert f"kept as {kept}" in next(line for line in simulator.stderr if "truth.csv" in line)
    simulator.terminate()
    assert (simulator.wait(), kept.read_text()) == (0, "mine")
    assert truth.read_text().startswith("time,torque\n")


def test_a_picture_is_replaced(tmp_path):
    path = tmp_path / "plot.PNG"
    path.write_text("old")
    save_figure(new_figure()[0], path)
    assert [content[:4] for content in contents(tmp_path).values()] == [b"\x89PNG"]


def test_a_full_disk_leaves_nothing_that_blocks_the_retry(cli, recording, tmp_path):
    (tmp_path / "old.csv").write_text("mine")
    (tmp_path / "old.png").write_text("mine")
    commands = [
        ("init", tmp_path / "new folder" / "bench.toml"),
        ("export", recording, "--to", tmp_path / "old.csv"),
        ("recover", recording, "--to", tmp_path / "copy.mcap"),
    ]
    before, figure = contents(tmp_path), new_figure()[0]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        outcomes = [cli(*command) for command in commands]
        with pytest.raises(InputError, match="File too large"):
            save_figure(figure, tmp_path / "old.png")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(each.status, "File too large" in each.err) for each in outcomes] == [(2, True)] * 3
    assert (contents(tmp_path), set(tmp_path.iterdir())) == (before, set(before))
    assert [cli(*command).status for command in commands] == [0] * 3
