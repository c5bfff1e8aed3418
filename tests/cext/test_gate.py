"""The efficiency polynomial and the safety gate, in the tick."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seadaq.bench.signals import Flag
from seadaq.loop.requests import LoopRequest
from tests.support.benches import CUBIC, make_bench
from tests.support.ticks import STILL, armed, faults, holding


@settings(max_examples=40)
@given(st.floats(-0.1, 0.1), st.sampled_from([CUBIC, [0.15, 0.3, -2.5], [0.5], [0.1, 0, 60]]))
def test_compensation_inverts_the_polynomial(command, coefficients):
    stepper = armed("bare", efficiency={"coefficients": coefficients, "range": 0.1})
    wanted = np.polynomial.polynomial.polyval(command, [0, *coefficients])
    row = holding(stepper, 10 * wanted)[-1]
    assert row["torque_applied"] == pytest.approx(command, abs=2e-8)
    assert row["torque_delivered"] == pytest.approx(wanted, abs=2e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_past_its_range_the_efficiency_is_a_constant_gain_and_says_so(sign):
    # The polynomial itself peaks near a command of 1, and is negative at 2.5.
    efficiency = {"coefficients": [0.15, 0.02, -0.04], "range": 0.9}
    gain = 0.15 + 0.02 * sign * 0.9 - 0.04 * 0.9**2
    for controller, excite, value in (
        ("bare", "output_torque", 10 * gain * 2.5),
        (None, "motor_torque", 2.5),
    ):
        stepper = armed(controller, efficiency=efficiency, limits={"motor_torque": 3})
        row = holding(stepper, sign * value, excite)[-1]
        assert row["torque_applied"] == pytest.approx(sign * 2.5)
        assert row["torque_delivered"] == pytest.approx(sign * 2.5 * gain)
        assert row["flags"] & Flag.BEYOND_RANGE


def test_open_loop_excitation_is_never_compensated():
    row = holding(armed(efficiency={"coefficients": 0.5}), 0.4)[-1]
    assert (row["torque_applied"], row["torque_delivered"]) == pytest.approx((0.04, 0.02))


@settings(max_examples=40)
@given(st.floats(1e-3, 100), st.floats(allow_nan=False, allow_infinity=False))
def test_no_rounding_takes_a_torque_past_the_limit(limit, wanted):
    row = holding(armed(limits={"motor_torque": limit}), wanted, "motor_torque")[0]
    assert abs(float(row["torque_command"])) <= limit
    assert bool(row["flags"] & Flag.SATURATED) == (abs(wanted) > limit)


@pytest.mark.parametrize("controller", [None, "bare"])
def test_a_torque_that_is_no_number_is_a_fault(controller):
    stepper = armed(controller)
    assert not holding(stepper, float("nan"))["torque_command"].any()
    assert faults(stepper) == ["not_finite"]


def test_a_temperature_that_is_no_number_is_a_fault():
    stepper = armed(limits={"temperature": 80})
    holding(stepper, 0.1, temperature=float("nan"))
    assert faults(stepper) == ["temperature"]


@pytest.mark.parametrize(
    ("limit", "reading", "expected"),
    [(None, 180, ["temperature"]), (None, 95, []), (None, float("nan"), []), (200, 180, [])],
)
def test_a_device_that_reports_its_temperature_has_a_limit_by_default(limit, reading, expected):
    stepper = armed(limits={"temperature": limit})
    rows = holding(stepper, 0.1, ticks=5, temperature=reading)
    assert faults(stepper) == expected
    assert (rows["torque_applied"][-1] == 0) == bool(expected)


def test_a_single_spike_is_flagged_and_no_fault():
    stepper = armed(limits={"continuous_motor_torque": 0.02})
    for spike in ({"temperature": 300}, {"measured": 50}):
        usual = {"temperature": 20, "measured": 0}
        stepper.run(STILL.repeat(3, axis=0), **usual)
        assert stepper.run(STILL, **usual | spike)["flags"] & Flag.OUTLIER
    assert faults(stepper) == []


def test_a_stop_ramps_down_within_its_time_and_waits_for_the_device():
    stepper = armed()
    holding(stepper, 0.03, "motor_torque")
    stepper.tick.stop()
    torque = stepper.run(STILL.repeat(300, axis=0))["torque_applied"]
    np.testing.assert_allclose(torque, np.linspace(0.03, 0, 300), atol=2e-4)
    assert "disarmed" in [event[0] for event in stepper.tick.take_events()]


@pytest.mark.parametrize(
    ("job", "report", "cause", "ticks"),
    [
        (None, {"drive": "off"}, "dropped_out", 1),
        (None, {"drive": "fault"}, "driver", 1),
        (None, {"late": True}, "lateness", round(1000 * np.log(2))),
        ("stop", {"drive": "on"}, "not_disabled", 2002),
        ("arm", {"drive": "off"}, "not_enabled", 2002),
    ],
)
def test_the_gate_takes_no_state_of_the_device_for_granted(job, report, cause, ticks):
    stepper = armed()
    if job:
        stepper.tick.stop()
    if job == "arm":
        stepper.run(STILL.repeat(2, axis=0))
        stepper.tick.submit(LoopRequest.arm(make_bench(), None))
    stepper.report(**report)
    rows = stepper.run(STILL.repeat(2100, axis=0))
    assert faults(stepper) == [cause]
    assert np.argmax(rows["flags"] & Flag.FAULT) + 1 == pytest.approx(ticks, abs=2)


def test_lateness_that_has_passed_is_forgotten():
    stepper = armed()
    for late, ticks in [(True, 600), (False, 3000), (True, 600)]:
        stepper.report(late=late)
        stepper.run(STILL.repeat(ticks, axis=0))
    assert faults(stepper) == []


def test_a_reset_that_fails_names_the_cause_that_stands():
    stepper = armed()
    holding(stepper, float("nan"))
    stepper.report("fault")
    stepper.tick.submit(LoopRequest.reset())
    stepper.run(STILL.repeat(2100, axis=0))
    assert faults(stepper) == ["not_finite", "driver"]
    stepper.report()
    stepper.tick.submit(LoopRequest.reset())
    assert not stepper.run(STILL.repeat(2, axis=0))["flags"][-1] & Flag.FAULT


@pytest.mark.parametrize(("torque", "seconds"), [(0.04, 2), (0.03, 4.8), (0.02, None)])
def test_overload_follows_i_squared_t(torque, seconds):
    stepper = armed(limits={"continuous_motor_torque": 0.02})
    rows = holding(stepper, torque, "motor_torque", ticks=20_000)
    assert faults(stepper) == ["overload"] * bool(seconds)
    assert np.count_nonzero(rows["torque_command"]) == pytest.approx(1000 * (seconds or 20), abs=2)


def test_a_stop_cancels_a_request_that_came_before_it():
    stepper = armed()
    stops = stepper.tick.stops
    stepper.tick.stop(now=True)
    stepper.tick.submit(LoopRequest.arm(make_bench(), None), stops)
    assert not (stepper.run(STILL.repeat(10, axis=0))["flags"] & Flag.ARMED).any()
    assert ("refused", "stopped") in [(event[0], event[4]) for event in stepper.tick.take_events()]


@pytest.mark.parametrize("velocity_hz", [0.01, 50, 300])
def test_no_filter_hides_a_runaway_from_the_speed_limit(velocity_hz):
    stepper = armed(filters={"velocity_hz": velocity_hz}, limits={"motor_speed": 100})
    time = np.arange(300) / 1000
    counts = 500 * time**2 * 16384 / (2 * np.pi)
    rows = stepper.run(np.round(np.column_stack([counts, counts / 10])) % 16384)
    assert faults(stepper) == ["speed"]
    # At 1000 rad/s² it passes the limit after 0.1 s, and a filter of 50 Hz lags by 3.2 ms.
    assert 0.1 <= time[np.argmax(rows["flags"] & Flag.FAULT)] <= 0.105
