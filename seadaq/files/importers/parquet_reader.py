"""Reading the columns of a Parquet file."""

from pathlib import Path
from typing import Any

from seadaq.errors import InputError
from seadaq.files.importers.columns import Column, array_column, check_unpacked_size

_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}


def import_pyarrow(subject: str, alternative: str = "") -> Any:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        remedy = f'pip install ".[parquet]" in the clone{alternative}'
        raise InputError(f"{subject} needs pyarrow: {remedy}") from error
    return pyarrow


def read_parquet(path: Path) -> list[Column]:
    pyarrow = import_pyarrow(f"{path} is Parquet, which")
    try:
        file = pyarrow.parquet.ParquetFile(path)
        check_unpacked_size(path, _unpacked_size(file.metadata))
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    columns = []
    for field, chunks in zip(table.schema, table.columns, strict=True):
        unit = (field.metadata or {}).get(b"unit", b"").decode(errors="replace")
        columns.append(array_column(field.name, chunks.to_numpy(), unit))
    return columns


def _unpacked_size(metadata: Any) -> int:
    """The size in memory. Parquet stores repeated values once, so count the values as well."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(
        max(each.total_uncompressed_size, each.num_values * _VALUE_BYTES.get(each.physical_type, 8))
        for each in chunks
    )
