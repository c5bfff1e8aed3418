"""The torque loop in the real tick, against the simulated actuator."""

import numpy as np
import pytest

from seadaq._cext.core import Stepper
from seadaq.analysis.design.loop_model import control_laws, nominal_case, on_fixtures
from seadaq.bench.signals import Flag
from seadaq.errors import InputError
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.model.closed_loop import close_loop
from tests.support.benches import CUBIC, SPRUNG_HOUSING
from tests.support.closed_loop import (
    BASELINE,
    CALIBRATED,
    FINE_ENCODERS,
    Joint,
    bench_with,
    damper,
    phasor,
    rms,
    spring,
)

PD = BASELINE | {"ki": 0.0, "proportional_weight": 1.0}
MASS = {"kind": "mass", "inertia": 1e-3, "stiffness": 0.4, "damping": 0.01}


def step(joint, amplitude, duration=1.0):
    rows = joint.play("step", excite="output_torque", amplitude=amplitude, duration=duration)
    assert joint.fault is None
    return rows[rows["flags"] & Flag.PLAYING != 0]


def test_the_baseline_gains_give_their_known_bandwidth_and_no_overshoot():
    joint = Joint(bench_with(torque_loop=BASELINE, encoders=FINE_ENCODERS), "locked")

    def gain(hz):
        rows = joint.play("sine", excite="output_torque", amplitude=0.05, frequency=hz, duration=1)
        return abs(phasor(rows[400:1000], "load_cell", hz)) / 0.05

    assert gain(53) > np.sqrt(0.5) > gain(59)
    assert step(joint, 0.05)["load_cell"].max() == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize("fixture", ["free", "locked"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"torque_loop": BASELINE},
        {"torque_loop": PD | {"observer_hz": 8.0}},
        {
            "torque_loop": BASELINE | {"observer_hz": 3.0},
            "device": {"rate": 4000, "delay_ticks": 3},
        },
        {"torque_loop": BASELINE, "actuator": {"type": "tfsea", **SPRUNG_HOUSING}},
    ],
    ids=["no loop", "pid", "observer", "fast", "tfsea"],
)
def test_the_tick_is_the_linear_law_that_check_and_tune_judge(changes, fixture):
    elements = spring(0.5), spring(0.2, "motor"), damper(0.01), damper(0.005, "motor"), MASS
    bench = bench_with(*elements, encoders=FINE_ENCODERS, **changes)
    rows = step(Joint(bench, fixture), 0.02, duration=0.3)
    law = control_laws(bench, bench.controllers["c"])[0]
    loop = close_loop(on_fixtures(bench, [nominal_case(bench)], fixture), law)
    pulse = loop.pulse_response("setpoint", ["deflection", "command"], len(rows))[0, 0]
    deflection, command = 0.02 * np.cumsum(pulse, axis=-1)
    np.testing.assert_allclose(rows["deflection"], deflection, atol=1e-3 * np.ptp(deflection))
    np.testing.assert_allclose(10 * rows["torque_command"], command, atol=2e-3 * np.ptp(command))


@pytest.mark.parametrize("loop", [PD, BASELINE, PD | {"observer_hz": 8.0}])
@pytest.mark.parametrize("reference", ["delivered", "commanded"])
def test_the_polynomial_is_applied_once(loop, reference):
    """Under PD alone nothing would hide a factor of 0.85 too many or too few."""
    truth = bench_with(sim={"efficiency": CUBIC})
    scale = 1 / 0.85 if reference == "commanded" else 1
    actuator = {"torque_reference": reference, "stiffness_source": "identified"} | {
        key: scale * getattr(truth.actuator, key)
        for key in ("stiffness", "motor_inertia", "load_inertia", "motor_damping")
    }
    bench = bench_with(torque_loop=loop, efficiency=CALIBRATED, actuator=actuator)
    held = step(Joint(bench, "locked", truth=truth), 0.6)[-300:]
    command = held["torque_command"].mean()
    assert held["load_cell"].mean() == pytest.approx(0.6, rel=0.002)
    assert 0.85 * command - 8 * command**3 == pytest.approx(0.06, rel=0.002)


@pytest.mark.parametrize(
    ("loop", "expected"),
    [(PD, 0.7 * 2.5 / (1 + 0.7 * 1.5)), (BASELINE, 1.0), (PD | {"observer_hz": 8.0}, 1.0)],
)
def test_integral_and_observer_each_reject_an_unknown_efficiency(loop, expected):
    joint = Joint(bench_with(torque_loop=loop, sim={"efficiency": 0.7}), "locked")
    assert step(joint, 0.3)["load_cell"][-200:].mean() == pytest.approx(0.3 * expected, rel=0.004)


