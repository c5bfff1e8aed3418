"""Finding the separator, decimal mark, header and first row of a text table."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from seadaq.errors import InputError
from seadaq.files.importers.columns import check_column_count
from seadaq.files.importers.text.cells import (
    DecimalMark,
    find_decimal,
    is_number,
    is_word,
    read_number,
)
from seadaq.files.importers.units import looks_like_unit

MAX_PREAMBLE = 1000
MAX_LINE = 100_000
# Neither a spreadsheet's #DIV/0! nor the name "% gait cycle" begins a comment.
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?,;\t])|%(?!(?i: ?(of|gait|cycle|stride|stance)\b))|//)")
_SAMPLE_CHARACTERS = 40_000
# None means any whitespace. A newline as separator means that the file has one column.
_SEPARATORS = ("\t", ";", "|", ",", None)
_ONE_COLUMN = "\n"


@dataclass(frozen=True)
class CsvLayout:
    separator: str | None
    decimal: DecimalMark
    numeric: list[bool]  # for each field of a row, whether it usually holds a number
    names: list[str]
    units: list[str]
    first_row: int
    needed: int  # the fields up to the last that holds numbers
    is_sparse: bool  # whether rows have empty cells


def split_line(line: str, separator: str | None) -> list[str]:
    if separator == _ONE_COLUMN:
        return [line.strip().strip('"')]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    line = line if separator else " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_separator(lines: list[str]) -> str | None:
    sample = _sample(lines)
    separator = max(_SEPARATORS, key=lambda separator: _numeric_characters(sample, separator))
    if 2 * _numeric_characters(sample, separator) < sum(len(s) for s in sample if is_number(s)):
        return _ONE_COLUMN
    return separator


def find_layout(lines: list[str], origin: str, separator: str | None = None) -> CsvLayout:
    if max(map(len, lines), default=0) > MAX_LINE:
        raise InputError(
            f"{origin} has a line longer than the limit of {MAX_LINE:,} characters: "
            "save one sample per row"
        )
    sample = _sample(lines)
    separator = separator or find_separator(lines)
    layout = _layout_with(separator, lines, sample, origin)
    if separator != "," or not 0 < len(layout.names) < len(layout.numeric):
        return layout
    if not all(re.fullmatch(r"[-+\d,\seE]*", line) for line in sample if _is_row(line, ",")):
        return layout
    if len(layout.names) == 1 and len(layout.numeric) == 2:
        return _layout_with(_ONE_COLUMN, lines, sample, origin)
    if len(layout.numeric) > len(layout.names) + 1:
        raise InputError(
            f"{origin} has {len(layout.names)} names and rows of {len(layout.numeric)} "
            "integers, so the comma seems to be both separator and decimal mark: save it with "
            "semicolons or with decimal points"
        )
    return layout


def _is_row(line: str, separator: str | None) -> bool:
    return any(map(is_number, split_line(line, separator)))


def _sample(lines: list[str]) -> list[str]:
    """Lines with digits from the whole file, so that a long preamble cannot decide the layout."""
    count = min(300, max(8, _SAMPLE_CHARACTERS // (1 + max(map(len, lines[-5:]), default=0))))
    # The step is odd, because an even one could hit only the empty rows of a double-spaced file.
    spread = lines[:: -((len(lines) // count) | 1)] + lines[-count // 4 :]
    with_digits = (line for line in spread if re.search(r"\d", line))
    return [line.strip(" ") for line in with_digits if not COMMENT.match(line)]


def _numeric_characters(sample: list[str], separator: str | None) -> int:
    rows = (split_line(line, separator) for line in sample)
    return sum(len(cell) for row in rows if len(row) > 1 for cell in row if is_number(cell))


def _used_width(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _layout_with(
    separator: str | None, lines: list[str], sample: list[str], origin: str
) -> CsvLayout:
    rows = [split_line(line, separator) for line in sample if _is_row(line, separator)]
    if not rows:
        raise InputError(f"{origin} holds no rows of numbers")
    votes: Counter[int] = Counter()
    for row in rows:
        votes[len(row)] += sum(map(is_number, row))
    rows = [row for row in rows if len(row) == votes.most_common(1)[0][0]]
    width = max(map(_used_width, rows))
    check_column_count(origin, width)
    numeric = [2 * sum(is_number(row[k]) for row in rows) >= len(rows) for k in range(width)]
    names, units, first_row = _find_header(lines, separator, numeric, origin)
    decimal = find_decimal([cell for row in rows for cell in row], separator, origin)
    # A topic that is seldom published may have no value in the sample.
    numeric += [False] * (min(len(names), len(rows[0])) - width)
    needed = max(k for row in rows for k, cell in enumerate(row, 1) if is_number(cell))
    is_sparse = any("" in row[: len(numeric)] for row in rows)
    return CsvLayout(separator, decimal, numeric, names, units, first_row, needed, is_sparse)


def _find_header(
    lines: list[str], separator: str | None, numeric: list[bool], origin: str
) -> tuple[list[str], list[str], int]:
    """The names, the units and the index of the line after them."""
    width = len(numeric)
    texts: dict[int, list[str]] = {}
    for index, line in enumerate(lines[: MAX_PREAMBLE + 1]):
        commented = COMMENT.match(line)
        cells = split_line(line, separator)
        if commented and not (cells[0] == "%" and len(cells) == width):  # which is a unit
            line = line.lstrip("#%/ ")
            cells = split_line(line, separator)
        expected = [cell for cell, number in zip(cells, numeric, strict=False) if number]
        words = sum(map(is_word, expected))
        numbers = sum(is_number(cell) or read_number(cell) is None for cell in expected) - words
        if numeric[0] and width > 1 and cells == ["", *map(str, range(width - 1))]:
            continue  # pandas numbers the columns that have no names
        if not commented and 2 * numbers > sum(numeric) and len(cells) >= width and not words:
            break
        if separator is None and len(cells) != width:
            cells = _split_names_with_spaces(line, width) or cells
        # An oscilloscope names its channels 1, 2 and so on.
        if words > numbers or (words and not texts) or cells[:1] == ["x-axis"]:
            texts[index] = cells
    else:
        raise InputError(f"{origin} has no full row of numbers in its first {MAX_PREAMBLE} lines")
    units: list[str] = []
    after = 0
    wide = [k for k, cells in texts.items() if 2 * sum(map(bool, cells)) >= sum(numeric)]
    wide = [k for k in wide if width == 1 or _used_width(texts[k]) > 1 or separator == ","]
    if len(wide) > 1 and _is_unit_row(texts[wide[-1]], texts[wide[-2]]):
        after = wide.pop()
        units = texts[after]
    if not wide:
        return [], [], index
    header = min(reversed(wide), key=lambda k: abs(_used_width(texts[k]) - width))
    names = texts[header][: _used_width(texts[header])]
    if separator is None and len(names) != width:
        # With spaces as separator, it is unknown which name is missing or has two words.
        return [], [], index
    return names, units, max(header, after) + 1


def _split_names_with_spaces(line: str, width: int) -> list[str] | None:
    """Split a header whose names contain spaces, as in `time (s)  load cell (Nm)`."""
    for gap in (r"\s+(?![\s\[(])", r"\s{2,}|\t", r"\s*[,;]\s*"):
        if len(names := re.split(gap, line.strip())) == width:
            return names
    return None


def _is_unit_row(cells: list[str], above: list[str]) -> bool:
    non_empty = [cell for cell in cells if cell and not is_number(cell)]
    known = sum(map(looks_like_unit, non_empty))
    return known > 0 and 2 * known >= len(non_empty) and _used_width(above) >= _used_width(cells)
