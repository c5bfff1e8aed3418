"""Cyclic work and the output impedance, against signals whose answers are known."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from seadaq import AnalysisError
from seadaq.analysis.motion.cycles import cycles_of_run
from seadaq.analysis.motion.impedance import impedance_of_run
from seadaq.analysis.motion.signals import output_torque
from seadaq.bench.signals import ROW, Flag
from tests.motion.knee import KNEE, SINE, knee
from tests.support.benches import merged
from tests.support.closed_loop import experiment
from tests.support.recordings import write_recording

HZ = 0.8


def made_up(seconds, phase=lambda time: math.tau * HZ * time, drift=0.0, seed=0):
    """Request 30 sin φ, torque 30 sin(φ - 0.02) + `drift` t, and angle -0.4 cos φ."""
    rows = np.zeros(round(1000 * seconds), ROW)
    time = rows["time"] = np.arange(len(rows)) / 1000
    torque = 30 * np.sin(phase(time) - 0.02) + drift * time
    rows["load_cell"] = torque + np.random.default_rng(seed).normal(0, 0.1, len(rows))
    rows["torque_request"], rows["deflection"] = 30 * np.sin(phase(time)), torque / 330
    rows["spring_torque"] = torque
    rows["load_angle"] = -0.4 * np.cos(phase(time))
    rows["motor_angle"] = 49 * rows["load_angle"]
    rows["torque_applied"] = rows["torque_delivered"] = 0.7 * np.sin(phase(time + 0.0005))
    rows["temperature"], rows["flags"] = 25 + 0.1 * time, Flag.CLOSED_LOOP | Flag.PLAYING
    return rows


def cycles(rows, played=None, period=None, **changes):
    bench = knee(**merged({"actuator": {"delay": 0.0}}, changes))
    return cycles_of_run(
        SimpleNamespace(bench=bench, experiment=played, events=()), rows, bench, period
    )


def test_the_figures_of_a_cycle_are_those_of_its_integrals():
    played = experiment(**SINE | {"frequency": HZ, "duration": 20})
    found = cycles(made_up(20), played, device={"motor_constant": 0.1})
    assert (found.count, found.defined_by, found.signal) == (14, "the waveform", "load_cell")
    expected = {
        "duration": 1 / HZ,
        "rms_error": math.hypot(30 * 0.02 / math.sqrt(2), 0.1),
        "output_work": math.pi * 30 * 0.4 * math.cos(0.02),
        "motor_work": math.pi * 0.7 * 49 * 0.4,
        "rms_motor_torque": 0.7 / math.sqrt(2),
        "heat": 0.7**2 / 2 / HZ / 0.1**2,
    }
    assert {key: found.per_cycle[key].mean() for key in expected} == pytest.approx(
        expected, rel=0.004
    )
    error, phase = found.by_phase["error"], math.tau * np.arange(100) / 100
    assert error.mean == pytest.approx(-0.6 * np.cos(phase), abs=0.1)
    assert error.std.mean() == pytest.approx(0.09, abs=0.015)


def test_a_late_load_encoder_does_not_turn_a_spring_into_work():
    rows = made_up(10)
    rows["load_cell"] = -100 * rows["load_angle"]
    rows["deflection"], rows["load_angle"] = rows["load_cell"] / 330, np.roll(rows["load_angle"], 2)
    rows["spring_torque"] = rows["load_cell"]
    work = cycles(rows, sensing={"encoder_skew": 0.002}).per_cycle["output_work"]
    assert work == pytest.approx(0, abs=0.005)
    assert abs(cycles(rows).per_cycle["output_work"].mean()) > 0.4


def test_the_drift_is_found_and_its_interval_covers_the_truth():
    covered = 0
    for seed in range(40):
        found = cycles(made_up(30, drift=0.004, seed=seed))
        change, margin = found.drift("mean_error")
        covered += abs(change - 0.004 * np.ptp(found.per_cycle["start"])) < margin
        assert margin < 0.01
    assert covered >= 35
    assert cycles(made_up(8)).drift("mean_error") is None


def test_uneven_strides_with_two_bumps_and_a_pause_are_each_one_cycle():
    durations = [1.2, 1.1, 1.3, 1.15, 1.25, 1.2, 1.1, 4.0, 1.2, 1.3, 1.1, 1.2, 1.25, 1.15, 1.2, 1.2]
    starts = np.cumsum([0, *durations])
    knots = np.insert(starts, 8, starts[7] + 1.2)
    turns = np.insert(np.arange(len(starts)), 8, 8)

    def phase(time):
        return math.tau * np.interp(time, knots, turns)

    rows = made_up(starts[-1], phase)
    rows["load_angle"] += 0.15 * np.sin(2 * phase(rows["time"]))
    found = cycles(rows)
    assert found.defined_by == "load_angle"
    assert found.count == 13
    assert 1.09 < found.per_cycle["duration"].min() < found.per_cycle["duration"].max() < 1.31


@pytest.mark.parametrize("cell", [math.nan, 0.0, "clipped"])
def test_a_load_cell_that_does_not_show_the_torque_is_not_used(cell):
    rows = made_up(8)
    rows["load_cell"] = rows["load_cell"].clip(-20, 20) if cell == "clipped" else cell
    assert cycles(rows, actuator={"backlash": 0.0}).signal == "spring_torque"


def test_what_does_not_repeat_is_declined_unless_a_period_is_given():
    rows = made_up(10, phase=lambda time: 0.3 * time)
    with pytest.raises(AnalysisError, match="--period"):
        cycles(rows)
    assert cycles(rows, period=2).count == 4


def test_a_load_cell_that_was_zeroed_with_the_spring_wound_gives_the_same_cycles():
    clean, tared = made_up(10), made_up(10)
    tared["load_cell"] += 1.85
    expected, found = (output_torque(rows) for rows in (clean, tared))
    assert found[0] == "load_cell"
    assert found[1] == pytest.approx(expected[1], abs=1e-4)
    assert found[1] == pytest.approx(clean["load_cell"], abs=0.01)


def test_a_known_impedance_is_found_at_each_frequency_of_a_sweep():
    rows = made_up(30)
    time, growth = rows["time"], math.log(20) / 30
    angle = 0.3 * np.sin(math.tau * 0.5 * np.expm1(growth * time) / growth) * np.exp(-growth * time)
    speed = np.gradient(angle, time)
    rows["load_cell"] -= 30 * np.sin(math.tau * HZ * time - 0.02)
    rows["load_cell"] -= 40 * angle + 1.5 * speed + 0.05 * np.gradient(speed, time)
    rows["deflection"], rows["load_angle"] = rows["load_cell"] / 330, np.round(angle / 4e-4) * 4e-4
    rows["spring_torque"] = rows["load_cell"]
    found = impedance_of_run(rows, knee())
    s = 2j * np.pi * found.frequency
    unfaded = 0.5 * 20**0.15, 0.5 * 20**0.85
    assert 0.5 < found.frequency[0] < unfaded[0] < unfaded[1] < found.frequency[-1] < 10
    assert found.impedance == pytest.approx(40 / s + 1.5 + 0.05 * s, rel=0.03)


def test_a_single_sine_gives_a_single_point():
    found = impedance_of_run(made_up(7.3), knee())
    assert found.frequency == pytest.approx([HZ], rel=0.01)
    assert found.impedance == pytest.approx(
        [-30 * np.exp(-0.02j) / (0.4 * math.tau * HZ)], rel=0.01
    )


def test_a_run_reports_cycles_and_the_impedance_of_a_swept_load(benches):
    swept = {"kind": "backdrive", "controller": "stance", "duration": 15}
    swept["motion"] = {"amplitude": 0.2, "band": [0.5, 10]}
    walk = SINE | {"duration": 5, "motion": {"amplitude": 0.3, "frequency": 1}}
    changes = merged(KNEE, {"experiments": {"swept": swept, "walk": walk}})
    result = benches.characterise("swept", "walk", **changes)
    assert result["cycles"]["walk"]["rms_error"] < 0.3
    assert result["impedance"]["swept"]["stiffness"][1] == pytest.approx(99.4, rel=0.03)
    assert result["rendered_stiffness"] == {}
    page = (result["recordings"]["walk"].path.parent / "report.html").read_text()
    assert all(f'id="{anchor}"' in page for anchor in ("cycles", "impedance", "region"))
    assert "this section is missing" not in page


def test_the_command_prints_and_draws_the_cycles(cli, tmp_path):
    bench = knee(experiments={"walk": SINE | {"frequency": HZ, "duration": 20}})
    path = write_recording(tmp_path / "walk.mcap", made_up(20), bench, "walk")
    printed = cli("cycles", path, "--plot", tmp_path / "cycles.png")
    assert "0.436 Nm RMS, 1.45% of the peak" in printed.out
    assert (tmp_path / "cycles.png").stat().st_size > 10_000
    drift = cli("cycles", path, "--json").json["drift"]["temperature"]
    assert drift["change"] == pytest.approx(0.1 * 13 / HZ, rel=1e-3)
    assert cli("cycles", path, "--period", "-1").status == 2


def test_check_lists_and_draws_the_stable_region(cli, benches, tmp_path):
    path = benches.write(**KNEE | {"experiments": None})
    assert "a script can add" in cli("check", path, "--plot", tmp_path / "map.png").out
    assert (tmp_path / "map.png").stat().st_size > 10_000
    stance = cli("check", path, "--json").json["controllers"]["stance"]
    at_lowest = stance["impedance"]["magnitude"][0] * math.tau * stance["impedance"]["frequency"][0]
    assert at_lowest == pytest.approx(99.4, rel=0.01)
    assert len(stance["stable_region"]["least_damping"]) == 48
