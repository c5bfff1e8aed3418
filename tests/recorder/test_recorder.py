import resource
import signal
import time

import numpy as np
import pytest
import zmq
from mcap.reader import make_reader

from seadaq.files.recording.load import load_recording
from seadaq.recorder.recorder import Recorder
from tests.support.recordings import make_event, make_rows, start_event
from tests.support.streams import FakePublisher, own_recorder


@pytest.fixture
def publisher(sockets):
    with FakePublisher(f"ipc://{sockets}/stream") as publisher:
        yield publisher


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs" / "first"


def assert_rows(path, first, count, rate=1000):
    recording = load_recording(path)
    assert recording.rows.tobytes() == make_rows(count, first, rate).tobytes()
    assert recording.lost == 0
    return recording


def stepping(recorder, condition):
    """`condition`, for a recorder in this process."""
    return lambda: recorder.step() is None or condition()


def catch_up(publisher, recorder):
    last = publisher.send_event(make_event("warning"))
    states = publisher.recorders.values()
    publisher.until(stepping(recorder, lambda: any(state.sequence >= last for state in states)))


def test_each_experiment_gets_its_own_file_from_its_first_row(publisher, out):
    with own_recorder(publisher, out) as process:
        state = publisher.recorder()
        assert not out.exists()
        for _ in range(2):
            publisher.play(130)
            publisher.start()
            publisher.play(1010)
            last = publisher.end()
        publisher.until(lambda: state.sequence == last)
        assert state.saved == {1: str(out / "sweep.mcap"), 2: str(out / "sweep-2.mcap")}
        assert state.rows == publisher.rows_sent
        process.stdin.close()
        publisher.until(lambda: state.left)
        assert (process.wait(), process.stderr.read(), state.failure) == (0, "", None)
    assert assert_rows(out / "sweep.mcap", 130, 1010).outcome == "done"
    assert assert_rows(out / "sweep-2.mcap", 1270, 1010).warnings == ()


def test_a_killed_recorder_is_noticed_and_loses_at_most_200_ms(publisher, out):
    with own_recorder(publisher, out) as process:
        state = publisher.recorder()
        publisher.start()
        publisher.play(1000)
        for _ in range(7):
            publisher.play(20)
            handled = publisher._history.end.sequence - 1
            publisher.until(lambda handled=handled: state.sequence == handled)
            assert publisher.rows_sent - len(load_recording(out / "sweep.mcap")) <= 120
        process.kill()
        assert "ended" in publisher.until(lambda: state.failure)
    recording = load_recording(out / "sweep.mcap")
    assert len(recording) >= max(state.rows, publisher.rows_sent - 200)
    assert assert_rows(out / "sweep.mcap", 0, len(recording)).outcome is None


def test_a_recorder_paused_for_5_s_beside_a_stalled_subscriber_ends_with_every_row(sockets, out):
    with (
        FakePublisher(f"ipc://{sockets}/stream", rate=10_000) as publisher,
        zmq.Context() as context,
        context.socket(zmq.SUB) as stalled,
        own_recorder(publisher, out) as process,
    ):
        stalled.setsockopt(zmq.RCVHWM, 1)
        stalled.subscribe(b"")
        stalled.connect(publisher.stream)
        state = publisher.recorder()
        publisher.start()
        process.send_signal(signal.SIGSTOP)
        # Far more messages than the sockets' queues hold, and the end is among the dropped ones.
        publisher.play(50_000, batch=25)
        last = publisher.end()
        paused = time.monotonic()
        publisher.until(lambda: time.monotonic() > paused + 0.5)
        assert (state.failure, state.rows) == (None, 0)
        process.send_signal(signal.SIGCONT)
        publisher.until(lambda: state.sequence == last)
    assert assert_rows(out / "sweep.mcap", 0, 50_000, 10_000).warnings == ()


def test_a_gap_older_than_the_history_is_written_down(publisher, out):
    with own_recorder(publisher, out) as process:
        state = publisher.recorder()
        publisher.start()
        publisher.play(200)
        publisher.until(lambda: state.rows == 200)
        process.send_signal(signal.SIGSTOP)
        publisher.play(60_000)
        last = publisher.end()
        process.send_signal(signal.SIGCONT)
        publisher.until(lambda: state.sequence == last)
    recording = load_recording(out / "sweep.mcap")
    gaps = [event["rows"] for event in recording.events if event["kind"] == "gap"]
    assert 0 < recording.lost == sum(gaps) == 60_200 - len(recording)
    assert recording["tick"][-30_000:].tolist() == list(range(30_200, 60_200))
    assert "rows are missing" in recording.warnings[0]


