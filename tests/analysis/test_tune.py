"""What `tune` designs, checked on the real tick and the simulated actuator."""

import numpy as np
import pytest

from seadaq.analysis.design.check import check_bench
from seadaq.analysis.design.tune import tune_bench
from seadaq.bench.signals import Flag
from seadaq.errors import AnalysisError, InputError
from seadaq.loop.requests import LoopRequest
from tests.support.benches import SPRUNG_HOUSING
from tests.support.closed_loop import (
    FINE_ENCODERS,
    Joint,
    bench_with,
    damper,
    phasor,
    real_peak_sensitivity,
    spring,
)


def tuned(*elements, goals=None, **changes):
    bench = bench_with(*elements, **changes)
    tuning = tune_bench(bench, **goals or {})
    return bench.model_copy(update={"torque_loop": tuning.torque_loop}), tuning


def gain_at(bench, hz, amplitude):
    keys = {"excite": "output_torque", "amplitude": amplitude, "frequency": hz, "duration": 15 / hz}
    rows = Joint(bench, "locked").play("sine", fixture="locked", preview=False, **keys)
    rows = rows[rows["flags"] & Flag.PLAYING != 0]
    return abs(phasor(rows[len(rows) // 2 : -len(rows) // 10], "spring_torque", hz)) / amplitude


@pytest.mark.parametrize("kind", ["rfsea", "tfsea"])
def test_the_other_types_get_a_stable_loop_and_their_true_overshoot(kind):
    actuator = {"type": kind, **SPRUNG_HOUSING}
    bench, tuning = tuned(actuator=actuator)
    coarse = [text for text in tuning.warnings if "one encoder count is 0.184 Nm, 15.3%" in text]
    assert len(coarse) == (kind == "rfsea")
    assert any("output vibrates" in text for text in tuning.warnings) == (kind == "rfsea")

    gains = tuning.torque_loop.gains() | {"friction": 0.0}
    exact = bench_with(actuator=actuator, encoders=FINE_ENCODERS, torque_loop=gains)
    for fixture in ("free", "locked"):
        assert real_peak_sensitivity(exact, fixture) <= 2
    rows = Joint(exact, "locked").play("step", excite="output_torque", amplitude=0.1, duration=1)
    assert rows["load_cell"].max() / 0.1 - 1 == pytest.approx(tuning.output_overshoot, abs=0.005)
    assert tuning.output_overshoot <= 0.1

    joint = Joint(bench, "locked")
    held = joint.play("step", excite="output_torque", amplitude=0.5, duration=1)[700:1100]
    assert joint.fault is None
    assert held["load_cell"].mean() == pytest.approx(0.5, abs=bench.torque_count / 2)


def test_heavy_friction_brings_neither_overshoot_nor_hunting():
    """The friction is 40% of this step."""
    friction = {"motor_friction": 0.002}
    bench, _ = tuned(spring(0.0), damper(0.03, "motor"), actuator=friction, sim=friction)
    joint = Joint(bench_with(torque_loop=bench.torque_loop.gains(), sim=friction), "locked")
    torque = joint.submit(LoopRequest.set_point("output_torque", 0.05, 100), 3)["load_cell"] / 0.05
    assert torque.max() < 1.05
    assert np.abs(torque[1000:] - 1).max() < 0.005


def test_a_requested_bandwidth_and_margin_are_met():
    goals = {"bandwidth_hz": 25.0, "peak_sensitivity": 1.4}
    bench, _ = tuned(goals=goals, encoders=FINE_ENCODERS)
    assert gain_at(bench, 23.5, 0.05) > np.sqrt(0.5) > gain_at(bench, 26.5, 0.05)
    assert real_peak_sensitivity(bench, "free") <= 1.4


@pytest.mark.long
def test_a_damper_that_would_destabilise_the_fastest_loop_gets_a_slower_one():
    elements = spring(1.0), damper(0.05, "motor")
    _, alone = tuned()
    bench, together = tuned(*elements)
    assert not check_bench(bench_with(*elements, torque_loop=alone.torque_loop.gains())).stable
    assert together.linear_bandwidth_hz < alone.linear_bandwidth_hz
    assert check_bench(bench).controllers["c"].free.peak_sensitivity <= 3.5


@pytest.mark.parametrize(
    ("changes", "amplitude"),
    [
        (
            {
                "actuator": {"gear_ratio": 80, "stiffness": 600.0, "motor_inertia": 6e-5}
                | {"motor_damping": 2e-4, "load_inertia": 0.3, "load_damping": 0.0},
                "encoders": {"load": {"counts_per_turn": 2**19, "wraps_at": 2**19}},
                "limits": {"motor_torque": 1.0, "deflection": 0.2},
                "device": {"rate": 500, "delay_ticks": 2},
            },
            2.0,
        ),
        (
            {
                "actuator": {"output": "linear", "gear_ratio": 2000, "stiffness": 3e5}
                | {"motor_inertia": 2e-5, "motor_damping": 1e-4, "load_inertia": 15.0},
                "encoders": {"load": {"counts_per_turn": None, "counts_per_metre": 1e6}},
                "limits": {"motor_torque": 0.8, "deflection": 0.01, "travel": [-0.1, 0.1]},
                "device": {"rate": 5000},
            },
            40.0,
        ),
    ],
    ids=["a hip", "a ball screw"],
)
@pytest.mark.long
def test_other_actuators_reach_the_bandwidth_that_is_promised(changes, amplitude):
    bench, tuning = tuned(**changes)
    assert check_bench(bench).stable
    assert tuning.peak_sensitivity <= 2
    assert amplitude < tuning.full_bandwidth_amplitude
    hz = tuning.linear_bandwidth_hz
    assert (
        gain_at(bench, 0.93 * hz, amplitude) > np.sqrt(0.5) > gain_at(bench, 1.07 * hz, amplitude)
    )


@pytest.mark.parametrize(
    ("elements", "goals", "error", "problem"),
    [
        ([], {"bandwidth_hz": 600.0}, InputError, "below half of device.rate"),
        ([], {"peak_sensitivity": float("nan")}, InputError, "from 1.1 to 10"),
        ([], {"overshoot": 10.0}, InputError, "a share from 0 to 1"),
        ([], {"bandwidth_hz": 400.0}, AnalysisError, "out of reach"),
        ([spring(500.0)], {}, AnalysisError, "controller 'c' is unstable"),
    ],
)
@pytest.mark.long
def test_an_impossible_goal_is_refused(elements, goals, error, problem):
    with pytest.raises(error, match=problem):
        tuned(*elements, goals=goals)


def test_with_no_model_there_is_nothing_to_tune():
    with pytest.raises(InputError, match="no model"):
        tuned(actuator={"motor_inertia": None})
