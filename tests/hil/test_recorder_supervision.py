"""An experiment depends on its recorder, and on no other subscriber."""

import os
import resource
import signal

import pytest
import zmq

from seadaq.errors import DaemonError
from seadaq.files.recording.load import load_recording
from tests.support.daemons import FORGIVING, HOLDING, LONG_STEP, children_of

EXPERIMENTS = {"long": LONG_STEP, "short": LONG_STEP | {"duration": 6}}


def recorder_of(running):
    running.until(lambda status: status["recorders"])
    if running.recorder:
        return running.recorder.process.pid
    return children_of(running.process)["seadaq.recorder"]


def test_a_dead_recorder_stops_the_experiment_and_is_replaced(benches):
    running = benches.simulated(experiments=EXPERIMENTS, **HOLDING)
    benches.launch(running, constants={"seadaq.campaign.supervisor._RESTART_INTERVAL": 0.5}).arm()
    experiment = running.start("long")
    running.until(lambda status: status["progress"] > 6 / 3600)
    os.kill(recorder_of(running), signal.SIGKILL)
    assert "its recorder failed: its process ended" in str(experiment.exception())
    assert not running.simulator.state()["enabled"]
    kept = load_recording(running.out / "long.mcap")
    assert (kept.outcome, len(kept) > 500) == (None, True)
    running.client.arm()
    assert len(load_recording(running.client.do("short"))) == 6100


def test_a_full_disk_stops_the_experiment(benches):
    running = benches.with_recorder(experiments=EXPERIMENTS, **HOLDING).arm()
    resource.prlimit(recorder_of(running), resource.RLIMIT_FSIZE, (400_000, 400_000))
    with pytest.raises(DaemonError, match="its recorder failed: cannot write to"):
        running.client.do("long")
    assert not running.simulator.state()["enabled"]
    assert len(load_recording(running.out / "long.mcap")) > 1000


def test_a_recorder_paused_for_five_seconds_and_a_stalled_subscriber_cost_no_row(benches):
    running = benches.with_recorder(
        lockstep=False, device=FORGIVING, experiments=EXPERIMENTS, **HOLDING
    )
    with zmq.Context() as context, context.socket(zmq.SUB) as stalled:
        stalled.setsockopt(zmq.RCVHWM, 1)
        stalled.subscribe(b"")
        stalled.connect(running.stream)
        recorder = recorder_of(running.arm())
        experiment = running.start("short")
        os.kill(recorder, signal.SIGSTOP)
        try:
            running.pass_ticks(5 * FORGIVING["rate"])
        finally:
            os.kill(recorder, signal.SIGCONT)
        recording = load_recording(experiment.result())
    assert (len(recording), recording.lost, recording.outcome) == (1525, 0, "done")


def test_a_recorder_too_far_behind_stops_the_experiment(benches, monkeypatch):
    monkeypatch.setattr("seadaq.daemon.experiment_run.MAX_RECORDER_LAG", 4.0)
    running = benches.in_process(records=True, experiments=EXPERIMENTS, **HOLDING).arm()
    recorder = benches.spawn("record", "--stream", running.stream, "--out", running.out)
    experiment = running.start("long")
    recorder.send_signal(signal.SIGSTOP)
    running.until(lambda status: status["state"] == "disarmed")
    recorder.send_signal(signal.SIGCONT)
    assert "its recorder fell" in str(experiment.exception())
    assert load_recording(running.out / "long.mcap").lost == 0


def test_an_experiment_waits_for_its_recorder(benches, monkeypatch):
    monkeypatch.setattr("seadaq.daemon.operations.RECORDER_TIMEOUT", 0.1)
    running = benches.in_process(records=True, **HOLDING).arm()
    with pytest.raises(DaemonError, match="start `seadaq record`"):
        running.client.do("press")
    assert not running.simulator.true_torque().any()
