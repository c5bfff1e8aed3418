"""A recording, as the analyses see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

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


Runs = Mapping[str, Run]  # by name, oldest first
