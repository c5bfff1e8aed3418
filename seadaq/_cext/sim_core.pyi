from collections.abc import Iterable, Sequence

from typing_extensions import disjoint_base

FEATURES: dict[str, int]
FAULTS: dict[str | None, int]

@disjoint_base
class DeviceCore:
    def __init__(
        self,
        boot_id: int,
        features: Iterable[str],
        max_rate: int,
        max_command: float,
        load_cell_scale: float = 0.0,
        first_tick: int = 0,
    ) -> None: ...
    def receive(self, data: bytes) -> None: ...
    def tick(
        self,
        counts: Sequence[int],
        load_cell: int = 0,
        measured: float = 0.0,
        temperature: float = 0.0,
        fault: str | None = None,
    ) -> None: ...
    @property
    def sent(self) -> bytearray: ...
    @property
    def enabled(self) -> bool: ...
    @property
    def command(self) -> float: ...
    @property
    def rate(self) -> int: ...
    @property
    def limit(self) -> float: ...
    @property
    def last_tick(self) -> int: ...
