"""Reading one cell of a text table as a number."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from seadaq.errors import InputError
from seadaq.files.importers.units import is_unit

DecimalMark = Literal["point", "comma", "both"]

_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none", "nan"}
# Full-width characters, as an East Asian keyboard types them, and the typographic minus.
_PLAIN_SIGNS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_BOOLEANS = {"true": 1.0, "false": 0.0}
_SPACED_GROUPS = re.compile(r"[-+]?\d{1,3}([ \u00a0\u202f'\u2019]\d{3})+([.,]\d*)?")
_COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_FRACTION = re.compile(r"[-+−]?[\d.,]*([.,])\d+([eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_WITH_UNIT = re.compile(r"([-+−]?[\d.,]++(?:[eE][-+]?\d+)?)\s*(.{1,20})")
_ACCOUNTING_NEGATIVE = re.compile(r"\([\d.,]*[.,]\d+\)")
_IN_BRACKETS = re.compile(r"\([\d.,]+\)")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")


def _decimal_marks(cells: Iterable[str]) -> tuple[set[str], set[str]]:
    """The marks that are certainly decimal marks, and those that may separate thousands (1,234)."""
    certain: set[str] = set()
    ambiguous: set[str] = set()
    for cell in cells:
        if match := _FRACTION.fullmatch(cell):
            (ambiguous if _AMBIGUOUS.fullmatch(cell) else certain).add(match[1])
    return certain, ambiguous


def find_decimal(cells: list[str], separator: str | None, origin: str) -> DecimalMark:
    certain, ambiguous = _decimal_marks(cells)
    if "," in certain:
        return "both" if "." in certain else "comma"
    if certain or "," not in ambiguous:
        return "point"
    if separator == ";":
        return "comma"
    example = next(cell for cell in cells if "," in cell and is_number(cell))
    raise InputError(
        f"{origin} has numbers such as {example}, where the comma may mark decimals or "
        "thousands: save it with decimal points and no grouping"
    )


def read_number(cell: str, decimal: DecimalMark = "both") -> float | None:
    """The value, NaN for a missing one and None for text. Clock times and dates give seconds."""
    if not cell:
        return math.nan
    if not (decimal == "comma" and "." in cell) and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    cell = cell.strip().translate(_PLAIN_SIGNS)
    if cell.endswith("-") and cell[0].isdigit():
        cell = f"-{cell[:-1]}"
    elif _ACCOUNTING_NEGATIVE.fullmatch(cell):
        cell = f"-{cell[1:-1]}"
    if cell.lower() in _MISSING:
        return math.nan
    if _SPACED_GROUPS.fullmatch(cell):
        cell = re.sub(r"[^-+\d.,]", "", cell)
    elif _COMMA_GROUPS.fullmatch(cell) and (decimal == "point" or "." in cell):
        cell = cell.replace(",", "")
    elif _POINT_GROUPS.fullmatch(cell) and ("," in cell or cell.count(".") > 1):
        cell = cell.replace(".", "")
    elif decimal == "comma" and _POINT_GROUPS.fullmatch(cell):
        return None
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return _BOOLEANS.get(cell.lower(), _read_time(cell))


def _read_time(cell: str) -> float | None:
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    if not _DATE.match(cell):
        return None
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def number_and_unit(cell: str, decimal: DecimalMark) -> tuple[float, str] | None:
    """For a cell such as `12.5 mNm`."""
    match = _WITH_UNIT.fullmatch(cell)
    if match and is_unit(match[2]) and (value := read_number(match[1], decimal)) is not None:
        return value, match[2]
    return None


def is_word(cell: str) -> bool:
    """Whether it may be a name. `(15)` is none, although it may be a label or a negative number."""
    return read_number(cell) is None and not _IN_BRACKETS.fullmatch(cell)


def is_number(cell: str) -> bool:
    value = read_number(cell)
    return value is not None and (not math.isnan(value) or cell.lower() == "nan")
