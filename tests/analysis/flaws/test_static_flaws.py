"""The efficiency and the spring, from logs with the flaws of real benches."""

import numpy as np
import pytest

from seadaq.analysis.static.efficiency import fit_efficiency
from seadaq.analysis.static.spring import fit_spring
from seadaq.errors import AnalysisError

LEVELS = np.interp(np.arange(25), [0, 6, 18, 24], [0, 3, -3, 0])
COMMAND = np.repeat(LEVELS, 150)
TIME = np.arange(len(COMMAND)) / 100
ELAPSED = TIME / TIME[-1]


def noisy(values, std=0.003, seed=0):
    return np.random.default_rng(seed).normal(values, std)


def rows_of(fit, kind):
    return sorted({row for flaw in fit.flaws if flaw.kind == kind for row in flaw.rows.tolist()})


def assert_line(fit, gain, rel=0.002):
    assert fit.coefficients.tolist() == [pytest.approx(gain, rel=rel)]
    assert np.nan_to_num(fit.friction) == pytest.approx(0, abs=0.003)


def test_a_saturated_sensor_bends_neither_the_efficiency_nor_the_spring():
    torque = np.clip(noisy(0.7 * COMMAND), -1.6, 1.6)
    clipped = np.flatnonzero(np.abs(COMMAND) > 2.2).tolist()
    efficiency = fit_efficiency(COMMAND, torque, time=TIME)
    assert_line(efficiency, 0.7)
    assert (efficiency.range, rows_of(efficiency, "clipping")) == (2, clipped)
    spring = fit_spring(noisy(0.7 * COMMAND / 90, 1e-5, 1), torque)
    assert (spring.stiffness, spring.backlash) == (pytest.approx(90, rel=0.002), 0)
    assert rows_of(spring, "clipping") == clipped


def test_a_spike_is_named_and_changes_nothing():
    torque, deflection = noisy(0.7 * COMMAND), noisy(0.7 * COMMAND / 90, 1e-5, 1)
    spring = fit_spring(deflection + (np.arange(len(TIME)) == 2000), torque)
    assert (spring.stiffness, rows_of(spring, "spike")) == (pytest.approx(90, rel=0.001), [2000])
    torque[580] = -60
    efficiency = fit_efficiency(COMMAND, torque, time=TIME)
    assert_line(efficiency, 0.7)
    assert rows_of(efficiency, "spike") == [580]


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("has_driver", [True, False])
def test_a_ramp_that_the_driver_clips_and_then_drops(is_timed, has_driver):
    command = np.linspace(0, 12, 3000)
    driver = np.where(command < 11.7, np.minimum(command, 7), 0)
    options = {"time": TIME[:3000]} if is_timed else {}
    options |= {"driver_torque": driver} if has_driver else {}
    fit = fit_efficiency(command, noisy(0.65 * driver, 0.02), **options)
    assert_line(fit, 0.65)
    assert 6.3 < fit.range <= 7
    assert set(np.flatnonzero(np.abs(command - 9.7) < 2.2)) <= set(rows_of(fit, "clipping"))


def test_holds_that_a_hot_driver_derates_are_left_out():
    derated = (ELAPSED > 0.64) & (ELAPSED < 0.8)
    driver = COMMAND * np.where(derated, 0.8, 1)
    fit = fit_efficiency(
        COMMAND, noisy(0.7 * driver), time=TIME, driver_torque=noisy(driver, seed=1)
    )
    assert_line(fit, 0.7)
    assert np.flatnonzero(fit.clipped).tolist() == [16, 17, 18, 19]


def test_ramps_both_ways_give_the_curve_and_the_friction():
    command = np.interp(TIME, [0, 9, 28, 37.5], [0, 3, -3, 0])
    torque, delivered = 0.0, []
    for driven in 0.8 * command - 0.01 * command**3:
        delivered.append(torque := np.clip(torque, driven - 0.06, driven + 0.06))
    fit = fit_efficiency(command, noisy(delivered), time=TIME)
    assert fit.coefficients == pytest.approx([0.8, 0, -0.01], abs=1e-3)
    assert (fit.friction, fit.warnings) == (pytest.approx(0.06, rel=0.02), ())


def test_a_sweep_is_too_fast_to_pass_for_ramps():
    command = np.sin(2 * np.pi * 2 * TIME)
    with pytest.raises(AnalysisError, match="slow ramps"):
        fit_efficiency(command, np.roll(command, 3), time=TIME)


