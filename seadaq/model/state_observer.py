"""The state observer of cext/control/state_observer.pxd. Each value may be an array."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

POLES = 4


def smoothing(corner_hz: Any, rate: float) -> Any:
    """The weight of each new value in a first-order low-pass filter."""
    return -np.expm1(-math.tau * corner_hz / rate)


@dataclass(frozen=True)
class StateObserver:
    corner_hz: Any
    rate: float

    @property
    def gain(self) -> Any:
        return smoothing(self.corner_hz, self.rate)

    @property
    def lag(self) -> Any:
        """Seconds by which the speed in the last filter is late."""
        return POLES * self._filter_lag + 0.5 / self.rate

    @property
    def _filter_lag(self) -> Any:
        return (1 / self.gain - 1) / self.rate

    def weights(self, on_speed: Any, on_acceleration: Any, lead: Any = 0.0) -> list[Any]:
        """For a sum of speed and acceleration, `lead` seconds after the last filter's time."""
        on_jerk = on_acceleration * (lead + 0.5 / self.rate)
        # The difference of two neighbouring filters is the later one's slope times its lag.
        first = (on_acceleration + on_speed * lead) / self._filter_lag
        second = on_jerk / self._filter_lag**2
        return [second, first - 2 * second, on_speed - first + second]
