"""Every file appears whole or not at all, and what it replaces is kept."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from seadaq.atomic_write import write_file
from seadaq.errors import InputError

# Sends itself the signal while it makes the content, or once that is in the temporary file.
INTERRUPTED = """
import os, pathlib, sys
from seadaq.atomic_write import write_file
path, number, moment = pathlib.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
def interrupt(*_):
    os.kill(os.getpid(), number)
def content(file):
    file.write(b"new" * 100_000)
    if moment == "writing":
        interrupt()
if moment == "syncing":
    os.fsync = interrupt
write_file(path, content)
"""
TERMINATING = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data.csv").write_text("old")
    return tmp_path / "data.csv"


def test_each_other_content_is_kept_and_an_equal_one_is_not(path):
    kept = [write_file(path, text) for text in ("two", "two", "3", "3")]
    assert [each and each.name for each in kept] == ["data.old1.csv", None, "data.old2.csv", None]
    assert texts(path.parent) == {"data.old1.csv": "old", "data.old2.csv": "two", "data.csv": "3"}


def test_a_file_is_replaced_or_refused_if_the_caller_says_so(path):
    assert write_file(path, "new", if_exists="replace") is None
    with pytest.raises(InputError, match="overwrites nothing"):
        write_file(path, "newer", if_exists="refuse")
    rival = path.with_name("rival")
    with pytest.raises(InputError, match="exists"):
        write_file(rival, lambda _: rival.write_text("first"), if_exists="refuse")
    assert texts(path.parent) == {"data.csv": "new", "rival": "first"}


def test_a_linked_file_stays_linked_and_keeps_its_mode(path):
    path.chmod(0o640)
    link = path.with_name("link.csv")
    link.symlink_to(path)
    kept = write_file(link, "new")
    assert (link.is_symlink(), path.read_text(), kept.read_text()) == (True, "new", "old")
    assert path.stat().st_mode & 0o777 == kept.stat().st_mode & 0o777 == 0o640


def test_a_read_only_file_and_a_pipe_are_refused(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    path.parent.chmod(0o777)
    path.chmod(0o444)
    user = os.geteuid()
    os.seteuid(user or 61001)  # root may write to anything
    try:
        with pytest.raises(InputError, match="Permission denied"):
            write_file(Path(path.name), "new")
        write_file(Path("other"), "new")
    finally:
        os.seteuid(user)
    assert texts(path.parent) == {"data.csv": "old", "other": "new"}
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="a pipe"):
        write_file(Path("pipe"), "new")
    assert Path("pipe").is_fifo()


def test_it_needs_neither_hard_links_nor_modes_which_fat_lacks(path, monkeypatch):
    for name in ("link", "chmod", "fchmod"):
        monkeypatch.setattr(os, name, failing(errno.EPERM))
    write_file(path, "new")
    write_file(path.with_name("other"), "3", if_exists="refuse")
    assert texts(path.parent) == {"data.csv": "new", "data.old1.csv": "old", "other": "3"}


@pytest.mark.parametrize("name", ["data.csv", "absent.csv"])
@pytest.mark.parametrize("step", ["content", "fsync", "first rename", "last rename"])
def test_a_full_disk_at_any_step_changes_nothing(path, monkeypatch, name, step):
    full, rename = failing(errno.ENOSPC), os.replace

    def rename_all_but_the_temporary_file(source, target):
        (full if Path(source).name.startswith(".") else rename)(source, target)

    if step == "fsync":
        monkeypatch.setattr(os, "fsync", full)
    elif step != "content":
        monkeypatch.setattr(
            os, "replace", rename_all_but_the_temporary_file if "last" in step else full
        )
    with pytest.raises(InputError, match=f"{name}: No space left"):
        write_file(
            path.with_name(name),
            full if step == "content" else "new",
            if_exists="keep" if name == "data.csv" else "refuse",
        )
    assert texts(path.parent) == {"data.csv": "old"}


@pytest.mark.parametrize(
    ("number", "moment"),
    [(number, moment) for number in TERMINATING for moment in ("writing", "syncing")]
    + [(signal.SIGKILL, "writing")],
)
def test_a_signal_ends_the_program_and_changes_nothing(path, number, moment):
    command = [sys.executable, "-P", "-c", INTERRUPTED, path, str(int(number)), moment]
    assert subprocess.run(command, capture_output=True).returncode == -number
    assert texts(path.parent) == {"data.csv": "old"}


def test_a_handler_that_the_program_has_set_is_not_delayed(path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(path.read_text()))
    try:
        write_file(path, "new")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (seen, path.read_text()) == (["old"], "new")
