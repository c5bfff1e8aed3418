"""Harmonics, friction, coarse encoders and gaps make no confident line and no false mode."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.analysis.frf.result import Frf
from tests.analysis.frf.random_logs import (
    RADIUS,
    RATE,
    Log,
    chirp,
    held,
    mode,
    multisine,
    response_of,
    swing_of,
    with_gaps,
)

MODE = held([1], mode(6, 0.04))


def noise(size, level):
    return np.random.default_rng(0).normal(0, level, size)


def through_mode(command, level=1e-3):
    output = signal.lfilter(*MODE, command) + noise(len(command), level)
    return Log({"input": command, "output": output}, response_of(MODE))


def relative_error(frf, truth):
    return np.abs(frf.response / truth(frf.frequency) - 1)


@pytest.mark.parametrize(
    ("command", "largest_error"),
    # The periodic method does not average over lines, so more of a harmonic is left on each.
    [(chirp(), 0.01), (chirp(start=50, end=0.5), 0.02), (np.tile(chirp(), 3), 0.3)],
    ids=["rising", "falling", "repeated"],
)
def test_a_chirps_harmonics_are_removed(command, largest_error):
    # At 12 and 18 Hz, the resonance's harmonics are larger than the linear response.
    swing = signal.lfilter(*MODE, command)
    output = swing + 0.02 * swing**2 + 0.001 * swing**3 + noise(len(command), 1e-4)
    frf = estimate_frf(command, output, rate=RATE, band=(1, 40))
    assert frf.resonance_hz == pytest.approx(6, rel=0.03)
    assert frf.antiresonance_hz is None
    above = frf.within((11, 22))
    error = relative_error(above, response_of(MODE))
    assert error.max() < largest_error
    assert np.mean(error * np.abs(above.response) < RADIUS * above.std) > 0.9
    assert frf.harmonics_removed > 0.01


@pytest.mark.parametrize("second", [20, 20.15, 20.4])
def test_the_ringing_of_a_linear_system_is_not_taken_for_harmonics(second):
    # Two close modes beat, and in a falling chirp they ring where harmonics would be.
    system = held([1], np.polymul(mode(20, 0.002), mode(second, 0.002)))
    command = chirp(start=50, end=0.5)
    frf = estimate_frf(command, signal.lfilter(*system, command), rate=RATE, band=(1, 40))
    assert frf.warnings == ()
    assert relative_error(frf, response_of(system)).max() < 0.001


def test_a_third_harmonic_on_an_excited_line_is_no_antiresonance():
    command, system = multisine(np.random.default_rng(3), 1), held([1], mode(5, 0.01))
    bins = np.fft.rfftfreq(len(command), 1 / RATE)
    swing = np.fft.irfft(np.fft.rfft(command) * response_of(system)(bins))
    output = np.tile(swing - 0.004 * swing**3 / swing.var(), 4) + noise(4 * len(swing), 1e-4)
    frf = estimate_frf(np.tile(command, 4), output, rate=RATE)
    assert (frf.resonance_hz, frf.antiresonance_hz) == (5, None)
    # Bussgang's theorem gives the cubic's linear gain.
    error = np.abs(frf.response - (1 - 3 * 0.004) * response_of(system)(frf.frequency))
    worst = np.argmax(error / np.abs(frf.response))
    assert frf.frequency[worst] == pytest.approx(15, abs=0.5)
    assert 0.1 * np.abs(frf.response[worst]) < error[worst] < 2 * frf.std[worst]


@pytest.mark.parametrize(("damping", "friction"), [(0.35, 0), (0.2, 0.08), (0.05, 0.15)])
def test_a_step_shows_a_damped_peak_and_no_mode_among_its_harmonics(damping, friction):
    command = np.repeat([0.0, 1, 0], [25, 700, 700])
    output = swing_of(command[:, None], 2.5, damping, friction, 0)[:, 0]
    frf = estimate_frf(command, output + noise(len(command), 1e-4), rate=RATE)
    # The derivative of a step's response is the impulse response. Friction lowers its peak.
    rise, fall = np.diff(output[24:]).reshape(2, -1)
    peak = np.argmax(np.abs(np.fft.rfft(rise - fall, 100 * RATE))) / 100
    assert 1.9 < peak < 2.5
    assert frf.resonance_hz == pytest.approx(peak, abs=0.2)
    assert frf.antiresonance_hz is None


def exact(numerator, denominator):
    frequency = np.linspace(0.5, 60, 500)
    response = signal.freqs(numerator, denominator, 2 * np.pi * frequency)[1]
    return Frf(frequency, response, 0.003 * np.abs(response), np.ones(500), "local")


def test_a_hump_or_a_valley_without_its_turn_of_phase_is_no_mode():
    overdamped_speed = exact([1, 0], mode(8, 1.5))
    assert overdamped_speed.resonance_hz is None
    two_modes = exact([1], np.polymul(mode(8, 0.02), mode(25, 0.05)))
    assert two_modes.resonance_hz == pytest.approx(8, abs=0.1)
    assert two_modes.antiresonance_hz is None


@pytest.mark.parametrize("damping", [0.02, -0.02])
def test_a_notch_is_found_whether_or_not_its_zeros_are_stable(damping):
    frf = exact(mode(15, damping), np.polymul(mode(8, 0.02), mode(25, 0.05)))
    assert frf.antiresonance_hz == pytest.approx(15, abs=0.1)


def test_a_notch_is_found_though_its_bottom_is_lost_in_noise():
    frf = exact(mode(15, 0.005), np.polymul([1, 0, 0], mode(18, 0.02)))
    frf = replace(frf, std=np.full(500, 0.3 * abs(frf.at(14.0))))
    assert frf.antiresonance_hz == pytest.approx(15, abs=0.2)


def test_the_weak_harmonics_of_a_repeated_move_are_lines():
    # An axis in closed loop follows a triangle, whose odd harmonics fall with their square.
    plant = top, bottom = held([1], [2, 5, 0])
    controller = np.array([5000 + 150 * RATE, -150 * RATE])
    reference = signal.sawtooth(2 * np.pi * np.arange(20 * RATE) / (4 * RATE), 0.5)
    loop = np.append(bottom, 0) + np.convolve(top, controller)
    force = signal.lfilter(5000 * bottom, loop, reference)
    position = signal.lfilter(*plant, force) + noise(len(force), 1e-7)
    frf = estimate_frf(force, position, reference=reference, rate=RATE, period=4, band=(0.1, 10))
    assert frf.frequency == pytest.approx(np.arange(0.25, 10, 0.5))
    assert relative_error(frf, response_of(plant)).max() < 0.001
    assert not any("distortion" in warning for warning in frf.warnings)


def test_distortion_in_a_measured_input_is_no_excitation():
    command = multisine(np.random.default_rng(0), 4)
    measured = command + 0.003 * command**3 + noise(len(command), 1e-4)
    frf = estimate_frf(measured, signal.lfilter(*MODE, command), rate=RATE)
    assert frf.frequency[-1] == 45


def test_the_harmonics_of_a_measured_sine_are_no_excitation():
    phase = 2 * np.pi * np.arange(10 * RATE) / RATE
    measured = np.sin(phase) + 0.1 * np.sign(np.sin(phase + 0.01)) + noise(len(phase), 1e-3)
    frf = estimate_frf(measured, np.cos(phase) + 0.1 * np.sin(3 * phase), rate=RATE, period=1)
    assert list(frf.frequency) == [1]
    assert frf.distortion.odd_ratio == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize("offset", [0.5, 0.99], ids=["resting", "toggling"])
def test_motion_below_one_count_makes_no_confident_line(offset):
    log = through_mode(chirp(), level=0)
    log.signals["output"] = 0.2 * np.floor(log.signals["output"] / 0.2 + offset)
    frf = log.estimate()
    # From 30 Hz the amplitude is a fifth of a count or less.
    hidden = frf.within((30, 40))
    assert (np.abs(hidden.response) < 3 * hidden.std).all()
    assert log.scores(hidden).max() < 2
    assert (frf.resonance_hz, frf.antiresonance_hz) == (pytest.approx(6, abs=0.06), None)


@pytest.mark.parametrize("system", [([0, 0, 2], [1]), ([0, 0.5], [1, -0.5])])
def test_an_exact_output_that_rests_is_not_taken_for_a_coarse_encoder(system):
    command = np.repeat([0.0, 1, 0], [100, 7, 900])
    frf = estimate_frf(command, signal.lfilter(*system, command), rate=RATE, band=(1, 30))
    assert np.max(frf.std / np.abs(frf.response)) < 1e-4


def test_a_resonance_is_restored_from_between_its_clipped_peaks():
    log = through_mode(chirp(60))
    log = with_gaps(log, np.abs(log.signals["output"]) > 7)
    frf = log.estimate()
    assert len(log.gaps) > 12
    assert relative_error(frf.within((1, 15)), log.truth).max() < 0.005
    assert log.scores(frf).max() < 3


@pytest.mark.parametrize("splices", [1, 5, 25])
def test_splices_are_fitted_or_widen_the_std(splices):
    log = through_mode(np.random.default_rng(1).normal(size=6000))
    rows = np.arange(6000)
    kept = rows[rows % (6000 // (splices + 1) + 1) >= 30]
    cut = Log({name: values[kept] for name, values in log.signals.items()}, log.truth)
    log = with_gaps(cut, np.append(np.diff(kept) > 1, False))
    frf = log.estimate()
    assert len(log.gaps) == splices
    assert np.mean(log.scores(frf) < RADIUS) > 0.9
    assert frf.resonance_hz == pytest.approx(6, rel=0.05)
    assert np.median(relative_error(frf, log.truth)) < (0.002 if splices <= 5 else 0.1)
