"""Copying a recording's rows to CSV, MAT or Parquet, with the same numbers in each."""

import csv
import io
import json
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seadaq.atomic_write import write_file
from seadaq.errors import InputError
from seadaq.files.importers.parquet_reader import import_pyarrow
from seadaq.files.mcap.reader import RowChunk
from seadaq.files.recording.load import is_recording, read_rows
from seadaq.files.recording.scan import RecordingScan

_MAT_HEADER = b"MATLAB 5.0 MAT-file, written by seadaq".ljust(116)


def export_recording(
    path: Path, to: Path, calibration: Path | None = None
) -> tuple[RecordingScan, Path | None]:
    """Returns the scan, which has the totals, and the new name of the file that `to` replaced."""
    writers = {".csv": _write_csv, ".mat": _write_mat, ".parquet": _write_parquet}
    if (write := writers.get(to.suffix.lower())) is None:
        raise InputError(f"cannot export to {to}: its name should end in .csv, .mat or .parquet")
    if is_recording(to):
        raise InputError(f"{to} is a recording, which is never overwritten: choose another name")
    scan = RecordingScan(path, calibration=calibration)
    return scan, write_file(to, lambda file: write(scan, file))


def _json_metadata(scan: RecordingScan) -> dict[str, str]:
    return {"setup": json.dumps(scan.setup), "experiment": json.dumps(scan.experiment)}


def _write_csv(scan: RecordingScan, file: BinaryIO) -> None:
    with io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        table = csv.writer(text, lineterminator="\n")
        table.writerow(name for name, _ in scan.start["dtype"])
        for item in scan:
            if isinstance(item, RowChunk):
                table.writerows(item.rows.tolist())


def _write_mat(scan: RecordingScan, file: BinaryIO) -> None:
    import scipy.io

    rows = read_rows(scan)
    names = rows.dtype.names or ()
    metadata = {"units": {name: scan.units.get(name, "") for name in names}, **_json_metadata(scan)}
    # MATLAB rounds any arithmetic that has an integer in it, so all signals are doubles.
    columns = {name: rows[name].astype(np.float64).reshape(-1, 1) for name in names}
    scipy.io.savemat(file, columns | metadata, long_field_names=True)  # type: ignore[arg-type]
    # SciPy puts the time in the header, which would make equal exports differ.
    file.seek(0)
    file.write(_MAT_HEADER)


def _write_parquet(scan: RecordingScan, file: BinaryIO) -> None:
    pyarrow = import_pyarrow("Parquet", alternative=", or export to .csv")
    to_arrow = pyarrow.from_numpy_dtype
    fields = [
        pyarrow.field(name, to_arrow(dtype), metadata={"unit": scan.units.get(name, "")})
        for name, dtype in scan.start["dtype"]
    ]
    schema = pyarrow.schema(fields, _json_metadata(scan))
    with pyarrow.parquet.ParquetWriter(file, schema) as table:
        for rows in scan.groups():
            table.write_table(pyarrow.table([rows[name] for name in schema.names], schema=schema))
