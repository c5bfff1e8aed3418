from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import BandOption, JsonFlag, PlotOption, RateOption, TimeOption, column


def command(
    file: Annotated[Path, typer.Argument(help="A recording, or a file of another program.")],
    input: Annotated[str | None, column("NAME[:SCALE]. In a recording: torque_applied.")] = None,
    output: Annotated[str | None, column("In a recording: deflection.")] = None,
    reference: Annotated[str | None, column("What was injected into a closed loop.")] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    period: Annotated[
        float | None, typer.Option(metavar="S", help="The period of a repeating excitation.")
    ] = None,
    band: BandOption = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="local, periodic or welch.")
    ] = None,
    static_gain: Annotated[
        float | None, typer.Option(metavar="X", help="The bandwidth is 3 dB below this gain.")
    ] = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate a frequency response, with its uncertainty."""
    from seadaq.api.frf import estimate_frf

    found = estimate_frf(
        file,
        input=input,
        output=output,
        reference=reference,
        time=time,
        rate=rate,
        period=period,
        band=band,
        method=method,
        static_gain=static_gain,
    )
    show_result(found, as_json=as_json, plot=plot)
