"""How well the spring measures the torque, judged by the load cell."""

from dataclasses import dataclass

import numpy as np

from seadaq.analysis.numerics import block_means, rms_margin
from seadaq.analysis.static.recordings import driven, signal_values
from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.errors import AnalysisError

AVERAGING_TIME = 0.05  # in seconds, against the noise of the load cell
_PARTS = 8  # of the record, whose scatter gives the interval


@dataclass(frozen=True)
class TorqueAccuracy:
    """`spring_torque` minus the load cell, without the difference between their zeros."""

    rms: float
    rms_margin: float  # half of its 95% interval
    largest: float
    reach: float  # the largest torque


def accuracy_of_run(rows: Rows, bench: Bench) -> TorqueAccuracy:
    rows = driven(rows)
    spring, cell = (signal_values(rows, name) for name in ("spring_torque", "load_cell"))
    known = np.isfinite(spring - cell)
    if bench.actuator.hysteresis and known.any():
        # The sliders start from an unknown state, and the first large load puts them right.
        loaded = int(np.argmax(np.abs(spring) > 0.9 * np.nanmax(np.abs(spring))))
        known[: min(loaded, len(known) // 2)] = False
    errors = block_means((spring - cell)[known], max(1, round(AVERAGING_TIME * bench.device.rate)))
    if len(errors) < _PARTS:
        raise AnalysisError("the load cell has too few readings to judge the spring's torque")
    errors -= errors.mean()
    return TorqueAccuracy(
        rms=float(errors.std()),
        rms_margin=rms_margin(errors, len(errors) // _PARTS),
        largest=float(np.abs(errors).max()),
        reach=float(np.abs(spring[known]).max()),
    )
