import numpy as np
import pytest

from seadaq.analysis.design.check import check_bench, check_controller
from seadaq.errors import InputError
from seadaq.loop.requests import LoopRequest
from tests.support.benches import SPRUNG_HOUSING
from tests.support.closed_loop import (
    BASELINE,
    FINE_ENCODERS,
    Joint,
    bench_with,
    damper,
    phasor,
    real_peak_sensitivity,
    rms,
    spring,
)
from tests.support.random_designs import random_designs


def checked(*elements, **changes):
    return check_bench(bench_with(*elements, **changes)).controllers["c"]


def is_unstable(bench, fixture):
    """Whether the real loop, once kicked, faults or rings more and more."""
    joint = Joint(bench, fixture)
    joint.submit(LoopRequest.set_point("motor_torque", 0.004, 100), 0.015)
    deflection = joint.submit(LoopRequest.set_point("motor_torque", 0.0, 100), 4.0)["deflection"]
    _, early, _, late = (np.std(part) for part in np.array_split(deflection, 4))
    return joint.fault is not None or late > max(early, 1e-5)


@pytest.mark.parametrize("start", [0.5, 4.0])
def test_the_four_known_limits_from_either_side(start):
    assert checked(spring(start, "motor")).max_stiffness == pytest.approx(1.97, rel=0.015)
    assert checked(spring(start)).free.max_stiffness == pytest.approx(1.57, rel=0.015)
    feedback = checked(torque_loop={"kp": start / 4})
    assert start / 4 * feedback.locked.gain_margin == pytest.approx(0.41, rel=0.015)
    assert start / 4 * feedback.free.gain_margin == pytest.approx(0.28, rel=0.015)


def test_the_verdict_on_fifty_random_designs_is_what_the_real_loop_does():
    benches = random_designs(50, encoders=FINE_ENCODERS)
    verdicts = [check_controller(bench, "c").stable for bench in benches]
    assert verdicts == [not (is_unstable(b, "free") or is_unstable(b, "locked")) for b in benches]


@pytest.mark.parametrize("fixture", ["free", "locked"])
def test_the_peak_sensitivity_is_the_real_loops(fixture):
    bench = bench_with(torque_loop=BASELINE, encoders=FINE_ENCODERS)
    found = getattr(check_bench(bench).controllers["c"], fixture)
    assert found.peak_sensitivity == pytest.approx(real_peak_sensitivity(bench, fixture), rel=0.01)


def test_the_phase_margin_is_the_delay_that_the_loop_can_take():
    """Proportional feedback, locked: the loop is Kp k / (J s² + B s + k), 1.5 ticks late."""
    s = 2j * np.pi * np.linspace(18, 30, 100_000)
    loop = 0.2 * 4.8 / (4e-4 * s**2 + 2.9e-3 * s + 4.8) * np.exp(-1.5e-3 * s)
    expected = np.angle(-loop[np.argmin(np.abs(np.abs(loop) - 1))], deg=True)
    found = checked(torque_loop={"kp": 0.2}).locked.phase_margin_deg
    assert found == pytest.approx(expected, abs=0.1)


def test_passivity_is_whether_the_real_loop_can_add_energy_to_the_load():
    def work_absorbed(hz, *elements):
        joint = Joint(bench_with(*elements, encoders=FINE_ENCODERS))
        joint.plant.set_fixture("moved", 0.02, hz)
        rows = joint.run(2)[1000:]
        speed = 2j * np.pi * hz * phasor(rows, "load_angle", hz)
        return (1e-4 - phasor(rows, "load_cell", hz) / speed).real

    assert checked(spring(1.0), damper(0.03, "motor")).passive
    assert work_absorbed(10, spring(1.0), damper(0.03, "motor")) > 0
    # A damper at the load acts through the spring, which turns its phase round past resonance.
    active = checked(damper(0.003))
    assert (active.stable, active.passive) == (True, False)
    low = active.active_band_hz[0]
    assert work_absorbed(0.8 * low, damper(0.003)) > 0 > work_absorbed(1.2 * low, damper(0.003))


def test_a_design_must_hold_over_the_calibrations_uncertainty():
    near = spring(1.8, "motor")
    assert check_controller(bench_with(near), "c").stable
    for uncertainty in ({"motor_damping": 3e-6}, {"delay": 1e-4}, {"efficiency": [0.06]}):
        bench = bench_with(near, uncertainty=uncertainty, efficiency={"coefficients": 1.0})
        verdict = check_controller(bench, "c")
        assert verdict.stable is False
        assert "within the calibration's uncertainty" in verdict.message


@pytest.mark.parametrize(
    "element",
    [
        {"kind": "wall", "stiffness": 3.0, "upper": 0.5},
        {"kind": "travel_limit", "stiffness": 3.0, "lower": -2.0},
        {"kind": "saturating_spring", "stiffness": 3.0, "max_torque": 0.05, "rest": 1.0},
        {"kind": "polynomial_spring", "coefficients": [0.1, 0.0, 20.0]},
    ],
)
def test_a_nonlinear_element_is_checked_where_it_is_stiffest(element):
    verdict = check_controller(bench_with(element), "c")
    assert verdict.stable is False
    assert "stability ends at 1.5" in verdict.message


@pytest.mark.parametrize("rate", [500, 1000, 20_000])
@pytest.mark.parametrize("motor_damping", [0.0, 2.9e-5])
@pytest.mark.parametrize("kind", [{}, {"type": "tfsea", **SPRUNG_HOUSING}])
def test_the_drift_of_an_undamped_free_load_is_not_instability(rate, motor_damping, kind):
    loop = {"kp": 0.05, "kd": 0.003, "ki": 2.0, "leak": 0.05, "observer_hz": 0.5}
    actuator = {"load_damping": 0.0, "motor_damping": motor_damping} | kind
    bench = bench_with(torque_loop=loop, actuator=actuator, device={"rate": rate})
    assert check_controller(bench, "c").stable
    joint = Joint(bench)
    joint.push(0.02, 0.02)
    assert rms(joint.push(0.0, 1.0)["deflection"][-rate // 5 :]) < 2e-3


def test_with_no_model_it_says_that_it_cannot_tell():
    bench = bench_with(spring(9.0), actuator={"load_inertia": None})
    assert check_controller(bench, "c").stable is None
    assert "cannot tell" in check_controller(bench, "c").message
    assert (check_bench(bench).stable, check_bench(bench).passive) == (None, None)


def test_open_loop_is_stable_and_an_unknown_controller_is_named():
    assert check_controller(bench_with(spring(9.0)), None).stable
    with pytest.raises(InputError, match=r"no controller 'd' \(known: c\)"):
        check_controller(bench_with(), "d")
