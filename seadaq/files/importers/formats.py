"""Choosing the reader of a file from its content. Each is imported only when it is needed."""

import zipfile
from pathlib import Path

from seadaq.errors import InputError
from seadaq.files.importers.columns import (
    MAX_BYTES,
    Column,
    check_column_count,
    check_unpacked_size,
    reading_as,
)

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MAT_73_HEADER_BYTES = 512
HEAD_BYTES = _MAT_73_HEADER_BYTES + len(_HDF5)


def read_columns(path: Path, head: bytes) -> tuple[list[Column], list[str]]:
    """The columns and any warnings. `head` is the file's first HEAD_BYTES."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes and the limit is {MAX_BYTES:,}: split it")
    warnings: list[str] = []
    if (columns := _read_binary(path, head)) is None:
        from seadaq.files.importers.text.reader import read_text_table

        columns, warnings = read_text_table(path)
    check_column_count(path, len(columns))
    if not columns:
        raise InputError(f"{path} holds no columns of numbers")
    return columns, warnings


def _read_binary(path: Path, head: bytes) -> list[Column] | None:
    if head.startswith(_HDF5) or head[_MAT_73_HEADER_BYTES:] == _HDF5:
        from seadaq.files.importers.hdf5_reader import read_hdf5

        return read_hdf5(path)
    if head.startswith(b"PAR1"):
        from seadaq.files.importers.parquet_reader import read_parquet

        return read_parquet(path)
    if head.startswith(b"TDSm"):
        from seadaq.files.importers.tdms_reader import read_tdms

        return read_tdms(path)
    if head.startswith(b"\x93NUMPY"):
        from seadaq.files.importers.numpy_reader import read_npy

        return read_npy(path)
    if head.startswith(b"PK\x03\x04"):
        return _read_zip(path)
    if head.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(
            f"{path} is an archive, or an old or protected workbook: unpack it, or save it as "
            ".xlsx or CSV"
        )
    if b"\0" in head[:128] and (head[126:128] in (b"IM", b"MI") or path.suffix.lower() == ".mat"):
        from seadaq.files.importers.mat_reader import read_mat

        return read_mat(path)
    return None


def _read_zip(path: Path) -> list[Column]:
    with reading_as("workbook or .npz", path), zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        from seadaq.files.importers.xlsx_reader import read_xlsx

        return read_xlsx(path)
    if any(name.endswith(".npy") for name in names):
        from seadaq.files.importers.numpy_reader import read_npz

        return read_npz(path)
    raise InputError(
        f"{path} is an archive, or a workbook that is not .xlsx: unpack it, or save it as .xlsx "
        "or CSV"
    )
