"""A waveform from a file is played with its own unit and timing, or is refused."""

import math
import re

import numpy as np
import pytest
import scipy.io

from seadaq.bench.tables.experiments import Waveform
from seadaq.errors import InputError
from seadaq.files.waveform import read_waveform
from tests.support.recordings import make_rows, write_recording

RATE = 1000
TIMES = np.arange(201) / 100
UNITS = {"motor_torque": "Nm", "output_torque": "N", "rest_angle": "rad"}
ANGLE = {"excite": "rest_angle"}


def triangle(times):
    return 1 - np.abs(times - 1)


EXPECTED = triangle(np.arange(2001) / RATE)


def read(path, **keys):
    experiment = Waveform(kind="file", file=path.name, **keys)
    return read_waveform(path, experiment, RATE, UNITS[experiment.excite])


@pytest.fixture
def play(tmp_path):
    def run(header, *columns, **keys):
        rows = np.column_stack(columns or (TIMES, triangle(TIMES)))
        path = tmp_path / "wave.csv"
        np.savetxt(path, rows, "%.15g", ",", header=header, comments="", encoding="utf-8")
        return read(path, **keys)

    return run


@pytest.mark.parametrize(
    ("header", "keys", "factor"),
    [
        ("time,torque", {}, 1),
        ("time,tau_m", {}, 1),
        ("time,knee motor torque", {}, 1),
        ("time,knee_torque", {"column": "knee_torque:Nm"}, 1),
        ("time,torque_min", {}, 1),
        ("time,gain [-]", {}, 1),
        ("time,torque_m_Nm", {}, 1),
        ("time,torque (mNm)", {}, 1e-3),
        ("time,torque_mNm", {}, 1e-3),
        ("time,torque_mN_m", {}, 1e-3),
        ("time,torque_mNm", {"column": "2:-1"}, -1e-3),
        ("time,torque_mNm", {"column": "2:mNm"}, 1e-3),
        ("time,torque_mNm", {"column": "2:0.001"}, 1e-3),
        ("time,torque\ns,Ncm", {}, 1e-2),
        ("time,torque (mNm)\ns,-", {}, 1e-3),
        ("time,torque_mNm\ns,-", {}, 1e-3),
        ("time,torque (mNm)\ns,Nm", {"column": "torque:Nm"}, 1),
        ("time,moment (Nm/kg)", {"column": "moment:70"}, 70),
        ("time,angle (deg)", {"column": "angle:Nm"}, 1),
        ("time,force_kN", {"excite": "output_torque"}, 1e3),
        ("time,knee angle (deg)", ANGLE, math.pi / 180),
        ("time,knee_deg", ANGLE, math.pi / 180),
        ("time,knee_deg_left", ANGLE, math.pi / 180),
        ("time,kneeDeg", ANGLE, math.pi / 180),
        ("time,Knee/°", ANGLE, math.pi / 180),
    ],
)
def test_a_suitable_unit_is_converted_once(play, header, keys, factor):
    assert play(header, **keys)[0] == pytest.approx(factor * EXPECTED, abs=1e-12)


@pytest.mark.parametrize(
    ("header", "keys", "message"),
    [
        ("time,knee angle (deg)", {}, 'is angle in deg, and excite = "motor_torque" needs torque'),
        ("time,knee\ns,deg", {}, "is angle in deg"),
        ("time,knee_deg", {}, "is angle in deg"),
        ("time,knee", {"column": "knee:deg"}, "is angle in deg"),
        ("time,knee (deg)", {"column": "knee:0.5"}, "is angle in deg"),
        ("time,torque (mNm)\ns,Nm", {}, "is in Nm by the row of units, and not by its name"),
        ("time,current_A", {}, "is current in A"),
        ("time,pull [N]", {}, "is force in N"),
        ("time,u [Nm]", {"excite": "output_torque"}, "needs force in N"),
        ("time,u [Nm]", ANGLE, "needs angle in rad"),
        ("time,u [mm]", ANGLE, "needs angle in rad"),
        ("time,knee_angle", {}, "named as another quantity"),
        ("time,torque", ANGLE, "named as another quantity"),
        ("time,output_torque (Nm)", {}, "the gear would multiply it"),
        ("time,ankle_moment", {}, "the gear would multiply it"),
        ("time,knee_flexion", {}, "the gear would multiply it"),
        ("time,moment (Nm/kg)", {}, "'Nm/kg', which is not a known unit"),
        ("time,moment (Nm/kg)", {"column": "moment:-1"}, "'Nm/kg', which is not a known unit"),
        ("time,moment_Nm_per_kg", {}, "'Nm per kg', which is not a known unit"),
        ("time,u [%]", {}, "'%', which is not a known unit"),
        ("time,knee_counts", ANGLE, "'counts', which is not a known unit"),
        ("time,knee_deg_x100", ANGLE, "'deg x100', which is not a known unit"),
        ("frame,torque", {"column": "torque"}, "not clear which is the time"),
        ("", {"column": "2"}, "not clear which is the time"),
        ("frame,torque", {}, "name the waveform's"),
        ("time [%],torque", {}, "not a unit of time"),
        ("time,torque", {"time": "torque", "column": "2"}, "both name 'torque'"),
        ("time_us,torque", {}, "less than a tick"),
    ],
)
def test_an_ambiguous_unit_or_time_column_is_refused(play, header, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        play(header, **keys)


@pytest.mark.parametrize(
    ("name", "times", "keys"),
    [
        ("Time_s", TIMES, {}),
        ("Time (sec.)", TIMES, {}),
        ("timestamp", TIMES + 1_700_000_000.1, {}),
        ("time_ms", 1e3 * TIMES, {}),
        ("timeMs", 1e3 * TIMES, {}),
        ("millis", 1e3 * TIMES, {}),
        ("Elapsed time [us]", 1e6 * TIMES, {}),
        ("t_min", TIMES / 60, {}),
        ("timestamp", 1e3 * TIMES, {"time": "timestamp:ms"}),
        ("since_start_ms", 1e3 * TIMES, {"time": "1"}),
        ("frame", 100 * TIMES, {"time": "frame:0.01"}),
    ],
)
def test_the_time_column_sets_the_timing(play, name, times, keys):
    played = play(f"{name},torque", times, triangle(TIMES), **keys)[0]
    assert played == pytest.approx(EXPECTED, abs=1e-6)


def test_a_time_that_may_be_in_milliseconds_and_two_time_columns_are_refused(play):
    for keys in ({}, {"time": "timestamp"}):
        with pytest.raises(InputError, match=r'rises by 10 per row.*time = "timestamp:ms"'):
            play("timestamp,torque", 1e3 * TIMES, triangle(TIMES), **keys)
    assert play("time,torque", [0, 1, 2], [0, 1, 0])[0] == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match="not clear which is the time"):
        play("time,timestamp,torque", TIMES, 2 * TIMES, triangle(TIMES))


