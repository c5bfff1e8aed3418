"""Each check of the screening, on what it must find and on what looks like it."""

import numpy as np
import pytest

from seadaq.analysis.screening.flaw import name_rows
from seadaq.analysis.screening.screen import screen

TIME = np.arange(4000) / 1000
COMMAND = np.sin(2 * np.pi * (TIME + 0.6 * TIME**2))
MOTION = 2 * np.sin(2 * np.pi * (TIME + 0.6 * TIME**2) - 0.5) + 0.3
NOISE = np.random.default_rng(0).normal(0, 1e-3, len(TIME))
STEP = 1.0 * (TIME >= 1)


def screened(output, time=TIME, command=COMMAND):
    return screen({"command": command, "output": output}, time, commands=["command"])


def found(log):
    return [(flaw.kind, flaw.action, flaw.rows.tolist()) for flaw in log.flaws]


def changed(values, rows, value):
    values = values.copy()
    values[rows] = value
    return values


@pytest.mark.parametrize("rows", [[700], [700, 701, 702], [700, 704, 2500]])
@pytest.mark.parametrize("height", [0.08, -5, 1e6])
def test_a_spike_is_repaired(rows, height):
    log = screened(changed(MOTION + NOISE, rows, MOTION[rows] + height))
    assert found(log) == [("spike", "repaired", rows)]
    assert np.abs(log.signals["output"] - MOTION).max() < 0.006


def test_a_first_row_that_is_cut_off_is_left_out():
    assert found(screened(changed(MOTION + NOISE, 0, 87))) == [("spike", "left out", [0])]


def test_a_pulse_in_the_command_is_cut_out_unless_it_is_the_excitation():
    log = screened(MOTION, command=changed(COMMAND, 900, 30))
    assert (found(log), log.breaks.tolist()) == ([("spike", "left out", [900])], [900])
    assert found(screened(MOTION, command=changed(NOISE, 900, 30))) == []


@pytest.mark.parametrize(
    ("value", "first"), [(0, 1200), (-999, 1200), ((MOTION + NOISE)[1200], 1201)]
)
def test_a_sensor_that_drops_out_or_freezes_is_left_out(value, first):
    log = screened(changed(MOTION + NOISE, slice(1200, 1290), value))
    assert found(log) == [("dropout", "left out", list(range(first, 1290)))]
    assert np.isnan(log.signals["output"][first:1290]).all()


@pytest.mark.parametrize("noise", [0, 1])
def test_clipping_is_left_out(noise):
    reading = MOTION + noise * NOISE
    rows = np.flatnonzero(reading >= 1.8).tolist()
    assert found(screened(np.minimum(reading, 1.8))) == [("clipping", "left out", rows)]


@pytest.mark.parametrize("period", [2 * np.pi, 25, 8, 7.3])
def test_a_wrap_of_any_period_is_undone(period):
    angle = 9 * TIME + 3 * MOTION + NOISE
    log = screened((angle + period / 2) % period - period / 2)
    assert [flaw.kind for flaw in log.flaws] == ["wrap"]
    assert np.ptp(log.signals["output"] - angle) < 1e-9


def test_a_slow_angle_that_wraps_to_and_fro_in_its_noise():
    angle = 0.02 * (TIME - 2) + NOISE
    assert np.ptp(screened(angle % (2 * np.pi)).signals["output"] - angle) < 1e-9


@pytest.mark.parametrize("period", [2, 3.3, 10])
def test_only_the_new_values_of_a_slow_sensor_are_used(period):
    fresh = np.ceil(np.arange(0, len(TIME) - 1, period)).astype(int)
    log = screened(np.repeat((MOTION + NOISE)[fresh], np.diff(fresh, append=len(TIME))))
    assert np.flatnonzero(np.isfinite(log.signals["output"])).tolist() == fresh.tolist()
    assert f"every {period:g} rows" in log.warnings[0]


@pytest.mark.parametrize("size", [0.37, -1.9, -4294.967296, 86_400])
def test_a_jump_of_the_clock_is_taken_out_if_the_signals_go_on(size):
    log = screened(MOTION + NOISE, TIME + size * (TIME >= 2.1))
    assert found(log) == [("clock", "repaired", [2100])]
    assert log.time == pytest.approx(TIME, abs=1e-6)


def test_one_wrong_timestamp_is_mended():
    assert screened(MOTION + NOISE, changed(TIME, 1500, 0)).time == pytest.approx(TIME, abs=1e-6)


def test_rows_that_are_lost_keep_their_gap():
    kept = (TIME < 2) | (TIME > 2.13)
    log = screened((MOTION + NOISE)[kept], TIME[kept], COMMAND[kept])
    assert (found(log), log.time.tolist()) == ([], TIME[kept].tolist())


def test_rows_that_are_lost_without_a_trace_in_the_clock_cut_the_log():
    kept = (TIME < 2) | (TIME > 2.13)
    log = screened((MOTION + NOISE)[kept], TIME[: kept.sum()], COMMAND[kept])
    assert found(log) == [("jump", "left out", [2000])]


