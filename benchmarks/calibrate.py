"""`seadaq calibrate` on random flawed joints: its safety, its accuracy and the time it takes."""

import contextlib
import io
import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.commissioning.calibrating import calibrated
from tests.commissioning.unknown_joints import unknown_joint

JOINTS = 50
FIRST_SEED = 1000
KEYS = ("stiffness", "motor_inertia", "load_inertia")
TOLERANCE = 0.03


def one_joint(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        return calibrated(unknown_joint(seed), Path(folder)).figures()


def measure() -> dict[str, float]:
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        joints = list(pool.map(one_joint, range(FIRST_SEED, FIRST_SEED + JOINTS)))

    def column(key: str) -> np.ndarray:
        return np.array([each.get(key, np.nan) for each in joints], dtype=float)

    errors = np.abs([column(key) for key in KEYS])
    margins = np.array([column(f"{key}_margin") for key in KEYS])
    figures = {
        "calibrate_faults": column("faults").sum(),
        "calibrate_touched_stops": np.count_nonzero(column("time_on_stops")),
        "calibrate_within_3_percent": (errors < TOLERANCE).all(axis=0).sum(),
        "calibrate_silently_off": ((errors > TOLERANCE) & (errors > margins)).any(axis=0).sum(),
        "calibrate_verified": column("verified").sum(),
        "calibrate_largest_share_of_a_limit": column("largest_share").max(),
    }
    for key in ("device_s", "computing_s"):
        figures |= {f"calibrate_{key}_median": np.median(column(key))}
        figures |= {f"calibrate_{key}_most": column(key).max()}
    for key in (*KEYS, "spring_inertia", "step_height"):
        sizes = 100 * np.abs(column(key))
        figures |= {f"calibrate_{key}_error_percent_median": np.nanmedian(sizes)}
        figures |= {f"calibrate_{key}_error_percent_most": np.nanmax(sizes)}
    return {key: float(value) for key, value in figures.items()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
