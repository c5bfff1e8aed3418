from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    from seadaq.analysis.static.recordings import spring_of_run, spring_units
    from seadaq.analysis.static.spring import fit_spring, lever_torque
    from seadaq.cli.analysis_output import show_analysis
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
        deflections = table.column(deflection or "", needs=("angle", "length"))
        is_linear = quantity_of(table.unit(deflection or "")) == "length"
        if lever is None:
            loads = table.column(torque or "", needs=("torque", "force"))
            quantity = quantity_of(table.unit(torque or ""))
            effort = "N" if quantity == "force" or (is_linear and quantity != "torque") else "Nm"
        else:
            tilt = table.column(lever_angle, needs=["angle"]) if lever_angle else 0.0
            loads, effort = (
                lever_torque(table.column(mass or "", needs=["mass"]), lever, tilt),
                "Nm",
            )
        has_unit = bool(table.unit(deflection or ""))
        units = effort, "m" if is_linear or (effort == "N" and not has_unit) else "rad"
        fit = fit_spring(deflections, loads, time=table.times(time, rate))

    def draw() -> "Figure":
        from seadaq.views.plots.static import plot_spring

        return plot_spring(fit, *units)

    warnings = [*table.warnings, *fit.warnings]
    result, text = spring_json(fit), describe_spring(fit, *units)
    show_analysis(result, text, fit.flaws, warnings, as_json=as_json, plot=plot, draw=draw)
