"""The text that LabVIEW, oscilloscopes, serial monitors and topic loggers save."""

import math

import numpy as np
import pytest

from seadaq.errors import InputError


def lvm_header(x_columns, separator="Tab"):
    return (
        f"LabVIEW Measurement\t\nSeparator\t{separator}\nX_Columns\t{x_columns}\n"
        "***End_of_Header***\t\n\t\n"
    )


def lvm_segment(rows, x0=0.0, clock="08:00:00.0", step=0.25, names="Angle\tTorque"):
    tags = {"Samples": 3, "Date": "2030/05/06", "Time": clock, "X0": x0, "Delta_X": step}
    lines = [f"{tag}\t{value}\t{value}\t" for tag, value in tags.items()]
    lines += ["Y_Unit_Label\tdeg\tmNm\t", "***End_of_Header***\t", f"X_Value\t{names}\tComment"]
    return "\n".join([*lines, rows, ""])


NO_X = "\t90\t1.5\tstart, by hand\n\t180\t2.500\n\t270\t3.5"
ONE_X = "0\t90\t1.5\n0.25\t180\t2.500\n0.5\t270\t3.5"
MULTI_X = (
    "Y_Unit_Label\tdeg\t\tmNm\nX_Value\tAngle\tX_Value\tTorque\tComment\n"
    "0\t90\t0\t1.5\n0.25\t180\t0.25\t2.5\n0.5\t270\t0.5\t3.5\n"
)


@pytest.mark.parametrize(
    "text",
    [
        lvm_header("No") + lvm_segment(NO_X),
        lvm_header("One") + lvm_segment(ONE_X),
        lvm_header("Multi") + MULTI_X,
        (lvm_header("No") + lvm_segment(NO_X)).replace(".", ","),
        (lvm_header("One", "Comma") + lvm_segment(ONE_X)).replace("\t", ","),
        lvm_header("One") + lvm_segment(ONE_X) + "***Start_Special***\n7\t8\t9\n***End_Special***",
    ],
)
def test_lvm(table_of, text):
    table = table_of(text)
    assert table.column("2") == pytest.approx(np.array([0.5, 1, 1.5]) * math.pi)
    assert table.column("Torque") == pytest.approx([1.5e-3, 2.5e-3, 3.5e-3])
    assert list(table.times(None, None)) == list(table.times("X_Value", None)) == [0, 0.25, 0.5]


@pytest.mark.parametrize(
    ("second", "start", "warns"),
    [
        ({"x0": 0.75}, 0.75, False),
        ({"clock": "08:00:00.76"}, 0.75, False),
        ({"clock": "08:00:10.0"}, 10, False),
        ({}, 0.75, True),
    ],
)
def test_lvm_segments_follow_each_other(table_of, second, start, warns):
    table = table_of(lvm_header("No") + lvm_segment(NO_X) + lvm_segment(NO_X, **second))
    assert bool(table.warnings) == warns
    assert list(table.column("Angle:1")) == [90, 180, 270] * 2
    assert list(table.times(None, None)) == [0, 0.25, 0.5, start, start + 0.25, start + 0.5]


def test_lvm_segments_of_other_channels_stay_apart(table_of):
    table = table_of(lvm_header("No") + lvm_segment(NO_X) + lvm_segment(NO_X, 5, names="A\tB"))
    assert len(table.column("Angle")) == len(table.column("2.B")) == 3
    with pytest.raises(InputError, match="sampled at different times"):
        table.times(None, None)


def test_the_default_step_of_an_lvm_is_no_time(table_of):
    assert table_of(lvm_header("No") + lvm_segment(NO_X, step=1)).times(None, None) is None


