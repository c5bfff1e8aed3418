"""What the commands that talk to a running daemon share."""

import contextlib
import signal
from collections.abc import Callable
from typing import Any

from seadaq.cli.output import print_result
from seadaq.daemon import interrupts
from seadaq.errors import DaemonError
from seadaq.stream.control import Connection, find_control


def send_command(
    name: str | None,
    control: str | None,
    command: str,
    fields: dict[str, Any],
    on_status: Callable[[dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """The daemon's reply. Interrupting a command that moves the motor stops the motor."""
    with contextlib.closing(Connection(find_control(name, control))) as connection:
        if command not in ("arm", "do"):
            return connection.request(command, on_status, **fields)
        with interrupts.handled_by(signal.default_int_handler):
            try:
                return connection.request(command, on_status, **fields)
            except KeyboardInterrupt:
                try:
                    connection.request("stop")
                except KeyboardInterrupt:
                    connection.request("stop", now=True)
                raise DaemonError("interrupted, and the motor is off") from None


def print_reply(reply: dict[str, Any], text: str, *, as_json: bool) -> None:
    print_result(reply, text, as_json=as_json, warnings=reply.get("warnings", ()))
