"""MAT structs, HDF5, NumPy, TDMS and Excel files."""

import datetime
import io
import math
import zipfile

import h5py
import nptdms
import numpy as np
import openpyxl
import pytest
import scipy.io

from seadaq.errors import InputError
from seadaq.files.importers import columns
from seadaq.files.importers.table import load_table

TIME, DRIVE, DEGREES = np.array([0, 0.5, 1]), np.array([1.0, -2, 3]), np.array([0.0, 90, 180])
RADIANS = [0, math.pi / 2, math.pi]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def structs(*items):
    return np.array([tuple(item.values()) for item in items], [(key, "O") for key in items[0]])


def test_named_channels_in_a_mat_struct(path):
    channels = structs(
        {"Name": "drive (V)", "Data": DRIVE, "Unit": "", "Path": ""},
        {"Name": "Out1", "Data": DEGREES, "Unit": "deg", "Path": "Model/angle"},
    )
    scipy.io.savemat(path, {"run": {"X": {"Data": TIME}, "Y": channels}}, appendmat=False)
    table = load_table(path)
    assert table.names == ["run.X.Data", "run.Y.drive (V)", "run.Y.Model/angle/Out1"]
    assert list(table.column("drive")) == list(DRIVE)
    for spec in ("angle", "angle/Out1", "run.Y.2.Data"):
        assert table.column(spec) == pytest.approx(RADIANS)
    assert list(table.times(None, None)) == list(table.times("X.Data", None)) == list(TIME)


def test_each_channel_has_the_times_of_its_own_raster(path):
    axes = structs({"Data": TIME, "Unit": "s"}, {"Data": TIME, "Unit": "ms"})
    channels = structs(*({"Name": f"c{k}", "Data": DRIVE, "XIndex": k} for k in (1, 2)))
    scipy.io.savemat(path, {"run": {"X": axes, "Y": channels}}, appendmat=False)
    table = load_table(path)
    table.column("c2")
    assert table.times(None, None) == pytest.approx(TIME / 1000)


def test_a_simulink_structure_with_time(path):
    signals = structs(
        {"values": DEGREES, "dimensions": 1, "label": "<angle_deg>"},
        {"values": np.column_stack([TIME, DRIVE]), "dimensions": 2, "label": "bus"},
    )
    scipy.io.savemat(path, {"scope": {"time": TIME, "signals": signals}}, appendmat=False)
    table = load_table(path)
    assert table.column("angle") == pytest.approx(RADIANS)
    assert list(table.column("bus.2")) == list(DRIVE)
    assert list(table.times(None, None)) == list(TIME)


def test_a_variable_s_name_gives_a_unit_only_if_it_names_the_quantity(path):
    matrix = np.column_stack([DEGREES, DEGREES])
    samples = structs({"x": 1.0}, {"x": 2.0})
    variables = {"angle_deg": matrix, "run_90_rpm": matrix, "samples": samples}
    scipy.io.savemat(path, variables, appendmat=False)
    table = load_table(path)
    assert table.column("angle_deg.2") == pytest.approx(RADIANS)
    assert list(table.column("run_90_rpm.2")) == list(DEGREES)
    assert list(table.column("samples.x")) == [1, 2]


def test_mat_73_with_a_struct_array(path):
    with h5py.File(path, "w", userblock_size=512) as file:

        def stored(name, values, kind):
            dataset = file.create_dataset(name, data=np.atleast_2d(values).T)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)
            return dataset.ref

        stored("matrix", np.column_stack([TIME, DRIVE]), "double")
        names = [np.array(list(map(ord, name)), np.uint16) for name in ("drive", "angle (°)")]
        fields = {"Name": (names, "char"), "Data": ([DRIVE, DEGREES], "double")}
        for field, (items, kind) in fields.items():
            references = [[stored(f"#refs#/{field}{k}", v, kind)] for k, v in enumerate(items)]
            file.create_dataset(f"log/{field}", data=references, dtype=h5py.ref_dtype)
    table = load_table(path)
    assert table.names == ["log.drive", "log.angle (°)", "matrix.1", "matrix.2"]
    assert table.column("angle") == pytest.approx(RADIANS)
    assert list(table.column("matrix.2")) == list(DRIVE)


def test_hdf5_is_read_without_following_links_or_loops(path, tmp_path):
    with h5py.File(tmp_path / "other", "w") as other:
        other["private"] = DRIVE
    (tmp_path / "raw").write_bytes(DRIVE.tobytes())
    with h5py.File(path, "w") as file:
        file["run/angle"] = DEGREES
        file["run/angle"].attrs["units"] = "deg"
        file["run/loop"] = file["run"]
        file["linked"] = h5py.ExternalLink(tmp_path / "other", "private")
        file["soft"] = h5py.SoftLink("/linked")
        file.create_dataset("outside", (3,), "f8", external=[(tmp_path / "raw", 0, 24)])
        layout = h5py.VirtualLayout((3,), "f8")
        layout[:] = h5py.VirtualSource(tmp_path / "other", "private", (3,))
        file.create_virtual_dataset("virtual", layout)
    table = load_table(path)
    assert table.names == ["run.angle"]
    assert table.column("angle") == pytest.approx(RADIANS)


