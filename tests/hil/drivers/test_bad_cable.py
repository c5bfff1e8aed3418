"""A cable that drops, corrupts, repeats, splits and delays frames."""

import numpy as np
import pytest

from seadaq.bench.signals import Flag
from seadaq.files.recording.load import load_recording
from tests.support.daemons import HOLDING
from tests.support.sampled_plant import COUNT, PAPER, angles

WAVE = {"kind": "sine", "fixture": "locked", "amplitude": 0.02, "frequency": 3, "duration": 2}


def played(running, **changes):
    return load_recording(running.client.do("wave", **WAVE | changes))


def assert_matches_the_simulator(recording, running):
    """Each row's torque is what the motor had at its tick, and its angles follow from that."""
    true = running.simulator.true_torque()
    assert np.array_equal(recording.rows["torque_applied"], true[recording["tick"]].astype("f4"))
    motor, _ = angles(PAPER | {"load_inertia": 1e12}, 1000, true)
    assert np.abs(recording["motor_angle"] - motor[recording["tick"]]).max() <= 1.01 * COUNT
    assert not recording["load_angle"].any()


@pytest.fixture
def running(benches):
    return benches.with_recorder(**HOLDING).arm()


def test_repeated_frames_change_nothing(running):
    clean = played(running)
    running.simulator.inject("duplicate")
    repeated = played(running)
    assert repeated["torque_applied"] == pytest.approx(clean["torque_applied"], abs=1e-8)
    assert (repeated.lost, running.client.status()["bad_frames"]) == (0, 0)


def test_split_frames_arrive_whole(benches):
    running = benches.with_recorder(device={"delay_ticks": 3}, **HOLDING).arm()
    running.simulator.inject("split")
    recording = played(running)
    assert (recording.lost, len(recording)) == (0, 2100)
    assert recording["torque_applied"][3:] == pytest.approx(recording["excitation"][:-3], abs=1e-8)
    assert running.client.status()["bad_frames"] == 0


def test_a_late_command_is_flagged_and_the_echo_stays_correct(running):
    start = running.simulator.state()["tick"]
    for tick in range(start, start + 30_000, 400):
        running.simulator.inject("delay", direction="to_device", by=2, at=tick, ticks=10)
    recording = played(running)
    late = recording["flags"] & Flag.LATE != 0
    assert late.sum() >= 40
    differs = recording["torque_applied"][1:] != recording["torque_command"][:-1]
    assert not (differs & ~late[1:]).any()
    [end] = [event for event in recording.events if event["kind"] == "experiment_end"]
    assert end["timing"]["late"] == late.sum()
    assert_matches_the_simulator(recording, running)


def test_dropped_frames_and_boot_text_are_counted_and_never_samples(running):
    start = running.simulator.state()["tick"]
    for tick in range(start + 500 - start % 500, start + 30_000, 500):
        running.simulator.inject("drop", direction="to_host", at=tick, ticks=7)
        running.simulator.inject("boot_text", at=tick + 250)
    recording = played(running)
    expected = np.arange(recording["tick"][0], recording["tick"][-1] + 1)
    # The text has no delimiter, so the next frame is lost too.
    kept = (expected % 500 >= 7) & (expected % 500 != 250)
    assert np.array_equal(recording["tick"], expected[kept])
    assert recording["lost"][1:].sum() == np.count_nonzero(~kept)
    assert_matches_the_simulator(recording, running)


def test_with_one_byte_in_a_hundred_corrupt_no_wrong_value_gets_through(running):
    running.simulator.inject("corrupt", share=0.01)
    recording = played(running, duration=20)
    running.client.stop()
    running.simulator.inject("mend")
    assert_matches_the_simulator(recording, running)
    sent = set(recording.rows["torque_command"].tolist()) | {0.0}
    assert set(running.simulator.true_torque().astype("f4").tolist()) <= sent
    # A sample is lost with any of its 38 bytes, or with the delimiter before it.
    assert recording.lost / 20_100 == pytest.approx(1 - 0.99**39, abs=0.015)
    running.pass_ticks(5)
    truth = running.simulator.state()
    status = running.until(lambda status: status["tick"] >= truth["tick"])
    assert status["lost"] == truth["samples_sent"] - truth["samples_delivered"]


def test_a_host_that_fell_behind_records_every_sample_and_sends_only_its_newest_command(running):
    start = running.simulator.state()["tick"]
    for tick in range(start + 500 - start % 500, start + 30_000, 500):
        running.simulator.inject("stall", direction="to_host", at=tick, ticks=20)
    recording = played(running, frequency=0.4, offset=0.03)
    assert (recording.lost, len(recording)) == (0, 2100)
    phase, applied = recording["tick"] % 500, recording["torque_applied"]
    [resumed] = np.nonzero((phase == 21) & (np.arange(2100) > 21))
    assert len(resumed) >= 3
    assert np.array_equal(applied[resumed - 1], applied[resumed - 21])
    assert applied[resumed] == pytest.approx(recording["excitation"][resumed - 1], abs=1e-8)


@pytest.mark.parametrize("outage", ["reboot", "unplug"])
def test_a_fault_that_blocks_the_handshake_still_ends_in_lockstep(benches, outage):
    running = benches.in_process()
    soon = running.simulator.state()["tick"] + 100
    running.simulator.inject(outage, at=soon, **({"ticks": 50} if outage == "unplug" else {}))
    running.simulator.inject("drop", at=soon, direction="to_device", ticks=500)
    running.fault()
    running.until(lambda status: status["connected"] and status["tick"] and status["fault"])
    running.pass_ticks(600)
    running.client.reset()
    assert running.client.status()["state"] == "disarmed"
