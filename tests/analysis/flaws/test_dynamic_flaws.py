"""Frequency responses and models, from logs with the flaws of real benches."""

import functools
import math

import numpy as np
import pytest
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.analysis.identify.estimate import identify
from seadaq.errors import AnalysisError

RATE = 1000
TIME = np.arange(8000) / RATE
CHIRP = signal.chirp(TIME, 1, 8, 50, "logarithmic", phi=-90)
TRUTH = {"stiffness": 60, "motor_inertia": 0.012, "load_inertia": 0.03, "motor_friction": 0.04}
RESONANCE = math.sqrt(60 * (1 / 0.012 + 1 / 0.03)) / math.tau
ANTIRESONANCE = math.sqrt(60 / 0.03) / math.tau


@functools.cache
def two_masses(bias=0.0, cubic=0.0, play=0.0, weight=0.0, ground=0.0, command=None):
    """The motor's and the load's angle, by Verlet steps with friction that sticks."""
    step, (motor, load, motor_speed, load_speed), angles = 1 / RATE / 8, [0.0] * 4, []
    for torque in (CHIRP + bias).tolist() if command is None else command:
        angles.append((motor, load))
        for _ in range(8):
            motor, load = motor + step / 2 * motor_speed, load + step / 2 * load_speed
            twist = math.copysign(max(abs(motor - load) - play / 2, 0), motor - load)
            spring = 60 * twist + cubic * twist**3 + 0.02 * (motor_speed - load_speed)
            free = (
                motor_speed + step * (torque - spring - 0.06 * motor_speed - ground * motor) / 0.012
            )
            motor_speed = math.copysign(max(abs(free) - step * 0.04 / 0.012, 0), free)
            load_speed += step * (spring - 0.02 * load_speed - weight * math.sin(load)) / 0.03
            motor, load = motor + step / 2 * motor_speed, load + step / 2 * load_speed
    return np.array(angles).T


def read(angles):
    count = math.tau / 2**15
    return count * np.rint(np.random.default_rng(0).normal(angles / count, 0.4))


def assert_truth(found, *effects):
    assert {key: found.parameters[key].value for key in TRUTH} == pytest.approx(TRUTH, rel=0.02)
    assert found.frequencies["resonance_hz"].value == pytest.approx(RESONANCE, rel=0.002)
    assert found.extras.keys() - {"spring_range", "hangs_at"} == set(effects)


def test_a_load_encoder_that_is_read_a_sample_late():
    motor, load = two_masses()
    found = identify(CHIRP, *read(np.array([motor, np.append(0, load[:-1])])), rate=RATE)
    assert_truth(found, "encoder_skew")
    assert found.extras["encoder_skew"].value == pytest.approx(1e-3, rel=0.02)


@pytest.mark.parametrize(
    ("plant", "effects"),
    [
        ({}, {}),
        ({"cubic": 1500}, {"hardening": None}),
        ({"cubic": 1500, "play": 0.006}, {"hardening": None, "backlash": 0.006}),
        ({"weight": 2}, {"gravity_torque": 2}),
    ],
)
def test_an_effect_of_the_plant_is_named_and_biases_nothing(plant, effects):
    found = identify(CHIRP, *read(two_masses(**plant)), rate=RATE)
    assert_truth(found, *effects)
    assert all(found.extras[k].value == pytest.approx(v, rel=0.03) for k, v in effects.items() if v)
    assert found.flaws == ()


def test_an_encoder_that_is_off_centre():
    motor, load = two_masses(bias=0.1)
    found = identify(
        CHIRP + 0.1, *read(np.array([motor, load + 0.01 * np.sin(load + 2)])), rate=RATE
    )
    assert_truth(found, "load_encoder_error")


def test_an_encoder_that_is_refreshed_more_slowly_than_the_log():
    motor, load = read(two_masses())
    found = identify(CHIRP, motor, np.repeat(load[::8], 8), rate=RATE)
    assert_truth(found)
    assert "the load repeats" in found.warnings[0]
    frf = estimate_frf(CHIRP, np.repeat((motor - load)[::8], 8), rate=RATE)
    assert frf.resonance_hz == pytest.approx(RESONANCE, rel=0.02)
    assert frf.frequency[-1] <= RATE / 8 / 4


