"""How often identification's 95% intervals cover the truth, and how wide they are.

The plant is the simulator's, with friction at 5% of the amplitude and a current lag of 0.5 ms.
Each seed gives the 14-bit encoders other offsets, and half a count of noise.
"""

import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.estimate import Identification, identify
from tests.support.friction_plant import WITH_FRICTION, read, true_angles
from tests.support.sampled_plant import log_chirp

SEEDS = 100
KEYS = ("motor_inertia", "load_inertia", "stiffness", "motor_damping", "motor_friction")


def timed_fit(command: Floats, angles: Floats, seed: int) -> tuple[Identification, float]:
    signals = read(angles, seed)
    began = time.process_time()
    return identify(command, *signals, rate=1000, gear_ratio=10), time.process_time() - began


def measure() -> dict[str, float]:
    command = log_chirp()
    angles = true_angles(WITH_FRICTION, np.append(0, command[:-1]))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        fits, seconds = zip(
            *pool.map(partial(timed_fit, command, angles), range(SEEDS)), strict=True
        )
    figures = {
        "identify_s": float(np.mean(seconds)),
        "identify_false_alarms": sum(bool(fit.warnings) for fit in fits),
    }
    for key in (*KEYS, "load_damping"):
        found = [fit.parameters[key] for fit in fits]
        low, high = np.transpose([parameter.interval for parameter in found]) / WITH_FRICTION[key]
        errors = [abs(parameter.value / WITH_FRICTION[key] - 1) for parameter in found]
        figures |= {
            f"identify_{key}_covered": int(np.count_nonzero((low <= 1) & (high >= 1))),
            f"identify_{key}_widest_percent": 100 * float(np.max(high - low)),
            f"identify_{key}_worst_error_percent": 100 * max(errors),
        }
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
