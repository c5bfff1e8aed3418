from collections.abc import Iterable
from typing import Literal, Protocol, type_check_only

from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from seadaq._cext.tick import Tick
from seadaq.bench.layout import Rows
from seadaq.bench.schema import Bench

FLAGS: dict[str, int]

@type_check_only
class Actuator(Protocol):
    def counts(self) -> list[int]: ...
    def load_cell(self) -> float: ...
    def advance(self, command: float, duration: float) -> None: ...

def pack_row(signals: dict[str, float]) -> bytes: ...
def first_clock_fault(
    device_times: Iterable[float], host_times: Iterable[float]
) -> tuple[float, float] | None: ...

@disjoint_base
class Stepper:
    def __init__(self, bench: Bench) -> None: ...
    @property
    def tick(self) -> Tick: ...
    def report(
        self, drive: Literal["off", "on", "fault"] | None = None, late: bool = False
    ) -> None: ...
    def lose(self, ticks: int, actuator: Actuator | None = None) -> None: ...
    def run(
        self,
        counts: ArrayLike,
        measured: float = ...,
        temperature: float = ...,
        load_cell: float = ...,
    ) -> Rows: ...
    def run_against(self, actuator: Actuator, ticks: int) -> Rows: ...
