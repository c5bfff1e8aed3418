"""Copying a recording's rows to CSV, MAT or Parquet, with the same numbers in each."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seadaq.atomic_write import write_file
from seadaq.bench.layout import parse_layout
from seadaq.errors import InputError
from seadaq.files.mcap.reader import Block
from seadaq.files.recording.load import is_recording, read_rows
from seadaq.files.recording.scan import RecordingScan

_MAT_HEADER = b"MATLAB 5.0 MAT-file, written by seadaq".ljust(116)


def export_recording(path: Path, to: Path) -> tuple[RecordingScan, Path | None]:
    """The scan, which has the totals, and the name under which an earlier `to` is kept."""
    write = _WRITERS.get(to.suffix.lower())
    if write is None:
        raise InputError(f"cannot export to {to}: its name should end in .csv, .mat or .parquet")
    if is_recording(to):
        raise InputError(f"{to} is a recording, which is never overwritten: choose another name")
    scan = RecordingScan(path)
    scan.open()
    return scan, write_file(to, lambda file: write(scan, file))


def _write_csv(scan: RecordingScan, file: BinaryIO) -> None:
    with io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        table = csv.writer(text, lineterminator="\n")
        table.writerow(name for name, _ in scan.start["dtype"])
        for item in scan:
            if isinstance(item, Block):
                table.writerows(item.rows.tolist())


def _write_mat(scan: RecordingScan, file: BinaryIO) -> None:
    import scipy.io

    rows = read_rows(scan)
    names = rows.dtype.names or ()
    about: dict[str, Any] = {
        "units": {name: scan.units.get(name, "") for name in names},
        "setup": json.dumps(scan.setup),
        "experiment": json.dumps(scan.experiment),
    }
    # MATLAB rounds any arithmetic that has an integer in it, so all signals are doubles.
    columns = {name: rows[name].astype(np.float64).reshape(-1, 1) for name in names}
    scipy.io.savemat(file, columns | about, long_field_names=True)  # type: ignore[arg-type]
    # SciPy puts the time in the header, which would make equal exports differ.
    file.seek(0)
    file.write(_MAT_HEADER)


def _write_parquet(scan: RecordingScan, file: BinaryIO) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            'Parquet needs pyarrow: pip install ".[parquet]" in the clone, or export to .csv'
        ) from error

    layout, units = parse_layout(scan.start["dtype"]), scan.units
    fields = [
        pyarrow.field(
            name, pyarrow.from_numpy_dtype(layout[name]), metadata={"unit": units.get(name, "")}
        )
        for name in layout.names or ()
    ]
    about: dict[str, Any] = {"setup": scan.setup, "experiment": scan.experiment}
    schema = pyarrow.schema(fields, {key: json.dumps(value) for key, value in about.items()})
    with pyarrow.parquet.ParquetWriter(file, schema) as table:
        for rows in scan.groups():
            table.write_table(pyarrow.table([rows[name] for name in schema.names], schema=schema))


_WRITERS: dict[str, Callable[[RecordingScan, BinaryIO], None]] = {
    ".csv": _write_csv,
    ".mat": _write_mat,
    ".parquet": _write_parquet,
}