def test_spikes_in_an_encoder():
    motor, load = read(two_masses())
    load[[1500, 4321, 7000]] += [0.7, -3, 0.02]
    found, frf = (
        identify(CHIRP, motor, load, rate=RATE),
        estimate_frf(CHIRP, motor - load, rate=RATE),
    )
    assert_truth(found)
    assert (frf.resonance_hz, frf.antiresonance_hz) == (pytest.approx(RESONANCE, rel=0.02), None)
    for result in (found, frf):
        assert [(f.kind, f.rows.tolist()) for f in result.flaws] == [("spike", [1500, 4321, 7000])]


@pytest.mark.parametrize("period", [25, math.tau])
def test_angles_that_wrap(period):
    motor, load = (read(two_masses(bias=0.4)) + period / 2) % period - period / 2
    assert_truth(identify(CHIRP + 0.4, motor, load, rate=RATE))
    frf = estimate_frf(CHIRP + 0.4, motor, rate=RATE)
    found = frf.resonance_hz, frf.antiresonance_hz
    assert found == pytest.approx((RESONANCE, ANTIRESONANCE), rel=0.04)


def test_a_deflection_stands_in_for_the_load_and_is_recognised_in_its_place():
    motor, load = two_masses()
    motor, deflection = read(np.array([motor, motor - load]))
    assert_truth(identify(CHIRP, motor, deflection=deflection, rate=RATE))
    with pytest.raises(AnalysisError, match="give it as --deflection"):
        identify(CHIRP, motor, deflection, rate=RATE)
    with pytest.raises(AnalysisError, match="wrong sign"):
        identify(CHIRP, motor, deflection=-deflection, rate=RATE)


def test_a_deflection_behind_a_gear():
    motor, load = two_masses()
    angle, deflection = read(np.array([10 * motor, motor - load]))
    found = identify(CHIRP / 10, angle, deflection=deflection, rate=RATE, gear_ratio=10)
    values = [found.parameters[key].value for key in ("stiffness", "motor_inertia")]
    assert values == pytest.approx([60, 0.012 / 100], rel=0.005)


@pytest.mark.long
def test_a_step_against_a_spring_to_the_ground_is_declined():
    command = np.repeat([0.0, 1, 0], 2000)
    with pytest.raises(AnalysisError, match="only a few steps"):
        identify(command, *read(two_masses(ground=25, command=tuple(command))), rate=RATE)


_NUMERATOR, _DENOMINATOR, _ = signal.cont2discrete(([75**2], [1, 4, 75**2]), 1 / RATE)
MODE = _NUMERATOR[0], _DENOMINATOR
RESPONSE = np.random.default_rng(0).normal(signal.lfilter(*MODE, CHIRP), 0.002)
KEPT = np.r_[:5200, 5430:8000]
ODD = np.arange(16_000) % 2 == 1
LOGS = {
    "clock": (CHIRP, RESPONSE, TIME + 0.7 * (TIME > 3)),
    "jump": (CHIRP[KEPT], RESPONSE[KEPT], TIME[: len(KEPT)]),
    "missing": (
        np.where(ODD, np.repeat(CHIRP, 2), np.nan),
        np.where(ODD, np.nan, np.repeat(RESPONSE, 2)),
        1.7e9 + np.repeat(TIME, 2) + 1e-6 * ODD,
    ),
    "dropout": (CHIRP, RESPONSE * (np.abs(TIME - 4) > 0.05), TIME),
    "clipping": (CHIRP, np.clip(RESPONSE, -6, 6), TIME),
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_mode_comes_through(kind):
    command, response, time = LOGS[kind]
    frf = estimate_frf(command, response, time=time)
    assert (frf.resonance_hz, frf.antiresonance_hz) == (
        pytest.approx(75 / math.tau, abs=0.13),
        None,
    )
    lines = frf.within((2, 40))
    errors = np.abs(lines.response / signal.freqz(*MODE, lines.frequency, fs=RATE)[1] - 1)
    assert np.median(errors) < 0.003
    assert {flaw.kind for flaw in frf.flaws} == {kind}


def test_the_band_ends_with_the_sweep_and_not_with_its_leakage():
    command = signal.chirp(TIME, 0, 8, 40) * (TIME < 7.9)
    assert 38 < estimate_frf(command, signal.lfilter(*MODE, command), rate=RATE).frequency[-1] < 42
