"""The column type that every importer returns, and the size limits of imported files."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Floats
from seadaq.errors import InputError

MAX_BYTES = 1 << 30
MAX_COLUMNS = 4096
MAX_DEPTH = 16


@dataclass(frozen=True, eq=False)
class Column:
    label: str
    """The column's own name, which may state its unit."""
    values: NDArray[np.generic]
    unit: str = ""
    """As the file states it beside the name."""
    problem: str | None = None
    """Why the column cannot be used. It becomes an error only when the column is requested."""
    times: Floats | None = None
    """The time of each value in s, where the format states it."""
    group: str = ""
    """The sheet, struct or group that holds it."""
    aliases: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """They are shown only when the column is requested."""

    @property
    def name(self) -> str:
        return f"{self.group}.{self.label}" if self.group else self.label

    @property
    def has_numbers(self) -> bool:
        """A column with one bad cell has numbers, and a column of remarks has none."""
        is_real = self.values.dtype.kind in "biuf"
        return not self.problem or (is_real and not np.isnan(self.values).all())


def array_column(label: str, values: NDArray[np.generic], unit: str = "") -> Column:
    """A column from an array of any type. Dates and durations become seconds."""
    if values.dtype.kind in "mM":
        elapsed = values - np.zeros((), values.dtype)
        values, unit = elapsed / np.timedelta64(1, "s"), "s"
    problem = None if values.dtype.kind in "biuf" else "it does not hold real numbers"
    return Column(label, values, unit, problem)


def join_groups(groups: dict[str, list[Column]]) -> list[Column]:
    """The columns of several sheets or groups. A file with only one needs no group names."""
    filled = {group: columns for group, columns in groups.items() if columns}
    return [
        replace(column, group=group) if len(filled) > 1 else column
        for group, columns in filled.items()
        for column in columns
    ]


def check_unpacked_size(path: Path | str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes and the limit is {MAX_BYTES:,}: save only the "
            "signals and the rows to analyse"
        )


def check_column_count(path: Path | str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has more columns than the limit of {MAX_COLUMNS:,}: save one sample per row, "
            "and only the signals to analyse"
        )


def check_depth(path: Path, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path} is nested deeper than the limit of {MAX_DEPTH} levels: save plain arrays"
        )


@contextlib.contextmanager
def reading_as(kind: str, path: Path) -> Iterator[None]:
    """Libraries raise many kinds of error on a damaged file, and each becomes an InputError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not a readable {kind} file: {error}") from error
