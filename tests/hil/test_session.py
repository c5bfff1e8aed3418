"""`Session`: experiments that are not in the bench file, each chosen from the last recording."""

import numpy as np
import pytest

from seadaq.bench.signals import Flag
from seadaq.bench.tables.experiments import Sine, Step
from seadaq.campaign.supervisor import Options, Supervisor
from seadaq.daemon.daemon import Daemon
from seadaq.doctor.pulses import run_pulses
from seadaq.errors import DaemonError, DeviceError, InputError
from seadaq.files.bench import read_bench_file
from seadaq.session import Session
from tests.support.daemons import FORGIVING, in_background, wait_for

BENCH = {"device": {"rate": 250}, "sim": {"fixture": "locked"}, "experiments": None}


def step(amplitude, duration=0.2):
    return Step(kind="step", fixture="locked", amplitude=amplitude, duration=duration)


@pytest.fixture
def running(benches):
    running = benches.simulated(**BENCH)
    with Daemon(read_bench_file(running.bench_path), records=False, scripted=True) as daemon:
        running.daemon = daemon
        yield benches.connect(running)


def is_enabled(running):
    return running.simulator.state()["enabled"]


def test_each_step_is_sized_from_the_last_and_recorded(benches, tmp_path):
    file, options = read_bench_file(benches.write(**BENCH)), Options(tmp_path, True, True)
    with Supervisor(file, options, scripted=True) as supervisor:
        session = supervisor.session()
        probe = session.run(step(0.01, 2), "probe")
        assert not supervisor.simulator.state()["enabled"]
        sized = session.run(step(0.01 * 0.1 / probe["deflection"].max(), 2))
    assert sized["deflection"].max() == pytest.approx(0.1, rel=0.02)
    assert (probe.path, sized.path) == (tmp_path / "probe.mcap", tmp_path / "step.mcap")
    assert (probe.outcome, probe.experiment) == ("done", step(0.01, 2))


def test_a_refused_experiment_leaves_the_motor_off_and_the_session_usable(running):
    session = Session(running.daemon, yes=True)
    with pytest.raises(InputError, match="frequency"):
        session.run(Sine(kind="sine", fixture="locked", amplitude=0.01, frequency=200, duration=1))
    with pytest.raises(DaemonError, match="--force"):
        session.run(step(10))
    assert (is_enabled(running), running.simulator.true_torque().any()) == (False, False)
    recording = session.run(step(0.01))
    assert (recording.experiment, recording.outcome, len(recording)) == (step(0.01), "done", 75)
    assert np.count_nonzero(recording["flags"] & Flag.PLAYING) == 50


def test_a_stop_between_experiments_cancels_all_later_ones(running):
    session = Session(running.daemon, yes=True)
    session.run(step(0.01))
    running.client.stop()
    for _ in range(2):
        with pytest.raises(DaemonError, match="a stop cancelled"):
            session.run(step(0.02))
    assert running.simulator.true_torque().max() == pytest.approx(0.01)


def test_the_fixture_cannot_change_while_the_motor_stays_armed(running):
    session = Session(running.daemon, yes=True)
    session.run(step(0.01), stay_armed=True)
    assert is_enabled(running)
    with pytest.raises(DaemonError, match="another fixture"):
        session.run(step(0.02).model_copy(update={"fixture": "free"}))
    assert not is_enabled(running)


def test_without_check_a_fault_gives_its_rows_and_ends_the_session(running):
    session = Session(running.daemon, yes=True, precheck=False)
    recording = session.run(step(0.12, 5), stay_armed=True, check=False)
    assert (recording.outcome, recording["deflection"][-1] > 0.4) == ("fault", True)
    with pytest.raises(DeviceError, match=r"limits\.deflection"):
        session.run(step(0.01))


def test_the_doctors_pulses_obey_stop_and_leave_no_file(benches, cli, sockets, monkeypatch):
    monkeypatch.setattr("seadaq.stream.control.SERVICE_DIRECTORY", sockets / "service")
    running = benches.simulated(sim={"motor_friction": 0.1}, lockstep=False, device=FORGIVING)
    pulses = in_background(lambda: run_pulses(running.simulator.bench, "free"))
    wait_for(lambda: running.simulator.state()["torque"])
    assert (cli("stop").status, is_enabled(running)) == (0, False)
    assert "stop" in str(pulses.exception())
    assert [path.suffix for path in sockets.iterdir()] == [".seadaq-memory"]
