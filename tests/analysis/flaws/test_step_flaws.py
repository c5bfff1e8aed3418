"""Steps and free decays, from logs with the flaws of real benches."""

import numpy as np
import pytest

from seadaq.analysis.step.metrics import step_metrics
from seadaq.errors import AnalysisError

TIME = np.arange(4000) / 1000
SINCE = np.maximum(TIME - 1, 0)
STEP = 1.0 * (TIME >= 1)
LAG = -np.expm1(-SINCE / 0.08)


def noisy(values, std=0.002):
    return np.random.default_rng(0).normal(values, std)


def swing(time, hertz, damping):
    speed = 2 * np.pi * hertz
    rate = speed * damping / np.sqrt(1 - damping**2)
    return np.exp(-rate * time) * (np.cos(speed * time) + rate / speed * np.sin(speed * time))


def assert_lag(step, lag=0.08, rel=0.02):
    assert (step.rise_time, step.overshoot) == (pytest.approx(lag * np.log(9), rel=rel), 0)
    assert step.settling_time == pytest.approx(lag * np.log(50), rel=0.08)


def test_a_spike_is_no_overshoot():
    step = step_metrics(TIME, STEP, noisy(LAG) + 0.4 * (TIME == 2.5))
    assert_lag(step)
    assert step.warnings == ("the response has a spike in row 2501: interpolated",)


def test_a_clipped_peak_is_restored_if_two_poles_describe_the_rest():
    step = step_metrics(TIME, STEP, np.minimum(noisy(1 - swing(SINCE, 5, 0.25)), 1.15))
    assert step.overshoot == pytest.approx(np.exp(-np.pi * 0.25 / np.sqrt(1 - 0.25**2)), abs=0.01)
    assert "clipped at 1.15" in step.warnings[0]


def test_a_clipped_peak_is_otherwise_not_measured():
    response = 1 - 0.6 * swing(SINCE, 5, 0.2) - 0.4 * swing(SINCE, 13, 0.1)
    step = step_metrics(TIME, STEP, np.minimum(noisy(response), 1.1))
    assert np.isnan(step.overshoot)


def test_a_step_that_ends_past_the_sensors_range_is_declined():
    with pytest.raises(AnalysisError, match=r"clipped at 0\.8 in rows"):
        step_metrics(TIME, STEP, np.minimum(noisy(LAG), 0.8))


def test_ripple_and_wander_are_no_overshoot():
    wander = (
        0.008 * np.sin(11 * TIME) + 0.007 * np.sin(26 * TIME) + 0.01 * STEP * np.sin(700 * TIME)
    )
    assert_lag(step_metrics(TIME, STEP, noisy(-np.expm1(-SINCE / 0.3) + wander, 0.006)), 0.3, 0.04)


def test_a_drift_is_taken_out():
    step = step_metrics(TIME, STEP, noisy(LAG + 0.02 * TIME))
    assert_lag(step)
    assert step.gain == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("later", [0, -1, 1], ids=["one step", "and back", "a staircase"])
def test_without_a_command_the_first_step_is_found_in_the_response(later):
    response = 5 - 2 * (LAG + later * -np.expm1(-np.maximum(TIME - 2.8, 0) / 0.08))
    step = step_metrics(TIME, None, noisy(response))
    assert_lag(step)
    assert (step.initial, step.final) == pytest.approx((5, 3), abs=0.002)
    assert (step.warnings, np.isnan([step.gain, step.delay]).all()) == ((), True)


@pytest.mark.parametrize(
    "shape",
    [
        swing(TIME, 7, 0.04),
        swing(SINCE, 7, 0.04),
        swing(SINCE, 7, 0.04) * np.clip(3 * TIME - 0.5, 0, 1),
        np.exp(-2 * np.pi * 7 * 0.04 / np.sqrt(1 - 0.04**2) * SINCE)
        * np.sin(2 * np.pi * 7 * SINCE),
    ],
    ids=["from the first row", "let go", "lifted and let go", "struck"],
)
def test_a_free_decay_gives_its_frequency_and_damping(shape):
    step = step_metrics(TIME, None, noisy(3 + shape))
    assert step.ringing.hz == pytest.approx(7, rel=0.001)
    assert (step.ringing.damping_ratio, step.warnings) == (pytest.approx(0.04, rel=0.01), ())


def test_dry_friction_in_a_decay_is_named():
    step = step_metrics(TIME, None, noisy(np.maximum(1 - TIME / 3, 0) * np.cos(30 * TIME)))
    assert step.ringing.hz == pytest.approx(30 / 2 / np.pi, rel=0.003)
    assert "dry friction" in step.warnings[0]


@pytest.mark.parametrize("response", [np.sin(30 * TIME), 0 * TIME, TIME, np.sin(5 * TIME**2)])
def test_a_response_with_neither_is_declined(response):
    with pytest.raises(AnalysisError, match="neither a step"):
        step_metrics(TIME, None, noisy(response))


def test_a_peak_that_is_clipped_before_the_noise_is_restored():
    step = step_metrics(TIME, STEP, noisy(np.minimum(1 - swing(SINCE, 5, 0.25), 1.15)))
    assert step.overshoot == pytest.approx(np.exp(-np.pi * 0.25 / np.sqrt(1 - 0.25**2)), abs=0.01)


def test_an_encoder_that_was_zeroed_at_rest_wraps_there():
    step = step_metrics(TIME, STEP, noisy(2 * LAG) % (2 * np.pi))
    assert_lag(step)
    assert step.gain == pytest.approx(2, abs=0.001)


@pytest.mark.parametrize("samples", [2, 10])
def test_a_command_may_take_a_few_samples_to_rise(samples):
    step = step_metrics(TIME, 3 * np.clip(1000 * SINCE / samples, 0, 1), noisy(LAG))
    assert_lag(step)
    assert (step.gain, step.warnings) == (pytest.approx(1 / 3, rel=0.001), ())
