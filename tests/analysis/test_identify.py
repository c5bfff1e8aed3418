"""Identification of the simulator's plant, whose code the fitter does not share."""

import numpy as np
import pytest

from seadaq.analysis.identify.dataset import make_dataset
from seadaq.analysis.identify.estimate import identify, identify_datasets
from seadaq.errors import AnalysisError, InputError
from seadaq.model.multisine import design_multisine
from tests.support.friction_plant import (
    LAG,
    WITH_FRICTION,
    friction_case,
    of_type,
    read,
    true_angles,
)
from tests.support.sampled_plant import COUNT, log_chirp, random_plant

TOLERANCES = {
    "motor_inertia": 0.003,
    "load_inertia": 0.003,
    "stiffness": 0.003,
    "motor_damping": 0.02,
    "motor_friction": 0.02,
}
FSEA = {"rate": 1000, "gear_ratio": 10}
BRIEF = log_chirp(duration=6, band=(1, 100))


@pytest.fixture(scope="module")
def case():
    return friction_case()


@pytest.fixture(scope="module")
def brief():
    return friction_case(command=BRIEF)


def assert_recovers(found, plant=WITH_FRICTION, tolerances=TOLERANCES):
    for key, tolerance in tolerances.items():
        parameter = found.parameters[key]
        assert parameter.value == pytest.approx(plant[key], rel=tolerance), key
        assert abs(parameter.value - plant[key]) < 4 * parameter.std, key


def test_friction_lag_and_coarse_encoders_do_not_bias_the_values(case):
    found = identify(*case, **FSEA)
    assert_recovers(found)
    for key, tolerance in TOLERANCES.items():
        low, high = found.parameters[key].interval
        assert high - low < tolerance * WITH_FRICTION[key]
    assert found.delay == pytest.approx(0.001 + LAG, rel=0.01)
    frequencies = [parameter.value for parameter in found.frequencies.values()]
    assert frequencies == pytest.approx([22.158927, 17.434550, 13.677], rel=1e-3)
    assert found.residual_ratio == pytest.approx(1, abs=0.1)
    assert found.fit_error <= found.validation_error < 1.1 * found.fit_error
    assert (found.torque_reference, found.extras, found.warnings) == ("commanded", {}, ())


@pytest.mark.parametrize("kind", ["fsea", "rfsea", "tfsea"])
def test_free_and_locked_runs_give_one_model(kind):
    plant, datasets = of_type(kind), []
    count = COUNT / 16 if kind == "rfsea" else COUNT
    for fixture in ("locked", "free"):
        angles = true_angles(plant, BRIEF, fixture=fixture)
        datasets.append(make_dataset(BRIEF, *read(angles, count=count), rate=1000))
    found = identify_datasets(datasets, kind, (plant["alpha"], plant["beta"]))
    housing = {} if kind == "fsea" else {"spring_inertia": 0.01, "spring_damping": 0.02}
    # Beside an RFSEA's sprung stator, the rotor's damping is a 700th of the whole.
    looser = {"motor_damping": 0.1, "motor_friction": 0.05} if kind == "rfsea" else {}
    assert_recovers(found, plant, TOLERANCES | housing | looser)


def test_a_locked_run_does_not_identify_the_load_and_names_the_remedy():
    found = identify(*friction_case(command=BRIEF, fixture="locked"), **FSEA)
    assert_recovers(found, tolerances={"motor_inertia": 0.003, "stiffness": 0.003})
    load = found.parameters["load_inertia"]
    assert np.isnan([load.value, found.frequencies["resonance_hz"].value]).all()
    assert not load.determined
    assert 'fixture = "free"' in load.remedy
    assert "load_inertia" not in found.actuator


def test_the_motors_encoder_alone_is_enough_for_an_fsea(brief):
    assert_recovers(identify(*brief[:2], **FSEA))
    with pytest.raises(AnalysisError, match="give --load too"):
        identify(*friction_case(of_type("tfsea"), BRIEF)[:2], type="tfsea", **FSEA)


def test_an_actuator_of_another_size_needs_no_starting_values():
    plant = WITH_FRICTION | {"beta": 0.01, "stiffness": 900, "motor_inertia": 1.2e-4}
    plant |= {"load_inertia": 0.4, "motor_damping": 8e-4, "load_damping": 0.3}
    plant |= {"motor_friction": 0.04}
    command = log_chirp(duration=10, band=(0.3, 30), amplitude=0.3)
    angles = read(true_angles(plant, command), count=COUNT / 8)
    assert_recovers(identify(command, *angles, rate=1000, gear_ratio=100), plant)


