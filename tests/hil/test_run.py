"""`seadaq run --do`: its refusals, its questions, and what it leaves behind."""

import io
import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest

from seadaq.files.recording.load import load_recording
from tests.support.daemons import FORGIVING, LONG_STEP, wait_for

SMALL_STEP = {"kind": "step", "amplitude": 0.002, "duration": 0.2}
TWO_FIXTURES = {
    "loose": SMALL_STEP | {"fixture": "free"},
    "held": SMALL_STEP | {"fixture": "locked"},
}


@pytest.fixture
def run_on(cli, monkeypatch):
    """As on hardware: the simulator is only a device on a port."""

    def run(running, *options, typed="", stdin=None):
        monkeypatch.setattr("sys.stdin", stdin or io.StringIO(typed))
        done = cli("run", running.bench_path, "--out", running.out, "--json", *options)
        return done.status, done.json, done.err

    return run


def test_the_operator_confirms_the_zero_and_each_fixture(benches, run_on):
    running = benches.simulated(experiments=TWO_FIXTURES)
    status, result, err = run_on(running, "--do=loose", "--do=held", typed="y\nYes\n")
    assert (status, list(result["recordings"])) == (0, ["loose", "held"])
    assert err.index("for the zero") < err.index("loose started") < err.index("Lock the load")


def test_nothing_moves_without_a_yes(benches, run_on):
    running = benches.simulated(experiments=TWO_FIXTURES)
    status, result, _ = run_on(running, "--do=loose")
    assert (status, "pass --yes" in result["error"]) == (1, True)
    assert not running.simulator.true_torque().any()


def test_yes_never_answers_for_a_change_of_fixture(benches, run_on):
    running = benches.simulated(experiments=TWO_FIXTURES)
    status, result, _ = run_on(running, "--do=loose", "--do=held", "--yes", "--scale=0.5")
    assert (status, list(result["recordings"])) == (1, ["loose"])
    assert "'locked' for held was not confirmed" in result["error"]
    assert running.simulator.true_torque().max() == pytest.approx(0.001)
    assert (running.out / "report.html").exists()


def test_a_second_run_resets_an_old_fault_and_overwrites_no_recording(benches, run_on):
    running = benches.simulated(experiments=TWO_FIXTURES)
    first = run_on(running, "--do=loose", "--yes")[1]["recordings"]["loose"]
    before = load_recording(first).rows.tobytes()
    running.simulator.inject("emergency_stop", ticks=1)
    status, result, _ = run_on(running, "--do=loose", "--yes", "--reset")
    assert (status, result["recordings"]["loose"] != first) == (0, True)
    assert "cleared an earlier fault: the emergency stop was pressed" in result["warnings"]
    assert any("holds an earlier run" in warning for warning in result["warnings"])
    assert load_recording(first).rows.tobytes() == before


@pytest.mark.parametrize("how", ["signal", "stop"])
def test_an_interrupted_run_ends_without_its_later_experiments(benches, cli, how):
    running = benches.simulated(
        experiments={"long": LONG_STEP, **TWO_FIXTURES}, sim={"fixture": "locked"}
    )
    benches.launch(running, "--do=long", "--do=held", "--yes")
    wait_for(lambda: running.simulator.state()["torque"])
    assert "in charge" in cli("arm", "--control", running.control).err
    if how == "signal":
        running.process.send_signal(signal.SIGINT)
    else:
        assert cli("stop", "--control", running.control).status == 0
    assert running.process.wait() == 1
    assert [path.name for path in running.out.glob("*.mcap")] == ["long.mcap"]
    recording = load_recording(running.out / "long.mcap")
    assert (recording.outcome, recording.lost) == ("stopped", 0)
    assert abs(recording["torque_command"][-1]) < 1e-3


def test_a_waveform_from_a_file_is_resampled_to_the_rate(benches, tmp_path):
    (tmp_path / "gait.csv").write_text(
        "Walking\nTime [ms];torque\n0;0\n\n100;0,01\n300;-0,01\n400;0\n"
    )
    gait = benches.record("gait", experiments={"gait": {"kind": "file", "file": "gait.csv"}})
    played = gait["excitation"][100:501]
    expected = np.interp(np.arange(401), [0, 100, 300, 400], [0, 0.01, -0.01, 0])
    assert played == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4\n", "name the waveform's"),
        ("time,u\n0,0\n1,nan\n2,0\n", "data row 2"),
        ("time,u\n0,0\n2,0\n1,0\n", "does not rise at data row 3"),
        ("time,u\n0,0\n1e9,0\n", "the limit at this rate is 20000 s"),
    ],
)
def test_a_bad_waveform_is_refused_before_anything_starts(benches, cli, tmp_path, text, message):
    (tmp_path / "u.csv").write_text(text)
    path = benches.write(experiments={"u": {"kind": "file", "file": "u.csv"}})
    refused = cli("run", path, "--sim", "--do=press", "--do=u", "--out", tmp_path / "out")
    assert (refused.status, message in refused.err) == (2, True), refused.err
    assert not (tmp_path / "out").exists()


