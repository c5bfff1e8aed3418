"""The waveforms, against SciPy's and their definitions."""

import numpy as np
import pytest
from scipy import signal

from seadaq._cext.core import sample_wave
from seadaq.loop.excitation import Excitation
from tests.support.benches import make_bench

LEAD = 0.1


def wave(**keys):
    experiment = make_bench(experiments={"x": keys}).experiments["x"]
    return Excitation(experiment, 1000)


def at(excitation, times):
    return sample_wave(excitation.wave, times)


@pytest.mark.parametrize(("sweep", "method"), [("log", "logarithmic"), ("linear", "linear")])
def test_a_chirp_is_scipys_with_faded_ends(sweep, method):
    chirp = wave(kind="chirp", amplitude=2, band=[0.5, 100], duration=20, sweep=sweep, fade=1)
    time = np.arange(20_000) / 1000
    envelope = np.sin(np.pi / 2 * np.minimum(1, np.minimum(time, 20 - time))) ** 2
    expected = 2 * envelope * signal.chirp(time, 0.5, 20, 100, method, phi=-90)
    assert at(chirp, time + LEAD) == pytest.approx(expected, abs=1e-8)
    assert not at(chirp, np.linspace(20.1, 21, 10)).any()


def test_a_sine_keeps_its_phase_for_a_day():
    sine = wave(kind="sine", amplitude=1, frequency=8, duration=86_400)
    assert at(sine, LEAD + 86_000 + np.arange(4) / 32) == pytest.approx([0, 1, 0, -1], abs=1e-8)


def test_a_repeated_step_rests_as_long_as_it_holds():
    step = wave(kind="step", amplitude=3, duration=0.2, repeat=2)
    values = at(step, np.arange(700) / 1000)
    assert np.array_equal(values, np.repeat([0, 3, 0, 3], [100, 200, 200, 200]))
    assert step.duration == pytest.approx(0.7)


def test_a_staircase_holds_each_level_from_both_directions():
    stairs = wave(kind="staircase", amplitude=0.1, levels=2, hold=1, ramp=0.5)
    holds = at(stairs, LEAD + 0.5 + 1.5 * np.arange(8)[:, None] + np.linspace(0, 0.999, 5))
    assert holds == pytest.approx(np.outer([1, 2, 1, 0, -1, -2, -1, 0], [0.05] * 5))


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "staircase", "amplitude": 1, "levels": 1, "hold": 0.3, "repeat": 2},
        {"kind": "sine", "amplitude": 1, "frequency": 0.7, "duration": 3, "fade": 0.5, "repeat": 2},
    ],
)
def test_a_preload_comes_and_goes_without_a_jump(keys):
    preloaded = wave(offset=1, **keys)
    values = at(preloaded, np.arange(0, preloaded.total_duration + 0.01, 0.001))
    assert (values[0], values[1050], values[-1]) == (0, 1, 0)
    assert np.abs(np.diff(values)).max() < 0.006
