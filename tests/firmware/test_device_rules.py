"""Every rule is tried from a small tick and across the wrap at 2³²."""

import math

import pytest

from tests.support import wire
from tests.support.boards import Board
from tests.support.wire import ARMED, CLAMPED, DISARMED, LATE, WATCHDOG


@pytest.fixture(params=[100, 2**32 - 3, 2**32 - 8], ids=["small", "wraps at once", "wraps soon"])
def board(request):
    return Board(first_tick=request.param)


def test_it_starts_disarmed_and_ignores_commands(board):
    board.configure()
    for _ in range(30):
        assert (board.tick()["status"], board.sample["value"]) == (DISARMED, 0)
        board.command(0.5)


def test_arming_enables_the_motor_at_zero_whatever_came_before(board):
    board.configure()
    board.tick()
    board.command(0.5, delay=3)
    board.answer("ARM")
    assert (board.core.enabled, board.core.command) == (True, 0)
    board.command(0.5, delay=3)  # answers a sample from before arming
    assert board.applied(5) == [0] * 5
    assert board.sample["status"] == ARMED


def test_a_sensor_only_device_never_arms():
    board = Board(features=["load_cell"])
    board.configure()
    board.tick()
    board.answer("ARM")
    assert board.tick()["status"] == DISARMED


@pytest.mark.parametrize("delay", [1, 2, 7, 31])
def test_each_command_applies_exactly_its_delay_later(board, delay):
    board.arm(watchdog_ticks=delay + 1)
    sent, applied = [index / 128 for index in range(1, 100)], []
    for value in sent:
        board.command(value, delay)
        applied.append(board.tick()["value"])
        assert board.sample["status"] == ARMED
    assert applied == ([0] * (delay - 1) + sent)[: len(sent)]


def test_jitter_within_the_delay_moves_nothing(board):
    board.arm().tick(2)
    for age, value in [(2, 0.25), (1, 0.5), (0, 0.75)]:
        board.command(value, delay=3, age=age)
    samples = [board.tick() for _ in range(3)]
    assert [(s["value"], s["status"]) for s in samples] == [(v, ARMED) for v in (0.25, 0.5, 0.75)]


def test_a_late_command_applies_at_the_next_tick_and_is_flagged(board):
    board.arm().tick(2)
    board.command(0.5, delay=2, age=2)
    assert (board.tick()["value"], board.sample["status"]) == (0.5, ARMED | LATE)
    board.command(0.25)
    assert (board.tick()["value"], board.sample["status"]) == (0.25, ARMED)


@pytest.mark.parametrize(("newest_age", "flag"), [(0, 0), (1, LATE)])
def test_of_a_backlog_only_the_newest_command_applies(board, newest_age, flag):
    board.arm().tick(4)
    for age in range(4, newest_age - 1, -1):
        board.command(1 - age / 8, age=age)
    assert (board.tick()["value"], board.sample["status"]) == (1 - newest_age / 8, ARMED | flag)


def test_a_missing_command_holds_the_last_and_is_flagged(board):
    board.arm().command(0.5)
    board.tick()
    assert (board.tick()["value"], board.sample["status"]) == (0.5, ARMED | LATE)


@pytest.mark.parametrize("age", [0, 1, -1, -(2**31)], ids=["repeated", "older", "next", "far"])
def test_only_a_newer_answer_to_a_real_sample_is_taken(board, age):
    board.arm().tick(2)
    board.command(0.5)
    board.command(0.25, age=age)
    board.command(math.nan, age=age)
    assert board.applied(3) == [0.5] * 3


def test_an_overtaken_command_never_applies(board):
    board.arm().command(1.0, delay=5)
    board.tick()
    board.command(0.25, delay=1)
    assert board.applied(7) == [0.25] * 7


@pytest.mark.parametrize(
    ("value", "applied", "flag"),
    [(1.0, 1.0, 0), (-1.0, -1.0, 0), (1.001, 1.0, CLAMPED), (-3e38, -1.0, CLAMPED)],
)
def test_the_clamp_is_echoed_and_flagged_while_it_holds(board, value, applied, flag):
    board.arm().command(value)
    assert (board.tick()["value"], board.sample["status"]) == (applied, ARMED | flag)
    assert board.tick()["status"] == ARMED | LATE | flag
    board.command(0.5)
    assert board.tick()["status"] == ARMED


def test_the_boards_own_clamp_wins_over_the_hosts(board):
    board.arm(limit=100.0).command(-50.0)
    assert board.tick()["value"] == -2.0