def test_a_full_disk_is_reported_to_the_daemon(publisher, out):
    with own_recorder(publisher, out) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        state = publisher.recorder()
        publisher.start()
        publisher.play(5000)
        assert publisher.until(lambda: state.failure) == f"cannot write to {out}: file too large"
        assert process.wait() == 1
        assert "Traceback" not in process.stderr.read()
    recording = load_recording(out / "sweep.mcap")
    assert len(recording) >= max(state.rows, 100)
    assert_rows(out / "sweep.mcap", 0, len(recording))


def test_a_fault_outside_an_experiment_saves_the_10_s_before_it(publisher, out):
    with Recorder(publisher.stream, None, out) as recorder:
        catch_up(publisher, recorder)
        publisher.play(15_000, batch=100)
        publisher.send_event(make_event("fault", cause="deflection"))
        publisher.play(2000, batch=100)
        catch_up(publisher, recorder)
    recording = load_recording(out / "fault.mcap")
    assert recording["time"][[0, -1]] == pytest.approx([5, 15.5], abs=0.11)
    assert (recording.outcome, recording.experiment, recording.lost) == ("fault", None, 0)
    with recording.path.open("rb") as file:
        timeline = make_reader(file).get_summary().statistics
    ends = np.array([timeline.message_start_time, timeline.message_end_time]) / 1e9
    assert ends == pytest.approx(recording["host_time"][[0, -1]], abs=1e-3)


@pytest.mark.parametrize("fault_first", [True, False])
def test_a_fault_in_an_experiment_makes_no_second_file(publisher, out, fault_first):
    with Recorder(publisher.stream, None, out) as recorder:
        catch_up(publisher, recorder)
        publisher.start()
        publisher.play(100)
        steps = [lambda: publisher.end("fault"), lambda: publisher.send_event(make_event("fault"))]
        for step in steps[:: -1 if fault_first else 1]:
            step()
        catch_up(publisher, recorder)
    assert [path.name for path in out.iterdir()] == ["sweep.mcap"]


def test_a_continuous_recording_holds_everything_and_is_split(publisher, out, monkeypatch):
    monkeypatch.setattr("seadaq.recorder.open_files.PART_BYTES", 100_000)
    with Recorder(publisher.stream, None, out, continuous=True) as recorder:
        catch_up(publisher, recorder)
        publisher.play(2000)
        publisher.start()
        publisher.play(500)
        publisher.end()
        publisher.play(2000)
        catch_up(publisher, recorder)
    assert (out / "continuous.part3.mcap").exists()
    recording = assert_rows(out / "continuous.mcap", 0, 4500)
    assert (recording.experiment, recording.warnings) == (None, ())
    assert "experiment_start" in [event["kind"] for event in recording.events]
    assert_rows(out / "sweep.mcap", 2000, 500)


def test_a_recorder_that_joins_late_gets_the_whole_experiment(publisher, out):
    publisher.play(100)
    publisher.start()
    publisher.play(20_000, batch=200)
    with Recorder(publisher.stream, None, out) as recorder:
        publisher.until(stepping(recorder, lambda: publisher.recorders))
        assert publisher.recorder().rows >= 19_900
    assert_rows(out / "sweep.mcap", 100, 20_000)


def test_the_recorder_finishes_its_file_when_the_daemon_goes_and_serves_the_next(publisher, out):
    with Recorder(publisher.stream, None, out) as recorder:
        catch_up(publisher, recorder)
        publisher.start()
        publisher.play(300)
        catch_up(publisher, recorder)
        publisher.close()
        while not any(hasattr(item, "path") for item in recorder.step()):
            pass
        first = assert_rows(out / "sweep.mcap", 0, 300)
        assert (first.outcome, first.events[-1]["kind"]) == (None, "disconnected")
        with FakePublisher(publisher.stream) as restarted:
            catch_up(restarted, recorder)
            restarted.start()
            restarted.play(400)
            restarted.end()
            catch_up(restarted, recorder)
    assert assert_rows(out / "sweep-2.mcap", 0, 400).outcome == "done"


def test_a_name_from_the_stream_cannot_leave_the_folder(publisher, out):
    with Recorder(publisher.stream, None, out) as recorder:
        catch_up(publisher, recorder)
        publisher.send_event(start_event(publisher.bench, "sweep") | {"experiment": "../up"})
        catch_up(publisher, recorder)
    assert [path.name for path in out.parent.rglob("*.mcap")] == ["___up.mcap"]
