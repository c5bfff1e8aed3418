"""What must hold for any device: on the simulator, or on real hardware with --hardware BENCH.

On hardware the motor gets a tenth of `limits.motor_torque` for a few seconds.
"""

import signal
import time
from pathlib import Path

import numpy as np
import pytest

from seadaq.files.bench import load_bench
from seadaq.files.recording.load import load_recording
from tests.support.daemons import FORGIVING, Running


@pytest.fixture
def any_device(request, benches, sockets, tmp_path, record_property):
    hardware = request.config.getoption("--hardware")
    record_property("bench", hardware or "simulated")
    if hardware is None:
        return benches.as_process(lockstep=False, device=FORGIVING)
    stream, control = f"ipc://{sockets}/stream", f"ipc://{sockets}/control"
    running = Running(None, Path(hardware), tmp_path / "runs", stream, control)
    return benches.launch(running, "--stream", stream, "--control", control)


def test_a_small_sine_is_applied_moves_the_motor_and_is_recorded_whole(any_device):
    bench = load_bench(any_device.bench_path)
    amplitude = bench.limits.motor_torque / 10
    client = any_device.arm().client
    recording = load_recording(
        client.do("probe", kind="sine", amplitude=amplitude, frequency=2, duration=1)
    )
    client.stop()
    assert (recording.outcome, recording.lost) == ("done", 0)
    assert len(recording) == pytest.approx(1.1 * bench.device.rate, rel=0.1)
    assert np.abs(recording["torque_applied"]).max() == pytest.approx(amplitude, rel=0.05)
    assert np.ptp(recording["motor_angle"]) > 0
    assert not client.status()["motor_on"]


def test_the_watchdog_cuts_a_frozen_daemon_off_and_latches(any_device):
    client = any_device.arm().client
    any_device.process.send_signal(signal.SIGSTOP)
    pause = 1.5 * load_bench(any_device.bench_path).device.watchdog
    if any_device.simulator:
        any_device.pass_ticks(pause * FORGIVING["rate"])
    else:
        time.sleep(pause + 0.2)
    any_device.process.send_signal(signal.SIGCONT)
    assert (
        any_device.until(lambda status: not status["motor_on"] and status["fault"])["state"]
        == "fault"
    )
    client.reset()
    assert client.status()["state"] == "disarmed"
