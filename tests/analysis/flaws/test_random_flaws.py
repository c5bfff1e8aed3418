"""One to three random flaws of random size, in clean logs whose answers are known."""

import contextlib

import numpy as np
import pytest
from scipy.stats import binom

from seadaq.errors import SeadaqError
from tests.analysis.flaws.random_flaws import ANALYSES, try_log

QUICK = {"spring": 40, "efficiency": 60, "step": 100, "decay": 100, "frf": 20, "identify": 4}
CASES = [
    *(pytest.param(name, range(count), id=name) for name, count in QUICK.items()),
    *(
        pytest.param(
            name, range(1000, 1000 + 5 * count), id=f"{name}, more", marks=pytest.mark.long
        )
        for name, count in QUICK.items()
    ),
]


def assert_95_in_100(scores):
    """Honest 95% intervals would have fewer hits than this in only one trial of 20."""
    assert np.sum(scores) >= binom.ppf(0.05, len(scores), 0.95)


@pytest.mark.parametrize(("analysis", "seeds"), CASES)
def test_a_result_is_within_its_interval_or_is_declined_with_the_flaw_named(analysis, seeds):
    outcomes = [try_log(analysis, seed, flawed=True) for seed in seeds]
    assert_95_in_100([1 if each.is_named else each.hit for each in outcomes])
    assert np.mean([each.refusal is None for each in outcomes]) >= 0.7


@pytest.mark.parametrize(("analysis", "seeds"), CASES)
def test_a_clean_log_draws_no_warning(analysis, seeds):
    outcomes = [try_log(analysis, seed, flawed=False) for seed in seeds[::2]]
    assert [each.refusal or each.warnings for each in outcomes] == [()] * len(outcomes)
    assert_95_in_100([each.hit for each in outcomes])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("analysis", ["spring", "efficiency", "step", "decay", "frf"])
def test_a_short_and_badly_damaged_log_gives_a_result_or_a_message(analysis):
    make, analyse = ANALYSES[analysis]
    answered = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        log = make(random)
        log.keep(slice(None, None, random.choice([8, 40, 150, 600])))
        for _ in range(3):
            values = [log.time, *log.signals.values()][random.integers(len(log.signals) + 1)]
            start, stop = np.sort(random.integers(len(values), size=2))
            values[start:stop] = random.choice([0, np.nan, values[start], 1e308, -32768])
        with contextlib.suppress(SeadaqError):
            answered += bool(analyse(log))
    assert answered
