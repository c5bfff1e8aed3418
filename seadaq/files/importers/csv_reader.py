"""Reading a text table, with any common separator, decimal mark, header and footer."""

import contextlib
import math
import re
from pathlib import Path

import numpy as np

from seadaq.arrays import Floats
from seadaq.bench.text import read_text
from seadaq.errors import InputError
from seadaq.files.importers.cells import is_number, read_number
from seadaq.files.importers.columns import MAX_BYTES, MAX_COLUMNS, Column
from seadaq.files.importers.csv_layout import COMMENT, CsvLayout, find_layout, split_line

_BLOCK_LINES = 5000
_MAX_FOOTER = 12
_MAX_RAGGED_FRACTION = 0.05
_MATRIX_START = re.compile(r"^[ \t]*(?:[\w.]+[ \t]*=[ \t]*)?\[(?=[\s\[]*[-+]?\.?\d)", re.MULTILINE)
_VECTOR = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t]*\[([^\[\]]*)\]", re.MULTILINE)
_BRACKETED_CELL = re.compile(r"\[+ *([-+]?\.?\d[\d.eE+-]*) *\]+")


def read_csv(path: Path) -> tuple[list[Column], list[str]]:
    """The columns and any warnings."""
    text = read_text(path, max_bytes=MAX_BYTES).lstrip("\ufeff").rstrip("\x1a\0")
    if "[" in text:
        if len(vectors := _VECTOR.findall(text)) > 1:
            return [_vector(name, body) for name, body in vectors[:MAX_COLUMNS]], []
        text = _without_brackets(text)
    lines = text.splitlines()
    del text
    return _RowParser(lines, find_layout(lines, str(path)), str(path)).read()


def _vector(name: str, body: str) -> Column:
    """One of several MATLAB assignments, `time = [0 0.1 0.2];`."""
    cells = re.findall(r"[^\s,;]+", body.replace("...", " "))
    values = [read_number(cell, "point") for cell in cells]
    problem = f"it holds '{cells[values.index(None)]:.40}'" if None in values else None
    rows = [row for row in re.split(r"[;\n]", re.sub(r"\.\.\.\s*", " ", body)) if row.strip()]
    if 1 < len(rows) < len(cells):
        problem = "it is a matrix among other variables: save it alone, or as a MAT file"
    return Column(name, np.array(values, dtype=np.float64), problem=problem)


def _without_brackets(text: str) -> str:
    """A MATLAB matrix or printed lists as plain rows."""
    text = _BRACKETED_CELL.sub(r"\1", text)
    start = _MATRIX_START.search(text)
    if start is None:
        return text
    body = re.sub(r"\.\.\.[ \t]*\r?\n", " ", text[start.end() :])
    body = re.sub(r"(\][ \t]*[,;']*|;)[ \t]*(\r?\n)?", "\n", body)
    return text[: start.start()] + body.replace("[", "")


