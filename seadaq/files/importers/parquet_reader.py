"""Reading the columns of a Parquet file."""

from pathlib import Path
from typing import Any

import numpy as np

from seadaq.errors import InputError
from seadaq.files.importers.columns import Column, check_unpacked_size

_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}


def read_parquet(path: Path) -> list[Column]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f'{path} is Parquet, which needs pyarrow: pip install ".[parquet]" in the clone'
        ) from error
    try:
        file = pyarrow.parquet.ParquetFile(path)
        check_unpacked_size(path, _stated_size(file.metadata))
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    columns = []
    for field, chunks in zip(table.schema, table.columns, strict=True):
        values = chunks.to_numpy()
        unit = (field.metadata or {}).get(b"unit", b"").decode(errors="replace")
        if values.dtype.kind in "mM":
            values, unit = (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"), "s"
        problem = None if values.dtype.kind in "biuf" else "it does not hold numbers"
        columns.append(Column(field.name, values, unit, problem))
    if not columns:
        raise InputError(f"{path} has no columns")
    return columns


def _stated_size(metadata: Any) -> int:
    """Even uncompressed, Parquet stores a run of equal values once, so the values are counted."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(
        max(each.total_uncompressed_size, each.num_values * _VALUE_BYTES.get(each.physical_type, 8))
        for each in chunks
    )
