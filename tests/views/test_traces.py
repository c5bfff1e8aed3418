import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seadaq.views.live.traces import Traces
from tests.support.recordings import make_rows

LONG_ROWS = make_rows(20_000)


def traces_of(*parts, capacity=20_000):
    traces = Traces(["deflection", "load_cell", "temperature"], capacity, 1000)
    for rows in parts:
        traces.add(rows)
    return traces


@given(st.integers(0, 19_999), st.sampled_from([-9.0, 9.0]), st.integers(20, 3000))
def test_decimation_keeps_a_spike_of_one_sample(place, height, columns):
    rows = LONG_ROWS.copy()
    rows["deflection"][place] = height
    traces = traces_of(make_rows(777, first=-777), rows)
    line = traces.line("deflection", 0, 20, columns)
    assert len(line.time) <= 2.4 * columns + 4
    assert line.time[line.values == height] == pytest.approx(place / 1000, abs=1.2 * 20 / columns)
    assert line.joined[:-1].all()
    assert height in traces.points("deflection", "load_cell", 0, 20, 500)[0]


@given(st.lists(st.integers(0, 260), min_size=1, max_size=30))
def test_the_latest_rows_are_kept_whatever_the_batches(sizes):
    rows = make_rows(sum(sizes))
    traces = traces_of(*np.split(rows, np.cumsum(sizes)), capacity=100)
    line = traces.line("deflection", -1, 100, 1000)
    assert line.time[-100:].tolist() == rows["time"][-100:].tolist()
    assert line.values[-100:].tolist() == rows["deflection"][-100:].astype("f4").tolist()
    assert len(line.time) <= 113


@pytest.mark.parametrize("columns", [97, 200, 100_000])
@pytest.mark.parametrize("after", [6000, 0], ids=["a gap", "a reboot"])
def test_no_line_crosses_a_gap_and_time_is_monotonic(columns, after):
    traces = traces_of(make_rows(5000), make_rows(5000, first=after))
    line = traces.line("deflection", 0, 12, columns)
    assert (np.diff(line.time) >= 0).all()
    assert traces.extent[1] == pytest.approx(11 if after else 10, abs=0.02)
    if after or columns > 12_000:
        breaks = line.time[:-1][~line.joined[:-1]]
        assert breaks == pytest.approx([5], abs=12 / columns + 0.001)


def test_a_signal_without_values_is_neither_seen_nor_joined():
    load_cell = np.where(np.arange(100) == 50, np.nan, 1)
    traces = traces_of(make_rows(100, temperature=np.nan, load_cell=load_cell))
    assert traces.seen == {"deflection", "load_cell"}
    assert np.flatnonzero(~traces.line("load_cell", 0, 1, 1000).joined).tolist() == [49, 50, 99]
