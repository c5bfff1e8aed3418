from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seadaq.cli.options import BandOption, JsonFlag, PlotOption, RateOption, TimeOption, column

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate a frequency response, with its uncertainty."""
    from seadaq.analysis.calibration.live_changes import refuse_live_change
    from seadaq.analysis.frf.estimate import estimate_frf, frf_of_run
    from seadaq.cli.analysis_output import show_analysis
    from seadaq.files.importers.table import load_table
    from seadaq.views.text.frf import describe_frf, frf_json

    table = load_table(file)
    recording = table.recording
    if recording is not None:
        refuse_live_change(recording)
        input, output = input or "torque_applied", output or "deflection"
    table.require_columns({"--input": input, "--output": output})
    inputs, outputs = table.column(input or ""), table.column(output or "")
    references = None if reference is None else table.column(reference)
    times = table.times(time, rate)
    options: dict[str, Any] = {"input": inputs, "output": outputs, "reference": references}
    options |= {"period": period, "band": band, "method": method}
    if recording is None:
        frf = estimate_frf(rate=rate, time=times if rate is None else None, **options)
    else:
        options["time"] = "time" if times is None else times
        frf = frf_of_run(recording.rows, recording.bench, recording.experiment, **options)
    title = f"{input} to {output}"

    def draw() -> "Figure":
        from seadaq.views.plots.frf import plot_frf

        return plot_frf(frf, title=title)

    warnings = [*table.warnings, *frf.warnings]
    result, text = frf_json(frf), describe_frf(frf, title)
    show_analysis(result, text, frf.flaws, warnings, as_json=as_json, plot=plot, draw=draw)
