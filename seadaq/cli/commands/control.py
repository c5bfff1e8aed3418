"""The commands that send one request to a running daemon."""

import contextlib
import signal
import sys
import time
import tomllib
from collections.abc import Callable
from typing import Annotated, Any

import typer

from seadaq.cli import stopping
from seadaq.cli.options import ForceFlag, JsonFlag, NoteOption
from seadaq.cli.output import print_result
from seadaq.daemon import interrupts
from seadaq.errors import DaemonError, InputError
from seadaq.stream.control import Connection, find_control, request
from seadaq.views.text.terminal import Display, details, status_line

Name = Annotated[str | None, typer.Option(help="The bench's name.")]
Control = Annotated[str | None, typer.Option(help="The daemon's control endpoint, ipc://PATH.")]


def zero(
    force: Annotated[
        bool, typer.Option("--force", help="Take it even though the spring seems loaded.")
    ] = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Take the zero. The actuator must be disarmed, still and unloaded."""
    _print(request(find_control(name, control), "zero", force=force), "zero taken", as_json)


def arm(
    controller: Annotated[str | None, typer.Argument(help="Zero torque if left out.")] = None,
    force: ForceFlag = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Enable the motor, and fade in a controller."""
    reply = _move(find_control(name, control), "arm", controller=controller, force=force)
    _print(reply, f"armed with {controller or 'zero torque'}", as_json)


def do(
    experiment: Annotated[str, typer.Argument(help="Its name in the bench file.")],
    scale: Annotated[float, typer.Option(help="A factor on its amplitude and offset.")] = 1.0,
    note: NoteOption = None,
    force: ForceFlag = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Run one experiment and wait for its recording. Ending or suspending it stops the motor."""
    endpoint = find_control(name, control)
    fields = {"name": experiment, "scale": scale, "keys": {} if note is None else {"note": note}}
    with contextlib.closing(Display()) as display:
        reply = _move(endpoint, "do", display.show, force=force, **fields)
    _print(reply, reply["recording"] or f"{experiment} is done", as_json)


def set(
    changes: Annotated[
        list[str],
        typer.Argument(metavar="KEY=VALUE...", help="Dotted keys of the bench file; KEY= removes."),
    ],
    force: ForceFlag = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Change values live, all at once and with no jump in torque. Limits can only tighten."""
    values = dict(map(_parse_change, changes))
    reply = request(find_control(name, control), "set", values=values, force=force)
    _print(reply, f"set {', '.join(values)}", as_json)


def stop(
    now: Annotated[bool, typer.Option("--now", help="Cut the torque at once.")] = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Ramp the torque down and disarm, in all of your daemons unless one is named."""
    stopping.stop(name, control, now=now, as_json=as_json)


def reset(name: Name = None, control: Control = None, as_json: JsonFlag = False) -> None:
    """Clear a latched fault. The daemon stays disarmed."""
    reply = request(find_control(name, control), "reset")
    _print(reply, reply["state"], as_json)


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, until Ctrl-C.")] = False,
    name: Name = None,
    control: Control = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the state, any fault, the timing and the key signals."""
    in_place = watch and not as_json and sys.stdout.isatty() and sys.stderr.isatty()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(Display()) as display:
        while True:
            reply = request(find_control(name, control), "status")
            lines = [status_line(reply), *details(reply)]
            if in_place:
                display.show(reply)
            else:
                one_line = "; ".join(" ".join(line.split()) for line in lines)
                _print(reply, one_line if watch else "\n".join(lines), as_json)
                sys.stdout.flush()
            if not watch:
                return
            time.sleep(0.2 if in_place else 1.0)


def _move(
    endpoint: str, command: str, on_status: Callable[[Any], None] | None = None, **fields: Any
) -> dict[str, Any]:
    """Send a request that moves the motor. An interrupt stops the motor, and a second cuts it."""
    connection = Connection(endpoint)
    with contextlib.closing(connection), interrupts.handled_by(signal.default_int_handler):
        try:
            return connection.request(command, on_status, **fields)
        except KeyboardInterrupt:
            try:
                connection.request("stop")
            except KeyboardInterrupt:
                connection.request("stop", now=True)
            raise DaemonError("interrupted, and the motor is off") from None


def _print(reply: dict[str, Any], text: str, as_json: bool) -> None:
    print_result(reply, text, as_json=as_json, warnings=reply.get("warnings", ()))


def _parse_change(change: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in change.partition("="))
    if not (key and equals):
        raise InputError(f"'{change}' should be KEY=VALUE, such as limits.motor_torque=0.05")
    try:
        return key, tomllib.loads(f"value = {text}")["value"] if text else None
    except (ValueError, RecursionError):
        return key, text  # the shell removes the quotes around a string
