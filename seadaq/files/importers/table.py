"""Named columns in SI units, from a recording or from a table that another program saved."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seadaq.arrays import Floats
from seadaq.errors import InputError
from seadaq.files.importers.columns import Column
from seadaq.files.importers.conversion import factor_to_si, stated_unit
from seadaq.files.importers.formats import HEAD_BYTES, read_columns
from seadaq.files.importers.names import parse_name, without_brackets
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
        self.states_times = any(column.times is not None for column in self._columns)
        self._read: list[Column] = []

    @property
    def numeric_names(self) -> list[str]:
        return [column.name for column in self._columns if column.has_numbers]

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
        self._warn(*column.warnings, warning)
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
            own = self.recording.bench.device.rate if self.recording is not None else rate
            if not math.isclose(rate, own, rel_tol=1e-3):
                raise InputError(f"{self.path} was recorded at {own:g} Hz", "leave out --rate")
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
        # Under an ASCII locale, the bytes of a ° on the command line arrive undecoded.
        spec = spec.encode(errors="surrogateescape").decode(errors="replace")
        name, scale = spec, ""
        if ":" in spec and not any(f".{each}".endswith(f".{spec}") for each in self.names):
            name, _, scale = spec.rpartition(":")
        return self._find(name.strip()), scale.strip()

    def _find(self, name: str) -> Column:
        wanted = _normalise(name)
        is_place = name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self._columns)
        tails = () if name.isdecimal() else (f".{wanted}", f"/{wanted}")
        rules: tuple[Callable[[Column], bool], ...] = (
            lambda column: column.name == name,
            lambda column: _normalise(column.name) == wanted,
            lambda column: _normalise(without_brackets(column.name)) == wanted,
            lambda column: _normalise(column.name).endswith(tails),
            lambda column: not is_place and wanted in _other_names(column),
            lambda column: any(each.endswith(tails) for each in _other_names(column)),
        )
        for matches in rules:
            found = {k: column for k, column in enumerate(self._columns, 1) if matches(column)}
            if len(found) > 1:
                places = [f"{k} ({column.name})" for k, column in found.items()]
                raise InputError(
                    f"'{name}' fits {len(found)} columns of {self.path}: give the full name or "
                    f"the number of one of {_listed(places)}"
                )
            for place, column in found.items():
                if is_place and int(name) not in (1, place):
                    self._warn(f"'{name}' is the column with that name, which is number {place}")
                return column
        if is_place:
            return self._columns[int(name) - 1]
        raise InputError(f"{self.path} has no column '{name}'. It has: {self.listed_names}")

    def _warn(self, *warnings: str | None) -> None:
        self.warnings += [each for each in warnings if each and each not in self.warnings]


def _normalise(name: str) -> str:
    return re.sub(r"[\s_'\"\u200b-]", "", name.casefold())


def _other_names(column: Column) -> list[str]:
    """The name without its unit, and the aliases."""
    stem = parse_name(column.label).stem
    short = [replace(column, label=label).name for label in (stem, without_brackets(stem))]
    return [_normalise(each) for each in (*short, *column.aliases) if each]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES_LISTED} more" if len(names) > _MAX_NAMES_LISTED else ""
    return ", ".join(f"{name:.80}" for name in names[:_MAX_NAMES_LISTED]) + more


def load_table(path: str | os.PathLike[str]) -> Table:
    """Open a recording, or a table in any supported format, which is detected from the content."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not head:
        raise InputError(f"{path} is empty")
    if is_recording(path):
        return table_of(load_recording(path))
    return Table(path, *read_columns(path, head))


def table_of(recording: Recording) -> Table:
    units = recording.units
    columns = [Column(name, recording.rows[name], units.get(name, "")) for name in recording]
    return Table(recording.path, columns, list(recording.warnings), recording)
