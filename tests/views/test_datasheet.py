import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from seadaq.analysis.control_runs import transparency_of_run
from seadaq.campaign.results import analyse_recordings
from seadaq.views.datasheet import actuator_sections
from seadaq.views.datasheet.page import render_datasheet
from seadaq.views.text.static import quantity
from tests.support.benches import CUBIC, SPRUNG_HOUSING, make_bench
from tests.support.simulated_runs import play, record

TORQUE = {"fixture": "locked", "controller": "torque", "excite": "output_torque"}
CHIRP = TORQUE | {"kind": "chirp", "band": [2, 120], "duration": 4}
BASELINE_LOOP = {
    "kp": 1.5,
    "kd": 0.0195,
    "derivative_hz": 300,
    "ki": 50,
    "proportional_weight": 0.65,
    "derivative_weight": 0.45,
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags = html, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    bench = make_bench(
        torque_loop=BASELINE_LOOP,
        efficiency={"coefficients": CUBIC, "range": 0.12},
        sim={"efficiency": CUBIC, "motor_friction": 2e-4},
        controllers={"torque": {}, "soft": {"elements": {"drag": {"at": "load", "damping": 0.05}}}},
        experiments={
            "plateaus": {"hold": 0.8, "ramp": 0.25},
            "sweep": {"duration": 5, "band": [2, 80]},
            "press": {"duration": 1},
            "small": CHIRP | {"amplitude": 0.05},
            "large": CHIRP | {"amplitude": 0.5},
            "kick": TORQUE | {"kind": "step", "amplitude": 0.05, "duration": 1},
            "unpowered": {"kind": "backdrive", "duration": 5},
            "floating": {"kind": "backdrive", "duration": 5, "controller": "torque"},
            "swung": {"kind": "backdrive", "duration": 3, "controller": "soft", "amplitude": 0.2},
            "walk": TORQUE | {"kind": "sine", "amplitude": 0.05, "frequency": 4, "duration": 2},
            "hum": {"kind": "sine", "amplitude": 0.01, "frequency": 5, "duration": 1},
        },
    )
    return analyse_recordings(record(tmp_path_factory.mktemp("runs"), bench))


@pytest.fixture(scope="module")
def page(results):
    return Page(render_datasheet(results.findings, results.recordings))


def test_the_control_figures_agree_with_theory(results):
    found = results.as_json()
    assert results.warnings == []
    small, large = found["bandwidth"]["small"], found["bandwidth"]["large"]
    # These gains give 56 Hz and no overshoot, and the torque limit caps 0.5 Nm near 33 Hz.
    assert (small["bandwidth_hz"], small["saturated"]) == (pytest.approx(56, rel=0.05), 0)
    assert large["bandwidth_hz"] == pytest.approx(33, rel=0.1)
    assert large["saturated"] > 0.1
    assert found["step"]["kick"]["overshoot"] < 0.01
    assert found["step"]["kick"]["settling_band"] == 0.02
    assert found["step"]["kick"]["final_std"] > 0.9 * 0.002 / np.sqrt(1000)
    assert abs(found["step"]["kick"]["static_error"]) < 0.01
    for rendering in found["rendered_stiffness"].values():
        assert rendering == pytest.approx({"requested": 1, "rendered": 1}, rel=0.02)
    assert found["rendered_stiffness"].keys() == {"press", "swung"}


def test_transparency_is_the_torque_that_turns_the_motor(results):
    unpowered, floating = map(results.as_json()["transparency"].get, ["unpowered", "floating"])
    phase = np.linspace(0, 2 * np.pi, 1000)
    speed, acceleration = 5 * np.pi * 2 * np.cos(phase), -5 * (2 * np.pi) ** 2 * np.sin(phase)
    needed = 10 * (4e-6 * acceleration + 2.9e-5 * speed + 2e-4 * np.sign(speed))
    assert unpowered["rms"] == pytest.approx(np.sqrt(np.mean(needed**2)), rel=0.05)
    assert (unpowered["amplitude"], unpowered["frequency"]) == pytest.approx((0.5, 1), rel=0.01)
    assert floating["rms"] < unpowered["rms"] / 5


def test_a_vibration_that_bypasses_the_spring_counts_against_transparency():
    def floating(noise):
        bench = make_bench(
            actuator={"type": "rfsea", **SPRUNG_HOUSING},
            torque_loop={"kd": 0.005, "derivative_hz": 25, "ki": 30},
            sim={"load_cell_noise": noise},
            controllers={"torque": {}},
            experiments={"floating": {"kind": "backdrive", "duration": 2, "controller": "torque"}},
        )
        return play(bench, "floating"), bench

    truth = floating(0.0)[0]["load_cell"][400:]
    found = transparency_of_run(*floating(0.01))
    assert (found.signal, found.rms) == ("load_cell", pytest.approx(truth.std(), rel=0.1))


def test_every_section_is_there_and_linked(page):
    anchors = [link.removeprefix("#") for link in page.values("href")]
    assert anchors == page.values("id")
    assert len(anchors) == 15
    assert "section is missing" not in page.html
    assert "Simulated." in page.html


def test_the_page_needs_no_other_file_and_its_plots_are_valid_svg(page):
    assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe"}
    assert not re.search(r"url\(|@import|\bnan\b|\bNone\b", re.sub(r'src="[^"]*"', "", page.html))
    assert len(page.values("src")) == 14
    for source in page.values("src"):
        svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert len(page.html) < 1_500_000


def test_hardware_is_not_called_simulated_and_the_users_text_is_escaped(results, tmp_path):
    path = tmp_path / "<i>$_{x$&.mcap"
    path.write_bytes(results.recordings["press"].path.read_bytes())
    alone = analyse_recordings([path])
    (recording,) = alone.recordings.values()
    recording.setup.update(simulated=False, bench_text="# </pre><script>alert(1)</script>")
    page = Page(render_datasheet(alone.findings, alone.recordings))
    assert not {tag for tag, _ in page.tags} & {"script", "i"}
    assert "simulat" not in page.html.split("</style>")[1].split("<details>")[0].lower()
    assert "section is missing" not in page.html
    assert "a locked staircase" in page.html.split('id="not-measured"')[1]


def test_a_plot_that_fails_affects_only_its_section(results, monkeypatch):
    monkeypatch.setattr(actuator_sections, "plot_criteria_gains", lambda *_: 1 / 0)
    alone = analyse_recordings([results.recordings["kick"].path])
    html = render_datasheet(alone.findings, alone.recordings)
    assert "ZeroDivisionError" in html.split('id="criteria"')[1].split("</section>")[0]
    assert "<img" in html.split('id="step"')[1]


@pytest.mark.parametrize(
    ("value", "margin", "text"),
    [
        (4.80123, 0.0123, "4.801 ± 0.012"),
        (2524.518, 49.2, "2525 ± 49"),
        (3.99991e-6, 1.3e-9, "(3.9999 ± 0.0013)e-6"),
        (0.0, 2.2e-7, "(0.0 ± 2.2)e-7"),
        (1.0, 1e-15, "1.00000 ± 0.00001"),
        (48001.5, np.nan, "48000"),
        (-7.8e-4, np.nan, "-7.8e-4"),
        (np.nan, np.nan, "not measured"),
    ],
)
def test_a_value_has_the_digits_that_its_margin_supports(value, margin, text):
    assert quantity(value, "", margin) == text
