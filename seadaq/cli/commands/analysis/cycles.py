from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption
from seadaq.cli.output import print_result


def command(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    period: Annotated[
        float | None,
        typer.Option(metavar="S", help="Default: the waveform's, or else found from the motion."),
    ] = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure cyclic work: the error by phase, work and heat per cycle, and their drift."""
    from seadaq.analysis.motion.cycles import cycles_of_run
    from seadaq.files.recording.load import load_recording
    from seadaq.views.text.motion import cycles_json, describe_cycles

    recording = load_recording(file)
    bench = recording.bench
    cycles = cycles_of_run(recording, recording.rows, bench, period)
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.motion import plot_cycles

        save_figure(plot_cycles(cycles, bench.units()), plot)
    warnings = [*recording.warnings, *cycles.warnings]
    text = describe_cycles(cycles, bench.units())
    print_result(cycles_json(cycles), text, as_json=as_json, warnings=warnings)
