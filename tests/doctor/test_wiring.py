"""The nudge, through the real loop and a pty, on actuators that differ from their bench file."""

import numpy as np
import pytest

from seadaq.doctor.pulses import run_pulses
from seadaq.doctor.wiring import diagnose, fixtures_for
from tests.support.benches import SPRUNG_HOUSING, make_bench

FINE = {"counts_per_turn": 2**18, "wraps_at": 2**18}
RFSEA = {"actuator": {"type": "rfsea", **SPRUNG_HOUSING}}
TFSEA = {"actuator": {"type": "tfsea", **SPRUNG_HOUSING}}
MOTOR_AND_SPRING = {"encoders": {"load": None, "spring": FINE}}
LOAD_AND_SPRING = {"encoders": {"motor": None, "spring": FINE}}
KNEE = {
    "actuator": {"gear_ratio": 100, "stiffness": 300, "motor_inertia": 3e-5, "load_inertia": 0.2},
    "limits": {"motor_torque": 0.5, "deflection": 0.2, "travel": [-1.5, 0.1]},
    "sim": {"motor_friction": 0.06, "backlash": 0.003, "encoder_noise": 0.7},
}
BALL_SCREW = {
    "actuator": {"output": "linear", "gear_ratio": 1257, "stiffness": 1e5, "load_inertia": 5.0},
    "encoders": {"load": {"counts_per_turn": None, "counts_per_metre": 1e6, "wraps_at": 2**32}},
    "limits": {"motor_torque": 0.3, "deflection": 0.01, "travel": [-0.05, 0.05]},
    "sim": {"motor_friction": 0.01},
}


@pytest.fixture
def nudged(seadaq_simulator):
    """The findings by check, after the injections in `injected`."""

    def run(*injected, **changes):
        simulator = seadaq_simulator(make_bench(device={"rate": 250}, **changes))
        for kind, details in injected:
            simulator.inject(kind, **details)
        bench, findings = simulator.bench, []
        for fixture in fixtures_for(bench):
            simulator.inject("fixture", fixture=fixture)
            result = run_pulses(bench, fixture)
            findings += diagnose(bench, result, fixture)
        assert np.abs(simulator.true_torque()).max() <= bench.limits.motor_torque / 2
        run.result = result
        return {finding.check: finding for finding in findings}

    return run


def statuses(findings):
    return {check: finding.status for check, finding in findings.items() if finding.status != "ok"}


def reversed_encoder(place):
    return "reversed_encoder", {"place": place}


@pytest.mark.parametrize(
    ("changes", "ratio", "room"),
    [(TFSEA, 10, (-0.01, 0.5)), (KNEE, 100, (-0.5, 0.1)), (BALL_SCREW, 1257, (-0.002, 0.02))],
    ids=["no friction", "a knee near its end stop", "a ball screw that friction stops dead"],
)
def test_a_correct_bench_passes_and_stays_within_the_room_it_asked_for(
    nudged, changes, ratio, room
):
    findings = nudged(**changes)
    assert statuses(findings) == {}
    assert findings["gear_ratio"].figures["gear_ratio"] == pytest.approx(ratio, rel=0.02)
    angles = np.concatenate(nudged.result.pulses)["load_angle"]
    assert room[0] < angles.min() < angles.max() < room[1]


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({}, "motor"),
        (KNEE, "motor"),
        (RFSEA, "load"),
        (MOTOR_AND_SPRING, "spring"),
        (LOAD_AND_SPRING, "spring"),
    ],
    ids=["fsea", "knee", "rfsea", "motor and spring", "load and spring"],
)
def test_a_reversed_encoder_is_named(nudged, changes, place):
    findings = nudged(reversed_encoder(place), **changes)
    assert statuses(findings) == {f"{place}_encoder": "problem"}
    assert findings[f"{place}_encoder"].fix == f"set encoders.{place}.sign = -1"


def test_two_reversed_encoders_may_be_a_reversed_motor(nudged):
    findings = nudged(reversed_encoder("motor"), reversed_encoder("load"))
    assert statuses(findings) == {"motor_encoder": "problem", "load_encoder": "problem"}
    assert "device.torque_sign = -1" in findings["load_encoder"].fix


@pytest.mark.parametrize(
    ("changes", "truth"),
    [({}, 9), (RFSEA, 50), (TFSEA | MOTOR_AND_SPRING, 12)],
    ids=["a tenth off", "five times", "by the spring"],
)
def test_a_wrong_gear_ratio_is_measured(nudged, changes, truth):
    findings = nudged(**changes, sim={"gear_ratio": truth, "motor_friction": 0.001})
    assert statuses(findings) == {"gear_ratio": "problem"}
    assert findings["gear_ratio"].figures["gear_ratio"] == pytest.approx(truth, rel=0.03)


def test_a_dead_encoder_is_named(nudged):
    findings = nudged(("stuck_encoder", {"place": "load"}))
    assert statuses(findings) == {"load_encoder": "problem"}
    assert "did not move" in findings["load_encoder"].message


def test_a_motor_that_does_not_move_gets_no_more_than_half_its_limit(nudged):
    findings = nudged(sim={"motor_friction": 0.1})
    assert statuses(findings) == {"nudge": "problem"}
    assert "nothing moved with up to 0.06 Nm" in findings["nudge"].message


def test_a_fault_ends_the_nudge_with_no_diagnosis(nudged):
    findings = nudged(("encoder_jump", {"place": "load", "counts": 8000, "at": 400}))
    assert list(findings) == ["nudge"]
    assert "load encoder jumped" in findings["nudge"].message
