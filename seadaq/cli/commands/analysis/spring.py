from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.cli.output import print_result
from seadaq.errors import InputError


def command(
    file: Annotated[Path, typer.Argument(help="A recording, or a CSV or MAT file.")],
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
    import numpy as np

    from seadaq.analysis.static.recordings import spring_of_run, spring_units
    from seadaq.analysis.static.spring import fit_spring, lever_torque
    from seadaq.files.importers.table import load_table
    from seadaq.files.importers.units import quantity_of
    from seadaq.views.text.static import describe_spring, spring_json

    if (mass is None) != (lever is None) or (mass and torque) or (lever_angle and not mass):
        raise InputError("give either --torque, or --mass together with --lever")
    table = load_table(file)
    recording, units = table.recording, ("Nm", "rad")
    if recording is not None and not (deflection or torque or mass):
        fit = spring_of_run(recording.rows, recording.bench, recording.experiment)
        units = spring_units(recording.bench)
    else:
        table.require_columns({"--deflection": deflection, "--torque": torque or mass})
        deflections, loads = table.column(deflection or ""), table.column(torque or mass or "")
        if quantity_of(table.unit(deflection or "")) == "length":
            units = ("N", "m")
        if lever is not None:
            loads = lever_torque(loads, lever, table.column(lever_angle) if lever_angle else 0.0)
        times = table.times(time, rate)
        if times is not None and len(times) == len(loads) == len(deflections):
            order = np.argsort(times, kind="stable")
            deflections, loads = deflections[order], loads[order]
        fit = fit_spring(deflections, loads)
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.static import plot_spring

        save_figure(plot_spring(fit, *units), plot)
    warnings = [*table.warnings, *fit.warnings]
    print_result(spring_json(fit), describe_spring(fit, *units), as_json=as_json, warnings=warnings)
