"""The estimators against exactly sampled systems."""

import numpy as np
import pytest
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.errors import AnalysisError, InputError
from tests.support.sampled_plant import (
    PAPER,
    chirp_case,
    deflection_response,
    log_chirp,
    random_plant,
)

RESONANCE = 22.158927
TIME = np.arange(20_000) / 1000
RESONATOR = signal.bilinear([1], [1 / 140**2, 0.04 / 140, 1], 1000)


@pytest.fixture(scope="module")
def case():
    return chirp_case()


def errors(frf, plant=PAPER):
    """The lines from 1 to 60 Hz, and |estimate / truth - 1| on them."""
    frf = frf.within((1, 60))
    truth = deflection_response(plant, 1000, frf.frequency, delay_ticks=1)
    return frf, np.abs(frf.response / truth - 1)


def filter_error(frf, system=RESONATOR):
    return np.abs(frf.response / signal.freqz(*system, frf.frequency, fs=1000)[1] - 1)


def test_a_chirp_needs_no_tuning():
    medians = []
    for encoder_offsets in range(5):
        frf, error = errors(estimate_frf(*chirp_case(seed=encoder_offsets), rate=1000))
        assert (frf.method, frf.warnings) == ("local", ())
        assert error[np.argmin(np.abs(frf.frequency - RESONANCE))] <= 0.0005
        assert frf.resonance_hz == pytest.approx(RESONANCE, abs=0.05)
        medians.append(np.median(error))
    assert np.mean(medians) <= 0.0008


@pytest.mark.long
def test_the_standard_deviation_is_the_size_of_the_error():
    scores = []
    for seed in range(12):
        plant = random_plant(seed)
        frf, error = errors(estimate_frf(*chirp_case(plant, seed, noise=0.5), rate=1000), plant)
        scores.append(error * np.abs(frf.response) / frf.std)
    scores = np.concatenate(scores)
    # The size of a complex normal error has a median of 0.83 of its rms.
    assert 0.5 < np.median(scores) < 1.2
    assert np.mean(scores < 2) > 0.9


def test_welch_is_scipys_h1_with_its_coherence(case):
    frf = estimate_frf(*case, rate=1000, method="Welch")
    options = {"fs": 1000, "nperseg": 2048}
    frequency, cross = signal.csd(*case, **options)
    lines = np.searchsorted(frequency, frf.frequency - 1e-6)
    assert frf.response == pytest.approx((cross / signal.welch(case[0], **options)[1])[lines])
    assert frf.coherence == pytest.approx(signal.coherence(*case, **options)[1][lines])


def test_two_close_modes_under_noise_excitation_stay_apart():
    modes = [[1 / speed**2, 0.01 / speed, 1] for speed in (2 * np.pi * 30, 2 * np.pi * 32)]
    system = signal.bilinear([1], np.polymul(*modes), 1000)
    random = np.random.default_rng(0)
    command = random.normal(size=40_000)
    output = signal.lfilter(*system, command) + random.normal(0, 0.05, 40_000)
    # The record starts and ends in mid-swing.
    frf = estimate_frf(command[9000:], output[9000:], rate=1000, band=(25, 37))
    assert filter_error(frf, system).max() < 0.01


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_and_offsets_cost_no_accuracy(case, scale):
    frf = estimate_frf(scale * (case[0] + 0.3), scale * (case[1] - 40), time=TIME + 3600)
    assert np.median(errors(frf)[1]) <= 0.0008


def test_a_brief_disturbance_does_not_spoil_the_rest(case):
    knock = 0.002 * np.exp(-(((TIME - 19) / 0.05) ** 2))
    frf, error = errors(estimate_frf(case[0], case[1] + knock, rate=1000))
    assert error[frf.frequency < 10].max() < 0.005


def test_a_long_record_gets_a_bounded_number_of_lines():
    command = log_chirp(duration=600.001)
    noise = np.random.default_rng(0).normal(0, 1e-4, len(command))
    frf = estimate_frf(command, signal.lfilter(*RESONATOR, command) + noise, rate=1000)
    assert len(frf.frequency) <= 4096
    assert filter_error(frf.within((1, 60))).max() < 0.002


@pytest.mark.parametrize("method", ["local", "welch"])
def test_a_reference_takes_the_bias_out_of_a_closed_loop(method):
    # y = plant u + disturbance, and u = injected - 0.8 y.
    plant = numerator, denominator = [0, 0.1], [1, -0.9]
    loop = np.polyadd(denominator, 0.8 * np.array(numerator))
    injected, disturbance = np.random.default_rng(0).normal(size=(2, 60_000))
    command = signal.lfilter(denominator, loop, injected - 0.8 * disturbance)
    output = (injected - command) / 0.8
    options = {"rate": 1000, "band": (1, 30), "method": method}
    direct = estimate_frf(command, output, **options)
    frf = estimate_frf(command, output, reference=injected, **options)
    bias = [
        abs(np.mean(f.response / signal.freqz(*plant, f.frequency, fs=1000)[1]) - 1)
        for f in (direct, frf)
    ]
    assert bias[0] > 0.5
    assert bias[1] < 0.1
    error = filter_error(frf, plant) * np.abs(frf.response)
    assert 0.4 < np.sqrt(np.mean((error / frf.std) ** 2)) < 2


