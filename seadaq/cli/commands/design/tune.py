from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import JsonFlag


def command(
    bench: Annotated[Path, typer.Argument(help="A bench file, best with its calibration.")],
    bandwidth: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="Of the linear loop. Default: the highest within the margins."
        ),
    ] = None,
    peak_sensitivity: Annotated[
        float, typer.Option(metavar="X", help="The largest allowed. Lower is more robust.")
    ] = 2.0,
    overshoot: Annotated[
        float, typer.Option(metavar="SHARE", help="The most that a step should overshoot.")
    ] = 0.1,
    amplitude: Annotated[
        list[float] | None,
        typer.Option(metavar="TORQUE", help="Predict the bandwidth at this one. May be repeated."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put the result into the bench file.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Design the torque loop from the model, with the bench's controllers in the loop."""
    from seadaq.api.tuning import tune

    found = tune(
        bench,
        bandwidth=bandwidth,
        peak_sensitivity=peak_sensitivity,
        overshoot=overshoot,
        amplitudes=amplitude or (),
        write=write,
    )
    show_result(found, as_json=as_json)