class _RowParser:
    """Parses the rows below the header, and collects warnings about irregular ones."""

    def __init__(self, lines: list[str], layout: CsvLayout, origin: str) -> None:
        self.lines, self.layout, self.origin = lines, layout, origin
        self.width = len(layout.numeric)
        self.needed = max((k + 1 for k, number in enumerate(layout.numeric) if number), default=1)
        self.problems: dict[int, str] = {}
        self.ragged: list[int] = []
        self.skipped: list[int] = []
        self.warnings: list[str] = []

    def read(self) -> tuple[list[Column], list[str]]:
        end = self._end_of_rows()
        starts = range(self.layout.first_row, end, _BLOCK_LINES)
        blocks = [self._block(start, min(start + _BLOCK_LINES, end)) for start in starts]
        values = np.concatenate([np.empty((0, self.width)), *blocks])
        filled = ~np.isnan(values).all(axis=1)
        if not filled.any():
            raise InputError(f"{self.origin} holds no rows of numbers")
        # Dashes under the header are a row of units, not a missing sample.
        values = values[filled.argmax() :]
        self._report_irregular_lines(len(values))
        names = self._names()
        units = self.layout.units + [""] * self.width
        columns = [
            Column(names[k], values[:, k], units[k], self.problems.get(k))
            for k in range(self.width)
        ]
        empty = [Column(name, values[:0, 0], problem="it is empty") for name in names[self.width :]]
        return columns + empty, self.warnings

    def _end_of_rows(self) -> int:
        """The index of the first line of the footer: totals, notes or a truncated row."""
        footer: list[int] = []
        for index in range(len(self.lines) - 1, self.layout.first_row - 1, -1):
            cells = split_line(self.lines[index], self.layout.separator)
            if not any(cells) or COMMENT.match(self.lines[index]):
                continue
            expected = [c for c, number in zip(cells, self.layout.numeric, strict=False) if number]
            if len(cells) >= self.needed and all(read_number(c) is not None for c in expected):
                break
            footer.append(index)
            if len(footer) > _MAX_FOOTER:
                return len(self.lines)
        if not footer:
            return len(self.lines)
        self.warnings.append(
            f"{self.origin}: ignored the end from line {footer[-1] + 1}, which is not a full "
            f"row of numbers: '{self.lines[footer[-1]]:.60}'"
        )
        return footer[-1]

    def _block(self, start: int, end: int) -> Floats:
        layout, lines = self.layout, self.lines[start:end]
        plain = layout.decimal != "comma"
        if not plain and layout.separator != ",":
            plain = not any("." in line for line in lines)
            lines = [line.replace(",", ".") for line in lines]
        if plain and layout.separator != "\n" and any(line.strip() for line in lines):
            with contextlib.suppress(ValueError):  # irregular lines take the slow path below
                block = np.loadtxt(lines, delimiter=layout.separator, comments=None, ndmin=2)
                if block.shape[1] == self.width:
                    return block
        rows = [row for index in range(start, end) if (row := self._row(index)) is not None]
        return np.array(rows, dtype=np.float64).reshape(-1, self.width)

    def _row(self, index: int) -> list[float] | None:
        line = self.lines[index]
        cells = split_line(line, self.layout.separator)
        if not any(cells) or COMMENT.match(line):
            return None
        is_text = re.search(r"[^\W\d]", line) or not re.search(r"\d", line)
        if is_text and not any(map(is_number, cells)) and None in map(read_number, cells):
            self.skipped.append(index)
            return None
        named = max(self.width, len(self.layout.names))
        if len(cells) < self.needed or any(map(is_number, cells[named:])):
            self.ragged.append(index)
            return [math.nan] * self.width
        row = [math.nan] * self.width
        for k, cell in enumerate(cells[: self.width]):
            if (value := read_number(cell, self.layout.decimal)) is not None:
                row[k] = value
            elif k not in self.problems:
                self.problems[k] = f"line {index + 1} holds '{cell:.40}', " + (
                    "where the point may mark decimals or thousands: save it without grouping"
                    if is_number(cell)
                    else "which is not a number: correct or empty that cell"
                )
        return row

    def _report_irregular_lines(self, rows: int) -> None:
        if self.skipped:
            self.warnings.append(
                f"{self.origin}: skipped {len(self.skipped)} line(s) of text among the rows, "
                f"first line {self.skipped[0] + 1}: '{self.lines[self.skipped[0]]:.60}'"
            )
        if not self.ragged:
            return
        first = self.ragged[0]
        fields = len(split_line(self.lines[first], self.layout.separator))
        found = (
            f"{self.origin}: line {first + 1} has {fields} fields where most have {self.width}, "
            f"so its values cannot be assigned to columns ({len(self.ragged)} such line(s))"
        )
        if len(self.ragged) > max(1, _MAX_RAGGED_FRACTION * rows):
            raise InputError(
                f"{found}. Give every row the same fields, and do not use a comma as both "
                "separator and decimal mark"
            )
        self.warnings.append(f"{found}; they count as missing samples")

    def _names(self) -> list[str]:
        names = self.layout.names
        unnamed_numbers = any(self.layout.numeric[len(names) :])
        if names and (unnamed_numbers or len(names) > self.width):
            self.warnings.append(
                f"{self.origin}: the header has {len(names)} names and the rows have "
                f"{self.width} fields. The names were given to the columns from the left; if that "
                "is wrong, correct the header or name columns by number, from 1"
            )
        padded = names + [""] * (self.width - len(names))
        return [name or str(k + 1) for k, name in enumerate(padded)]
