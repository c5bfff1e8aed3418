"""A flaw that was found in a log, and the rows that it affects."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from seadaq.arrays import Floats, Indices
from seadaq.errors import AnalysisError

Kind = Literal[
    "spike", "dropout", "clipping", "wrap", "repeat", "drift", "clock", "jump", "missing", "outlier"
]
Action = Literal["repaired", "left out"]
_LISTED_RANGES = 1000


@dataclass(frozen=True, eq=False)
class Flaw:
    """Something that is wrong with a log. `str(flaw)` is the warning about it.

    Attributes
    ----------
    kind, signal : str
        What it is, such as "spike", and the signal that has it, such as "torque".
    action : {"repaired", "left out"}
    rows : ndarray
        The affected rows, as indices from 0. Messages and JSON count them from 1.
    text : str
        The warning, with {rows} in place of the rows.
    values : ndarray
        The whole signal, as it was given.
    error : float
        The standard deviation that the repair leaves, as a share of the signal's range.
    """

    kind: Kind
    signal: str
    action: Action
    rows: Indices
    text: str
    values: Floats = field(repr=False)
    error: float = 0.0

    def __str__(self) -> str:
        return self.text.replace("{rows}", name_rows(self.rows))

    def moved(self, rows: int) -> "Flaw":
        """In a file that has `rows` more before those that were screened."""
        values = np.pad(self.values, (rows, 0), constant_values=np.nan) if rows else self.values
        return replace(self, rows=self.rows + rows, values=values)

    def as_json(self) -> dict[str, Any]:
        named = {"kind": self.kind, "signal": self.signal, "action": self.action}
        return named | {"count": len(self.rows), "rows": ranges(self.rows)[:_LISTED_RANGES] + 1}


def ranges(rows: Indices) -> Indices:
    """The first and the last of each run of consecutive rows."""
    is_first = np.diff(rows, prepend=rows[:1] - 2) != 1
    return np.column_stack([rows[is_first], rows[np.roll(is_first, -1)]])


def rows_between(starts: Indices, stops: Indices) -> Indices:
    """The rows of all the ranges, each without its stop."""
    lengths = stops - starts
    shifts: Indices = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    return np.arange(len(shifts)) + shifts


def name_rows(rows: Indices, most: int = 6) -> str:
    """As in `rows 7, 120-135 and 900`."""
    runs = ranges(rows) + 1
    named = [f"{a}" if a == b else f"{a}-{b}" for a, b in runs[:most]]
    if rest := int(np.sum(np.diff(runs[most:]) + 1)):
        named.append(f"{rest:,} more")
    listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return f"row{'s' * (len(rows) > 1)} {listed}"


def repair_error(flaws: Iterable[Flaw]) -> float:
    """The relative standard deviation that the repairs add to a slope or a gain."""
    return math.hypot(*(flaw.error for flaw in flaws))


def with_causes(flaws: Iterable[Flaw]) -> str:
    """The end of an error's message, since what was left out may be why too little remains."""
    named = [str(flaw) for flaw in flaws if flaw.action == "left out"]
    return f" ({'; '.join(named)})" * bool(named)


@contextlib.contextmanager
def naming_causes(flaws: Iterable[Flaw]) -> Iterator[None]:
    """Ends the message of an AnalysisError with the `flaws` as they are when it is raised."""
    try:
        yield
    except AnalysisError as error:
        raise AnalysisError(f"{error}{with_causes(flaws)}") from error
