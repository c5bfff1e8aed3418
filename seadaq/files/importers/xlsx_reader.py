"""Reading the sheets of an Excel workbook, by the same rules as a text table."""

import datetime
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl

from seadaq.errors import InputError
from seadaq.files.importers.columns import (
    Column,
    check_column_count,
    check_unpacked_size,
    join_groups,
    reading_as,
)
from seadaq.files.importers.text.rows import read_rows

_LAST_ROW = 1 << 20  # of any sheet


def read_xlsx(path: Path) -> list[Column]:
    sheets: dict[str, list[Column]] = {}
    errors: dict[str, InputError] = {}
    cells = 0
    with reading_as("workbook", path), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for sheet in book.worksheets:
            lines, cells = _lines(path, sheet, cells)
            try:
                columns, warnings = read_rows(lines, f"sheet '{sheet.title}' of {path}", "\t")
                sheets[sheet.title] = [replace(c, warnings=tuple(warnings)) for c in columns]
            except InputError as error:
                if any(re.search(r"(^|\t)-?\d", line) for line in lines):
                    errors[sheet.title] = error
    if not sheets:
        raise next(iter(errors.values()), InputError(f"{path} holds no rows of numbers"))
    notes = tuple(f"left out a sheet: {error}" for error in errors.values())
    return [replace(c, warnings=c.warnings + notes) for c in join_groups(sheets)]


def _lines(path: Path, sheet: Any, cells_before: int) -> tuple[list[str], int]:
    """The rows as tab-separated text, and the number of cells in the sheets so far."""
    sheet.reset_dimensions()  # some programs state a wrong size
    lines: list[str] = []
    width = 1
    for _, row in zip(range(_LAST_ROW), sheet.iter_rows(values_only=True), strict=False):
        lines.append(line := "\t".join(map(_text, row)).rstrip("\t"))
        width = max(width, line.count("\t") + 1)
        check_column_count(path, width)
        check_unpacked_size(path, 8 * (cells_before + width * len(lines)))
    padded = [line and line + "\t" * (width - 1 - line.count("\t")) for line in lines]
    return padded, cells_before + width * len(lines)


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # With an exponent, 1.234 cannot be mistaken for grouped thousands.
        return text if "e" in (text := repr(value)) else f"{text}e0"
    return " ".join(str(value).replace('"', "").split())
