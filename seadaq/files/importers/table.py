"""Named columns in SI units, from a recording or from any CSV, MAT or Parquet file."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seadaq.arrays import Floats
from seadaq.errors import InputError
from seadaq.files.importers.columns import MAX_BYTES, Column
from seadaq.files.importers.conversion import factor_to_si, stated_unit
from seadaq.files.importers.csv_reader import read_csv
from seadaq.files.importers.names import parse_name, without_brackets
from seadaq.files.importers.parquet_reader import read_parquet
from seadaq.files.importers.units import unit_factor
from seadaq.files.recording.load import Recording, is_recording, load_recording

_MAX_NAMES_LISTED = 60


@dataclass(eq=False)
class Table:
    path: Path
    _columns: list[Column]
    warnings: list[str]  # grows as columns are read, so collect it last
    recording: Recording | None = None

    def __post_init__(self) -> None:
        self._length = Counter(len(column.values) for column in self._columns).most_common(1)[0][0]
        self.names = [column.name for column in self._columns]
        self.listed_names = _listed(self.names)
        self._read: list[Column] = []

    def require_columns(self, options: Mapping[str, object]) -> None:
        """`options` maps each flag that names a column to its value."""
        if missing := [flag for flag, value in options.items() if not value]:
            raise InputError(
                f"name the columns of {self.path} with {' and '.join(missing)}. "
                f"It has: {self.listed_names}"
            )

    def column(self, spec: str, *, needs: Sequence[str] = ()) -> Floats:
        """`NAME[:SCALE]` in SI units, with NaN where a value is missing.

        `needs` lists the quantities that the column may hold, as `quantity_of` names them. With it,
        any other unit is refused unless there is a scale. Without it, a column in an unknown unit
        is given as written, with a warning.
        """
        column, scale = self._parse(spec)
        if column.problem:
            raise InputError(f"column '{column.name}' of {self.path}: {column.problem}")
        factor, warning = factor_to_si(column, scale, needs, self.path)
        if warning and warning not in self.warnings:
            self.warnings.append(warning)
        self._length = len(column.values)
        self._read.append(column)
        return np.asarray(column.values, dtype=np.float64) * factor

    def columns(self, specs: list[str], *, needs: Sequence[str] = ()) -> Floats:
        """Several side by side, from an option that is repeated or lists them with commas."""
        return self._stacked([self.column(spec, needs=needs) for spec in self._listed_in(specs)])

    def weights(self, specs: list[str]) -> Floats:
        """As `columns`, but each may also be a number, or all may be in a file of their own."""
        if len(specs) == 1 and specs[0] not in self.names and Path(specs[0]).is_file():
            own = load_table(specs[0])
            return own.columns(own.names)
        return self._stacked([self._column_or_number(spec) for spec in self._listed_in(specs)])

    def split(self, spec: str) -> tuple[str, str]:
        """The full name of the column that `NAME[:SCALE]` selects, and the scale."""
        column, scale = self._parse(spec)
        return column.name, scale

    def unit(self, spec: str, *, is_time: bool = False) -> str:
        """The unit that the scale names, else the one that the file states, if any."""
        column, scale = self._parse(spec)
        return scale.lstrip("-") if unit_factor(scale) else stated_unit(column, is_time=is_time)

    def times(self, time: str | None, rate: float | None) -> Floats | None:
        """The sample times in s: from --time or --rate, else those that the file states, if any.

        The vectors of a MAT file may differ in length; `rate` uses that of the last one read.
        """
        if time is not None and rate is not None:
            raise InputError("give --time or --rate, not both")
        if time is not None:
            return self.column(time, needs=["time"])
        if rate is not None:
            if not 0 < rate < math.inf:
                raise InputError(f"--rate must be above 0 Hz, and it is {rate:g}")
            return np.arange(self._length, dtype=np.float64) / rate
        return self._stated_times() if self.recording is None else self.column("time")

    def _stated_times(self) -> Floats | None:
        """The times of the columns read so far, or of all before the first is read."""
        timed = [(c.name, c.times) for c in self._read or self._columns if c.times is not None]
        if not timed:
            return None
        first, times = timed[0]
        for name, others in timed:
            if others is not times and not np.array_equal(others, times, equal_nan=True):
                raise InputError(
                    f"columns '{first}' and '{name}' of {self.path} were sampled at different "
                    "times: choose columns with the same times, or give --time or --rate"
                )
        return times.copy()

    def _listed_in(self, specs: list[str]) -> Iterator[str]:
        for spec in specs:
            is_name = spec.rpartition(":")[0] in self.names or spec in self.names
            yield from map(str.strip, [spec] if is_name else spec.split(","))

    def _column_or_number(self, spec: str) -> Floats:
        try:
            return self.column(spec) if spec in self.names else np.array([float(spec)])
        except ValueError:
            return self.column(spec)

    def _stacked(self, columns: list[Floats]) -> Floats:
        if len(lengths := {len(each) for each in columns} - {1}) > 1:
            raise InputError(f"the columns of {self.path} differ in length: {sorted(lengths)}")
        return np.column_stack(np.broadcast_arrays(*columns))

    def _parse(self, spec: str) -> tuple[Column, str]:
        name, scale = spec, ""
        if ":" in spec and spec not in self.names:
            name, _, scale = spec.rpartition(":")
        return self._find(name.strip()), scale.strip()

    def _find(self, name: str) -> Column:
        wanted = _normalise(name)
        rules: tuple[Callable[[Column], bool], ...] = (
            lambda column: column.name == name,
            lambda column: _normalise(column.name) == wanted,
            lambda column: _normalise(without_brackets(column.name)) == wanted,
            lambda column: wanted in _short_names(column.name),
            lambda column: (
                not name.isdecimal()
                and any(each.endswith(f".{wanted}") for each in _short_names(column.name))
            ),
        )
        for matches in rules:
            found = [column for column in self._columns if matches(column)]
            if len(found) == 1:
                return found[0]
            if found:
                places = [f"{k} ({c.name})" for k, c in enumerate(self._columns, 1) if matches(c)]
                raise InputError(
                    f"'{name}' fits {len(found)} columns of {self.path}: give the full name or "
                    f"the number of one of {_listed(places)}"
                )
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self._columns):
            return self._columns[int(name) - 1]
        raise InputError(f"{self.path} has no column '{name}'. It has: {self.listed_names}")


def _normalise(name: str) -> str:
    return re.sub(r"[\s_'\"\u200b-]", "", name.casefold())


def _short_names(name: str) -> list[str]:
    stem = parse_name(name).stem
    return [_normalise(each) for each in (name, stem, without_brackets(stem))]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES_LISTED} more" if len(names) > _MAX_NAMES_LISTED else ""
    return ", ".join(f"{name:.80}" for name in names[:_MAX_NAMES_LISTED]) + more


def load_table(path: str | os.PathLike[str]) -> Table:
    """Open a recording, or a CSV, MAT or Parquet file. The type is detected from the content."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            magic = file.read(128)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not magic:
        raise InputError(f"{path} is empty")
    if is_recording(path):
        recording = load_recording(path)
        units = recording.units
        columns = [Column(name, recording.rows[name], units.get(name, "")) for name in recording]
        return Table(path, columns, list(recording.warnings), recording)
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes and the limit is {MAX_BYTES:,}: split it")
    if b"\0" in magic and (magic[126:] in (b"IM", b"MI") or path.suffix.lower() == ".mat"):
        from seadaq.files.importers.mat_reader import read_mat

        return Table(path, read_mat(path), [])
    if magic.startswith(b"PAR1"):
        return Table(path, read_parquet(path), [])
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive: save or unpack it as CSV")
    return Table(path, *read_csv(path))
