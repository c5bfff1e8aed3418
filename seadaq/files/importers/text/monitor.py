"""Reading a serial monitor's lines, such as `14:02:10.000 -> set:1 speed:0.93 rpm`."""

import functools
import math
import re
from array import array
from collections import Counter

import numpy as np

from seadaq.files.importers.columns import Column, check_column_count, check_unpacked_size
from seadaq.files.importers.text.cells import find_decimal, read_number
from seadaq.files.importers.units import is_unit

_CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d+:\d\d:\d\d(?:[.,]\d+)?"
ARROW_STAMP = re.compile(rf"\s*({_CLOCK}) +-?> *")
_STAMP = re.compile(rf"\s*[\[(]?\s*({_CLOCK}|\d+(?:\.\d+)?)(?:[\])]|(?=[\s,;]))\s*(?:-?>|:)?")
_VALUE = re.compile(
    r"[:=]\s*+([-+−]?(?:(?:\d++(?:[.,]\d++)?|\.\d++)(?:e[-+]?\d+)?|(?:nan|inf|ovf)\b))",
    re.IGNORECASE,
)
# The text between two values: the unit of the first, then the name of the second.
_UNIT = re.compile(r"( *)([^\s,;|}\"':=]*)(.*)", re.DOTALL)
_NAME_START = re.compile(r"[,;|\t>{]|[:=]\s*\S+\s|[:=]|^\s*\[[^\]]*\]")
_NAME = re.compile(r"[^\W\d].*")
_SAMPLE_LINES = 200
_MAX_LINE = 10_000

_Key = tuple[str, str]
"""A signal's name and unit."""


def is_monitor_log(lines: list[str]) -> bool:
    """Whether most lines with digits have named values, and those names come again."""
    spread = lines[:: (len(lines) // _SAMPLE_LINES) | 1]
    parsed = [_parse(line)[1] for line in spread if re.search(r"\d", line)]
    counts = Counter(key for pairs in parsed for key in pairs)
    return 2 * sum(any(counts[key] > 1 for key in pairs) for pairs in parsed) > len(parsed)


def read_monitor_log(lines: list[str], origin: str) -> tuple[list[Column], list[str]]:
    """A row ends where a name comes again, so its values may be on one line or on several."""
    counts = Counter(key for line in lines for key in _parse(line)[1])
    # A name that occurs once is from a greeting, or from a line that was cut.
    keys = [key for key, count in counts.items() if count > 1]
    check_column_count(origin, len(keys))
    spread = lines[:: (len(lines) // _SAMPLE_LINES) | 1]
    decimal = find_decimal([c for line in spread for c in _parse(line)[1].values()], None, origin)
    stamps = array("d")
    cells = {key: (array("q"), array("d")) for key in keys}  # the rows and their values
    in_row: set[_Key] = set(keys)
    skipped = []
    for index, line in enumerate(lines):
        stamp, pairs = _parse(line)
        if not (pairs := {key: cell for key, cell in pairs.items() if key in cells}):
            if stamps and re.search(r"\w", ARROW_STAMP.sub("", line)):
                skipped.append(index)
            continue
        if not in_row.isdisjoint(pairs):
            in_row = set()
            stamps.append(_number(read_number(stamp)))
        in_row.update(pairs)
        for key, cell in pairs.items():
            cells[key][0].append(len(stamps) - 1)
            cells[key][1].append(_number(read_number(cell, decimal)))
    check_unpacked_size(origin, 8 * len(stamps) * len(keys))
    columns = []
    if not np.isnan(stamps).all():
        has_time = any(name.casefold() == "time" for name, _ in keys)
        columns.append(Column("stamp" if has_time else "time", np.array(stamps)))
    for (name, unit), (rows, numbers) in cells.items():
        values = np.full(len(stamps), math.nan)
        values[np.array(rows)] = numbers
        columns.append(Column(name, values, unit))
    return columns, [
        f"{origin}: skipped {len(skipped)} line(s) without named values, first line {index + 1}: "
        f"'{lines[index]:.60}'"
        for index in skipped[:1]
    ]


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _parse(line: str) -> tuple[str, dict[_Key, str]]:
    """The time stamp and the values. A line with a number that has no name gives no values."""
    stamp = _STAMP.match(line)
    parts = _VALUE.split(line[stamp.end() :] if stamp else line)
    keys = _keys(tuple(parts[::2])) if len(line) < _MAX_LINE else []
    return stamp[1] if stamp else "", dict(zip(keys, parts[1::2], strict=False))


@functools.lru_cache(maxsize=256)
def _keys(gaps: tuple[str, ...]) -> list[_Key]:
    """The names and units, from the texts before, between and after the values."""
    names, units = [gaps[0]], []
    for number, gap in enumerate(gaps[1:], 2):
        match = _UNIT.fullmatch(gap)
        assert match
        space, word, rest = match.groups()
        is_last = number == len(gaps)
        is_whole_name = not is_last and not rest.strip()
        has_unit = not is_whole_name and rest[:1] not in (":", "=") and (not space or is_unit(word))
        units.append(word if has_unit else "")
        names.append(rest if has_unit else gap)
    if any(re.search(r"(^|[,;:\t])\s*[-+.]?\d", text) for text in (*names, *units)):
        return []
    names = [_NAME_START.split(name)[-1].strip(" \"'") for name in names[:-1]]
    keys = list(zip(names, units, strict=True))
    return keys if all(map(_NAME.fullmatch, names)) and len(set(keys)) == len(keys) else []
