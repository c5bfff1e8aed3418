"""Each mistake in the wiring or the fixture is named before the torque gets large."""

import io

import numpy as np
import pytest

from tests.support.benches import EVERY_FLAW

KNEE = {"joint": "knee", "torque_loop": None, "controllers": None, "experiments": None}
ON_THE_SPRING = {"load": None, "spring": {"counts_per_turn": 16384, "wraps_at": 16384}}
LIMIT = 2.8


@pytest.fixture
def mistaken(cli, benches):
    def run(*reversed_places, asked="free", fixture="free", sim=None, **changes):
        sim = EVERY_FLAW | {"fixture": fixture} | (sim or {})
        running = benches.simulated(**KNEE, sim=sim, **changes)
        for place in reversed_places:
            running.simulator.inject("reversed_encoder", place=place)
        options = "--yes", "--json", "--fixture", asked, "--out", running.out
        outcome = cli("calibrate", running.bench_path, *options)
        assert outcome.status == 1
        assert np.abs(running.simulator.true_torque()).max() < 0.2 * LIMIT
        assert not running.simulator.state()["enabled"]
        assert [each.name for each in running.out.iterdir()] == ["trials"]
        return outcome.json["error"]

    return run


@pytest.mark.parametrize("place", ["motor", "load"])
def test_a_reversed_encoder(mistaken, place):
    error = mistaken(place)
    assert f"the {place} encoder is reversed" in error
    assert f"encoders.{place}.sign = -1" in error


def test_a_reversed_motor(mistaken):
    error = mistaken("motor", "load")
    assert "the motor is reversed" in error
    assert "device.torque_sign = -1" in error


@pytest.mark.parametrize("fixture", ["locked", pytest.param("free", marks=pytest.mark.long)])
def test_a_reversed_spring_encoder(mistaken, fixture):
    error = mistaken("spring", asked=fixture, fixture=fixture, encoders=ON_THE_SPRING)
    assert "the spring encoder is reversed" in error


@pytest.mark.parametrize(
    "written", [55, *(pytest.param(each, marks=pytest.mark.long) for each in (44, 25, 196))]
)
def test_a_wrong_gear_ratio_is_measured(mistaken, written):
    error = mistaken(actuator={"gear_ratio": written}, sim={"gear_ratio": 49})
    assert "the gear ratio is wrong" in error
    assert float(error.partition("measures ")[2].split()[0]) == pytest.approx(49, rel=0.1)


def test_a_gear_ratio_that_was_left_at_1(mistaken):
    assert "gear_ratio" in mistaken(actuator={"gear_ratio": 1}, sim={"gear_ratio": 49})


def test_a_wrong_gear_ratio_shows_in_a_spring_encoder_with_the_load_locked(mistaken):
    changes = {"actuator": {"gear_ratio": 40}, "encoders": ON_THE_SPRING}
    error = mistaken(asked="locked", fixture="locked", sim={"gear_ratio": 49}, **changes)
    assert "the gear ratio is wrong" in error


@pytest.mark.parametrize(
    "changes", [{}, pytest.param({"encoders": ON_THE_SPRING}, marks=pytest.mark.long)]
)
@pytest.mark.parametrize(("asked", "fixture"), [("free", "locked"), ("locked", "free")])
def test_the_wrong_fixture(mistaken, asked, fixture, changes):
    error = mistaken(asked=asked, fixture=fixture, **changes)
    assert f"the load is {fixture}, and should be {asked}" in error


def test_nothing_moves_without_an_answer(cli, benches, monkeypatch):
    running = benches.simulated(**KNEE)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    outcome = cli("calibrate", running.bench_path, "--out", running.out)
    assert outcome.status == 1
    plan = outcome.err.partition("Go on?")[0]
    assert all(text in plan for text in ("load free", "load locked", "-0.86 to 0.86 rad", "2.8 Nm"))
    assert not running.simulator.true_torque().any()


def test_a_travel_with_no_room_on_one_side_is_refused(cli, benches, tmp_path):
    bench = benches.write(**KNEE, limits={"travel": [0, 2]})
    outcome = cli("calibrate", bench, "--sim", "--out", tmp_path / "out")
    assert (outcome.status, "both ways" in outcome.err) == (2, True)