@pytest.mark.parametrize(
    ("name", "shape", "message"), [("a/" * 20 + "x", (3,), "nested"), ("x", (1 << 40,), "unpacks")]
)
def test_hdf5_beyond_the_limits(path, name, shape, message):
    with h5py.File(path, "w") as file:
        file.create_dataset(name, shape, "f8", chunks=(3,))
    with pytest.raises(InputError, match=message):
        load_table(path)


def test_npz_leaves_out_pickles(tmp_path):
    records = np.array(list(zip(TIME, DRIVE, strict=True)), [("t", "f8"), ("u", "f4")])
    np.savez(tmp_path / "a.npz", angle_deg=DEGREES, log=records, rate=2, notes=[{}, {}])
    table = load_table(tmp_path / "a.npz")
    assert table.names == ["angle_deg", "log.t", "log.u"]
    assert table.column("angle") == pytest.approx(RADIANS)


def test_npy(tmp_path):
    np.save(tmp_path / "a.npy", np.vstack([TIME, DRIVE]))
    assert list(load_table(tmp_path / "a.npy").column("2")) == list(DRIVE)


def test_an_npy_header_cannot_claim_more_than_the_limit(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(InputError, match="unpacks to"):
        load_table(path)


def write_tdms(path):
    timing = {"wf_increment": 0.5, "wf_start_offset": 2.0}
    channels = [
        nptdms.ChannelObject("at 90 rpm", "angle", DEGREES, timing | {"unit_string": "deg"}),
        nptdms.ChannelObject("at 90 rpm", "drive", DRIVE, timing),
        nptdms.ChannelObject("notes", "gain", DRIVE, {"wf_increment": 1.0}),
    ]
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment(channels)
        writer.write_segment(channels)


def test_tdms(path):
    write_tdms(path)
    table = load_table(path)
    table.column("notes.gain")
    assert table.times(None, None) is None
    assert table.column("angle") == pytest.approx(RADIANS * 2)
    assert list(table.column("at 90 rpm.drive")) == [*DRIVE, *DRIVE]
    assert list(table.times(None, None)) == [2, 2.5, 3, 3.5, 4, 4.5]


def test_a_tdms_file_that_is_cut_short_gets_a_warning(path):
    write_tdms(path)
    path.write_bytes(path.read_bytes()[:-12])
    table = load_table(path)
    assert list(table.column("drive")[:3]) == list(DRIVE)
    assert "cut short" in table.warnings[0]


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_sheet_with_a_title_units_dates_and_numbers_as_text(path):
    start, second = datetime.datetime(2030, 5, 6, 7, 8), datetime.timedelta(seconds=1)
    rows = [[start + k * second, angle, 1.234] for k, angle in enumerate([0, "90,0", " 180 "])]
    head = [["Spring 3"], [], ["when", "angle", "load\ncell"], [None, "deg", "Nm"]]
    write_book(path, notes=[["Nothing here"]], run=head + rows)
    table = load_table(path)
    assert table.names == ["when", "angle", "load cell"]
    assert table.column("angle") == pytest.approx(RADIANS)
    assert list(table.column("load cell")) == [1.234] * 3
    assert list(np.diff(table.times("when", None))) == [1, 1]


def test_a_name_on_two_sheets_needs_its_sheet(path):
    write_book(path, first=[["a", "b"], [1, 2], [3, 4]], second=[["a", "c"], [5, 6], [7, 8]])
    table = load_table(path)
    assert table.columns(["b", "second.a"]).tolist() == [[2, 5], [4, 7]]
    with pytest.raises(InputError, match=r"first\.a.*second\.a"):
        table.column("a")


def test_a_formula_gives_its_saved_value(path, tmp_path):
    write_book(tmp_path / "draft", run=[["a", "b"], [1, "=A2*7"], [2, 14]])
    with zipfile.ZipFile(tmp_path / "draft") as draft, zipfile.ZipFile(path, "w") as saved:
        for name in draft.namelist():
            before, formula, after = draft.read(name).partition(b"</f>")
            rest = b"<v>7</v>" + after[after.index(b"</c>") :] if formula else b""
            saved.writestr(name, before + formula + rest)
    assert list(load_table(path).column("b")) == [7, 14]


def test_a_workbook_s_cells_count_towards_the_limit(path, monkeypatch):
    write_book(path, run=[[1] + [None] * 998 + [1]] + [[1]] * 200)
    monkeypatch.setattr(columns, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        load_table(path)


@pytest.mark.parametrize("start", [b"\x89HDF\r\n\x1a\n", b"\x93NUMPY", b"PK\x03\x04", b"TDSm"])
def test_a_damaged_file_is_refused(path, start):
    path.write_bytes(start + bytes(range(200)))
    with pytest.raises(InputError, match=r"is not a readable|holds no columns"):
        load_table(path)
