"""The options that several commands take."""

from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
NameOption = Annotated[str | None, typer.Option("--name", help="The bench's name.")]
ControlOption = Annotated[
    str | None, typer.Option("--control", help="The daemon's control endpoint, ipc://PATH.")
]
ForceFlag = Annotated[
    bool, typer.Option("--force", help="Go ahead with what the precheck would refuse.")
]
