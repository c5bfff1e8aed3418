"""A recording, as the analyses see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol, Self

from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment


class Run(Protocol):
    """What an analysis needs of a `Recording`."""

    @property
    def path(self) -> Path: ...
    @property
    def rows(self) -> Rows: ...
    @property
    def bench(self) -> Bench: ...
    @property
    def experiment(self) -> Experiment | None: ...
    @property
    def events(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def setup(self) -> Mapping[str, Any]: ...
    @property
    def started(self) -> float: ...


@dataclass(frozen=True)
class ChangedRun:
    """A `Run` with other rows or another bench than its file has."""

    path: Path
    rows: Rows
    bench: Bench
    experiment: Experiment | None
    events: Sequence[Mapping[str, Any]]
    setup: Mapping[str, Any]
    started: float

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(*(getattr(run, field.name) for field in fields(cls)))


Runs = Mapping[str, Run]  # by name, oldest first
