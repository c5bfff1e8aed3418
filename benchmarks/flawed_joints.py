"""How often the 95% intervals cover the truth on random joints, and how long a minute's fit takes.

The joints have every effect that the fit models, and eight flaws that it does not.
"""

import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from seadaq import identify, load_recording
from tests.campaign.random_joints import errors_and_margins, random_joint, recorded

JOINTS = 100
FIRST_SEED = 1000  # the tests use lower ones


def one_joint(seed: int) -> tuple[dict[str, tuple[float, float]], set[str]]:
    table = random_joint(seed)
    with tempfile.TemporaryDirectory() as folder:
        return errors_and_margins(table, recorded(table, Path(folder)))


def seconds_for_a_minute() -> float:
    table = random_joint(FIRST_SEED)
    table["experiments"]["sweep"]["duration"] = 60
    with tempfile.TemporaryDirectory() as folder:
        sweep = load_recording(recorded(table, Path(folder))[0])
    signals = (sweep[name] for name in ("torque_applied", "motor_angle", "load_angle"))
    began = time.perf_counter()
    found = identify(*signals, rate=1000, gear_ratio=table["actuator"]["gear_ratio"])
    assert found.extras
    return time.perf_counter() - began


def measure() -> dict[str, float]:
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        joints = list(pool.map(one_joint, range(FIRST_SEED, FIRST_SEED + JOINTS)))
    figures = {
        "flawed_minute_s": seconds_for_a_minute(),
        "flawed_joints_with_a_false_effect": sum(bool(invented) for _, invented in joints),
    }
    for key in dict.fromkeys(key for found, _ in joints for key in found):
        errors, margins = np.transpose([found[key] for found, _ in joints if key in found])
        figures |= {
            f"flawed_{key}_joints": len(errors),
            f"flawed_{key}_covered_percent": 100 * float(np.mean(np.abs(errors) <= margins)),
            f"flawed_{key}_half_width_percent": 100 * float(np.median(margins)),
            f"flawed_{key}_error_percent": 100 * float(np.median(np.abs(errors))),
        }
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
