"""The inertia that a driver's current loop seems to add."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from seadaq.analysis.design.loop_model import corner_cases
from seadaq.analysis.identify.back_emf import BackEmf, back_emf_of
from seadaq.bench.signals import ROW
from seadaq.loop.feedforward import open_loop_law
from tests.support.benches import make_bench
from tests.support.simulated_runs import Run


@pytest.mark.parametrize("hertz", [2, 10, 25])
def test_the_held_command_loses_what_the_loops_transfer_function_says(hertz):
    inertia, lag, period, s = 1e-5, 0.0015, 0.004, 2j * math.pi * hertz
    rows = np.zeros(1000, ROW)
    rows["time"] = period * np.arange(len(rows))
    rows["motor_angle"] = np.exp(s * rows["time"]).real
    net = BackEmf(inertia, lag).net_command(rows)
    found = 2 * np.mean((net * np.exp(-s * rows["time"]))[250:750])
    hold = -np.expm1(-s * period) / (s * period)
    assert found * hold == pytest.approx(-inertia * s**2 / (1 + lag * s), rel=0.005)


@pytest.mark.parametrize("device", [None, {}, {"back_emf": {}}, {"back_emf": {"inertia": "x"}}])
def test_a_recording_that_says_nothing_of_it_keeps_its_command(device):
    rows = np.zeros(10, ROW)
    rows["time"], rows["motor_angle"], rows["torque_applied"] = range(10), np.arange(10) ** 2, 1
    assert (
        back_emf_of(
            SimpleNamespace(setup={"device": device}, rows=rows, experiment=None, bench=None)
        )
        .net_command(rows)
        .tolist()
        == [1] * 10
    )


def swept_knee(share):
    bench = make_bench(joint="knee", sim={"back_emf_share": share})
    rows = Run(bench, measures_torque=True).play("sweep")
    return SimpleNamespace(setup={}, rows=rows, bench=bench, experiment=bench.experiments["sweep"])


def test_the_measured_torque_shows_it_whatever_its_own_scale_and_noise():
    run = swept_knee(0.2)
    noise = np.random.default_rng(0).normal(0, 0.02, len(run.rows))
    run.rows["torque_measured"] = 1.2 * run.rows["torque_measured"] + noise
    found = back_emf_of(run)
    assert found.inertia == pytest.approx(0.2 * 1.3e-4, rel=2 * found.relative_std)
    assert found.relative_std < 0.05


def test_an_ideal_current_loop_or_an_echo_of_the_command_shows_none():
    assert back_emf_of(swept_knee(0.0)).inertia == 0
    run = swept_knee(0.2)
    run.rows["torque_measured"] = run.rows["torque_applied"]
    assert back_emf_of(run).inertia == 0


def test_the_controllers_design_has_the_heavier_rotor():
    bench = make_bench(actuator={"motor_inertia": 4e-6, "back_emf_share": 0.25})
    inertias = [case.plant.motor_inertia for case in corner_cases(bench)]
    assert [*inertias, open_loop_law(bench).model.motor.inertia] == pytest.approx(
        [5e-6] * (len(inertias) + 1)
    )
    assert bench.actuator.plant().motor_inertia == 4e-6
