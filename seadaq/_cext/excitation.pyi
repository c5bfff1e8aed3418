import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from seadaq.bench.tables.experiments import Experiment

@disjoint_base
class Excitation:
    def __init__(
        self, experiment: Experiment, rate: float, table: ArrayLike | None = None
    ) -> None: ...
    @property
    def duration(self) -> float: ...
    @property
    def total_duration(self) -> float: ...
    def at(self, times: ArrayLike) -> NDArray[np.float64]: ...
