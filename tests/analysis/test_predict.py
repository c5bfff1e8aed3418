import time

import numpy as np
import pytest

from seadaq.analysis.design.predict import predict_experiment
from tests.support.benches import CUBIC, SPRUNG_HOUSING
from tests.support.closed_loop import (
    BASELINE,
    CALIBRATED,
    Joint,
    bench_with,
    damper,
    experiment,
    spring,
)

HOLD = spring(1.0), damper(0.01), damper(0.01, "motor")
CHIRP = {"kind": "chirp", "amplitude": 0.01, "band": (0.5, 100), "duration": 5}
STEP = {"kind": "step", "duration": 0.5, "controller": "c"}


def predicted(bench, **keys):
    return predict_experiment(bench, "try", experiment(**keys))


@pytest.mark.parametrize("fixture", ["free", "locked"])
@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({}, CHIRP),
        ({"actuator": {"type": "tfsea", **SPRUNG_HOUSING}}, CHIRP | {"offset": 0.0005}),
        ({"efficiency": CALIBRATED, "sim": {"efficiency": CUBIC}}, CHIRP),
        ({}, CHIRP | {"excite": "output_torque", "amplitude": 0.05}),
        ({}, CHIRP | {"controller": "c", "amplitude": 0.03}),
        ({}, STEP | {"excite": "rest_angle", "amplitude": -0.3}),
        ({"torque_loop": BASELINE}, STEP | {"excite": "output_torque", "amplitude": 0.1}),
    ],
)
def test_the_peaks_are_those_of_the_real_loop(changes, keys, fixture):
    bench = bench_with(*HOLD, **changes)
    keys = keys | {"fixture": fixture}
    found = predicted(bench, **keys)
    rows = Joint(bench, fixture, keys.get("controller")).play(**keys)
    assert found.fits
    assert found.deflection == pytest.approx(np.abs(rows["deflection"]).max(), rel=0.04)
    assert found.motor_speed == pytest.approx(np.abs(rows["motor_velocity"]).max(), rel=0.04)
    travel = rows["load_angle"].min(), rows["load_angle"].max()
    assert found.travel == pytest.approx(travel, rel=0.04, abs=0.01)


def test_a_spring_with_a_distant_rest_counts_as_a_preload():
    bench = bench_with(spring(1.0, rest=2.5), damper(0.03, "motor"), limits={"motor_torque": 0.3})
    found = predicted(bench, **STEP, fixture="locked", excite="rest_angle", amplitude=0.01)
    assert found.deflection == pytest.approx(2.51 / 4.8, rel=0.02)
    assert (found.fits, found.suggested_amplitude) == (False, None)
    assert "Even with no amplitude" in found.message


@pytest.mark.parametrize(
    ("keys", "limits", "signal", "fault"),
    [
        ({"fixture": "locked", "amplitude": 0.05}, {}, "deflection", "deflection"),
        ({}, {"motor_speed": 100}, "motor_velocity", "speed"),
        ({}, {"travel": [-3, 3]}, "load_angle", "travel"),
    ],
)
def test_the_suggested_amplitude_runs_where_the_original_faults(keys, limits, signal, fault):
    bench, keys = bench_with(limits=limits), CHIRP | {"fixture": "free"} | keys
    found = predicted(bench, **keys)
    assert not found.fits
    assert f"{signal} reaches" in found.message
    assert f"An amplitude of {found.suggested_amplitude:g} Nm would fit" in found.message
    for factor, expected in [(1.0, None), (1.4, fault)]:
        joint = Joint(bench, keys["fixture"], None)
        joint.play(**keys | {"amplitude": factor * found.suggested_amplitude})
        assert joint.fault == expected


def test_a_waveform_that_would_be_clipped_does_not_fit():
    found = predicted(bench_with(), kind="staircase", amplitude=0.15)
    assert "torque_command reaches" in found.message
    assert found.suggested_amplitude < 0.12


def test_a_sweep_of_a_week_is_predicted_at_once():
    started = time.process_time()
    found = predicted(bench_with(), **CHIRP | {"fixture": "locked", "duration": 600_000})
    assert time.process_time() - started < 5
    at_resonance = 0.1 / (2.9e-3 * np.sqrt(4.8 / 4e-4))
    assert found.deflection == pytest.approx(at_resonance, rel=0.02)


def test_nothing_is_predicted_without_a_stable_model():
    no_model = bench_with(*HOLD, actuator={"motor_inertia": None})
    assert predicted(no_model, **CHIRP, controller="c") is None
    assert predicted(bench_with(spring(9.0)), **CHIRP, controller="c") is None
    assert predicted(bench_with(), kind="observe", duration=1) is None
