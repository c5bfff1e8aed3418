"""The column type that every importer returns, and the size limits of imported files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Floats
from seadaq.errors import InputError

MAX_BYTES = 1 << 30
MAX_COLUMNS = 4096


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: NDArray[np.generic]
    unit: str = ""
    """As the file states it."""
    problem: str | None = None
    """Why the column cannot be used. It becomes an error only when the column is requested."""
    times: Floats | None = None
    """The time of each value in s, where the format states it."""


def check_unpacked_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes and the limit is {MAX_BYTES:,}: save only the "
            "signals and the rows to analyse"
        )
