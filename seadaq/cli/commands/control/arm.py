from typing import Annotated

import typer

from seadaq.cli.options import ControlOption, ForceFlag, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command


def command(
    controller: Annotated[str | None, typer.Argument(help="Zero torque if left out.")] = None,
    force: ForceFlag = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Enable the motor, and fade in a controller."""
    reply = send_command(name, control, "arm", {"controller": controller, "force": force})
    print_reply(reply, f"armed with {controller or 'zero torque'}", as_json=as_json)
