from typing import Annotated

import typer

from seadaq.cli.options import ControlOption, ForceFlag, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command
from seadaq.views.text.terminal import Display


def command(
    experiment: Annotated[str, typer.Argument(help="Its name in the bench file.")],
    scale: Annotated[float, typer.Option(help="A factor on its amplitude and offset.")] = 1.0,
    force: ForceFlag = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run one experiment and wait for its recording. Ending or suspending it stops the motor."""
    display = Display()
    fields = {"name": experiment, "scale": scale, "force": force}
    try:
        reply = send_command(name, control, "do", fields, display.show)
    finally:
        display.clear()
    print_reply(reply, reply["recording"] or f"{experiment} is done", as_json=as_json)
