import csv
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from bs4 import BeautifulSoup

import seadaq
from tests.api.recorded import flawed_knee, record

NOTES = ['=1+1 "a", b', "<script>alert($x^$)</script>", "_$\\frac{$ \x1b[2J'\nb"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Three gains, recorded in another order than that of their names."""
    folder = tmp_path_factory.mktemp("sweep")
    for day, (name, note) in enumerate(zip(("c", "@b", "a"), NOTES, strict=True)):
        changes = {"torque_loop": {"kp": 2.0 + day}, "experiments": {"bandwidth": {"note": note}}}
        unused = {"controllers": {"swing": {"elements": {"k": {"stiffness": 10.0 + day}}}}}
        record(folder / f"{name}.mcap", "bandwidth", day=day, **changes, **unused)
    return folder


@pytest.fixture(scope="module")
def table(sweep):
    return seadaq.compare(sweep)


def test_a_sweep_has_a_row_for_each_recording_and_only_the_key_that_differs(table):
    assert table.settings == ["torque_loop.kp"]
    assert (table["name"], table["torque_loop.kp"]) == (["c", "@b", "a"], [2, 3, 4])
    assert table["note"] == NOTES
    assert (np.diff(table["bandwidth_hz"]) > 1).all()
    assert table.to_pandas()["bandwidth_hz"].tolist() == table["bandwidth_hz"]
    assert repr(table) == "<Comparison: 3 rows that differ in torque_loop.kp>"
    with pytest.raises(KeyError, match=r"torque_loop\.kp"):
        table["kp"]


def test_notes_and_names_stay_text_in_a_terminal_a_spreadsheet_and_a_notebook(table, tmp_path):
    assert "\x1b" not in str(table)
    assert len(str(table).partition("\n\n")[0].splitlines()) == 4
    table.to_csv(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["note"] for row in rows] == [f"'{NOTES[0]}", *NOTES[1:]]
    assert [row["name"] for row in rows] == ["c", "'@b", "a"]
    page = BeautifulSoup(table._repr_html_(), "html.parser")
    assert page.script is None
    assert [row.td.text for row in page.select("tbody tr")] == NOTES


def test_notes_stay_text_in_a_figure_whose_data_is_the_response(sweep, table, tmp_path):
    (tmp_path / "bode.csv").write_text("mine")
    data = table.save_figure(tmp_path / "bode.svg")
    assert (tmp_path / "bode.csv").read_text() == "mine"
    picture = ElementTree.parse(tmp_path / "bode.svg").getroot()
    assert picture.get("width") == "252pt"
    texts = [each.text.strip("\u200b") for each in picture.findall(".//{*}text") if each.text]
    assert {*NOTES[:2], "_$\\frac{$ [2J' b"} <= set(texts)
    assert not picture.findall(".//{*}script")
    with data.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["series"] == NOTES[1]]
    found = seadaq.estimate_frf(sweep / "@b.mcap", "excitation", "load_cell")
    gains = [row for row in rows if row["y_label"] == "magnitude (dB)"]
    hertz, level = (np.array([row[key] for row in gains], float) for key in "xy")
    assert level == pytest.approx(20 * np.log10(np.abs(found.at(hertz))))
    assert (len(rows), {row["x_label"] for row in rows}) == (2 * len(gains), {"frequency (Hz)"})


def test_notes_stay_text_in_the_datasheet_and_in_info(sweep, cli, tmp_path):
    seadaq.report(sweep / "@b.mcap").write(tmp_path)
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert (page.script, NOTES[1] in page.text) == (None, True)
    assert "note        _$\\frac{$ [2J' b\n" in cli("info", sweep / "a.mcap").out


def test_several_folders_are_runs_unless_one_repeats_an_experiment(sweep, cli, tmp_path):
    for name, kp in (("soft", 2.0), ("stiff", 4.0)):
        changes = {"torque_loop": {"kp": kp}, "experiments": {"step": {"amplitude": 5 * kp}}}
        record(tmp_path / name / "step.mcap", "step", **changes)
    shutil.copy(sweep / "a.mcap", tmp_path / "stiff")
    (tmp_path / "soft/broken.mcap").write_text("no recording")
    printed = cli("compare", tmp_path / "soft", tmp_path / "stiff", "--json").json
    assert sorted(printed["settings"]) == ["experiments.step.amplitude", "torque_loop.kp"]
    soft, stiff = printed["rows"]
    assert (soft["name"], soft["settings"]["torque_loop.kp"]) == ("soft", 2)
    assert "step.rise_time" in soft["results"]
    assert stiff["results"].keys() > {"step.rise_time", "bandwidth.bandwidth_hz"}
    assert ["broken.mcap" in warning for warning in printed["warnings"]] == [True]
    assert len(cli("compare", tmp_path / "soft", sweep, "--json").json["rows"]) == 4


def test_a_name_stays_with_its_own_recordings(sweep):
    named = {"low": [sweep / "c.mcap", sweep / "@b.mcap"], "high": sweep / "a.mcap", "all": sweep}
    table = seadaq.compare(named)
    assert dict(zip(table["name"], table["torque_loop.kp"], strict=True)) == {
        **{"low: c": 2, "low: @b": 3, "high": 4},
        **{"all: c": 2, "all: @b": 3, "all: a": 4},
    }
    with pytest.raises(seadaq.InputError, match="no recording for 'none'"):
        seadaq.compare({"high": sweep / "a.mcap", "none": []})


def test_the_command_writes_the_table_and_figures_and_keeps_an_earlier_table(sweep, cli, tmp_path):
    (tmp_path / "t.csv").write_text("mine")
    files = ("--to", tmp_path / "t.csv", "--plot", tmp_path / "p.png", "--out", tmp_path)
    outcome = cli("compare", sweep / "a.mcap", sweep / "c.mcap", *files, "--figures", "PDF")
    assert (outcome.status, "Simulated." in outcome.out) == (0, True)
    assert (tmp_path / "t.old1.csv").read_text() == "mine"
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    pdf = (tmp_path / "compare-bandwidth.pdf").read_bytes()
    assert (b"/MediaBox [ 0 0 252 " in pdf, b"/Type3" in pdf) == (True, False)
    again = cli("compare", sweep / "a.mcap", "--figures", "pdf", "--out", tmp_path)
    assert "are kept as compare-bandwidth.old1.pdf, compare-bandwidth.old1.csv" in again.err
    assert (tmp_path / "compare-bandwidth.old1.pdf").read_bytes() == pdf


def test_steps_are_overlaid_around_their_rise_and_the_data_has_all_of_each(tmp_path):
    for day, kp in enumerate((2.0, 4.0)):
        changes = {"torque_loop": {"kp": kp}, "experiments": {"step": {"duration": 1.5}}}
        record(tmp_path / f"{day}.mcap", "step", day=day, **changes)
    table = seadaq.compare(tmp_path)
    (axes,) = table.plot("step").axes
    assert 3 * max(table["rise_time"]) < axes.get_xlim()[1] < 15 * max(table["rise_time"])
    assert [line.get_xdata()[-1] for line in axes.lines] == pytest.approx([1.5, 1.5], abs=0.01)


def test_the_datasheet_labels_a_sweep_with_its_notes(sweep):
    legend = seadaq.report(sweep).plot("bandwidth").axes[0].get_legend()
    assert legend.get_texts()[0].get_text() == NOTES[0]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["absent.mcap"], "absent.mcap"),
        (["."], "holds no recording"),
        (["{a}", "--to", "{a}"], "should end in .csv"),
        (["{a}", "--curve", "bandwidth"], "needs --plot"),
        (["{a}", "--out", "paper"], "needs --figures"),
        (["{a}", "--plot", "p.png", "--curve", "step"], "they have: bandwidth"),
    ],
)
def test_bad_input_gets_its_cause(arguments, says, sweep, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("compare", *(each.format(a=sweep / "a.mcap") for each in arguments))
    assert (outcome.status, says in outcome.err) == (2, True)


def test_too_many_recordings_are_refused_before_any_is_read(tmp_path):
    with pytest.raises(seadaq.InputError, match="limit of 256"):
        seadaq.compare(tmp_path / f"{number}.mcap" for number in range(257))


@pytest.mark.long
def test_a_stiffness_that_contains_the_efficiency_has_a_column_of_its_own(tmp_path):
    bench = flawed_knee()
    paths = {
        name: record(tmp_path / f"{name}.mcap", name, bench=bench) for name in ("sweep", "plateaus")
    }
    table = seadaq.compare(paths)
    assert np.isnan([table["stiffness"][0], table["relative_stiffness"][1]]).all()
    assert table["stiffness"][1] == pytest.approx(330, rel=0.02)
    assert table["relative_stiffness"][0] > 350
