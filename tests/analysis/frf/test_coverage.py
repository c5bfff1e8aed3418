"""`std` against the truth, over random plants. `benchmarks.frf_accuracy` uses many more."""

import numpy as np
import pytest

from tests.analysis.frf import random_logs as logs


def scores_of(make, kind, count, method=None):
    cases = (make(kind, seed) for seed in range(count))
    return [case.scores(case.estimate(method)) for case in cases]


def coverage(scores):
    return np.mean([np.mean(each < logs.RADIUS) for each in scores])


@pytest.mark.parametrize(
    ("make", "kind", "count"),
    [
        (logs.linear_log, "multisine", 20),
        (logs.closed_loop_log, "multisine", 20),
        (logs.nonlinear_log, "multisine", 6),
        (logs.coarse_encoder_log, "multisine", 20),
        (logs.clipped_log, "multisine", 6),
    ],
)
def test_the_periodic_std_covers_the_truth_and_is_no_wider(make, kind, count):
    assert 0.935 < coverage(scores_of(make, kind, count)) < 0.985


# The errors of a local fit are alike on neighbouring lines, so one log is only a few trials.
@pytest.mark.parametrize(
    ("make", "kind", "count"),
    [
        (logs.linear_log, "chirp", 10),
        (logs.linear_log, "noise", 8),
        (logs.linear_log, "pulse", 30),
        (logs.linear_log, "short chirp", 60),
        (logs.closed_loop_log, "noise", 4),
        (logs.coarse_encoder_log, "chirp", 6),
        (logs.coarse_encoder_log, "pulse", 30),
        (logs.nonlinear_log, "falling chirp", 6),
        (logs.dropout_log, "chirp", 5),
        (logs.spliced_log, "noise", 4),
    ],
)
def test_the_local_std_covers_the_truth_and_is_not_much_wider(make, kind, count):
    scores = scores_of(make, kind, count)
    assert coverage(scores) > 0.9
    # The size of a complex normal error has a median of 0.83 of its rms.
    assert 0.45 < np.median(np.concatenate(scores)) < 1


def test_welchs_std_includes_its_leakage():
    scores = scores_of(logs.linear_log, "chirp", 4, "welch")
    assert coverage(scores) > 0.95
    assert np.median(np.concatenate(scores)) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("tones", [3, 150])
def test_two_periods_are_enough_for_an_honest_std(tones):
    covered = []
    for seed in range(600 // tones):
        random = np.random.default_rng(seed)
        phase = 2 * np.pi * np.arange(8 * logs.RATE) / (4 * logs.RATE)
        command = sum(np.sin(k * phase + random.uniform(0, 7)) for k in range(5, 5 + tones))
        signals = {"input": command, "output": 2 * command + random.normal(size=len(command))}
        frf = logs.Log(signals, truth=None, period=4).estimate()
        covered += list(np.abs(frf.response - 2) < logs.RADIUS * frf.std)
    assert 0.92 < np.mean(covered) < 0.985
