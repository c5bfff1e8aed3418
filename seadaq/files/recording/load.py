"""Loading a recording, complete or damaged."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Rows
from seadaq.bench.layout import with_every_signal
from seadaq.errors import InputError
from seadaq.files.mcap.reader import RowChunk
from seadaq.files.mcap.records import MAGIC
from seadaq.files.recording.scan import RecordingScan

if TYPE_CHECKING:
    import pandas

    from seadaq.bench.schema import Bench
    from seadaq.bench.tables.experiments import Experiment

MAX_LOADED_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Recording:
    """The samples of a recording, and the setup that they were measured with.

    `recording[name]` is one signal, `len(recording)` the number of rows, and iteration gives
    the names of the signals.

    Attributes
    ----------
    path : Path
    rows : structured ndarray
        One field per signal, in SI units.
    units : dict of str
        The unit of each signal.
    events, setup : tuple of dict, dict
        All events in order; the bench, calibration, versions, device and zero at the start.
    started : float
        Unix time in s.
    experiment_name, outcome : str or None
        `outcome` is "done", "stopped" or "fault", or None if the end of the file is missing.
    lost : int
        The number of samples lost on the serial line, in the stream or in the file.
    warnings : tuple of str
        What is missing or damaged.
    """

    path: Path
    rows: Rows = field(repr=False)
    units: dict[str, str] = field(repr=False)
    events: tuple[dict[str, Any], ...] = field(repr=False)
    setup: dict[str, Any] = field(repr=False)
    started: float
    experiment_name: str | None
    outcome: str | None
    lost: int
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows.dtype.names or ())

    def __getitem__(self, name: str) -> NDArray[Any]:
        """One signal as float64 (int64 for `tick`, `flags` and `lost`); KeyError if unknown."""
        if name not in self:
            raise KeyError(f"{self.path} has no signal {name!r}; it has {', '.join(self)}")
        column = self.rows[name]
        return column.astype(np.float64 if column.dtype.kind == "f" else np.int64)

    @cached_property
    def bench(self) -> "Bench":
        """The bench that ran, with its calibration applied."""
        return cast("Bench", self._validated("bench", self.setup.get("bench")))

    @cached_property
    def experiment(self) -> "Experiment | None":
        """The experiment as it was played; None for a continuous or fault recording."""
        if self.experiment_name is None:
            return None
        start = next(event for event in self.events if event["kind"] == "experiment_start")
        return cast("Experiment", self._validated("experiment", start.get("definition")))

    @property
    def note(self) -> str:
        """The experiment's note, which is empty if it has none."""
        return self.experiment.note if self.experiment else ""

    def to_pandas(self) -> "pandas.DataFrame":
        """A DataFrame with one column per signal, and with the units in `attrs["units"]`."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("to_pandas() needs pandas: pip install pandas") from error
        frame = pandas.DataFrame({name: self[name] for name in self}, copy=False)
        frame.attrs["units"] = dict(self.units)
        return frame

    def _validated(self, what: str, table: Any) -> Any:
        from pydantic import ValidationError

        from seadaq.bench.validation import adapter

        try:
            return adapter(what).validate_python(table)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"the {what} in {self.path} is not one that this seadaq knows "
                f"({'.'.join(map(str, problem['loc'])) or what}: {problem['msg']}): update seadaq"
            ) from error


Recordings = Mapping[str, Recording]  # by name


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
        if isinstance(item, RowChunk):
            packed += item.rows.view(f"V{item.rows.itemsize}").tobytes()
        if len(packed) > MAX_LOADED_BYTES:
            raise InputError(
                f"{scan.path} holds more than the limit of {MAX_LOADED_BYTES / 2**30:g} GiB of "
                "rows: open its parts one by one, or use `seadaq export` to CSV or Parquet"
            )
    return np.frombuffer(packed, scan.layout)


def load_recording(
    path: str | os.PathLike[str],
    *,
    one_part: bool = False,
    calibration: str | os.PathLike[str] | None = None,
) -> Recording:
    """Load every intact row and event of a recording.

    Parameters
    ----------
    path : str or path-like
        An MCAP file that seadaq wrote. The first part of a split recording loads all parts.
    one_part : bool, optional
        Load only this part.
    calibration : str or path-like, optional
        A calibration file. The angles and torques are computed again from the raw counts with it.

    Returns
    -------
    Recording
        A damaged or truncated file is not an error: `warnings` and `lost` say what is missing.

    Raises
    ------
    InputError
        If the file is unreadable, is not a recording, has a newer format or holds over 4 GiB.
    """
    scan = RecordingScan(
        Path(path),
        one_part=one_part,
        calibration=None if calibration is None else Path(calibration),
    )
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
