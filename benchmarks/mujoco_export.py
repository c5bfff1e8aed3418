"""How closely MuJoCo follows the simulator, with a model from `seadaq calibrate`.

Every case is listed on stderr. With a folder as argument, calibrations are kept there and reused.
"""

import contextlib
import io
import json
import os
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mujoco
import numpy as np

from seadaq import load_bench
from seadaq.bench.loading import DEMO_KNEE
from seadaq.bench.template import bench_template
from seadaq.files.mjcf import export_mjcf
from seadaq.model.plant import TYPES
from tests.commissioning.calibrating import calibrated
from tests.files.mjcf.replay import (
    DEFLECTION,
    cases,
    errors,
    full_size_joint,
    replay,
    simulate,
    working_cases,
)

JOINTS = {
    "knee": tomllib.loads(DEMO_KNEE.read_text()),
    **{f"large_{kind}": full_size_joint(kind) for kind in TYPES},
    **{f"init_{kind}": tomllib.loads(bench_template("seadaq", kind)) for kind in TYPES},
    "init_linear": tomllib.loads(bench_template("seadaq", "fsea", "linear")),
}
TARGET_PERCENT = 5
# Two are our own simulator. With the calibration's values, it does what a perfect export would.
# With its true values and 1% more torque, it shows how sensitive a case is.
MODELS = ("export", "largest_step", "calibrated", "more_torque")
# The export is also compared with a simulator that lacks what no calibration reports.
UNREPORTED = {"breakaway": 0.0, "cogging": 0.0, "heating": 0.0, "mode_hz": None}
FIGURES = (*MODELS, "fewer_flaws")


def one_joint(name: str, folder: Path) -> list[dict]:
    folder, results = folder / name, []
    path = folder / "out/bench.toml"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.redirect_stderr(io.StringIO()):
            calibrated(JOINTS[name], folder)
    bench, export = load_bench(path), export_mjcf(path, folder / "joint.xml")
    model, coarse = (mujoco.MjModel.from_xml_path(str(export.path)) for _ in range(2))
    coarse.opt.timestep = export.largest_timestep
    plainer = bench.model_copy(update={"sim": bench.sim.model_copy(update=UNREPORTED)})
    for case in (*working_cases(bench), *cases(bench)):
        rows = (
            replay(model, case.commands, case.locked),
            replay(coarse, case.commands, case.locked),
            simulate(bench, case.commands, case.locked, calibrated=True),
            simulate(bench, 1.01 * case.commands, case.locked),
        )
        result = {
            key: 100 * errors(each, case.truth, case.locked)
            for key, each in zip(MODELS, rows, strict=True)
        }
        plain_truth = simulate(plainer, case.commands, case.locked)
        result["fewer_flaws"] = 100 * errors(rows[0], plain_truth, case.locked)
        miss = np.sqrt(np.mean((rows[0] - case.truth)[:, DEFLECTION] ** 2))
        result["of_limit"] = np.array([100 * miss / bench.limits.deflection])
        peak = np.abs(case.commands).max() / bench.limits.motor_torque
        results.append({"joint": name, "case": case.name, "peak": peak, **result})
    return results


def print_cases(results: list[dict]) -> None:
    keys = (*FIGURES, "of_limit")
    print("RMS errors in percent: load angle / deflection", file=sys.stderr)
    print(f"{'':28}{'peak':>5}", *(f"{key:>13}" for key in keys), file=sys.stderr)
    for each in results:
        cells = (" / ".join(f"{value:.1f}" for value in each[key]).rjust(13) for key in keys)
        print(f"{each['joint']:12}{each['case']:16}{each['peak']:5.0%}", *cells, file=sys.stderr)


def measure(folder: Path) -> dict[str, float]:
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        joints = pool.map(one_joint, JOINTS, [folder] * len(JOINTS))
        results = [each for joint in joints for each in joint]
    print_cases(results)
    figures = {"mujoco_cases": len(results)}
    for key in FIGURES:
        figures[f"mujoco_{key}_within_5_percent"] = sum(
            each[key].max() <= TARGET_PERCENT for each in results
        )
    figures["mujoco_deflection_percent_of_limit_most"] = max(e["of_limit"][0] for e in results)
    for case in dict.fromkeys(each["case"] for each in results):
        values = np.array([each["export"] for each in results if each["case"] == case])
        for signal, column in zip(("deflection", "load"), values.T[::-1], strict=False):
            figures[f"mujoco_{case}_{signal}_percent_median"] = np.median(column)
            figures[f"mujoco_{case}_{signal}_percent_most"] = column.max()
    return {key: float(value) for key, value in figures.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(measure(Path(sys.argv[1] if sys.argv[1:] else temporary)), indent=2))
