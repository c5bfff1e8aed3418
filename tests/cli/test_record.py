import json
import signal

import pytest

from seadaq.files.recording.load import load_recording
from tests.support.benches import CUBIC, make_bench
from tests.support.simulated_runs import play
from tests.support.streams import FakePublisher, running


def test_record_prints_and_saves_results_and_finishes_its_file_on_sigterm(sockets, tmp_path):
    bench = make_bench(sim={"efficiency": CUBIC}, experiments={"plateaus": {"hold": 1.0}})
    stairs, chirp = (play(bench, name) for name in ("plateaus", "sweep"))
    (tmp_path / "sweep.frf.json").write_text("mine")
    with (
        FakePublisher(f"ipc://{sockets}/stream", bench=bench) as publisher,
        running(
            "-m", "seadaq", "record", "--stream", publisher.stream, "--out", tmp_path
        ) as process,
    ):
        state = publisher.recorder()
        publisher.start("plateaus")
        publisher.send_rows(stairs.tobytes())
        publisher.end()
        publisher.until(lambda: state.saved)
        publisher.start("sweep")
        publisher.send_rows(chirp[:17_000].tobytes())
        publisher.until(lambda: state.rows == publisher.rows_sent)
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate()
    assert (process.returncode, "Traceback" in err) == (0, False)
    assert f"saved {tmp_path / 'plateaus.mcap'}" in out
    assert "resonance: 22.1" in out
    kept = tmp_path / "sweep.frf.old1.json"
    assert (kept.read_text(), f"kept as {kept}" in out) == ("mine", True)
    fit = json.loads((tmp_path / "plateaus.efficiency.json").read_text())
    assert fit["coefficients"] == pytest.approx(CUBIC, rel=0.01, abs=0.01)
    assert 30 < json.loads((tmp_path / "sweep.frf.json").read_text())["frequency"][-1] < 44
    assert sorted(path.name for path in tmp_path.glob("*.png")) == [
        *("plateaus.efficiency.png", "sweep.frf.png")
    ]
    cut = load_recording(tmp_path / "sweep.mcap")
    assert (len(cut), cut.outcome, cut.warnings) == (17_000, None, ())


def test_record_says_at_once_when_it_cannot_write(cli, sockets, tmp_path):
    (tmp_path / "runs").touch()
    outcome = cli("record", "--stream", f"ipc://{sockets}/stream", "--out", tmp_path / "runs")
    assert (outcome.status, "is not a folder that you can write to" in outcome.err) == (2, True)


def test_record_says_when_it_has_recorded_nothing(cli, sockets, tmp_path):
    arguments = ("--stream", f"ipc://{sockets}/stream", "--out", tmp_path, "--duration", 0.05)
    outcome = cli("record", *arguments, "--json")
    assert outcome.json["recordings"] == {}
    assert "nothing was recorded" in outcome.json["warnings"][0]
