"""The simulated actuator, against the equations of motion."""

import numpy as np
import pytest

from seadaq.errors import InputError
from seadaq.sim.actuator import SimulatedActuator
from tests.support.benches import SPRUNG_HOUSING, make_bench
from tests.support.sampled_plant import PAPER, angles, log_chirp


def plant_of(actuator=None, **sim):
    return SimulatedActuator(make_bench(actuator=actuator or {}, sim=sim)).plant


def trace(plant, torque, name):
    values = []
    for command in torque:
        values.append(getattr(plant, name))
        plant.advance(command, 0.001)
    return np.array(values)


@pytest.mark.parametrize(
    ("kind", "alpha", "beta"), [("fsea", 1, 0.1), ("rfsea", 10, 1), ("tfsea", 10 / 9, 1 / 9)]
)
def test_the_linear_plant_is_the_exactly_sampled_one(kind, alpha, beta):
    torque = log_chirp(duration=3.0)
    exact = angles(PAPER | SPRUNG_HOUSING | {"alpha": alpha, "beta": beta}, 1000, torque)
    simulated = trace(plant_of({"type": kind, **SPRUNG_HOUSING}), torque, "deflection")
    deflection = beta * exact[0] - alpha * exact[1]
    assert np.abs(simulated - deflection).max() < 1e-5 * np.abs(deflection).max()


def test_friction_sticks_and_then_reduces_the_speed():
    assert not trace(plant_of(motor_friction=0.002), [0.0019] * 500, "motor_angle").any()
    speed = trace(plant_of(motor_friction=0.002), [0.003] * 6000, "motor_speed")[-1]
    assert speed == pytest.approx(0.001 / (2.9e-5 + 1e-4 / 100), rel=1e-4)


def test_backlash_is_taken_up_before_the_spring_deflects():
    plant = plant_of(backlash=0.02, fixture="locked")
    motor = trace(plant, [0.024] * 6000, "motor_angle")[-1]
    assert motor / 10 == pytest.approx(0.01 + 0.24 / 4.8, rel=1e-4)


def test_the_current_lags_by_its_time_constant():
    torque = trace(plant_of(current_lag=0.002), [0.01] * 10, "motor_torque")
    assert torque == pytest.approx(0.01 * (1 - np.exp(-np.arange(10) / 2)))


def test_a_load_locks_where_it_is():
    plant = plant_of()
    trace(plant, [0.01] * 100, "load_angle")
    plant.set_fixture("locked")
    held = trace(plant, [0.01] * 100, "load_angle")
    assert held[0] == held[-1] > 0.1


def test_sensors_have_random_offsets_that_the_seed_repeats():
    first, again, other = (SimulatedActuator(make_bench(sim={"seed": s})) for s in (1, 1, 2))
    assert first.counts() == again.counts() != other.counts()
    readings = [first.load_cell() for _ in range(5000)]
    assert np.std(readings) == pytest.approx(0.002, rel=0.05)
    assert abs(np.mean(readings)) > 0.002


def test_a_plant_too_stiff_to_simulate_is_refused():
    with pytest.raises(InputError, match="check the units"):
        plant_of(motor_inertia=1e-15)
