from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column


def command(
    file: Annotated[Path, typer.Argument(help="A recording, or a file of another program.")],
    deflection: Annotated[str | None, column("NAME[:SCALE], as in angle:deg.")] = None,
    torque: Annotated[str | None, column("In a recording: load_cell.")] = None,
    mass: Annotated[str | None, column("Weights on a lever, in place of --torque.")] = None,
    lever: Annotated[
        float | None, typer.Option(metavar="M", help="From the axis to the weights.")
    ] = None,
    lever_angle: Annotated[str | None, column("From the horizontal. Default: level.")] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a spring's stiffness, nonlinearity, hysteresis and backlash."""
    from seadaq.api.spring import fit_spring

    found = fit_spring(
        file,
        deflection=deflection,
        torque=torque,
        mass=mass,
        lever=lever,
        lever_angle=lever_angle,
        time=time,
        rate=rate,
    )
    show_result(found, as_json=as_json, plot=plot)
