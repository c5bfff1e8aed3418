"""A waveform's file in the daemon: what the motor really gets, and who reads the file."""

import os

import numpy as np
import pytest

from seadaq.child import call_in_child
from seadaq.errors import InputError, SeadaqError
from seadaq.files import waveform
from tests.support.daemons import HOLDING


def test_the_motor_gets_the_files_unit_and_pace_and_the_daemon_parses_nothing(
    benches, tmp_path, monkeypatch
):
    times = np.arange(31) / 100
    rows = np.column_stack([times, np.interp(times, [0, 0.1, 0.3], [0, 20, 0])])
    for name, header in {"good": "Time_s,torque_mNm", "angle": "time,knee angle (deg)"}.items():
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",", header=header, comments="")
    # The daemon runs in this process, where reading a table now fails.
    monkeypatch.delattr(waveform, "load_table")
    running = benches.in_process(**HOLDING).arm()

    with pytest.raises(InputError, match="is angle in deg"):
        running.client.do("angle", kind="file", file="angle.csv", fixture="locked")
    assert not running.simulator.true_torque().any()

    running.client.do("good", kind="file", file="good.csv", fixture="locked")
    torque = running.simulator.true_torque()
    played = torque[torque.argmax() - 100 :][:301]
    assert played == pytest.approx(np.interp(range(301), [0, 100, 300], [0, 0.02, 0]), abs=1e-6)


def test_a_child_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(SeadaqError, match="ended early, with status 3"):
        call_in_child(os._exit, 3)
