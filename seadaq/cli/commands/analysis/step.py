from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    from seadaq.analysis.calibration.live_changes import refuse_live_change
    from seadaq.analysis.static.recordings import step_of_run
    from seadaq.analysis.step.metrics import step_metrics
    from seadaq.cli.analysis_output import show_analysis
    from seadaq.files.importers.table import load_table
    from seadaq.views.text.static import describe_step, step_json

    table = load_table(file)
    recording = table.recording
    if recording is not None and not (input or output):
        refuse_live_change(recording)
        output, step = step_of_run(recording.rows, recording.bench, recording.experiment)
    else:
        input = input or ("excitation" if recording is not None else None)
        table.require_columns({"--output": output})
        inputs, outputs = table.column(input) if input else None, table.column(output or "")
        times = table.times(time, rate)
        table.require_columns({"--time (or --rate)": times is not None})
        assert times is not None
        step = step_metrics(times, inputs, outputs)

    def draw() -> "Figure":
        from seadaq.views.plots.static import plot_step

        return plot_step(step, output or "")

    warnings = [*table.warnings, *step.warnings]
    result, text = step_json(step), describe_step(step)
    show_analysis(result, text, step.flaws, warnings, as_json=as_json, plot=plot, draw=draw)
