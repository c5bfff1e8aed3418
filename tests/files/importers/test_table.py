import math

import numpy as np
import pytest
import scipy.io

from seadaq.errors import InputError
from seadaq.files.importers.table import load_table

TIME, TORQUE = [0.0, 0.5, 1.0], [-1.25, 2.0, 1234.5]


@pytest.mark.parametrize(
    "text",
    [
        "time,torque\n0,-1.25\n0.5,2\n1,1234.5\n",
        "\ufeffTime, TORQUE\r\n0, -1.25\r\n0.5, 2\r\n1, 1234.5",
        "time;torque\n0;-1,25\n0,5;2\n1;1234,5\n",
        "sep=;\ntime;torque\n0;-1,25\n0,5;2\n1;1.234,5\n",
        "\ufefftime\ttorque\r0\t−1,25\r0,5\t2\r1\t1 234,5\r",
        "time|torque\n0|-1.25\n0.5|2\n1|1234.5\n",
        "time (s)  torque (Nm)\n 0   -1.25\n 0.5  2\n 1  1234.5\n",
        "# time torque\n0 -1.25e0\n5e-1 2\n1 1.2345E+03\n",
        '"time","torque"\n"0","-1,25"\n"0,5","2"\n"1","1234,5"\n',
        'time,torque\n0,-1.25\n0.5,2\n1,"1,234.5"\n',
        "Bench test, spring 3\nRate,1000\n\ntime,torque\ns,Nm\n0,-1.25\n,\n\n0.5,2\n1,1234.5\n\n",
        "time,torque,\n0,-1.25,\n0.5,2,\n1,1234.5,\nMean,411.75,\n",
        ",time,note,torque\n0,0,a b,-1.25\n1,0.5,,2\n2,1,c,1234.5\n",
        "time,torque\n0,-1.25\ntime,torque\n0.5,2\n# paused\n1,1234.5\n1.5",
        "time,torque\n-,-\n0,-1.25\n0.5,2\n1,1234.5\n",
        "time [ms],torque [mNm]\n0,-1250\n500,2000\n1000,1234500\n",
        "time,torque\n[ms],[Nm]\n0,-1.25\n500,2\n1000,1234.5\n",
        "time,torque\n00:00:00,-1.25\n00:00:00.5,2\n00:00:01,1234.5\n",
        "time,torque\n1970-01-01 00:00:00,-1.25\n1970-01-01T00:00:00.5Z,2\n00:01,1234.5\n",
        "time,torque\n0,[-1.25]\n0.5,[2.]\n1,[1234.5]\n",
        "time,torque\n[0, -1.25]\n[0.5, 2]\n[1, 1234.5]\n",
        "% time torque\ndata = [\n0 -1.25;\n0.5 2;\n1 1234.5\n];\n",
        'time,"torque\n(Nm)"\n0,-1.25\n0.5,2\n1,1234.5\n',
        "time,torque\n0 ms,1.25-\n500 ms,\uff12\uff0e\uff10\n1000ms,1234.5\n",
        "\x1b[32mtime,torque\x1b[0m\n0,-1.25\n\x1b[1;31m0.5,2\x1b[0m\n1,1234.5\n",
        "time = [0 0.5 1];\ntorque = [-1.25; 2; 1234.5];\n",
    ],
)
def test_common_text_formats_give_the_same_columns(table_of, text):
    table = table_of(text)
    assert table.column("time") == pytest.approx(TIME)
    assert table.column("torque") == pytest.approx(TORQUE)


@pytest.mark.parametrize(
    "text",
    [
        "0,-1.25\n0.5,2\n1,1234.5",
        "x = [0 -1.25; 0.5 2; 1 1234.5];",
        "Run\n0;-1,25\n0,5;2\n1;1234,5",
    ],
)
def test_columns_without_a_header_are_numbered(table_of, text):
    table = table_of(text)
    assert table.names == ["1", "2"]
    assert table.column("2") == pytest.approx(TORQUE)


