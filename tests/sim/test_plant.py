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


def settled(plant, command, name, seconds=6):
    return trace(plant, [command] * (1000 * seconds), name)[-1]


def test_a_weight_is_held_at_the_angle_of_its_sine():
    plant = plant_of(gravity_torque=0.2, hangs_at=0.3, load_damping=0.01)
    assert settled(plant, 0.01, "load_angle") == pytest.approx(0.3 + np.arcsin(0.5), rel=1e-4)


def test_the_spring_follows_its_curve_and_then_its_tangent():
    curve = {"hardening": 0.2, "asymmetry": 0.1, "spring_range": 0.1, "fixture": "locked"}
    for deflection, torque in {-0.1: -0.48 * 1.1, 0.2: 0.48 * (1.3 + 1.8)}.items():
        assert settled(plant_of(**curve), torque / 10, "deflection") == pytest.approx(deflection)


def branches(**sim):
    """The output's torque and the deflection on a slow ramp up and down, at half of its peak."""
    plant, ramp = plant_of(fixture="locked", motor_damping=1e-3, **sim), np.linspace(0, 0.1, 20_000)
    trace(plant, ramp[:10_000], "deflection")
    up = plant.output_torque, plant.deflection
    trace(plant, np.append(ramp[10_000:], ramp[:9999:-1]), "deflection")
    return np.array([up, (plant.output_torque, plant.deflection)])


def test_gear_friction_takes_its_share_both_ways():
    assert branches(gear_friction=0.1)[:, 0] == pytest.approx([0.5 / 1.1, 0.5 / 0.9], rel=0.005)


def test_hysteresis_is_the_torque_between_the_branches():
    torque, deflection = branches(hysteresis=0.04, hysteresis_deflection=0.005).T
    assert torque - 4.8 * deflection == pytest.approx([0.02, -0.02], rel=0.01)


def test_breakaway_holds_more_than_sliding_friction_takes():
    plant = plant_of(motor_friction=0.002, breakaway=0.5)
    assert not trace(plant, [0.0029] * 500, "motor_angle").any()
    assert settled(plant, 0.004, "motor_speed") == pytest.approx(0.002 / 3e-5, rel=1e-3)


def test_cogging_holds_the_motor_in_a_notch():
    plant = plant_of(cogging=0.002, cogging_cycles=12, motor_damping=1e-3)
    assert settled(plant, 0.001, "motor_angle") == pytest.approx(np.arcsin(0.5) / 12, rel=1e-3)


def test_a_hard_stop_and_a_soft_fixture_yield_by_their_stiffness():
    stopped = plant_of(hard_stops=[-1, 0.2], motor_damping=1e-3)
    assert settled(stopped, 0.05, "load_angle") == pytest.approx(0.2 + 0.5 / (30 * 4.8), rel=1e-4)
    clamped = plant_of(fixture="locked", fixture_stiffness=100)
    assert settled(clamped, 0.05, "load_angle") == pytest.approx(0.005, rel=1e-4)


def test_a_second_mode_holds_the_load_still_at_its_frequency():
    sine = 0.01 * np.sin(2 * np.pi * 80 * np.arange(4000) / 1000)
    rigid, flexible = (
        np.ptp(trace(plant_of(**sim), sine, "load_speed")[-100:]) for sim in ({}, {"mode_hz": 80})
    )
    # Its apparent inertia there is 0.3 / (2 × 0.02) of the load's.
    assert flexible / rigid == pytest.approx(0.04 / 0.3, rel=0.15)


def test_the_current_loop_adds_its_share_to_the_rotors_inertia():
    plant = plant_of(back_emf_share=0.25, motor_damping=0.0, stiffness=1e-9)
    assert settled(plant, 0.001, "motor_speed", 1) == pytest.approx(0.001 / 5e-6, rel=0.002)
    assert plant.motor_torque == pytest.approx(0.0008, rel=1e-3)


def test_a_hot_motor_loses_torque():
    plant = plant_of(heating=0.1, fixture="locked")
    lost = 0.1 * 0.25 * (1 - np.exp(-1))
    assert settled(plant, 0.06, "output_torque", 17) == pytest.approx(0.6 * (1 - lost), rel=1e-3)


def test_an_encoder_is_late_and_errs_once_and_twice_a_turn():
    plant = plant_of(encoder_skew=0.002, load_encoder_error=[0.01, 0.003])
    speed, angles = settled(plant, 0.003, "load_speed"), []
    for _ in range(2000):
        plant.advance(0.003, 0.001)
        angles.append((plant.load_angle, plant.encoder_angle(1)))
    true, seen = np.transpose(angles)
    terms = [np.ones(2000), *(wave(k * true) for k in (1, 2) for wave in (np.sin, np.cos))]
    late, *harmonics = np.linalg.lstsq(np.transpose(terms), seen - true)[0]
    assert late == pytest.approx(-0.002 * speed, rel=1e-3)
    assert np.hypot(harmonics[::2], harmonics[1::2]) == pytest.approx([0.01, 0.003], rel=1e-3)


def test_the_load_cell_drifts_and_clips():
    sim = {"load_cell_drift": 0.01, "load_cell_range": 0.3, "load_cell_noise": 0.0}
    actuator = SimulatedActuator(make_bench(sim=sim | {"fixture": "locked"}))
    offset = actuator.load_cell()
    actuator.advance(0.0, 2.0)
    assert actuator.load_cell() - offset == pytest.approx(0.02)
    actuator.advance(0.1, 2.0)
    assert actuator.load_cell() - offset == pytest.approx(0.3)