@pytest.mark.parametrize("order", [np.arange(4000)[::-1], np.r_[:50, 51, 50, 52:4000]])
def test_rows_out_of_order_are_sorted(order):
    log = screened((MOTION + NOISE)[order], TIME[order], COMMAND[order])
    assert log.signals["output"].tolist() == (MOTION + NOISE).tolist()


def test_two_runs_in_one_file_are_not_interleaved():
    log = screened(np.tile(MOTION + NOISE, 2), np.tile(TIME, 2), np.tile(COMMAND, 2))
    assert (log.rows, log.breaks.tolist()) == (None, [4000])


@pytest.mark.parametrize(
    "stamps",
    [
        np.ceil(TIME / 0.033) * 0.033,
        np.maximum.accumulate(TIME + np.random.default_rng(1).exponential(4e-4, len(TIME))),
    ],
    ids=["batches", "late"],
)
def test_even_samples_with_uneven_stamps_get_their_rate_back(stamps):
    assert np.diff(screened(MOTION + NOISE, stamps).time) == pytest.approx(1e-3, rel=1e-3)


def _sticking():
    position, path = 0.0, []
    for push in 2 * COMMAND:
        position += 0.01 * (push - position - np.clip(push - position, -0.9, 0.9))
        path.append(position)
    return np.array(path)


_RANDOM = np.random.default_rng(2)
_SQUARE = np.sign(np.sin(7 * TIME + 0.1))
_BINARY = np.repeat(_RANDOM.choice([-1.0, 1.0], 800), 5)
_WHITE = _RANDOM.normal(size=4000)
CLEAN = {
    "a step followed at once": (STEP, 2 * np.pi * STEP + NOISE),
    "an exact step": (STEP, STEP * -np.expm1(-(TIME - 1).clip(0) / 0.01)),
    "a square wave": (_SQUARE, np.roll(_SQUARE, 20) + NOISE),
    "a sawtooth": (6 * (TIME % 0.7), 5 * (TIME % 0.7) + NOISE),
    "binary noise": (_BINARY, np.convolve(_BINARY, np.ones(3), "same") + NOISE),
    "white noise": (_WHITE, np.roll(_WHITE, 2) + NOISE),
    "a coarse encoder": (COMMAND, np.round(3 * MOTION)),
    "friction": (COMMAND, np.round(_sticking(), 4)),
    "a hammer": (
        np.exp(-(((TIME - 1) / 0.0015) ** 2)),
        STEP * np.exp(-5 * (TIME - 1).clip(0)) * np.sin(80 * (TIME - 1))
        + np.convolve(NOISE, np.hanning(30) / 4, "same"),
    ),
    "a trapezoid": (
        np.clip(2 * COMMAND, -1, 1),
        np.clip(2 * np.append(np.zeros(4), COMMAND[:-4]), -1, 1) + NOISE,
    ),
    "a bounce": (COMMAND, np.abs(MOTION) + NOISE),
    "a speed of 0 at rest": (STEP, STEP * (NOISE - np.expm1(-(TIME - 1).clip(0) / 0.1))),
    "a saturated command": (np.clip(COMMAND, -0.5, 0.5), MOTION + NOISE),
    "an angle that swings by half a turn": (COMMAND, np.pi * np.sin(900 * TIME)),
}


@pytest.mark.parametrize("name", CLEAN)
def test_what_only_looks_like_a_flaw_is_kept(name):
    command, output = CLEAN[name]
    assert screened(output, command=command).warnings == []


def test_rows_are_named_from_1_as_ranges():
    assert name_rows(np.array([6])) == "row 7"
    assert name_rows(np.array([6, 119, 120, 121, 899])) == "rows 7, 120-122 and 900"
    assert name_rows(np.arange(0, 40, 2), 2) == "rows 1, 3 and 18 more"


def test_a_limit_that_lies_before_the_noise_is_found():
    log = screened(np.clip(MOTION, -1.3, 1.8) + NOISE)
    (flaw,) = log.flaws
    assert set(np.flatnonzero((MOTION > 1.8) | (MOTION < -1.3))) - set(flaw.rows) == set()
    assert (flaw.kind, np.abs(MOTION[flaw.rows] - 0.25).min() > 1.54) == ("clipping", True)


def test_late_stamps_that_go_back_are_no_jumps():
    log = screened(MOTION + NOISE, TIME + np.random.default_rng(1).exponential(4e-4, len(TIME)))
    assert (np.diff(log.time), len(log.flaws)) == (pytest.approx(1e-3, rel=1e-4), 1)


def test_a_sensor_that_refreshes_at_random():
    is_new = np.append(True, np.random.default_rng(1).random(len(TIME) - 1) < 0.3)
    log = screened((MOTION + NOISE)[np.maximum.accumulate(np.arange(len(TIME)) * is_new)])
    assert np.isfinite(log.signals["output"]).tolist() == is_new.tolist()


def test_an_instruments_code_for_overflow_is_a_missing_value():
    assert found(screened(changed(MOTION, 50, 9.9e37))) == [("missing", "left out", [50])]
