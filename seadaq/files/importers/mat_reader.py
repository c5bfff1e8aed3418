"""Reading the vectors of a MAT file, including those nested in structs and cell arrays."""

import os
import struct
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy.io.matlab import MatlabFunction, MatlabOpaque

from seadaq.errors import InputError
from seadaq.files.importers.columns import MAX_COLUMNS, Column, check_unpacked_size

MAX_DEPTH = 16
# A wider matrix is an image or a spectrogram, not a set of signals.
_MAX_MATRIX_COLUMNS = 256
_HEADER_BYTES, _TAG_BYTES, _COMPRESSED = 128, 8, 15
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
"""The byte order, by the last four bytes of a header of version 5 to 7."""


def read_mat(path: Path) -> list[Column]:
    try:
        check_unpacked_size(path, sum(_unpacked_sizes(path)))
        with warnings.catch_warnings(action="ignore"):
            variables = scipy.io.loadmat(path, appendmat=False, squeeze_me=True)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(
            f"{path} is a MAT file of version 7.3: save it again with save(..., '-v7')"
        ) from error
    except Exception as error:  # scipy raises many kinds on a damaged file
        raise InputError(f"{path} is not a readable MAT file: {error}") from error
    found = (
        column
        for name, value in variables.items()
        if not name.startswith("__") and name != "None"
        for column in _columns(name, value, 0)
    )
    columns = list(islice(found, MAX_COLUMNS + 1))
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{path} holds over {MAX_COLUMNS:,} vectors: save only those to analyse")
    if not columns:
        raise InputError(
            f"{path} holds no numeric vectors. MATLAB tables, timetables and timeseries cannot be "
            "read outside MATLAB: save plain arrays or structs, or use writetable"
        )
    return columns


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


def _columns(name: str, value: Any, depth: int) -> Iterator[Column]:
    if depth > MAX_DEPTH:
        raise InputError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels")
    if not isinstance(value, np.ndarray) or isinstance(value, MatlabOpaque | MatlabFunction):
        return
    if value.dtype.names:
        for field in value.dtype.names:
            if value.size == 1:
                yield from _columns(f"{name}.{field}", value[field].item(), depth + 1)
            elif (vector := _scalars(value[field])) is not None:
                yield Column(f"{name}.{field}", vector)
            else:
                for number, item in enumerate(value[field].flat, 1):
                    yield from _columns(f"{name}.{number}.{field}", item, depth + 1)
    elif value.dtype == object and (vector := _scalars(value)) is not None:
        yield Column(name, vector)
    elif value.dtype == object:
        for number, item in enumerate(value.flat, 1):
            yield from _columns(f"{name}.{number}", item, depth + 1)
    elif value.dtype.kind in "biuf" and value.size > 1:
        if value.ndim == 1:
            yield Column(name, value)
        elif value.ndim == 2 and min(value.shape) <= _MAX_MATRIX_COLUMNS:
            signals = value.T if value.shape[0] >= value.shape[1] else value
            yield from (Column(f"{name}.{k}", signal) for k, signal in enumerate(signals, 1))


def _scalars(cells: Any) -> Any:
    """A cell or struct array with one number per sample, as a vector."""
    if cells.ndim == 1 and cells.size > 1 and all(isinstance(c, int | float) for c in cells):
        return cells.astype(np.float64)
    return None
