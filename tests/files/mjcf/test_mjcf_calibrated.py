"""From a measured calibration to MuJoCo, against the simulator's true values.

Small torques, and slow ones on a free load, miss 5% with any model that has only the calibration's
values. docs/mujoco.md has those figures.
"""

import mujoco
import numpy as np
import pytest

from seadaq import load_bench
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

pytestmark = pytest.mark.long


@pytest.mark.parametrize("kind", TYPES)
def test_a_calibrated_joint_follows_the_simulator(kind, tmp_path):
    calibrated(full_size_joint(kind), tmp_path)
    path = tmp_path / "out/bench.toml"
    bench, export = load_bench(path), export_mjcf(path, tmp_path / "joint.xml")
    model = mujoco.MjModel.from_xml_path(str(export.path))
    working = list(working_cases(bench))
    ours = np.concatenate([replay(model, case.commands) for case in working])
    assert len(working) == 5
    assert (errors(ours, np.concatenate([case.truth for case in working])) < 0.05).all()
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
