"""Reading NumPy's .npy and .npz files. Python objects are left out: loading them can run code."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy

from seadaq.files.importers.columns import (
    Column,
    check_column_count,
    check_unpacked_size,
    reading_as,
)
from seadaq.files.importers.nested import nested_columns


def read_npy(path: Path) -> list[Column]:
    with reading_as(".npy", path), path.open("rb") as file:
        return nested_columns(path, _read_array(path, file))


def read_npz(path: Path) -> list[Column]:
    arrays = {}
    with reading_as(".npz", path), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        check_column_count(path, len(names))
        for name in names:
            with archive.open(name) as file:
                arrays[name.removesuffix(".npy")] = _read_array(path, file)
        return nested_columns(path, arrays)


def _read_array(path: Path, file: IO[bytes]) -> Any:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return None
    check_unpacked_size(path, math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
