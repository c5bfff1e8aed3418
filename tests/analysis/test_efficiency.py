import numpy as np
import pytest

from seadaq.analysis.static.efficiency import fit_efficiency
from seadaq.errors import AnalysisError, InputError

TRIANGLE = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1, 0, -1, -2, -3, -4, -5, -4, -3, -2, -1, 0]) / 5
DIRECTION = np.sign(np.diff(TRIANGLE, prepend=0))


def cubic(u):
    return 0.8 * u - 0.1 * u**3


def noise(shape, std=0.001, seed=0):
    return np.random.default_rng(seed).normal(0, std, shape)


def lagged(targets, hold, lag, rate=100):
    """Time and a first-order lag that is stepped by Euler before each sample."""
    state, response = 0.0, []
    for target in np.repeat(targets, hold * rate):
        state += (target - state) / (lag * rate)
        response.append(state)
    return np.arange(len(response)) / rate, np.array(response)


@pytest.mark.parametrize(
    ("degree", "coefficients", "r_squared"),
    [(1, [0.12365002], 0.948681), (3, [0.15013604, -0.00009764, -0.04013572], 0.999998)],
)
def test_the_reference_case_is_reproduced(degree, coefficients, r_squared):
    levels = np.linspace(0.1, 1, 10)
    time, torque = lagged(0.15 * levels - 0.04 * levels**3, hold=20, lag=1.5)
    torque += noise(20_000, 0.002)
    fit = fit_efficiency(np.repeat(levels, 2000), torque, time=time, degree=degree)
    assert fit.coefficients == pytest.approx(coefficients, abs=1e-8)
    assert fit.r_squared == pytest.approx(r_squared, abs=1e-6)
    assert len(fit.holds) == 10
    assert not any("clipped" in warning or "settled" in warning for warning in fit.warnings)


def test_friction_is_separated_from_efficiency_only_by_both_directions():
    fit = fit_efficiency(TRIANGLE, TRIANGLE - 0.05 * DIRECTION, degree=1)
    assert (fit.coefficients[0], fit.friction) == pytest.approx((1, 0.05))
    rising = np.linspace(0.1, 1, 10)
    one_way = fit_efficiency(rising, rising - 0.05, degree=1)
    assert (one_way.coefficients[0], one_way.offset) == pytest.approx((1, -0.05))
    assert np.isnan(one_way.friction)
    assert "It may be friction" in " ".join(one_way.warnings)


def test_a_hold_at_zero_tells_an_offset_from_friction():
    rising = np.linspace(0, 1, 11)
    fit = fit_efficiency(rising, 0.8 * rising + 0.02 - 0.05 * (rising > 0) + noise(11, 1e-4))
    assert (*fit.coefficients, fit.offset, fit.friction) == pytest.approx(
        (0.8, 0.02, 0.05), abs=5e-4
    )


@pytest.mark.parametrize("truth", [[0.9], [0.8, 0, -0.1], [0.8, 0.05], [0.8, 0, -0.2, 0, 0.1]])
def test_cross_validation_finds_the_terms_that_are_there(truth):
    measured = np.polyval([*truth[::-1], 0], TRIANGLE) + noise(20, 2e-4)
    fit = fit_efficiency(TRIANGLE, measured)
    assert np.flatnonzero(fit.coefficients).tolist() == np.flatnonzero(truth).tolist()
    assert fit.coefficients == pytest.approx(truth, abs=0.005)
    assert fit.warnings == ()


def test_the_intervals_cover_the_truth_about_95_times_in_100():
    covered = 0
    for seed in range(100):
        measured = cubic(TRIANGLE) - 0.02 * DIRECTION + noise(20, 0.005, seed)
        low, high = fit_efficiency(TRIANGLE, measured, degree=3).intervals[0]
        covered += low < 0.8 < high
    assert 88 <= covered <= 99


def test_an_offset_is_named_and_taring_removes_it():
    measured = cubic(TRIANGLE) + 0.1 + noise(20, 1e-4)
    assert "--tare" in " ".join(fit_efficiency(TRIANGLE, measured, degree=3, tare=False).warnings)
    fit = fit_efficiency(TRIANGLE, measured)
    assert "reads 0.1 at a command of 0" in fit.warnings[0]
    assert fit.offset == pytest.approx(0.1, abs=1e-4)
    assert fit.coefficients == pytest.approx([0.8, 0, -0.1], abs=1e-3)


