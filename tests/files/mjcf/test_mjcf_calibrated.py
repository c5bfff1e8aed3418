"""From a measured calibration to MuJoCo, against the simulator's true values.

Small torques, and most on a free load, miss 5% with any model that has only the calibration's
values. docs/mujoco.md has those figures.
"""

import mujoco
import numpy as np
import pytest
import tomlkit

from seadaq import load_bench
from seadaq.bench.validation import validate_bench
from seadaq.campaign.results import analyse_recordings
from seadaq.files.mjcf import export_mjcf
from seadaq.model.plant import TYPES
from tests.files.mjcf.replay import DEFLECTION, cases, errors, full_size_joint, replay, simulate
from tests.support.benches import merged
from tests.support.simulated_runs import Run

pytestmark = pytest.mark.long

EXPERIMENTS = {
    "sweep": {"amplitude": 2.0, "band": [2.5, 40], "duration": 12},
    "plateaus": {"amplitude": 6.5, "hold": 1.0},
    "locked_sweep": {"kind": "chirp", "fixture": "locked", "amplitude": 2.0}
    | {"band": [1, 30], "duration": 12},
    "press": None,
}


def calibrated_file(kind, folder):
    """Two sweeps and a staircase, which take much less time than `seadaq calibrate`."""
    table = merged(full_size_joint(kind), {"experiments": EXPERIMENTS, "torque_loop": None})
    run = Run(validate_bench(table, kind))
    paths = run.record(folder, table, "sweep", "locked_sweep", "plateaus")
    (folder / "calibration.toml").write_text(analyse_recordings(paths).calibration.to_toml())
    (folder / "bench.toml").write_text(tomlkit.dumps({"calibration": "calibration.toml"} | table))
    return folder / "bench.toml"


@pytest.mark.parametrize("kind", TYPES)
def test_a_calibrated_joint_follows_the_simulator(kind, tmp_path):
    path = calibrated_file(kind, tmp_path)
    bench, export = load_bench(path), export_mjcf(path, tmp_path / "joint.xml")
    model = mujoco.MjModel.from_xml_path(str(export.path))
    for case in cases(bench):
        rows = replay(model, case.commands, case.locked)
        perfect = simulate(bench, case.commands, case.locked, calibrated=True)
        ours, unavoidable = (errors(each, case.truth, case.locked) for each in (rows, perfect))
        # The first is the load's angle, or the deflection if the load is locked.
        assert ours[0] < unavoidable[0] + 0.05, case.name
        miss = np.sqrt(np.mean((rows - case.truth)[:, DEFLECTION] ** 2))
        assert miss < 0.02 * bench.limits.deflection, case.name
        if case.size == 0.9 and (case.locked or case.kind == "fast"):
            assert ours[-1] < 0.05, case.name
