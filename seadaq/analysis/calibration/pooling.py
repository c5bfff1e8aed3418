"""Which data may be fitted together: each row once, and nothing that disagrees."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Rows
from seadaq.errors import AnalysisError

Key = TypeVar("Key")
Data = TypeVar("Data")
Found = TypeVar("Found")

# Together these signals identify a row.
_ROW_KEY = ("host_time", "time", "motor_angle", "load_angle", "torque_applied", "load_cell")


@dataclass(frozen=True)
class Conflict:
    name: str
    reference: str
    difference: str

    def __str__(self) -> str:
        return f"{self.name} disagrees with {self.reference} ({self.difference})"


class Disagreement(AnalysisError):
    """The files cannot all be of one actuator."""

    def __init__(self, conflicts: list[Conflict]) -> None:
        super().__init__(f"{conflicts[0]}, so they cannot be fitted together: analyse each alone")
        self.conflicts = conflicts


def require_agreement(
    results: Mapping[str, Found], differ: Callable[[Found, Found], str | None]
) -> None:
    """Raises Disagreement for each result that differs from the last one."""
    names = list(results)
    conflicts = [
        Conflict(name, names[-1], difference)
        for name in names[:-1]
        if (difference := differ(results[name], results[names[-1]]))
    ]
    if conflicts:
        raise Disagreement(conflicts)


def fit_each_alone(data: Mapping[str, Data], fit: Callable[[Data], Found]) -> dict[str, Found]:
    """The results to compare, so none for a single record."""
    alone = {}
    for name, each in data.items() if len(data) > 1 else ():
        # A record that gives no result alone, such as a narrow sweep, may still add to the others.
        with suppress(AnalysisError):
            alone[name] = fit(each)
    return alone


def find_copies(recordings: Mapping[Key, Rows]) -> dict[Key, Key]:
    """Map each recording that mostly repeats the rows of a longer one to that one."""
    kept: dict[Key, tuple[float, float]] = {}
    found = {}
    for key, rows in sorted(recordings.items(), key=lambda item: -len(item[1])):
        if not len(rows):
            continue
        start, end = rows["host_time"].min(), rows["host_time"].max()
        overlapping = (other for other, span in kept.items() if span[0] <= end and start <= span[1])
        for other in overlapping:
            if np.isin(_row_hashes(rows), _row_hashes(recordings[other])).mean() > 0.5:
                found[key] = other
                break
        else:
            kept[key] = start, end
    return found


def _row_hashes(rows: Rows) -> NDArray[np.uint64]:
    hashes = np.zeros(len(rows), np.uint64)
    for signal in _ROW_KEY:
        bits = np.nan_to_num(rows[signal].astype(np.float64)).view(np.uint64)
        hashes = (hashes ^ (hashes >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + bits
    return hashes