def test_a_missing_port_names_the_remedy(benches, cli, tmp_path):
    refused = cli("run", benches.write(device={"port": str(tmp_path / "ttyACM9")}))
    assert refused.status == 1
    assert f"there is no port {tmp_path}/ttyACM9: plug the device in" in refused.err


@pytest.fixture
def bare_pty():
    ours, theirs = os.openpty()
    yield ours, os.ttyname(theirs)
    os.close(ours)
    os.close(theirs)


def test_a_device_that_does_not_answer_names_the_remedy(benches, cli, bare_pty, monkeypatch):
    monkeypatch.setattr("seadaq.drivers.board.BOOT_TIMEOUT", 0.5)
    refused = cli("run", benches.write(device={"port": bare_pty[1]}))
    assert refused.status == 1
    assert "does not answer within 0.5 s: check its power and firmware" in refused.err


def test_a_rate_too_high_for_the_baud_rate_names_the_remedy(benches, cli, bare_pty):
    refused = cli("run", benches.write(device={"port": bare_pty[1], "baud": 115_200}))
    assert refused.status == 2
    assert "needs 380000 baud" in refused.err
    assert "lower device.rate to 303 Hz" in refused.err


def test_a_slow_link_is_refused_with_the_delay_that_it_needs(benches, cli):
    running = benches.simulated(lockstep=False)
    running.simulator.inject("delay", direction="to_host", by=16)
    refused = cli("run", running.bench_path)
    assert refused.status == 1
    assert "latency timer" in refused.err
    assert float(refused.err.partition("round trip takes ")[2].split()[0]) >= 8
    assert "lower device.rate below" in refused.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["run"], "give a bench file"),
        (["run", "--sim", "--do=nothing"], "the bench file has: plateaus"),
        (["run", "--sim", "--do=all", "--scale=nan"], "scale must be above 0"),
        (["run", "bench.toml", "--lockstep"], "--lockstep needs --sim"),
        (["run", "--sim", "--control=tcp://127.0.0.1:1"], "use ssh"),
    ],
)
def test_bad_usage(cli, options, message):
    refused = cli(*options)
    assert (refused.status, message in refused.err) == (2, True), refused.err


def test_a_simulated_calibration_drives_no_other_device(benches, cli, tmp_path):
    (tmp_path / "rehearsal.toml").write_text("simulated = true\n[actuator]\nstiffness = 5.0\n")
    running = benches.simulated(lockstep=False, device=FORGIVING, calibration="rehearsal.toml")
    real_looking = running.simulator.port.resolve()
    refused = cli("run", running.bench_path, "--port", real_looking, "--recorder", "none")
    assert refused.status == 2
    assert "rehearsal.toml was measured on the simulator" in refused.err
    assert benches.launch(running, "--recorder", "none").client.status()["simulated"]


def test_the_motor_does_not_start_unasked_in_the_operators_hands(benches, run_on):
    by_hand = {"kind": "observe", "fixture": "free", "duration": 0.2}
    running = benches.simulated(experiments={"turn": by_hand, **TWO_FIXTURES})
    status, result, err = run_on(running, "--do=turn", "--do=loose", typed="y\n")
    assert (status, list(result["recordings"])) == (1, ["turn"])
    assert err.index("turn is done") < err.index("stand clear")
    assert not running.simulator.true_torque().any()


def test_a_yes_typed_ahead_confirms_no_fixture(benches, run_on):
    running = benches.simulated(experiments=TWO_FIXTURES)
    keyboard, terminal = os.openpty()
    answers = iter([b"y\ny\n", b"n\n"])
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:

        def readline():
            keys.write(next(answers))
            return stdin.readline()

        operator = SimpleNamespace(readline=readline, isatty=stdin.isatty, fileno=stdin.fileno)
        status, _, err = run_on(running, "--do=loose", "--do=held", stdin=operator)
    assert (status, "Next is held" in err) == (1, True)
    assert [path.name for path in running.out.glob("*.mcap")] == ["loose.mcap"]


def test_a_fault_during_a_change_of_fixture_is_not_cleared(benches, run_on):
    running = benches.simulated(lockstep=False, device=FORGIVING, experiments=TWO_FIXTURES)

    def readline():
        running.simulator.inject("reboot")
        benches.connect(running).until(lambda status: status["connected"] and not status["zeroed"])
        return "y\n"

    operator = SimpleNamespace(readline=readline, isatty=lambda: False)
    status, _, err = run_on(running, "--do=loose", "--do=held", "--yes", stdin=operator)
    assert (status, "error: fault: the device restarted" in err) == (1, True)
    assert not (running.out / "held.mcap").exists()


@pytest.mark.parametrize("out", ["notes", "notes/first"])
def test_a_folder_that_cannot_be_made_is_refused_before_anything_moves(benches, cli, tmp_path, out):
    (tmp_path / "notes").touch()
    running = benches.simulated(experiments=TWO_FIXTURES)
    refused = cli("run", running.bench_path, "--do=loose", "--yes", "--out", tmp_path / out)
    assert (refused.status, "notes is not a folder" in refused.err) == (2, True), refused.err
    assert not running.simulator.true_torque().any()
