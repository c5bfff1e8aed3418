"""Writing a table of results as CSV, in which a spreadsheet takes no text for a formula."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from seadaq.atomic_write import write_file
from seadaq.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path | None:
    """Returns the new name of the file that it replaced, if any."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"cannot write a table to {path}: its name should end in .csv")
    text = io.StringIO()
    # With its default line ending, the writer quotes a cell with either kind of line break.
    csv.writer(text).writerows([_cell(value) for value in row] for row in (header, *rows))
    return write_file(path, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value
