"""Reading a LabVIEW measurement file (.lvm): segments of rows, each below its own tags."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from seadaq.arrays import Floats
from seadaq.files.importers.columns import (
    Column,
    check_column_count,
    check_unpacked_size,
    join_groups,
)
from seadaq.files.importers.text.cells import read_number
from seadaq.files.importers.text.layout import split_line

_SIGNATURE = re.compile(r'\s*"?LabVIEW Measurement')
_SEPARATOR = re.compile(r'"?Separator"?(.)')
_X = "X_Value"


@dataclass
class _Segment:
    names: tuple[str, ...]
    tags: dict[str, list[str]]
    """Each tag's cells stand above the columns that they describe."""
    values: "array[float]" = field(default_factory=lambda: array("d"))
    problems: dict[int, str] = field(default_factory=dict)

    def tag(self, name: str, column: int) -> str:
        """For an X column, the tag of the channel to its right."""
        cells = self.tags.get(name, [])
        column += self.names[column] == _X
        return cells[column] if column < len(cells) else ""

    def number(self, name: str, column: int) -> float:
        value = read_number(self.tag(name, column))
        return math.nan if value is None else value

    def column(self, index: int) -> Floats:
        return np.frombuffer(self.values).reshape(-1, len(self.names))[:, index]


def is_lvm(lines: list[str]) -> bool:
    return any(map(_SIGNATURE.match, lines[:3]))


def read_lvm(lines: list[str], origin: str) -> tuple[list[Column], list[str]]:
    """Segments with the same channels and units are joined. Others are numbered from 1."""
    runs: dict[tuple[str, ...], list[_Segment]] = {}
    for segment in _segments(lines, origin):
        if segment.values:
            units = segment.tags.get("Y_Unit_Label", [])
            runs.setdefault((*segment.names, *units), []).append(segment)
    warnings: list[str] = []
    groups = {str(k): _columns(run, origin, warnings) for k, run in enumerate(runs.values(), 1)}
    return join_groups(groups), list(dict.fromkeys(warnings))


def _segments(lines: list[str], origin: str) -> Iterator[_Segment]:
    separator = next((found[1] for line in lines[:20] if (found := _SEPARATOR.match(line))), "\t")
    tags: dict[str, list[str]] = {}
    segment, is_special, count = None, False, 0
    for number, line in enumerate(lines, 1):
        cells = split_line(line if separator == "," else line.replace(",", "."), separator)
        if not any(cells):
            continue
        if is_special or cells[0] == "***Start_Special***":
            is_special = cells[0] != "***End_Special***"
        elif cells[0] == _X:
            if segment:
                yield segment
            names = tuple(name for name in split_line(line, separator) if name)
            check_column_count(origin, len(names))
            segment = _Segment(names[:-1] if names[-1] == "Comment" else names, dict(tags))
        elif read_number(cells[0]) is None:
            tags[cells[0]] = cells
        elif segment:
            width = len(segment.names)
            check_unpacked_size(origin, 8 * (count := count + width))
            row = [read_number(cell) for cell in cells[:width]] + [math.nan] * (width - len(cells))
            for k in (k for k, value in enumerate(row) if value is None):
                segment.problems.setdefault(k, f"line {number} holds '{cells[k]:.40}'")
            segment.values.extend(math.nan if value is None else value for value in row)
    if segment:
        yield segment


def _columns(run: list[_Segment], origin: str, warnings: list[str]) -> list[Column]:
    first, columns = run[0], []
    problems = {k: problem for each in reversed(run) for k, problem in each.problems.items()}
    has_x = not np.isnan(first.column(0)).all()
    axes: dict[object, Floats] = {}
    x_index = 0
    for k, name in enumerate(first.names):
        x_index = k if name == _X else x_index
        # Without an X column, each channel has its own start and step.
        key = x_index if has_x else (first.tag("X0", k), first.tag("Delta_X", k))
        if key not in axes:
            axes[key] = _axis(run, x_index if has_x else k, has_x, origin, warnings)
        # LabVIEW counts in steps of 1 for values that have no times.
        is_time = first.tag("X_Dimension", k) in ("", "Time") and _is_stated(axes[key])
        if name == _X:
            label = f"{_X} {k + 1}" if k else _X
            values, unit = axes[key], "s" if is_time else ""
        else:
            label, unit = name, first.tag("Y_Unit_Label", k)
            values = np.concatenate([segment.column(k) for segment in run])
        problem = problems.get(k) or ("it is empty" if np.isnan(values).all() else None)
        columns.append(Column(label, values, unit, problem, axes[key] if is_time else None))
    return columns


def _is_stated(axis: Floats) -> bool:
    steps = np.diff(axis)
    return bool((np.isfinite(steps) & (steps != 1)).any())


def _axis(run: list[_Segment], k: int, has_x: bool, origin: str, warnings: list[str]) -> Floats:
    """The X values of all segments. A segment that counts from 0 again is put after the last."""
    parts: list[Floats] = []
    for segment in run:
        x, step = segment.column(k), segment.number("Delta_X", k)
        if not has_x:
            x = np.nan_to_num(segment.number("X0", k)) + step * np.arange(len(x))
        if parts and x[0] <= parts[-1][-1]:
            following = parts[-1][-1] + step
            stamped = parts[0][0] + _start(segment, k) - _start(run[0], k)
            # The time of day is too coarse to show a pause of under two samples.
            x = x - x[0] + (stamped if stamped > following + 2 * step else following)
            if not stamped > parts[-1][-1] - 2 * step:
                warnings.append(f"{origin}: its segments have no times, and were joined end to end")
        parts.append(x)
    return np.concatenate(parts)


def _start(segment: _Segment, k: int) -> float:
    """The segment's date and time in s."""
    date = segment.tag("Date", k).replace("/", "-")
    midnight = read_number(f"{date}T00:00")
    return math.nan if midnight is None else midnight + segment.number("Time", k)
