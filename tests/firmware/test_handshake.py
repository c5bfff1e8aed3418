import math

import pytest

from tests.support import wire
from tests.support.boards import Board

UNCONFIGURED = {"rate": 0, "watchdog_ticks": 0, "limit": 0}


def test_a_boot_is_announced_after_a_delimiter_with_the_motor_off():
    features = ["motor", "amps", "load_cell", "measured", "temperature", "lockstep"]
    board = Board(features=features, load_cell_scale=0.25)
    identity = {"boot_id": 77, "max_rate": 2000, "max_command": 2.0, "load_cell_scale": 0.25}
    info = wire.encode("INFO", version=1, nonce=0, features=0x9F, **identity, **UNCONFIGURED)
    assert board.boot == b"\0" + info
    assert not board.core.enabled
    assert board.tick(3) is None


def test_hello_returns_its_nonce_and_changes_nothing():
    board = Board().arm()
    board.command(0.5)
    token = board.tick()["token"]
    ((name, info),) = board.send("HELLO", version=1, nonce=123456)
    assert (name, info["nonce"], info["rate"], info["limit"]) == ("INFO", 123456, 1000, 1.0)
    assert (board.tick()["token"], board.sample["value"]) == (token, 0.5)


def test_a_hello_of_another_version_is_answered_with_our_version():
    ((_, info),) = Board().receive(wire.frame_of(b"\x01\x09any layout"))
    assert (info["version"], info["nonce"]) == (1, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"rate": 2000, "watchdog_ticks": 4000, "limit": 2.0},
        {"rate": 1, "watchdog_ticks": 1, "limit": 0.0},
    ],
)
def test_settings_at_their_bounds_are_read_back(settings):
    assert Board().configure(**settings).items() >= settings.items()


def test_the_limit_is_lowered_to_the_boards_own():
    assert Board().configure(limit=50.0)["limit"] == 2.0


@pytest.mark.parametrize(
    "bad",
    [
        {"rate": 0},
        {"rate": 2001},
        {"watchdog_ticks": 0},
        {"watchdog_ticks": 2001},
        {"limit": -1.0},
        {"limit": math.nan},
        {"limit": math.inf},
    ],
    ids=str,
)
def test_invalid_settings_disarm_and_end_the_samples(bad):
    board = Board().arm()
    last = board.sample
    assert board.configure(**bad).items() >= UNCONFIGURED.items()
    for token in range(last["token"], last["token"] + 4):
        board.send("ARM", tick=last["tick"], token=token)
    assert not board.core.enabled
    assert board.tick() is None


@pytest.mark.parametrize("max_command", [-1.0, math.nan, math.inf])
def test_a_board_with_an_invalid_clamp_cannot_be_configured(max_command):
    assert Board(max_command=max_command).configure()["rate"] == 0


def test_samples_are_numbered_and_carry_the_readings():
    board = Board(first_tick=41)
    board.configure()
    readings = {"load_cell": -9, "measured": 0.75}
    sample = board.tick(counts=(-5, 2**31 - 1), temperature=36.6, **readings)
    expected = {"tick": 42, "encoder0": -5, "encoder1": 2**31 - 1, "temperature": 3660, "status": 0}
    assert sample.items() >= (expected | readings).items()
    assert board.tick()["tick"] == 43


def test_bad_frames_are_counted_in_the_samples_and_wrap():
    board = Board().arm()
    command = wire.encode("COMMAND", tick=board.sample["tick"], delay=1, value=0.5)
    board.receive(command[:-2] + b"\0")
    assert (board.tick()["bad_frames"], board.sample["value"]) == (1, 0)
    board.receive(b"x\0" * 65537)
    assert board.tick()["bad_frames"] == 2


def test_a_devices_own_messages_echoed_back_do_nothing():
    board = Board().arm()
    before = board.sample
    assert board.receive(board.boot + wire.encode("SAMPLE", **before | {"value": 1.0})) == []
    assert board.tick() == before | {"tick": before["tick"] + 1}