def test_rests_in_which_another_motor_drives_the_sensor_are_left_out():
    ours = np.repeat([0, 1, 2, 3, 0, 0, 0, 0, -1, -2, -3, 0, 0, 0, 0], 150)
    theirs = np.repeat([0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, -1, -2, -3], 150)
    fit = fit_efficiency(ours, noisy(0.3 * (ours + theirs)), time=TIME[: len(ours)], tare=True)
    assert_line(fit, 0.3)
    assert np.flatnonzero(fit.unsettled).tolist() == [4, 8]


def test_rows_of_a_table_in_which_the_sensor_read_nothing_are_outliers():
    command = noisy(np.tile([2.0, 4, 6, 8, 10, 12], 30), 0.15)
    torque = noisy(0.4 * command, 0.01, 1)
    torque[[40, 41, 101]] = 0
    fit = fit_efficiency(command, torque)
    assert_line(fit, 0.4)
    assert rows_of(fit, "outlier") == [40, 41, 101]


def test_a_typing_error_in_a_table_of_weights_is_an_outlier():
    angle = np.array([0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0]) / 50
    torque = noisy(12 * angle, 0.002)
    torque[3] *= 10
    fit = fit_spring(angle, torque)
    assert (fit.stiffness, rows_of(fit, "outlier")) == (pytest.approx(12, rel=0.005), [3])


@pytest.mark.parametrize("drift", [0.1, -0.02])
def test_a_load_cells_drift_is_neither_friction_nor_hysteresis(drift):
    torque = noisy(0.7 * COMMAND + drift * ELAPSED)
    efficiency = fit_efficiency(COMMAND, torque, time=TIME, tare=True)
    assert_line(efficiency, 0.7, rel=5e-4)
    spring = fit_spring(0.7 * COMMAND / 90, torque)
    assert (spring.stiffness, spring.hysteresis) == (pytest.approx(90, rel=5e-4), 0)
    for fit in (efficiency, spring):
        assert fit.drift == pytest.approx(drift, rel=0.05)
        assert "drifts" in fit.warnings[0]


def test_a_motor_that_warms_is_no_curve():
    fit = fit_efficiency(COMMAND, noisy(0.95 * COMMAND * (1 - 0.12 * ELAPSED)), time=TIME)
    assert_line(fit, 0.95)
    assert fit.warming == pytest.approx(-0.12, rel=0.02)
    assert "from 0.95 to 0.836" in fit.warnings[0]


def test_a_curve_is_no_warming():
    fit = fit_efficiency(COMMAND, noisy(0.9 * COMMAND + 0.01 * COMMAND**2), time=TIME)
    assert (fit.coefficients, fit.warming) == (pytest.approx([0.9, 0.01], abs=3e-4), 0)


def test_the_offset_at_a_hold_of_zero_does_not_tilt_a_line():
    command = np.repeat(np.linspace(0, 0.5, 6), 30)
    fit = fit_efficiency(command, noisy(0.6 * command - 0.04, 5e-4), time=TIME[:180], degree=1)
    assert_line(fit, 0.6)
    assert fit.offset == pytest.approx(-0.04, rel=0.01)


@pytest.mark.parametrize(("ratio", "said"), [(10, "exceeds 1"), (0.1, "very low")])
def test_a_gear_ratio_on_the_wrong_side_is_pointed_out(ratio, said):
    fit = fit_efficiency(COMMAND, ratio * noisy(0.7 * COMMAND), time=TIME)
    assert fit.coefficients[0] == pytest.approx(0.7 * ratio, rel=0.001)
    assert said in fit.warnings[0]


def test_a_slow_torque_sensor_makes_no_hysteresis():
    deflection = 0.05 * np.sin(2 * np.pi * TIME / 9)
    fit = fit_spring(noisy(deflection, 1e-5), np.repeat(noisy(90 * deflection[::30]), 30))
    assert (fit.stiffness, fit.hysteresis) == (pytest.approx(90, rel=0.001), 0)
    assert "every 30 rows" in fit.warnings[0]


def test_a_deflection_that_wraps_in_a_staircase():
    angle = (0.03 * COMMAND + 0.02) % (2 * np.pi)
    assert fit_spring(angle, noisy(0.7 * COMMAND)).stiffness == pytest.approx(0.7 / 0.03, rel=0.001)


def test_a_wrap_of_an_unknown_size_that_falls_on_the_steps_is_named():
    with pytest.raises(AnalysisError, match="seems to wrap in rows 601 and 1351"):
        fit_efficiency(COMMAND, (noisy(0.7 * COMMAND) + 2.3) % 3.5, time=TIME)


