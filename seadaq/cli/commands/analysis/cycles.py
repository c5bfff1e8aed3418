from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import JsonFlag, PlotOption


def command(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    period: Annotated[
        float | None,
        typer.Option(metavar="S", help="Default: the waveform's, or else found from the motion."),
    ] = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure cyclic work: the error by phase, work and heat per cycle, and their drift."""
    from seadaq.api.cycles import measure_cycles

    show_result(measure_cycles(file, period=period), as_json=as_json, plot=plot)
