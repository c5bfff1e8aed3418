"""The window and `seadaq record` against the real daemon."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from seadaq.bench.signals import Flag
from tests.support.benches import CUBIC
from tests.support.daemons import FORGIVING, HOLDING
from tests.support.windows import curve, headers, open_window, read, show_until

# A constant torque is stable at any delay.
PUSHING = {
    "controllers": {"push": {"elements": {"steady": {"kind": "torque", "torque": 0.1}}}},
    "sim": {"fixture": "locked"},
}
SHORT = {"sweep": {"duration": 6, "band": [2, 60]}, "plateaus": {"hold": 0.6, "levels": 4}}


def shows(window, state):
    show_until(window, lambda: read(window.indicators.state) == state)


def watch_experiment(window, running, name, latest):
    with ThreadPoolExecutor(1) as script:
        recording = script.submit(running.client.do, name)
        show_until(window, lambda: recording.done() and latest() and latest().final)
    return recording.result()


def test_the_live_estimates_end_as_those_of_the_recordings(benches, cli):
    running = benches.with_recorder(sim={"efficiency": CUBIC}, experiments=SHORT)
    with open_window(running.stream) as window:
        shows(window, "DISARMED")
        running.arm()
        sweep = watch_experiment(window, running, "sweep", lambda: window.source.frf)
        running.simulator.inject("fixture", fixture="locked")
        stairs = watch_experiment(window, running, "plateaus", lambda: window.source.efficiency)

        saved = cli("frf", sweep, "--json").json
        response = np.array(saved["real"]) + 1j * np.array(saved["imag"])
        np.testing.assert_allclose(window.source.frf.frf.response, response, rtol=1e-9)
        place, level = window.bode.measured[0].getData()
        assert 10 ** place[[0, level.argmax(), -1]] == pytest.approx([2, 22.16, 60], abs=0.3)
        expected = np.interp(10**place, saved["frequency"], 20 * np.log10(np.abs(response)))
        np.testing.assert_allclose(level, expected, atol=1e-6)
        # The bench file's model is the truth, but for its efficiency of 0.85.
        model = np.interp(place, *window.bode.model[0].getData())
        assert np.median(level - model) == pytest.approx(20 * np.log10(0.85), abs=0.1)
        assert "resonance 22." in read(window.bode.header)

        command, delivered = window.efficiency.points.getData()
        assert len(command) == 16
        assert delivered == pytest.approx(0.85 * command - 8 * command**3, abs=5e-4)
        fit = cli("efficiency", stairs, "--json").json
        assert window.source.efficiency.efficiency.coefficients == pytest.approx(
            fit["coefficients"]
        )
        assert "0 lost" in read(window.indicators.counts)


def test_the_window_shows_signals_and_faults_and_stops_the_motor(benches):
    running = benches.in_process(**HOLDING)
    with open_window(running.stream) as window:
        shows(window, "DISARMED")
        assert "no zero yet" in read(window.indicators.activity)
        running.arm("held")
        shows(window, "ARMED")
        assert "controller held" in read(window.indicators.activity)
        # 1 Nm/rad × 0.2 rad at the output, through a gear of 10 and a spring of 4.8 Nm/rad.
        held = pytest.approx(0.2 / 4.8, rel=0.05)
        show_until(window, lambda: np.median(curve(window, "deflection")[1]) == held)
        show_until(window, lambda: np.median(window.spring.points.getData()[0]) == held)
        assert np.median(window.spring.points.getData()[1]) == pytest.approx(0.2, rel=0.05)
        assert headers(window)[0].startswith("Motor torque (Nm) limit ±0.12 torque_applied +0.0")
        assert headers(window)[1].startswith("Deflection (rad) limit ±0.4 deflection +0.0")

        show_until(window, window.stop.isEnabled)
        QTest.mouseClick(window.stop, Qt.MouseButton.LeftButton)
        shows(window, "DISARMED")
        assert running.simulator.true_torque()[-1] == 0

        running.client.arm()
        running.simulator.inject("unplug")
        shows(window, "FAULT")
        assert running.fault()["remedy"] in read(window.indicators.banner)


def test_escape_ramps_down_and_a_second_press_cuts(benches):
    slow = {"device": FORGIVING, "limits": {"stop_time": 10}}
    running = benches.in_process(lockstep=False, **slow, **PUSHING).arm("push")
    with open_window(running.stream) as window:
        show_until(window, lambda: window.stop.isEnabled() and window.isActiveWindow())
        QTest.keyClick(window, Qt.Key.Key_Escape)
        began = running.until(lambda status: status["signals"]["flags"] & Flag.STOPPING)
        show_until(window, lambda: not window.stop.isDown())
        assert read(window.indicators.state) == "ARMED"
        QTest.keyClick(window, Qt.Key.Key_Escape)
        ended = running.until(lambda status: status["state"] == "disarmed")
        assert ended["signals"]["time"] - began["signals"]["time"] < 9


def test_the_window_outlives_a_frozen_and_a_restarted_daemon(benches):
    running = benches.as_process("--recorder", "none")
    with open_window(running.stream) as window:
        show_until(window, window.stop.isEnabled)
        running.process.send_signal(signal.SIGSTOP)
        shows(window, "NO SIGNAL")
        running.process.kill()
        shows(window, "NO DAEMON")
        assert not window.stop.isEnabled()
        assert len(curve(window, "deflection")[0])
        second = benches.in_process(
            endpoints={"stream": running.stream}, limits={"deflection": 0.3}, name="second"
        )
        show_until(window, lambda: "limit ±0.3" in "".join(headers(window)))
        show_until(window, lambda: window.stop.isEnabled() and window.source.traces.rows > 100)
        assert read(window.indicators.activity).startswith("second (simulated)")
        assert window.source.status["control"] == second.control


def test_a_screenshot_of_the_stream(benches, cli, tmp_path):
    running, picture = benches.in_process(), tmp_path / "live.png"
    outcome = cli("plot", "--stream", running.stream, "--screenshot", picture, "--after", 0.3)
    assert (outcome.status, QImage(picture).width()) == (0, 1280)


def test_record_is_the_daemons_recorder_and_agrees_with_frf(benches, cli, tmp_path):
    running = benches.in_process(records=True, experiments=SHORT)
    options = ("--stream", running.stream, "--out", tmp_path, "--count", 1, "--json")
    process = benches.spawn("record", *options, stdout=subprocess.PIPE)
    running.until(lambda status: status["recorders"])
    path = running.arm().client.do("sweep")
    printed = json.loads(process.communicate()[0])
    assert (process.returncode, printed["recordings"]) == (0, {"sweep": str(path)})
    saved = json.loads(path.with_suffix(".frf.json").read_text())
    assert printed["results"]["sweep"] == saved
    later = cli("frf", path, "--json").json
    for key in ("frequency", "real", "imag", "std", "coherence", "resonance_hz"):
        assert saved[key] == pytest.approx(later[key], rel=1e-9)
