"""The options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from seadaq.errors import InputError

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ForceFlag = Annotated[
    bool, typer.Option("--force", help="Go ahead with what the precheck would refuse.")
]
SimFlag = Annotated[bool, typer.Option("--sim", help="Start a simulator as the device.")]
LockstepFlag = Annotated[bool, typer.Option("--lockstep", help="The simulator waits for the host.")]
ResetFlag = Annotated[bool, typer.Option("--reset", help="Clear a fault from an earlier run.")]
NameOverride = Annotated[str | None, typer.Option(help="In place of the bench file's name.")]
PortOverride = Annotated[str | None, typer.Option(help="In place of device.port.")]
StreamOverride = Annotated[str | None, typer.Option(help="In place of endpoints.stream.")]
ControlOverride = Annotated[str | None, typer.Option(help="In place of endpoints.control.")]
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
FiguresOption = Annotated[
    Literal["pdf", "svg", "png"] | None,
    typer.Option(help="Write each plot at a column's width, with its data.", case_sensitive=False),
]
NoteOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Goes into the recording, and labels it.")
]


def require_device(bench: Path | None, *, sim: bool, lockstep: bool) -> None:
    if bench is None and not sim:
        raise InputError("give a bench file (`seadaq init` writes one), or use --sim")
    if lockstep and not sim:
        raise InputError("--lockstep needs --sim: add --sim, or give --lockstep to `seadaq sim`")


def column(help: str) -> Any:
    """An option that names a column of a file."""
    return typer.Option(metavar="COLUMN", help=help)
