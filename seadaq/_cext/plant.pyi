from collections.abc import Iterable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from seadaq.bench.tables.experiments import Fixture
from seadaq.bench.tables.simulation import SimSettings
from seadaq.model.plant import Plant

@final
class SimulatedPlant:
    outside_torque: float
    def __init__(self, plant: Plant, sim: SimSettings) -> None: ...
    def set_fixture(
        self, fixture: Fixture, amplitude: float = 0.0, frequency: float = 0.0
    ) -> None: ...
    def advance(self, command: float, duration: float) -> None: ...
    @property
    def command(self) -> float: ...
    @property
    def motor_torque(self) -> float: ...
    @property
    def motor_angle(self) -> float: ...
    @property
    def motor_speed(self) -> float: ...
    @property
    def load_angle(self) -> float: ...
    @property
    def load_speed(self) -> float: ...
    @property
    def deflection(self) -> float: ...
    @property
    def output_torque(self) -> float: ...

def roll_out(
    plant: Plant,
    time: NDArray[np.float64],
    torque: NDArray[np.float64],
    start: Sequence[float],
    *,
    locked: bool,
    longest_step: float,
) -> NDArray[np.float64]: ...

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

CONFIGURE: int
HELLO: int
SAMPLE: int

def encode(fields: dict[str, Any]) -> bytes: ...

@disjoint_base
class Decoder:
    @property
    def bad_frames(self) -> int: ...
    def feed(self, data: bytes) -> list[dict[str, Any]]: ...
    def skim(self, data: bytes) -> list[tuple[int, int]]: ...
