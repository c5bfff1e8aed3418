"""Known weights: the questions, and the scale that the traverses give."""

import math

import pytest

from seadaq import load_recording
from seadaq.analysis.calibration.weights import fit_weights
from seadaq.bench.validation import validate_bench
from seadaq.commissioning.weights import Operator
from seadaq.errors import AnalysisError, DaemonError
from seadaq.model.parameters import rescale_torque
from tests.support.benches import bench_table
from tests.support.simulated_runs import Run


def answering(*answers):
    left = iter(answers)
    return Operator(lambda _: next(left, None))


@pytest.mark.parametrize("typed", ["1.5", "1,5", "1.5 kg", "1500 g", "1500G", "3.307 lb"])
def test_a_mass_as_people_type_it(typed):
    assert answering(typed).hang(1, 2, 0.3) == pytest.approx(1.5, rel=1e-3)


@pytest.mark.parametrize("typed", ["", "y", "1500", "-1", "nan", "1.5 m", "0", "1,500 g"])
def test_a_mass_that_cannot_be_right_is_asked_for_again(typed):
    assert answering(typed, "1").hang(1, 2, 0.3) == 1
    with pytest.raises(DaemonError, match="no mass"):
        answering(typed).hang(1, 2, 0.3)


def test_an_arm_in_millimetres_needs_its_unit():
    assert answering("250", "250 mm").arm() == 0.25


def weighed(folder, hangs_at, hung, told):
    """The knee's true values are in [sim], and the bench has them 1.25 times too large."""
    truth = {"stiffness": 330.0, "motor_inertia": 1.3e-4, "load_inertia": 0.15}
    hold = {"kind": "spring", "at": "motor", "stiffness": 150}
    drag = {"kind": "damper", "at": "motor", "damping": 12}
    slow = {"kind": "traverse", "controller": "held", "range": [-0.4, 0.5], "duration": 3}
    experiments = {
        f"w{n}": slow | {"mass": mass, "arm": 0.3, "repeat": 2} for n, mass in enumerate(told)
    }
    table = bench_table(
        "knee",
        actuator=rescale_torque(truth, 1.25) | {"backlash": 0.004},
        sim={"hangs_at": hangs_at},
        torque_loop=None,
        controllers={"held": {"elements": {"hold": hold, "drag": drag}}},
        experiments=experiments,
    )
    run, runs = Run(bench := validate_bench(table, "the knee"), "held"), {}
    for name, mass in zip(experiments, hung, strict=True):
        run.actuator.hang_weight(mass, 0.3)
        runs[name] = load_recording(*run.record(folder, table, name))
    return fit_weights(runs, bench)


@pytest.mark.parametrize("hangs_at", [0, -math.pi / 2, 0.7])
def test_the_scale_with_the_arm_hanging_level_or_between(tmp_path, hangs_at):
    found = weighed(tmp_path, hangs_at, [0, 3, 6], [0, 3, 6])
    assert found.scale == pytest.approx(0.8, rel=0.015)
    assert found.torques == pytest.approx((3 * 9.80665 * 0.3, 6 * 9.80665 * 0.3))


@pytest.mark.parametrize(("hung", "cause"), [([0, 3, 5], "disagree"), ([0, 0, 0], "hardly shows")])
def test_a_mistyped_or_forgotten_weight_gives_no_scale(tmp_path, hung, cause):
    with pytest.raises(AnalysisError, match=cause):
        weighed(tmp_path, 0, hung, [0, 3, 6])
