"""What the commands that subscribe to the stream share."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from seadaq.daemon import interrupts


@contextlib.contextmanager
def catch_interrupts() -> Iterator[threading.Event]:
    """Set by Ctrl-C, SIGTERM or a closed terminal, so that the command can finish its work."""
    interrupted = threading.Event()
    with interrupts.handled_by(lambda *_: interrupted.set()):
        yield interrupted


def show(message: str, *, to: TextIO | None = None, replaceable: bool = False) -> None:
    """Write a line, by default to stderr. On a terminal the next overwrites a `replaceable` one."""
    to = to or sys.stderr
    # A terminal that has closed must not end a recording.
    with contextlib.suppress(OSError):
        to.write("\x1b[K" * to.isatty() + message + ("\r" if replaceable else "\n"))
        to.flush()


def show_event(event: Mapping[str, Any]) -> None:
    """Print a connection, a disconnection, a gap or a fault."""
    if event["kind"] == "connected":
        show(event["message"])
    elif event["kind"] == "disconnected":
        show(f"{event['message']}: waiting for it to start again")
    elif event["kind"] in ("gap", "fault"):
        show(f"{'fault' if event['kind'] == 'fault' else 'warning'}: {event.get('message')}")