def test_a_start_from_standstill_does_not_stall_the_fit():
    plant = random_plant(24) | {"motor_friction": 2e-4}
    command = log_chirp(duration=8, band=(0.7, 120))
    signals = friction_case(plant, command, seed=24, noise=0)
    assert_recovers(identify(*signals, rate=1000, gear_ratio=1 / plant["beta"]), plant)


def test_a_multisine_that_is_already_running_is_identified():
    command = 0.02 * np.tile(design_multisine((1, 60), 1, 1000, lines="all"), 8)
    assert_recovers(identify(*np.array(friction_case(command=command))[:, 2300:], **FSEA))


def test_uneven_timestamps_and_a_gap_cost_no_accuracy():
    time = np.cumsum(np.random.default_rng(0).uniform(0.0006, 0.0014, 5800))
    command = np.interp(time, np.arange(len(BRIEF)) / 1000, BRIEF)
    kept = (time < 2.5) | (time > 2.7)
    signals = np.array([command, *read(true_angles(WITH_FRICTION, command, time))])[:, kept]
    found = identify(*signals, time=time[kept], gear_ratio=10)
    assert_recovers(found)
    assert "uneven" in found.warnings[0]
    assert "1 gap" in found.warnings[1]


def test_angles_that_wrap_are_unwrapped(brief):
    found = identify(brief[0], (brief[1] + 5) % (2 * np.pi), brief[2], **FSEA)
    assert_recovers(found)
    assert [warning[:29] for warning in found.warnings] == ["the motor wraps at every turn"]


@pytest.mark.parametrize(("key", "value"), [("backlash", 0.002), ("load_friction", 0.002)])
def test_backlash_and_load_friction_are_found_and_bias_nothing(key, value):
    found = identify(*friction_case(command=BRIEF, **{key: value}), **FSEA)
    assert found.extras[key].value == pytest.approx(value, rel=0.1)
    assert_recovers(found, tolerances={"motor_inertia": 0.003, "stiffness": 0.003})
    assert list(found.extras) == [key]


def test_the_motors_encoder_alone_shows_backlash_and_nothing_else():
    found = identify(*friction_case(command=BRIEF, backlash=0.002)[:2], **FSEA)
    assert list(found.extras) == ["backlash"]
    assert found.extras["backlash"].value == pytest.approx(0.002, rel=0.1)


def test_an_unmodelled_effect_gives_a_warning_and_widens_the_intervals():
    saturated = 0.012 * np.tanh(BRIEF / 0.012) + 15 * BRIEF**2
    found = identify(BRIEF, *read(true_angles(WITH_FRICTION, saturated)), **FSEA)
    assert any("the model lacks something" in warning for warning in found.warnings)
    assert found.parameters["stiffness"].std > 0.001 * WITH_FRICTION["stiffness"]


@pytest.mark.parametrize(
    ("signs", "message"),
    [
        ((-1, 1, 1), "wrong sign: the motor turns against the command"),
        ((1, 1, -1), "wrong sign: the load turns against the motor"),
        ((1, -1, 1), "wrong sign"),
        ((0, 1, 1), "command is constant"),
        ((1, 0, 1), "motor angle is constant"),
        ((1, 1, 0), "load angle does not follow"),
        ((1, 1, 180 / np.pi), "gear ratio is 10: .* or the angles' units"),
    ],
)
def test_a_wrong_signal_is_named(brief, signs, message):
    with pytest.raises(AnalysisError, match=message):
        identify(*(sign * signal for sign, signal in zip(signs, brief, strict=True)), **FSEA)


@pytest.mark.parametrize("rows", [10, 100, 500, 3000])
def test_too_short_a_record_is_named(case, rows):
    with pytest.raises(AnalysisError, match="too short"):
        identify(*(signal[:rows] for signal in case), **FSEA)


@pytest.mark.parametrize("band", [(0.5, 6), (50, 200)])
def test_a_sweep_that_misses_the_resonance_is_named(band):
    with pytest.raises(AnalysisError, match="no resonance between"):
        identify(*friction_case(command=log_chirp(duration=8, band=band)), **FSEA)


def test_a_band_without_the_resonance_is_named(case):
    with pytest.raises(AnalysisError, match="no resonance between 1 and 8 Hz"):
        identify(*case, band=(1, 8), **FSEA)


def test_an_angle_that_is_only_noise_is_named(case):
    with pytest.raises(AnalysisError, match="does not follow the command"):
        identify(case[0], np.random.default_rng(0).normal(size=20_000), **FSEA)


@pytest.mark.parametrize("change", [{"type": "sea"}, {"gear_ratio": 0}, {"rate": -1}])
def test_a_bad_option_is_an_input_error(brief, change):
    with pytest.raises(InputError):
        identify(*brief, **FSEA | change)
