"""The state observer and the feedforward, in the real tick against the simulated knee."""

import math

import numpy as np
import pytest

from seadaq.analysis.design.forecast import InitialState
from seadaq.analysis.design.impedance import output_impedance
from seadaq.analysis.design.precheck import check_arming, check_experiment
from seadaq.analysis.design.tune import tune_bench
from seadaq.errors import InputError
from seadaq.loop.settings import tick_settings
from tests.motion.knee import FEEDFORWARD, SINE, SWING, command_noise, knee, tracked
from tests.support.benches import make_bench
from tests.support.closed_loop import FINE_ENCODERS, Joint, experiment, phasor, rms

IDEAL = {"motor_friction": 0.0, "backlash": 0.0}
LINEAR = {"encoders": FINE_ENCODERS, "actuator": IDEAL, "sim": IDEAL | {"encoder_noise": 0.0}}
WHOLE_ROTOR = {"inertia_feedforward": 1.0, "damping_feedforward": 1.0, "state_hz": 60.0}


def error_of(bench, swing=None, **keys):
    joint = Joint(bench, "locked", "zero")
    if swing:
        joint.plant.set_fixture("moved", **swing)
        joint.run(1)
    return tracked(joint, experiment(**SINE | keys))


@pytest.mark.parametrize(
    "loop",
    [{}, {"ki": 10.0, "proportional_weight": 0.5, "feedforward": 0.7}, {"observer_hz": 4.0}],
    ids=["no integral", "set-point weights", "disturbance observer"],
)
def test_a_linear_joint_follows_a_known_waveform_exactly(loop):
    bench = knee(**LINEAR, torque_loop=loop | {"friction": 0.0, "preview_hz": 100.0})
    keys = {"fixture": "locked", "frequency": 2, "duration": 4}
    rows = error_of(bench, **keys)[0]
    assert rms(rows["spring_torque"] - rows["excitation"]) < 0.006 * 30
    rows = error_of(bench, **keys, preview=False)[0]
    assert rms(rows["spring_torque"] - rows["excitation"]) > 0.08 * 30


def test_the_rotor_is_given_the_torque_with_which_it_follows_the_load():
    """With no feedback, the command is N (J a + B v) of the load, one delay ahead."""
    none = {"kp": 0.0, "kd": 0.0, "friction": 0.0}
    bench = knee(**LINEAR, torque_loop=none | WHOLE_ROTOR, efficiency={"apply": "estimate"})
    rows = error_of(bench, SWING, amplitude=1e-9)[0]
    s = 2j * math.pi * SWING["frequency"]
    expected = 49 * (1.3e-4 * s**2 + 3e-4 * s) * np.exp(s * (0.002 + 0.0008 + 0.0005))
    found = phasor(rows, "torque_command", 0.9) / phasor(rows, "load_angle", 0.9)
    assert found == pytest.approx(expected, rel=0.005)


def test_each_part_lowers_the_error_on_a_swinging_knee():
    loop, errors = dict.fromkeys(FEEDFORWARD.keys() - {"state_hz"}, 0.0), []
    for keys in [], ["preview_hz"], ["inertia_feedforward", "damping_feedforward"], FEEDFORWARD:
        loop |= {key: FEEDFORWARD[key] for key in keys}
        rows, error = error_of(knee(torque_loop=loop), SWING)
        errors.append(rms(error))
    assert (np.diff(errors) < -0.02).all()
    assert errors[0] > 2
    assert errors[-1] < 0.3
    assert command_noise(rows, knee()) < 0.05


def test_a_step_and_a_chirp_measure_the_feedback_alone():
    without = knee(torque_loop=dict.fromkeys(FEEDFORWARD.keys() - {"state_hz"}, 0.0))
    for kind, keys in ("step", {}), ("chirp", {"band": [1, 20]}):
        keys |= {"excite": "output_torque", "fixture": "locked", "amplitude": 5, "duration": 1}
        ours, theirs = (
            Joint(each, "locked", "zero").play(kind, **keys) for each in (knee(), without)
        )
        assert np.array_equal(ours["torque_command"], theirs["torque_command"])


@pytest.mark.parametrize("hz", [1, 4, 12])
def test_the_linear_model_has_the_ticks_feedforward(hz):
    zero = {"zero": {"load_feedforward": 0.8}}
    bench = knee(**LINEAR, torque_loop={"friction": 0.0}, controllers=zero)
    joint = Joint(bench, "locked", "zero")
    joint.plant.set_fixture("moved", 0.05 / hz, hz)
    rows = joint.run(5)[2000:]
    s = 2j * math.pi * hz
    torque = phasor(rows, "deflection", hz) * (330 + 0.3 * s)
    found = -torque / (s * phasor(rows, "load_angle", hz))
    predicted = output_impedance(bench, bench.controllers["zero"], np.array([float(hz)]))[0]
    # The motor's lag is a delay in the model, and its efficiency is linear there.
    assert found == pytest.approx(predicted, rel=0.05)


def test_the_precheck_sees_the_feedforward_only_where_it_acts():
    heavy_arm = {"gravity_torque": 20.0}
    bench = knee(actuator=heavy_arm, torque_loop={"inertia_feedforward": 1.0, "state_hz": 5.0})
    assert check_arming(bench, "zero", InitialState()) == []
    for keys, is_refused in ({}, True), ({"preview": False}, False):
        problems = check_experiment(bench, "x", experiment(**SINE | keys), None, InitialState())
        assert any("unstable" in each.text for each in problems) == is_refused


def test_tune_feeds_the_rotor_forward_only_if_it_was_measured_and_counts_real_noise():
    bare = {"controllers": {"stance": None, "swing": None}}
    tuning = tune_bench(knee(**bare))
    rows, error = error_of(knee(torque_loop=tuning.torque_loop.gains()), SWING)
    assert rms(error) < 0.3
    assert command_noise(rows, knee()) == pytest.approx(tuning.noise, rel=0.15)
    assert tuning.noise < 0.05
    guessed = tune_bench(knee(**bare, uncertainty=None)).torque_loop
    assert guessed.preview_hz > 0
    assert guessed.inertia_feedforward == guessed.friction_feedforward == 0


def test_feedforward_without_a_model_is_refused():
    with pytest.raises(InputError, match=r"inertia_feedforward needs actuator\.motor_inertia"):
        tick_settings(make_bench(actuator={"motor_inertia": None}, torque_loop=FEEDFORWARD), "soft")
