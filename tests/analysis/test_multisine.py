"""Periodic excitation: the waveform, period averaging, and noise beside distortion."""

import numpy as np
import pytest
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.errors import InputError
from seadaq.model.multisine import design_multisine

RESONATOR = signal.bilinear([1], [1 / 140**2, 0.1 / 140, 1], 1000)
PERIODS = 17


@pytest.fixture(scope="module")
def waveform():
    return design_multisine((1, 100), 2, 1000)


@pytest.fixture(scope="module")
def command(waveform):
    return np.tile(waveform, PERIODS)


def error_of(frf):
    return np.abs(frf.response - signal.freqz(*RESONATOR, frf.frequency, fs=1000)[1])


def noise(size, level):
    return np.random.default_rng(0).normal(0, level, size)


@pytest.mark.parametrize(("lines", "count"), [("odd", 75), ("all", 199)])
def test_the_waveform_has_equal_lines_in_its_band_and_a_low_crest_factor(lines, count):
    waveform = design_multisine((1, 100), 2, 1000, lines=lines)
    amplitude = np.abs(np.fft.rfft(waveform))
    excited = np.flatnonzero(amplitude > 1e-9 * amplitude.max())
    assert len(excited) == count
    assert 2 <= excited[0] < excited[-1] <= 200
    assert (excited % 2).all() == (lines == "odd")
    assert amplitude[excited] == pytest.approx(amplitude.max())
    assert np.abs(waveform).max() == pytest.approx(1)
    # Random phases give about 3, Schroeder's 1.7 at best, and a single sine 1.41.
    assert 1 / waveform.std() < 1.7


@pytest.mark.parametrize(
    ("band", "period", "message"),
    [((10.1, 10.4), 2, "no odd line"), ((1, 100), 0.002, "2 samples"), ((1, 9), 1e4, "2000000")],
)
def test_an_impossible_waveform_is_refused(band, period, message):
    with pytest.raises(InputError, match=message):
        design_multisine(band, period, 1000)


def test_the_period_is_found_and_its_transient_and_drift_are_left_out(command):
    output = signal.lfilter(*RESONATOR, command) + np.linspace(0, 5, len(command))
    frf = estimate_frf(command[:-700], output[:-700], rate=1000)
    assert (frf.method, len(frf.frequency)) == ("periodic", 75)
    assert "repeats every 2 s" in frf.warnings[0]
    assert error_of(frf).max() < 1e-5


def test_noise_is_not_taken_for_distortion(command):
    output = signal.lfilter(*RESONATOR, command) + noise(len(command), 0.2)
    frf = estimate_frf(command, output, rate=1000, period=2)
    assert frf.warnings == ()
    expected = 0.2 * 2 / np.sqrt(2000 * (PERIODS - 1))
    assert np.sqrt(np.mean(frf.distortion.noise**2)) == pytest.approx(expected, rel=0.05)
    assert np.sqrt(np.mean((error_of(frf) / frf.std) ** 2)) == pytest.approx(1, abs=0.15)
    assert frf.distortion.odd_ratio < 0.6 * frf.distortion.noise_ratio
    assert frf.distortion.even_ratio < 0.6 * frf.distortion.noise_ratio


@pytest.mark.parametrize(("power", "kind", "other"), [(2, "even", "odd"), (3, "odd", "even")])
def test_distortion_is_separated_from_noise_and_by_its_kind(waveform, command, power, kind, other):
    output = command + 0.3 * command**power + noise(len(command), 0.002)
    frf = estimate_frf(command, output, rate=1000, period=2)
    distortion, spectrum = frf.distortion, np.abs(np.fft.rfft(waveform + 0.3 * waveform**power))
    level = {
        name: np.sqrt(np.mean(spectrum[np.rint(2 * distortion.frequency[lines]).astype(int)] ** 2))
        for name in (kind, "excited")
        for lines in [distortion.kind == name]
    }
    found = getattr(distortion, f"{kind}_ratio")
    assert found == pytest.approx(level[kind] / level["excited"], rel=0.02)
    assert getattr(distortion, f"{other}_ratio") < distortion.noise_ratio < found / 20
    assert "nonlinear distortion" in frf.warnings[0]


def test_a_period_with_a_gap_is_left_out(command):
    time = np.arange(len(command)) / 1000
    kept = (time < 9) | (time > 9.3)
    output = signal.lfilter(*RESONATOR, command)
    frf = estimate_frf(command[kept], output[kept], time=time[kept], period=2)
    assert error_of(frf).max() < 1e-5


def test_a_period_need_not_be_a_whole_number_of_samples():
    phase = 2 * np.pi * np.arange(10_000) / 1000 / 0.3333
    command = sum(np.sin(k * phase + k**2) for k in range(1, 12))
    frf = estimate_frf(command, signal.lfilter(*RESONATOR, command), rate=1000, period=0.3333)
    assert frf.frequency == pytest.approx(np.arange(1, 12) / 0.3333)
    assert (error_of(frf) / np.abs(frf.response)).max() < 0.002
