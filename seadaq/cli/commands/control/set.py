import tomllib
from typing import Annotated, Any

import typer

from seadaq.cli.options import ControlOption, ForceFlag, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command
from seadaq.errors import InputError


def command(
    changes: Annotated[
        list[str],
        typer.Argument(metavar="KEY=VALUE...", help="Dotted keys of the bench file; KEY= removes."),
    ],
    force: ForceFlag = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Change values live, all at once and with no jump in torque. Limits can only tighten."""
    values = dict(map(_parse, changes))
    reply = send_command(name, control, "set", {"values": values, "force": force})
    print_reply(reply, f"set {', '.join(values)}", as_json=as_json)


def _parse(change: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in change.partition("="))
    if not (key and equals):
        raise InputError(f"'{change}' should be KEY=VALUE, such as limits.motor_torque=0.05")
    try:
        return key, tomllib.loads(f"value = {text}")["value"] if text else None
    except (ValueError, RecursionError):
        return key, text  # the shell removes the quotes around a string
