"""Where an analysis takes its signals from: arrays, or the named columns of files."""

import filecmp
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from seadaq.analysis.calibration.pooling import find_copies
from seadaq.analysis.screening.flaw import Flaw
from seadaq.analysis.screening.recordings import screen_run
from seadaq.errors import InputError
from seadaq.files.importers.table import Table, load_table, table_of
from seadaq.files.recording.load import Recording

File = str | os.PathLike[str] | Recording


def is_file(value: object) -> TypeGuard[File]:
    return isinstance(value, str | os.PathLike | Recording)


def split_arguments(
    data: Sequence[Any], signals: Mapping[str, Any], *, required: int, several_files: bool = False
) -> tuple[list[File], list[Any]]:
    """The files, if the first argument gives any, and each of `signals` by position or keyword.

    Without a file, the first `required` of them must be given.
    """
    first = list(data[0]) if data and isinstance(data[0], list | tuple) else list(data[:1])
    files = first if all(map(is_file, first)) else []
    if len(files) > 1 and not several_files:
        raise InputError(f"this takes one file, not {len(files)}", "`compare` takes several")
    values, names = list(data[bool(files) :]), list(signals)
    if len(values) > len(names):
        raise InputError(
            f"there are too many signals: give {', '.join(names)} as arrays, such as the columns "
            "of a DataFrame, and all other arguments by keyword"
        )
    if twice := [name for name in names[: len(values)] if signals[name] is not None]:
        raise InputError(f"{twice[0]} is given twice, by position and by keyword")
    values += [signals[name] for name in names[len(values) :]]
    for index, (name, value) in enumerate(zip(names, values, strict=True)):
        is_name = isinstance(value, str) or (
            isinstance(value, list | tuple) and any(isinstance(each, str) for each in value)
        )
        if files and value is not None and not is_name:
            raise InputError(f"after a file, {name} must be the name of a column")
        if not files and (is_name or (value is None and index < required)):
            raise InputError(f"give {name} as an array, or a recording or file as first argument")
    return files, values


def refuse_without_file(**options: object) -> None:
    if named := [name for name, value in options.items() if isinstance(value, str)]:
        raise InputError(f"{named[0]} names a column, but there is no file: give an array")


def array_times(time: Any, rate: float | None, signal: Any) -> Any:
    """`time`, or else the times of the samples of `signal` at `rate`."""
    if time is not None or rate is None:
        return time
    if not 0 < rate < math.inf:
        raise InputError(f"the rate must be above 0 Hz, and it is {rate:g}")
    return np.arange(len(np.atleast_1d(signal))) / rate


def open_table(file: File) -> tuple[Table, list[Flaw]]:
    """A recording is screened as for the datasheet, so that both give the same figures."""
    return screened(load(file))


def load(file: File) -> Table:
    table = table_of(file) if isinstance(file, Recording) else load_table(file)
    table.warnings += unfinished(table.recording)
    return table


def unfinished(recording: Recording | None) -> list[str]:
    if recording is None or recording.experiment_name is None or recording.outcome == "done":
        return []
    ending = "ended in a fault" if recording.outcome == "fault" else "did not finish"
    return [f"{recording.path.name} {ending}, so this is from only a part of its experiment"]


def screened(table: Table) -> tuple[Table, list[Flaw]]:
    if table.recording is None:
        return table, []
    run, flaws = screen_run(table.recording)
    if not flaws:
        return table, []
    repaired = table_of(replace(table.recording, rows=run.rows))
    repaired.warnings = table.warnings
    return repaired, flaws


def signal_name(table: Table, spec: str | None) -> str | None:
    """The full name of the column, or "" if `spec` also scales it."""
    if spec is None:
        return None
    name, scale = table.split(spec)
    return "" if scale else name


def load_distinct(files: Sequence[File]) -> tuple[list[Table], list[str]]:
    """The tables, and a warning for each file that is a copy of another."""
    tables = {table.path: table for table in map(load, dict.fromkeys(files))}
    recordings = {file: table.recording for file, table in tables.items()}
    repeats = find_copies(
        {file: each.rows for file, each in recordings.items() if each is not None}
    )
    imported = [file for file, recording in recordings.items() if recording is None]
    for earlier, file in itertools.combinations(imported, 2):
        if file not in repeats and filecmp.cmp(earlier, file, shallow=False):
            repeats[file] = earlier
    warnings = [f"{copy} repeats the rows of {of}: it was left out" for copy, of in repeats.items()]
    return [table for file, table in tables.items() if file not in repeats], warnings
