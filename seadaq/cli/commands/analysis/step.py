from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column


def command(
    file: Annotated[Path, typer.Argument(help="A recording, or a file of another program.")],
    input: Annotated[
        str | None, column("NAME[:SCALE]. Without it, the step is found in the output.")
    ] = None,
    output: Annotated[str | None, column("In a locked recording: load_cell.")] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the rise, overshoot, settling and ringing of a step response or a free decay."""
    from seadaq.api.step import measure_step

    found = measure_step(file, input=input, output=output, time=time, rate=rate)
    show_result(found, as_json=as_json, plot=plot)