@pytest.mark.parametrize(
    ("value", "delay"), [(math.nan, 1), (math.inf, 1), (-math.inf, 1), (0.5, 0), (0.5, 32)]
)
def test_an_invalid_command_cuts_at_once_and_latches(board, value, delay):
    board.arm().command(0.5)
    board.tick()
    board.command(value, delay)
    assert not board.core.enabled
    assert board.tick(3)["status"] == wire.BAD_COMMAND


@pytest.mark.parametrize("delay", [1, 4])
def test_the_watchdog_counts_from_the_sample_that_was_answered(board, delay):
    board.arm(watchdog_ticks=10).command(0.5, delay)
    assert board.applied(10) == [0] * (delay - 1) + [0.5] * (10 - delay) + [0]
    assert board.state == WATCHDOG


def test_the_watchdog_runs_from_arming(board):
    board.arm(watchdog_ticks=10).tick(8)
    assert board.state == ARMED
    board.tick()
    assert board.state == WATCHDOG


def test_a_backlog_of_old_commands_cannot_keep_the_motor_alive(board):
    board.arm(watchdog_ticks=10)
    for age in range(9):  # a command every other tick, each a tick older than the last
        assert board.state == ARMED
        board.command(0.5, age=age)
        board.tick(2)
    assert board.state == WATCHDOG


def test_only_commands_feed_the_watchdog(board):
    board.arm(watchdog_ticks=10)
    for _ in range(9):
        board.answer("ARM")
        board.answer("CLEAR")
        board.send("HELLO", version=1, nonce=1)
        board.tick()
    assert board.state == WATCHDOG


def test_a_fault_outlasts_everything_but_clear_which_does_not_arm(board):
    board.arm().tick(10)
    for attempt in (
        lambda: board.command(0.5),
        lambda: board.answer("ARM"),
        lambda: board.answer("DISARM"),
        lambda: board.configure(),
        lambda: board.tick(fault="sensor"),
    ):
        attempt()
        assert board.tick()["status"] == WATCHDOG
    board.answer("CLEAR")
    assert board.tick(3)["status"] == DISARMED
    board.answer("ARM")
    assert board.tick()["status"] == ARMED


@pytest.mark.parametrize("armed", [False, True])
@pytest.mark.parametrize(("fault", "state"), [("emergency_stop", 3), ("driver", 4), ("sensor", 5)])
def test_the_boards_faults_cut_in_the_same_tick_and_cannot_be_cleared_while_they_last(
    board, armed, fault, state
):
    board.arm().command(0.5)
    if not armed:
        board.answer("DISARM")
    assert (board.tick(fault=fault)["status"], board.sample["value"]) == (state, 0)
    board.answer("CLEAR")
    assert board.tick(fault=fault)["status"] == state
    assert board.tick(3)["status"] == state
    board.answer("CLEAR")
    assert board.tick()["status"] == DISARMED


@pytest.mark.parametrize("message", ["DISARM", "CONFIGURE"])
def test_disarming_cuts_on_receipt_and_empties_the_schedule(board, message):
    board.arm().command(0.5)
    board.tick()
    board.command(1.0, delay=4)
    board.send(message, tick=12345, nonce=1, rate=1000, watchdog_ticks=10, limit=1.0)
    assert not board.core.enabled
    board.tick()
    board.answer("ARM")
    assert board.applied(6) == [0] * 6
    assert board.state == ARMED


def test_a_token_arms_once(board):
    board.configure()
    arm = wire.encode("ARM", **board.tick())
    board.receive(arm)
    assert board.tick()["status"] == ARMED
    board.answer("DISARM")
    board.receive(arm)
    assert board.tick()["status"] == DISARMED


def test_a_disarm_cancels_an_arm_that_it_overtook(board):
    board.configure()
    board.tick()
    board.answer("DISARM")
    board.answer("ARM")
    assert board.tick()["status"] == DISARMED


@pytest.mark.parametrize(
    ("age", "token_error", "obeyed"),
    [(9, 0, True), (10, 0, False), (-1, 0, False), (0, 1, False), (0, -1, False)],
)
@pytest.mark.parametrize(
    ("message", "fault", "before", "after"),
    [("ARM", None, DISARMED, ARMED), ("CLEAR", "driver", wire.DRIVER, DISARMED)],
)
def test_arm_and_clear_need_the_present_token_and_a_recent_tick(
    board, age, token_error, obeyed, message, fault, before, after
):
    board.configure(watchdog_ticks=10)
    token = board.tick(12, fault=fault)["token"]
    board.answer(message, age, token=token + token_error)
    assert board.tick()["status"] == (after if obeyed else before)


def test_an_arm_from_before_a_reboot_does_nothing():
    old, new = Board(boot_id=1), Board(boot_id=2)
    old.configure()
    arm = wire.encode("ARM", **old.tick())
    new.tick()
    new.receive(arm)
    assert not new.core.enabled
