"""The waveforms and the actuators that `seadaq calibrate` needs, as a bench file gives them."""

import math

import numpy as np
import pytest
from scipy.signal import chirp

from seadaq.errors import InputError
from seadaq.sim.actuator import true_plant
from tests.support.benches import make_bench
from tests.support.simulated_runs import play

LINEAR = {"type": "rfsea", "gear_ratio": 8377, "alpha": None, "beta": None}


@pytest.mark.parametrize(("sweep", "method"), [("log", "logarithmic"), ("linear", "linear")])
def test_an_envelope_scales_the_chirp_by_its_frequency(sweep, method):
    keys = {"band": [2, 32], "duration": 4, "fade": 0.1, "sweep": sweep}
    bench = make_bench(experiments={"sweep": keys | {"envelope": [[4, 1], [16, 0.25]]}})
    played, time = play(bench, "sweep")["excitation"][100:4100], np.arange(4000) / 1000
    hertz = 2 * 2**time if sweep == "log" else 2 + 7.5 * time
    expected = 0.01 * np.clip(1 - (hertz - 4) / 16, 0.25, 1) * chirp(time, 2, 4, 32, method, -90)
    assert played[100:-100] == pytest.approx(expected[100:-100], abs=1e-6)


def test_a_traverse_visits_both_ends_smoothly():
    keys = {"kind": "traverse", "controller": "soft", "range": [-0.1, 0.9], "duration": 5}
    rest = play(make_bench(experiments={"slow": keys}), "slow")["excitation"]
    assert (rest.min(), rest.max(), rest[-1]) == pytest.approx((-0.1, 0.9, 0), abs=1e-5)
    # Each leg is half a cosine, and the times are in the ratio of the distances' roots.
    longest = 5 / (math.sqrt(0.9) + 1 + math.sqrt(0.1))
    acceleration = np.abs(np.diff(rest, 2)).max() * 1e6
    assert acceleration == pytest.approx((math.pi / longest) ** 2 / 2, rel=0.01)


@pytest.mark.parametrize(
    ("experiment", "problem"),
    [
        ({"sweep": {"envelope": [[4, 1], [3, 1]]}}, "must rise"),
        ({"sweep": {"envelope": [[4, 1.5]]}}, "envelope"),
        ({"sweep": {"envelope": [[4, 1]], "duration": 601}}, "600"),
        ({"t": {"kind": "traverse", "range": [0.1, 1], "duration": 1}}, "range"),
        ({"t": {"kind": "traverse", "range": [0, 1], "duration": 1, "mass": 1}}, "t.arm"),
    ],
)
def test_what_cannot_be_played_is_refused(experiment, problem):
    with pytest.raises(InputError, match=problem):
        make_bench(experiments=experiment)


def test_a_linear_encoder_on_an_rfseas_spring_makes_the_spring_linear():
    bench = make_bench(joint="ball_screw", actuator=LINEAR)
    assert bench.actuator.gearing == (1, 1 / 8377)
    assert (true_plant(bench).alpha, bench.units()["deflection"]) == (1, "m")
    with pytest.raises(InputError, match=r"encoders\.spring"):
        make_bench(joint="ball_screw", actuator=LINEAR | {"spring": "rotary"})


def test_without_that_encoder_the_spring_turns_unless_the_file_says_otherwise():
    encoders = {"spring": None, "load": {"counts_per_metre": 1e6}}
    turning, sliding = (
        make_bench(joint="ball_screw", actuator=LINEAR | keys, encoders=encoders).actuator.gearing
        for keys in ({}, {"spring": "linear"})
    )
    assert (turning, sliding) == ((8377, 1), (1, 1 / 8377))


def test_a_typical_joint_fills_in_only_what_is_not_given():
    unknown = {"motor_inertia": None, "stiffness_source": "nominal"}
    bench = make_bench(actuator=unknown, sim={"typical": True, "backlash": 0})
    plant = true_plant(bench)
    assert (plant.load_inertia, plant.backlash, bench.actuator.motor_inertia) == (6.5e-4, 0, None)
    assert math.sqrt(4.8 / (100 * plant.motor_inertia)) / math.tau == pytest.approx(8)
    assert min(plant.motor_friction, plant.hysteresis, plant.gravity_torque) > 0
    assert true_plant(type(bench).model_validate(bench.model_dump())) == plant