ROWS = "-1.0E-03,+2.5E-01\n0.0,+5.0E-01\n1.0E-03,+7.5E-01\n"
SCOPES = {
    "keysight": "x-axis,1\nsecond,Volt\n" + ROWS,
    "rigol": "X,CH1,Start,Increment,\nSequence,Volt,-3e-3,1e-3\n2,0.25,\n3,0.5,\n4,0.75,\n",
    "siglent": "Record Length,Analog:3\nHorizontal Units,us,,\nSource,CH1\nSecond,Volt\n" + ROWS,
    "tektronix": "Model,X1\nHorizontal Units,s\nRecord Length,3\nVertical Units,V\n,\nTIME,CH1\n"
    + ROWS,
    "old tektronix": "Record Length,3,,-0.001,0.25,\nSource,CH1,,0,0.5,\n"
    "Vertical Units,V,,0.001,0.75,\nHorizontal Units,s,,0.002,1,\n",
    "pico": "Time;Channel A\n(ms);(mV)\n\n-1,0;250,0\n0,0;500,0\n1,0;750,0\n",
}


@pytest.mark.parametrize("maker", SCOPES)
def test_an_oscilloscope_gives_its_channel_unit_and_times(table_of, maker):
    table = table_of(SCOPES[maker])
    assert table.warnings == []
    channel = "Channel A" if maker == "pico" else "CH1"
    assert table.column(channel)[:3] == pytest.approx([0.25, 0.5, 0.75])
    assert table.unit(channel) in ("V", "Volt", "mV")
    assert table.times(None, None)[:3] == pytest.approx([-1e-3, 0, 1e-3])


def test_a_number_is_a_channel_s_name_before_it_is_a_place(table_of):
    one = table_of(SCOPES["keysight"])
    assert (list(one.column("2")), one.warnings) == ([0.25, 0.5, 0.75], [])
    two = table_of("x-axis,1,2\nsecond,Volt,Volt\n0,1,5\n1,2,6\n")
    assert list(two.column("2")) == [5, 6]
    assert "which is number 3" in two.warnings[0]


@pytest.mark.parametrize(
    "line",
    [
        "set:{a} speed:{b}\n",
        "09:30:0{k}.250 -> set:{a} speed:{b}\n",
        "[09:30:0{k}.250] set = {a}, speed = {b}\n",
        "set: {a}\tmode:run\tspeed: {b} rad/s\n",
        ">set:{a}\n>speed:{b}\n",
        '{{"set": {a}, "speed": {b}}}\n',
    ],
)
def test_named_values_of_a_serial_monitor(table_of, line):
    lines = [line.format(k=k, a=k % 2, b=-1.5 * k) for k in range(4)]
    table = table_of("Ready, gain=7\n" + "".join(lines))
    assert list(table.column("set")) == [0, 1, 0, 1]
    assert list(table.column("speed")) == [0, -1.5, -3, -4.5]
    assert table.warnings == []
    if "09:30" in line:
        assert list(table.times("1", None)) == [34200.25 + k for k in range(4)]


def test_a_monitor_s_units_gaps_and_messages(table_of):
    table = table_of("t:0ms load cell:5 mNm\nt:10ms\nOVERLOAD\nt:20ms load cell:ovf mNm\n" * 2)
    assert table.times("t", None)[:3] == pytest.approx([0, 0.01, 0.02])
    np.testing.assert_array_equal(table.column("load cell")[:3], [5e-3, np.nan, np.nan])
    assert "line 3: 'OVERLOAD'" in table.warnings[0]


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_table_behind_a_monitor_s_time_stamps(table_of, separator):
    rows = ["u,y", "1,2.5", "3,4.5"]
    lines = [f"00:00:0{k}.5 -> {row.replace(',', separator)}\n" for k, row in enumerate(rows)]
    table = table_of("".join(lines))
    assert table.columns(["1", "u", "y"]).tolist() == [[1.5, 1, 2.5], [2.5, 3, 4.5]]


@pytest.mark.parametrize("topics", [2, 3, 7, 40])
def test_topics_on_separate_rows_have_nan_in_the_empty_cells(table_of, topics):
    expected = np.full((1200, topics + 2), np.nan)
    expected[:, 0] = 1.7e9 + np.arange(1200) / 8
    for row in range(1200):
        expected[row, -1 if row == 401 else 1 + row % topics] = row + 0.5
    names = ["__time", *(f"/topic{k}/data" for k in range(topics)), "/rare"]
    rows = [",".join(map(repr, row)).replace("nan", "") for row in expected.tolist()]
    table = table_of("\n".join([",".join(names), *rows]))
    np.testing.assert_array_equal(table.columns(names), expected)
    assert table.warnings == []
