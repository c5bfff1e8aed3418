import contextlib

import numpy as np
import pytest

from seadaq.analysis import live
from seadaq.analysis.live import LiveEstimator
from seadaq.bench.signals import Flag
from tests.support.benches import CUBIC, make_bench
from tests.support.recordings import end_event, make_rows, setup_event, start_event
from tests.support.sampled_plant import PAPER, deflection_response
from tests.support.simulated_runs import play


@pytest.fixture
def estimator(monkeypatch):
    monkeypatch.setattr(live, "UPDATE_INTERVAL", 0)
    monkeypatch.setattr(live, "_IDLE_FACTOR", 0)
    with contextlib.closing(LiveEstimator()) as estimator:
        yield estimator


def begin(estimator, bench, name):
    estimator.add_event(setup_event(bench))
    estimator.add_event(start_event(bench, name))


def after(estimator, rows):
    estimator.add_rows(rows)
    estimator.collect()
    return estimator.collect(wait=True)[-1]


@pytest.mark.parametrize(("sweep", "reached"), [("log", [4.2, 34.7]), ("linear", [40.3, 80.1])])
def test_the_response_grows_with_the_chirp_and_is_right_at_each_stage(estimator, sweep, reached):
    bench = make_bench(experiments={"sweep": {"sweep": sweep}})
    rows = play(bench, "sweep")
    begin(estimator, bench, "sweep")
    assert "hardly begun" in after(estimator, rows[:100]).refusal
    for part, top in zip((rows[100:8100], rows[8100:16_100]), reached, strict=True):
        estimate = after(estimator, part)
        frf = estimate.frf
        assert not estimate.final
        assert 0.8 * top < frf.frequency[-1] < top
        truth = deflection_response(PAPER, 1000, frf.frequency)
        assert np.median(np.abs(frf.response / truth - 1)) < 0.02
    assert frf.resonance_hz == pytest.approx(22.159, abs=0.15)


def test_a_staircase_gains_a_point_when_a_hold_has_settled(estimator):
    bench = make_bench(sim={"efficiency": CUBIC})
    rows = play(bench, "plateaus")
    begin(estimator, bench, "plateaus")
    # After a lead of 0.1 s, each step is a ramp of 0.5 s and a hold of 2 s.
    holds = after(estimator, rows[: 100 + 3 * 2500 + 1500]).holds
    command = np.array([0.02, 0.04, 0.06])
    assert holds.command[:, 0] == pytest.approx(command, abs=1e-5)
    assert holds.measured[:, 0] == pytest.approx(0.85 * command - 8 * command**3, abs=2e-4)
    estimator.add_rows(rows[100 + 3 * 2500 + 1500 :])
    estimator.add_event(end_event("plateaus", len(rows)))
    estimate = estimator.collect(wait=True)[-1]
    assert estimate.final
    assert estimate.efficiency.coefficients == pytest.approx(CUBIC, rel=0.01, abs=0.01)


def test_a_long_experiment_gets_no_live_estimate(estimator, monkeypatch):
    monkeypatch.setattr(live, "MAX_LIVE_ROWS", 1000)
    begin(estimator, make_bench(), "sweep")
    assert "seadaq frf" in after(estimator, make_rows(1001, flags=Flag.PLAYING)).refusal


def test_other_experiments_and_unknown_benches_give_no_estimate(estimator):
    bench = make_bench()
    begin(estimator, bench, "press")
    assert estimator.run is None
    estimator.add_event(setup_event(bench) | {"bench": {"format": 2}})
    estimator.add_event(start_event(bench, "sweep"))
    estimator.add_rows(make_rows(100))
    estimator.add_event(end_event("sweep", 100))
    assert (estimator.bench, estimator.collect(wait=True)) == (None, [])
