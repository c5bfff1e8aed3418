"""Experiments on a load that moves, and the simulator that moves it."""

import math

import numpy as np
import pytest

from seadaq import DaemonError, InputError, load_recording
from seadaq.bench.signals import Flag
from seadaq.files.waveform import read_waveform
from tests.motion.knee import KNEE, SINE, SWING, knee
from tests.support.benches import merged
from tests.support.closed_loop import experiment, phasor

PERIOD = 1.2


def stride(time):
    phase = math.tau * time / PERIOD
    return 0.1 + 0.3 * np.sin(phase) + 0.1 * np.cos(2 * phase)


def write_stride(path, seconds=PERIOD):
    time = np.linspace(0, seconds, 101)
    torque = np.round(10 * np.sin(math.tau * time / PERIOD), 9)
    columns = np.column_stack([time, np.degrees(stride(time)), torque])
    np.savetxt(path, columns, delimiter=",", header="time,angle [deg],torque [Nm]", comments="")
    return path


def test_the_joint_is_armed_and_an_experiment_starts_while_the_load_moves(benches):
    running = benches.with_recorder(**KNEE)
    running.client.zero()
    running.simulator.inject("fixture", fixture="moved", **SWING)
    running.pass_ticks(800)
    running.client.arm("zero")
    recording = load_recording(running.client.do("sine", **SINE | {"duration": 2}))
    assert np.ptp(recording["load_angle"]) == pytest.approx(1.1, abs=0.01)
    with pytest.raises(DaemonError, match=r'does not come to rest.*fixture = "moved"'):
        running.client.do("sine", **SINE | {"fixture": "locked"})


def test_the_load_follows_a_file_in_step_with_the_waveform_for_every_cycle(benches, tmp_path):
    write_stride(tmp_path / "stride.csv")
    gait = {"kind": "file", "file": "stride.csv", "column": "torque", "repeat": 20}
    gait |= {"controller": "zero", "excite": "output_torque", "motion": {"file": "stride.csv"}}
    rows = benches.record("gait", **merged(KNEE, {"experiments": {"gait": gait}})).rows
    rows = rows[rows["flags"] & Flag.PLAYING != 0]
    time = rows["time"] - rows["time"][0]
    assert len(rows) == 20 * 1200
    assert rows["load_angle"][1000:] == pytest.approx(stride(time[1000:]), abs=0.006)
    assert rows["excitation"] == pytest.approx(10 * np.sin(math.tau * time / PERIOD), abs=0.01)


def test_a_stride_in_percent_with_no_last_row_repeats_with_its_torque(benches, tmp_path):
    percent = np.arange(0, 100, 4)
    angle, torque = 0.3 * np.sin(math.tau * percent / 100), np.sin(math.pi * percent / 96)
    columns = np.column_stack([percent, angle, torque])
    np.savetxt(tmp_path / "a.csv", columns, "%.5f", ",", header="percent,angle,torque", comments="")
    gait = {"kind": "file", "file": "a.csv", "column": "torque", "time": "percent:0.011"}
    gait |= {"repeat": 6, "controller": "zero", "excite": "output_torque"}
    gait |= {"motion": {"file": "a.csv"}}
    rows = benches.record("gait", **merged(KNEE, {"experiments": {"gait": gait}})).rows
    cycles = rows["load_angle"][rows["flags"] & Flag.PLAYING != 0].reshape(6, -1)
    assert np.ptp(cycles[-1]) > 0.5
    assert cycles[-1] == pytest.approx(cycles[1], abs=0.003)


def test_a_file_that_is_no_cycle_holds_its_last_angle(seadaq_simulator, tmp_path):
    path = write_stride(tmp_path / "part.csv", PERIOD / 4)
    simulator = seadaq_simulator(knee())
    tick = simulator.inject("fixture", fixture="moved", file=path, amplitude=-2)["tick"]
    simulator.inject("unanswered")
    while (state := simulator.state())["tick"] < tick + 1000:
        pass
    assert state["load_angle"] == pytest.approx(-2 * stride(PERIOD / 4), abs=1e-3)


def test_repeated_experiments_swing_around_the_same_angle(benches):
    swung = SINE | {"duration": 2.4, "motion": SWING}
    client = benches.as_process("--sim", "--lockstep", **KNEE).arm("zero").client
    for _ in range(2):
        rows = load_recording(client.do("swung", **swung)).rows[1000:]
        assert rows["load_angle"].max() == pytest.approx(0.55, abs=0.003)
        assert abs(phasor(rows, "load_angle", 0.9)) == pytest.approx(0.55, abs=0.003)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("time,angle\n0,0\n0.5,40\n1,0", 'limits.travel.*"NAME:deg"'),
        ("time,torque\n0,0\n0.5,0.1\n1,0", "named as another quantity"),
        ("angle\n0\n0.1\n0", "needs a time column"),
    ],
)
def test_a_motion_file_that_is_unclear_names_the_cause(seadaq_simulator, tmp_path, text, problem):
    (path := tmp_path / "motion.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        seadaq_simulator(knee()).inject("fixture", fixture="moved", file=path)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"motion": {"amplitude": 1}}, "one of frequency, band and file"),
        ({"motion": {"frequency": 1}}, "needs an amplitude"),
        ({"motion": SWING, "fixture": "locked"}, "a locked load has no motion"),
    ],
)
def test_a_motion_that_contradicts_itself_is_refused(keys, problem):
    with pytest.raises(InputError, match=problem):
        knee(experiments={"x": SINE | keys})


def test_a_single_play_keeps_the_last_row_and_a_repeat_does_not(tmp_path):
    path = write_stride(tmp_path / "stride.csv")
    for repeat, ticks in (1, 1201), (2, 1200):
        keys = {"file": "", "column": "torque", "excite": "output_torque", "repeat": repeat}
        assert len(read_waveform(path, experiment("file", **keys), 1000, "Nm")[0]) == ticks
