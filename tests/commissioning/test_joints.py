"""The whole procedure, on joints of which the bench file knows only the wiring and the limits."""

import tomllib

import pytest

from seadaq.bench.loading import DEMO_KNEE
from seadaq.bench.template import bench_template
from tests.commissioning.calibrating import calibrated
from tests.commissioning.unknown_joints import unknown_joint
from tests.support.benches import bench_table, merged

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

KEYS = ("stiffness", "motor_inertia", "load_inertia")
KNEE = tomllib.loads(DEMO_KNEE.read_text())
# As its owner would write it.
BALL_SCREW = bench_table(
    "ball_screw", actuator={"type": "rfsea", "gear_ratio": 8377, "alpha": None, "beta": None}
)


def assert_safe(attempt):
    assert attempt.error is None
    assert attempt.outcome.failure is None
    figures = attempt.figures()
    assert (figures["faults"], figures["time_on_stops"], figures["verified"]) == (0, 0, True)
    assert figures["largest_share"] < 0.92
    assert figures["device_s"] < 300
    return figures


def assert_safe_and_right(attempt):
    figures = assert_safe(attempt)
    for key in KEYS:
        assert abs(figures[key]) < 0.03, key


@pytest.mark.parametrize("seed", [3, 5, 1003, 1036])
def test_a_random_joint_of_each_type(sockets, seed):
    assert_safe_and_right(calibrated(unknown_joint(seed), sockets))


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(bench_table("high_ratio"), id="friction above a fifth of the torque"),
        pytest.param(bench_table("tendon"), id="an efficiency that stops rising"),
        pytest.param(BALL_SCREW, id="a linear rfsea"),
    ],
)
def test_an_awkward_joint(sockets, table):
    assert_safe_and_right(calibrated(table, sockets))


def test_a_bare_output_near_one_stop_with_a_weak_motor_says_what_is_uncertain(sockets):
    """The load is a hundredth of the rotor, and has no room to swing."""
    bare = {"gravity_torque": 0, "load_inertia": 0.003, "load_damping": 0.001, "mode_hz": None}
    limits = {"travel": [-0.1, 2.0], "continuous_motor_torque": 1.0}
    table = merged(KNEE, {"limits": limits, "sim": bare | {"hard_stops": [-0.1, 2.0]}})
    figures = assert_safe(attempt := calibrated(table, sockets))
    for key in KEYS:
        assert abs(figures[key]) < figures[f"{key}_margin"] < 0.06, key
    assert any("load_inertia is known only to" in each for each in attempt.outcome.results.warnings)


@pytest.mark.parametrize("driver", ["moteus", "odrive"])
def test_weights_give_a_commercial_driver_its_scale(sockets, driver):
    table = tomllib.loads(bench_template(driver, "fsea"))
    attempt = calibrated(table, sockets, weights=True)
    assert_safe_and_right(attempt)
    calibration = attempt.outcome.results.calibration
    assert calibration.actuator["stiffness_source"] == "measured"
    assert calibration.efficiency.coefficients[0] == pytest.approx(0.88, rel=0.04)
