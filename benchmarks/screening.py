"""What the screening adds to each analysis, and how both grow with ten times the data."""

import contextlib
import importlib
import json
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np

from seadaq.analysis.screening.screen import screen
from tests.analysis.flaws.random_flaws import ANALYSES, Log, dropout, spike, try_log

CALLERS = ("frf.even_grid", "static.staircase", "static.spring", "step.metrics")
# The clean logs have 2,000 to 8,000 rows, and these many times as many are timed.
STRETCH = {"spring": 25, "efficiency": 25, "step": 25, "decay": 25, "frf": 12, "identify": 4}
TRIALS = {"spring": 400, "efficiency": 400, "step": 400, "decay": 400, "frf": 200, "identify": 60}
FIRST_SEED = 10_000
ROUNDS = 3


@contextlib.contextmanager
def timed_screening() -> Iterator[list[float]]:
    spent = []

    def timed(*arguments: object, **options: object) -> object:
        began = time.process_time()
        log = screen(*arguments, **options)
        spent.append(time.process_time() - began)
        return log

    modules = [importlib.import_module(f"seadaq.analysis.{name}") for name in CALLERS]
    for module in modules:
        module.screen = timed
    yield spent
    for module in modules:
        module.screen = screen


def long_log(analysis: str, stretch: int, *, flawed: bool) -> Log:
    random = np.random.default_rng(0)
    log = ANALYSES[analysis][0](random, stretch)
    for flaw in (spike, dropout) if flawed else ():
        flaw(random, log, log.signals["y"])
    return log


def seconds(analysis: str, log: Log) -> tuple[float, float]:
    """Of the whole analysis, and of the screening in it."""
    rounds = []
    for _ in range(ROUNDS):
        with timed_screening() as spent:
            began = time.process_time()
            ANALYSES[analysis][1](log)
            rounds.append((time.process_time() - began, sum(spent)))
    return min(rounds)


def peak_bytes(analysis: str, log: Log) -> int:
    tracemalloc.start()
    ANALYSES[analysis][1](log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def speed(analysis: str) -> dict[str, float]:
    stretch = STRETCH[analysis]
    whole, screening = seconds(analysis, long_log(analysis, stretch, flawed=False))
    logs = [long_log(analysis, stretch * times, flawed=True) for times in (1, 10)]
    (short, in_short), (long, _) = (seconds(analysis, log) for log in logs)
    return {
        "adds_percent": 100 * screening / (whole - screening),
        "adds_with_flaws_percent": 100 * in_short / (short - in_short),
        "time_for_ten_times": long / short,
        "memory_for_ten_times": peak_bytes(analysis, logs[1]) / peak_bytes(analysis, logs[0]),
    }


def coverage(analysis: str) -> dict[str, float]:
    seeds = range(FIRST_SEED, FIRST_SEED + TRIALS[analysis])
    flawed = [try_log(analysis, seed, flawed=True) for seed in seeds]
    clean = [try_log(analysis, seed, flawed=False) for seed in seeds[::2]]
    return {
        "right_percent": 100 * np.mean([1 if each.is_named else each.hit for each in flawed]),
        "declined_percent": 100 * np.mean([each.is_named for each in flawed]),
        "far_off_percent": 100 * np.mean([e.hit < 0.6 and abs(e.error) > 0.05 for e in flawed]),
        "clean_warned_percent": 100 * np.mean([bool(e.warnings or e.refusal) for e in clean]),
    }


def measure() -> dict[str, float]:
    return {
        f"screening_{analysis}_{key}": float(value)
        for analysis in ANALYSES
        for key, value in (speed(analysis) | coverage(analysis)).items()
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
