"""Opening a recording, whole or damaged."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seadaq.bench.layout import Rows, parse_layout, with_every_signal
from seadaq.errors import InputError
from seadaq.files.mcap.reader import Block
from seadaq.files.mcap.records import MAGIC
from seadaq.files.recording.scan import RecordingScan

if TYPE_CHECKING:
    import pandas

    from seadaq.bench.schema import Bench
    from seadaq.bench.tables.experiments import Experiment

MAX_LOADED_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Recording:
    """The rows of a recording, and what they were measured with."""

    path: Path
    rows: Rows = field(repr=False)
    """A structured array with a field for each signal."""
    units: dict[str, str] = field(repr=False)
    events: tuple[dict[str, Any], ...] = field(repr=False)
    setup: dict[str, Any] = field(repr=False)
    """The bench, calibration, versions, device and zero at the start."""
    started: float
    """Unix time."""
    experiment_name: str | None
    outcome: str | None
    """One of "done", "stopped" and "fault"; None if the recording was cut short."""
    lost: int
    """Samples that are missing, whether lost on the serial line, in the stream or in the file."""
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows.dtype.names or ())

    def __getitem__(self, name: str) -> NDArray[Any]:
        """One signal: float64, or int64 for `tick`, `flags` and `lost`."""
        if name not in self:
            raise KeyError(f"{self.path} has no signal {name!r}; it has {', '.join(self)}")
        column = self.rows[name]
        return column.astype(np.float64 if column.dtype.kind == "f" else np.int64)

    @cached_property
    def bench(self) -> "Bench":
        """The bench that ran, with its calibration applied."""
        from seadaq.bench.schema import Bench

        bench: Bench = self._validated(Bench, self.setup.get("bench"), "bench")
        return bench

    @cached_property
    def experiment(self) -> "Experiment | None":
        """The experiment as it was played; None for a continuous or fault recording."""
        from seadaq.bench.tables.experiments import Experiment

        if self.experiment_name is None:
            return None
        start = next(event for event in self.events if event["kind"] == "experiment_start")
        played: Experiment = self._validated(Experiment, start.get("definition"), "experiment")
        return played

    def to_pandas(self) -> "pandas.DataFrame":
        """A column for each signal, with the units in `attrs["units"]`."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("to_pandas() needs pandas: pip install pandas") from error
        frame = pandas.DataFrame({name: self[name] for name in self}, copy=False)
        frame.attrs["units"] = dict(self.units)
        return frame

    def _validated(self, schema: Any, table: Any, what: str) -> Any:
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(schema).validate_python(table)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"the {what} in {self.path} is not one that this seadaq knows "
                f"({'.'.join(map(str, problem['loc'])) or what}: {problem['msg']}): update seadaq"
            ) from error


def is_recording(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is an MCAP file, by its name or its first bytes."""
    try:
        with Path(path).open("rb") as file:
            return Path(path).suffix.lower() == ".mcap" or file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def read_rows(scan: RecordingScan) -> Rows:
    """Every row in one array, in the file's own layout."""
    packed = bytearray()
    for item in scan:
        if isinstance(item, Block):
            packed += item.rows.view(f"V{item.rows.itemsize}").tobytes()
        if len(packed) > MAX_LOADED_BYTES:
            raise InputError(
                f"{scan.path} holds more than the limit of {MAX_LOADED_BYTES / 2**30:g} GiB of "
                "rows: open its parts one by one, or use `seadaq export` to CSV or Parquet"
            )
    return np.frombuffer(packed, parse_layout(scan.start["dtype"]))


def load_recording(path: str | os.PathLike[str], *, one_part: bool = False) -> Recording:
    """Read all that is intact; `warnings` says what is not.

    The first part of a split recording opens them all, unless `one_part` is set.
    """
    scan = RecordingScan(Path(path), one_part=one_part)
    rows = with_every_signal(read_rows(scan))
    return Recording(
        path=Path(path),
        rows=rows,
        units=scan.units,
        events=tuple(scan.events),
        setup=scan.setup,
        started=scan.start.get("host_time") or 0.0,
        experiment_name=scan.experiment.get("experiment"),
        outcome=scan.outcome,
        lost=scan.lost,
        warnings=tuple(scan.warnings),
    )
