"""Choosing how a text file is read: as a table, as MATLAB's vectors, or as a program's log."""

import re
from pathlib import Path

import numpy as np

from seadaq.bench.text import read_text
from seadaq.files.importers.columns import MAX_BYTES, MAX_COLUMNS, Column
from seadaq.files.importers.text.cells import read_number
from seadaq.files.importers.text.layout import find_separator
from seadaq.files.importers.text.lvm import is_lvm, read_lvm
from seadaq.files.importers.text.monitor import ARROW_STAMP, is_monitor_log, read_monitor_log
from seadaq.files.importers.text.rows import read_rows

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_OPEN_QUOTE = re.compile(r'(^|[,;\t|])"[^"]*$')
_MAX_CELL_LINES = 8
_MATRIX_START = re.compile(r"^[ \t]*(?:[\w.]+[ \t]*=[ \t]*)?\[(?=[\s\[]*[-+]?\.?\d)", re.MULTILINE)
_VECTOR = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t]*\[([^\[\]]*)\]", re.MULTILINE)
_BRACKETED_CELL = re.compile(r"(?<![\w)\]\[])\[++ *+([-+]?\.?\d[\d.eE+-]*+) *+\]+")


def read_text_table(path: Path) -> tuple[list[Column], list[str]]:
    """The columns and any warnings."""
    text = read_text(path, max_bytes=MAX_BYTES).lstrip("\ufeff").rstrip("\x1a")
    text = _COLOUR_CODE.sub("", text)
    lines, origin = text.splitlines(), str(path)
    if is_lvm(lines):
        return read_lvm(lines, origin)
    if is_monitor_log(lines):
        return read_monitor_log(lines, origin)
    if "[" in text:
        if len(vectors := _VECTOR.findall(text)) > 1:
            return [_vector(name, body) for name, body in vectors[: MAX_COLUMNS + 1]], []
        del lines
        lines = _without_brackets(text).splitlines()
    if '"' in text:
        _join_quoted_lines(lines)
    del text
    if lines and ARROW_STAMP.match(lines[len(lines) // 2]):
        return _read_stamped_rows(lines, origin)
    return read_rows(lines, origin)


def _join_quoted_lines(lines: list[str]) -> None:
    """A quoted cell may hold line breaks. Its other lines are emptied, to keep the numbering."""
    for index in range(len(lines)):
        if lines[index].count('"') % 2 and _OPEN_QUOTE.search(lines[index]):
            for end in range(index + 2, min(index + _MAX_CELL_LINES, len(lines)) + 1):
                if (joined := " ".join(lines[index:end])).count('"') % 2 == 0:
                    lines[index:end] = [joined] + [""] * (end - index - 1)
                    break


def _read_stamped_rows(lines: list[str], origin: str) -> tuple[list[Column], list[str]]:
    """A table with a serial monitor's time stamp before each line, which becomes column 1."""
    parts = [ARROW_STAMP.split(line, maxsplit=1) for line in lines]
    separator = find_separator([each[-1] for each in parts]) or " "
    separator = "\t" if separator == "\n" else separator
    for index, (*before, rest) in enumerate(parts):
        is_row = before and not re.match(r"[^\W\d]", rest)
        lines[index] = rest and f"{before[1] if is_row else 'stamp'}{separator}{rest}"
    return read_rows(lines, origin)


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