def test_a_row_is_a_tick_in_a_file_of_one_column_or_when_the_user_says_so(play):
    assert play("torque", EXPECTED)[0] == pytest.approx(EXPECTED)
    played = play("frame,torque", np.arange(2001), EXPECTED, column="torque", time="none")[0]
    assert played == pytest.approx(EXPECTED)


def test_the_time_and_units_of_a_mat_struct_a_recording_and_its_export_are_used(cli, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"log": {"t": TIMES, "u": triangle(TIMES)}})
    assert read(tmp_path / "a.mat")[0] == pytest.approx(EXPECTED)
    rows = make_rows(201, rate=100, excitation=triangle(TIMES))
    cli("export", write_recording(tmp_path / "a.mcap", rows), "--to", tmp_path / "a.parquet")
    for name in ("a.mcap", "a.parquet"):
        assert read(tmp_path / name, column="excitation")[0] == pytest.approx(EXPECTED)
        with pytest.raises(InputError, match="is torque in Nm"):
            read(tmp_path / name, column="excitation", **ANGLE)


def test_an_instrument_s_own_times_are_used(tmp_path):
    rows = "".join(f"{k},{value}\n" for k, value in enumerate(triangle(TIMES)))
    (tmp_path / "a.csv").write_text(f"X,CH1,Start,Increment\nSequence,Volt,-1.0,0.01\n{rows}")
    assert read(tmp_path / "a.csv", column="CH1:Nm")[0] == pytest.approx(EXPECTED, abs=1e-12)


def test_a_column_of_remarks_is_not_taken_for_the_waveform(tmp_path):
    (tmp_path / "a.csv").write_text("time,torque,remarks\n0,0,start\n1,1,\n2,0,end\n")
    assert read(tmp_path / "a.csv")[0] == pytest.approx(EXPECTED)


def test_a_gap_gets_a_warning(play):
    times = np.delete(TIMES, range(50, 70))
    [warning] = play("time,torque", times, triangle(times))[1]
    assert "1 gap(s)" in warning
    assert "0.21 s before data row 51, where rows are 0.01 s apart" in warning


@pytest.mark.parametrize(
    ("first", "last", "repeat", "steps"),
    [
        (3, 0, 1, "6 Nm in its first row"),
        (0, 3, 1, "-6 Nm after its last row"),
        (0, 3, 2, "-6 Nm after its last row, and of -6 Nm between repeats"),
        (3, 3, 2, "6 Nm in its first row, and of -6 Nm after its last row"),
    ],
)
def test_each_step_gets_a_warning(play, first, last, repeat, steps):
    ramp = np.linspace(first, last, 201)
    [warning] = play("time,torque", TIMES, ramp, amplitude=2, repeat=repeat)[1]
    assert f"a step of {steps}:" in warning


def test_an_assumed_rate_or_unit_gets_a_warning(play):
    wave = np.sin(np.arange(50) / 50 * math.tau)
    assert "a row is a tick" in play("torque", wave)[1][0]
    assert "converted to SI" in play("time,torque_mNm")[1][0]


def test_jitter_and_a_period_that_ends_one_row_early_get_no_warning(play):
    jittery = TIMES + np.random.default_rng(0).uniform(-0.003, 0.003, 201)
    assert play("time,torque", jittery, triangle(TIMES))[1] == []
    assert play("torque", np.sin(np.arange(50) / 50 * math.tau), repeat=5, time="none")[1] == []