def gearbox(amplitudes, play=0.03, stiffness=600, friction=2.0):
    """The output crosses the play once the torque exceeds the friction, which grows with load."""
    triangle = np.interp(np.arange(1600), [0, 400, 1200, 1600], [0, 1, -1, 0])
    torque = np.concatenate([size * triangle for size in amplitudes])
    place, wind, angle = -play / 2, 0.0, []
    for now in torque:
        place += np.clip(np.sign(now) * play / 2 - place, -1e-3, 1e-3) * (abs(now) > friction)
        drag = friction + 0.2 * abs(now)
        wind = np.clip(wind, (now - drag) / stiffness, (now + drag) / stiffness)
        angle.append(place + wind)
    return np.array(angle)[1600:], noisy(torque, 0.2)[1600:]


@pytest.mark.parametrize("amplitudes", [[25] * 4, [25, 3, 3, 3, 25, 25]])
def test_the_play_of_a_gearbox_with_friction_is_found(amplitudes):
    fit = fit_spring(*gearbox(amplitudes))
    assert fit.backlash == pytest.approx(0.03, rel=0.15)
    assert 600 / 1.2 < fit.stiffness < 600 / 0.8


def test_a_wide_loop_without_a_flat_stretch_has_no_play():
    deflection = np.interp(np.arange(4000), [0, 300, 1200, 3000, 3800], [0, 0, 0.02, -0.015, 0])
    slip = [0.0]
    for step in np.diff(deflection):
        slip.append(slip[-1] + (step - abs(step) * slip[-1]) / 0.003)
    torque = 300 * deflection + 2e5 * (deflection - 0.002) ** 3 + slip
    fit = fit_spring(deflection, noisy(torque))
    assert (fit.backlash, fit.hysteresis) == (0, pytest.approx(2, rel=0.15))
    low, high = fit.stiffness_interval
    assert low < np.polyfit(deflection, torque, 1)[0] < high


def test_a_spring_that_is_soft_in_the_middle_has_no_play():
    deflection = 0.2 * np.sin(2 * np.pi * TIME / 12.5)
    torque = 400 * deflection - 300 * np.clip(deflection, -0.04, 0.04)
    assert fit_spring(deflection, noisy(torque, 0.05)).backlash == 0


def test_hysteresis_that_moves_the_play_aside_does_not_hide_it():
    phase = 2 * np.pi * TIME / 12.5
    wound = 0.1 * np.sin(phase) + 0.004 * np.sign(np.cos(phase))
    fit = fit_spring(0.1 * np.sin(phase), noisy(50 * (wound - np.clip(wound, -0.005, 0.005))))
    assert (fit.stiffness, fit.backlash) == (
        pytest.approx(50, rel=0.01),
        pytest.approx(0.01, rel=0.1),
    )


def test_an_amplifier_that_saturates_before_the_noise():
    deflection = 0.1 * np.sin(2 * np.pi * TIME / 12.5)
    fit = fit_spring(noisy(deflection, 1e-5, 1), noisy(np.clip(90 * deflection, -7, 7), 0.01))
    assert (fit.stiffness, fit.hysteresis) == (pytest.approx(90, rel=0.001), 0)


def test_one_short_load_between_long_rests_is_no_outlier():
    deflection = np.interp(TIME, [20, 20.4, 20.8], [0, 0.1, 0])
    fit = fit_spring(noisy(deflection, 1e-5, 1), noisy(90 * deflection, 0.01))
    assert (fit.stiffness_interval, fit.flaws) == (pytest.approx((90, 90), rel=0.003), ())


def test_a_sensor_that_is_zeroed_again_in_the_middle():
    fit = fit_efficiency(COMMAND, noisy(0.7 * COMMAND + 0.2 * (TIME >= 19.5)), time=TIME)
    assert_line(fit, 0.7)
    assert "zero jumps by 0.2" in fit.warnings[0]


def test_a_dead_zone_is_no_clipping():
    fit = fit_efficiency(COMMAND, noisy(COMMAND - np.clip(COMMAND, -0.3, 0.3)), time=TIME)
    assert (fit.range, fit.clipped.any()) == (3, False)


def test_rests_between_the_holds_do_not_turn_a_lag_into_gear_friction():
    command = np.repeat(np.ravel([[0, level] for level in [1, 2, 3, 4, -1, -2, -3, -4]]), 200)
    torque = np.convolve(0.7 * command, np.exp(-np.arange(400) / 30) * -np.expm1(-1 / 30))
    fit = fit_efficiency(command, noisy(torque[: len(command)]), time=TIME[: len(command)])
    assert fit.coefficients[0] == pytest.approx(0.7, rel=0.02)
