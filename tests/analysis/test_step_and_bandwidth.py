import numpy as np
import pytest

from seadaq.analysis.frf.bandwidth import torque_bandwidth
from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.analysis.step.metrics import step_metrics
from seadaq.errors import AnalysisError
from seadaq.files.importers.table import load_table

TIME = np.arange(-200, 2000) / 1000
STEP = 1.0 * (TIME >= 0)
HERTZ = np.geomspace(0.1, 200, 500)


def second_order(damping, omega=40):
    ringing = omega * np.sqrt(1 - damping**2)
    swing = np.cos(ringing * TIME) + damping * omega / ringing * np.sin(ringing * TIME)
    return STEP * (1 - np.exp(-damping * omega * TIME) * swing)


@pytest.mark.parametrize("size", [2.0, -0.5])
def test_a_first_order_step_has_the_textbook_times(size):
    step = step_metrics(TIME, size * STEP, 3 + 0.9 * size * STEP * -np.expm1(-TIME / 0.05))
    expected = (0.05 * np.log(9), 0.05 * np.log(2), 0.05 * np.log(50), 0.9)
    assert (step.rise_time, step.delay, step.settling_time, step.gain) == pytest.approx(
        expected, rel=1e-3
    )
    assert (step.overshoot, step.warnings) == (0, ())


def test_overshoot_is_measured_through_noise_and_noise_is_not_taken_for_overshoot():
    noise = np.random.default_rng(0).normal(0, 0.02, len(TIME))
    overshoot = step_metrics(TIME, STEP, second_order(0.4) + noise).overshoot
    assert overshoot == pytest.approx(np.exp(-np.pi * 0.4 / np.sqrt(1 - 0.4**2)), abs=0.02)
    assert step_metrics(TIME, STEP, second_order(0.999) + noise).overshoot == 0


@pytest.mark.parametrize("response", [second_order(0.01), STEP * -np.expm1(-TIME / 2)])
def test_a_response_that_still_rings_or_creeps_has_no_settling_time(response):
    step = step_metrics(TIME, STEP, response)
    assert np.isnan(step.settling_time)
    assert "has not settled" in step.warnings[-1]


@pytest.mark.parametrize(
    ("command", "response", "named"),
    [
        (STEP, -second_order(0.5), "opposite sign"),
        (0 * STEP, second_order(0.5), "constant"),
        (np.sin(TIME), np.sin(TIME), "no step"),
        (STEP, 0 * STEP, "does not follow"),
        (1.0 * (TIME > 1.995), STEP, "too short"),
    ],
)
def test_data_with_no_step_response_is_refused_with_its_cause(command, response, named):
    with pytest.raises(AnalysisError, match=named):
        step_metrics(TIME, command, response)


def test_the_bandwidth_of_a_resonant_low_pass():
    ratio, damping = 1j * HERTZ / 20, 0.3
    found = torque_bandwidth(HERTZ, 0.8 / (ratio**2 + 2 * damping * ratio + 1), 0.004 + 0 * HERTZ)
    inner = 1 - 2 * damping**2
    assert found.bandwidth_hz == pytest.approx(
        20 * (inner + (inner**2 + 1) ** 0.5) ** 0.5, rel=1e-3
    )
    assert found.bandwidth_interval[0] < found.bandwidth_hz < found.bandwidth_interval[1]
    assert (found.phase_bandwidth_hz, found.gain) == pytest.approx((20, 0.8), rel=1e-3)
    peak = -20 * np.log10(2 * damping * np.sqrt(1 - damping**2))
    assert found.peak_db == pytest.approx(peak, abs=0.1)


def test_a_bandwidth_beyond_the_sweep_is_not_a_number():
    found = torque_bandwidth(HERTZ, 1 / (1 + 1j * HERTZ / 1000))
    assert np.isnan(found.bandwidth_hz)
    assert f"above {HERTZ[-1]:.3g} Hz" in found.warnings[0]
    with pytest.raises(AnalysisError, match="opposite sign"):
        torque_bandwidth(HERTZ, -1 / (1 + 1j * HERTZ / 10))


def test_the_start_of_the_sweep_is_not_given_as_a_bandwidth():
    # Backlash can take more than 3 dB from a small torque at every frequency.
    hertz = np.arange(1, 100) / 2
    found = torque_bandwidth(hertz, 0.69 / (1 + 1j * hertz / 20), gain=1)
    assert np.isnan([found.bandwidth_hz, *found.bandwidth_interval]).all()
    assert found.outside == "below 0.5 Hz"
    assert found.warnings == ("the bandwidth lies below 0.5 Hz, outside the sweep",)
    assert np.isnan(torque_bandwidth(hertz, np.full(len(hertz), -0.1 - 1j)).phase_bandwidth_hz)


def test_a_response_that_starts_3_db_low_still_has_its_peak():
    hertz, damping = np.arange(1, 1000) / 20, 0.1
    response = 0.5 / (1 - (hertz / 20) ** 2 + 2j * damping * hertz / 20)
    found = torque_bandwidth(hertz, response, gain=1)
    highest = 0.5 / (2 * damping * np.sqrt(1 - damping**2))
    assert found.outside == "below 0.05 Hz"
    assert found.peak_db == pytest.approx(20 * np.log10(highest), abs=0.01)


def test_one_bad_line_at_the_bottom_does_not_set_the_static_gain():
    hertz = np.arange(1, 200) / 4
    response, std = 1 / (1 + 1j * hertz / 5), np.full(len(hertz), 0.01)
    response[1], std[1] = 0.37, 0.25
    assert torque_bandwidth(hertz, response, std).bandwidth_hz == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize("method", ["local", "welch"])
def test_the_bandwidth_of_a_real_actuator(public_data, method):
    table = load_table(next((public_data / "sea-chirp").glob("bw_*")))
    time, request, torque = map(table.column, ["time", "torque_in", "torque_ati"])
    frf = estimate_frf(request, torque, time=time, method=method)
    found = torque_bandwidth(frf.frequency, frf.response, frf.std)
    # The reference is -0.05 dB at 2 Hz and -3.09 dB at 5 Hz, and -87° at 10 Hz.
    # That table holds to 1.5 dB, and falls by 3.6 dB in the octave from 5 Hz.
    assert abs(np.log2(found.bandwidth_hz / 5)) < 1.5 / 3.6
    # Its 3 dB are below a gain of 1, since it gives no static gain.
    low, high = torque_bandwidth(frf.frequency, frf.response, frf.std, gain=1).bandwidth_interval
    assert 2 < low < 5 < high < 10
    assert found.phase_bandwidth_hz == pytest.approx(10.5, abs=1.5)


@pytest.mark.parametrize("start", [0.02, 0.15, 0.3])
def test_the_static_gain_of_a_sweep_that_starts_near_the_corner(start):
    hertz = np.linspace(start, 5, 300)
    found = torque_bandwidth(hertz, 0.8 / (1 + 1j * hertz), 0.001 + 0 * hertz)
    assert (found.gain, found.bandwidth_hz) == pytest.approx((0.8, 1), rel=0.02)