@pytest.mark.parametrize("text", ["torque\n-1.25\n2\n1234.5\n", "torque\n-1,25\n2\n1234,5\n"])
def test_one_column(table_of, text):
    assert table_of(text).column("torque") == pytest.approx(TORQUE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252", "shift_jis", "gbk"])
def test_a_title_in_any_encoding_does_not_affect_the_numbers(table_of, encoding):
    title = "時間\n" if encoding != "cp1252" else "Größe\n"
    assert table_of(title + "a\tb\n" + "180\t1\n" * 30, encoding).column("a")[0] == 180


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_degree_sign_is_kept(table_of, encoding):
    assert table_of("t,a [°]\n" + "0,180\n" * 30, encoding).column("a")[0] == math.pi


def test_a_spreadsheets_negative_in_brackets(table_of):
    assert table_of("a,b\n0,1.5\n1,(2.25)\n2,3\n").column("b").tolist() == [1.5, -2.25, 3]


def test_typographic_minus_signs_are_kept(table_of):
    table = table_of("angle,torque\n" + "1.500,1.045\n" * 8 + "−1.500,−1.045\n" * 5)
    assert table.column("angle").sum() == 4.5


@pytest.mark.parametrize(
    ("spec", "first"),
    [
        ("a:deg", math.pi),
        ("a:-1", -180),
        ("a:-rpm", -6 * math.pi),
        ("a:1e-3", 0.18),
        ("a:µs", 18e-5),
    ],
)
def test_scales(table_of, spec, first):
    assert table_of("a,b\n180,1\n0,2\n").column(spec)[0] == pytest.approx(first)


def test_a_stated_unit_is_applied_once(table_of):
    table = table_of("a (deg),b\n180,1\n0,2\n")
    firsts = [table.column(spec)[0] for spec in ("a", "a:deg", "a:-1", "a:1")]
    assert firsts == pytest.approx([math.pi, math.pi, -math.pi, 180])


@pytest.mark.parametrize(
    ("text", "spec", "message"),
    [
        ("time,torque\n0,1\n1,2\n", "force", "It has: time, torque"),
        ("a,a\n0,1\n1,2\n", "a", "fits 2 columns"),
        ("a,b\n0,1\n1,2\n", "a:furlong", "neither a factor"),
        ("a,b\n0,1\n1,oops\n2,3\n3,4\n", "b", "line 3 holds 'oops'"),
        ("a,b\n0,5,1,5\n1,5,2,5\n", "a", "both separator and decimal mark"),
        ("a\tb\n1,234\t1\n2,345\t2\n", "a", "decimals or thousands"),
        ("a;b\n0,5;1.234\n1,5;2\n", "b", "decimals or thousands"),
        ("a,b\n0,1\n(15),(25)\n2,3\n3,4\n", "b", "line 3 holds"),
        ("a,b\n0,1\n1,2\n2,3\n3,(4)\n4,(5)\n", "b", "line 5 holds"),
        ("a,b\n(1),(2)\n1,2\n2,3\n", "2", "line 2 holds"),
        ("a;b\n0;1 Nm\n1;2 mNm\n", "b", "the same unit"),
        ("a,b\n0,1\n1,2 mNm\n2,3\n", "b", "the same unit"),
        ("just words\nand more\n", "a", "no rows of numbers"),
        ("", "a", "is empty"),
        ("PK\x03\x04", "a", "workbook"),
    ],
)
def test_the_error_says_what_cannot_be_read(table_of, text, spec, message):
    with pytest.raises(InputError, match=message):
        table_of(text).column(spec)


def test_a_row_with_a_field_missing_is_a_gap_and_never_a_shift(table_of):
    table = table_of("a,b,c\n0,1,2\n1,3\n2,1,2\n3,,2\n4,1,2\n")
    np.testing.assert_array_equal(table.column("b"), [1, np.nan, 1, np.nan, 1])
    assert "line 3 has 2 fields" in table.warnings[0]


def test_the_numbers_that_pandas_gives_to_unnamed_columns_are_no_sample(table_of):
    assert list(table_of(",0,1\n0,5,6\n1,7,8\n").column("2")) == [5, 7]


def test_times(table_of):
    table = table_of("t,a\n0,1\n400,2\n")
    assert table.times("t:us", None) == pytest.approx([0, 4e-4])
    assert table.times(None, 10) == pytest.approx([0, 0.1])
    assert table.times(None, None) is None
    with pytest.raises(InputError, match="not both"):
        table.times("t", 10)


def test_nested_mat_structs_and_matrices(tmp_path):
    matrix = np.array([TIME, TORQUE]).T
    scipy.io.savemat(tmp_path / "m.mat", {"Data": {"signals": {"u": TORQUE}, "fs": 2}, "X": matrix})
    table = load_table(tmp_path / "m.mat")
    assert table.names == ["Data.signals.u", "X.1", "X.2"]
    for spec in ("Data.signals.u", "u", "X.2"):
        assert table.column(spec) == pytest.approx(TORQUE)


def test_parquet(tmp_path):
    import pandas

    pandas.DataFrame({"torque": TORQUE, "note": list("abc")}).to_parquet(tmp_path / "p")
    assert load_table(tmp_path / "p").column("torque") == pytest.approx(TORQUE)


def test_a_short_header_names_the_first_columns_and_warns(public_data):
    table = load_table(public_data / "motor-staircase" / "trial8.csv")
    assert table.column("motor_torque_command")[-1] == -15
    assert "6 names and the rows have 7 fields" in table.warnings[0]


def test_public_mat_files(public_data):
    closed = load_table(public_data / "two-mass-closed-loop" / "closed_loop.mat")
    assert len(closed.column("Data.signals.u")) == len(closed.times(None, 2000)) == 240_000
    multisine = load_table(public_data / "two-mass-multisine" / "MultisineTypeA.mat")
    assert np.diff(multisine.times("time:us", None)) == pytest.approx(4e-4)
