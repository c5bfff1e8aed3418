"""A number as a table shows it."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Measurement:
    """A value in SI units. Its 95% `interval` is NaN where none is known."""

    value: float
    unit: str = ""
    interval: tuple[float, float] = (math.nan, math.nan)

    @classmethod
    def with_margin(cls, value: float, unit: str, margin: float) -> Self:
        return cls(float(value), unit, (float(value - margin), float(value + margin)))

    @property
    def margin(self) -> float:
        """The distance to the further end of the interval."""
        low, high = self.interval
        return max(self.value - low, high - self.value) if math.isfinite(low + high) else math.nan
