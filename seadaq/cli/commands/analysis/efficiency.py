from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import show_result
from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column


def command(
    files: Annotated[list[Path], typer.Argument(help="Recordings, or files of other programs.")],
    command: Annotated[
        list[str] | None, column("The commanded torque of each motor: NAME[:SCALE].")
    ] = None,
    measured: Annotated[
        list[str] | None, column("The measured torque of each motor, or of all.")
    ] = None,
    driver_torque: Annotated[
        list[str] | None, column("The driver's own reading, which shows clipping.")
    ] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    degree: Annotated[
        int | None, typer.Option(metavar="N", help="Default: by cross-validation.")
    ] = None,
    min_hold: Annotated[
        float | None, typer.Option(metavar="S", help="Leave out holds that are shorter.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        column(
            "The factor from each motor to the sensor: a column or a number for each motor, "
            "or a file with a row for each hold.",
        ),
    ] = None,
    shared: Annotated[bool, typer.Option("--shared", help="One polynomial for all.")] = False,
    tare: Annotated[
        bool | None, typer.Option(help="Fit the sensor's offset. Default: if there clearly is one.")
    ] = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the polynomial from commanded to delivered torque, and the friction."""
    from seadaq.api.efficiency import fit_efficiency

    found = fit_efficiency(
        files,
        command=command or None,
        measured=measured or None,
        driver_torque=driver_torque or None,
        time=time,
        rate=rate,
        degree=degree,
        min_hold=min_hold,
        weights=weights or None,
        shared=shared,
        tare=tare,
    )
    show_result(found, as_json=as_json, plot=plot)