def test_the_leak_sets_the_integrals_gain_at_dc():
    loop = PD | {"feedforward": 0.0, "ki": 40.0, "leak": 20.0}
    held = step(Joint(bench_with(torque_loop=loop), "locked"), 0.3)["load_cell"][-200:]
    assert held.mean() == pytest.approx(0.3 * 3.5 / 4.5, rel=0.005)


@pytest.mark.parametrize("loop", [BASELINE, PD | {"observer_hz": 8.0}])
@pytest.mark.parametrize("efficiency", [None, {"coefficients": [1.0], "range": 0.02}])
def test_nothing_winds_up_while_the_motor_is_saturated(loop, efficiency):
    limits = {"motor_torque": 0.04}
    joint = Joint(bench_with(torque_loop=loop, limits=limits, efficiency=efficiency), "locked")
    held = joint.submit(LoopRequest.set_point("output_torque", 0.8, 10), 3.0)
    assert held["load_cell"][-200:].mean() == pytest.approx(0.4, rel=0.01)
    after = joint.submit(LoopRequest.set_point("output_torque", 0.1, 10), 0.5)
    np.testing.assert_allclose(after["load_cell"][200:], 0.1, atol=0.01)


def test_friction_compensation_cancels_its_share_of_the_drag():
    def drag(friction):
        loop = {"friction": friction, "friction_speed": 0.5}
        lossless = {"motor_damping": 0.0, "motor_inertia": 4e-7, "spring_damping": 0.02}
        bench = bench_with(torque_loop=loop, actuator=lossless, sim={"motor_friction": 0.004})
        joint = Joint(bench)
        joint.plant.set_fixture("moved", 0.5, 1.0)
        return rms(joint.run(3)["load_cell"][1000:])

    assert drag(0.0) == pytest.approx(0.04, rel=0.05)
    assert drag(0.003) == pytest.approx(0.01, rel=0.2)


def test_gear_friction_is_cancelled_in_proportion_to_the_request():
    def drag(share):
        loop = {"friction": 1e-4, "friction_speed": 0.002, "gear_friction": share}
        lossless = {"motor_damping": 0.0, "motor_inertia": 4e-7, "spring_damping": 0.02}
        sim = {"motor_friction": 2e-4, "gear_friction": 0.1}
        held = {"kind": "torque", "torque": 0.5}
        joint = Joint(bench_with(held, torque_loop=loop, actuator=lossless, sim=sim), "locked")
        joint.plant.set_fixture("moved", 0.5, 1.0)
        return np.std(joint.run(3)["load_cell"][1000:])

    assert drag(0.0) == pytest.approx(0.05, rel=0.1)
    assert drag(0.07) == pytest.approx(0.016, rel=0.3)


def test_friction_is_cancelled_at_rest_towards_the_request():
    def static_error(**keys):
        sim = {"motor_friction": 0.004, "motor_damping": 2e-3}
        loop = {"friction": 0.003, "friction_speed": 1e4, **keys}
        joint = Joint(bench_with(torque_loop=loop, sim=sim), "locked")
        return (
            0.3 - joint.submit(LoopRequest.set_point("output_torque", 0.3, 10), 2)["load_cell"][-1]
        )

    assert static_error() == pytest.approx(0.04, rel=0.02)
    assert static_error(friction_error=0.005) == pytest.approx(0.01, rel=0.05)


def test_new_gains_take_over_a_held_torque_without_a_bump():
    elements = ({"kind": "torque", "torque": 0.3}, damper(0.01, "motor"))
    joint = Joint(bench_with(*elements), "locked")
    joint.run(1.0)
    for loop in (BASELINE, PD | {"observer_hz": 5.0}, None, BASELINE | {"kp": 0.8}):
        rows = joint.submit(LoopRequest.change(bench_with(*elements, torque_loop=loop), "c"), 0.8)
        np.testing.assert_allclose(rows["load_cell"], 0.3, atol=0.015)


def test_the_observer_needs_a_model():
    bench = bench_with(torque_loop={"observer_hz": 5.0}, actuator={"motor_inertia": None})
    with pytest.raises(InputError, match=r"observer_hz needs actuator\.motor_inertia"):
        Stepper(tick_settings(bench))
