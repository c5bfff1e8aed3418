"""The options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ForceFlag = Annotated[
    bool, typer.Option("--force", help="Go ahead with what the precheck would refuse.")
]
SimFlag = Annotated[bool, typer.Option("--sim", help="Start a simulator as the device.")]
LockstepFlag = Annotated[bool, typer.Option("--lockstep", help="The simulator waits for the host.")]
ResetFlag = Annotated[bool, typer.Option("--reset", help="Clear a fault from an earlier run.")]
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
