"""Effects in the logs of a plant that this file integrates itself, with no code of seadaq's."""

import math

import numpy as np
import pytest

from seadaq import fit_efficiency, identify
from seadaq.analysis.effects.window import Window, advanced
from tests.support.sampled_plant import log_chirp

TRUTH = {"stiffness": 40, "motor_inertia": 0.01, "load_inertia": 0.02, "motor_friction": 0.03}
TRUTH |= {"motor_damping": 0.05, "spring_damping": 0.01}
COUNT, SUBSTEPS = math.tau / 2**14, 8


def logged(spring=lambda x: 40 * x, weight=0.0, amplitude=1.0, load_reading=lambda angles: angles):
    """Semi-implicit Euler, with the angles half a step ahead of the speeds."""
    command, step = log_chirp(duration=12, band=(0.5, 50), amplitude=amplitude), 1e-3 / SUBSTEPS
    motor = load = motor_speed = load_speed = 0.0
    rows = []
    for torque in command.tolist():
        rows.append((motor - motor_speed * step / 2, load - load_speed * step / 2))
        for _ in range(SUBSTEPS):
            pull = spring(motor - load) + 0.01 * (motor_speed - load_speed)
            free = motor_speed + step * (torque - pull - 0.05 * motor_speed) / 0.01
            motor_speed = math.copysign(max(abs(free) - step * 0.03 / 0.01, 0), free)
            load_speed += step * (pull - 0.01 * load_speed - weight * math.sin(load)) / 0.02
            motor, load = motor + step * motor_speed, load + step * load_speed
    motors, loads = np.transpose(rows)
    noise = np.random.default_rng(0).normal(0, 0.3, (2, len(rows)))
    return command, *COUNT * np.round(np.array([motors, load_reading(loads)]) / COUNT + noise)


def hardening(play=0.0):
    def spring(gap):
        x = gap - max(-play / 2, min(play / 2, gap))
        return 40 * x + 300 * x**3

    return spring


CASES = {
    "ideal": ({}, {}),
    "skew": ({"load_reading": lambda x: np.append(0, x[:-1])}, {"encoder_skew": 0.001}),
    "hardening": ({"spring": hardening()}, {"hardening": 7.5}),
    "play": ({"spring": hardening(0.00436)}, {"hardening": 7.5, "backlash": 0.00436}),
    "eccentricity": (
        {"load_reading": lambda x: x + 0.0087 * np.sin(x + 1)},
        {"load_encoder_error": 0.0087},
    ),
    "gravity": ({"weight": 0.981, "amplitude": 0.3}, {"gravity_torque": 0.981}),
}


@pytest.mark.parametrize("case", CASES)
def test_each_effect_is_named_alone_and_biases_nothing(case):
    plant, effects = CASES[case]
    found = identify(*logged(**plant), rate=1000)
    assert found.extras.keys() - {"spring_range", "hangs_at"} == effects.keys()
    for key, truth in effects.items():
        scale = found.plant.spring_range**2 if key == "hardening" else 1
        assert found.extras[key].value == pytest.approx(truth * scale, rel=0.03)
    for key, truth in TRUTH.items():
        tolerance = 0.003 if key in ("stiffness", "motor_inertia", "load_inertia") else 0.03
        assert found.parameters[key].value == pytest.approx(truth, rel=tolerance), key
    assert found.frequencies["resonance_hz"].value == pytest.approx(12.328, rel=0.002)
    assert found.warnings == ()


def test_friction_that_grows_with_load_does_not_bend_the_efficiency():
    command = np.array([1, 2, 3, 4, 3, 2, 1, 0, -1, -2, -3, -4, -3, -2, -1, 0], dtype=float)
    direction = np.sign(np.diff(command, prepend=0))
    driven = 0.9 * command - 0.004 * command**3 - 0.05 * direction
    measured = driven / (1 + 0.12 * direction * np.sign(driven))
    noise = np.random.default_rng(0).normal(0, 0.002, len(command))
    fit = fit_efficiency(command, measured + noise)
    assert fit.coefficients == pytest.approx([0.9, 0, -0.004], abs=0.003)
    assert (fit.friction, fit.gear_friction) == pytest.approx((0.05, 0.12), rel=0.1)


def test_the_window_differentiates_a_sine_far_from_zero():
    window, time = Window(step=1e-3, stride=10), np.arange(2000) * 1e-3
    value, speed, acceleration = window.smooth(1000 + np.sin(40 * time), 0, 1, 2)
    centres = (np.arange(len(value)) * 10 + 39.5) * 1e-3
    gain = np.ptp(value) / 2
    assert speed == pytest.approx(gain * 40 * np.cos(40 * centres), abs=0.05)
    assert acceleration == pytest.approx(-1600 * (value - 1000), abs=0.5)


@pytest.mark.parametrize("samples", [-2.3, 0.5, 3.0])
def test_a_signal_is_shifted_by_a_fraction_of_a_sample(samples):
    place = np.arange(100.0)
    shifted = advanced(np.sin(0.1 * place), samples)[6:-6]
    assert shifted == pytest.approx(np.sin(0.1 * (place + samples))[6:-6], abs=1e-5)
