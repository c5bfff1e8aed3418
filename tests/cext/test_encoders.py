"""Counts to angles, deflection and velocities."""

import math

import numpy as np
import pytest

from seadaq._cext.core import FLAGS, Stepper, pack_row
from seadaq.bench.signals import ROW, Flag
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from tests.support.benches import make_bench

COUNT = math.tau / 16384
ENCODER = {"counts_per_turn": 16384, "wraps_at": 16384}


def zeroed(bench, counts=(0, 0)):
    stepper = Stepper(tick_settings(bench))
    stepper.tick.submit(LoopRequest.zero())
    stepper.run(np.tile(counts, (510, 1)))
    assert stepper.tick.zeroed
    return stepper


def test_the_loops_row_and_flags_are_those_of_the_signal_list():
    values = {name: index + 1 for index, name in enumerate(ROW.names)}
    assert pack_row(values) == np.array([tuple(values.values())], ROW).tobytes()
    assert {flag.name: flag.value for flag in Flag} == FLAGS


@pytest.mark.parametrize("wraps_at", [16384, 2**32])
def test_the_angle_is_exact_after_a_million_turns(wraps_at):
    encoders = dict.fromkeys(("motor", "load"), ENCODER | {"wraps_at": wraps_at})
    stepper = zeroed(make_bench(encoders=encoders, limits={"motor_speed": 3000}), (9000, 77))
    moved = 0
    for speed in (2500, 5000, *[7500] * 8, 5000, 2500):
        turned = moved + speed * np.arange(1, 240_001)
        counts = np.column_stack([9000 + turned, 77 + turned // 10]) % wraps_at
        last, moved = stepper.run(counts)[-1], turned[-1]
    assert moved / 16384 > 1e6
    assert stepper.tick.zeroed
    assert last["motor_angle"] == moved * COUNT
    assert abs(last["deflection"]) < 1e-9


def test_deflection_is_continuous_across_the_wrap():
    stepper = zeroed(make_bench(), (16380, 3))
    steps = np.arange(1, 21)
    rows = stepper.run(np.column_stack([16380 + steps, 3 - steps]) % 16384)
    assert rows["deflection"] == pytest.approx(1.1 * steps * COUNT)


@pytest.mark.parametrize("pair", [("motor", "load"), ("motor", "spring"), ("load", "spring")])
@pytest.mark.parametrize(
    ("actuator", "alpha", "beta"),
    [
        ({"type": "fsea"}, 1, 0.1),
        ({"type": "rfsea"}, 10, 1),
        ({"type": "tfsea"}, 10 / 9, 1 / 9),
        ({"type": "general", "gear_ratio": None, "alpha": 4, "beta": 0.25}, 4, 0.25),
    ],
)
def test_any_two_encoders_give_all_three_angles(pair, actuator, alpha, beta):
    fine = {"counts_per_turn": 2**30, "wraps_at": 2**30, "sign": -1}
    encoders = {"motor": None, "load": None} | dict.fromkeys(pair, fine)
    stepper = zeroed(make_bench(actuator=actuator, encoders=encoders))
    motor, load = np.linspace(0, 0.3, 200), np.linspace(0, -0.01, 200)
    angles = {"motor": motor, "load": load, "spring": beta * motor - alpha * load}
    counts = np.column_stack([np.round(-angles[place] / math.tau * 2**30) for place in pair])
    rows = stepper.run(counts % 2**30)
    places = {"motor_angle": "motor", "load_angle": "load", "deflection": "spring"}
    for signal, place in places.items():
        assert rows[signal] == pytest.approx(angles[place], abs=1e-7)
    assert rows["spring_torque"] == pytest.approx(alpha * 4.8 * angles["spring"], abs=1e-5)
    assert rows["motor_velocity"][-1] == pytest.approx(0.3 / 0.199, rel=1e-3)
    assert rows["load_velocity"][-1] == pytest.approx(-0.01 / 0.199, rel=1e-3)


def test_the_velocity_filter_is_first_order_at_its_corner():
    stepper = zeroed(make_bench(filters={"velocity_hz": 20}))
    ticks = np.arange(1, 51)
    rows = stepper.run(np.column_stack([10 * ticks, 0 * ticks]))
    expected = 10_000 * COUNT * (1 - np.exp(-math.tau * 20 * ticks / 1000))
    assert rows["motor_velocity"] == pytest.approx(expected, rel=1e-6)


def test_the_zero_is_the_mean_of_a_flickering_encoder():
    stepper = Stepper(tick_settings(make_bench()))
    stepper.tick.submit(LoopRequest.zero())
    stepper.run(np.tile([[16383, 5], [0, 5]], (255, 1)))
    assert stepper.run([0, 5])["motor_angle"] == pytest.approx(COUNT / 2, rel=0.01)


def test_no_zero_is_taken_while_the_actuator_moves():
    stepper = Stepper(tick_settings(make_bench()))
    stepper.tick.submit(LoopRequest.zero())
    stepper.run(np.column_stack([np.arange(10_100), np.zeros(10_100)]))
    assert [(event[0], event[4]) for event in stepper.tick.take_events()] == [("refused", "moving")]
