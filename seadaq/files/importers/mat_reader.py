"""Reading a MAT file up to version 7."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy.io.matlab import MatlabFunction, MatlabOpaque

from seadaq.files.importers.columns import Column, check_depth, check_unpacked_size, reading_as
from seadaq.files.importers.nested import nested_columns

_HEADER_BYTES, _TAG_BYTES, _COMPRESSED = 128, 8, 15
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
"""The byte order, by the last four bytes of a header of version 5 to 7."""


def read_mat(path: Path) -> list[Column]:
    with reading_as("MAT", path):
        check_unpacked_size(path, sum(_unpacked_sizes(path)))
        loaded = scipy.io.loadmat(path, appendmat=False, squeeze_me=True)
    names = [name for name in loaded if not name.startswith("__") and name != "None"]
    return nested_columns(path, {name: _plain(path, loaded[name], 0) for name in names})


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """The bytes of each variable once unpacked, which the tag at its start gives."""
    with path.open("rb") as file:
        order = _BYTE_ORDERS.get(file.read(_HEADER_BYTES)[-4:])
        while order and len(tag := file.read(_TAG_BYTES)) == _TAG_BYTES:
            kind, stored = struct.unpack(f"{order}II", tag)
            start = file.read(min(stored, 1024))
            file.seek(stored - len(start), os.SEEK_CUR)
            if kind == _COMPRESSED:
                tag = zlib.decompressobj().decompress(start, _TAG_BYTES)
            yield struct.unpack(f"{order}II", tag)[1]


def _plain(path: Path, value: Any, depth: int) -> Any:
    """Structs as dicts, and cell and struct arrays as lists."""
    check_depth(path, depth)
    if isinstance(value, MatlabOpaque | MatlabFunction):
        return None
    if not isinstance(value, np.ndarray) or not (value.dtype.names or value.dtype == object):
        return value
    if not (fields := value.dtype.names):
        return [_plain(path, item, depth + 1) for item in value.flat]
    items = [{each: _plain(path, item[each], depth + 1) for each in fields} for item in value.flat]
    return items[0] if len(items) == 1 else items