def test_lost_samples_are_put_back_at_their_ticks(case):
    kept = np.delete(np.arange(20_000), [3000, 9000, 9001, 14_000])
    frf, error = errors(estimate_frf(case[0][kept], case[1][kept], time=TIME[kept]))
    assert np.median(error) < 0.001
    assert frf.warnings == ("4 missing samples in short gaps were interpolated",)


def test_an_empty_cell_is_a_lost_sample(case):
    output = case[1].copy()
    output[[0, 14_000]] = np.nan, np.inf
    frf, error = errors(estimate_frf(case[0], output, rate=1000))
    assert np.median(error) < 0.001
    assert "no value in rows 1 and 14001" in frf.warnings[0]


def test_a_gap_is_reported_and_not_spliced(case):
    kept = (TIME < 11) | (TIME > 11.2)
    frf, error = errors(estimate_frf(case[0][kept], case[1][kept], time=TIME[kept]))
    assert np.median(error) < 0.002
    assert error[np.argmin(np.abs(frf.frequency - RESONANCE))] < 0.001
    assert "1 gap in the record, the longest of 0.202 s at 11 s" in frf.warnings[0]


def test_uneven_timestamps_are_used_and_reported():
    command = log_chirp(20_000, band=(0.5, 50))
    system = signal.bilinear([1], [1 / 140**2, 0.04 / 140, 1], 20_000)
    random = np.random.default_rng(0)
    output = signal.lfilter(*system, command) + random.normal(0, 1e-5, len(command))
    rows = np.cumsum(random.integers(10, 31, 19_000))
    frf = estimate_frf(command[rows], output[rows], time=rows / 20_000, band=(1, 35))
    truth = signal.freqz(*system, frf.frequency, fs=20_000)[1]
    assert np.abs(frf.response / truth - 1).max() < 0.002
    assert "timestamps are uneven (steps of 0.5 to 1.5 ms)" in frf.warnings[0]


@pytest.mark.parametrize("rate", [800, 400])
def test_a_clock_of_whole_milliseconds_is_not_taken_for_lost_samples(rate):
    time = np.floor(np.arange(20 * rate) * 1000 / rate) / 1000
    frf = estimate_frf(*chirp_case(rate=rate), time=time).within((1, 40))
    truth = deflection_response(PAPER, rate, frf.frequency, delay_ticks=1)
    assert np.median(np.abs(frf.response / truth - 1)) < 0.002
    assert f"a constant rate of {rate} Hz" in frf.warnings[0]


@pytest.mark.parametrize("every", [5, 100])
def test_samples_lost_at_regular_intervals_are_not_taken_for_a_coarse_clock(case, every):
    kept = np.arange(20_000) % every != 2
    frf, error = errors(estimate_frf(case[0][kept], case[1][kept], time=TIME[kept]))
    assert np.median(error) < 0.002
    assert "missing samples" in frf.warnings[0]


def test_milliseconds_read_as_seconds_are_pointed_out(case):
    assert "--time NAME:ms" in estimate_frf(*case, time=1000 * TIME).warnings[0]


def test_a_long_pause_leaves_the_longest_segment(case):
    kept = (TIME < 0.1) | (TIME > 0.4)
    time = np.where(TIME < 0.1, TIME, TIME + 1e6)[kept]
    frf, error = errors(estimate_frf(case[0][kept], case[1][kept], time=time))
    assert np.median(error) < 0.001
    assert "mostly gaps" in frf.warnings[0]


def test_an_unrelated_output_gets_a_warning_and_no_resonance(case):
    frf = estimate_frf(case[0], np.random.default_rng(1).normal(size=20_000), rate=1000)
    assert "lost in noise" in frf.warnings[0]
    assert frf.resonance_hz is None


def test_a_band_below_the_resonance_has_none(case):
    assert estimate_frf(*case, rate=1000, band=(1, 12)).resonance_hz is None


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"input": np.full(20_000, 0.2)}, AnalysisError, "input is constant at 0.2"),
        ({"output": np.zeros(20_000)}, AnalysisError, "output is constant"),
        ({"output": np.full(20_000, np.nan)}, AnalysisError, "only NaN"),
        ({"input": TIME[:30], "output": TIME[:30]}, AnalysisError, "too short: 30 usable"),
        ({"input": [], "output": []}, AnalysisError, "too short"),
        ({"band": (0.1, 0.3)}, AnalysisError, "too short"),
        ({"band": (300, 400)}, AnalysisError, "none in the band"),
        ({"method": "periodic"}, AnalysisError, "does not repeat"),
        ({"period": 2}, AnalysisError, "does not repeat every 2 s"),
        ({"period": 15}, AnalysisError, "too short: it has 1 whole"),
        ({"output": TIME[:100]}, InputError, "differ in length"),
        ({"output": np.ones((20_000, 2))}, InputError, "one column"),
        ({"output": ["a"]}, InputError, "not a list of numbers"),
        ({"rate": None}, InputError, "--time COLUMN or --rate HZ"),
        ({"rate": 0}, InputError, "above 0 Hz"),
        ({"time": 0 * TIME}, InputError, "clock is too coarse"),
        ({"band": (20, 10)}, InputError, "should rise"),
        ({"band": (600, 700)}, InputError, "reach only 500 Hz"),
        ({"period": 0}, InputError, "--period in seconds"),
        ({"method": "best"}, InputError, "local, welch, periodic"),
    ],
)
def test_invalid_input_is_refused_with_its_cause(case, change, error, message):
    with pytest.raises(error, match=message):
        estimate_frf(**{"input": case[0], "output": case[1], "rate": 1000} | change)
