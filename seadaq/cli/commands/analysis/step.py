from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.cli.output import print_result


def command(
    file: Annotated[Path, typer.Argument(help="A recording, or a CSV or MAT file.")],
    input: Annotated[str | None, column("NAME[:SCALE]. In a recording: excitation.")] = None,
    output: Annotated[str | None, column("In a locked recording: load_cell.")] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a step response's rise time, overshoot and settling time."""
    from seadaq.analysis.calibration.live_changes import refuse_live_change
    from seadaq.analysis.static.recordings import step_of_run
    from seadaq.analysis.static.step import step_metrics
    from seadaq.files.importers.table import load_table
    from seadaq.views.text.static import describe_step, step_json

    table = load_table(file)
    recording = table.recording
    if recording is not None and not (input or output):
        refuse_live_change(recording)
        output, step = step_of_run(recording.rows, recording.bench, recording.experiment)
    else:
        input = input or ("excitation" if recording is not None else None)
        timed = time or rate is not None or recording is not None
        table.require_columns({"--input": input, "--output": output, "--time (or --rate)": timed})
        inputs, outputs = table.column(input or ""), table.column(output or "")
        times = table.times(time, rate)
        assert times is not None
        step = step_metrics(times, inputs, outputs)
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.static import plot_step

        save_figure(plot_step(step, output or ""), plot)
    warnings = [*table.warnings, *step.warnings]
    print_result(step_json(step), describe_step(step), as_json=as_json, warnings=warnings)
