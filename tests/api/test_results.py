"""Every analysis takes a recording, a file or arrays, and every result prints and draws itself."""

import json
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy import signal

import seadaq
from tests.api.recorded import record
from tests.motion.knee import knee

TIME = np.arange(2000) / 500
NOISE = np.random.default_rng(0).normal(size=len(TIME))
LOADS = 10 * np.sin(np.linspace(0, 4 * np.pi, 200))
LEVELS = np.random.default_rng(1).uniform(-1, 1, 20)


def lagged(values):
    """A first-order lag of 10 rad/s."""
    return signal.lsim(([10], [1, 10]), values, TIME, interp=False)[1] + 1e-4 * NOISE[::-1]


CASES = {
    "estimate_frf": (NOISE, lagged(NOISE), "bandwidth_hz", 10 / (2 * np.pi)),
    "measure_step": (1.0 * (TIME > 1), lagged(TIME > 1), "rise_time", np.log(9) / 10),
    "fit_spring": (LOADS / 250 + 1e-6 * NOISE[:200], LOADS, "stiffness", 250),
    "fit_efficiency": (LEVELS, 0.8 * LEVELS + 1e-4 * NOISE[:20], "coefficients", [0.8]),
}


def assert_presentable(result):
    assert len(repr(result)) < 200
    assert "\n" not in repr(result)
    assert len(BeautifulSoup(result._repr_html_(), "html.parser").select("tr")) > 1
    assert result.plot().axes[0].lines
    assert json.loads(json.dumps(result.as_json(), allow_nan=False)) == result.as_json()


@pytest.mark.parametrize("name", CASES)
def test_arrays_and_the_columns_of_a_file_give_the_same(name, tmp_path):
    first, second, key, expected = CASES[name]
    analyse, options = getattr(seadaq, name), {"rate": 500} if len(first) == len(TIME) else {}
    np.savetxt(
        path := tmp_path / "log.csv", np.c_[first, second], "%.17g", ",", header="a,b", comments=""
    )
    result = analyse(first, list(second), **options)
    assert getattr(result, key) == pytest.approx(expected, rel=0.03)
    assert getattr(analyse(str(path), "a", "b", **options), key) == pytest.approx(
        getattr(result, key)
    )
    assert_presentable(result)
    with pytest.raises(seadaq.InputError, match="must be the name of a column"):
        analyse(path, first, second, **options)
    with pytest.raises(seadaq.InputError, match="as an array"):
        analyse(first, "b", **options)
    with pytest.raises(seadaq.InputError, match="too many signals"):
        analyse(first, second, 500)


def test_signals_keep_their_keywords():
    found = seadaq.estimate_frf(input=NOISE, output=2 * NOISE, time=TIME)
    assert found.within((1, 10)).at(5.0) == pytest.approx(2, rel=1e-3)
    with pytest.raises(seadaq.InputError, match="input is given twice"):
        seadaq.estimate_frf(NOISE, input=NOISE, rate=500)


def test_weights_on_a_lever_as_arrays():
    mass = np.arange(8.0)
    angle = mass * 9.80665 * 0.2 / 100 + 1e-6 * NOISE[:8]
    assert seadaq.fit_spring(angle, mass=mass, lever=0.2).stiffness == pytest.approx(100, rel=1e-3)


def test_a_figure_shows_in_a_notebook_without_pyplot():
    figure = seadaq.fit_spring(*CASES["fit_spring"][:2]).plot()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_an_edited_figure_is_saved_for_a_paper_without_its_flaws(tmp_path):
    command, response, *_ = CASES["measure_step"]
    spiked = response + 5 * (np.arange(len(TIME)) == 1500)
    figure = (step := seadaq.measure_step(command, spiked, rate=500)).plot()
    assert step.flaws
    figure.axes[0].set_ylabel("my torque")
    data = figure.save_for_paper(tmp_path / "step.svg")
    picture = (tmp_path / "step.svg").read_text()
    assert ('width="252pt"' in picture, "my torque" in picture) == (True, True)
    assert "spike" not in picture + data.read_text()


def test_a_step_with_a_slow_tail_also_shows_its_rise():
    time = np.arange(4000) / 1000 - 0.5
    after = np.maximum(time, 0)
    response = 1 - 0.9 * np.exp(-after / 0.005) - 0.1 * np.exp(-after / 0.3)
    response += 1e-4 * np.tile(NOISE, 2)
    whole, rise = seadaq.measure_step(1.0 * (time >= 0), response, rate=1000).plot().axes
    assert whole.get_xlim()[1] > 0.3 * np.log(0.1 / 0.02) > rise.get_xlim()[1]


def test_a_recording_refuses_another_rate_than_its_own(tmp_path):
    path = record(tmp_path / "step.mcap", "step")
    for analyse in (seadaq.estimate_frf, seadaq.measure_step):
        with pytest.raises(seadaq.InputError, match="was recorded at 1000 Hz"):
            analyse(path, "excitation", "load_cell", rate=500)
    assert seadaq.measure_step(path, "excitation", "load_cell", rate=1000).final > 19


def test_the_remedy_for_an_unstable_loop_makes_it_stable():
    def message(**gains):
        found = seadaq.check(knee(torque_loop=gains, experiments=None))
        return found.controllers["zero"].message

    ki = float(re.search(r"Lower torque_loop\.ki to ([\d.]+)", message(kp=1.0, ki=200))[1])
    assert "is stable" in message(kp=1.0, ki=ki)
    assert "Lower the torque loop's gains" in message(kp=100, ki=1)


@pytest.mark.long
def test_the_results_of_recordings_and_benches(tmp_path):
    sweep, walk = (record(tmp_path / f"{name}.mcap", name) for name in ("sweep", "walk"))
    bench = knee(experiments=None)
    results = [seadaq.identify(sweep), seadaq.measure_cycles(walk), seadaq.report(walk)]
    for result in (
        *results,
        seadaq.check(bench),
        seadaq.tune(bench),
        seadaq.compare_designs(all_types=True),
    ):
        assert_presentable(result)
        assert len(result.save_figure(tmp_path / "figure.pdf").read_text().splitlines()) > 50
    copy = seadaq.export_recording(walk, tmp_path / "walk.csv")
    assert len(copy.read_text().splitlines()) == len(seadaq.load_recording(walk)) + 1
    assert seadaq.recover_recording(walk) == walk
