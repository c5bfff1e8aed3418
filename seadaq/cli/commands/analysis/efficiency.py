from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.errors import AnalysisError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    from seadaq.analysis.calibration.acceptance import efficiencies_differ
    from seadaq.analysis.calibration.live_changes import refuse_live_change
    from seadaq.analysis.calibration.pooling import fit_each_alone, require_agreement
    from seadaq.analysis.static.efficiency import fit_holds
    from seadaq.analysis.static.holds import join_holds
    from seadaq.analysis.static.recordings import holds_of_run, require_measured_stiffness
    from seadaq.analysis.static.staircase import holds_of
    from seadaq.cli.analysis_output import show_analysis
    from seadaq.cli.distinct import load_distinct
    from seadaq.views.text.static import describe_efficiency, efficiency_json

    tables, warnings = load_distinct(files)
    parts = {}
    for table in tables:
        file, recording, notes = table.path, table.recording, list[str]()
        try:
            if recording is not None:
                refuse_live_change(recording)
            if recording is not None and not (command or measured or driver_torque or weights):
                holds, notes = holds_of_run(
                    recording.rows, recording.bench, recording.experiment, min_hold
                )
                tare = tare is not False
            else:
                table.require_columns({"--command": command, "--measured": measured})
                if recording is not None and "spring_torque" in str(measured):
                    require_measured_stiffness(recording.bench)
                holds = holds_of(
                    table.columns(command or []),
                    table.columns(measured or []),
                    table.times(time, rate),
                    min_hold,
                    table.weights(weights) if weights else None,
                    table.columns(driver_torque) if driver_torque else None,
                )
        except AnalysisError as error:
            raise AnalysisError(f"{file}: {error}") from error
        parts[str(file)] = holds
        warnings += [*table.warnings, *notes]
    require_agreement(fit_each_alone(parts, partial(fit_holds, tare=tare)), efficiencies_differ)
    fit = fit_holds(join_holds(list(parts.values())), degree=degree, shared=shared, tare=tare)

    def draw() -> "Figure":
        from seadaq.views.plots.static import plot_efficiency

        return plot_efficiency(fit)

    warnings += fit.warnings
    result, text = efficiency_json(fit), describe_efficiency(fit)
    show_analysis(result, text, fit.flaws, warnings, as_json=as_json, plot=plot, draw=draw)
