"""Reading the rows of a text table, with any common separator, decimal mark, header and footer."""

import contextlib
import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice

import numpy as np

from seadaq.arrays import Floats
from seadaq.errors import InputError
from seadaq.files.importers.columns import Column, check_unpacked_size
from seadaq.files.importers.conversion import stated_unit
from seadaq.files.importers.text.cells import is_number, is_word, number_and_unit, read_number
from seadaq.files.importers.text.layout import COMMENT, CsvLayout, find_layout, split_line
from seadaq.files.importers.text.scope import with_scope_settings
from seadaq.files.importers.units import quantity_of, unit_factor

_BLOCK_LINES = 5000
_MAX_FOOTER = 12
_MAX_RAGGED_FRACTION = 0.05
_HEAD_LINES = 40


def read_rows(
    lines: list[str], origin: str, separator: str | None = None
) -> tuple[list[Column], list[str]]:
    """The columns and any warnings. The separator is found if it is not given."""
    layout = find_layout(lines, origin, separator)
    parser = _RowParser(lines, layout, origin)
    head = [split_line(line, layout.separator) for line in lines[:_HEAD_LINES]]
    columns = with_scope_settings(parser.read(), head)
    return columns, parser.warnings + _header_warnings(columns, layout, origin)


def _header_warnings(columns: list[Column], layout: CsvLayout, origin: str) -> list[str]:
    named = min(len(layout.names), len(columns))
    fields = len(layout.numeric)
    if not named or not (any(layout.numeric[named:]) or named > fields):
        return []
    return [
        f"{origin}: the header has {named} names and the rows have {fields} fields. The names "
        "were given to the columns from the left; if that is wrong, correct the header or name "
        "columns by number, from 1"
    ]


def _with_nan_in_empty_cells(lines: list[str], separator: str) -> list[str]:
    filled = (line.split(separator) for line in lines if line.strip(separator))
    return [separator.join([cell or "nan" for cell in cells]) for cells in filled]


def _with_unit_of_cells(column: Column, counts: Counter[str]) -> Column:
    """Cells may have a unit if it is the column's, or if they all have the same one."""
    if not counts or column.problem:
        return column
    stated = stated_unit(column)
    is_everywhere = counts.total() == np.count_nonzero(~np.isnan(column.values))
    sizes = {(quantity_of(unit) or unit, unit_factor(unit)) for unit in (*counts, stated) if unit}
    if len(sizes) == 1 and (stated or is_everywhere):
        return replace(column, unit=next(iter(counts)))
    found = ", ".join(islice(counts, 4))
    return replace(column, problem=f"some cells are in {found}: give all of them the same unit")


class _RowParser:
    """Parses the rows below the header, and collects warnings about irregular ones."""

    def __init__(self, lines: list[str], layout: CsvLayout, origin: str) -> None:
        self.lines, self.layout, self.origin = lines, layout, origin
        self.width = len(layout.numeric)
        self.problems: dict[int, str] = {}
        self.cell_units: dict[int, Counter[str]] = defaultdict(Counter)
        self.ragged: list[int] = []
        self.skipped: list[int] = []
        self.warnings: list[str] = []

    def read(self) -> list[Column]:
        end = self._end_of_rows()
        check_unpacked_size(self.origin, 8 * self.width * sum(map(bool, self.lines)))
        starts = range(self.layout.first_row, end, _BLOCK_LINES)
        blocks = [self._block(start, min(start + _BLOCK_LINES, end)) for start in starts]
        values = np.concatenate([np.empty((0, self.width)), *blocks])
        filled = ~np.isnan(values).all(axis=1)
        if not filled.any():
            raise InputError(f"{self.origin} holds no rows of numbers")
        # Dashes under the header are a row of units, not a missing sample.
        values = values[filled.argmax() :]
        self._report_irregular_lines(len(values))
        count = max(self.width, len(self.layout.names))
        names, units = (each + [""] * count for each in (self.layout.names, self.layout.units))
        columns = []
        for k in range(count):
            column = values[:, k] if k < self.width else values[:0, 0]
            problem = self.problems.get(k) or ("it is empty" if np.isnan(column).all() else None)
            named = Column(names[k] or str(k + 1), column, units[k], problem)
            columns.append(_with_unit_of_cells(named, self.cell_units[k]))
        return columns

    def _end_of_rows(self) -> int:
        """The index of the first line of the footer: totals, notes or a truncated row."""
        footer: list[int] = []
        for index in range(len(self.lines) - 1, self.layout.first_row - 1, -1):
            cells = split_line(self.lines[index], self.layout.separator)
            if not any(cells) or COMMENT.match(self.lines[index]):
                continue
            expected = [c for c, number in zip(cells, self.layout.numeric, strict=False) if number]
            if len(cells) >= self.layout.needed and not any(map(is_word, expected)):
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
        if layout.is_sparse and layout.separator:
            lines = _with_nan_in_empty_cells(lines, layout.separator)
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
        if len(cells) < self.layout.needed or any(map(is_number, cells[named:])):
            self.ragged.append(index)
            return [math.nan] * self.width
        row = [math.nan] * self.width
        for k, cell in enumerate(cells[: self.width]):
            if (value := read_number(cell, self.layout.decimal)) is not None:
                row[k] = value
            elif with_unit := number_and_unit(cell, self.layout.decimal):
                row[k] = with_unit[0]
                self.cell_units[k][with_unit[1]] += 1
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