def test_holds_that_still_move_are_named():
    time, torque = lagged(TRIANGLE, hold=2, lag=1)
    fit = fit_efficiency(np.repeat(TRIANGLE, 200), torque + noise(len(time)), time=time)
    assert fit.unsettled.sum() >= 15
    assert "had not settled" in " ".join(fit.warnings)


def test_a_noisy_command_and_uneven_times_give_the_same_holds():
    command = np.repeat(TRIANGLE, 200)
    time = np.cumsum(np.random.default_rng(1).uniform(0.005, 0.015, len(command)))
    fit = fit_efficiency(command + noise(4000, 0.005, 2), cubic(command) + noise(4000), time=time)
    assert fit.holds.command[:, 0] == pytest.approx(TRIANGLE, abs=0.002)
    assert fit.coefficients == pytest.approx([0.8, 0, -0.1], abs=0.005)


def test_clipping_is_left_out_by_the_drivers_reading_and_suspected_without_it():
    command = np.linspace(-1, 1, 21)
    driver = np.clip(command, -0.65, 0.65)
    measured = 0.9 * driver + noise(21)
    fit = fit_efficiency(command, measured, driver_torque=driver + noise(21, seed=1))
    assert fit.clipped.tolist() == (np.abs(command) > 0.65).tolist()
    assert (fit.coefficients[0], fit.range) == pytest.approx((0.9, 0.6), abs=0.002)
    assert "looks clipped" in " ".join(fit_efficiency(command, measured).warnings)


@pytest.mark.parametrize("shared", [False, True])
def test_one_sensor_sees_several_motors_through_weights(shared):
    random = np.random.default_rng(3)
    command, weights = random.uniform(-1, 1, (30, 2)), random.uniform(0.5, 2, (30, 2))
    second = [0.8, 0, -0.1] if shared else [0.6, 0.05, 0]
    delivered = np.column_stack(
        [cubic(command[:, 0]), np.polyval([*second[::-1], 0], command[:, 1])]
    )
    force = (weights * delivered).sum(axis=1)
    fit = fit_efficiency(command, force, weights=weights, shared=shared, degree=3)
    expected = second if shared else [[0.8, 0, -0.1], second]
    assert fit.coefficients == pytest.approx(np.array(expected), abs=1e-9)


def test_each_motor_with_its_own_sensor_gets_its_own_polynomial_and_friction():
    command = np.column_stack([TRIANGLE, -TRIANGLE])
    measured = np.column_stack([cubic(TRIANGLE) - 0.02 * DIRECTION, -0.7 * TRIANGLE])
    fit = fit_efficiency(command, measured, degree=3)
    assert fit.coefficients == pytest.approx(np.array([[0.8, 0, -0.1], [0.7, 0, 0]]), abs=1e-9)
    assert fit.friction == pytest.approx([0.02, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("command", "measured", "options", "named"),
    [
        (TRIANGLE, -TRIANGLE + noise(20), {}, "opposite sign"),
        (np.ones(20), noise(20), {}, "command is constant"),
        (TRIANGLE, np.ones(20), {}, "torque is constant"),
        (TRIANGLE, noise(20), {}, "does not follow"),
        ([1, 2], [1, 2], {"time": [0, 1]}, "too short"),
        (np.arange(50) // 10, np.arange(50), {"time": np.arange(50), "min_hold": 11}, "lasts 10 s"),
        ([1, 2, 3], [1, 2, 3.1], {"degree": 3}, "too few for degree 3"),
        (np.sin(np.arange(99)), np.sin(np.arange(99)), {"time": np.arange(99)}, "no command is"),
    ],
)
def test_data_that_cannot_give_an_efficiency_is_refused_with_its_cause(
    command, measured, options, named
):
    with pytest.raises(AnalysisError, match=named):
        fit_efficiency(command, measured, **options)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"degree": 0}, "from 1 to 9"),
        ({"min_hold": 1}, "needs --time"),
        ({"weights": np.ones(7)}, "each of 20 holds"),
    ],
)
def test_bad_options_are_refused(options, named):
    with pytest.raises(InputError, match=named):
        fit_efficiency(TRIANGLE, TRIANGLE, **options)
