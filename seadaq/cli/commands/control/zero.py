from typing import Annotated

import typer

from seadaq.cli.options import ControlOption, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command


def command(
    force: Annotated[
        bool, typer.Option("--force", help="Take it even though the spring seems loaded.")
    ] = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Take the zero. The actuator must be disarmed, still and unloaded."""
    reply = send_command(name, control, "zero", {"force": force})
    print_reply(reply, "zero taken", as_json=as_json)
