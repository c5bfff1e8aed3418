from typing import Annotated

import typer

from seadaq.cli.options import ControlOption, JsonFlag, NameOption
from seadaq.cli.stopping import stop


def command(
    now: Annotated[bool, typer.Option("--now", help="Cut the torque at once.")] = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Ramp the torque down and disarm, in all of your daemons unless one is named."""
    stop(name, control, now=now, as_json=as_json)
