"""The options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
NameOption = Annotated[str | None, typer.Option("--name", help="The bench's name.")]
ControlOption = Annotated[
    str | None, typer.Option("--control", help="The daemon's control endpoint, ipc://PATH.")
]
ForceFlag = Annotated[
    bool, typer.Option("--force", help="Go ahead with what the precheck would refuse.")
]
LockstepFlag = Annotated[
    bool, typer.Option("--lockstep", help="Simulated time waits for the host.")
]
StreamOption = Annotated[
    str, typer.Option(metavar="ENDPOINT", help="The endpoints.stream of the daemon's bench file.")
]
TimeOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="The samples' times.")]
RateOption = Annotated[float | None, typer.Option(metavar="HZ", help="The sample rate.")]
BandOption = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LO HI", help="In Hz. Default: where the excitation has power."),
]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the result.")]


def column(help: str) -> Any:
    """An option that names a column of a file."""
    return typer.Option(metavar="COLUMN", help=help)
