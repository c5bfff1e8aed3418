"""The time and memory of the default FRF on an hour at 1 kHz, beside scipy's Welch."""

import json
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from tests.support.sampled_plant import log_chirp

RATE = 1000
ROUNDS = 3

Floats = NDArray[np.float64]


def record(seconds: float) -> tuple[Floats, Floats]:
    command = log_chirp(RATE, seconds)
    resonator = signal.bilinear([1], [1 / 140**2, 0.04 / 140, 1], RATE)
    noise = np.random.default_rng(0).normal(0, 1e-4, len(command))
    return command, signal.lfilter(*resonator, command) + noise


def ours(command: Floats, output: Floats) -> object:
    return estimate_frf(command, output, rate=RATE)


def welch(command: Floats, output: Floats) -> object:
    """H1 alone, without the coherence that would cost a third spectrum."""
    options = {"fs": RATE, "nperseg": 4096}
    return signal.csd(command, output, **options)[1] / signal.welch(command, **options)[1]


def seconds_of(method: Callable[..., object], data: tuple[Floats, Floats]) -> float:
    def once() -> float:
        began = time.process_time()
        method(*data)
        return time.process_time() - began

    return min(once() for _ in range(ROUNDS))


def measure() -> dict[str, float]:
    hour = record(3600)
    ours_hour, welch_hour = seconds_of(ours, hour), seconds_of(welch, hour)
    tracemalloc.start()
    ours(*hour)
    peak = tracemalloc.get_traced_memory()[1] + sum(column.nbytes for column in hour)
    tracemalloc.stop()
    return {
        "frf_hour_s": ours_hour,
        "frf_hour_welch_s": welch_hour,
        "frf_hour_time_over_welch": ours_hour / welch_hour,
        "frf_hour_peak_mb": peak / 1e6,
        "frf_time_for_ten_times_the_data": ours_hour / seconds_of(ours, record(360)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
